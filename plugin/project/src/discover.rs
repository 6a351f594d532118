//! Finds files by folder or by glob, and notes the folders that it looked in.

mod patterns;
mod walk;

pub use patterns::{Patterns, Wanted, pattern_for};

use fortmod_scanner::{Diagnostic, Location, Result, paths};
use patterns::{glob, has_wildcards};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};
use walk::{Found, Walk};

#[derive(Default)]
pub struct Finder {
    /// A build folder that may not be marked as one yet.
    pub build: PathBuf,
    /// A file that appears or goes in one of these can change what was found.
    pub folders: BTreeSet<PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

impl Finder {
    /// The `wanted` files under the absolute `folder`, sorted.
    pub fn under(
        &mut self,
        folder: &Path,
        exclude: &Patterns,
        wanted: Wanted,
    ) -> Result<Vec<PathBuf>> {
        self.walk(folder, usize::MAX, exclude, wanted)
    }

    /// As `under`, without the subfolders.
    pub fn directly_in(
        &mut self,
        folder: &Path,
        exclude: &Patterns,
        wanted: Wanted,
    ) -> Result<Vec<PathBuf>> {
        self.walk(folder, 1, exclude, wanted)
    }

    /// The files that `pattern` names from `root`. Of a folder or a glob only `wanted` ones count.
    /// None if it names one file, which is not there.
    pub fn matching(
        &mut self,
        root: &Path,
        pattern: &str,
        exclude: &Patterns,
        wanted: Wanted,
    ) -> Result<Option<Vec<PathBuf>>> {
        let literal = paths::absolute(root, pattern);
        if literal.is_dir() {
            return self.under(&literal, exclude, wanted).map(Some);
        } else if literal.exists() || !has_wildcards(pattern) {
            self.folders.extend(nearest_folder(&literal));
            return Ok(literal
                .exists()
                .then(|| Vec::from_iter((!exclude.matches(&literal)).then_some(literal))));
        }
        let parts: Vec<_> = pattern.split('/').collect();
        let (fixed, varying) =
            parts.split_at(parts.iter().take_while(|part| !has_wildcards(part)).count());
        let base = paths::absolute(root, fixed.join("/"));
        if !base.is_dir() {
            self.folders.extend(nearest_folder(&base));
            return Ok(Some(Vec::new()));
        }
        let depth = if pattern.contains("**") {
            usize::MAX
        } else {
            varying.len()
        };
        let matcher = glob(&varying.join("/"))?;
        let is_match = |path: &Path| {
            wanted(path)
                && path
                    .strip_prefix(&base)
                    .is_ok_and(|rest| matcher.is_match(rest))
        };
        self.walk(&base, depth, exclude, &is_match).map(Some)
    }

    fn walk(
        &mut self,
        base: &Path,
        depth: usize,
        exclude: &Patterns,
        wanted: Wanted,
    ) -> Result<Vec<PathBuf>> {
        let walk = Walk {
            build: &self.build,
            exclude,
            wanted,
        };
        let Found {
            files: found,
            folders,
            warnings,
        } = walk.from(base, depth)?;
        self.folders.extend(folders);
        self.warnings.extend(warnings);
        match found.iter().find(|path| path.to_str().is_none()) {
            None => Ok(found),
            Some(path) => Err(Diagnostic::fault("this file's path is not UTF-8")
                .at(Location::new(path, 0), "")
                .help("rename it, or exclude it")),
        }
    }
}

/// The closest folder that exists at or above `path`. Its date changes when more of the path is made.
pub fn nearest_folder(path: &Path) -> Option<PathBuf> {
    path.ancestors()
        .find(|folder| folder.is_dir())
        .map(PathBuf::from)
}
