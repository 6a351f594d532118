//! Everything that generating the manifest looked at.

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
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Paths are compared by their bytes, which is much quicker than by their components.
pub struct Watched {
    /// Each once, in order. Some may not exist.
    pub all: Vec<PathBuf>,
    /// The sources and includes that count only by what their scans say.
    pub scanned: HashSet<Box<OsStr>>,
}

impl Watched {
    pub fn new(project: &Project, steps: &Steps) -> Result<Self> {
        let Project {
            settings, graph, ..
        } = project;
        let sources: HashSet<_> = graph
            .units
            .iter()
            .map(|unit| unit.source.as_os_str())
            .collect();
        let read = steps.fortran.iter().flat_map(|step| &*step.modules_read);
        let mut others = module_inputs(graph, read, &settings.build)?;
        others.extend(
            project
                .described_by
                .iter()
                .filter(|path| !sources.contains(path.as_os_str()))
                .cloned(),
        );
        others.extend(
            project
                .generations
                .iter()
                .flat_map(|generation| generation.inputs.clone()),
        );
        others.extend(steps.c.iter().map(|step| step.source.clone()));
        others.extend(steps.c.iter().map(|step| PathBuf::from(&step.command[0])));
        let libraries = steps.links.iter().flat_map(|link| &link.libraries);
        others.extend(
            libraries
                .filter(|path| !is_within(path, &settings.build))
                .cloned(),
        );
        others.extend([settings.fortmod.clone(), Settings::path(&settings.build)]);

        let mut scanned: HashSet<Box<OsStr>> = sources.into_iter().map(Box::from).collect();
        let (scan_inputs, mut seen, mut programs) =
            (ScanInputs::default(), HashSet::new(), HashSet::new());
        for unit in &graph.units {
            let shared = scan_inputs.besides_source(unit, &unit.scans);
            if seen.insert(Arc::as_ptr(&shared)) {
                scanned.extend(shared.includes.iter().map(|path| path.as_os_str().into()));
                others.extend(shared.folders.iter().cloned());
                let new = unit
                    .context
                    .toolchain
                    .programs
                    .iter()
                    .filter(|program| programs.insert(*program));
                others.extend(new.flat_map(|program| with_link_folders(program)));
            }
        }
        for path in &others {
            scanned.remove(path.as_os_str());
        }
        let mut all: Vec<_> = scanned
            .iter()
            .map(PathBuf::from)
            .chain(others)
            .filter(|path| path.is_absolute())
            .collect();
        all.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        Ok(Self { all, scanned })
    }
}

pub fn is_within(path: &Path, folder: &Path) -> bool {
    let rest = path
        .as_os_str()
        .as_encoded_bytes()
        .strip_prefix(folder.as_os_str().as_encoded_bytes());
    matches!(rest, Some([] | [b'/', ..]))
}

/// The module files from outside the build, and the folders where a new one would take over.
pub fn module_inputs<'a>(
    graph: &'a Graph,
    modules_read: impl Iterator<Item = &'a Arc<Path>>,
    build: &Path,
) -> Result<BTreeSet<PathBuf>> {
    let outside = modules_read.filter(|path| !is_within(path, build));
    let mut files: HashSet<_> = outside.map(|path| path.as_os_str()).collect();
    let (mut folders, mut searches) = (BTreeSet::new(), HashSet::new());
    for ((id, unit), edges) in graph.units.iter_enumerated().zip(&graph.edges) {
        for edge in edges.iter().filter(|edge| edge.origin.provider().is_none()) {
            let found = match &edge.origin {
                Origin::Outside(found) => Some(found.path.as_os_str()),
                _ => None,
            };
            files.extend(found);
            if searches.insert((unit.search_key(edge.target()), found.is_some())) {
                let searched = graph.outside_search_path(unit, edge.target())?.folders;
                let variants = searched
                    .iter()
                    .map(|folder| folder.join(&graph.target(id, edge).name));
                folders.extend(variants.filter(|_| found.is_some()));
                folders.extend(searched);
            }
        }
    }
    let folders = folders.iter().filter_map(|folder| nearest_folder(folder));
    Ok(files
        .into_iter()
        .map(PathBuf::from)
        .chain(folders)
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
