//! The plan of each step. Ninja sees only inputs that are newer than an output, and not those that are
//! merely other, so each step also depends on a file with a digest of them.

use fortmod_compile::Outcome;
use fortmod_graph::{CompilePlan, file_digests::FileDigests};
use fortmod_project::{
    project::Project,
    settings::Settings,
    steps::{FortranStep, LinkStep, Steps},
};
use fortmod_scanner::{
    Digest, Result,
    files::{self, Stamp},
    paths,
    source::Footprint,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

pub fn folder(settings: &Settings) -> PathBuf {
    settings.state_file("plans")
}

/// For the step whose first output this is.
pub fn path(settings: &Settings, output: &Path) -> PathBuf {
    let name = Digest::of(settings.name_of(output).as_bytes());
    settings.state_file(&format!("plans/{name:.16}"))
}

/// With `is_upgrade` the outputs were built without plans. They stay if they are newer than the last
/// change of any kind to their inputs.
pub fn write(
    project: &Project,
    steps: &Steps,
    digests: &FileDigests,
    is_upgrade: bool,
) -> Result<()> {
    let settings = &project.settings;
    let save = |output: &Path, leaves: Vec<&Path>, other: Option<Digest>, footprint| {
        let inputs = Some(Digest::of_value(&(digests.of_all(leaves.clone()), other)));
        let path = path(settings, output);
        CompilePlan {
            inputs,
            footprint,
            ..CompilePlan::default()
        }
        .save(&path, output)?;
        if is_upgrade {
            let changes = leaves
                .into_iter()
                .filter_map(Stamp::of)
                .map(|it| it.changed);
            files::set_modified(&path, changes.max().unwrap_or(1))?;
        }
        Ok(path.into_os_string())
    };
    let mut compilers = FxHashMap::default();
    for toolchain in project
        .graph
        .units
        .iter()
        .map(|unit| &unit.context.toolchain)
    {
        let programs = toolchain.programs.iter().map(PathBuf::as_path);
        let known = compilers.entry(Arc::as_ptr(toolchain).addr());
        known.or_insert_with(|| (toolchain.digest(), digests.of_all(programs)));
    }
    let fortran = |step: &FortranStep| {
        let (unit, node) = (
            &project.graph.units[step.unit],
            &steps.graph.nodes[step.unit],
        );
        // Relative names stay right in a copy of the checkout.
        let shorten = |path: &PathBuf| match path.to_str() {
            Some(_) => settings.name_of(path).into(),
            None => path.clone(),
        };
        let footprint = Footprint {
            includes: node.includes.iter().map(shorten).collect(),
            ..Footprint::of(unit.scans.iter().map(|scan| &**scan))
        };
        let modules = Vec::from_iter(node.built_reads().map(|(file, _)| settings.name_of(file)));
        let compiler = compilers[&Arc::as_ptr(&unit.context.toolchain).addr()];
        let other = Some(Digest::of_value(&(compiler, modules)));
        save(
            &step.object,
            node.leaves().collect(),
            other,
            Some(footprint),
        )
    };
    let mut written = steps
        .fortran
        .raw
        .par_iter()
        .map(fortran)
        .collect::<Result<FxHashSet<_>>>()?;
    for step in &steps.c {
        let leaves = step.leaves().collect();
        written.insert(save(&step.object, leaves, None, None)?);
    }
    for step in &steps.links {
        written.insert(save(
            &step.output,
            outside_libraries(settings, step).collect(),
            None,
            None,
        )?);
    }
    let entries = fs::read_dir(folder(settings))
        .into_iter()
        .flatten()
        .flatten();
    let mut stale = (entries.map(|entry| entry.path()))
        .filter(|path| !project.is_partial && !written.contains(path.as_os_str()));
    stale.try_for_each(|path| files::remove(&path))
}

pub fn outside_libraries<'a>(
    settings: &'a Settings,
    step: &'a LinkStep,
) -> impl Iterator<Item = &'a Path> {
    let libraries = step.libraries.iter().map(PathBuf::as_path);
    libraries.filter(|path| !path.starts_with(&settings.build))
}

/// If the compile that `command` ran has done more than its rule declares, the next build scans again.
pub fn check_compile(settings: &Settings, command: &[OsString], outcome: &Outcome) -> Result<()> {
    // The rules end each command with `-c SOURCE -o OBJECT`.
    let [.., source, _, object] = command else {
        return Ok(());
    };
    let object = paths::absolute(&settings.build, object);
    let Some(mut plan) = CompilePlan::load(&path(settings, &object)) else {
        return Ok(());
    };
    if let Some(Footprint { includes, .. }) = &mut plan.footprint {
        *includes = (includes
            .iter()
            .map(|name| paths::absolute(&settings.build, name)))
        .collect();
    }
    if !plan.foresaw(outcome) {
        settings.invalidate_rules()?;
    }
    plan.check_modules(outcome, source.as_ref(), &object)
}
