//! Path arithmetic that agrees with what the operating system opens.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::{
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Component, Path, PathBuf},
};

/// `path` as seen from the absolute folder `base`, without `.` and `..`.
///
/// A `..` after a symbolic link leads to the parent of the link's destination, so only there is
/// the file system consulted.
pub fn absolute(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut result = PathBuf::new();
    for component in base.join(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                if result.is_symlink()
                    && let Ok(destination) = result.canonicalize()
                {
                    result = destination;
                }
                result.pop();
            }
            other => result.push(other),
        }
    }
    result
}

/// The absolute `path` with its links resolved, as far as it exists.
pub fn real(path: &Path) -> PathBuf {
    let resolve = |above: &Path| {
        let rest = path.strip_prefix(above).ok()?;
        Some(absolute(&above.canonicalize().ok()?, rest))
    };
    path.ancestors().find_map(resolve).unwrap_or(path.into())
}

/// Remembers what `real` gives, which costs a call for each part of a path.
#[derive(Default)]
pub struct RealPaths(FxHashMap<OsString, PathBuf>);

impl RealPaths {
    pub fn of(&mut self, path: &Path) -> PathBuf {
        if let Some(known) = self.0.get(path.as_os_str()) {
            return known.clone();
        }
        self.0.entry(path.into()).or_insert(real(path)).clone()
    }
}

/// The way from the canonical folder `base` to the absolute `path`.
pub fn relative(base: &Path, path: &Path) -> PathBuf {
    let shared = base
        .components()
        .zip(path.components())
        .take_while(|(a, b)| a == b)
        .count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    let result: PathBuf = up.chain(path.components().skip(shared)).collect();
    if result.as_os_str().is_empty() {
        ".".into()
    } else {
        result
    }
}

/// Whether both paths name one existing file or folder.
pub fn same_file(a: &Path, b: &Path) -> bool {
    a == b || matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

/// Where git keeps the state of the working tree around `folder`.
pub fn git_folder(folder: &Path) -> Option<PathBuf> {
    let top = folder.ancestors().find(|top| top.join(".git").exists())?;
    // In a linked worktree or a submodule, `.git` is a file that names the folder.
    let link = std::fs::read_to_string(top.join(".git")).unwrap_or_default();
    Some(absolute(
        top,
        link.trim().strip_prefix("gitdir: ").unwrap_or(".git"),
    ))
}

/// A path for a message, or for a file format that holds only text. Never for a digest.
pub fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

/// The path whose name is that of `path` and then `ending`.
pub fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// A path in a stored JSON file: a string, or its bytes where those are not UTF-8.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        match path.to_str() {
            Some(text) => Self::Text(text.into()),
            None => Self::Bytes(path.as_os_str().as_encoded_bytes().into()),
        }
    }
}

impl From<StoredPath> for PathBuf {
    fn from(stored: StoredPath) -> Self {
        match stored {
            StoredPath::Text(text) => text.into(),
            StoredPath::Bytes(bytes) => OsString::from_vec(bytes).into(),
        }
    }
}

/// For `#[serde(with)]` on a path. serde by itself refuses one that is not UTF-8.
pub mod stored {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        StoredPath::from(path).serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<PathBuf, D::Error> {
        StoredPath::deserialize(from).map(PathBuf::from)
    }
}

/// As `stored`, for a collection of paths.
pub mod stored_list {
    use super::*;

    pub fn serialize<'a, S: Serializer>(
        paths: impl IntoIterator<Item = &'a PathBuf>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.into_iter().map(|path| StoredPath::from(&**path)))
    }

    pub fn deserialize<'a, D: Deserializer<'a>, C: FromIterator<PathBuf>>(
        from: D,
    ) -> Result<C, D::Error> {
        Ok(Vec::<StoredPath>::deserialize(from)?
            .into_iter()
            .map(PathBuf::from)
            .collect())
    }
}
