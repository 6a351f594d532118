//! What each compile of a build reads and writes, and who writes what it reads. It is plain data.

use fortmod_scanner::{IndexVec, modules::graph::UnitId};
use rustc_hash::FxHashMap;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

/// One run of the compiler on one source, for all its targets. Paths are absolute.
#[derive(Default)]
pub struct CompileNode {
    pub source: PathBuf,
    pub includes: Vec<PathBuf>,
    /// Module files.
    pub writes: Vec<PathBuf>,
    pub reads: Vec<Read>,
    /// False if an include or a module was not found. It may appear anywhere.
    pub is_complete: bool,
}

/// A module file. Many compiles read each one, so they share its path.
pub struct Read {
    pub file: Arc<Path>,
    /// None if it comes from outside the build.
    pub writer: Option<UnitId>,
}

#[derive(Default)]
pub struct BuildGraph {
    pub nodes: IndexVec<UnitId, CompileNode>,
    writers: FxHashMap<OsString, Vec<UnitId>>,
}

impl BuildGraph {
    pub(crate) fn new(nodes: Vec<CompileNode>) -> Self {
        let (nodes, mut writers) = (IndexVec::from_vec(nodes), FxHashMap::<_, Vec<_>>::default());
        for (id, node) in nodes.iter_enumerated() {
            for file in &node.writes {
                writers.entry(file.into()).or_default().push(id);
            }
        }
        Self { nodes, writers }
    }

    pub fn writers(&self, file: &Path) -> &[UnitId] {
        self.writers
            .get(file.as_os_str())
            .map_or(&[], Vec::as_slice)
    }

    pub fn has_several_writers(&self, file: &Path) -> bool {
        self.writers(file).len() > 1
    }
}

impl CompileNode {
    /// The module files that it reads from other compiles, each with its writer.
    pub fn built_reads(&self) -> impl Iterator<Item = (&Path, UnitId)> {
        (self.reads.iter()).filter_map(|read| Some((&*read.file, read.writer?)))
    }

    pub fn outside_reads(&self) -> impl Iterator<Item = &Path> {
        let outside = self.reads.iter().filter(|read| read.writer.is_none());
        outside.map(|read| &*read.file)
    }

    /// The files that it reads and no compile writes. The source comes first.
    pub fn leaves(&self) -> impl Iterator<Item = &Path> {
        let texts = [&self.source].into_iter().chain(&self.includes);
        texts.map(PathBuf::as_path).chain(self.outside_reads())
    }

    /// Every file that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.leaves()
            .chain(self.built_reads().map(|(file, _)| file))
    }
}
