//! What the scan of one object leaves for its compile, and for the scans of others.

use crate::{VERSION, command::HookedCommand};
use fortmod_compile::Phase;
use fortmod_scanner::{Digest, Result, files, paths, source::Footprint};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

const EXTENSION: &str = "fortmod-scan";

/// A module file's *name* is its path within the module folder: `k.mod`, `k.TARGET.mod`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScanRecord {
    #[serde(with = "paths::stored")]
    pub source: PathBuf,
    /// The flag with which the compile has to ask for preprocessing.
    pub added_flag: Option<String>,
    /// Whether the source has no directive, so that it may also compile without that flag.
    pub may_lack_flag: bool,
    /// Canonical.
    #[serde(with = "paths::stored")]
    pub module_folder: PathBuf,
    #[serde(with = "paths::stored_list")]
    pub search_folders: Vec<PathBuf>,
    /// How many of those come before every `-I`.
    pub implicit_folders: usize,
    pub has_devices: bool,
    pub provides: BTreeSet<String>,
    /// Every name under which a file could serve it, and under Ninja the marks that it watches.
    pub requires: BTreeSet<String>,
    /// The compiler's names for the module files that it reads.
    pub reads: BTreeSet<String>,
    /// Those of `provides` whose users depend on a file of its digest: see `digest_file`.
    pub stand_ins: BTreeSet<String>,
    /// The modules whose marks it keeps: see `ninja::marks`.
    pub marks: BTreeSet<String>,
    /// Under Ninja, the files on which the scan depends: see `ninja::progress`.
    #[serde(with = "paths::stored_list")]
    pub scan_inputs: Vec<PathBuf>,
    pub footprint: Option<Footprint>,
    /// With the real source, and without `added_flag`.
    pub command: Option<HookedCommand>,
    pub pass: Pass,
    /// Under Make, where one record serves both passes: whether there are two.
    pub has_first_pass: bool,
    /// For `Pass::Object`: whether an edge with `Pass::Code` comes first.
    pub has_early_code: bool,
    /// Whether the source names the time of its compile, so that no two compiles need agree.
    pub is_dated: bool,
    /// Set when CMake changes the command, until the next scan.
    pub is_outdated: bool,
}

/// Which part of a source's compile the edge does.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Pass {
    #[default]
    Whole,
    /// Writes the modules of `object`. Under Ninja this is a placeholder's edge.
    Modules {
        object: PathBuf,
        /// What the scan for `object` writes, under Ninja.
        stub: Option<PathBuf>,
    },
    /// The edge of such an object.
    Object,
    /// A placeholder that generates the code of `object`, before Ninja comes to that one's edge.
    Code {
        object: PathBuf,
        /// What the scan for `object` writes.
        stub: PathBuf,
    },
    /// A placeholder that stands for nothing.
    Idle,
}

impl Pass {
    /// Whether another edge writes the module files.
    pub fn is_second(&self) -> bool {
        matches!(self, Self::Object | Self::Code { .. })
    }
}

impl ScanRecord {
    pub fn path(object: &Path) -> PathBuf {
        paths::with_ending(object, &format!(".{EXTENSION}"))
    }

    /// The object whose record this file is, if it is one.
    pub fn object_of(file: &Path) -> Option<PathBuf> {
        (file.extension()? == EXTENSION).then(|| file.with_extension(""))
    }

    pub fn load(object: &Path) -> Option<Self> {
        files::load_state(&Self::path(object), VERSION)
    }

    pub fn save(&self, object: &Path) -> Result<()> {
        if Self::load(object).as_ref() == Some(self) {
            return Ok(());
        }
        files::save_state(&Self::path(object), VERSION, self)
    }

    /// The object that goes into a library or a program, for the edge that makes `own`.
    pub fn linked_object<'a>(&'a self, own: &'a Path) -> &'a Path {
        match &self.pass {
            Pass::Modules { object, .. } | Pass::Code { object, .. } => object,
            _ => own,
        }
    }

    /// The phase that writes the source's module files.
    pub fn writing_phase(&self) -> Phase {
        let is_one_pass = self.pass == Pass::Whole && !self.has_first_pass;
        match is_one_pass || self.provides.is_empty() || self.is_dated {
            true => Phase::Whole,
            false => Phase::Modules,
        }
    }

    /// The digest of each module file that the source's last compile published, by its real path.
    pub fn published(&self, own: &Path) -> BTreeMap<PathBuf, Digest> {
        let real = |path: PathBuf| match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if folder != self.module_folder => {
                paths::real(folder).join(name)
            }
            _ => path,
        };
        let files =
            fortmod_compile::published_modules(self.linked_object(own), self.writing_phase());
        files
            .into_iter()
            .map(|(path, digest)| (real(path), digest))
            .collect()
    }
}

/// A file beside `object` that belongs to its module file `name`.
fn module_companion(object: &Path, name: &str, extension: &str) -> Result<PathBuf> {
    let digest = Digest::of_json(&(object.file_name(), name))?;
    Ok(object.with_file_name(format!("{digest}.{extension}")))
}

/// A file that changes when this object's version of a module file does. Under Make it has the name
/// that stock CMake gives it, as a target without the hook may depend on it. Under Ninja it serves
/// where another target declares the module file itself.
pub fn digest_file(object: &Path, name: &str, make_folder: Option<&Path>) -> Result<PathBuf> {
    match make_folder {
        Some(folder) => Ok(folder.join(format!("{name}.stamp"))),
        None => module_companion(object, name, "digest"),
    }
}

/// A second link to the module file as this object wrote it, in case something else replaces that.
pub fn kept_file(object: &Path, name: &str) -> Result<PathBuf> {
    module_companion(object, name, "kept")
}

/// The module to which a file belongs: `k` for `k.mod`, `k.TARGET.mod` and `TARGET/k.smod`.
pub fn module_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.split('.').next()
}
