//! Noticing that a file has changed, and replacing one in a single step.

mod draft;
mod lock;
mod private;
mod snapshot;
mod state;
mod written;

pub use draft::Draft;
pub use lock::Lock;
pub use private::{ensure_private_folder, own_temporary_folder, scratch_folder, scratch_folder_in};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
pub use snapshot::Snapshot;
pub use state::FileState;
pub use written::Written;

use crate::{Diagnostic, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    fs,
    io::{self, Read, Seek, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

/// Differs whenever a file was written or replaced, also by one with an older date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub modified: i64,
    pub changed: i64,
    pub size: u64,
    pub inode: u64,
}

impl Stamp {
    /// None when there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        let nanoseconds =
            |seconds: i64, rest| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
        Some(Self {
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
            size: metadata.size(),
            inode: metadata.ino(),
        })
    }

    /// Whether any later write would change it. A file that was written since `started`, by the file
    /// system's clock, can be written again in the same tick.
    pub fn is_settled(self, started: i64) -> bool {
        self.changed < started
    }

    /// What stays of an installed file that is restored from an archive.
    pub fn size_and_second(self) -> (u64, i64) {
        (self.size, self.modified / 1_000_000_000)
    }

    /// Whether it was given a date in the future. `now` is by the file system's clock.
    pub fn is_dated_ahead(self, now: i64) -> bool {
        self.modified > now.max(self.changed)
    }
}

/// The file's date in nanoseconds. None when there is no such file.
pub fn modified(path: &Path) -> Option<i64> {
    Stamp::of(path).map(|stamp| stamp.modified)
}

/// `date` is in nanoseconds, as in a `Stamp`.
pub fn set_modified(path: &Path, date: i64) -> Result<()> {
    set_times(
        path,
        Timespec {
            tv_sec: date.div_euclid(1_000_000_000),
            tv_nsec: date.rem_euclid(1_000_000_000),
        },
    )
}

/// The time by the clock of the file system that holds `path`, which may lag behind the system's.
pub fn now_beside(path: &Path) -> Result<i64> {
    let folder = path.parent().unwrap_or(path);
    let stamp = Stamp::of(Draft::new(path, folder)?.hidden_path());
    let gone = || Diagnostic::io("write in", folder)(io::ErrorKind::NotFound.into());
    stamp.map(|stamp| stamp.changed).ok_or_else(gone)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    // `fs::read` would first ask for the size, which is one more round trip on NFS.
    let mut contents = Vec::new();
    let read = fs::File::open(path).and_then(|file| {
        io::BufReader::new(file)
            .take(u64::MAX)
            .read_to_end(&mut contents)
    });
    read.map_err(Diagnostic::io("read", path))?;
    Ok(contents)
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(Diagnostic::io("create", folder))
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Diagnostic::io("remove", path)(cause))
        }
        _ => Ok(()),
    }
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(Diagnostic::io("put in place", to))
}

/// Puts a hard link to `from` in the place of `to`, in one step. Across file systems it is a copy
/// with the same date.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    let name = crate::Digest::of_value(to);
    let draft = to.with_file_name(format!("{}{name:.6}", Draft::PREFIX));
    let copy = || {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        fs::copy(from, &draft)?;
        fs::File::open(&draft)?.set_modified(from.metadata()?.modified()?)
    };
    remove(&draft)?;
    let linked = fs::hard_link(from, &draft).or_else(|_| copy());
    linked
        .and_then(|()| fs::rename(&draft, to))
        .map_err(Diagnostic::io("copy", from))?;
    // Renaming one link over another to the same file leaves both.
    remove(&draft)
}

/// Readers see the old contents or the new, never a part.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let mut draft = Draft::beside(path)?;
    draft.add(|file| file.write_all(contents))?;
    draft.publish()
}

/// Leaves an equal file alone, with its date. Returns whether it wrote.
pub fn write_if_changed(path: &Path, contents: &[u8]) -> Result<bool> {
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(false);
    }
    write_atomically(path, contents).map(|()| true)
}

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    contents: T,
}

/// Stores a structure as JSON, with the version of its format.
pub fn save_state(path: &Path, version: u32, contents: &impl Serialize) -> Result<()> {
    let mut draft = Draft::beside(path)?;
    draft.add(|file| {
        Ok(serde_json::to_writer(
            file,
            &Versioned { version, contents },
        )?)
    })?;
    draft.publish()
}

/// As `save_state`, but leaves an equal file alone, with its date. Returns whether it wrote.
pub fn save_state_if_changed(path: &Path, version: u32, contents: &impl Serialize) -> Result<bool> {
    let bytes = serde_json::to_vec(&Versioned { version, contents }).map_err(io::Error::from);
    write_if_changed(path, &bytes.map_err(Diagnostic::io("write", path))?)
}

/// None when the file is missing, damaged or of another version.
pub fn load_state<T: DeserializeOwned>(path: &Path, version: u32) -> Option<T> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let bytes = fs::read(path).ok()?;
    let header: Header = serde_json::from_slice(&bytes).ok()?;
    (header.version == version).then(|| serde_json::from_slice(&bytes).ok())?
}

/// Changes a small JSON file that many processes share. A missing or damaged one starts from the
/// default. It waits only briefly for the lock, as a stopped process on another node must not stop
/// a build, so an update can be lost.
pub fn update_state<T: Default + Serialize + DeserializeOwned, R>(
    path: &Path,
    change: impl FnOnce(&mut T) -> R,
) -> Option<R> {
    fs::create_dir_all(path.parent()?).ok()?;
    let mut file = fs::File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .ok()?;
    for _ in 0..200 {
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => {
                std::thread::sleep(std::time::Duration::from_millis(1))
            }
            _ => break,
        }
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    let mut state = serde_json::from_slice(&bytes).unwrap_or_default();
    let result = change(&mut state);
    let bytes = serde_json::to_vec(&state).ok()?;
    file.rewind().and_then(|()| file.write_all(&bytes)).ok()?;
    file.set_len(bytes.len() as u64).ok().map(|()| result)
}

/// Takes the time from the file system, as a write would.
pub fn touch(path: &Path) -> Result<()> {
    set_times(
        path,
        Timespec {
            tv_sec: 0,
            tv_nsec: UTIME_NOW,
        },
    )
}

fn set_times(path: &Path, time: Timespec) -> Result<()> {
    let times = Timestamps {
        last_access: time,
        last_modification: time,
    };
    utimensat(CWD, path, &times, AtFlags::empty())
        .map_err(|cause| Diagnostic::io("set the date of", path)(cause.into()))
}
