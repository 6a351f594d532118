//! FORTMOD_BASE_DIR: compilers embed paths as they are given, so relative ones let checkouts share.

use fortmod_scanner::{CompilerArgs, paths, toolchain::args::Argument};
use std::path::Path;

const FOLDER_OPTIONS: &[&str] = &[
    "-I",
    "-isystem",
    "-idirafter",
    "-iquote",
    "-fintrinsic-modules-path",
];

/// The object's path stays: depfiles name it, and build tools look for their own spelling there.
pub fn with_relative_paths(args: &CompilerArgs, base: &Path) -> CompilerArgs {
    let (folder, real_base) = (paths::real(&args.working_folder), paths::real(base));
    let rewrite = |argument: &Argument| {
        let is_input_path = argument.option.is_empty()
            || FOLDER_OPTIONS.contains(&argument.option.as_str())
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
