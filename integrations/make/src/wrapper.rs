//! `fortmod wrapper`: a compiler of one word, for tools that cannot take a launcher.

use crate::steps::quoted;
use fortmod_scanner::environment::own_path;
use fortmod_scanner::{Diagnostic, Digest, Result, environment::in_lasting_folder};
use std::{
    ffi::{OsStr, OsString},
    fs,
    io::Write,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

const HEADER: &[u8] = b"#!/bin/sh\n# Written by fortmod.\n";

/// The path of a script that runs `fortmod compile -- COMPILER`. It has the name of the
/// compiler's program, as fpm, Meson and Libtool choose their flags by that name.
pub fn create(compiler: &[OsString], name: &OsStr) -> Result<PathBuf> {
    let mut words = vec![
        b"exec".to_vec(),
        quoted(own_path()?),
        b"compile --".to_vec(),
    ];
    words.extend(compiler.iter().map(quoted).chain([b"\"$@\"\n".to_vec()]));
    let script = words.join(&b' ');
    in_lasting_folder(|root| {
        let path = root
            .join(format!("wrappers/{:.12}", Digest::of(&script)))
            .join(name);
        write_script(&path, &script).map(|()| path)
    })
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
