//! Whether a file's contents have changed since it was last looked at.
//!
//! Dates alone mislead both ways: a file can be replaced by an older one, and a tree that is
//! unpacked from an archive has new inodes and the same contents.

use super::Stamp;
use crate::Digest;
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    /// None if there is no such file.
    pub stamp: Option<Stamp>,
    /// None if it cannot be read.
    pub contents: Option<Digest>,
    pub is_settled: bool,
}

impl FileState {
    /// Calls `digest` only if the file may differ from `before`. `started` is the file system's
    /// time before anything was read.
    pub fn look(
        path: &Path,
        before: Option<&Self>,
        started: i64,
        digest: impl FnOnce(Stamp) -> Option<Digest>,
    ) -> Self {
        let stamp = Stamp::of(path);
        match before {
            Some(before) if before.is_settled && before.stamp == stamp => *before,
            _ => Self {
                stamp,
                contents: stamp.and_then(digest),
                is_settled: stamp.is_none_or(|stamp| stamp.is_settled(started)),
            },
        }
    }
}
