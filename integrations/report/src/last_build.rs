//! What the last build compiled, why, and what it saved.

use crate::{
    history::is_users_own,
    timeline::rounded,
    times::{Times, modified},
    uses::Uses,
};
use fortmod_audit::Build;
use fortmod_compile::Provenance;
use fortmod_scanner::paths;
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

/// Under Make, compiles that are further apart belong to different builds.
const LONGEST_PAUSE: f64 = 30.0;

#[derive(Default, Serialize)]
pub struct LastBuild {
    /// In Unix time.
    #[serde(skip)]
    pub started: f64,
    /// The sources that the compiler ran on, and their time.
    pub compiled: usize,
    pub seconds: Option<f64>,
    /// The compiles that fortmod saved, by its shortcuts.
    pub unchanged: usize,
    pub cached: usize,
    pub pruned: usize,
    /// What those took when they last ran, less what the shortcuts took where that is known.
    pub saved_seconds: Option<f64>,
    /// The most costly first. Empty after a clean build.
    pub causes: Vec<Cause>,
}

#[derive(Serialize)]
pub struct Cause {
    /// The file that changed, or whose command did.
    pub source: String,
    /// Such as "constant k was added to m".
    pub what: String,
    /// The compiles that followed from it. One that has several causes counts for each.
    pub rebuilt: usize,
    pub seconds: Option<f64>,
}

impl LastBuild {
    /// None if nothing has been compiled.
    pub fn find(build: &Build, uses: &Uses, times: &Times, root: &Path) -> Option<Self> {
        let finished =
            Vec::from_iter((0..build.compiles.len()).map(|unit| times.finished(build, unit)));
        let started = start(build, times, &finished)?;
        let was_run = Vec::from_iter(
            finished
                .iter()
                .map(|time| time.is_some_and(|time| time > started)),
        );
        let origin = |unit: usize| {
            times.records[unit]
                .as_ref()
                .map_or(Provenance::Compiled, |record| record.origin)
        };
        let with = |wanted: Provenance| {
            Vec::from_iter(
                (0..was_run.len()).filter(|unit| was_run[*unit] && origin(*unit) == wanted),
            )
        };
        let (compiled, saved) = (
            with(Provenance::Compiled),
            [Provenance::Unchanged, Provenance::Cache, Provenance::Pruned].map(with),
        );
        let saving = |unit: &usize| {
            let logged = times.log.get(build.compiles[*unit].edge).copied().flatten();
            (times.costs[*unit] - logged.map_or(0.0, |it| it.end - it.start)).max(0.0)
        };
        let mut causes = Vec::new();
        for (file, units) in changed_files(build, uses, times, &was_run) {
            let mut reached = BTreeSet::new();
            let mut pending = units.clone();
            while let Some(unit) = pending.pop() {
                if was_run[unit] && reached.insert(unit) {
                    pending.extend(
                        uses.provided[unit]
                            .iter()
                            .flat_map(|id| &uses.modules[*id].users),
                    );
                }
            }
            reached.retain(|unit| origin(*unit) == Provenance::Compiled);
            let name = paths::text(file.strip_prefix(root).unwrap_or(&file));
            let records = Vec::from_iter(
                units
                    .iter()
                    .filter_map(|unit| times.records[*unit].as_ref()),
            );
            let changes = Vec::from_iter(BTreeSet::from_iter(
                records.iter().flat_map(|record| &record.interface_changes),
            ));
            let what = match changes[..] {
                [] if records.is_empty() => format!("{name} or its flags changed"),
                [] => format!("{name} changed"),
                [only] => only.clone(),
                [first, second] => format!("{first}, and {second}"),
                [first, ..] => format!("{first}, with {} more changes", changes.len() - 1),
            };
            let cost = times.cost_of(reached.iter().copied());
            causes.push((
                cost,
                Cause {
                    source: paths::text(&file),
                    what,
                    rebuilt: reached.len(),
                    seconds: times.shown(cost),
                },
            ));
        }
        causes.sort_by(|a, b| b.0.total_cmp(&a.0));
        Some(Self {
            started,
            compiled: compiled.len(),
            seconds: times.shown(times.cost_of(compiled)),
            unchanged: saved[0].len(),
            cached: saved[1].len(),
            pruned: saved[2].len(),
            saved_seconds: times
                .are_known
                .then(|| rounded(saved.iter().flatten().map(saving).sum())),
            causes: causes.into_iter().map(|(_, cause)| cause).collect(),
        })
    }
}

/// A time after the build before the last, and before the first compile of the last.
fn start(build: &Build, times: &Times, finished: &[Option<f64>]) -> Option<f64> {
    let mut order = Vec::from_iter(
        finished
            .iter()
            .enumerate()
            .filter_map(|(unit, time)| Some(((*time)?, unit))),
    );
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    let &(end, latest) = order.first()?;
    if let Some(Some(logged)) = times.log.get(build.compiles[latest].edge) {
        return Some(end - logged.end.max(0.001));
    }
    let mut start = end;
    for &(time, unit) in &order {
        if time < start - LONGEST_PAUSE {
            break;
        }
        start = start.min(time - times.compiles[unit].unwrap_or(0.0) - 0.001);
    }
    // An edit comes between two builds.
    let edits = order
        .iter()
        .take_while(|(time, _)| *time > start)
        .filter_map(|(time, unit)| {
            let unit = &build.graph.units[*unit];
            let texts = unit.includes().into_iter().chain([&unit.source]);
            texts
                .filter(|path| is_users_own(build, path))
                .filter_map(|path| modified(path))
                .filter(|edited| edited < time)
                .reduce(f64::max)
        });
    Some(edits.fold(start, f64::max))
}

/// The files whose change started the last build, each with the units that it made run.
fn changed_files(
    build: &Build,
    uses: &Uses,
    times: &Times,
    was_run: &[bool],
) -> BTreeMap<PathBuf, Vec<usize>> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    let earlier = (0..was_run.len())
        .filter(|unit| !was_run[*unit])
        .filter_map(|unit| times.finished(build, unit));
    let earlier = earlier.reduce(f64::max);
    for (id, unit) in build
        .graph
        .units
        .iter()
        .enumerate()
        .filter(|(id, _)| was_run[*id])
    {
        let changed = match (&times.records[id], earlier) {
            (Some(record), _) => {
                let is_text =
                    |path: &PathBuf| *path == unit.source || unit.includes().contains(path);
                let follows_another = uses.needs(id).any(|need| was_run[need]);
                Vec::from_iter(
                    record
                        .changed
                        .iter()
                        .filter(|path| is_text(path) || !follows_another)
                        .cloned(),
                )
            }
            // Without a record there are only dates. Whatever follows no other compile is a cause.
            (None, Some(earlier)) if !uses.needs(id).any(|need| was_run[need]) => {
                let texts = unit.includes().into_iter().chain([&unit.source]);
                let newest = texts
                    .filter_map(|path| Some((modified(path).filter(|time| *time > earlier)?, path)))
                    .max_by(|a, b| a.0.total_cmp(&b.0));
                vec![newest.map_or(&unit.source, |(_, path)| path).clone()]
            }
            _ => Vec::new(),
        };
        changed
            .into_iter()
            .for_each(|file| files.entry(file).or_default().push(id));
    }
    files
}
