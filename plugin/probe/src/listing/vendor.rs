//! Reads the dry run of a compiler whose jobs fortmod cannot run.

use super::{Additions, Question, Sample};
use fortmod_scanner::{CompilerArgs, Result, toolchain::args::Argument, words};
use std::ffi::OsString;

/// How the front end of PGI, which nvfortran and classic flang have, spells the usual options.
const FRONT_END_SPELLINGS: &[(&str, &str)] = &[("-def", "-D"), ("-undef", "-U"), ("-idir", "-I")];

/// The name in `NAME body`, `NAME=body` or `NAME(parameters)`.
pub fn macro_name(definition: &str) -> &str {
    definition.split([' ', '=', '(']).next().unwrap_or_default()
}

/// The macros and folders among the words of a listing that are not the user's, and the switches that it shows.
pub fn added_flags(
    listed: &[OsString],
    question: &Question,
    sample: &Sample,
    args: &CompilerArgs,
) -> Result<Additions> {
    let conventions = args.family.conventions();
    let mut words = listed.iter();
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
        let listing = split_gnu_words(job);
        let args = CompilerArgs::parse(Family::Nvfortran, &["-O2"], "/".as_ref()).unwrap();
        let added = added_flags(&listing, &Question::Jobs("-###".into()), &sample, &args).unwrap();
        assert_eq!(added.leading, ["-DSITE=2"]);
        assert_eq!(added.trailing, ["-D_OPENMP=202011", "-I/usr", "-mp"]);
    }
}
