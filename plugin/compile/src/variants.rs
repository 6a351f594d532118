//! Learns each target's true variant of every module, by running the front end in a scratch folder.

use crate::{Caller, Phase, Request};
use fortmod_probe::{Compiler, Invocation};
use fortmod_scanner::{
    Diagnostic, IndexVec, Layout, Location, Options, Result,
    diagnostic::Severity,
    files,
    modules::{
        graph::{Graph, Origin, ScopeId, UnitId},
        modfile::{
            self,
            difference::{Comparison, Divergence},
        },
    },
    words,
};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

/// Compares the variants of the modules that the `wanted` units provide, and of those below them.
/// `compilers` has the command for each unit. Nothing is run for a graph without devices.
pub fn compare_variants(
    graph: &Graph,
    compilers: &IndexVec<UnitId, &Compiler>,
    wanted: &[UnitId],
) -> Result<Comparison> {
    let tasks = tasks(graph, wanted);
    if tasks.is_empty() {
        return Ok(Comparison::default());
    }
    let scratch = files::scratch_folder()?;
    let runner = Runner {
        graph,
        compilers,
        scratch: scratch.path(),
        tasks,
    };
    let is_first = |(_, task): &(_, &Task)| task.waiting_for.load(Ordering::Relaxed) == 0;
    let first: Vec<_> = runner.tasks.iter().filter(is_first).collect();
    rayon::scope(|pool| first.iter().for_each(|(id, _)| runner.start(pool, **id)));

    let mut comparison = Comparison::default();
    for (&id, task) in &runner.tasks {
        match task.outcome.get().cloned() {
            Some(Ok(())) => comparison.divergences.extend(runner.divergences(id)?),
            outcome => {
                comparison.unknown.insert(id);
                comparison.failures.extend(outcome.and_then(Result::err));
            }
        }
    }
    Ok(comparison)
}

#[derive(Default)]
struct Task {
    /// Never reaches zero in a cycle, above a failure, or where the graph has a fault.
    waiting_for: AtomicUsize,
    users: Vec<UnitId>,
    outcome: OnceLock<Result<()>>,
}

fn tasks(graph: &Graph, wanted: &[UnitId]) -> BTreeMap<UnitId, Task> {
    let mut tasks = BTreeMap::<UnitId, Task>::new();
    let has_variants = |id: &UnitId| {
        let unit = &graph.units[*id];
        unit.scans[1..].iter().any(|scan| !scan.provides.is_empty())
    };
    let mut pending: Vec<_> = wanted.iter().copied().filter(has_variants).collect();
    let mut seen = HashSet::new();
    while let Some(id) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        let providers: BTreeSet<_> = graph.dependencies(id).collect();
        let count = providers.len() + usize::from(is_faulty(graph, id));
        tasks.entry(id).or_default().waiting_for = count.into();
        for provider in providers {
            tasks.entry(provider).or_default().users.push(id);
            pending.push(provider);
        }
        // Another file may provide the host's variant.
        let unit = &graph.units[id];
        let provided = unit.scans.iter().flat_map(|scan| &scan.provides);
        let siblings = provided.flat_map(|provided| graph.providers(&provided.name));
        pending.extend(siblings.filter(|other| graph.units[**other].scope == unit.scope));
    }
    tasks
}

/// The graph reports these faults itself, and better than the compiler.
fn is_faulty(graph: &Graph, id: UnitId) -> bool {
    let unit = &graph.units[id];
    let lacks_module = graph.edges[id].iter().any(|e| e.origin == Origin::Missing);
    lacks_module
        || unit.targets().any(|(_, target, scan)| {
            let repeats = scan.provides.iter().any(|provided| {
                let earlier = graph.providers(&provided.name).iter().filter(|o| **o < id);
                earlier.map(|other| &graph.units[*other]).any(|other| {
                    other.scope == unit.scope && other.provides(&provided.name, target)
                })
            });
            repeats || !scan.missing_includes.is_empty()
        })
}

struct Runner<'a> {
    graph: &'a Graph,
    compilers: &'a IndexVec<UnitId, &'a Compiler>,
    scratch: &'a Path,
    tasks: BTreeMap<UnitId, Task>,
}

