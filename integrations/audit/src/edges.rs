//! Compares the module files that the compiles write and read with those that the manifest declares.

use crate::build::{Build, NinjaBuild};
use fortmod_compile::Phase;
use fortmod_ninja::reader::{EdgeId, Manifest};
use fortmod_project::check::finding::{Finding, Kind};
use fortmod_scanner::{
    Diagnostic, Layout, ModuleName,
    diagnostic::Severity,
    files::modified,
    modules::{
        graph::{Origin, UnitId, artifacts::Artifacts, faults::definition},
        prediction::predict,
        suffixes::is_module_file,
    },
    source::Required,
};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

/// One compile's need for another's module.
struct ModuleRead<'a> {
    user: UnitId,
    provider: UnitId,
    required: &'a Required,
    /// The host's file, then the variant that the target really reads, if that is another.
    files: Vec<PathBuf>,
}

/// The edges in `unknown` have no current dyndep file, and are not judged.
pub fn findings(build: &NinjaBuild, unknown: &HashSet<EdgeId>) -> Vec<Finding> {
    let artifacts = Artifacts::predict(&build.graph);
    let writers = writers(build, &artifacts);
    let reads = reads(build, &artifacts);
    let mut readers = BTreeMap::new();
    for read in &reads {
        readers.entry(&read.files[0]).or_insert(read);
    }
    let is_judged = |id: UnitId| {
        // The hook plans its edges in each build that needs it.
        let compile = &build.compiles[id];
        !compile.is_hooked && !unknown.contains(&compile.edge) && !awaits_regeneration(build, id)
    };
    let mut findings = Vec::new();
    for (path, (module, units)) in &writers {
        let steps: BTreeSet<_> = units.iter().map(|id| build.compiles[*id].edge).collect();
        let finding = match units.first() {
            // Under the hook each reader gets the version that it means.
            Some(&id) if build.compiles[id].is_hooked => None,
            _ if steps.len() > 1 => Some(written_twice(build, path, module, units)),
            Some(&id) if is_judged(id) => {
                undeclared(build, path, module, id, readers.get(path).copied())
            }
            _ => None,
        };
        findings.extend(finding.map(|finding| finding.about(module)));
    }
    let mut reported = HashSet::new();
    for read in reads
        .iter()
        .filter(|read| is_judged(read.user) && is_judged(read.provider))
    {
        // With several writers there is no telling which one is meant.
        let has_one_writer = writers
            .get(&read.files[0])
            .is_none_or(|(_, units)| units.len() == 1);
        if has_one_writer
            && !reported.contains(&(read.user, &read.required.name))
            && let Some(finding) = missing_edge(build, read)
        {
            reported.insert((read.user, &read.required.name));
            findings.push(finding.about(&read.required.name));
        }
    }
    findings
}

/// CMake's Makefiles order the compiles of one library, and the libraries among themselves.
pub fn under_make(build: &Build) -> Vec<Finding> {
    let (graph, mut findings) = (&build.graph, Vec::new());
    for (path, (module, units)) in writers(build, &Artifacts::predict(graph)) {
        if units.len() > 1 && units.iter().any(|id| !build.compiles[*id].is_hooked) {
            findings.push(written_twice(build, &path, &module, &units).about(&module));
        }
    }
    for (user, edges) in graph.edges.iter_enumerated() {
        for edge in edges {
            let Some(provider) = edge.origin.provider() else {
                continue;
            };
            let (Some(own), Some(other)) = (
                build.compiles[user].library,
                build.compiles[provider].library,
            ) else {
                continue;
            };
            if own != other && !build.earlier_libraries[own].contains(&other) {
                let required = graph.required(user, edge);
                let message = format!(
                    "missing edge: {} does not wait for module `{}`",
                    object(build, user),
                    required.name
                );
                let fault = Diagnostic::fault(message)
                    .at(required.at.clone(), "read here")
                    .at(
                        definition(&graph.units[provider], &required.name),
                        format!("written with {}", object(build, provider)),
                    )
                    .help("link the user to the provider's library");
                findings.push(Finding::new(Kind::MissingEdge, fault).about(&required.name));
            }
        }
    }
    findings
}

