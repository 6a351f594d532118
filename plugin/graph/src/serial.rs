//! Imports a build that says only in which order its compiles run, as a Makefile does. Each user gets
//! the module that it would find at its turn.

use crate::{
    graph::{BuildGraph, CompileNode, Read},
    module_use::ModuleUse,
};
use fortmod_scanner::{listings::Listings, modules::graph::UnitId};
use rustc_hash::FxHashMap;
use std::path::PathBuf;

pub struct SerialCompile<'a> {
    /// Its turn in a serial build. The compiles of one step have the same.
    pub turn: usize,
    /// It may be a guess, as from the template of a source that is still to be generated.
    pub usage: &'a ModuleUse,
    pub reach: Reach,
}

/// Which users a compile's modules may serve.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// It only repeats another compile.
    Nobody,
    /// Those that search its module folder.
    SearchPath,
    /// Also those for which some step may copy the file.
    Anybody,
}

struct Resolver<'a> {
    compiles: &'a [SerialCompile<'a>],
    /// By the name of the module file.
    writers: FxHashMap<&'a str, Vec<usize>>,
    moves_modules: bool,
    listings: Listings,
}

impl BuildGraph {
    /// `compiles` are sorted by their turns. With `moves_modules`, some step moves or copies module
    /// files. A node has only the host's files, which stand for their variants.
    pub fn in_serial_order(compiles: &[SerialCompile], moves_modules: bool) -> Self {
        let mut writers = FxHashMap::<_, Vec<_>>::default();
        for (index, compile) in compiles.iter().enumerate() {
            for file in compile
                .usage
                .writes
                .iter()
                .filter(|_| compile.reach != Reach::Nobody)
            {
                writers.entry(file.as_str()).or_default().push(index);
            }
        }
        let resolver = Resolver {
            compiles,
            writers,
            moves_modules,
            listings: Listings::default(),
        };
        Self::new(compiles.iter().map(|user| resolver.node(user)).collect())
    }
}

impl Resolver<'_> {
    fn node(&self, user: &SerialCompile) -> CompileNode {
        let usage = user.usage;
        let mut node = CompileNode {
            source: usage.source.clone(),
            includes: usage.includes.iter().cloned().collect(),
            writes: usage
                .written_paths()
                .filter(|_| user.reach != Reach::Nobody)
                .collect(),
            reads: Vec::new(),
            is_complete: usage.missing_includes.is_empty(),
        };
        let mut add = |file: PathBuf, writer: Option<usize>| {
            node.reads.push(Read {
                file: file.into(),
                writer: writer.map(UnitId::new),
            });
        };
        for (name, read) in &usage.reads {
            let (writer, found) = (
                self.writer(user, name),
                usage.find_with(name, &self.listings),
            );
            node.is_complete &= writer.is_some() || found.is_some() || read.is_intrinsic;
            let written = writer.map(|writer| self.compiles[writer].usage.module_folder.join(name));
            // A step may have moved or copied the module since it was written.
            let elsewhere = found.filter(|found| Some(found) != written.as_ref());
            written.into_iter().for_each(|file| add(file, writer));
            elsewhere.into_iter().for_each(|file| add(file, None));
        }
        for file in &usage.passed_on {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            if self.writer(user, &name).is_none() {
                add(file.clone(), None);
            }
        }
        node
    }

    /// Follows the compiler's search, as if every module had been written already.
    fn writer(&self, user: &SerialCompile, name: &str) -> Option<usize> {
        let candidates = self.writers.get(name)?.iter().copied();
        // The last one before the user, or else the first.
        let nearest = |is_fit: &dyn Fn(&SerialCompile) -> bool| {
            let mut fit = candidates.clone().filter(|it| is_fit(&self.compiles[*it]));
            let earlier = fit.clone().rfind(|it| self.compiles[*it].turn <= user.turn);
            earlier.or_else(|| fit.next())
        };
        let mut is_elsewhere = false;
        for folder in &user.usage.search_path {
            if let Some(writer) = nearest(&|writer| writer.usage.module_folder == *folder) {
                return Some(writer);
            }
            let is_there = self.listings.is_file(folder, name.as_ref());
            is_elsewhere |= is_there;
            // In a folder that no flag names it may be left over, which the compile step checks.
            if is_there && (self.moves_modules || !user.usage.searches_unasked(folder)) {
                break;
            }
        }
        // No writer is on the search path. What is found there may be a copy that a step makes.
        let may_be_copy = !is_elsewhere || self.moves_modules;
        nearest(&|writer| may_be_copy && writer.reach == Reach::Anybody)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::module_use::Use;

    #[test]
    fn a_user_gets_the_last_writer_before_it_on_its_search_path() {
        let writing = |folder: &str| ModuleUse {
            module_folder: folder.into(),
            writes: ["k.mod".into()].into(),
            ..ModuleUse::default()
        };
        let user = ModuleUse {
            search_path: vec!["/none/a".into()],
            reads: [(
                "k.mod".into(),
                Use {
                    is_intrinsic: false,
                    at: None,
                },
            )]
            .into(),
            ..ModuleUse::default()
        };
        let (here, there) = (writing("/none/a"), writing("/none/b"));
        let order = [&user, &here, &here, &there, &user, &here]
            .into_iter()
            .enumerate();
        let compiles = order.map(|(turn, usage)| SerialCompile {
            turn,
            usage,
            reach: Reach::Anybody,
        });
        let graph = BuildGraph::in_serial_order(&Vec::from_iter(compiles), false);
        let writers = [0, 4].map(|user| graph.nodes.raw[user].reads[0].writer.unwrap().index());
        assert_eq!(writers, [1, 2]);
        assert_eq!(graph.writers("/none/a/k.mod".as_ref()).len(), 3);
    }
}
