//! The shell text and small scripts through which Make and its recipes reach fortmod.

use fortmod_scanner::{Diagnostic, Result, environment::own_path, quote};
use std::{
    fs,
    io::Write,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::Path,
};

const HEADER: &[u8] = b"#!/bin/sh\n# Written by fortmod.\n";

/// The shell words that hand the command after them to a step.
pub(crate) fn prefix(step: &str) -> Result<Vec<u8>> {
    Ok([
        quote::shell(own_path()?),
        format!(" make-step {step} -- ").into(),
    ]
    .concat())
}

pub(crate) fn write_script(path: &Path, body: &[u8]) -> Result<()> {
    let (script, folder) = ([HEADER, body].concat(), path.parent().unwrap_or(path));
    if fs::read(path).is_ok_and(|old| old == script)
        && path
            .metadata()
            .is_ok_and(|file| file.permissions().mode() & 0o022 == 0)
    {
        return Ok(());
    }
    let write = || {
        // Builds run these scripts, so nobody else may write them, whatever the umask.
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o755))
            .tempfile_in(folder)?;
        file.write_all(&script)?;
        // It is closed first: a file that is open for writing cannot be run.
        Ok(file.into_temp_path().persist(path)?)
    };
    write().map_err(Diagnostic::io("write", path))
}