impl Runner<'_> {
    fn start<'a>(&'a self, pool: &rayon::Scope<'a>, id: UnitId) {
        pool.spawn(move |pool| {
            let task = &self.tasks[&id];
            if task.outcome.get_or_init(|| self.write_modules(id)).is_ok() {
                for user in &task.users {
                    if self.tasks[user].waiting_for.fetch_sub(1, Ordering::AcqRel) == 1 {
                        self.start(pool, *user);
                    }
                }
            }
        });
    }

    fn module_folder(&self, scope: ScopeId) -> PathBuf {
        self.scratch.join(format!("modules-{scope}"))
    }

    fn write_modules(&self, id: UnitId) -> Result<()> {
        let unit = &self.graph.units[id];

        let args = unit.context.args.with_absolute_paths();
        // The scratch modules come before any that a build has left on the search path.
        let scopes = [&unit.scope]
            .into_iter()
            .chain(&self.graph.scopes[unit.scope].sees);
        let mut arguments = Vec::new();
        for folder in scopes.map(|scope| self.module_folder(*scope)) {
            files::create_folder(&folder)?;
            arguments.push(words::joined("-I", folder));
        }
        arguments.extend(args.words_where(|argument| {
            !(argument.is_for_linker()
                || argument.stops_before_analysis()
                || args.names_module_folder(argument)
                || argument.option.starts_with("-M")
                || argument.option.starts_with("-gen-dep")
                || argument.option.starts_with("-save-temps"))
        }));
        // The compiler would have searched these without being told.
        let implicit = [args.working_folder.clone(), args.module_folder()];
        let implicit = implicit.iter().filter(|folder| folder.is_dir());
        arguments.extend(implicit.map(|folder| words::joined("-I", folder)));
        arguments.extend([
            args.family.conventions().module_folder_flags[0].into(),
            self.module_folder(unit.scope).into(),
            "-c".into(),
            unit.source.clone().into(),
            "-o".into(),
            format!("{id}.o").into(),
        ]);
        let options = Options {
            layout: Layout::Suffix,
            ..unit.context.options.clone()
        };
        let invocation =
            Invocation::new(self.compilers[id], &arguments, self.scratch, options.family)?;
        let request = Request {
            phase: Phase::Modules,
            ..Request::new(invocation, options, Caller::BuildFolder)
        };
        let said = match crate::compile(&request) {
            Ok(Some(outcome)) if outcome.status == 0 => return Ok(()),
            Ok(Some(outcome)) => String::from_utf8_lossy(&outcome.stderr).into_owned(),
            Ok(None) => "fortmod cannot take its command apart".into(),
            Err(fault) if fault.severity == Severity::Fault => return Err(fault),
            Err(other) => other.message,
        };
        Err(Diagnostic::unable(format!(
            "the variants of this file's modules, and of their users', are unknown\n{}",
            Vec::from_iter(said.lines().take(20)).join("\n")
        ))
        .at(Location::new(&unit.source, 0), "")
        .help("make it compile for every target"))
    }

    fn divergences(&self, id: UnitId) -> Result<Vec<Divergence>> {
        let unit = &self.graph.units[id];
        let host = &unit.context.toolchain.targets[0].target;
        let mut divergences = Vec::new();
        for (_, device, scan) in unit.targets().skip(1) {
            for module in scan.provides.iter().map(|provided| &provided.name) {
                let on_host = self.graph.providers(module).iter().find(|other| {
                    let is_done = |task: &Task| matches!(task.outcome.get(), Some(Ok(())));
                    self.graph.units[**other].scope == unit.scope
                        && self.graph.units[**other].provides(module, host)
                        && self.tasks.get(other).is_some_and(is_done)
                });
                let Some(&on_host) = on_host else { continue };
                let file = unit.context.toolchain.naming().module_file(module);
                let read = |target| {
                    let layout = unit.context.toolchain.family.layout(Layout::Suffix);
                    let artifact = layout.artifact(&file, target).unwrap_or_default();
                    files::read(&self.module_folder(unit.scope).join(artifact))
                };
                let differences = modfile::differences(&read(host)?, &read(device)?);
                let differences = differences.ok_or_else(|| {
                    Diagnostic::unable(format!(
                        "the compiler wrote {file} in a format that fortmod cannot compare"
                    ))
                    .help("use a fortmod that is as recent as the compiler")
                })?;
                if !differences.is_empty() {
                    divergences.push(Divergence {
                        module: module.clone(),
                        providers: (on_host, id),
                        device: device.clone(),
                        differences,
                    });
                }
            }
        }
        Ok(divergences)
    }
}
