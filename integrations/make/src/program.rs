//! The `make` program.

use crate::steps::line::path_without_stand_in;
use fortmod_probe::process;
use fortmod_scanner::{Diagnostic, Result, environment::holds_stand_ins};
use std::{
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

/// The first with `$(file <)`.
const OLDEST: [u32; 2] = [4, 2];

#[derive(Clone)]
pub struct Make {
    /// As it was asked for, which is what `$(MAKE)` and Make's messages show.
    pub word: OsString,
    pub path: PathBuf,
}

impl Make {
    pub fn locate(word: &OsStr) -> Result<Self> {
        // A script may have noted where it found `make`.
        let given = Path::new(word);
        let word = match given.file_name() {
            Some(name) if given.parent().is_some_and(holds_stand_ins) => name,
            _ => word,
        };
        let path = which::which_in(word, Some(path_without_stand_in()?), ".").map_err(|_| {
            Diagnostic::unable(format!(
                "`{}` was not found, or is not executable",
                word.display()
            ))
            .help("install GNU Make 4.2 or later, and put it on PATH")
        })?;
        Ok(Self {
            word: word.into(),
            path: std::path::absolute(&path).unwrap_or(path),
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.word);
        command
    }

    pub fn check_version(&self) -> Result<()> {
        let output = process::capture(self.command().arg("--version").env_remove("MAKEFLAGS"))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let line = text.lines().next().unwrap_or_default();
        let numbers = line
            .strip_prefix("GNU Make ")
            .unwrap_or_default()
            .split('.');
        if numbers
            .map_while(|number| number.parse::<u32>().ok())
            .ge(OLDEST)
        {
            return Ok(());
        }
        let message = format!(
            "fortmod needs GNU Make 4.2 or later, and `{}` calls itself \"{line}\"",
            self.word.display()
        );
        Err(Diagnostic::unable(message)
            .help("put a newer one first on PATH, or run plain `make` with `fortmod wrapper`"))
    }
}
