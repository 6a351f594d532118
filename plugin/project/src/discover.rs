//! Finds files by folder or by glob, and notes the folders that it looked in.

mod walk;

use fortmod_scanner::{Diagnostic, Location, Result, paths};
use globset::{GlobBuilder, GlobMatcher};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};
use walk::{Found, Walk};

/// Picks files by their path. Several threads ask it at once.
pub type Wanted<'a> = &'a (dyn Fn(&Path) -> bool + Sync);

/// Globs that pick files by their path from a root. One that matches a folder picks all that is in
/// it, and one without a slash matches at any depth.
#[derive(Default)]
pub struct Patterns {
    root: PathBuf,
    globs: Vec<GlobMatcher>,
    literals: Vec<PathBuf>,
}

fn glob(pattern: &str) -> Result<GlobMatcher> {
    let built = GlobBuilder::new(pattern).literal_separator(true).build();
    built.map(|glob| glob.compile_matcher()).map_err(|error| {
        Diagnostic::unable(error.to_string())
            .help("put a backslash before a `[` or `{` that is part of a name")
    })
}

fn has_wildcards(text: &str) -> bool {
    text.contains(['*', '?', '[', '{', '\\'])
}

/// The pattern that matches this relative path, and no other.
pub fn pattern_for(path: &Path) -> String {
    let escape = |c: char| {
        "*?[]{}\\"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    let escaped: String = fortmod_scanner::paths::text(path)
        .chars()
        .flat_map(escape)
        .collect();
    let anchor = if escaped.contains('/') { "" } else { "./" };
    format!("{anchor}{escaped}")
}

impl Patterns {
    pub fn new<'a>(root: &Path, patterns: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let mut result = Self {
            root: root.into(),
            ..Self::default()
        };
        for pattern in patterns {
            result.literals.push(paths::absolute(root, pattern));
            let pattern = pattern.trim_end_matches('/');
            let anywhere = if pattern.contains('/') { "" } else { "**/" };
            result.globs.push(glob(&format!(
                "{anywhere}{}",
                pattern.trim_start_matches("./")
            ))?);
        }
        Ok(result)
    }

    /// `path` is absolute.
    pub fn matches(&self, path: &Path) -> bool {
        if self.globs.is_empty() {
            return false;
        }
        let relative = paths::relative(&self.root, path);
        let is_match = |glob: &GlobMatcher| {
            let whole = if glob.glob().glob().starts_with('/') {
                path
            } else {
                &relative
            };
            whole
                .ancestors()
                .any(|part| !part.as_os_str().is_empty() && glob.is_match(part))
        };
        self.literals
            .iter()
            .any(|literal| path.starts_with(literal))
            || self.globs.iter().any(is_match)
    }
}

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
