//! The JSON form of a scan. Its fields are a promise to users' scripts.

use super::Report;
use fortmod_scanner::{Layout, ModuleName, Target, Toolchain, modules::graph::UnitId};
use rayon::prelude::*;
use serde::{Serialize, Serializer};
use std::io::{self, Write};

/// Bounds the memory that unwritten output takes.
const LINES_AT_ONCE: usize = 4096;

#[derive(Serialize)]
struct Source<'a> {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<&'a str>,
    #[serde(serialize_with = "as_map")]
    targets: Vec<(&'a str, OnTarget<'a>)>,
}

#[derive(Serialize)]
pub(super) struct OnTarget<'a> {
    pub provides: Vec<&'a ModuleName>,
    pub requires: Vec<&'a ModuleName>,
    pub includes: Vec<String>,
    pub artifacts: Vec<String>,
}

fn as_map<S: Serializer>(pairs: &[(&str, OnTarget)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, facts)| (name, facts)))
}

fn all_targets(toolchain: &Toolchain) -> impl Iterator<Item = (usize, &Target)> {
    let fronts = toolchain
        .targets
        .iter()
        .map(|facts| &facts.target)
        .enumerate();
    fronts.chain(toolchain.late_devices.iter().map(|target| (0, target)))
}

pub(super) fn per_target<'a>(report: &'a Report, id: UnitId) -> Vec<(&'a str, OnTarget<'a>)> {
    let unit = &report.graph.units[id];
    let on_target = |(index, target): (usize, &'a Target)| {
        let scan = &unit.scans[index];
        let writer = if unit.context.layout() == Layout::Shared {
            0
        } else {
            index
        };
        let artifacts = report.artifacts.written(id, writer).into_iter();
        let artifacts = artifacts.filter(|artifact| {
            scan.provides
                .iter()
                .any(|provided| provided.name == artifact.module)
        });
        let facts = OnTarget {
            provides: scan
                .provides
                .iter()
                .map(|provided| &provided.name)
                .collect(),
            requires: report.requires(id, index),
            includes: scan
                .includes
                .iter()
                .map(|path| report.shown(path))
                .collect(),
            artifacts: artifacts.map(|artifact| artifact.path).collect(),
        };
        (target.name.as_str(), facts)
    };
    all_targets(&unit.context.toolchain)
        .map(on_target)
        .collect()
}

/// `toolchain` gives the targets where there is no source to give them.
pub fn write(
    report: &Report,
    toolchain: Option<&Toolchain>,
    out: &mut impl Write,
) -> io::Result<()> {
    let graph = report.graph;
    let mut targets: Vec<&Target> = Vec::new();
    for (_, target) in graph
        .units
        .iter()
        .map(|unit| &*unit.context.toolchain)
        .chain(toolchain)
        .flat_map(all_targets)
    {
        if !targets.iter().any(|known| known.name == target.name) {
            targets.push(target);
        }
    }
    let root = serde_json::to_string(&fortmod_scanner::paths::text(report.root))?;
    write!(
        out,
        "{{\"version\": 1, \"root\": {root},\n \"targets\": {},\n \"sources\": [",
        serde_json::to_string(&targets)?
    )?;
    let line = |id: usize| {
        let (id, unit) = (UnitId::new(id), &graph.units[id]);
        let mut line = Vec::from(if id == 0 { "\n  " } else { ",\n  " });
        let source = Source {
            path: report.shown(&unit.source),
            scope: (graph.scopes.len() > 1).then(|| graph.scopes[unit.scope].name.as_str()),
            targets: per_target(report, id),
        };
        serde_json::to_writer(&mut line, &source).map(|()| line)
    };
    for start in (0..graph.units.len()).step_by(LINES_AT_ONCE) {
        let indexes = start..graph.units.len().min(start + LINES_AT_ONCE);
        for line in Vec::from_par_iter(indexes.into_par_iter().map(line)) {
            out.write_all(&line?)?;
        }
    }
    out.write_all(b"\n ]}\n")
}
