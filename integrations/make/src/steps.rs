//! What runs inside a Make that `driver` has started: the hidden commands of `fortmod make-step`.

pub mod carry;
pub mod compile;
pub mod line;
pub mod shell;

use fortmod_scanner::{Diagnostic, Result};
use std::{ffi::OsString, os::unix::process::CommandExt, process::Command};

pub(crate) fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    command.args(words.iter().skip(1));
    command
}

/// Replaces this process with the command. Returns only if that fails.
pub(crate) fn exec(mut command: Command) -> Diagnostic {
    let cause = command.exec();
    Diagnostic::io("run", command.get_program().as_ref())(cause)
}

/// Runs a command with this process's own input and output, and returns its exit status.
pub fn run_as_it_is(words: &[OsString]) -> Result<u8> {
    let mut command = command(words);
    let status = command
        .status()
        .map_err(|cause| Diagnostic::io("run", command.get_program().as_ref())(cause))?;
    Ok(status
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .unwrap_or(1))
}
