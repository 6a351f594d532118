//! The number of the protocol between what CMake has generated and the commands that it runs.
//!
//! The build tool runs CMake when the program is newer than the rules. A package manager may
//! install it with an older date, and then a step of the build is the first to meet the old rules.

use crate::{cache, tree::Tree};
use fortmod_scanner::{Diagnostic, Result, files};

/// Raise it when a command in the rules changes its arguments or its meaning.
const PROTOCOL: &str = "2\n";
const FILE: &str = "protocol";

pub(crate) fn record(tree: &Tree) -> Result<()> {
    files::write_if_changed(&tree.state(FILE), PROTOCOL.as_bytes()).map(drop)
}

/// Unless the rules are of this protocol, has the next build run CMake. Rules without a number mean
/// by their commands what today's do, so only they may finish this build.
pub(crate) fn check(tree: &Tree) -> Result<()> {
    let found = std::fs::read_to_string(tree.state(FILE)).ok();
    if found.as_deref() == Some(PROTOCOL) {
        return Ok(());
    }
    fortmod_compile::touch(&tree.top.join(cache::FILE_NAME))?;
    if found.is_none() {
        return Ok(());
    }
    Err(Diagnostic::unable(format!(
        "{} was configured with another version of fortmod",
        tree.top.display()
    ))
    .help("build again, which runs CMake first"))
}
