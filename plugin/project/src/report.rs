//! `fortmod scan`: the graph of some files, and its formats.

pub mod dot;
pub mod json;

pub mod p1689;
pub mod text;

use crate::discover::{Finder, Patterns};
use fortmod_graph::scans::scan_all;
use fortmod_scanner::{
    Diagnostic, ModuleName, Result,
    modules::graph::{Context, Graph, Origin, Scope, ScopeId, Unit, UnitId, artifacts::Artifacts},
    paths,
    toolchain::family::is_fortran_source,
};
use std::{
    collections::HashSet,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

/// Scans files, and the sources under folders, as one module scope. Also returns the warnings and
/// the faults of files that could not be scanned.
pub fn scan_paths(
    named: &[PathBuf],
    exclude: &[String],
    context: Context,
) -> Result<(Graph, Vec<Diagnostic>)> {
    let root = context.args.working_folder.clone();
    let mut finder = Finder::default();
    let (mut sources, mut named_files) = (Vec::new(), HashSet::new());
    for path in named.iter().map(|path| paths::absolute(&root, path)) {
        if path
            .metadata()
            .map_err(Diagnostic::io("scan", &path))?
            .is_dir()
        {
            let from_root = Patterns::new(&root, exclude)?;
            let is_wanted = |path: &Path| is_fortran_source(path) && !from_root.matches(path);
            sources.extend(finder.under(&path, &Patterns::new(&path, exclude)?, &is_wanted)?);
        } else {
            named_files.insert(path.clone());
            sources.push(path);
        }
    }
    if named.len() > 1 {
        let mut seen = HashSet::new();
        sources.retain(|path| seen.insert(path.clone()));
    }
    let scope = Scope {
        name: "the scanned files".into(),
        module_folder: context.args.module_folder(),
        ..Scope::default()
    };
    let context = Arc::new(context);
    let unit = |source| Unit {
        source,
        scope: ScopeId::new(0),
        context: context.clone(),
        scans: Vec::new(),
    };
    let (units, unreadable) = scan_all(sources.into_iter().map(unit).collect(), None, &|path| {
        !named_files.contains(path)
    });
    finder
        .warnings
        .extend(unreadable.into_iter().map(|(_, fault)| fault));
    let graph = Graph::new(vec![scope], units)?;
    finder.warnings.extend(graph.line_end_warnings());
    Ok((graph, finder.warnings))
}

/// A graph as the formats show it.
pub struct Report<'a> {
    pub graph: &'a Graph,
    pub artifacts: Artifacts<'a>,
    /// Paths are shown relative to this canonical folder.
    pub root: &'a Path,
    /// Put before the name of each object.
    pub object_folder: Option<&'a Path>,
}

impl Report<'_> {
    pub fn shown(&self, path: &Path) -> String {
        match path.strip_prefix(self.root) {
            Ok(inside) => paths::text(inside),
            Err(_) => paths::text(paths::relative(self.root, path)),
        }
    }

    /// The source's path with the extension `.o`, as Make's pattern rules name it.
    pub fn object(&self, id: UnitId) -> String {
        let object = Path::new(&self.shown(&self.graph.units[id].source)).with_extension("o");
        let Some(folder) = self.object_folder else {
            return paths::text(object);
        };
        // The object of `../src/k.f90` must not climb out of the folder.
        let inside = object
            .components()
            .skip_while(|part| *part == Component::ParentDir);
        paths::text(folder.join(inside.collect::<PathBuf>()))
    }

    /// Without intrinsic modules, each name once, sorted.
    pub fn requires(&self, id: UnitId, target: usize) -> Vec<&ModuleName> {
        let edges = self.graph.edges[id]
            .iter()
            .filter(|edge| edge.target() == target && edge.origin != Origin::Intrinsic);
        let mut names: Vec<_> = edges
            .map(|edge| &self.graph.required(id, edge).name)
            .collect();
        names.sort();
        names.dedup();
        names
    }
}
