//! Taking turns with other processes.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

/// A turn on an existing file or folder, which lasts as long as this value. Some cluster file
/// systems cannot lock, and there every process has its turn at once.
#[derive(Default)]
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

    pub fn shared(path: &Path) -> Self {
        Self(
            File::open(path)
                .ok()
                .inspect(|file| drop(file.lock_shared())),
        )
    }
}
