//! All that is reported. The JSON fields are a promise to users' scripts.
//!
//! Times are seconds of one job. They are null where the build has recorded none.

use crate::{
    advice::{self, Advice},
    history::{self, is_users_own},
    last_build::LastBuild,
    schedule::{Replay, UNLIMITED},
    steps::{self, Steps},
    timeline::{Timeline, rounded},
    times::Times,
    uses::Uses,
};
use fixedbitset::FixedBitSet;
use fortmod_audit::{Build, command_that_hooks};
use fortmod_project::check::variance::Variance;
use fortmod_scanner::{
    Diagnostic, ModuleName, Result, modules::graph::UnitId, paths, words::shell_words,
};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::path::{Path, PathBuf};

const JOBS: [usize; 7] = [1, 2, 4, 8, 16, 32, 128];

#[derive(Serialize)]
pub struct Report {
    version: u32,
    pub(crate) build: String,
    /// The folder that holds all the user's sources.
    pub(crate) root: String,
    pub(crate) uses_fortmod: bool,
    /// The command that builds it through fortmod, unless that is so already.
    pub(crate) command: Option<String>,
    /// Of all Fortran compiles.
    pub(crate) seconds: Option<f64>,
    /// How many jobs a clean build can keep busy, on average.
    pub(crate) parallelism: f64,
    /// One for each compile.
    pub(crate) files: Vec<File>,
    pub(crate) critical_path: Vec<PathStep>,
    /// The most costly first.
    pub(crate) modules: Vec<Module>,
    pub(crate) predictions: Vec<Prediction>,
    /// Whether fortmod can write modules first under this build system.
    pub(crate) can_write_modules_first: bool,
    /// The best first.
    pub(crate) advice: Vec<Advice>,
    pub(crate) last_build: Option<LastBuild>,
    /// None for a build without devices.
    pub(crate) differing_modules: Option<Vec<DifferingModule>>,
    /// What the report lacks, and how to get it.
    pub(crate) notes: Vec<String>,
    #[serde(skip)]
    pub(crate) timelines: Vec<Timeline>,
}

#[derive(Serialize)]
pub(crate) struct File {
    pub source: String,
    pub seconds: Option<f64>,
    pub library: Option<String>,
    /// These two index `modules`.
    pub provides: Vec<usize>,
    pub uses: Vec<usize>,
    pub uses_own_modules: bool,
}

#[derive(Serialize)]
pub(crate) struct PathStep {
    /// Indexes `files`.
    pub file: usize,
    pub source: String,
    pub seconds: Option<f64>,
}

#[derive(Serialize)]
pub(crate) struct Module {
    pub name: ModuleName,
    pub source: String,
    /// The compiles that a change of its interface can cause, its own included.
    pub rebuilds: usize,
    pub rebuild_seconds: Option<f64>,
    /// Those that a new public name causes. It stops at `private` and `only`.
    pub new_name_rebuilds: usize,
    pub new_name_rebuild_seconds: Option<f64>,
    /// How many of the latest commits changed its source. None without a history.
    pub commits: Option<usize>,
}

/// A clean build's wall time.
#[derive(Serialize)]
pub(crate) struct Prediction {
    pub jobs: usize,
    pub seconds: Option<f64>,
    pub seconds_modules_first: Option<f64>,
    /// With the better of one pass and modules first, as far as this build system allows.
    pub seconds_with_fortmod: Option<f64>,
}

#[derive(Serialize)]
pub(crate) struct DifferingModule {
    pub name: ModuleName,
    pub devices: Vec<String>,
    pub declarations: Vec<String>,
}

