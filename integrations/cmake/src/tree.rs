//! The places in a CMake build folder.

use crate::VERSION;
use fortmod_scanner::{Diagnostic, Result, files, paths};
use serde::Deserialize;
use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub const NINJA_INFO: &str = "FortranDependInfo.json";
pub const MAKE_INFO: &str = "DependInfo.cmake";

pub struct Tree {
    /// The top of the build tree. Canonical.
    pub top: PathBuf,
}

/// A hooked CMake target, as FortmodTargets.cmake lists it.
pub struct Target {
    pub name: String,
    /// CMAKE_CURRENT_BINARY_DIR
    pub binary_folder: PathBuf,
    /// `CMakeFiles/NAME.dir`
    pub folder: PathBuf,
}

impl Tree {
    pub fn at(top: &Path) -> Result<Self> {
        Ok(Self {
            top: top.canonicalize().map_err(Diagnostic::io("find", top))?,
        })
    }

    /// The tree that holds this file of settings.
    pub fn around(settings: &Path) -> Result<Self> {
        Self::at(&settings.with_file_name("../.."))
    }

    pub(crate) fn state(&self, name: impl AsRef<Path>) -> PathBuf {
        self.top.join("CMakeFiles/fortmod").join(name)
    }

    /// A path as the build tool knows it.
    pub(crate) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.top).unwrap_or(path)
    }

    pub(crate) fn is_ninja(&self) -> bool {
        self.top.join("CMakeFiles/rules.ninja").is_file()
    }

    pub(crate) fn targets(&self) -> Result<Vec<Target>> {
        let path = self.state("targets");
        let text = files::read(&path)?;
        let heading = format!("version {VERSION}\n");
        let lines = text
            .strip_prefix(heading.as_bytes())
            .ok_or_else(|| unreadable(&path))?;
        let target = |fields: Vec<&OsStr>| {
            let [name, folder, ..] = fields[..] else {
                return Err(unreadable(&path));
            };
            let (name, binary_folder) = (paths::text(name), paths::real(folder.as_ref()));
            let folder = binary_folder.join(format!("CMakeFiles/{name}.dir"));
            Ok(Target {
                name,
                binary_folder,
                folder,
            })
        };
        table(lines).map(target).collect()
    }
}

/// The tab-separated fields of each line.
pub(crate) fn table(text: &[u8]) -> impl Iterator<Item = Vec<&OsStr>> {
    let lines = text
        .split(|byte| *byte == b'\n')
        .filter(|line| !line.is_empty());
    lines.map(|line| {
        line.split(|byte| *byte == b'\t')
            .map(OsStr::from_bytes)
            .collect()
    })
}

pub(crate) fn unreadable(path: &Path) -> Diagnostic {
    Diagnostic::unable(format!(
        "{} is missing, damaged or from another version",
        path.display()
    ))
    .help("run CMake on this build folder again")
}

/// The folder of an object's target, or under Ninja Multi-Config that of its configuration.
pub(crate) fn support_folder(object: &Path) -> Result<&Path> {
    let is_candidate = |folder: &&Path| folder.ancestors().take(2).any(is_target_folder);
    let has_info = |folder: &&Path| {
        [NINJA_INFO, MAKE_INFO]
            .iter()
            .any(|name| folder.join(name).is_file())
    };
    let folder = object
        .ancestors()
        .skip(1)
        .filter(is_candidate)
        .find(has_info);
    folder.ok_or_else(|| unreadable(&object.with_file_name(MAKE_INFO)))
}

fn is_target_folder(folder: &Path) -> bool {
    folder.extension() == Some("dir".as_ref())
        && folder
            .parent()
            .is_some_and(|above| above.ends_with("CMakeFiles"))
}

/// The name of the target in whose folder `path` lies.
pub(crate) fn target_name(path: &Path) -> String {
    let folder = path.ancestors().find(|folder| is_target_folder(folder));
    paths::text(folder.and_then(Path::file_stem).unwrap_or_default())
}

/// Empty but under Ninja Multi-Config.
pub(crate) fn configuration(support: &Path) -> String {
    match is_target_folder(support) {
        true => String::new(),
        false => paths::text(support.file_name().unwrap_or_default()),
    }
}

/// What CMake tells its collator about a target, under Ninja.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct NinjaInfo {
    pub module_dir: PathBuf,
    pub linked_target_dirs: Vec<PathBuf>,
}

impl NinjaInfo {
    pub fn load(support: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(support.join(NINJA_INFO)).ok()?).ok()
    }
}

/// The support folder, then those of the targets whose modules it may use, the one that the
/// collator prefers first.
pub(crate) fn visible_folders(support: &Path) -> Vec<PathBuf> {
    let linked = NinjaInfo::load(support).map(|info| info.linked_target_dirs);
    let linked = linked.unwrap_or_else(|| {
        let text = std::fs::read(support.join(MAKE_INFO)).unwrap_or_default();
        let folder = |line: &[u8]| {
            let quoted = line.trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")?;
            Some(PathBuf::from(OsStr::from_bytes(
                quoted.strip_suffix(MAKE_INFO.as_bytes())?,
            )))
        };
        text.split(|byte| *byte == b'\n')
            .filter_map(folder)
            .collect()
    });
    // Resolving links costs a call for each part of a path, and is rarely needed.
    let top = support
        .ancestors()
        .find(|folder| folder.ends_with("CMakeFiles"))
        .and_then(Path::parent);
    let real =
        |folder: PathBuf| match top.is_some_and(|top| folder.starts_with(top.join("CMakeFiles"))) {
            true => folder,
            false => paths::real(&folder),
        };
    [support.into()]
        .into_iter()
        .chain(linked.into_iter().rev().map(real))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_shows_its_target_and_configuration() {
        let support = Path::new("/b/sub/CMakeFiles/lib.x.dir/Debug");
        assert_eq!(target_name(&support.join("src.dir/k.f90.o")), "lib.x");
        assert_eq!(configuration(support), "Debug");
        assert_eq!(configuration(support.parent().unwrap()), "");
    }
}
