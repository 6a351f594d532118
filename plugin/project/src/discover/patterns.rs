//! Globs that pick files by their path.

use fortmod_scanner::{Diagnostic, Result, paths};
use globset::{GlobBuilder, GlobMatcher};
use std::path::{Path, PathBuf};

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

pub(super) fn glob(pattern: &str) -> Result<GlobMatcher> {
    let built = GlobBuilder::new(pattern).literal_separator(true).build();
    built.map(|glob| glob.compile_matcher()).map_err(|error| {
        Diagnostic::unable(error.to_string())
            .help("put a backslash before a `[` or `{` that is part of a name")
    })
}

pub(super) fn has_wildcards(text: &str) -> bool {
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
