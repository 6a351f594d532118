//! Hands each command that Make starts to one of fortmod's steps, whichever SHELL the Makefile has.
//!
//! For the usual shells SHELL stays as it is, as Makefiles pass it on to other programs. It is
//! .SHELLFLAGS that makes the shell run a script of one line, with the real shell, its flags and the
//! command as arguments. Any other SHELL may have effects of its own, so it must start only once for
//! each command: there a script takes its place.

use crate::{
    recipe::replace_spans,
    scripts::{self, write_script},
    session::Session,
};
use fortmod_probe::shell::program_name;
use fortmod_scanner::{Digest, Result};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

const BOURNE_SHELLS: &str = "sh bash dash ash ksh mksh zsh";
const C_SHELLS: &str = "csh tcsh";
/// The starts of the names of programs whose commands are no lines of shell.
const OTHER_LANGUAGES: &str = "python perl ruby node fish pwsh tclsh Rscript julia";
/// Starts the name of a script that takes the place of a SHELL. A digest follows.
const STAND_IN: &str = "shell-";
const DIGEST_LENGTH: usize = 8;

/// Make's text for the words that lead a usual shell to `step`. They go before its flags.
pub fn flags_for(session: &Session, step: &str) -> Result<String> {
    let start = [b"exec ", &scripts::prefix(step)?[..]].concat();
    let for_sh = session.write(&format!("{step}.sh"), [&start[..], b"\"$@\"\n"].concat())?;
    let for_csh = session.write(&format!("{step}.csh"), [&start[..], b"$argv:q\n"].concat())?;
    let (for_sh, for_csh) = (for_sh.display(), for_csh.display());
    let name = "$(firstword $(filter-out env,$(notdir $(SHELL))))";
    Ok(format!(
        "$(if $(filter {BOURNE_SHELLS},{name}),{for_sh} $(SHELL) ,\
         $(if $(filter {C_SHELLS},{name}),-f {for_csh} $(SHELL) ))"
    ))
}

fn name(shell: &[u8]) -> &str {
    let words = shell.split(u8::is_ascii_whitespace);
    let mut names = words.map(|word| program_name(OsStr::from_bytes(word)));
    names
        .find(|name| !["", "env"].contains(name))
        .unwrap_or_default()
}

pub fn is_usual(shell: &[u8]) -> bool {
    let mut usual = BOURNE_SHELLS.split(' ').chain(C_SHELLS.split(' '));
    usual.any(|usual| usual == name(shell))
}

/// The value that SHELL gets in place of `shell`. None if it stays.
pub fn stand_in(session: &Session, shell: &[u8]) -> Result<Option<String>> {
    let mut others = OTHER_LANGUAGES.split(' ');
    if is_usual(shell) || shell.contains(&b'$') || others.any(|it| name(shell).starts_with(it)) {
        return Ok(None);
    }
    let name = format!("{STAND_IN}{:.DIGEST_LENGTH$}", Digest::of(shell));
    session.write(&format!("{name}.original"), shell)?;
    let script = [b"exec ", &scripts::prefix("line")?[..], shell, b" \"$@\"\n"].concat();
    let path = session.folder.join(name);
    write_script(&path, &script)?;
    Ok(Some(path.display().to_string()))
}

/// A recipe's line, with the Makefile's own SHELL where `$(SHELL)` has given a stand-in.
pub fn with_original_shell(text: &[u8], session: &Session) -> Vec<u8> {
    let start = session.folder.join(STAND_IN);
    let start = start.as_os_str().as_bytes();
    let original = |at: usize| {
        let span = at..at + start.len() + DIGEST_LENGTH;
        let file = [text.get(span.clone())?, b".original"].concat();
        Some((span, std::fs::read(OsStr::from_bytes(&file)).ok()?))
    };
    let places = memchr::memmem::find_iter(text, start);
    replace_spans(text, places.filter_map(original).collect())
}
