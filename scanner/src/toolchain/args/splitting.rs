//! Decides which words of a command line are options, which their values, and which inputs.

use super::Argument;
use crate::{Family, toolchain::family::is_fortran_source, words};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::Path,
};

/// Options whose value is joined to them or is the next word.
const JOINED_OR_SEPARATE: &[&str] = &[
    "-isystem",
    "-idirafter",
    "-iquote",
    "-MF",
    "-MT",
    "-MQ",
    "-I",
    "-D",
    "-U",
    "-L",
    "-B",
    "-x",
    "-l",
    "-o",
];

/// Options whose value is the next word, or follows `=`.
const SEPARATE: &[&str] = &[
    "-fintrinsic-modules-path",
    "-module-suffix",
    "-include",
    "-imacros",
    "-imultiarch",
    "-imultilib",
    "-iprefix",
    "-isysroot",
    "--sysroot",
    "-target",
    "--target",
    "-resource-dir",
    "--param",
    "-mllvm",
    "-mmlir",
    "-dumpbase",
    "-dumpbase-ext",
    "-dumpdir",
    "-wrapper",
    "-rpath",
    "-framework",
    "-arch",
    "-z",
    "-u",
    "-T",
    "--config",
    "--output",
];

/// Other spellings of options, whose value is the next word or follows `=`.
const LONG_SPELLINGS: &[(&str, &str)] = &[
    ("--define-macro", "-D"),
    ("--undefine-macro", "-U"),
    ("--include-directory", "-I"),
    ("--language", "-x"),
];

/// Beside Fortran sources, these are the files that a driver compiles or links.
#[rustfmt::skip]
const INPUT_EXTENSIONS: &[&str] = &[
    "o", "obj", "lo", "a", "so", "dylib", "tbd", "ld", "bc", "ll", "s", "S", "c", "C", "cc", "cpp",
    "cxx", "cu", "i", "i90", "f77", "F77",
];

pub fn split(family: Family, words: Vec<OsString>, folder: &Path) -> Vec<Argument> {
    let mut words = words.into_iter().peekable();
    let mut arguments = Vec::new();
    // After `-x LANGUAGE`, a source can have any name.
    let mut names_language = false;
    while let Some(word) = words.next() {
        let mut argument = read_word(family, word);
        let takes = |next: &OsString| {
            let option = argument.option.as_str();
            argument.value.is_none()
                && (always_takes_next(family, option)
                    || (may_take(family, option, next)
                        && !(names_language && folder.join(next).is_file())))
        };
        if let Some(value) = words.next_if(takes) {
            argument.words.push(value.clone());
            argument.value = Some(value);
        }
        if let Some((_, short)) = LONG_SPELLINGS
            .iter()
            .find(|(long, _)| *long == argument.option)
        {
            argument.option = short.to_string();
        }
        if let Some(language) = argument.language() {
            names_language = language != "none";
        }
        arguments.push(argument);
    }
    arguments
}

/// Whether the value is just the word after an option that no table lists.
pub fn has_guessed_value(argument: &Argument) -> bool {
    argument.words.len() == 2
        && !always_takes_next(argument.family, &argument.words[0].to_string_lossy())
}

/// An input, or an option with whatever value the same word holds.
fn read_word(family: Family, word: OsString) -> Argument {
    let text = word.to_string_lossy();
    let (option, value_start) = match text.split_once('=') {
        _ if !text.starts_with('-') || text == "-" => ("", Some(0)),
        _ if always_takes_next(family, &text) => (&*text, None),
        Some((option, _)) if is_separate(family, option) => (option, Some(option.len() + 1)),
        _ => match joinable(family, &text).find(|option| text.starts_with(option)) {
            Some(option) => (option, Some(option.len())),
            None => (&*text, None),
        },
    };
    Argument {
        option: option.into(),
        value: value_start.map(|start| OsStr::from_bytes(&word.as_bytes()[start..]).into()),
        words: vec![word.clone()],
        family,
    }
}

/// The options of which `word` could be one, with its value joined to it.
fn joinable(family: Family, word: &str) -> impl Iterator<Item = &'static str> + use<> {
    let conventions = family.conventions();
    let is_lookalike = conventions
        .syntax
        .lookalike_flags
        .iter()
        .any(|flag| word.starts_with(flag));
    let options = conventions
        .module_folder_flags
        .iter()
        .chain(JOINED_OR_SEPARATE);
    options.copied().filter(move |_| !is_lookalike)
}