fn writers<M>(
    build: &Build<M>,
    artifacts: &Artifacts,
) -> BTreeMap<PathBuf, (ModuleName, BTreeSet<UnitId>)> {
    let mut writers = BTreeMap::new();
    for id in build.compiles.indices() {
        for (path, module) in written(build, artifacts, id) {
            writers
                .entry(path)
                .or_insert((module, BTreeSet::new()))
                .1
                .insert(id);
        }
    }
    writers
}

/// fortmod's own manifest is rewritten before the next build, if a source has changed.
fn awaits_regeneration(build: &NinjaBuild, id: UnitId) -> bool {
    let unit = &build.graph.units[id];
    let mut texts = unit.includes().into_iter().chain([&unit.source]);
    build.compiles[id].has_fortmod_option("--generated")
        && texts.any(|path| modified(path) > modified(&build.manifest.path))
}

/// The files that the compiler names. Device variants need no declaration of their own: the compile
/// step renews the date of the host's file when one of them changes.
fn written<M>(build: &Build<M>, artifacts: &Artifacts, id: UnitId) -> Vec<(PathBuf, ModuleName)> {
    let unit = &build.graph.units[id];
    let compile = &build.compiles[id];
    let folder = &build.graph.scopes[unit.scope].module_folder;
    let mut files = Vec::new();
    if compile.phase == Phase::Object {
        return files;
    }
    for (index, _, scan) in unit
        .targets()
        .filter(|(index, ..)| build.is_read_for(id, *index))
    {
        let is_own = |module: &ModuleName| {
            index == 0 || !unit.scans[0].provides.iter().any(|p| p.name == *module)
        };
        if index == 0 || compile.layout() != Layout::Shared {
            let own = artifacts
                .written(id, index)
                .into_iter()
                .filter(|artifact| is_own(&artifact.module));
            files.extend(own.map(|artifact| (folder.join(artifact.path), artifact.module)));
        } else if compile.launcher.is_none() {
            let predicted = predict(unit.context.toolchain.naming(), scan)
                .into_iter()
                .filter(|file| file.is_certain);
            files
                .extend(predicted.map(|file| (folder.join(file.name), file.provided.name.clone())));
        }
    }
    files
}

fn reads<'a>(build: &'a NinjaBuild, artifacts: &Artifacts) -> Vec<ModuleRead<'a>> {
    let (graph, mut reads) = (&build.graph, Vec::new());
    for (user, edges) in graph.edges.iter_enumerated() {
        for edge in edges
            .iter()
            .filter(|edge| build.is_read_for(user, edge.target()))
        {
            let Origin::Project {
                provider,
                own_variant,
            } = edge.origin
            else {
                continue;
            };
            let (required, target) = (graph.required(user, edge), graph.target(user, edge));
            // Where a source has a step for its modules and one for its object, the first provides.
            let is_modules_phase = |id: &&UnitId| {
                graph.units[**id].source == graph.units[provider].source
                    && graph.units[**id].scope == graph.units[provider].scope
                    && build.compiles[**id].phase == Phase::Modules
            };
            let provider = graph
                .providers(&required.name)
                .iter()
                .find(is_modules_phase)
                .map_or(provider, |id| *id);
            let has_variant = own_variant && build.compiles[provider].layout() != Layout::Shared;
            let mut files = Vec::from(
                [false, has_variant].map(|own| artifacts.file_for(required, provider, own, target)),
            );
            files.dedup();
            if build.compiles[provider].edge != build.compiles[user].edge {
                reads.push(ModuleRead {
                    user,
                    provider,
                    required,
                    files,
                });
            }
        }
    }
    reads
}

fn object<M>(build: &Build<M>, id: UnitId) -> String {
    build.shown(&build.compiles[id].object)
}

fn written_twice<M>(
    build: &Build<M>,
    path: &Path,
    module: &ModuleName,
    units: &BTreeSet<UnitId>,
) -> Finding {
    let file = build.shown(path);
    let mut fault = Diagnostic::fault(format!(
        "the module file {file} is written by {} steps",
        units.len()
    ));
    for &id in units {
        fault = fault.at(
            definition(&build.graph.units[id], module),
            format!("for {}", object(build, id)),
        );
    }
    let help = "they race, and the last one wins: compile the module once, or give each library and program its own module folder";
    Finding::new(Kind::WrittenTwice, fault.help(help))
}

