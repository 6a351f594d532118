//! How long each step took, by Ninja's log and the compile step's records.

use crate::timeline::{Span, rounded};
use fortmod_audit::Build;
use fortmod_compile::{LastCompile, Provenance, last_compile};
use fortmod_scanner::{files::Stamp, paths};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::{os::unix::ffi::OsStrExt, path::Path};

/// How many seconds a file server's clock may be ahead.
const CLOCK_SKEW: f64 = 2.0;

/// Seconds from the start of the build in which a step last ran.
#[derive(Clone, Copy)]
pub struct Logged {
    pub start: f64,
    pub end: f64,
}

pub struct Times {
    /// For each edge of the manifest.
    pub log: Vec<Option<Logged>>,
    /// The rest is for each unit.
    pub records: Vec<Option<LastCompile>>,
    /// How long the compiler took when it last ran.
    pub compiles: Vec<Option<f64>>,
    /// Those times, or 1 for each where none is known.
    pub costs: Vec<f64>,
    pub are_known: bool,
}

impl Times {
    pub fn read(build: &Build) -> Self {
        let log = read_log(build);
        let mut records = Vec::from_par_iter(build.compiles.raw.par_iter().map(|compile| {
            // Under `fortmod make` the rules do not name the launcher.
            let may_have_one = compile.launcher.is_some() || build.manifest.is_none();
            may_have_one
                .then(|| last_compile(&compile.object))
                .flatten()
        }));
        let mut sources_of_edge = vec![0.0; log.len()];
        for compile in &build.compiles {
            sources_of_edge
                .get_mut(compile.edge)
                .into_iter()
                .for_each(|count| *count += 1.0);
        }
        let compiles = Vec::from_iter(build.compiles.iter().zip(&records).map(
            |(compile, record)| {
                let logged = log.get(compile.edge).copied().flatten();
                let logged = logged.map(|it| (it.end - it.start) / sources_of_edge[compile.edge]);
                match record {
                    // The log has the time of the shortcut.
                    Some(record) if record.origin != Provenance::Compiled => {
                        record.seconds.map(f64::from)
                    }
                    Some(record) => logged.or(record.seconds.map(f64::from)),
                    None => logged,
                }
            },
        ));
        // The plain compiler may have run since.
        for (record, compile) in records.iter_mut().zip(&build.compiles) {
            record.take_if(|record| {
                modified(&compile.object).is_none_or(|time| time > record.finished + CLOCK_SKEW)
            });
        }
        let are_known = compiles.iter().any(Option::is_some);
        let costs = compiles
            .iter()
            .map(|seconds| seconds.unwrap_or(if are_known { 0.0 } else { 1.0 }))
            .collect();
        Self {
            log,
            records,
            compiles,
            costs,
            are_known,
        }
    }

    pub fn cost_of(&self, units: impl IntoIterator<Item = usize>) -> f64 {
        units.into_iter().map(|unit| self.costs[unit]).sum()
    }

    /// None if costs are only counts.
    pub fn shown(&self, cost: f64) -> Option<f64> {
        self.are_known.then(|| rounded(cost))
    }

    /// When a unit's step last ended, in Unix time.
    pub fn finished(&self, build: &Build, unit: usize) -> Option<f64> {
        // A shortcut may leave the object's date as it was.
        let recorded = self.records[unit].as_ref().map(|record| record.finished);
        recorded.or_else(|| modified(&build.compiles[unit].object))
    }

    /// The steps that Ninja has run since the Unix time `started`.
    pub fn logged_spans(&self, build: &Build, started: f64) -> Vec<Span> {
        let units = FxHashMap::from_iter(
            build
                .compiles
                .iter()
                .enumerate()
                .map(|(unit, it)| (it.edge, unit)),
        );
        let edges = build.manifest.iter().flat_map(|manifest| &manifest.edges);
        let spans = edges
            .zip(&self.log)
            .enumerate()
            .filter_map(|(id, (edge, logged))| {
                let (Logged { start, end }, file) = ((*logged)?, units.get(&id).copied());
                let finished = file.map_or_else(
                    || modified(&edge.outputs[0]),
                    |unit| self.finished(build, unit),
                )?;
                let output = if file.is_some() {
                    String::new()
                } else {
                    paths::text(&edge.output_words[0])
                };
                (finished > started).then_some(Span {
                    file,
                    output,
                    start,
                    seconds: end - start,
                    lane: 0,
                })
            });
        spans.collect()
    }
}

/// In Unix time.
pub fn modified(path: &Path) -> Option<f64> {
    Stamp::of(path).map(|stamp| stamp.modified as f64 / 1e9)
}

/// A line has the start and the end in milliseconds, a date, an output and a hash. The last line
/// for an output counts.
fn read_log(build: &Build) -> Vec<Option<Logged>> {
    let Some(manifest) = &build.manifest else {
        return Vec::new();
    };
    let text = std::fs::read(build.folder.join(".ninja_log")).unwrap_or_default();
    let entries = text.split(|byte| *byte == b'\n').filter_map(|line| {
        let mut fields = line.split(|byte| *byte == b'\t');
        let mut seconds =
            || Some(f64::from(str::from_utf8(fields.next()?).ok()?.parse::<u32>().ok()?) / 1000.0);
        let (start, end) = (seconds()?, seconds()?);
        Some((
            fields.nth(1).filter(|_| start <= end)?,
            Logged { start, end },
        ))
    });
    let entries = FxHashMap::from_iter(entries);
    let of_edge = |output: &Path| {
        entries
            .get(paths::absolute("".as_ref(), output).as_os_str().as_bytes())
            .copied()
    };
    manifest
        .edges
        .iter()
        .map(|edge| of_edge(&edge.output_words[0]))
        .collect()
}
