//! FORTMOD_BASE_DIR: keeps the place of a checkout out of the results, so that checkouts share them.
//!
//! Compilers embed paths as they are given, so they get relative ones. For those to be the same from
//! every build folder, the compiler runs in the base folder. Debug information also names the working
//! folder, as $PWD spells it. The compiler gets a spelling that is the same everywhere, which is replaced
//! when the object is published.

use crate::{ScriptJob, plan::Plan};
use fortmod_scanner::{
    CompilerArgs, Result, files, paths,
    toolchain::{args::Argument, family::Driver, flags::Property},
    words,
};
use memchr::memmem;
use object::{Object, ObjectSection};
use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::Path};

/// The object's path stays: depfiles name it, and build tools look for their own spelling there.
pub fn with_relative_paths(args: &CompilerArgs, base: &Path) -> CompilerArgs {
    let (folder, real_base) = (paths::real(&args.working_folder), paths::real(base));
    let rewrite = |argument: &Argument| {
        let is_input_path = argument.option.is_empty()
            || Property::SearchFolder
                .flags()
                .contains(&argument.option.as_str())
            || args.names_module_folder(argument);
        let path = argument
            .path()
            .filter(|path| is_input_path && path.is_absolute())?;
        let path = paths::absolute(&folder, path);
        let below = path
            .strip_prefix(base)
            .or_else(|_| path.strip_prefix(&real_base))
            .ok()?;
        let relative = paths::relative(&folder, &real_base.join(below));
        // A name that starts so would be taken for an option or a response file.
        let needs_dot = relative
            .as_os_str()
            .as_encoded_bytes()
            .first()
            .is_some_and(|byte| b"-@".contains(byte));
        Some(argument.with_value(if needs_dot {
            Path::new(".").join(relative)
        } else {
            relative
        }))
    };
    let arguments = args
        .arguments
        .iter()
        .map(|a| rewrite(a).unwrap_or_else(|| a.clone()));
    CompilerArgs {
        arguments: arguments.collect(),
        ..args.clone()
    }
}

/// The same compile as it would run in any checkout, or else `plan` itself.
pub fn portable(plan: Plan) -> Plan {
    let can_be =
        plan.compiling().lists_its_jobs
            && !plan.compiling().embeds_absolute_path
            && !plan.toolchain.has_devices()
            && plan.can_move_object()
            && plan.knows_every_input
            && plan.depfile.is_none()
            && plan.request.launcher.iter().all(|word| {
                Path::new(word).is_absolute() || !word.as_encoded_bytes().contains(&b'/')
            });
    let Some(base) = plan
        .request
        .shortcuts
        .base_folder
        .as_ref()
        .filter(|_| can_be)
    else {
        return plan;
    };
    match portable_args(&plan, base).and_then(|args| Plan::new(plan.request, plan.toolchain, args))
    {
        // A stray file in the base folder could hide one that the user's command finds.
        Ok(moved) if digests(&moved) == digests(&plan) => Plan {
            is_portable: true,
            ..moved
        },
        _ => plan,
    }
}

fn digests(plan: &Plan) -> Vec<fortmod_scanner::Digest> {
    let texts = plan.inputs.texts.iter().map(|text| text.1);
    texts
        .chain(plan.inputs.modules.iter().map(|module| module.digest))
        .collect()
}

fn portable_args(plan: &Plan, base: &Path) -> Result<CompilerArgs> {
    let (mut args, folder) = (plan.args.clone(), &plan.args.working_folder);
    // That record has the module folder in it.
    if args.family.conventions().driver == Driver::Gcc && plan.has_option_starting(&["-g"]) {
        args = args.followed_by(&["-gno-record-gcc-switches"])?;
    }
    let (source, real_base) = (
        paths::real(plan.source.parent().unwrap_or(folder)),
        paths::real(base),
    );
    if source.starts_with(paths::real(folder)) || !source.starts_with(&real_base) {
        return Ok(args);
    }
    let mut moved = CompilerArgs::parse(args.family, &[words::joined("-I", folder)], &real_base)?;
    args.arguments.retain(|argument| argument.option != "-o");
    moved.arguments.extend(args.with_absolute_paths().arguments);
    moved =
        moved.followed_by(&["-o".as_ref(), plan.object.as_deref().unwrap_or(folder)] as &[&Path])?;
    if !plan.names_module_folder() {
        moved = moved.followed_by(&[
            args.family.conventions().module_folder_flags[0].as_ref(),
            &**folder,
        ])?;
    }
    Ok(with_relative_paths(&moved, base))
}

