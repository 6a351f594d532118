//! Scans many sources at once, reusing the scans of those that have not changed.

use crate::discover::nearest_folder;
use fortmod_scanner::Digest;
use fortmod_scanner::{
    Diagnostic, Result,
    files::{self, Stamp},
    modules::graph::Unit,
    source::SourceScan,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// By a digest of the compiler, the flags and the source's path.
    entries: HashMap<Digest, Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// A digest of the stamps of all that `scan_inputs` lists.
    stamps: Digest,
    /// One stands for all targets where they agree.
    scans: Vec<Arc<SourceScan>>,
}

/// Fills in the units' scans. Returns the units that are compiled, and the sources that could not
/// be scanned. A file that another includes is neither, if `may_be_included` says so of it.
pub fn scan_all(
    mut units: Vec<Unit>,
    memory: Option<&Path>,
    may_be_included: &dyn Fn(&Path) -> bool,
) -> (Vec<Unit>, Vec<(PathBuf, Diagnostic)>) {
    let results: Vec<Result<_>> = match memory {
        Some(path) => scan_with_memory(&units, path),
        None => units
            .par_iter()
            .map(|unit| unit.context.scanner.scan(&unit.source))
            .collect(),
    };
    let mut unreadable = Vec::new();
    let mut included = HashSet::new();
    for (unit, result) in units.iter_mut().zip(results) {
        match result {
            Ok(scans) => unit.scans = scans,
            Err(fault) => unreadable.push((unit.source.clone(), fault)),
        }
        for path in unit.scans.iter().flat_map(|scan| &scan.includes) {
            if *path != unit.source && !included.contains(path) {
                included.insert(path.clone());
            }
        }
    }
    // An include may have been reached through a link.
    included.extend(
        included
            .iter()
            .filter_map(|path| path.canonicalize().ok())
            .collect::<Vec<_>>(),
    );
    let is_compiled = |path: &Path| !(included.contains(path) && may_be_included(path));
    units.retain(|unit| !unit.scans.is_empty() && is_compiled(&unit.source));
    unreadable.retain(|(path, _)| is_compiled(path));
    unreadable.dedup();
    (units, unreadable)
}

fn scan_with_memory(units: &[Unit], path: &Path) -> Vec<Result<Vec<Arc<SourceScan>>>> {
    let old: Memory = files::load_state(path, VERSION).unwrap_or_default();
    let started = files::now_beside(path).map_or(0, |(_, stamp)| stamp.changed);
    let build = std::env::current_exe()
        .ok()
        .and_then(|program| Stamp::of(&program));
    let mut context_keys = HashMap::new();
    for context in units.iter().map(|unit| &unit.context) {
        let key = || {
            Digest::of_value(&(
                build,
                &context.toolchain,
                context.args.words(),
                &context.args.working_folder,
            ))
        };
        context_keys
            .entry(Arc::as_ptr(context) as usize)
            .or_insert_with(key);
    }
    let scan_one = |unit: &Unit| -> Result<_> {
        let key = Digest::of_value(&(
            &context_keys[&(Arc::as_ptr(&unit.context) as usize)],
            &unit.source,
        ));
        let stamps = |scans: &[Arc<SourceScan>]| {
            Vec::from_iter(
                scan_inputs(unit, scans)
                    .into_iter()
                    .map(|path| (Stamp::of(&path), path)),
            )
        };
        if let Some(entry) = old
            .entries
            .get(&key)
            .filter(|entry| entry.stamps == Digest::of_value(&stamps(&entry.scans)))
        {
            let scans = entry
                .scans
                .iter()
                .cycle()
                .take(unit.context.toolchain.targets.len())
                .cloned()
                .collect();
            return Ok((scans, Some((key, entry.clone()))));
        }
        let scans = unit.context.scanner.scan(&unit.source)?;
        let stamps = stamps(&scans);
        // A file written in this tick of the clock can be written again without a new stamp.
        let is_settled = stamps
            .iter()
            .all(|(stamp, _)| stamp.is_some_and(|stamp| stamp.changed < started));
        let is_whole = scans.iter().all(|scan| scan.missing_includes.is_empty());
        let kept = if scans.iter().all(|scan| Arc::ptr_eq(scan, &scans[0])) {
            &scans[..1]
        } else {
            &scans[..]
        };
        let entry = (is_settled && is_whole).then(|| {
            (
                key,
                Entry {
                    stamps: Digest::of_value(&stamps),
                    scans: kept.into(),
                },
            )
        });
        Ok((scans, entry))
    };
    let scanned: Vec<_> = units.par_iter().map(scan_one).collect();
    let mut new = Memory::default();
    let keep = |(scans, entry): (_, Option<_>)| {
        new.entries.extend(entry);
        scans
    };
    let results = scanned.into_iter().map({
        let mut keep = keep;
        move |result: Result<_>| result.map(&mut keep)
    });
    let results = results.collect();
    // Without the memory the next run only takes longer.
    drop(files::save_state(path, VERSION, &new));
    results
}

/// The files that a scan read, and the folders in which a new file could replace an include.
pub fn scan_inputs(unit: &Unit, scans: &[Arc<SourceScan>]) -> BTreeSet<PathBuf> {
    let includes: BTreeSet<_> = scans.iter().flat_map(|scan| &scan.includes).collect();
    let mut inputs = BTreeSet::from([unit.source.clone()]);
    if includes.is_empty() {
        return inputs;
    }
    let mut folders: BTreeSet<_> = unit.context.scanner.include_folders().into_iter().collect();
    folders.extend(
        includes
            .iter()
            .copied()
            .chain([&unit.source])
            .filter_map(|path| Some(path.parent()?.to_owned())),
    );
    // `#include "sub/x.h"` is looked for in `sub` of each folder.
    let below = |path: &&PathBuf| {
        Vec::from_iter(
            folders
                .iter()
                .filter_map(|folder| Some(path.strip_prefix(folder).ok()?.parent()?.to_owned())),
        )
    };
    let subfolders: BTreeSet<_> = includes
        .iter()
        .flat_map(below)
        .chain([PathBuf::new()])
        .collect();
    let searched = folders.iter().flat_map(|folder| {
        subfolders
            .iter()
            .map(|below| folder.join(below).components().collect::<PathBuf>())
    });
    inputs.extend(searched.filter_map(|folder| nearest_folder(&folder)));
    inputs.extend(includes.into_iter().cloned());
    inputs
}