impl Report {
    /// Runs the compiler only to compare the variants of a build with devices.
    pub fn new(build: &Build) -> Result<Self> {
        let graph = &build.graph;
        if let Some(fault) = graph.cycle_fault() {
            return Err(fault);
        } else if graph.units.is_empty() {
            return Err(build.unknown.first().cloned().unwrap_or_else(|| {
                Diagnostic::unable("none of this build's Fortran sources exists")
                    .help("build it first")
            }));
        }
        let root = common_folder(build);
        let (times, commits) = rayon::join(|| Times::read(build), || history::commits(&root));
        let uses = Uses::new(graph);
        let commits_of = |unit: usize| {
            Some(
                commits
                    .as_ref()?
                    .get(&graph.units[unit].source)
                    .copied()
                    .unwrap_or(0),
            )
        };
        let source = |unit: usize| paths::text(&graph.units[unit].source);
        tracing::debug!("read the times");

        let compiles = steps::compiles_alone(&uses, &times);
        let path = Replay::new(&compiles).critical_path();
        let (advice, by_new_name) = advice::all(build, &uses, &times, &path, &commits_of);
        let (modules, numbers) = costly_modules(build, &uses, &times, &by_new_name, &commits_of);
        let numbered = |ids: &[usize]| Vec::from_iter(ids.iter().map(|id| numbers[*id]));
        let file = |unit: usize| File {
            source: source(unit),
            seconds: times.compiles[unit].map(rounded),
            library: build.compiles[unit]
                .library_folder()
                .and_then(Path::file_stem)
                .map(paths::text),
            provides: numbered(&uses.provided[unit]),
            uses: numbered(&uses.used[unit]),
            uses_own_modules: graph.units[unit]
                .scans
                .iter()
                .any(|scan| scan.uses_own_modules),
        };
        let steps = Steps::new(build, &uses, &times);
        let (as_it_is, one_pass, modules_first) = (
            Replay::new(&steps.as_it_is),
            Replay::new(&steps.one_pass),
            Replay::new(&steps.modules_first),
        );
        let can_write_modules_first = build
            .compiles
            .iter()
            .any(|it| it.has_fortmod_option("--generated"))
            || build.folder.join(fortmod_cmake::cache::FILE_NAME).exists();
        let predict = |jobs: usize| {
            let (plain, split) = (one_pass.wall_time(jobs), modules_first.wall_time(jobs));
            Prediction {
                jobs,
                seconds: times.shown(as_it_is.wall_time(jobs)),
                seconds_modules_first: times.shown(split),
                seconds_with_fortmod: times.shown(if can_write_modules_first {
                    plain.min(split)
                } else {
                    plain
                }),
            }
        };
        let predictions = JOBS.map(predict).into();
        let parallelism =
            as_it_is.wall_time(1) / as_it_is.wall_time(UNLIMITED).max(f64::MIN_POSITIVE);
        let unit = if times.are_known {
            ""
        } else {
            ", counting each file as 1 s"
        };
        let replayed = [8, 32, 128].map(|jobs| {
            Timeline::new(
                format!("A clean build with {jobs} jobs, predicted{unit}"),
                steps.spans(&as_it_is.starts(jobs)),
            )
        });
        let last_build = LastBuild::find(build, &uses, &times, &root);
        let measured = last_build
            .as_ref()
            .map(|last| times.logged_spans(build, last.started))
            .filter(|spans| !spans.is_empty());
        let measured =
            measured.map(|spans| Timeline::new("The last build, as measured".into(), spans));
        tracing::debug!("replayed the build");

        let uses_fortmod = build.compiles.iter().all(|it| it.launcher.is_some())
            || times.records.iter().all(Option::is_some);
        let command = (!uses_fortmod).then(|| hooking_command(build)).flatten();
        let mut notes = notes(build, &times, command.as_deref());
        Ok(Self {
            version: 1,
            build: paths::text(&build.folder),
            uses_fortmod,
            command,
            seconds: times.shown(times.costs.iter().sum()),
            parallelism: rounded(parallelism.max(1.0)),
            files: (0..graph.units.len()).map(file).collect(),
            modules,
            predictions,
            can_write_modules_first,
            advice,
            critical_path: path
                .iter()
                .map(|unit| PathStep {
                    file: *unit,
                    source: source(*unit),
                    seconds: times.compiles[*unit].map(rounded),
                })
                .collect(),
            last_build,
            differing_modules: differing_modules(build, &mut notes)?,
            notes,
            timelines: measured.into_iter().chain(replayed).collect(),
            root: paths::text(root),
        })
    }

    /// A source's path from the root.
    pub(crate) fn short<'a>(&self, source: &'a str) -> &'a str {
        source
            .strip_prefix(&self.root)
            .and_then(|rest| rest.strip_prefix('/'))
            .unwrap_or(source)
    }
}

fn common_folder(build: &Build) -> PathBuf {
    let sources = || build.graph.units.iter().map(|unit| unit.source.as_path());
    let outside = Vec::from_iter(sources().filter(|source| is_users_own(build, source)));
    let Some(first) = outside.first() else {
        return build.folder.clone();
    };
    let holds_all = |folder: &&Path| outside.iter().all(|source| source.starts_with(folder));
    first
        .ancestors()
        .skip(1)
        .find(holds_all)
        .unwrap_or(first)
        .into()
}

