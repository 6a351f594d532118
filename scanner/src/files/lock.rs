//! Taking turns with other processes.

use crate::{
    Digest,
    environment::{user_cache_folder, variable},
    paths,
};
use std::{
    fs::{File, TryLockError},
    path::Path,
    process::Command,
};

/// A turn on an existing file or folder, which lasts as long as this value. Some cluster file
/// systems cannot lock, and there every process has its turn at once.
pub struct Lock(#[expect(dead_code, reason = "closing the file unlocks it")] Option<File>);

impl Lock {
    pub fn exclusive(path: &Path) -> Self {
        Self::exclusive_after(path, || ())
    }

    /// Calls `announce` if it has to wait.
    pub fn exclusive_after(path: &Path, announce: impl FnOnce()) -> Self {
        let file = File::open(path).ok();
        if let Some(file) = &file
            && matches!(file.try_lock(), Err(TryLockError::WouldBlock))
        {
            announce();
            drop(file.lock());
        }
        Self(file)
    }

    /// A turn for a whole build in `folder`. Builds that `command` starts there in its turn share it.
    pub fn for_build(folder: &Path, command: &mut Command, announce: impl FnOnce()) -> Self {
        const HELD: &str = "FORTMOD_HELD_FOLDERS";
        let (name, held) = (
            Digest::of_value(&paths::real(folder)).to_string(),
            variable(HELD).unwrap_or_default(),
        );
        // The compile step locks module folders, and one may be the build folder. So this file stands for it.
        let path = user_cache_folder().map(|cache| cache.join("turns").join(&name));
        let Some(path) = path.filter(|_| !held.contains(&name)) else {
            return Self(None);
        };
        command.env(HELD, format!("{held} {name}"));
        if !path.exists() {
            drop(path.parent().map(super::create_folder));
            drop(File::create_new(&path));
        }
        Self::exclusive_after(&path, announce)
    }

    pub fn shared(path: &Path) -> Self {
        Self(
            File::open(path)
                .ok()
                .inspect(|file| drop(file.lock_shared())),
        )
    }
}
