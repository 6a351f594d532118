//! Where `fortmod make` keeps what it has learnt. That is never in the user's tree, which
//! `make distclean` has to leave empty. Losing it costs a dry run, and each recipe runs once more.

use fortmod_scanner::{Digest, environment::user_cache_folder, files, words::starts_with};
use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

/// A link to the folder that a state folder is about.
const SUBJECT: &str = "folder";
/// How long the state of a folder outlasts that folder.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// How long what was learnt under one set of arguments outlasts its last use.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub struct State {
    pub root: PathBuf,
}

impl State {
    /// Where no folder of the user's own can be written, the state lasts as long as `scratch`.
    pub fn open(scratch: &Path) -> Self {
        let can_write = |root: &PathBuf| {
            files::create_folder(root).is_ok() && tempfile::tempfile_in(root).is_ok()
        };
        let cache = user_cache_folder().map(|cache| cache.join("make"));
        Self {
            root: (cache.filter(can_write))
                .or_else(files::own_temporary_folder)
                .unwrap_or(scratch.join("state")),
        }
    }

    /// The path of a file that holds something about `folder`.
    pub fn file(&self, folder: &Path, name: impl AsRef<Path>) -> PathBuf {
        let own = self
            .root
            .join(Digest::of(folder.as_os_str().as_encoded_bytes()).to_string());
        if !own.exists() && fs::create_dir_all(&own).is_ok() {
            drop(std::os::unix::fs::symlink(folder, own.join(SUBJECT)));
        }
        own.join(name)
    }

    /// Forgets the folders that are gone, and what builds in `folder` no longer use.
    pub fn prune(&self, folder: &Path) {
        for entry in fs::read_dir(self.file(folder, "."))
            .into_iter()
            .flatten()
            .flatten()
        {
            if starts_with(&entry.file_name(), "survey-") && age(&entry.path()) > Some(KEPT_UNUSED)
            {
                drop(fs::remove_file(entry.path()));
            }
        }
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let subject = entry.path().join(SUBJECT);
            if age(&entry.path()) > Some(KEPT_FOR) && subject.is_symlink() && !subject.exists() {
                drop(fs::remove_dir_all(entry.path()));
            }
        }
    }
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Keeps a file from being pruned.
pub fn note_use(path: &Path) {
    if age(path) > Some(KEPT_UNUSED / 30) {
        drop(files::touch(path));
    }
}
