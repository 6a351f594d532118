//! Words and commands as bytes, which need not be UTF-8.

use fortmod_scanner::paths;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use std::{
    ffi::{OsStr, OsString},
    hash::{Hash, Hasher},
    path::PathBuf,
};

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CompilerCommand {
    /// From the survey's folder.
    #[serde(with = "paths::stored")]
    pub folder: PathBuf,
    pub words: Vec<Text>,
}

/// A word that is stored as a string, or as bytes where it is not UTF-8.
#[derive(Clone, Default, Eq, Serialize, Deserialize)]
pub struct Text(#[serde(with = "paths::stored")] PathBuf);

/// As paths, `a/` and `a` would be equal.
impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.as_ref() == other.as_ref()
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_ref().hash(state);
    }
}

impl From<OsString> for Text {
    fn from(word: OsString) -> Self {
        Self(word.into())
    }
}

impl AsRef<OsStr> for Text {
    fn as_ref(&self) -> &OsStr {
        self.0.as_os_str()
    }
}

/// Makefiles need not be UTF-8.
pub fn pattern(text: &str) -> Regex {
    let regex = RegexBuilder::new(text).unicode(false).build();
    regex.expect("the patterns are constants, which the tests use")
}
