//! The contents of a build's inputs. A file is read again only when its stamp has changed.

use fortmod_scanner::{
    Diagnostic, Digest, Result,
    files::{self, FileState, Stamp},
    modules::modfile,
};
use rustc_hash::FxHashMap;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

/// A larger file, such as a compiler or a library, is known by its size and date.
const LARGEST_READ: u64 = 8 << 20;

type States = FxHashMap<OsString, FileState>;

pub struct FileDigests {
    path: PathBuf,
    before: States,
    now: Mutex<States>,
    /// The time of the build folder's file system, before anything was read.
    pub started: i64,
}

impl FileDigests {
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            before: postcard::from_bytes(&std::fs::read(path).unwrap_or_default())
                .unwrap_or_default(),
            now: Mutex::default(),
            started: files::now_beside(path)?,
        })
    }

    /// Changes whenever the file's readers have to be compiled again. None if it cannot be read.
    pub fn of(&self, file: &Path) -> Option<Digest> {
        let now = || self.now.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(state) = now().get(file.as_os_str()) {
            return state.contents;
        }
        let state = FileState::look(
            file,
            self.before.get(file.as_os_str()),
            self.started,
            |stamp| match stamp.size {
                ..=LARGEST_READ => modfile::version(file),
                _ => Some(Digest::of_value(&stamp.size_and_second())),
            },
        );
        now().entry(file.into()).or_insert(state).contents
    }

    pub fn of_all<'a>(&self, files: impl IntoIterator<Item = &'a Path>) -> Digest {
        Digest::of_value(&Vec::from_iter(files.into_iter().map(|file| self.of(file))))
    }

    /// Whether the file has been touched since `of` has looked at it.
    pub fn is_outdated(&self, file: &Path) -> bool {
        let now = self.now.lock().unwrap_or_else(PoisonError::into_inner);
        (now.get(file.as_os_str())).is_some_and(|state| state.stamp != Stamp::of(file))
    }

    /// Whether the file had a date in the future when it was last looked at.
    pub fn was_dated_ahead(&self, file: &Path) -> bool {
        let stamp = self
            .before
            .get(file.as_os_str())
            .and_then(|state| state.stamp);
        stamp.is_some_and(|stamp| stamp.is_dated_ahead(self.started))
    }

    /// Forgets the files that have not been asked about.
    pub fn save(&self) -> Result<()> {
        let now = self.now.lock().unwrap_or_else(PoisonError::into_inner);
        if *now == self.before {
            return Ok(());
        }
        let bytes = postcard::to_stdvec(&*now).map_err(std::io::Error::other);
        files::write_atomically(
            &self.path,
            &bytes.map_err(Diagnostic::io("write", &self.path))?,
        )
    }
}