/// Also returns the place in that list of each of `uses.modules`. A source that is compiled several
/// times has one entry for each of its modules.
fn costly_modules(
    build: &Build,
    uses: &Uses,
    times: &Times,
    by_new_name: &[FixedBitSet],
    commits_of: &dyn Fn(usize) -> Option<usize>,
) -> (Vec<Module>, Vec<usize>) {
    let mut merged = FxHashMap::<_, (Vec<usize>, FixedBitSet)>::default();
    for (id, reach) in uses.rebuilds(&build.graph).into_iter().enumerate() {
        let module = &uses.modules[id];
        let (ids, all) = merged
            .entry((
                &module.name,
                build.graph.units[module.unit].source.as_os_str(),
            ))
            .or_default();
        ids.push(id);
        all.union_with(&reach);
    }
    let mut modules = Vec::from_iter(merged.into_iter().map(|((name, source), (ids, reach))| {
        let (cost, commits) = (
            times.cost_of(reach.ones()),
            commits_of(uses.modules[ids[0]].unit),
        );
        let mut usual = FixedBitSet::from_iter(ids.iter().map(|id| uses.modules[*id].unit));
        ids.iter()
            .for_each(|id| usual.union_with(&by_new_name[*id]));
        let usual_cost = times.cost_of(usual.ones());
        let module = Module {
            name: name.clone(),
            source: paths::text(source),
            rebuilds: reach.count_ones(..),
            rebuild_seconds: times.shown(cost),
            new_name_rebuilds: usual.count_ones(..),
            new_name_rebuild_seconds: times.shown(usual_cost),
            commits,
        };
        ((cost + usual_cost) * history::weight(commits), ids, module)
    }));
    modules.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let mut numbers = vec![0; uses.modules.len()];
    for (number, (_, ids, _)) in modules.iter().enumerate() {
        ids.iter().for_each(|id| numbers[*id] = number);
    }
    (
        modules.into_iter().map(|(.., module)| module).collect(),
        numbers,
    )
}

fn hooking_command(build: &Build) -> Option<String> {
    let with_make = || format!("fortmod make -C {}", shell_words(&[&build.folder]));
    command_that_hooks(&build.folder).or_else(|| build.manifest.is_none().then(with_make))
}

fn notes(build: &Build, times: &Times, command: Option<&str>) -> Vec<String> {
    let mut notes = Vec::new();
    let untimed = times
        .compiles
        .iter()
        .filter(|seconds| seconds.is_none())
        .count();
    let remedy = match command {
        Some(command) if build.manifest.is_none() => {
            format!("Make records none, so build once from clean through fortmod: {command}")
        }
        _ if times.records.iter().any(Option::is_some) => {
            "A file gets its time when it is compiled, so build from clean with FORTMOD_CACHE=0."
                .into()
        }
        _ => "Run the build once, and report again.".into(),
    };
    if !times.are_known {
        notes.push(format!(
            "There are no times yet, so files are counted. {remedy}"
        ));
    } else if untimed > 0 {
        notes.push(format!(
            "{untimed} of the files have no time, and count as none. {remedy}"
        ));
    }
    let unknown = [build.unknown.clone(), build.unresolved()].concat();
    if let Some(first) = unknown.first() {
        let place = first
            .places
            .first()
            .map(|(at, _)| format!("{at}: "))
            .unwrap_or_default();
        notes.push(format!(
            "The graph is incomplete, as `fortmod audit` shows: {place}{}",
            first.message
        ));
    }
    notes
}

fn differing_modules(
    build: &Build,
    notes: &mut Vec<String>,
) -> Result<Option<Vec<DifferingModule>>> {
    if !build
        .graph
        .units
        .iter()
        .any(|unit| unit.context.toolchain.has_devices())
    {
        return Ok(None);
    }
    let comparison =
        build.compare_variants(&Vec::<UnitId>::from_iter(build.graph.units.indices()))?;
    if !comparison.unknown.is_empty() {
        notes.push(format!(
            "The variants of {} files could not be compared: `fortmod check -B` shows why.",
            comparison.unknown.len()
        ));
    }
    let describe = |variance: Variance| DifferingModule {
        name: variance.module().clone(),
        declarations: variance
            .first
            .differences
            .iter()
            .map(|it| it.name.clone())
            .filter(|name| !name.is_empty())
            .collect(),
        devices: variance.devices,
    };
    Ok(Some(
        Variance::all(&comparison)
            .into_iter()
            .map(describe)
            .collect(),
    ))
}
