//! What a build depends on, as watch mode needs to know it.

use fortmod_project::discover::{Finder, Patterns, nearest_folder};
use fortmod_scanner::{
    CompilerArgs, Family,
    toolchain::family::{is_c_source, is_fortran_source},
};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

/// Absolute paths, which need not exist.
#[derive(Clone, Default)]
pub struct Inputs {
    /// Their contents matter.
    pub files: BTreeSet<PathBuf>,
    /// A file that comes or goes in one of these may matter.
    pub folders: BTreeSet<PathBuf>,
    /// Files beside the inputs whose contents do not matter. Any file that is not listed is new.
    pub bystanders: BTreeSet<PathBuf>,
}

impl Inputs {
    pub fn add(&mut self, path: PathBuf) {
        match path.is_dir() {
            true => self.folders.insert(path),
            false => self.files.insert(path),
        };
    }

    /// For a failed build that cannot say what it would have read: the whole project, and the
    /// `searched` folders with those directly in them.
    pub fn add_all_nearby(&mut self, root: &Path, build: &Path, searched: BTreeSet<PathBuf>) {
        let mut finder = Finder {
            build: build.into(),
            ..Finder::default()
        };
        let searched = searched.iter().filter(|folder| !folder.starts_with(build));
        let places = searched.flat_map(|folder| [(folder.as_path(), "*"), (folder, "*/*")]);
        for (folder, pattern) in places.chain([(root, ".")]) {
            self.folders.extend(nearest_folder(folder));
            let found = finder.matching(folder, pattern, &Patterns::default(), &|path| {
                !is_scratch(path)
            });
            // A folder that cannot be listed has nothing to offer to the build either.
            for path in found.ok().flatten().unwrap_or_default() {
                match looks_like_code(&path) {
                    true => self.files.insert(path),
                    false => self.bystanders.insert(path),
                };
            }
        }
        self.folders.extend(finder.folders);
    }

    pub fn remove(&mut self, is_own: impl Fn(&Path) -> bool) {
        for paths in [&mut self.files, &mut self.folders, &mut self.bystanders] {
            paths.retain(|path| !is_own(path));
        }
    }
}

/// The folders that a command searches for includes, in any language. Every compiler spells
/// these options as GCC does.
pub fn include_folders(words: &[impl AsRef<OsStr>], folder: &Path) -> Vec<PathBuf> {
    let args = CompilerArgs::parse(Family::Gfortran, words, folder);
    args.map(|args| args.paths("-I")).unwrap_or_default()
}

fn looks_like_code(path: &Path) -> bool {
    let extensions = [
        "h", "hh", "hpp", "inc", "fh", "fi", "i90", "h90", "fypp", "in", "cmake",
    ];
    let extension = path.extension().unwrap_or_default();
    is_fortran_source(path)
        || is_c_source(path)
        || extensions
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
        || path.ends_with("CMakeLists.txt")
}

/// The swap, lock and backup files of editors. Vim tests a folder with a file called 4913.
pub fn is_scratch(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ends = [
        "~",
        "#",
        ".swp",
        ".swx",
        ".kate-swp",
        "___jb_tmp___",
        "___jb_old___",
    ];
    name.starts_with('.') || name == "4913" || ends.iter().any(|end| name.ends_with(end))
}
