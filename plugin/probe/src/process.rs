//! Starts processes, and logs each one.

use fortmod_scanner::{Diagnostic, Result, words::shell_words};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::{
    ffi::{OsStr, OsString},
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::Instant,
};

pub fn command(words: &[OsString], folder: &Path) -> Command {
    let mut command = Command::new(words.first().map_or(OsStr::new(""), OsString::as_os_str));
    command.args(words.iter().skip(1)).current_dir(folder);
    command
}

pub fn capture(command: &mut Command) -> Result<Output> {
    let program = PathBuf::from(command.get_program());
    let started = Instant::now();
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let output = child
        .and_then(output_of)
        .map_err(Diagnostic::io("run", &program))?;
    tracing::debug!(took = ?started.elapsed(), status = output.status.code(), "ran {command:?}");
    Ok(output)
}

/// GCC's driver prints its jobs a letter at a time, and each would wake a reader. So the child gets a
/// moment in which to end.
fn output_of(child: Child) -> io::Result<Output> {
    const MOMENT: Timespec = Timespec {
        tv_sec: 0,
        tv_nsec: 10_000_000,
    };
    if let Some(pipe) = &child.stderr {
        let _ = poll(&mut [PollFd::new(pipe, PollFlags::empty())], Some(&MOMENT));
    }
    child.wait_with_output()
}

/// A command whose output is parsed, and so must not be translated.
pub fn question(words: &[OsString], folder: &Path, temporary: Option<&Path>) -> Command {
    let mut command = command(words, folder);
    command
        .env("LC_ALL", "C")
        .envs(temporary.map(|folder| ("TMPDIR", folder)));
    command
}

pub fn ask(words: &[OsString], folder: &Path, temporary: Option<&Path>) -> Result<Output> {
    capture(&mut question(words, folder, temporary))
}

/// As `ask`, but a failure is an error that quotes the compiler. Returns (stdout, stderr).
pub fn ask_successfully(
    words: &[OsString],
    folder: &Path,
    temporary: Option<&Path>,
) -> Result<(Vec<u8>, Vec<u8>)> {
    let output = ask(words, folder, temporary)?;
    if !output.status.success() {
        return Err(rejection(words, &output.stderr));
    }
    Ok((output.stdout, output.stderr))
}

pub(crate) fn rejection(words: &[OsString], stderr: &[u8]) -> Diagnostic {
    Diagnostic::unable(format!(
        "the compiler rejects these flags:\n{}",
        errors_in(stderr)
    ))
    .help(format!(
        "correct the flags; fortmod ran `{}`",
        shell_words(words)
    ))
}

/// The lines that report errors, or else all of them, without colours.
pub fn errors_in(stderr: &[u8]) -> String {
    let stderr = String::from_utf8_lossy(stderr);
    let stderr = anstream::adapter::strip_str(&stderr).to_string();
    let errors: Vec<_> = stderr
        .lines()
        .filter(|line| line.to_lowercase().contains("error:"))
        .collect();
    if errors.is_empty() {
        stderr.trim().into()
    } else {
        errors.join("\n")
    }
}

pub fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    program.is_file()
        && std::fs::File::open(program)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && start == *b"#!"
}
