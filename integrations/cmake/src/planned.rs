//! A CMake build's graph, with the plan of each compile.

use crate::{
    description::{Description, Imported, Source},
    tree::{PlanFolder, Tree, first_pass_stamp},
};
use fortmod_compile::Expected;
use fortmod_graph::{
    BuildGraph, CompileNode, CompilePlan, Preprocessing, ResolvedBuild, expectations::Expectations,
    file_digests::FileDigests, scans::ScanInputs,
};
use fortmod_scanner::{
    Digest,
    modules::graph::{Context, UnitId},
    source::Footprint,
};
use rayon::prelude::*;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

/// One source's part of the graph, by the description's numbers.
pub struct Planned<'a> {
    pub target: usize,
    pub source: &'a Source,
    /// Empty for a source that could not be scanned, which has no unit.
    pub node: &'a CompileNode,
    pub unit: Option<UnitId>,
    pub plan: CompilePlan,
}

/// The whole build, as planned.
pub struct Plan<'a> {
    pub tree: &'a Tree,
    pub folder: &'a PlanFolder,
    pub description: &'a Description,
    pub graph: &'a BuildGraph,
    pub build: &'a ResolvedBuild,
    pub scan_inputs: ScanInputs,
    /// The graph's nodes come first, in their order.
    pub sources: Vec<Planned<'a>>,
}

static UNSCANNED: LazyLock<CompileNode> = LazyLock::new(CompileNode::default);

impl<'a> Plan<'a> {
    /// Fills in `sources`.
    pub fn add_sources(&mut self, imported: &Imported, digests: &FileDigests) {
        let Self {
            description,
            graph,
            build,
            folder,
            ..
        } = *self;
        let unplanned = |(target, at): (usize, usize)| {
            let source = &description.targets[target].sources[at];
            let plan = CompilePlan {
                inputs: digests.of(&source.path),
                stage: folder.stage(description.targets[target].stage).0,
                ..CompilePlan::default()
            };
            Planned {
                target,
                source,
                node: &UNSCANNED,
                unit: None,
                plan,
            }
        };
        let mut compilers = HashMap::new();
        for unit in &build.graph.units {
            let Context {
                toolchain,
                args,
                options,
                ..
            } = &*unit.context;
            let known = compilers.entry(Arc::as_ptr(&unit.context).addr());
            known.or_insert_with(|| Digest::of_value(&(toolchain.digest(), args, options)));
        }
        let expectations = Expectations {
            build,
            graph,
            libraries: &imported.libraries,
            compiles: &imported.compiles,
            lock: &Description::path(folder),
        };
        let planned = |id: UnitId| {
            let (unit, origin, node) = (
                &build.graph.units[id],
                &build.imported[id],
                &graph.nodes[id],
            );
            let planned = unplanned(imported.places[origin.compile]);
            let compiler = compilers[&Arc::as_ptr(&unit.context).addr()];
            let flag = unit.context.toolchain.family.conventions().preprocess_flag;
            let plan = CompilePlan {
                expected: Expected {
                    has_restat: description.is_for_ninja,
                    ..expectations.of(id)
                },
                inputs: Some(Digest::of_value(&(compiler, digests.of_all(node.leaves())))),
                footprint: Some(Footprint::of(unit.scans.iter().map(|scan| &**scan))),
                preprocessing: (origin.preprocessing != Preprocessing::AsGiven)
                    .then(|| (flag.into(), origin.preprocessing)),
                is_split: description.flag_sets[planned.source.flags].has_first_pass
                    && !node.writes.is_empty(),
                fault: expectations.fault(id).map(|fault| fault.to_string()),
                ..planned.plan
            };
            Planned {
                node,
                unit: Some(id),
                plan,
                ..planned
            }
        };
        let ids = (0..graph.nodes.len()).into_par_iter().map(UnitId::new);
        self.sources = ids.map(planned).collect();
        // The compile step runs into the same obstacle, and reports it if that source is built.
        let unscanned = build
            .unscanned
            .iter()
            .map(|(compile, _)| imported.places[*compile]);
        let unreadable = imported.unreadable.iter().map(|(place, _)| *place);
        self.sources
            .extend(unscanned.chain(unreadable).map(unplanned));
    }

    pub fn writer(&self, unit: UnitId) -> &Planned<'a> {
        &self.sources[unit.index()]
    }

    pub fn stage_of(&self, planned: &Planned) -> usize {
        self.description.targets[planned.target].stage
    }

    /// Whether `writer` is planned with `user`, or before its stage starts.
    pub fn is_in_order(&self, writer: &Planned, user: &Planned) -> bool {
        let (first, second) = (self.stage_of(writer), self.stage_of(user));
        first == second || self.description.stages[second].contains(&first)
    }
}

impl Planned<'_> {
    /// The output by which the build tool knows the step that writes the module files.
    pub fn writing_step(&self) -> PathBuf {
        if self.plan.is_split {
            first_pass_stamp(&self.source.object)
        } else {
            self.source.object.clone()
        }
    }

    /// The name in the module folder of a file that it writes.
    pub fn name_of<'p>(&self, file: &'p Path) -> &'p Path {
        let own = self.plan.expected.libraries.first();
        own.and_then(|own| file.strip_prefix(&own.published).ok())
            .unwrap_or(file)
    }

    /// Its own link to a file that it writes.
    pub fn kept(&self, file: &Path) -> PathBuf {
        let own = self.plan.expected.libraries.first();
        own.map_or(file.into(), |own| own.kept_file(self.name_of(file)))
    }
}
