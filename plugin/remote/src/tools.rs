//! Has the worker show that its compiler is this machine's, byte for byte.

use crate::{blobs::hexadecimal, state};
use fortmod_scanner::{Digest, files, quote};
use ring::digest::{Context, SHA256};
use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

/// A smaller file is read again for every compile.
const LARGE: u64 = 256 << 10;

#[derive(Default)]
pub struct Tools {
    /// Each with its SHA-256, for which every worker has a program.
    small: Vec<(String, PathBuf)>,
    large: Vec<(String, PathBuf)>,
    /// The stamps of workers whose large tools have been read and found equal.
    pub passed_stamps: Vec<String>,
}

impl Tools {
    /// None if one cannot be read.
    pub fn new(tools: &[(PathBuf, Digest)]) -> Option<Self> {
        let mut new = Self::default();
        for (path, digest) in tools {
            if path.metadata().ok()?.len() < LARGE {
                new.small.push((sha256(path)?, path.clone()));
            } else {
                new.large
                    .push((remembered_sha256(path, *digest)?, path.clone()));
            }
        }
        Some(new)
    }

    pub fn identity(&self) -> Digest {
        Digest::of_value(&self.large)
    }

    /// The lines of the worker's script.
    pub fn checks(&self) -> Vec<Vec<u8>> {
        let check = |tools: &[(String, PathBuf)]| {
            line(
                b"check_contents",
                tools
                    .iter()
                    .flat_map(|(sum, path)| [OsString::from(sum), path.into()]),
            )
        };
        let mut lines = Vec::new();
        if !self.large.is_empty() {
            lines.push(line(b"take_stamp", self.large.iter().map(|(_, path)| path)));
            lines.push(
                [
                    line(b"has_passed", &self.passed_stamps),
                    b" || ".into(),
                    check(&self.large),
                ]
                .concat(),
            );
            lines.push(b"echo \"stamp $stamp\"".into());
        }
        if !self.small.is_empty() {
            lines.push(check(&self.small));
        }
        lines
    }
}

/// A shell command: `start` as it is, then the quoted words.
pub fn line(start: &[u8], words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    [start, b" ", &quote::shell_line(words)].concat()
}

fn sha256(path: &Path) -> Option<String> {
    let (mut file, mut sum, mut buffer) = (
        File::open(path).ok()?,
        Context::new(&SHA256),
        vec![0; 64 << 10],
    );
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(hexadecimal(sum.finish().as_ref())),
            length => sum.update(&buffer[..length]),
        }
    }
}

fn remembered_sha256(path: &Path, digest: Digest) -> Option<String> {
    let note = state::folder().map(|folder| folder.join("tools").join(digest.to_string()));
    let known = note
        .as_ref()
        .and_then(|note| std::fs::read_to_string(note).ok());
    if let Some(sum) = known.filter(|sum| sum.len() == 64) {
        return Some(sum);
    }
    let sum = sha256(path)?;
    if let Some(note) = note {
        drop(files::write_atomically(&note, sum.as_bytes()));
    }
    Some(sum)
}
