//! Replacing a file in one step, with nothing left behind by a writer that was killed.

use super::{Stamp, create_folder};
use crate::{Diagnostic, Digest, Result};
use rustc_hash::FxBuildHasher;
use std::{
    fs::{self, File, TryLockError},
    hash::BuildHasher,
    io::{self, BufWriter, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;

/// A file that is written under a hidden name, and then put in its place in one step.
pub struct Draft {
    path: PathBuf,
    file: DraftWriter,
}

type DraftWriter = BufWriter<NamedTempFile>;

impl Draft {
    /// The hidden name is this and six characters.
    pub const PREFIX: &str = ".fortmod-";

    /// `folder` is on the file system of `path`.
    pub fn new(path: &Path, folder: &Path) -> Result<Self> {
        let open =
            || under_fixed_name(path, folder).map_or_else(|| create(folder, Self::PREFIX, 6), Ok);
        // The folder is nearly always there, and asking first would be a round trip on NFS.
        let file = match open() {
            Err(_) => create_folder(folder).map(|()| open())?,
            opened => opened,
        };
        Ok(Self {
            path: path.into(),
            file: BufWriter::with_capacity(1 << 16, file.map_err(Diagnostic::io("write", path))?),
        })
    }

    /// Removes what killed writers have left in `folder`.
    pub fn remove_abandoned(folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if crate::words::starts_with(&entry.file_name(), Self::PREFIX) {
                remove_if_abandoned(&entry.path());
            }
        }
    }

    pub(super) fn hidden_path(&self) -> &Path {
        self.file.get_ref().path()
    }

    pub fn beside(path: &Path) -> Result<Self> {
        Self::new(path, path.parent().unwrap_or(Path::new(".")))
    }

    pub fn add(&mut self, write: impl FnOnce(&mut DraftWriter) -> io::Result<()>) -> Result<()> {
        write(&mut self.file).map_err(Diagnostic::io("write", &self.path))
    }

    pub fn publish(self) -> Result<()> {
        let publish = || Ok(self.file.into_inner()?.persist(&self.path).map(drop)?);
        publish().map_err(Diagnostic::io("write", &self.path))
    }

    /// Leaves an equal file alone, with its date. Returns whether it wrote.
    pub fn publish_if_changed(mut self) -> Result<bool> {
        self.add(|file| file.flush())?;
        let paths = [&self.path, self.hidden_path()];
        let [old_size, size] = paths.map(|path| Some(Stamp::of(path)?.size));
        if old_size == size && Digest::of_file(paths[0]).ok() == Some(Digest::of_file(paths[1])?) {
            return Ok(false);
        }
        self.publish().map(|()| true)
    }
}

fn create(folder: &Path, name: &str, random_length: usize) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(name)
        .rand_bytes(random_length)
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder)
}

/// A file's draft has a fixed name, so that the next writer finds what a killed one left. Only the
/// holder of its lock moves or removes it. None while another writer has that name.
fn under_fixed_name(path: &Path, folder: &Path) -> Option<NamedTempFile> {
    let name = format!(
        "{}{:06x}",
        Draft::PREFIX,
        FxBuildHasher.hash_one(path.file_name()) >> 40
    );
    let file = create(folder, &name, 0).ok().or_else(|| {
        remove_if_abandoned(&folder.join(&name))?;
        create(folder, &name, 0).ok()
    })?;
    // Until it is locked, another writer may take it for abandoned.
    let is_taken = matches!(file.as_file().try_lock(), Err(TryLockError::WouldBlock))
        || file.as_file().metadata().is_ok_and(|own| own.nlink() == 0);
    if is_taken {
        drop(file.keep());
        return None;
    }
    Some(file)
}

fn remove_if_abandoned(draft: &Path) -> Option<()> {
    let file = File::options().write(true).open(draft).ok()?;
    file.try_lock().ok()?;
    (file.metadata().ok()?.ino() == Stamp::of(draft)?.inode).then(|| fs::remove_file(draft).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::write_atomically;

    #[test]
    fn an_abandoned_draft_goes_and_one_in_use_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        drop(under_fixed_name(&path, folder.path()).unwrap().keep());
        let mut slow = Draft::beside(&path).unwrap();
        slow.add(|file| file.write_all(b"slow")).unwrap();
        write_atomically(&path, b"quick").unwrap();
        slow.publish().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"slow");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn writers_at_once_each_publish_a_whole_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("file");
        std::thread::scope(|threads| {
            for byte in 0..8 {
                threads.spawn(move || {
                    for _ in 0..300 {
                        write_atomically(path, &[byte; 100]).unwrap();
                        let found = fs::read(path).unwrap();
                        assert_eq!(found, [found[0]; 100]);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
