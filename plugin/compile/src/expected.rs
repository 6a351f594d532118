//! What the build's graph expects of a compile.

use fortmod_scanner::{
    files::{self},
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

/// Planning stores it beside the object, perhaps with further fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Expected {
    /// The compile's own comes first, and then those whose modules it reads.
    pub libraries: Vec<ModuleFolders>,
    /// By the compiler's name for the module file.
    pub providers: BTreeMap<String, Provider>,
    /// The module files that it reads and that no compile of the graph writes.
    #[serde(with = "paths::stored_list")]
    pub outside: BTreeSet<PathBuf>,
    pub contest: Option<Contest>,
    /// Whether the build tool remembers that a step has run, so that an unchanged object can keep its date.
    pub has_restat: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModuleFolders {
    pub name: String,
    /// Canonical.
    #[serde(with = "paths::stored")]
    pub published: PathBuf,
    /// Holds a second link to each module file, as this library wrote it.
    #[serde(with = "paths::stored")]
    pub kept: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provider {
    /// Indexes `Expected::libraries`.
    pub library: usize,
    #[serde(with = "paths::stored")]
    pub object: PathBuf,
    /// True if it counts only where the file that the compiler finds is a copy of its own.
    pub only_if_copied: bool,
}

/// The compile reads or writes a module file that several compiles write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contest {
    #[serde(with = "paths::stored")]
    pub lock: PathBuf,
    /// They have one source, so their versions are most likely the same, and their users may run at once.
    pub has_one_source: bool,
}

impl Expected {
    pub const VERSION: u32 = 1;

    pub fn path(object: &Path) -> PathBuf {
        paths::with_ending(object, ".fortmod-plan")
    }

    pub(crate) fn load(object: &Path) -> Option<Self> {
        files::load_state(&Self::path(object), Self::VERSION)
    }
}

impl ModuleFolders {
    /// CMake's own Makefile rules know a module by a file of this name too.
    pub const KEPT_ENDING: &str = ".stamp";

    /// `name` is the file's path within the module folder.
    pub fn kept_file(&self, name: impl AsRef<Path>) -> PathBuf {
        paths::with_ending(&self.kept.join(name), Self::KEPT_ENDING)
    }
}
