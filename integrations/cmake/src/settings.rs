//! What configuring has settled, for the steps of the build to read.

use crate::{
    VERSION,
    tree::{Tree, unreadable},
};
use fortmod_compile::Shortcuts;
use fortmod_scanner::{Digest, Options, Result, files};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// All that a directory's compiles depend on beside their commands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DirectorySettings {
    #[serde(flatten)]
    pub options: Options,
    /// Flags that only CMake's preprocessing rule had. The compile now preprocesses, so it gets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added_flags: Vec<String>,
    /// Macros that only the compile rule has. Stock CMake's compile never preprocesses, so they go.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored_flags: Vec<String>,
    /// Where it is not `.o`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object_ending: Option<String>,
}

impl DirectorySettings {
    pub fn load(path: &Path) -> Result<Self> {
        files::load_state(path, VERSION).ok_or_else(|| unreadable(path))
    }

    /// Returns the file's name. It changes with the settings, and so do the commands that name it.
    pub fn save(&self, tree: &Tree) -> Result<String> {
        let name = format!("options-{:.12}", Digest::of_json(self)?);
        files::save_state(&tree.state(&name), VERSION, self).map(|()| name)
    }
}

pub fn load_options(path: &Path) -> Result<Options> {
    Ok(DirectorySettings::load(path)?.options)
}

/// What the scans of one target depend on under Ninja, and only `prepare` can know.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct TargetSetup {
    /// Changes when the compiler is replaced.
    pub compiler: Option<Digest>,
    /// The configurations in which a pass of their own writes the modules.
    pub modules_first: Vec<String>,
    /// Those in which that pass also generates the code.
    pub early_code: Vec<String>,
}

impl Tree {
    pub fn save_shortcuts(&self, shortcuts: &Shortcuts) -> Result<()> {
        files::save_state(&self.state("shortcuts"), VERSION, shortcuts)
    }

    /// Those that were recorded, overruled by the environment of the build.
    pub fn shortcuts(&self) -> Shortcuts {
        let recorded: Option<Shortcuts> = files::load_state(&self.state("shortcuts"), VERSION);
        recorded
            .unwrap_or_default()
            .overruled_by_environment(&self.top)
    }
}
