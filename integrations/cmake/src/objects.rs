//! The list of the objects that the launcher makes in a build folder.

use crate::{
    VERSION, ninja,
    record::ScanRecord,
    tree::{Tree, unreadable},
};
use fortmod_scanner::{Digest, Result, files, paths};
use serde::{Deserialize, Serialize};
use std::{
    fs,
    path::{Path, PathBuf},
};

const FILE: &str = "objects";

/// As of the last configuration that was built.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Objects {
    /// The build folder. A copy of that must not touch the original's files.
    #[serde(default, with = "paths::stored")]
    top: PathBuf,
    pub objects: Vec<Object>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Object {
    #[serde(with = "paths::stored")]
    pub path: PathBuf,
    /// Changes with its command.
    pub command: Digest,
    /// Under Ninja, the output of its scan.
    #[serde(with = "paths::stored_list")]
    pub stub: Vec<PathBuf>,
}

impl Objects {
    pub fn add(&mut self, path: &Path, command: Digest, stub: Option<&Path>) {
        self.objects.push(Object {
            path: path.into(),
            command,
            stub: stub.into_iter().map(PathBuf::from).collect(),
        });
    }

    /// Fails unless there is a list of this very build folder.
    pub fn load(tree: &Tree) -> Result<Self> {
        let is_own = |list: &Self| {
            if list.top.as_os_str().is_empty() {
                (list.objects.iter()).any(|object| object.path.starts_with(&tree.top))
            } else {
                list.top == tree.top
            }
        };
        let path = tree.state(FILE);
        let list = files::load_state(&path, VERSION).filter(is_own);
        list.ok_or_else(|| unreadable(&path))
    }

    pub fn save(mut self, tree: &Tree) -> Result<()> {
        self.top.clone_from(&tree.top);
        files::save_state(&tree.state(FILE), VERSION, &self)
    }

    pub fn remove(tree: &Tree) -> Result<()> {
        files::remove(&tree.state(FILE))
    }

    /// The objects that have been scanned, by the records in the targets' folders.
    pub fn find_scanned(tree: &Tree) -> Result<Self> {
        let mut found = Self::default();
        let mut folders = Vec::from_iter(tree.targets()?.into_iter().map(|target| target.folder));
        while let Some(folder) = folders.pop() {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let (inner, files): (Vec<_>, Vec<_>) = entries
                .map(|entry| entry.path())
                .partition(|path| path.is_dir());
            folders.extend(inner);
            for object in files.iter().filter_map(|path| ScanRecord::object_of(path)) {
                let is_stub = |path: &&PathBuf| ninja::is_stub_of(path, &object);
                let stub = files.iter().find(is_stub).map(PathBuf::as_path);
                found.add(&object, Digest::of(b"an unknown command"), stub);
            }
        }
        Ok(found)
    }
}
