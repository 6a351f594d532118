//! Files whose date is that of the last real change to an include, or to a module in any variant.
//!
//! Objects depend on these, and not on the module files. A Makefile may have rules of its own for
//! those, or move or copy them, which renews their dates.

use crate::state::State;
use fortmod_graph::module_use::ModuleUse;
use fortmod_scanner::{
    Digest, Result,
    files::{self, Stamp},
    modules::modfile,
    paths,
};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// `module` is the path of the host's file, and `usage` gives the devices.
fn path(state: &State, usage: &ModuleUse, module: &Path) -> PathBuf {
    let name = paths::text(module.file_name().unwrap_or_default());
    let folder = module.parent().unwrap_or(module);
    state.file(
        folder,
        format!("{name}-{:.8}", Digest::of_value(&usage.devices)),
    )
}

/// Takes in what has happened to a module since its stamp was last written.
pub fn refresh(state: &State, usage: &ModuleUse, module: &Path) -> Result<PathBuf> {
    let stamp = path(state, usage, module);
    let (variants, old) = (usage.existing_variants(module), fs::read(&stamp).ok());
    let contents = Vec::from_iter(variants.iter().map(|path| modfile::version(path)));
    let new = Digest::of_value(&contents).to_string().into_bytes();
    if old
        .as_ref()
        .is_some_and(|old| variants.is_empty() || *old == new)
    {
        return Ok(stamp);
    }
    // The time of the last status change also shows a file that was replaced by an older one.
    let date_of = |file: Stamp| {
        if old.is_some() {
            file.changed
        } else {
            file.modified
        }
    };
    let dates = variants
        .iter()
        .filter_map(|path| Stamp::of(path).map(date_of));
    // Make takes a date of zero for a file that is missing.
    let date = dates.max().unwrap_or_default().max(1_000_000_000);
    tracing::debug!("{} has changed", module.display());
    files::write_atomically(&stamp, &new)?;
    files::set_modified(&stamp, date).map(|()| stamp)
}

pub fn refresh_include(state: &State, file: &Path) -> Result<PathBuf> {
    refresh(state, &ModuleUse::default(), file)
}

/// For the modules of a compile that has just succeeded.
pub fn refresh_written(state: &State, usage: &ModuleUse) -> Result<()> {
    for module in usage.written_paths() {
        let stamp = refresh(state, usage, &module)?;
        if module.extension().is_some_and(|end| end == "mod")
            && usage.existing_variants(&module).is_empty()
        {
            // A script has taken it already, so it has to count as changed.
            files::write_atomically(&stamp, b"")?;
        }
    }
    Ok(())
}

/// A stamp that is older than any target.
pub fn constant(state: &State) -> Result<PathBuf> {
    refresh(state, &ModuleUse::default(), &state.root.join("none"))
}
