//! The number of the protocol between build.ninja and the commands that it runs.
//!
//! Ninja runs `fortmod regenerate` when the program is newer than build.ninja. A package manager
//! may install it with an older date, and then a compile is the first to meet the old rules.

use crate::syntax::{FILE_NAME, HEADING};
use fortmod_project::settings::Settings;
use fortmod_scanner::{Diagnostic, Result};
use std::{fs::File, io::Read};

/// Raise it when a command in the rules changes its arguments or its meaning.
const PROTOCOL: u32 = 3;
const VARIABLE: &str = "fortmod_protocol = ";

/// The second line of build.ninja.
pub fn line() -> String {
    format!("{VARIABLE}{PROTOCOL}\n")
}

fn of_manifest(settings: &Settings) -> Option<u32> {
    let mut start = [0; HEADING.len() + VARIABLE.len() + 8];
    let mut file = File::open(settings.build.join(FILE_NAME)).ok()?;
    file.read_exact(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let rest = start.strip_prefix(HEADING)?.strip_prefix(VARIABLE)?;
    rest.lines().next()?.parse().ok()
}

/// Has the next build regenerate rules of another protocol. Rules without a number mean by their
/// commands what today's do, so only they may finish this build.
pub fn check_protocol(settings: &Settings) -> Result<()> {
    let found = of_manifest(settings);
    if found != Some(PROTOCOL) {
        settings.invalidate_rules()?;
    }
    if found.is_none_or(|found| found == PROTOCOL) {
        return Ok(());
    }
    Err(
        Diagnostic::unable("build.ninja was written by another version of fortmod")
            .help("build again, which regenerates it"),
    )
}
