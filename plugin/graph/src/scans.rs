//! Scans many sources at once, reusing the scans of those that have not changed.

mod inputs;
mod memory;

use crate::preprocessing::{Preprocessing, Scanned};
pub use inputs::ScanInputs;

use fortmod_scanner::{Diagnostic, modules::graph::Unit, paths::RealPaths};
use rayon::prelude::*;
use std::{
    collections::HashSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

/// Fills in the units' scans. Returns the units that are compiled, and the sources that could not
/// be scanned. A file that another includes is neither, if `may_be_included` says so of it.
pub fn scan_all(
    mut units: Vec<Unit>,
    memory: Option<&Path>,
    may_be_included: &dyn Fn(&Path) -> bool,
) -> (Vec<Unit>, Vec<(PathBuf, Diagnostic)>) {
    let results = scan_remembering(&units, memory, &|_, unit| {
        Ok((
            unit.context.scanner.scan(&unit.source)?,
            Preprocessing::AsGiven,
        ))
    });
    let mut unreadable = Vec::new();
    let mut included = HashSet::<OsString>::new();
    for (unit, result) in units.iter_mut().zip(results) {
        match result {
            Ok((scans, _)) => unit.scans = scans,
            Err(fault) => unreadable.push((unit.source.clone(), fault)),
        }
        for path in unit.scans.iter().flat_map(|scan| &scan.includes) {
            if !included.contains(path.as_os_str()) && *path != unit.source {
                included.insert(path.into());
            }
        }
    }
    // An include may have been reached through a link.
    included.extend(real_paths(&included));
    let is_compiled = |path: &Path| !(included.contains(path.as_os_str()) && may_be_included(path));
    units.retain(|unit| !unit.scans.is_empty() && is_compiled(&unit.source));
    unreadable.retain(|(path, _)| is_compiled(path));
    unreadable.dedup();
    (units, unreadable)
}

/// Scans the unit with this index.
type Scan<'a> = &'a (dyn Fn(usize, &Unit) -> Scanned + Sync);

pub(crate) fn scan_remembering(units: &[Unit], memory: Option<&Path>, scan: Scan) -> Vec<Scanned> {
    match memory {
        Some(path) => memory::scan(units, path, scan),
        None => units
            .par_iter()
            .enumerate()
            .map(|(at, unit)| scan(at, unit))
            .collect(),
    }
}

fn real_paths(files: &HashSet<OsString>) -> Vec<OsString> {
    let mut folders = RealPaths::default();
    let real = files.iter().map(Path::new).filter_map(|file| {
        if file.is_symlink() {
            return file.canonicalize().ok();
        }
        Some(folders.of(file.parent()?).join(file.file_name()?))
    });
    real.map(OsString::from).collect()
}
