//! The facts of a compiler whose jobs fortmod cannot run: its family's table, corrected by a dry
//! run and by one real compile.

use super::{Probe, macro_name};
use crate::{
    listing::{Additions, Listing, Question, Sample},
    process,
};
use fortmod_scanner::{
    CompilerArgs, ModuleName, Result, Target, TargetFacts, modules::writer::Writer,
    toolchain::args::Argument, words,
};
use std::{env, ffi::OsString};

/// Indented, so that it is valid in both source forms.
const SUBMODULE_SOURCE: &str = "      module outer
      interface
      module subroutine act()
      end subroutine
      end interface
      end module
      submodule (outer) inner
      contains
      module subroutine act()
      end subroutine
      end submodule
";

/// How the front end of PGI, which nvfortran and classic flang have, spells the usual options.
const FRONT_END_SPELLINGS: &[(&str, &str)] = &[("-def", "-D"), ("-undef", "-U"), ("-idir", "-I")];

pub(super) fn probe(probe: &mut Probe, question: Option<&Question>) -> Result<()> {
    let (invocation, sample) = (probe.invocation, &probe.sample);
    let (args, conventions) = (&invocation.args, invocation.args.family.conventions());
    let mut added = Additions::default();
    if let Some(question) = question {
        let listing = Listing::ask(invocation, question, sample, &[])?;
        added = added_flags(&listing, question, sample, args)?;
        probe
            .toolchain
            .programs
            .extend(listing.first_program().iter().flat_map(which::which));
    }
    if let Some((variable, off)) = conventions.search_variable
        && !off.is_some_and(|flag| args.has(flag))
    {
        let list = env::var_os(variable).unwrap_or_default();
        let folders = env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty());
        added
            .trailing
            .extend(folders.map(|folder| words::joined("-I", folder)));
    }
    let mut macros = (conventions.version_macros)(&probe.toolchain.version);
    macros.extend(
        conventions
            .documented_macros
            .iter()
            .map(|text| text.to_string()),
    );
    probe.toolchain.native = format!("{added:?}");
    probe.toolchain.targets.push(TargetFacts {
        macros,
        leading_flags: added.leading,
        flags: added.trailing,
        ..TargetFacts::new(Target::host(&format!(
            "{}-unknown-{}",
            env::consts::ARCH,
            env::consts::OS
        )))
    });
    if conventions.has_hidden_device_runs {
        let named = args.arguments.iter().filter_map(|argument| {
            ["--offload-arch=", "-fopenmp-targets="]
                .iter()
                .find_map(|start| argument.option.strip_prefix(start))
        });
        probe.toolchain.late_devices = named
            .flat_map(|list| list.split(','))
            .map(|name| Target::device(name, None, &[]))
            .collect();
    }
    look_at_module_files(probe)
}

/// The macros and folders in a listing that are not the user's, and the switches that it shows.
pub fn added_flags(
    listing: &Listing,
    question: &Question,
    sample: &Sample,
    args: &CompilerArgs,
) -> Result<Additions> {
    let conventions = args.family.conventions();
    let mut words = listing.jobs.iter().flatten();
    let mut found: Vec<OsString> = Vec::new();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let respelled = FRONT_END_SPELLINGS.iter().find(|(own, _)| *own == text);
        let option = respelled.map_or(&*text, |(_, usual)| usual);
        let is_switch = conventions
            .dialect
            .switches
            .iter()
            .any(|(flag, _)| *flag == text && *flag != "-x");
        if ["-D", "-U", "-I"].contains(&option) {
            found.extend(words.next().map(|value| words::joined(option, value)));
        } else if ["-D", "-U", "-I"]
            .iter()
            .any(|start| text.starts_with(start))
        {
            found.push(word.clone());
        // The jobs of a driver also have switches that follow from the name of the sample.
        } else if is_switch && (!matches!(question, Question::Jobs(_)) || text.contains("openmp")) {
            found.push(word.clone());
        }
    }
    let mut job: Vec<Argument> = Vec::new();
    for argument in CompilerArgs::parse(args.family, &found, &args.working_folder)?.arguments {
        // Several jobs repeat the flags. A folder that is gone was a wrapper's temporary one.
        let is_gone = argument.option == "-I"
            && argument
                .path()
                .is_some_and(|path| path.is_absolute() && !path.is_dir());
        if !is_gone && !job.contains(&argument) {
            job.push(argument);
        }
    }
    let defines_openmp = job
        .iter()
        .any(|a| a.option == "-D" && a.text().map(macro_name) == Some("_OPENMP"));
    let mut added = Additions::find(&job, args, |argument| sample.is_mark(argument));
    added.trailing.extend(
        conventions
            .syntax
            .runtime_flags
            .first()
            .filter(|_| defines_openmp)
            .map(OsString::from),
    );
    Ok(added)
}

/// Cray's file names change with its version and its flags, so a compile shows them. If that
/// fails, the table stands, and the user's own compile gets the compiler's message.
fn look_at_module_files(probe: &mut Probe) -> Result<()> {
    let (invocation, sample) = (probe.invocation, &probe.sample);
    let compile = invocation.with_args(sample.compile(&invocation.args)?);
    let compiles = |text| {
        sample.write(&sample.source(), text)?;
        process::ask(&compile.words(), sample.folder(), Some(sample.folder()))
            .map(|output| output.status.success())
    };
    // The user's flags may rule out submodules.
    probe.is_complete =
        compiles(SUBMODULE_SOURCE)? || compiles("      module outer\n      end module\n")?;
    let entries = std::fs::read_dir(sample.folder())
        .into_iter()
        .flatten()
        .flatten();
    let written: Vec<_> = entries
        .flat_map(|entry| entry.file_name().into_string())
        .collect();
    let toolchain = &mut probe.toolchain;
    toolchain.naming = toolchain
        .naming
        .fitted_to(&ModuleName::new("outer:inner"), &written);
    let module = toolchain.naming.module_file(&ModuleName::new("outer"));
    toolchain.module_writer = Writer::of_file(&sample.folder().join(module));
    tracing::debug!(
        "a compile wrote {written:?}, so the naming is {:?}",
        toolchain.naming
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use fortmod_scanner::{Family, words::split_gnu_words};

    #[test]
    fn a_front_ends_own_spellings_are_understood() {
        let sample = Sample::new().unwrap();
        let job = format!(
            "fort1 a.F90 -Mfree -def SITE=2 -def FORTMOD_PROBE -def _OPENMP=202011 -idir {} -idir /usr -idir /gone",
            sample.folder().display()
        );
        let listing = Listing {
            succeeded: true,
            text: Vec::new(),
            jobs: vec![split_gnu_words(job)],
        };
        let args = CompilerArgs::parse(Family::Nvfortran, &["-O2"], "/".as_ref()).unwrap();
        let added = added_flags(&listing, &Question::Jobs("-###".into()), &sample, &args).unwrap();
        assert_eq!(added.leading, ["-DSITE=2"]);
        assert_eq!(added.trailing, ["-D_OPENMP=202011", "-I/usr", "-mp"]);
    }
}