fn is_separate(family: Family, option: &str) -> bool {
    (SEPARATE.contains(&option) || LONG_SPELLINGS.iter().any(|(long, _)| *long == option))
        && !family
            .conventions()
            .syntax
            .valueless_flags
            .contains(&option)
}

fn always_takes_next(family: Family, option: &str) -> bool {
    // `-Xlinker`, `-Xflang` and their like pass the next word on.
    let passes_next_word =
        option.starts_with("-X") && option.chars().nth(2).is_some_and(char::is_alphabetic);
    passes_next_word
        || is_separate(family, option)
        || joinable(family, option).any(|own| own == option)
        || family
            .conventions()
            .syntax
            .separate_options
            .contains(&option)
}

/// No table lists every option, and some have a value only at times, as Intel's `-warn` does.
/// So a word that cannot be an input stays with the option before it, wherever that goes.
fn may_take(family: Family, option: &str, next: &OsStr) -> bool {
    let (conventions, path) = (family.conventions(), Path::new(next));
    let text = next.to_string_lossy();
    if text.parse::<u32>().is_ok() {
        return true;
    }
    let is_input = is_fortran_source(path)
        || text.contains(".so.")
        || INPUT_EXTENSIONS
            .iter()
            .any(|own| path.extension() == Some(own.as_ref()));
    let is_complete = ["-c", "-S", "-E", "-s"].contains(&option)
        || option.contains('=')
        || conventions.syntax.valueless_flags.contains(&option)
        || conventions
            .dialect
            .switches
            .iter()
            .any(|(flag, _)| *flag == option)
        || (conventions.syntax.is_like_gcc
            && ["-f", "-g", "-m", "-O", "-W"]
                .iter()
                .any(|start| option.starts_with(start)));
    !(words::starts_with(next, "-") || words::starts_with(next, "@") || is_input || is_complete)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Family::*, words::split_gnu_words};

    fn shown(family: Family, line: &str) -> String {
        let arguments = split(
            family,
            split_gnu_words(line),
            Path::new(env!("CARGO_MANIFEST_DIR")),
        );
        let words: Vec<_> = arguments.iter().flat_map(|a| a.words.clone()).collect();
        assert_eq!(words.join(" ".as_ref()), line);
        let show = |a: &Argument| format!("{}[{}]", a.option, a.text().unwrap_or(""));
        Vec::from_iter(arguments.iter().map(show)).join(" ")
    }

    #[test]
    fn each_family_has_its_own_options() {
        assert_eq!(
            shown(
                Ifx,
                "-openmp -module m -extend-source 80 -warn nounused -warn a.f -oa.o"
            ),
            "-openmp[] -module[m] -extend-source[80] -warn[nounused] -warn[] [a.f] -o[a.o]"
        );
        assert_eq!(
            shown(Ifx, "-u -r8 -xHost -X a.f"),
            "-u[] -r8[] -xHost[] -X[] [a.f]"
        );
        assert_eq!(shown(Gfortran, "-openmp -M a.f"), "-o[penmp] -M[] [a.f]");
        assert_eq!(shown(Cray, "-f free -M 7 -Jm"), "-f[free] -M[7] -J[m]");
        assert_eq!(shown(Nvfortran, "-Mfree -tp px"), "-Mfree[] -tp[px]");
        assert_eq!(shown(Nag, "-mdir m -otype=obj"), "-mdir[m] -otype=obj[]");
        assert_eq!(shown(Flang, "--define-macro=A=1"), "-D[A=1]");
    }

    #[test]
    fn an_unknown_option_keeps_the_word_after_it_unless_that_is_an_input() {
        assert_eq!(
            shown(
                Ifx,
                "-new mode -heap-arrays 10 -new libx.so.1 -free a.src -c a"
            ),
            "-new[mode] -heap-arrays[10] -new[] [libx.so.1] -free[] [a.src] -c[] [a]"
        );
        assert_eq!(
            shown(Gfortran, "-aux-info list -O2 odd -x f95 -pipe Cargo.toml"),
            "-aux-info[list] -O2[] [odd] -x[f95] -pipe[] [Cargo.toml]"
        );
    }
}
