//! Walks a tree level by level, listing the folders of a level at once. On a cluster's file system
//! each call is a round trip, so it asks nothing that a listing has already told.

use super::{Patterns, Wanted};
use crate::settings::STATE_FOLDER;
use fortmod_scanner::{Diagnostic, Result};
use rayon::prelude::*;
use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

/// Build folders hold preprocessed copies and compiler tests, and Python environments hold the
/// samples of installed packages. Neither are the user's sources.
const TOOLS_FOLDERS: [&str; 4] = [
    "CMakeFiles",
    "site-packages",
    "dist-packages",
    "node_modules",
];
/// A folder that holds one of these is a tool's too.
const TOOLS_MARKS: [&str; 5] = [
    STATE_FOLDER,
    "CMakeCache.txt",
    "meson-private",
    "pyvenv.cfg",
    "conda-meta",
];

pub struct Walk<'a> {
    /// A build folder that may not be marked as one yet.
    pub build: &'a Path,
    pub exclude: &'a Patterns,
    pub wanted: Wanted<'a>,
}

pub struct Found {
    /// Sorted.
    pub files: Vec<PathBuf>,
    /// Those that were listed.
    pub folders: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

struct Folder {
    path: PathBuf,
    /// The canonical path.
    real: PathBuf,
    is_link: bool,
    is_below_link: bool,
    /// Indexes the folders that were listed before. None for the base.
    parent: Option<usize>,
}

#[derive(Default)]
struct Listing {
    files: Vec<PathBuf>,
    /// Files that are links or lie below one, each with its canonical path.
    linked_files: Vec<(PathBuf, PathBuf)>,
    folders: Vec<Folder>,
    warnings: Vec<Diagnostic>,
}

impl Walk<'_> {
    /// `depth` is 1 for the files directly in `base`.
    pub fn from(&self, base: &Path, depth: usize) -> Result<Found> {
        let real_base = base.canonicalize().map_err(|c| unlistable(base, &c))?;
        let mut level = vec![Folder {
            path: base.into(),
            real: real_base.clone(),
            is_link: false,
            is_below_link: false,
            parent: None,
        }];
        let (mut all, mut listed) = (Listing::default(), Vec::<Folder>::new());
        let mut destinations = HashSet::new();
        for _ in 0..depth {
            if level.is_empty() {
                break;
            }
            let listings: Vec<_> = match &level[..] {
                // Spares a flat project the start of threads.
                [only] => vec![self.list(only)],
                _ => level.par_iter().map(|folder| self.list(folder)).collect(),
            };
            for (folder, listing) in std::mem::take(&mut level).into_iter().zip(listings) {
                let Some(listing) = listing? else { continue };
                let parent = Some(listed.len());
                listed.push(folder);
                // Many links to one folder would otherwise multiply the work.
                let is_new = |child: &Folder| {
                    let mut above = std::iter::successors(parent, |index| listed[*index].parent);
                    !child.is_link
                        || (above.all(|index| listed[index].real != child.real)
                            && destinations.insert(child.real.clone()))
                };
                let children = listing.folders.into_iter().filter(is_new);
                level.extend(children.map(|child| Folder { parent, ..child }));
                all.files.extend(listing.files);
                all.linked_files.extend(listing.linked_files);
                all.warnings.extend(listing.warnings);
            }
        }
        Ok(Found {
            files: each_once(all.files, all.linked_files, base, &real_base),
            folders: listed.into_iter().map(|folder| folder.path).collect(),
            warnings: all.warnings,
        })
    }

