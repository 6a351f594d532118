//! The words of the shell commands that CMake writes.

use fortmod_probe::process;
use fortmod_scanner::{Diagnostic, Result, words};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::Path,
};

/// A line, cut before its first operator or redirection.
pub struct FirstCommand<'a> {
    pub text: &'a [u8],
    pub rest: &'a [u8],
    /// Whether it holds a variable or a command that the shell replaces.
    has_substitutions: bool,
}

impl<'a> FirstCommand<'a> {
    pub fn of(line: &'a [u8]) -> Self {
        let (mut quote, mut depth, mut has_substitutions) = (None, 0_usize, false);
        let mut at = 0;
        while let Some(&byte) = line.get(at) {
            has_substitutions |= quote != Some(b'\'') && matches!(byte, b'$' | b'`');
            match (quote, byte) {
                (Some(open), _) if byte == open => quote = None,
                (Some(b'\''), _) => {}
                (_, b'\\') => at += 1,
                (None, b'\'' | b'"' | b'`') => quote = Some(byte),
                (None, b'(') => depth += 1,
                (None, b')') => depth = depth.saturating_sub(1),
                (None, b'&' | b'|' | b';' | b'<' | b'>') if depth == 0 => break,
                _ => {}
            }
            at += 1;
        }
        let (text, rest) = line.split_at(at.min(line.len()));
        let text = match (text, rest) {
            ([before @ .., b' ', b'0'..=b'9'], [b'<' | b'>', ..]) => before,
            _ => text,
        };
        Self {
            text,
            rest,
            has_substitutions,
        }
    }

    /// Its words with their quotes removed, and nothing substituted.
    pub fn literal_words(&self) -> Option<Vec<OsString>> {
        let words = shlex::bytes::split(self.text)?;
        Some(words.into_iter().map(OsString::from_vec).collect())
    }

    /// The words that the program gets, when a shell runs the command in `folder`.
    pub fn words(&self, folder: &Path) -> Result<Vec<OsString>> {
        if let Some(words) = self.literal_words().filter(|_| !self.has_substitutions) {
            return Ok(words);
        }
        let script = words::joined("printf '%s\\0' ", OsStr::from_bytes(self.text));
        let shell = ["/bin/sh".into(), "-c".into(), script];
        let output = process::capture(&mut process::command(&shell, folder))?;
        match output.stdout.strip_suffix(b"\0") {
            Some(list) if output.status.success() => Ok(words::owned(
                list.split(|byte| *byte == 0).map(OsStr::from_bytes),
            )),
            _ => Err(Diagnostic::fault(format!(
                "the shell cannot read the compile command {}\n{}",
                String::from_utf8_lossy(self.text),
                String::from_utf8_lossy(&output.stderr).trim_end()
            ))
            .help("mend the quotes in the target's flags")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        FirstCommand::of(line.as_bytes())
            .words(Path::new("/"))
            .unwrap()
    }

    #[test]
    fn a_command_ends_at_the_first_operator_outside_quotes() {
        assert_eq!(
            words(r#"fc "-DA=a;b" '>' \& && rm x"#),
            ["fc", "-DA=a;b", ">", "&"]
        );
        assert_eq!(words("fc -O2 2>&1 | tee log"), ["fc", "-O2"]);
    }

    #[test]
    fn substitutions_are_left_to_the_shell() {
        assert_eq!(
            words("fc `echo -a -b | cat` $(true; echo -c) '$d'"),
            ["fc", "-a", "-b", "-c", "$d"]
        );
        assert!(!FirstCommand::of(br#"fc "a\$b" '$c'"#).has_substitutions);
    }
}