fn undeclared(
    build: &NinjaBuild,
    path: &Path,
    module: &ModuleName,
    id: UnitId,
    reader: Option<&ModuleRead>,
) -> Option<Finding> {
    let (unit, outputs) = (
        &build.graph.units[id],
        &build.manifest.edges[build.compiles[id].edge].outputs,
    );
    if outputs.iter().any(|output| output == path) {
        return None;
    }
    let file = build.manifest.shown(path);
    let mut fault = Diagnostic::fault(format!(
        "the module file {file} is written, but not declared as an output"
    ))
    .at(
        definition(unit, module),
        format!("written with {}", object(build, id)),
    )
    .help("Ninja neither remakes nor cleans it, and cannot tell when it changes");
    if let Some(read) = reader {
        fault = fault.at(read.required.at.clone(), "read here");
    }
    // No generator declares gfortran's `m.smod`. They all let `m.mod` stand for it.
    let has_stand_in =
        module.as_submodule().is_none() && outputs.contains(&path.with_extension("mod"));
    match (reader, has_stand_in) {
        (None, true) => return None,
        (Some(_), false) => {}
        _ => fault.severity = Severity::Warning,
    }
    Some(Finding::new(Kind::UndeclaredModule, fault))
}

fn missing_edge(build: &NinjaBuild, read: &ModuleRead) -> Option<Finding> {
    let manifest = &build.manifest;
    let (user, provider) = (&build.compiles[read.user], &build.compiles[read.provider]);
    let changes_with_module = |path: &PathBuf| {
        // With `restat`, another module of the same step stays as it is when this one changes.
        let is_declared = manifest.producer(&read.files[0]) == Some(provider.edge);
        manifest.producer(path) == Some(provider.edge)
            && (read.files.contains(path)
                || !is_module_file(path)
                || !is_declared
                || !has_restat(manifest, provider.edge))
    };
    if is_rerun_by(manifest, user.edge, &changes_with_module) {
        return None;
    }
    let is_ordered = manifest
        .prerequisites(user.edge, &mut HashSet::new())
        .contains(&provider.edge);
    let is_in_depfile = user.has_depfile
        && build.graph.units[read.user]
            .context
            .toolchain
            .family
            .conventions()
            .depfile_lists_modules;
    let (user, file) = (object(build, read.user), manifest.shown(&read.files[0]));
    let message = match is_ordered {
        true if is_in_depfile => return None,
        true => format!("missing edge: {user} is not rebuilt when {file} changes"),
        false => format!(
            "missing edge: {user} does not wait for {file}, nor is it rebuilt when that changes"
        ),
    };
    let fault = Diagnostic::fault(message)
        .at(read.required.at.clone(), "read here")
        .at(definition(&build.graph.units[read.provider], &read.required.name), format!("written with {}", object(build, read.provider)))
        .help("link the user to the provider's library; if it is, the generator's scanner missed one of these lines");
    Some(Finding::new(Kind::MissingEdge, fault))
}

fn has_restat(manifest: &Manifest, edge: EdgeId) -> bool {
    !manifest.variable(edge, "restat").is_empty()
}

/// Whether a change in a file that `is_wanted` accepts is sure to rerun `edge`.
fn is_rerun_by(manifest: &Manifest, edge: EdgeId, is_wanted: &dyn Fn(&PathBuf) -> bool) -> bool {
    let (mut pending, mut seen) = (vec![edge], HashSet::new());
    while let Some(edge) = pending.pop() {
        let inputs = &manifest.edges[edge].inputs;
        if inputs.iter().any(is_wanted) {
            return true;
        }
        // A compile always writes its object, so `restat` holds back no change there.
        for (path, earlier) in inputs
            .iter()
            .filter_map(|path| Some((path, manifest.producer(path)?)))
        {
            let passes_on =
                !has_restat(manifest, earlier) || path.extension().is_some_and(|e| e == "o");
            pending.extend((passes_on && seen.insert(earlier)).then_some(earlier));
        }
    }
    false
}
