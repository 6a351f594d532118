//! Whether any of a set of files has been touched since something was worked out from them.

use super::Stamp;
use crate::{Digest, paths};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// What was read, and then what was written.
    #[serde(with = "paths::stored_list")]
    paths: Vec<PathBuf>,
    /// Of their stamps. None if those prove nothing.
    digest: Option<Digest>,
    #[serde(skip)]
    stamps: Vec<Option<Stamp>>,
    /// How many of `paths` were read.
    #[serde(skip)]
    read: usize,
    #[serde(skip)]
    started: i64,
}

fn stamps(paths: &[PathBuf]) -> Vec<Option<Stamp>> {
    const PER_THREAD: usize = 512;
    // A compile step must not start threads for a few files.
    if paths.len() < PER_THREAD {
        return paths.iter().map(|path| Stamp::of(path)).collect();
    }
    let each = paths.par_iter().with_min_len(PER_THREAD);
    each.map(|path| Stamp::of(path)).collect()
}

impl Snapshot {
    /// `started` is the file system's time before any of `read` was read.
    pub fn new(read: Vec<PathBuf>, started: i64) -> Self {
        Self {
            stamps: stamps(&read),
            read: read.len(),
            paths: read,
            digest: None,
            started,
        }
    }

    pub fn holds(&self) -> bool {
        self.digest.is_some() && self.digest == Some(Digest::of_value(&stamps(&self.paths)))
    }

    fn existing(&self) -> impl Iterator<Item = (&Path, Stamp)> {
        let all = self.paths[..self.read].iter().zip(&self.stamps);
        all.filter_map(|(path, stamp)| Some((&**path, (*stamp)?)))
    }

    pub fn is_settled(&self) -> bool {
        self.existing()
            .all(|(_, stamp)| stamp.is_settled(self.started))
    }

    /// The inputs whose dates a build tool can go by.
    pub fn dated_inputs(&self) -> impl Iterator<Item = (&Path, Stamp)> {
        (self.existing()).filter(|(_, stamp)| !stamp.is_dated_ahead(self.started))
    }

    /// Ninja would copy such a date into its log, and overlook every edit until then.
    pub fn dated_ahead(&self) -> impl Iterator<Item = &Path> {
        let ahead = (self.existing()).filter(|(_, stamp)| stamp.is_dated_ahead(self.started));
        ahead.map(|(path, _)| path)
    }

    /// Adds what has been written, and has to be again if it is touched. Only from then on can the
    /// snapshot hold.
    pub fn complete(&mut self, written: Vec<PathBuf>) {
        self.stamps.extend(stamps(&written));
        self.paths.extend(written);
        self.digest = self.is_settled().then(|| Digest::of_value(&self.stamps));
    }
}
