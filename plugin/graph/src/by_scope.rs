//! Imports a build that says which library may use the modules of which.

use crate::graph::{BuildGraph, CompileNode, Read};
use fortmod_scanner::{
    modules::graph::{Graph, Origin, UnitId, artifacts::Artifacts},
    paths,
    toolchain::family::ModuleFormat,
};
use rayon::prelude::*;
use std::path::Path;

impl BuildGraph {
    /// Has one node for each unit, with the module files of every target.
    pub fn by_scope(scopes: &Graph) -> Self {
        let artifacts = Artifacts::predict(scopes);
        let ids = || (0..scopes.units.len()).into_par_iter().map(UnitId::new);
        let node = |id: UnitId| {
            let (unit, edges) = (&scopes.units[id], &scopes.edges[id]);
            CompileNode {
                source: unit.source.clone(),
                includes: unit.includes().into_iter().cloned().collect(),
                writes: artifacts.outputs(id),
                reads: Vec::new(),
                is_complete: (unit.scans.iter()).all(|scan| scan.missing_includes.is_empty())
                    && edges.iter().all(|edge| edge.origin != Origin::Missing),
            }
        };
        let mut graph = Self::new(ids().map(node).collect());
        let reads: Vec<_> = ids()
            .map(|id| graph.reads(scopes, &artifacts, id))
            .collect();
        for (node, reads) in graph.nodes.iter_mut().zip(reads) {
            node.reads = reads;
        }
        // Make would drop an edge of the cycle, and compile with the modules of an earlier build.
        for id in &scopes.cycle {
            let is_in_cycle =
                |read: &Read| read.writer.is_some_and(|it| scopes.cycle.contains(&it));
            graph.nodes[*id].reads.retain(|read| !is_in_cycle(read));
        }
        graph
    }

    fn reads(&self, scopes: &Graph, artifacts: &Artifacts, id: UnitId) -> Vec<Read> {
        let (unit, mut reads) = (&scopes.units[id], Vec::new());
        let format = unit.context.toolchain.family.conventions().module_format;
        let first_folders = unit.folders_before_flags();
        // Whatever is wrong with a file is for the compile to report.
        for (mut file, mut writer) in artifacts.reads(id).unwrap_or_default() {
            // A module from outside may need one of the build's. In an unknown format that is a guess.
            if writer.is_none()
                && (format != ModuleFormat::Gfortran || !self.writers(&file).is_empty())
            {
                let real = paths::real(&file);
                match self.writers(&real).first() {
                    Some(first) if *first == id || format == ModuleFormat::Unknown => continue,
                    Some(first) => (file, writer) = (real.into(), Some(*first)),
                    None => {}
                }
            }
            // The build's files of this name that the compiler finds first have to be up to date
            // too, as when a shared and a static library have the same sources.
            let namesake = |folder: &&Path| {
                let path = folder.join(writer.and(file.file_name())?);
                let first = *self.writers(&path).first()?;
                (*path != *file && first != id).then(|| Read {
                    file: path.into(),
                    writer: Some(first),
                })
            };
            reads.extend(first_folders.iter().filter_map(namesake));
            reads.push(Read { file, writer });
        }
        reads
    }
}
