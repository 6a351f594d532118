//! Which of a compile's arguments a probe needs.

use fortmod_scanner::{
    CompilerArgs,
    toolchain::{args::Argument, family::is_fortran_source, flags::Property},
};

/// The arguments that can change what a probe finds. Leaving out the rest lets every file of a
/// build share one probe.
pub fn relevant(args: &CompilerArgs) -> CompilerArgs {
    let is_irrelevant = |argument: &Argument| {
        let option = argument.option.as_str();
        option.is_empty()
            || Property::PerFile.flags().contains(&option)
            || argument.language().is_some()
            || argument.stops_before_analysis()
            || argument.stops_after_analysis()
            || args.names_module_folder(argument)
            || (option.starts_with("-W") && !option.starts_with("-Wp,"))
            || ["-Wp,-M", "-save-temps", "-fdump-"]
                .iter()
                .any(|start| option.starts_with(start))
            || ["linker", "color"].iter().any(|part| option.contains(part))
    };
    let mut kept: Vec<_> = args
        .arguments
        .iter()
        .filter(|argument| !is_irrelevant(argument))
        .cloned()
        .collect();
    // Alone among the languages, CUDA adds targets.
    let before_source = args
        .arguments
        .iter()
        .take_while(|argument| !argument.input().is_some_and(is_fortran_source));
    let language = before_source
        .filter(|argument| argument.language().is_some())
        .last();
    kept.extend(
        language
            .filter(|argument| argument.language() == Some("cuda"))
            .cloned(),
    );
    CompilerArgs {
        arguments: kept,
        ..args.clone()
    }
    .with_absolute_paths()
}

#[cfg(test)]
mod tests {
    use super::*;
    use fortmod_scanner::{Family, words::split_gnu_words};

    #[test]
    fn the_files_of_a_build_share_one_question() {
        let kept = |family, line| {
            let args = CompilerArgs::parse(family, &split_gnu_words(line), "/".as_ref()).unwrap();
            relevant(&args).words().join(" ".as_ref())
        };
        let line =
            "-O2 -Ia -DA -Wall -Jm -MD -MF a.d -fdiagnostics-color -x f95 -E a.f90 -o a.o -fopenmp";
        assert_eq!(kept(Family::Gfortran, line), "-O2 -fopenmp");
        assert_eq!(kept(Family::Flang, "-x cuda -c a.F90 -x none"), "-x cuda");
        assert_eq!(kept(Family::Flang, "-c a.F90 -x cuda"), "");
        assert_eq!(kept(Family::Cray, "-eP -ef -M 7"), "-ef -M 7");
    }
}
