//! Removing a stale output from a folder in which others write too.

use crate::{Digest, Result, paths};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// A file that a step has written, with the proof of that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    #[serde(with = "paths::stored")]
    pub path: PathBuf,
    pub digest: Digest,
}

impl Written {
    /// As it is now. None if it cannot be read.
    pub fn of(path: &Path) -> Option<Self> {
        let digest = Digest::of_file(path).ok()?;
        Some(Self {
            path: path.into(),
            digest,
        })
    }

    pub fn is_intact(&self) -> bool {
        super::read(&self.path).is_ok_and(|contents| Digest::of(&contents) == self.digest)
    }

    /// Leaves a file that something else has written since. Returns whether it was removed.
    pub fn remove(&self) -> Result<bool> {
        if !self.is_intact() {
            return Ok(false);
        }
        tracing::debug!("removing {}, which no source writes", self.path.display());
        super::remove(&self.path).map(|()| true)
    }
}
