//! What each compile writes and reads, in the form that a door exports.

use crate::{BuildGraph, Compile, Library};
use fortmod_compile::{Contest, Expected, ModuleFolders, Provider};
use fortmod_scanner::{
    Diagnostic, IndexVec,
    modules::graph::{Graph, Origin, UnitId, artifacts::Artifacts, faults::definition},
    paths,
    toolchain::family::ModuleFormat,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Default)]
pub struct Node {
    /// The module files of every target.
    pub writes: Vec<Written>,
    pub reads: Vec<Read>,
    pub expected: Expected,
    /// False if an include or a module was not found. It may appear anywhere.
    pub is_complete: bool,
    /// Why it must not be compiled.
    pub fault: Option<Diagnostic>,
}

pub struct Written {
    pub file: PathBuf,
    /// Whether further compiles write that file.
    pub is_contested: bool,
    /// Whether this is the first of its writers.
    pub is_first: bool,
}

/// A module file that another compile of the graph writes.
pub struct Read {
    pub writer: UnitId,
    pub file: Arc<Path>,
    /// Whether further compiles write that file.
    pub is_contested: bool,
}

struct Exporter<'a> {
    build: &'a BuildGraph,
    libraries: &'a [Library],
    compiles: &'a [Compile],
    contest_lock: &'a Path,
    artifacts: Artifacts<'a>,
    writers: FxHashMap<OsString, Vec<UnitId>>,
}

/// Compiles that write one module file take turns through `contest_lock`.
pub fn all(
    build: &BuildGraph,
    libraries: &[Library],
    compiles: &[Compile],
    contest_lock: &Path,
) -> IndexVec<UnitId, Node> {
    let graph = &build.graph;
    let artifacts = Artifacts::predict(graph);
    let outputs = Vec::from_iter(graph.units.indices().map(|id| (id, artifacts.outputs(id))));
    let mut writers = FxHashMap::<_, Vec<_>>::default();
    for (id, files) in &outputs {
        files
            .iter()
            .for_each(|file| writers.entry(file.into()).or_default().push(*id));
    }
    let exporter = Exporter {
        build,
        libraries,
        compiles,
        contest_lock,
        artifacts,
        writers,
    };
    let nodes = outputs
        .into_par_iter()
        .map(|(id, files)| exporter.node(id, files));
    let mut nodes = IndexVec::<UnitId, _>::from_vec(nodes.collect());
    // Make would drop an edge of the cycle, and compile with the modules of an earlier build.
    for id in &graph.cycle {
        nodes[*id].fault = graph.cycle_fault();
        nodes[*id]
            .reads
            .retain(|read| !graph.cycle.contains(&read.writer));
    }
    nodes
}

