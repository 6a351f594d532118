//! Follows a dry run into the Makes that it would start, and lets it do nothing else.
//!
//! The shell runs the line, so that loops over folders work. Every command in it that might
//! change something is first turned into `:`, and every output goes to /dev/null.

use super::{command, exec, line::before, prefix};
use crate::{
    arguments::{Arguments, Mode},
    recipe::{find_make, replace_spans},
    session::{Session, current_target},
    survey::dry_run::{CALLERS, DryRun, Make, SubMake},
};
use fortmod_probe::{
    process,
    shell::{self, SimpleCommand},
};
use fortmod_scanner::{Result, environment::working_folder, words::starts_with};
use std::{
    env,
    ffi::{OsStr, OsString},
    fs::File,
    os::{
        fd::AsFd,
        unix::{ffi::OsStrExt, fs::FileTypeExt},
    },
};

const HARMLESS: &str = "cd test [ echo printf true false : exit return break continue set shift \
    export unset pwd basename dirname expr sed tr cut grep ls cat wc head tail uname";
/// After a `mkdir` that did not happen, the rest of the line would run in the wrong folder.
const STOP_WITHOUT_FOLDER: &[u8] = b"cd() { command cd \"$@\" || exit 0; }; ";

/// `words` are the shell, its flags and a line that Make runs although it was given `-n`.
pub fn run_line(words: &[OsString]) -> Result<()> {
    let output = std::io::stdout()
        .as_fd()
        .try_clone_to_owned()
        .map(File::from);
    if output
        .and_then(|file| file.metadata())
        .is_ok_and(|file| file.file_type().is_fifo())
    {
        // It is a `$(shell)`, whose answer becomes part of a command.
        return Err(exec(command(words)));
    }
    if let Some((text, shell)) = words
        .split_last()
        .filter(|_| env::var_os(CALLERS).is_some())
        && let Some(script) = only_sub_makes(text.as_bytes(), &prefix("survey")?)
    {
        process::capture(command(shell).arg(OsStr::from_bytes(&script)))?;
    }
    Ok(())
}

/// Takes the place of a sub-make, and hands its survey to the dry run above.
pub fn survey(words: &[OsString]) -> Result<()> {
    let (Some((program, words)), Some(session)) = (words.split_first(), Session::join()) else {
        return Ok(());
    };
    let (arguments, mode) = &Arguments::parse(words, &working_folder()?);
    if *mode != Mode::Build {
        return Ok(());
    }
    let survey = DryRun {
        make: &Make::locate(program)?,
        arguments,
        follows_sub_makes: true,
        questions: &[],
    }
    .run()?;
    session.note(&SubMake {
        target: current_target(),
        survey,
    })
}

fn is_harmless(command: &SimpleCommand) -> bool {
    let Some(program) = command.words.first() else {
        return true;
    };
    let edits_in_place = program.value == "sed"
        && command
            .words
            .iter()
            .any(|word| starts_with(&word.value, "-i") || starts_with(&word.value, "--in"));
    !edits_in_place
        && HARMLESS
            .split_whitespace()
            .any(|name| program.value == name)
}

fn only_asks(text: &[u8]) -> bool {
    let line = shell::parse(text);
    let writes =
        |command: &SimpleCommand| command.outputs.iter().any(|file| file.value != "/dev/null");
    !line.has_open_loop
        && line
            .commands
            .iter()
            .all(|command| is_harmless(command) && !writes(command))
        && line
            .substitutions
            .into_iter()
            .all(|span| only_asks(&text[span]))
}

/// The line with `start` before each Make. None if it starts none, or cannot be made harmless.
fn only_sub_makes(text: &[u8], start: &[u8]) -> Option<Vec<u8>> {
    let line = shell::parse(text);
    let is_safe = !line.has_open_loop
        && !line.has_here_document
        && line
            .substitutions
            .iter()
            .all(|span| only_asks(&text[span.clone()]));
    if !is_safe
        || !line
            .commands
            .iter()
            .any(|command| find_make(command).is_some())
    {
        return None;
    }
    let mut edits = vec![(0..0, STOP_WITHOUT_FOLDER.to_vec())];
    for command in &line.commands {
        edits.extend(
            command
                .outputs
                .iter()
                .map(|file| (file.span.clone(), b"/dev/null".to_vec())),
        );
        let defines_function = matches!(&command.words[..], [name] if text[name.span.end..].trim_ascii_start().starts_with(b"("));
        match find_make(command) {
            Some(word) => edits.push((before(word), start.into())),
            None if is_harmless(command) || defines_function => {}
            None => edits.push((before(&command.words[0]), b": ".into())),
        }
    }
    Some(replace_spans(text, edits))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn harmless(line: &str) -> Option<String> {
        let script = only_sub_makes(line.as_bytes(), b"SURVEY ")?;
        String::from_utf8(script[STOP_WITHOUT_FOLDER.len()..].into()).ok()
    }

    #[test]
    fn only_the_sub_makes_and_the_way_to_them_are_left() {
        assert_eq!(
            harmless("rm -r x; for d in `echo a b`; do (cd $d && make all >log) || eval $stop; sed -i s/a/b/ f; done").unwrap(),
            ": rm -r x; for d in `echo a b`; do (cd $d && SURVEY make all >/dev/null) || : eval $stop; : sed -i s/a/b/ f; done"
        );
    }

    #[test]
    fn a_line_that_cannot_be_tamed_is_not_run() {
        for line in [
            "make -C `mktemp -d`",
            "make ${A:-$(rm x)}",
            "until test -f x; do make; done",
            "make $(echo >x)",
            "touch x",
        ] {
            assert_eq!(harmless(line), None, "{line}");
        }
    }
}
