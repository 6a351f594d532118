//! Keeps scans in a file, and takes them from there while their inputs have the same stamps.

use super::{Scan, ScanInputs};
use crate::preprocessing::{Preprocessing, Scanned};
use fortmod_scanner::{
    Digest, Result,
    files::{self, Draft, Stamp},
    modules::graph::Unit,
    source::SourceScan,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::{io::Write, path::Path, sync::Arc};

/// The file is a row of these. It needs no version: the key takes in the program that wrote it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry<'a> {
    /// A digest of fortmod itself, the compiler, the flags and the source's path.
    key: Digest,
    /// A digest of the stamps of all inputs.
    stamps: Digest,
    /// As `pack` gives them. Empty for new scans, until they are written.
    scans: &'a [u8],
    preprocessing: Preprocessing,
}

/// How many new scans are packed at a time, to keep only few in memory twice.
const BATCH: usize = 1024;

pub fn scan(units: &[Unit], path: &Path, scan: Scan) -> Vec<Scanned> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let mut rest = &bytes[..];
    let old = std::iter::from_fn(|| {
        let entry: Entry;
        (entry, rest) = postcard::take_from_bytes(rest).ok()?;
        Some((entry.key, entry))
    });
    let old: FxHashMap<_, _> = old.collect();
    let started = files::now_beside(path).unwrap_or(0);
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
    let scan_one = |(at, unit): (usize, &Unit)| {
        let key = Digest::of_value(&(
            context_keys[&Arc::as_ptr(&unit.context).addr()],
            unit.source.as_os_str(),
        ));
        let settled_stamps = |scans: &[Arc<SourceScan>]| {
            let source = Stamp::of(&unit.source).filter(|stamp| stamp.is_settled(started))?;
            let others = inputs.stamps(&inputs.besides_source(unit, scans), started)?;
            Some(Digest::of_value(&(source, others)))
        };
        if let Some(entry) = old.get(&key)
            && let Some(scans) = unpack(entry.scans, unit)
            && settled_stamps(&scans) == Some(entry.stamps)
        {
            return (Ok((scans, entry.preprocessing)), Some(*entry));
        }
        let scans = scan(at, unit);
        let whole = scans
            .as_ref()
            .ok()
            .filter(|(scans, _)| scans.iter().all(|scan| scan.missing_includes.is_empty()));
        let entry = whole.and_then(|(scans, preprocessing)| {
            Some(Entry {
                key,
                stamps: settled_stamps(scans)?,
                scans: &[],
                preprocessing: *preprocessing,
            })
        });
        (scans, entry)
    };
    let (results, new): (Vec<_>, Vec<_>) = units.par_iter().enumerate().map(scan_one).unzip();
    let kept = || new.iter().flatten();
    let reused = kept().filter(|entry| !entry.scans.is_empty()).count();
    tracing::debug!(
        "scanned {} sources, and remembered {reused}",
        units.len() - reused
    );
    if (reused, reused) != (kept().count(), old.len()) {
        // Without the file the next run only takes longer.
        drop(save(path, units, &results, &new));
    }
    results
}

fn save(path: &Path, units: &[Unit], results: &[Scanned], entries: &[Option<Entry>]) -> Result<()> {
    let encode = |index: usize| {
        let packed;
        let mut entry = entries[index]?;
        if entry.scans.is_empty() {
            packed = pack(&results[index].as_ref().ok()?.0, &units[index])?;
            entry.scans = &packed;
        }
        postcard::to_stdvec(&entry).ok()
    };
    let mut draft = Draft::beside(path)?;
    for start in (0..units.len()).step_by(BATCH) {
        let batch = (start..units.len().min(start + BATCH)).into_par_iter();
        for bytes in batch.filter_map(encode).collect::<Vec<_>>() {
            draft.add(|file| file.write_all(&bytes))?;
        }
    }
    draft.publish()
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
