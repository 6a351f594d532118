//! Everything that generating the manifest looked at.

use crate::plans::outside_libraries;
use fortmod_graph::scans::ScanInputs;
use fortmod_project::{project::Project, settings::Settings, steps::Steps};
use fortmod_scanner::{Result, paths};
use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Each once, in order. Some may not exist.
pub fn all(project: &Project, steps: &Steps) -> Result<Vec<PathBuf>> {
    let Project {
        settings, graph, ..
    } = project;
    // Paths are compared by their bytes, which is much quicker than by their components.
    let mut all = BTreeSet::<OsString>::new();
    let mut add = |path: &Path| {
        if !all.contains(path.as_os_str()) {
            all.insert(path.into());
        }
    };
    steps
        .graph
        .nodes
        .iter()
        .flat_map(|node| node.leaves())
        .for_each(&mut add);
    let templates = project.generations.iter().flat_map(|it| &it.inputs);
    let own = [settings.fortmod.clone(), Settings::path(&settings.build)];
    (project.described_by.iter().chain(templates).chain(&own))
        .chain(&ScanInputs::default().searched(graph, graph.units.indices())?)
        .for_each(|path| add(path));
    steps
        .c
        .iter()
        .flat_map(|step| step.leaves())
        .for_each(&mut add);
    (steps
        .links
        .iter()
        .flat_map(|link| outside_libraries(settings, link)))
    .for_each(&mut add);
    let (mut seen, mut programs) = (HashSet::new(), HashSet::new());
    for unit in graph
        .units
        .iter()
        .filter(|unit| seen.insert(Arc::as_ptr(&unit.context)))
    {
        let new = (unit.context.toolchain.programs.iter()).filter(|it| programs.insert(*it));
        new.flat_map(|it| with_link_folders(it))
            .for_each(|path| add(&path));
    }

    // Ninja would regenerate for ever over an input that the build changes.
    for generation in &project.generations {
        all.remove(generation.output.as_os_str());
    }
    let holds_project = is_within(&settings.root, &settings.build);
    let is_build_folder = |path: &Path| {
        is_within(path, &settings.build)
            && !(holds_project && is_within(path, &settings.root))
            && path.is_dir()
    };
    let all = all.into_iter().map(PathBuf::from);
    Ok(all
        .filter(|path| path.is_absolute() && !is_build_folder(path))
        .collect())
}

fn is_within(path: &Path, folder: &Path) -> bool {
    let [path, folder] = [path, folder].map(|it| it.as_os_str().as_encoded_bytes());
    matches!(path.strip_prefix(folder), Some([] | [b'/', ..]))
}

/// A package manager or a changed link can put an older file in a program's place. The date of
/// the folder shows that, where the date of the file does not.
fn with_link_folders(program: &Path) -> Vec<PathBuf> {
    let follow = |path: &PathBuf| Some(paths::absolute(path.parent()?, path.read_link().ok()?));
    let hops = std::iter::successors(Some(program.to_owned()), follow).take(40);
    hops.filter_map(|path| Some(path.parent()?.to_owned()))
        .chain([program.into()])
        .collect()
}
