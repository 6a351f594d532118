//! Short blake3 digests, of bytes and of values.

use crate::{Diagnostic, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use std::{
    fmt,
    hash::{Hash, Hasher},
    path::Path,
    str::FromStr,
};

/// Shown and stored as 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(u128);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let mut hasher = blake3::Hasher::new();
        let read = std::fs::File::open(path).and_then(|file| hasher.update_reader(file).map(drop));
        read.map_err(Diagnostic::io("read", path))?;
        Ok(hasher.finalize().into())
    }

    /// For keys and comparisons. It cannot fail, and paths and words count by their bytes.
    /// Another build of fortmod may give another digest, so a difference must cost only time.
    pub fn of_value(value: &(impl Hash + ?Sized)) -> Self {
        let mut bytes = HashedBytes(Vec::new());
        value.hash(&mut bytes);
        Self::of(&bytes.0)
    }

    /// For keys that other machines and later versions have to arrive at too. Paths go in as `OsStr`,
    /// or through `paths::stored`, as those cannot fail.
    pub fn of_encoded(value: &impl Serialize) -> Self {
        Self::of(&postcard::to_stdvec(value).expect("every part of a key has an encoding"))
    }

    /// For the name of a stored file, which every later fortmod has to arrive at too.
    pub fn of_json(value: &impl Serialize) -> Result<Self> {
        match serde_json::to_vec(value) {
            Ok(json) => Ok(Self::of(&json)),
            Err(cause) => Err(
                Diagnostic::unable(format!("cannot name a state file: {cause}"))
                    .help("build in a folder whose path is UTF-8"),
            ),
        }
    }
}

struct HashedBytes(Vec<u8>);

impl Hasher for HashedBytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        Digest::of(&self.0).0 as u64
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(u128::from_be_bytes(std::array::from_fn(|at| {
            hash.as_bytes()[at]
        })))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // Padding honours a precision, so `{:.12}` gives a shorter form.
        f.pad(&format!("{:032x}", self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match u128::from_str_radix(text, 16) {
            Ok(value) if text.len() == 32 => Ok(Self(value)),
            _ => Err("a digest has 32 hexadecimal digits"),
        }
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'a> Deserialize<'a> for Digest {
    fn deserialize<D: Deserializer<'a>>(from: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    #[test]
    fn its_text_is_the_start_of_the_blake3_digest() {
        let digest = Digest::of(b"");
        assert_eq!(digest.to_string(), "af1349b9f5f9a1a6a0404dea36dcc949");
        assert_eq!(format!("{digest:.6}"), "af1349");
        assert_eq!(digest.to_string().parse(), Ok(digest));
        assert!("af13".parse::<Digest>().is_err());
    }

    #[test]
    fn values_that_differ_in_one_byte_or_one_boundary_differ() {
        let path = |bytes| Path::new(OsStr::from_bytes(bytes));
        assert_ne!(
            Digest::of_value(path(b"/\xe9")),
            Digest::of_value(path(b"/\xe8"))
        );
        assert_ne!(
            Digest::of_value(&["ab", "c"]),
            Digest::of_value(&["a", "bc"])
        );
        assert!(Digest::of_json(&path(b"/\xe9")).is_err());
    }
}
