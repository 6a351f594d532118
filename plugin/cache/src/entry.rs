//! One compile's result as one file: a blake3 checksum of the key and the rest, then the rest in
//! postcard's encoding, deflated.

use flate2::{
    Compression,
    bufread::{DeflateDecoder, DeflateEncoder},
};
use fortmod_scanner::Digest;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, io::Read};

/// Bounds the memory that an entry from a shared folder can claim.
const LARGEST: u64 = 4 << 30;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub object: Vec<u8>,
    /// For each target, its module files by the compiler's names for them.
    pub modules: Vec<BTreeMap<String, Vec<u8>>>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The front end's fingerprint as JSON, so that a restored object can be pruned next time.
    pub fingerprint: Vec<u8>,
    /// Depfiles and coverage notes, in the order in which the command names them.
    pub side_files: Vec<Vec<u8>>,
    /// How long the compiler took.
    pub seconds: f32,
}

/// With the key in it, an entry under the wrong name is damaged too.
fn checksum(key: Digest, body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new()
        .update(key.to_string().as_bytes())
        .update(body)
        .finalize()
}

impl Entry {
    pub fn to_bytes(&self, key: Digest) -> Vec<u8> {
        let (plain, mut body) = (postcard::to_stdvec(self).unwrap_or_default(), Vec::new());
        drop(DeflateEncoder::new(&plain[..], Compression::fast()).read_to_end(&mut body));
        [checksum(key, &body).as_bytes(), &body[..]].concat()
    }

    pub fn from_bytes(key: Digest, bytes: &[u8]) -> Option<Self> {
        let (sum, body) = bytes.split_first_chunk::<32>()?;
        (checksum(key, body) == *sum).then_some(())?;
        let mut plain = Vec::new();
        DeflateDecoder::new(body)
            .take(LARGEST)
            .read_to_end(&mut plain)
            .ok()?;
        let entry: Self = postcard::from_bytes(&plain).ok()?;
        // The names become paths in the module folder.
        let is_plain = |name: &String| !name.contains('/') && !name.starts_with('.');
        entry
            .modules
            .iter()
            .flat_map(BTreeMap::keys)
            .all(is_plain)
            .then_some(entry)
    }
}
