//! Folders for scratch files and state. Whatever the umask, other users of the machine can neither
//! read what is in them, such as the environment, nor change it, such as a script that will be run.

use crate::{Diagnostic, Result};
use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

const PRIVATE_MODE: u32 = 0o700;

/// A folder that only this user can enter, and that is removed when the result is dropped. Like the
/// compilers, this goes on to the usual places where TMPDIR names a folder that is gone, as it does
/// after a batch job.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    scratch_folder_in(&std::env::temp_dir()).or_else(|error| {
        let mut usual = ["/tmp", "/var/tmp", "."].iter();
        usual
            .find_map(|parent| scratch_folder_in(parent.as_ref()).ok())
            .ok_or(error)
    })
}

/// As `scratch_folder`, for a caller that TMPDIR does not suit.
pub fn scratch_folder_in(parent: &Path) -> Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(PRIVATE_MODE))
        .tempdir_in(parent)
        .map_err(Diagnostic::io("create a folder in", parent))
}

/// For state that has to outlast a run, where the user has no home to write in.
pub fn own_temporary_folder() -> Option<PathBuf> {
    let name = format!("fortmod-{}", rustix::process::geteuid().as_raw());
    let folders = ["/var/tmp", "/tmp"].map(|parent| Path::new(parent).join(&name));
    (folders.into_iter()).find(|folder| ensure_private_folder(folder).is_ok())
}

/// Creates a folder that only this user can enter, or closes an existing one to others. Fails if it
/// belongs to another user. The usual case costs one system call.
pub fn ensure_private_folder(folder: &Path) -> io::Result<()> {
    make_private_to(rustix::process::geteuid().as_raw(), folder)
}

fn make_private_to(user: u32, folder: &Path) -> io::Result<()> {
    let mut found = fs::symlink_metadata(folder).or_else(|_| {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(PRIVATE_MODE)
            .create(folder)?;
        fs::symlink_metadata(folder)
    })?;
    // A user may link the folder to a larger disk. Another user's link could lead anywhere.
    if found.is_symlink() && found.uid() == user {
        found = fs::metadata(folder)?;
    }
    if found.uid() != user {
        return Err(io::Error::other("it belongs to another user"));
    }
    if !found.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    let closed = found.mode() & !0o077;
    if closed != found.mode() {
        fs::set_permissions(folder, fs::Permissions::from_mode(closed))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_users_folder_is_refused_and_left_as_it_is() {
        let folder = scratch_folder().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        let owner = fs::metadata(&folder).unwrap().uid();
        assert!(make_private_to(owner + 1, folder.path()).is_err());
        assert_eq!(fs::metadata(&folder).unwrap().mode() & 0o777, 0o777);
    }
}
