//! Finds files by folder or by glob, and notes the folders that it looked in.

use crate::settings::STATE_FOLDER;
use fortmod_scanner::{Diagnostic, Location, Result, paths};
use globset::{GlobBuilder, GlobMatcher};
use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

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
        wanted: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>> {
        self.walk(folder, usize::MAX, exclude, wanted)
    }

    /// As `under`, without the subfolders.
    pub fn directly_in(
        &mut self,
        folder: &Path,
        exclude: &Patterns,
        wanted: &dyn Fn(&Path) -> bool,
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
        wanted: &dyn Fn(&Path) -> bool,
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
        wanted: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        let mut linked_folders = HashSet::new();
        let mut has_links = false;
        let mut entries = WalkDir::new(base)
            .follow_links(true)
            .max_depth(depth)
            .into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.tolerate(&error, exclude, wanted)?;
                    continue;
                }
            };
            let path = entry.path();
            let is_hidden =
                entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
            has_links |= entry.path_is_symlink();
            if !entry.file_type().is_dir() {
                if !is_hidden && wanted(path) && !exclude.matches(path) {
                    found.push(entry.into_path());
                }
            } else if entry.depth() > 0
                && (is_hidden
                    || self.is_made_by_a_tool(path)
                    || exclude.matches(path)
                    // Many links to one folder would otherwise multiply the work.
                    || (entry.path_is_symlink() && !linked_folders.insert(path.canonicalize().ok())))
            {
                entries.skip_current_dir();
            } else if entry.depth() < depth {
                self.folders.insert(entry.into_path());
            }
        }
        if has_links {
            // A file that is reached twice counts once, under its real name if that was found.
            let mut seen = HashSet::new();
            found.sort_by_cached_key(|path| {
                (
                    path.canonicalize().ok().as_ref() != Some(path),
                    path.clone(),
                )
            });
            found.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
        }
        found.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        match found.iter().find(|path| path.to_str().is_none()) {
            None => Ok(found),
            Some(path) => Err(Diagnostic::fault("this file's path is not UTF-8")
                .at(Location::new(path, 0), "")
                .help("rename it, or exclude it")),
        }
    }

    /// Build folders hold preprocessed copies and compiler tests, and Python environments hold the
    /// samples of installed packages. Neither are the user's sources.
    fn is_made_by_a_tool(&self, folder: &Path) -> bool {
        let names = [
            "CMakeFiles",
            "site-packages",
            "dist-packages",
            "node_modules",
        ];
        let marks = [
            STATE_FOLDER,
            "CMakeCache.txt",
            "meson-private",
            "pyvenv.cfg",
            "conda-meta",
        ];
        let is_of_fpm =
            || folder.join("cache.toml").exists() && folder.join("dependencies").is_dir();
        folder == self.build
            || names.iter().any(|name| folder.ends_with(name))
            || marks.iter().any(|mark| folder.join(mark).exists())
            || (folder.ends_with("build") && is_of_fpm())
    }

    fn tolerate(
        &mut self,
        error: &walkdir::Error,
        exclude: &Patterns,
        wanted: &dyn Fn(&Path) -> bool,
    ) -> Result<()> {
        let path = error.path().unwrap_or(Path::new("."));
        let is_hidden = error.depth() > 0
            && path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if error.loop_ancestor().is_some() || is_hidden || exclude.matches(path) {
            return Ok(());
        }
        let cause = error
            .io_error()
            .map(ToString::to_string)
            .unwrap_or_default();
        if path.is_dir() || error.depth() == 0 {
            let message = format!("cannot list the folder {}: {cause}", path.display());
            return Err(Diagnostic::unable(message).help("make it readable, or exclude it"));
        }
        if path.is_symlink() && wanted(path) {
            let warning =
                Diagnostic::warning(format!("the link {} is left out: {cause}", path.display()));
            self.warnings.push(warning.help("repair or remove it"));
        }
        Ok(())
    }
}

/// The closest folder that exists at or above `path`. Its date changes when more of the path is made.
pub fn nearest_folder(path: &Path) -> Option<PathBuf> {
    path.ancestors()
        .find(|folder| folder.is_dir())
        .map(PathBuf::from)
}
