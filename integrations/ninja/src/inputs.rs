//! Remembers the contents of the files and folders that a build reads.

use crate::{state, syntax::FILE_NAME};
use fortmod_project::settings::Settings;
use fortmod_scanner::{
    Digest, Result,
    files::{FileState, Stamp},
};
use serde::{Deserialize, Serialize};
use std::{fs, path::Path};

const FILE: &str = "inputs-1";

/// A larger file, such as a compiler, is known by its size and date.
const LARGEST_READ: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// The contents of a folder are the names in it.
    pub state: FileState,
    /// Whether its date lay in the future when the manifest was written, which then leaves it out.
    pub is_dated_ahead: bool,
}

/// Each by its `Settings::name_of`.
pub type Inputs = Vec<(String, Input)>;

pub fn load(settings: &Settings) -> Option<Inputs> {
    state::load(&settings.state_file(FILE))
}

pub fn save(settings: &Settings, inputs: &Inputs) -> Result<()> {
    state::save(&settings.state_file(FILE), inputs)
}

impl Input {
    /// `started` is the file system's time before anything was read.
    pub fn look(path: &Path, before: Option<&Self>, settings: &Settings, started: i64) -> Self {
        let is_build_folder = path == settings.build;
        let digest = |stamp: Stamp| match fs::metadata(path).ok()? {
            found if found.is_dir() => listing(path, is_build_folder),
            found if found.is_file() && stamp.size <= LARGEST_READ => Digest::of_file(path).ok(),
            _ => Some(Digest::of_value(&(stamp.size, stamp.modified))),
        };
        let mut state = FileState::look(path, before.map(|before| &before.state), started, digest);
        state.is_settled |= is_build_folder;
        Self {
            state,
            is_dated_ahead: before
                .is_some_and(|before| before.is_dated_ahead && before.state.stamp == state.stamp),
        }
    }

    pub fn modified(&self) -> Option<i64> {
        self.state.stamp.map(|stamp| stamp.modified)
    }
}

/// In the build folder, what a build itself makes does not count.
fn listing(folder: &Path, is_build_folder: bool) -> Option<Digest> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).ok()? {
        let entry = entry.ok()?;
        let (name, kind) = (entry.file_name(), entry.file_type().ok()?);
        let is_built =
            kind.is_dir() || name == FILE_NAME || name.as_encoded_bytes().starts_with(b".");
        if !(is_build_folder && is_built) {
            let destination = kind.is_symlink().then(|| entry.path().read_link().ok());
            names.push((name, kind.is_dir(), destination));
        }
    }
    names.sort_unstable();
    Some(Digest::of_value(&names))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contents_count_and_inodes_do_not() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, file) = (folder.path(), folder.path().join("a.f90"));
        let contents = |path: &Path| {
            Input::look(path, None, &Settings::default(), 0)
                .state
                .contents
        };
        let replace = |text: &str| {
            fs::write(folder.join("new"), text).unwrap();
            fs::rename(folder.join("new"), &file).unwrap();
            (contents(folder), contents(&file))
        };
        let (first, again, other) = (replace("1"), replace("1"), replace("2"));
        assert!(first == again && first.0 == other.0 && first.1 != other.1);
        fs::remove_file(&file).unwrap();
        assert!(contents(folder) != first.0 && contents(&file).is_none());
    }
}
