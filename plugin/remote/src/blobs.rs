//! Contents, and the SHA-256 digests by which the protocol names them.

use bazel_remote_apis::build::bazel::remote::execution::v2::{Digest, digest_function};
use prost::Message;
use std::{collections::HashMap, ops::Index};

/// Each request names it, as a server that knows several may take another by default.
pub const DIGEST_FUNCTION: i32 = digest_function::Value::Sha256 as i32;

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn digest_of(bytes: &[u8]) -> Digest {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    Digest {
        hash: hexadecimal(hash.as_ref()),
        size_bytes: bytes.len() as i64,
    }
}

/// Contents by digest.
#[derive(Default)]
pub struct Blobs(HashMap<Digest, Vec<u8>>);

impl Blobs {
    pub fn add(&mut self, bytes: Vec<u8>) -> Digest {
        let digest = digest_of(&bytes);
        self.0.insert(digest.clone(), bytes);
        digest
    }

    pub fn add_message(&mut self, message: &impl Message) -> Digest {
        self.add(message.encode_to_vec())
    }

    pub fn get(&self, digest: &Digest) -> Option<&Vec<u8>> {
        self.0.get(digest)
    }

    pub fn digests(&self) -> impl Iterator<Item = &Digest> {
        self.0.keys()
    }

    pub fn size(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }
}

impl Index<&Digest> for Blobs {
    type Output = Vec<u8>;

    fn index(&self, digest: &Digest) -> &Vec<u8> {
        &self.0[digest]
    }
}
