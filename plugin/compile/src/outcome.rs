//! What the compile step tells its caller.

use crate::JobOutput;
use fortmod_probe::process;
use fortmod_scanner::{Result, source::Footprint};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// The messages of the compiler and of the step, and the compiler's exit status.
#[derive(Debug, Default)]
pub struct Outcome {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// What the source provided, used and included under the real command.
    pub footprint: Option<Footprint>,
    /// The files that served its `use` statements, by the compiler's names for them.
    pub modules: Vec<(String, PathBuf)>,
}

impl Outcome {
    /// Runs a command that is no compile that fortmod can follow.
    pub fn of_command(command: &[OsString], folder: &Path) -> Result<Self> {
        let output = process::capture(&mut process::command(command, folder))?;
        Ok(Self {
            status: output.status.code().unwrap_or(1),
            stdout: output.stdout,
            stderr: output.stderr,
            ..Self::default()
        })
    }

    pub(crate) fn say(&mut self, message: impl std::fmt::Display) {
        self.stderr.extend(format!("{message}\n").bytes());
    }

    pub(crate) fn append(&mut self, output: &JobOutput) {
        self.status = output.status;
        self.stdout.extend(&output.stdout);
        self.stderr.extend(&output.stderr);
    }
}