    /// None for a folder that a tool has made.
    fn list(&self, folder: &Folder) -> Result<Option<Listing>> {
        let is_base = folder.parent.is_none();
        let read = || -> io::Result<Vec<_>> {
            let named = |entry: fs::DirEntry| Ok((entry.file_name(), entry.file_type()?));
            fs::read_dir(&folder.path)?.map(|e| named(e?)).collect()
        };
        let entries = read();
        let has = |wanted: &str| match &entries {
            Ok(entries) => entries.iter().any(|(name, _)| name == wanted),
            Err(_) => folder.path.join(wanted).exists(),
        };
        let is_of_fpm =
            || folder.path.ends_with("build") && has("cache.toml") && has("dependencies");
        if !is_base && (TOOLS_MARKS.into_iter().any(has) || is_of_fpm()) {
            return Ok(None);
        }
        let mut entries = match entries {
            // It has gone since its parent was listed.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !is_base => return Ok(None),
            entries => entries.map_err(|cause| unlistable(&folder.path, &cause))?,
        };
        entries.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"."));
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut listing = Listing::default();
        for (name, kind) in entries {
            let path = folder.path.join(&name);
            let is_link = kind.is_symlink();
            let is_folder = kind.is_dir() || (is_link && path.is_dir());
            let counts = match is_folder {
                true => path != self.build && !TOOLS_FOLDERS.iter().any(|known| name == *known),
                false => (self.wanted)(&path),
            };
            if !counts || self.exclude.matches(&path) {
                continue;
            }
            let is_below_link = is_link || folder.is_below_link;
            let real = || match is_link {
                true => path.canonicalize(),
                false => Ok(folder.real.join(&name)),
            };
            match (is_folder || is_below_link).then(real) {
                None => listing.files.push(path),
                Some(Err(cause)) => listing.warnings.push(broken_link(&path, &cause)),
                Some(Ok(real)) if !is_folder => listing.linked_files.push((path, real)),
                Some(Ok(real)) => listing.folders.push(Folder {
                    path,
                    real,
                    is_link,
                    is_below_link,
                    parent: None,
                }),
            }
        }
        Ok(Some(listing))
    }
}

/// A file that is reached twice counts once, under its real name if that was found.
fn each_once(
    mut files: Vec<PathBuf>,
    mut linked: Vec<(PathBuf, PathBuf)>,
    base: &Path,
    real_base: &Path,
) -> Vec<PathBuf> {
    if !linked.is_empty() {
        let direct: HashSet<_> = files.iter().map(|path| path.as_os_str()).collect();
        let mut seen = HashSet::new();
        linked.sort();
        linked.retain(|(_, real)| {
            let inside = real.strip_prefix(real_base).map(|rest| base.join(rest));
            !inside.is_ok_and(|path| direct.contains(path.as_os_str())) && seen.insert(real.clone())
        });
        files.extend(linked.into_iter().map(|(path, _)| path));
    }
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files
}

fn unlistable(folder: &Path, cause: &io::Error) -> Diagnostic {
    let message = format!("cannot list the folder {}: {cause}", folder.display());
    Diagnostic::unable(message).help("make it readable, or exclude it")
}

fn broken_link(path: &Path, cause: &io::Error) -> Diagnostic {
    let message = format!("the link {} is left out: {cause}", path.display());
    Diagnostic::warning(message).help("repair or remove it")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn each_file_is_found_once_whatever_links_lead_to_it() {
        let scratch = tempfile::tempdir().unwrap();
        let (top, base) = (scratch.path(), scratch.path().join("base"));
        for file in
            "base/z/a.f base/b.f base/.c.f base/made/d.f base/made/pyvenv.cfg far/e.f".split(' ')
        {
            fortmod_scanner::files::write_atomically(&top.join(file), b"").unwrap();
        }
        for (link, destination) in [
            ("a.f", "z/a.f"),
            ("again", "z"),
            ("z/up", ".."),
            ("one", "../far"),
            ("two", "../far"),
            ("broken.f", "nowhere"),
        ] {
            symlink(destination, base.join(link)).unwrap();
        }
        let walk = Walk {
            build: Path::new(""),
            exclude: &Patterns::default(),
            wanted: &|path| path.extension() == Some("f".as_ref()),
        };
        let found = walk.from(&base, usize::MAX).unwrap();
        assert_eq!(
            found.files,
            ["b.f", "one/e.f", "z/a.f"].map(|name| base.join(name))
        );
        assert_eq!((found.folders.len(), found.warnings.len()), (4, 1));
        let shallow = walk.from(&base, 1).unwrap();
        assert_eq!(shallow.files, ["a.f", "b.f"].map(|name| base.join(name)));
        assert_eq!(shallow.folders, [base]);
    }
}