impl Exporter<'_> {
    fn graph(&self) -> &Graph {
        &self.build.graph
    }

    fn compile(&self, id: UnitId) -> &Compile {
        &self.compiles[self.build.imported[id].compile]
    }

    fn writers(&self, file: &Path) -> &[UnitId] {
        self.writers
            .get(file.as_os_str())
            .map_or(&[], Vec::as_slice)
    }

    fn node(&self, id: UnitId, writes: Vec<PathBuf>) -> Node {
        let (graph, unit) = (self.graph(), &self.graph().units[id]);
        let mut node = Node {
            is_complete: unit
                .scans
                .iter()
                .all(|scan| scan.missing_includes.is_empty())
                && graph.edges[id]
                    .iter()
                    .all(|edge| edge.origin != Origin::Missing),
            fault: writes.iter().find_map(|file| self.written_twice(id, file)),
            ..Node::default()
        };
        self.library_in(&mut node.expected, id);
        self.add_reads(id, &mut node);
        self.add_providers(id, &mut node.expected);
        let own_and_read = writes
            .iter()
            .map(PathBuf::as_path)
            .chain(node.reads.iter().map(|it| &*it.file));
        let rivals = Vec::from_iter(
            own_and_read
                .map(|file| self.writers(file))
                .filter(|all| all.len() > 1),
        );
        let has_one_source = |all: &&[UnitId]| {
            all.iter()
                .all(|it| graph.units[*it].source == graph.units[all[0]].source)
        };
        node.expected.contest = (!rivals.is_empty()).then(|| Contest {
            lock: self.contest_lock.into(),
            has_one_source: rivals.iter().all(has_one_source),
        });
        let written = |file: PathBuf| Written {
            is_contested: self.writers(&file).len() > 1,
            is_first: self.writers(&file)[0] == id,
            file,
        };
        node.writes = writes.into_iter().map(written).collect();
        node
    }

    fn add_reads(&self, id: UnitId, node: &mut Node) {
        let format = self.graph().units[id]
            .context
            .toolchain
            .family
            .conventions()
            .module_format;
        // Whatever is wrong with a file is for the compile to report.
        for (file, writer) in self.artifacts.reads(id).unwrap_or_default() {
            // A module from outside may need one of the build's. In an unknown format that is a guess.
            let (file, writer) = match writer {
                Some(writer) => (file, writer),
                None if format == ModuleFormat::Gfortran && self.writers(&file).is_empty() => {
                    node.expected.outside.insert(file.to_path_buf());
                    continue;
                }
                None => match self.writers(&paths::real(&file)).first() {
                    Some(writer) if *writer == id || format == ModuleFormat::Unknown => continue,
                    Some(writer) => (paths::real(&file).into(), *writer),
                    None => {
                        node.expected.outside.insert(file.to_path_buf());
                        continue;
                    }
                },
            };
            let in_front = self.namesakes_in_front(id, &file);
            for (file, writer) in [(file, writer)].into_iter().chain(in_front) {
                let is_contested = self.writers(&file).len() > 1;
                node.reads.push(Read {
                    writer,
                    file,
                    is_contested,
                });
            }
        }
    }

    /// The build's other files of this name that the compiler finds before it looks at any flag. They
    /// have to be up to date too, as when a shared and a static library have the same sources.
    fn namesakes_in_front(&self, id: UnitId, file: &Path) -> Vec<(Arc<Path>, UnitId)> {
        let folders = self.graph().units[id].folders_before_flags().into_iter();
        let namesake = |folder: &Path| {
            let path = folder.join(file.file_name()?);
            let writer = *self.writers(&path).first()?;
            (path != file && writer != id).then(|| (path.into(), writer))
        };
        folders.filter_map(namesake).collect()
    }

    fn add_providers(&self, id: UnitId, expected: &mut Expected) {
        let (graph, toolchain) = (self.graph(), &self.graph().units[id].context.toolchain);
        for edge in &graph.edges[id] {
            let required = graph.required(id, edge);
            let (provider, only_if_copied) = match (&edge.origin, graph.providers(&required.name)) {
                (Origin::Project { provider, .. }, _) => (*provider, false),
                (Origin::Outside(_), [provider, ..]) if toolchain.has_devices() => {
                    (*provider, true)
                }
                _ => continue,
            };
            let provider = Provider {
                library: self.library_in(expected, provider),
                object: self.compile(provider).object.clone(),
                only_if_copied,
            };
            expected
                .providers
                .entry(required.file(toolchain.naming()))
                .or_insert(provider);
        }
    }

    /// The index of a unit's folders among those that `expected` lists.
    fn library_in(&self, expected: &mut Expected, id: UnitId) -> usize {
        let library = &self.libraries[self.compile(id).library.unwrap_or_default()];
        let published = &self.graph().scopes[self.graph().units[id].scope].module_folder;
        let is_it = |known: &ModuleFolders| {
            known.kept.as_os_str() == library.kept_folder.as_os_str()
                && known.published.as_os_str() == published.as_os_str()
        };
        expected
            .libraries
            .iter()
            .position(is_it)
            .unwrap_or_else(|| {
                expected.libraries.push(ModuleFolders {
                    name: library.name.clone(),
                    published: published.clone(),
                    kept: library.kept_folder.clone(),
                });
                expected.libraries.len() - 1
            })
    }

    /// Within one library nothing tells which of two writers a user means.
    fn written_twice(&self, id: UnitId, file: &Path) -> Option<Diagnostic> {
        let is_rival = |other: &&UnitId| {
            **other != id && self.compile(**other).library == self.compile(id).library
        };
        let rival = *self.writers(file).iter().find(is_rival)?;
        let (graph, unit) = (self.graph(), &self.graph().units[id]);
        let mut modules = unit
            .scans
            .iter()
            .flat_map(|scan| &scan.provides)
            .map(|it| &it.name);
        let module = modules.find(|name| graph.providers(name).contains(&rival))?;
        let message = format!(
            "two sources of {} would write {}",
            graph.scopes[unit.scope].name,
            file.display()
        );
        let places = [id.min(rival), id.max(rival)].map(|it| definition(&graph.units[it], module));
        let fault = places
            .into_iter()
            .fold(Diagnostic::fault(message), |fault, at| fault.at(at, ""));
        Some(fault.help("rename one module, or leave one source out"))
    }
}