/// A name for any process's working folder, with room for the real one. A shell cannot shorten it.
fn mark() -> String {
    "/proc/self/root".repeat(16) + "/proc/self/cwd"
}

/// The working folder, with slashes up to the mark's length. None if debug information gets the usual name.
fn padded(plan: &Plan) -> Option<Vec<u8>> {
    let maps_paths = plan.has_option_starting(&["-ffile-prefix-map", "-fdebug-prefix-map"]);
    let is_hidden = plan.has_option_starting(&["-gz", "-flto", "-ipo", "-fast"]);
    let has_debug_information = plan.is_portable && plan.has_option_starting(&["-g", "-debug"]);
    let mut name = plan.args.working_folder.clone().into_os_string().into_vec();
    if !has_debug_information || maps_paths || is_hidden || name.len() > mark().len() {
        return None;
    }
    name.resize(mark().len(), b'/');
    Some(name)
}

/// What the jobs that make the object need in their environment.
pub fn environment(plan: &Plan) -> Vec<(OsString, OsString)> {
    Vec::from_iter(padded(plan).map(|_| ("PWD".into(), mark().into())))
}

/// A job in which the compiler makes the object.
pub fn job(plan: &Plan, arguments: &[OsString]) -> ScriptJob {
    let words = plan.request.invocation.compiler.with_arguments(arguments);
    ScriptJob {
        environment: environment(plan),
        ..ScriptJob::new(words, &plan.args.working_folder)
    }
}

/// An object from the cache or from the compiler, as it is published.
pub fn with_place(plan: &Plan, object: Vec<u8>) -> Vec<u8> {
    let Some(name) = padded(plan) else {
        return object;
    };
    let mut object = words::replace(&object, mark(), &name);
    // Only in a table of strings can one end early.
    let tables = object::File::parse(&*object).map(|file| {
        let range = |name| file.section_by_name(name)?.file_range();
        [".debug_str", ".debug_line_str"].map(range)
    });
    let (length, whole) = (
        plan.args.working_folder.as_os_str().len(),
        [&name[..], b"\0"].concat(),
    );
    for (start, size) in tables.into_iter().flatten().flatten() {
        let table = object
            .get_mut(start as usize..(start + size) as usize)
            .unwrap_or_default();
        for at in Vec::from_iter(memmem::find_iter(table, &whole)) {
            table[at + length..at + name.len()].fill(0);
        }
    }
    object
}

/// Does that to an object that waits to be published.
pub fn put_place_into(plan: &Plan, object: &Path) -> Result<()> {
    padded(plan).map_or(Ok(()), |_| {
        files::write_atomically(object, &with_place(plan, files::read(object)?))
    })
}

/// Messages name files from the compiler's working folder, and editors look for them from the build tool's.
pub fn with_findable_paths(plan: &Plan, messages: Vec<u8>) -> Vec<u8> {
    let folder = &plan.args.working_folder;
    if *folder == plan.request.invocation.args.working_folder {
        return messages;
    }
    let names = Vec::from_iter(
        plan.texts
            .iter()
            .map(|text| paths::relative(folder, &text.path)),
    );
    let mend = |line: &[u8]| {
        let text = anstream::adapter::strip_bytes(line).into_vec();
        let start = names
            .iter()
            .map(|name| name.as_os_str().as_encoded_bytes())
            .find(|name| text.starts_with(name));
        match start.and_then(|name| memmem::find(line, name)) {
            Some(at) => [
                &line[..at],
                folder.as_os_str().as_encoded_bytes(),
                b"/",
                &line[at..],
            ]
            .concat(),
            None => line.into(),
        }
    };
    messages
        .split_inclusive(|byte| *byte == b'\n')
        .flat_map(mend)
        .collect()
}

#[cfg(test)]
mod tests {
    use fortmod_scanner::{CompilerArgs, Family, words::split_gnu_words};

    #[test]
    fn only_input_paths_under_the_base_become_relative() {
        let line =
            "-I/co/inc -I /usr/include -I/code -J/co/b/m -DP=/co -c /co/b/-a.f90 -o /co/b/a.o";
        let args = CompilerArgs::parse(Family::Gfortran, &split_gnu_words(line), "/co/b".as_ref())
            .unwrap();
        assert_eq!(
            super::with_relative_paths(&args, "/co".as_ref())
                .words()
                .join(" ".as_ref()),
            "-I../inc -I /usr/include -I/code -Jm -DP=/co -c ./-a.f90 -o /co/b/a.o"
        );
    }
}
