//! Runs the command of a `$(shell)` while Make reads the makefiles, and notes what it prints.

use super::{command, exec, line::as_make_would};
use crate::{
    answers::{Answer, Answers},
    session::Session,
    signals,
    survey::Text,
};
use fortmod_scanner::{Diagnostic, Result};
use std::{
    ffi::OsString,
    io::Write,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        process::ExitStatusExt,
    },
    process::Stdio,
};

/// `words` are the shell, its flags and the command. Returns the command's exit status.
pub fn run(words: &[OsString]) -> Result<u8> {
    let (Some((text, shell)), Some(session)) = (words.split_last(), Session::join()) else {
        return Err(exec(command(words)));
    };
    let command = Text::from(text.clone());
    let answer = match replayed(&session, &command) {
        Some(answer) => answer,
        None => {
            let mut process = as_make_would(shell, text.as_bytes());
            let child = signals::spawn(process.stdout(Stdio::piped()))?;
            let output = child.wait_with_output();
            let output = output.map_err(Diagnostic::io("run", process.get_program().as_ref()))?;
            let status = (output.status.code()).or(output.status.signal().map(|it| 128 + it));
            Answer {
                command,
                output: OsString::from_vec(output.stdout).into(),
                status: status.and_then(|it| it.try_into().ok()).unwrap_or(1),
            }
        }
    };
    session.note(&answer)?;
    let mut to_make = std::io::stdout();
    let written = to_make.write_all(answer.output.as_ref().as_bytes());
    (written.and_then(|()| to_make.flush()))
        .map_err(Diagnostic::io("write to", "Make".as_ref()))?;
    Ok(answer.status)
}

/// A Make that has been started again gets the answers of its first start.
fn replayed(session: &Session, command: &Text) -> Option<Answer> {
    let first_start = Answers::to_replay(session)?;
    let so_far: Vec<Answer> = session.journal();
    let earlier = so_far.iter().map(|call| &call.command);
    first_start.next(command, earlier).cloned()
}
