//! What the last compile of an object read and published. One file for each object.

use crate::{inputs::Inputs, prune::Basis};
use fortmod_scanner::Digest;
use fortmod_scanner::{Result, files};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub published: Vec<Published>,
    /// None while files are being published.
    pub inputs: Option<Inputs>,
    pub pruning: Option<Basis>,
    /// The object's digest, where pruning may keep it.
    pub object: Option<Digest>,
}

/// A module file that this object's compile put in place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    pub path: PathBuf,
    pub digest: Digest,
    /// Tells this file from an equal one that another source has published since.
    pub inode: u64,
}

impl Published {
    pub fn is_intact(&self) -> bool {
        std::fs::read(&self.path).is_ok_and(|contents| Digest::of(&contents) == self.digest)
    }

    pub fn is_still_ours(&self) -> bool {
        files::Stamp::of(&self.path).is_some_and(|stamp| stamp.inode == self.inode)
            && self.is_intact()
    }
}

impl Record {
    pub fn load(path: &Path) -> Option<Self> {
        let mut record: Self = files::load_state(path, VERSION)?;
        // Relative to the record, so that a copied build folder never touches the original's files.
        let folder = path.parent()?;
        for file in &mut record.published {
            file.path = fortmod_scanner::paths::absolute(folder, &file.path);
        }
        Some(record)
    }

    pub fn save(mut self, path: &Path) -> Result<()> {
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        for file in &mut self.published {
            file.path = folder.as_deref().map_or(file.path.clone(), |f| {
                fortmod_scanner::paths::relative(f, &file.path)
            });
        }
        files::save_state(path, VERSION, &self)
    }
}

/// The digest of each module file that the last compile of `object` in a build folder published.
pub fn published_modules(object: &Path, phase: crate::Phase) -> Vec<(PathBuf, Digest)> {
    let record = Record::load(&phase.record_path(object)).unwrap_or_default();
    record
        .published
        .into_iter()
        .map(|file| (file.path, file.digest))
        .collect()
}
