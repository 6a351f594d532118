//! What planning leaves beside each object. The compile depends on this file, so the build tool runs it
//! again whenever the file changes.

use fortmod_compile::Expected;
use fortmod_graph::Preprocessing;
use fortmod_scanner::{Digest, Result, files, paths, source::Footprint};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Follows an object's name in that of the output of its first pass.
pub const FIRST_PASS: &str = ".fortmod-first";

#[derive(Default, Serialize, Deserialize)]
pub struct CompilePlan {
    #[serde(flatten)]
    pub expected: Expected,
    /// Of the compiler, the flags, the source, its includes and the modules from outside the build.
    pub inputs: Option<Digest>,
    /// None if the source could not be scanned.
    pub footprint: Option<Footprint>,
    /// The flag that the source needs to be preprocessed, and why.
    pub preprocessing: Option<(String, Preprocessing)>,
    /// Whether a first pass writes its module files.
    pub is_split: bool,
    pub fault: Option<String>,
    /// The stamp of its stage.
    #[serde(with = "paths::stored")]
    pub stage: PathBuf,
}

pub fn first_pass_stamp(object: &Path) -> PathBuf {
    paths::with_ending(object, FIRST_PASS)
}

impl CompilePlan {
    pub fn load(object: &Path) -> Option<Self> {
        files::load_state(&Expected::path(object), Expected::VERSION)
    }

    /// Leaves an equal file alone.
    pub fn save(&self, object: &Path) -> Result<()> {
        files::save_state_if_changed(&Expected::path(object), Expected::VERSION, self)
    }
}
