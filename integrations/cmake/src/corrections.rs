//! Puts the build's own module files where a compile will read them.

use fortmod_scanner::{Diagnostic, Digest, Result, files, paths};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

/// What has to be done before a compile.
#[derive(Default)]
pub struct Corrections {
    /// Files to put first on the search path: where each is, by its name.
    pub substitutes: BTreeMap<PathBuf, PathBuf>,
    /// Overwritten files, each with the link that has kept the build's own version.
    pub restorations: BTreeMap<PathBuf, PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

impl Corrections {
    /// Returns the folder of substitutes for the compile of `object`, if it needs one.
    pub fn apply(&self, object: &Path) -> Result<Option<PathBuf>> {
        for (file, kept) in &self.restorations {
            // The date comes back too, so that the module's other users stay built.
            let copy =
                file.with_file_name(format!(".fortmod-{}", Digest::of_value(&(file, object))));
            link_or_copy(kept, &copy)?;
            fs::rename(&copy, file).map_err(Diagnostic::io("put back", file))?;
            // Renaming one link over another to the same file leaves both.
            files::remove(&copy)?;
        }
        if self.substitutes.is_empty() {
            return Ok(None);
        }
        let folder = paths::with_ending(object, ".fortmod-modules");
        drop(fs::remove_dir_all(&folder));
        for (name, file) in &self.substitutes {
            let copy = folder.join(name);
            files::create_folder(copy.parent().unwrap_or(&folder))?;
            link_or_copy(file, &copy)?;
        }
        Ok(Some(folder))
    }
}

/// Either way `to` gets the date of `from`.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    files::remove(to)?;
    let copy = || {
        fs::copy(from, to)?;
        fs::File::open(to)?.set_modified(from.metadata()?.modified()?)
    };
    fs::hard_link(from, to)
        .or_else(|_| copy())
        .map_err(Diagnostic::io("copy", from))
}
