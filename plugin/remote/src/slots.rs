//! A build with remote execution runs far more jobs than this machine has cores. When they have to
//! run here after all, they take turns, so that 200 compilers do not exhaust the memory.

use crate::state;
use fortmod_scanner::files;
use std::{
    fs::{File, TryLockError},
    num::NonZero,
    thread,
    time::Duration,
};

/// Waits for one of as many slots as Ninja would run jobs. The slot is free again when the file is
/// closed. None where files cannot be locked.
pub fn take() -> Option<File> {
    // The cache folder may be shared between the nodes of a cluster.
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let folder = state::folder()?.join("slots").join(host.trim());
    files::create_folder(&folder).ok()?;
    let count = thread::available_parallelism().map_or(1, NonZero::get) + 2;
    loop {
        for slot in 0..count {
            let file = File::create(folder.join(slot.to_string())).ok()?;
            match file.try_lock() {
                Ok(()) => return Some(file),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(_)) => return None,
            }
        }
        thread::sleep(Duration::from_millis(fastrand::u64(20..100)));
    }
}
