//! What planning leaves for each step. The step depends on this file, so the build tool runs it again
//! whenever the file changes, whatever the dates of its other inputs.

use crate::preprocessing::Preprocessing;
use fortmod_compile::{Expected, Outcome};
use fortmod_scanner::{
    Diagnostic, Digest, Result,
    files::{self, modified},
    paths,
    source::Footprint,
};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Default, Serialize, Deserialize)]
pub struct CompilePlan {
    #[serde(flatten)]
    pub expected: Expected,
    /// Of the compiler, and of the contents of the files that no step of the build writes.
    pub inputs: Option<Digest>,
    /// None if the source could not be scanned.
    pub footprint: Option<Footprint>,
    /// The flag that the source needs to be preprocessed, and why.
    pub preprocessing: Option<(String, Preprocessing)>,
    /// Whether a first pass writes its module files.
    pub is_split: bool,
    pub fault: Option<String>,
    /// Under CMake, the stamp of its stage.
    #[serde(with = "paths::stored")]
    pub stage: PathBuf,
}

impl CompilePlan {
    pub fn load(path: &Path) -> Option<Self> {
        files::load_state(path, Expected::VERSION)
    }

    /// Leaves an equal file alone. Removes the step's `output` if a new plan would not look newer, as
    /// where the clock counts seconds.
    pub fn save(&self, path: &Path, output: &Path) -> Result<()> {
        if files::save_state_if_changed(path, Expected::VERSION, self)?
            && modified(output) >= modified(path)
        {
            files::remove(output)?;
        }
        Ok(())
    }

    /// Whether the compile has read and written only what the scan declared.
    pub fn foresaw(&self, outcome: &Outcome) -> bool {
        match (&outcome.footprint, &self.footprint) {
            (Some(real), Some(declared)) => real.beyond(declared).is_empty(),
            (real, _) => real.is_none(),
        }
    }

    /// Fails, and removes the object, if the compile had a module that the build tool has not ordered.
    pub fn check_modules(&self, outcome: &Outcome, source: &Path, object: &Path) -> Result<()> {
        let (Some(real), declared) = (
            &outcome.footprint,
            self.footprint.clone().unwrap_or_default(),
        ) else {
            return Ok(());
        };
        if real.provides.is_subset(&declared.provides)
            && real.requires.is_subset(&declared.requires)
        {
            return Ok(());
        }
        files::remove(object)?;
        let undeclared = real.beyond(&declared).join(" and ");
        let message = format!(
            "{} {undeclared}, which the scan did not declare\n{}",
            source.display(),
            String::from_utf8_lossy(&outcome.stderr)
        );
        Err(Diagnostic::fault(message.trim_end()).help(
            "build again if a file has changed since the scan; else a launcher or a rule adds flags, \
             which belong in the build's own",
        ))
    }
}
