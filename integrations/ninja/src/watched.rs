//! Everything that generating the manifest looked at.

use crate::plans::outside_libraries;
use fortmod_graph::scans::ScanInputs;
use fortmod_project::{
    discover::nearest_folder, project::Project, settings::Settings, steps::Steps,
};
use fortmod_scanner::{
    Result,
    modules::graph::{Graph, Origin},
    paths,
};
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
        .chain(&module_folders(graph)?)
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
    let (scan_inputs, mut seen, mut programs) =
        (ScanInputs::default(), HashSet::new(), HashSet::new());
    for unit in &graph.units {
        let shared = scan_inputs.besides_source(unit, &unit.scans);
        if seen.insert(Arc::as_ptr(&shared)) {
            shared.folders.iter().for_each(|path| add(path));
            let new = (unit.context.toolchain.programs.iter()).filter(|it| programs.insert(*it));
            new.flat_map(|it| with_link_folders(it))
                .for_each(|path| add(&path));
        }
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

/// The folders in which a new module file would take the place of one from outside the build.
fn module_folders(graph: &Graph) -> Result<Vec<PathBuf>> {
    let (mut folders, mut searches) = (BTreeSet::new(), HashSet::new());
    for ((id, unit), edges) in graph.units.iter_enumerated().zip(&graph.edges) {
        for edge in edges.iter().filter(|edge| edge.origin.provider().is_none()) {
            let is_found = matches!(edge.origin, Origin::Outside(_));
            if searches.insert((unit.search_key(edge.target()), is_found)) {
                let searched = graph.outside_search_path(unit, edge.target())?.folders;
                if is_found {
                    folders.extend(
                        searched
                            .iter()
                            .map(|it| it.join(&graph.target(id, edge).name)),
                    );
                }
                folders.extend(searched);
            }
        }
    }
    Ok(folders
        .iter()
        .filter_map(|folder| nearest_folder(folder))
        .collect())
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
