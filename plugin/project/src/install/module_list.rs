//! Removes the installed modules that a library no longer has, so that no user finds them.
//!
//! Packages may share a folder of modules, so each folder has a list of who installed what.

use fortmod_scanner::{Digest, Result, files};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

const FILE: &str = ".fortmod-modules.json";
const VERSION: u32 = 2;

/// The digest of each module file, by its path below the folder.
pub type ModuleFiles = BTreeMap<PathBuf, Digest>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ModuleList {
    libraries: BTreeMap<String, ModuleFiles>,
    /// All that version 1 had: the files of the last install, whichever library that was.
    #[serde(rename = "files", skip_serializing_if = "BTreeSet::is_empty")]
    unclaimed: BTreeSet<PathBuf>,
}

impl ModuleList {
    fn load(folder: &Path) -> Self {
        let path = folder.join(FILE);
        files::load_state(&path, VERSION)
            .or_else(|| files::load_state(&path, 1))
            .unwrap_or_default()
    }

    fn lists(&self, file: &Path, digest: &Digest) -> bool {
        let mut libraries = self.libraries.values();
        self.unclaimed.contains(file) || libraries.any(|files| files.get(file) == Some(digest))
    }
}

/// Lists `modules` as the library's in both folders, and removes those that it had beyond them.
/// A file stays that has been replaced since, or that another library has installed too.
pub fn update(
    library: &str,
    modules: &ModuleFiles,
    own_folder: &Path,
    shared_folder: Option<&Path>,
) -> Result<()> {
    // The copies in its own folder show which files of a version 1 list are this library's.
    let with_digest =
        |file: PathBuf| Some((file.clone(), Digest::of_file(&own_folder.join(file)).ok()?));
    let unclaimed = ModuleList::load(own_folder).unclaimed.into_iter();
    let inherited: ModuleFiles = unclaimed.filter_map(with_digest).collect();
    for folder in shared_folder.into_iter().chain([own_folder]) {
        let mut list = ModuleList::load(folder);
        let mut before = list.libraries.remove(library).unwrap_or_default();
        if inherited.keys().all(|file| list.unclaimed.contains(file)) {
            list.unclaimed.retain(|file| !inherited.contains_key(file));
            before.extend(inherited.clone());
        }
        for (file, digest) in &before {
            let is_gone = !modules.contains_key(file) && !list.lists(file, digest);
            let path = folder.join(file);
            if is_gone && is_below(file) && Digest::of_file(&path).ok() == Some(*digest) {
                files::remove(&path)?;
            }
        }
        list.libraries.insert(library.into(), modules.clone());
        files::save_state(&folder.join(FILE), VERSION, &list)?;
    }
    Ok(())
}

fn is_below(file: &Path) -> bool {
    file.components()
        .all(|part| matches!(part, Component::Normal(_)))
}
