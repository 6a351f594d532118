//! Remembers what folders hold. On Lustre or NFS each look for a file is a round trip, and a
//! search path has many folders that hold none of what is looked for.

use rustc_hash::FxHashMap;
use std::{
    ffi::{OsStr, OsString},
    fs,
    io::ErrorKind,
    path::{Component, Path},
    sync::{
        Arc, OnceLock, PoisonError, RwLock,
        atomic::{AtomicUsize, Ordering},
    },
};

/// A folder such as /usr/include is not worth listing for one or two files.
const LOOKS_BEFORE_LISTING: usize = 2;

/// It never notices a change, so keep one only as long as the folders stand still.
#[derive(Debug, Default)]
pub struct Listings(RwLock<FxHashMap<OsString, Arc<Folder>>>);

#[derive(Debug, Default)]
struct Folder {
    looks: AtomicUsize,
    /// None if it cannot be listed, which need not keep its files from being opened.
    entries: OnceLock<Option<Entries>>,
}

/// Keyed by the name in lower case, as some file systems ignore case.
type Entries = FxHashMap<OsString, Vec<Entry>>;

#[derive(Debug)]
struct Entry {
    name: OsString,
    is_regular_file: bool,
}

impl Listings {
    /// False if `folder` is known to hold nothing at the relative `path`.
    pub fn may_hold(&self, folder: &Path, path: &Path) -> bool {
        self.known_to_be_file(folder, path) != Some(false)
    }

    pub fn is_file(&self, folder: &Path, path: &Path) -> bool {
        self.known_to_be_file(folder, path)
            .unwrap_or_else(|| folder.join(path).is_file())
    }

    /// The names in `folder` for which `is_wanted` holds, in no order.
    pub fn names(&self, folder: &Path, is_wanted: impl Fn(&OsStr) -> bool) -> Vec<OsString> {
        let known = self.folder(folder);
        let entries = known
            .entries
            .get_or_init(|| list(folder))
            .iter()
            .flat_map(Entries::values)
            .flatten();
        entries
            .filter(|entry| is_wanted(&entry.name))
            .map(|entry| entry.name.clone())
            .collect()
    }

    /// None where only the file system can tell.
    fn known_to_be_file(&self, folder: &Path, path: &Path) -> Option<bool> {
        let Component::Normal(first) = path.components().next()? else {
            return None;
        };
        let known = self.folder(folder);
        if known.entries.get().is_none()
            && known.looks.fetch_add(1, Ordering::Relaxed) < LOOKS_BEFORE_LISTING
        {
            return None;
        }
        let entries = known.entries.get_or_init(|| list(folder)).as_ref()?;
        match entries.get(&first.to_ascii_lowercase()) {
            // A file system may also respell a name that is not ASCII.
            None => first.is_ascii().then_some(false),
            Some(alike) => alike
                .iter()
                .any(|entry| entry.name == path && entry.is_regular_file)
                .then_some(true),
        }
    }

    fn folder(&self, path: &Path) -> Arc<Folder> {
        let known = self
            .0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(path.as_os_str())
            .cloned();
        known.unwrap_or_else(|| {
            let mut folders = self.0.write().unwrap_or_else(PoisonError::into_inner);
            folders.entry(path.into()).or_default().clone()
        })
    }
}

fn list(folder: &Path) -> Option<Entries> {
    let mut entries = Entries::default();
    let listing = match fs::read_dir(folder) {
        Ok(listing) => listing,
        Err(cause) => {
            return matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                .then_some(entries);
        }
    };
    for entry in listing {
        let entry = entry.ok()?;
        let (name, is_regular_file) = (
            entry.file_name(),
            entry.file_type().is_ok_and(|kind| kind.is_file()),
        );
        entries
            .entry(name.to_ascii_lowercase())
            .or_default()
            .push(Entry {
                name,
                is_regular_file,
            });
    }
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_gives_the_answers_of_the_file_system() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        fs::create_dir(folder.join("sub")).unwrap();
        fs::write(folder.join("a.mod"), "").unwrap();
        fs::write(folder.join("sub/b.mod"), "").unwrap();
        std::os::unix::fs::symlink("a.mod", folder.join("link")).unwrap();
        std::os::unix::fs::symlink("gone", folder.join("dangling")).unwrap();
        let listings = Listings::default();
        let paths = [
            "a.mod",
            "A.mod",
            "b.mod",
            "sub",
            "sub/b.mod",
            "./a.mod",
            "sub/../a.mod",
            "link",
            "dangling",
        ];
        for path in paths.repeat(2).into_iter().map(Path::new) {
            for folder in [folder, &folder.join("missing")] {
                assert_eq!(
                    listings.is_file(folder, path),
                    folder.join(path).is_file(),
                    "{path:?}"
                );
            }
        }
        fs::write(folder.join("late.mod"), "").unwrap();
        assert!(!listings.may_hold(folder, "late.mod".as_ref()));
    }
}
