//! Keeps scans in a file, and takes them from there while their inputs have the same stamps.

use super::ScanInputs;
use fortmod_scanner::{
    Digest, Result,
    files::{self, Stamp},
    modules::graph::Unit,
    source::SourceScan,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, path::Path, sync::Arc};

/// The file needs no version: the key takes in the program that wrote it.
#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    /// A digest of fortmod itself, the compiler, the flags and the source's path.
    key: Digest,
    /// A digest of the stamps of all inputs.
    stamps: Digest,
    /// As `pack` gives them.
    #[serde(borrow)]
    scans: Cow<'a, [u8]>,
}

pub fn scan(units: &[Unit], path: &Path) -> Vec<Result<Vec<Arc<SourceScan>>>> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let old: Vec<Entry> = postcard::from_bytes(&bytes).unwrap_or_default();
    let old: FxHashMap<_, _> = old.into_iter().map(|entry| (entry.key, entry)).collect();
    let started = files::now_beside(path).map_or(0, |(_, stamp)| stamp.changed);
    let program = std::env::current_exe()
        .ok()
        .and_then(|program| Stamp::of(&program));
    let mut context_keys = FxHashMap::default();
    for context in units.iter().map(|unit| &unit.context) {
        let key = || {
            Digest::of_value(&(
                program,
                &context.toolchain,
                context.args.words(),
                &context.args.working_folder,
            ))
        };
        context_keys
            .entry(Arc::as_ptr(context).addr())
            .or_insert_with(key);
    }
    let inputs = ScanInputs::default();
    let scan_one = |unit: &Unit| {
        let key = Digest::of_value(&(
            context_keys[&Arc::as_ptr(&unit.context).addr()],
            unit.source.as_os_str(),
        ));
        // A file written in this tick of the clock can be written again without a new stamp.
        let settled_stamps = |scans: &[Arc<SourceScan>]| {
            let source = Stamp::of(&unit.source)?;
            let (others, latest) = inputs.stamps(&inputs.besides_source(unit, scans));
            (latest?.max(source.changed) < started).then(|| Digest::of_value(&(source, others)))
        };
        if let Some(entry) = old.get(&key)
            && let Some(scans) = unpack(&entry.scans, unit)
            && settled_stamps(&scans) == Some(entry.stamps)
        {
            return (
                Ok(scans),
                Some(Entry {
                    key,
                    stamps: entry.stamps,
                    scans: Cow::Borrowed(&entry.scans),
                }),
            );
        }
        let scans = unit.context.scanner.scan(&unit.source);
        let whole = scans
            .as_ref()
            .ok()
            .filter(|scans| scans.iter().all(|scan| scan.missing_includes.is_empty()));
        let entry = whole.and_then(|scans| {
            Some(Entry {
                key,
                stamps: settled_stamps(scans)?,
                scans: pack(scans, unit)?.into(),
            })
        });
        (scans, entry)
    };
    let (results, new): (Vec<_>, Vec<_>) = units.par_iter().map(scan_one).unzip();
    let new: Vec<_> = new.into_iter().flatten().collect();
    let reused = new
        .iter()
        .filter(|entry| matches!(entry.scans, Cow::Borrowed(_)))
        .count();
    tracing::debug!(
        "scanned {} sources, and remembered {reused}",
        units.len() - reused
    );
    if (reused, reused) != (new.len(), old.len()) {
        // Without the file the next run only takes longer.
        drop(postcard::to_stdvec(&new).map(|bytes| files::write_atomically(path, &bytes)));
    }
    results
}

/// One scan stands for all targets where they agree, and an empty path for the source's.
fn pack(scans: &[Arc<SourceScan>], unit: &Unit) -> Option<Vec<u8>> {
    let all_agree = scans.iter().all(|scan| Arc::ptr_eq(scan, &scans[0]));
    let nothing: Arc<Path> = Path::new("").into();
    let shorten =
        |scan: &Arc<SourceScan>| SourceScan::clone(scan).with_path_replaced(&unit.source, &nothing);
    let kept = scans.iter().take(if all_agree { 1 } else { scans.len() });
    postcard::to_stdvec(&Vec::from_iter(kept.map(shorten))).ok()
}

fn unpack(bytes: &[u8], unit: &Unit) -> Option<Vec<Arc<SourceScan>>> {
    let source: Arc<Path> = unit.source.as_path().into();
    let scans = postcard::from_bytes::<Vec<SourceScan>>(bytes)
        .ok()?
        .into_iter();
    let scans: Vec<_> = scans
        .map(|scan| Arc::new(scan.with_path_replaced("".as_ref(), &source)))
        .collect();
    let targets = unit.context.toolchain.targets.len();
    (!scans.is_empty()).then(|| scans.iter().cycle().take(targets).cloned().collect())
}
