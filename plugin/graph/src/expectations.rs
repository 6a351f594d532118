//! What the compile step is to expect, in a build whose libraries may share their module folders.

use crate::{
    build::ResolvedBuild,
    compile::{Compile, Library},
    graph::BuildGraph,
};
use fortmod_compile::{Contest, Expected, ModuleFolders, Provider};
use fortmod_scanner::{
    Diagnostic,
    modules::graph::{Origin, UnitId, faults::definition},
};
use std::path::{Path, PathBuf};

pub struct Expectations<'a> {
    pub build: &'a ResolvedBuild,
    pub graph: &'a BuildGraph,
    pub libraries: &'a [Library],
    pub compiles: &'a [Compile],
    /// Compiles that write one module file take turns through this file.
    pub lock: &'a Path,
}

impl Expectations<'_> {
    fn compile(&self, id: UnitId) -> &Compile {
        &self.compiles[self.build.imported[id].compile]
    }

    pub fn of(&self, id: UnitId) -> Expected {
        let (nodes, node) = (&self.graph.nodes, &self.graph.nodes[id]);
        let written = node.writes.iter().map(PathBuf::as_path);
        let files = written.chain(node.built_reads().map(|(file, _)| file));
        let shared = Vec::from_iter(files.filter(|file| self.graph.has_several_writers(file)));
        let has_one_source = |file: &&Path| {
            let writers = self.graph.writers(file);
            (writers.iter()).all(|it| nodes[*it].source == nodes[writers[0]].source)
        };
        let mut expected = Expected {
            outside: node.outside_reads().map(PathBuf::from).collect(),
            contest: (!shared.is_empty()).then(|| Contest {
                lock: self.lock.into(),
                has_one_source: shared.iter().all(has_one_source),
            }),
            ..Expected::default()
        };
        self.library_in(&mut expected, id);
        self.add_providers(id, &mut expected);
        expected
    }

    /// Why it must not be compiled.
    pub fn fault(&self, id: UnitId) -> Option<Diagnostic> {
        if self.build.graph.cycle.contains(&id) {
            return self.build.graph.cycle_fault();
        }
        (self.graph.nodes[id].writes.iter()).find_map(|file| self.written_twice(id, file))
    }

    fn add_providers(&self, id: UnitId, expected: &mut Expected) {
        let scopes = &self.build.graph;
        let toolchain = &scopes.units[id].context.toolchain;
        for edge in &scopes.edges[id] {
            let required = scopes.required(id, edge);
            let (provider, only_if_copied) = match (&edge.origin, scopes.providers(&required.name))
            {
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
            let file = required.file(toolchain.naming());
            expected.providers.entry(file).or_insert(provider);
        }
    }

    /// The index of a unit's folders among those that `expected` lists.
    fn library_in(&self, expected: &mut Expected, id: UnitId) -> usize {
        let (scopes, library) = (&self.build.graph, self.compile(id).library);
        let library = &self.libraries[library.unwrap_or_default()];
        let published = &scopes.scopes[scopes.units[id].scope].module_folder;
        let is_it = |known: &ModuleFolders| {
            known.kept.as_os_str() == library.kept_folder.as_os_str()
                && known.published.as_os_str() == published.as_os_str()
        };
        let known = expected.libraries.iter().position(is_it);
        known.unwrap_or_else(|| {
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
        let is_beside = |other: &&UnitId| {
            **other != id && self.compile(**other).library == self.compile(id).library
        };
        let other = *self.graph.writers(file).iter().find(is_beside)?;
        let (scopes, unit) = (&self.build.graph, &self.build.graph.units[id]);
        let mut modules = unit.scans.iter().flat_map(|scan| &scan.provides);
        let module = &modules
            .find(|it| scopes.providers(&it.name).contains(&other))?
            .name;
        let library = &scopes.scopes[unit.scope].name;
        let fault = Diagnostic::fault(format!(
            "two sources of {library} would write {}",
            file.display()
        ));
        let places = [id.min(other), id.max(other)].map(|it| definition(&scopes.units[it], module));
        let fault = places.into_iter().fold(fault, |fault, at| fault.at(at, ""));
        Some(fault.help("rename one module, or leave one source out"))
    }
}
