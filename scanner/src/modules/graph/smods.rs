//! Which of a graph's modules get a `.smod` beside their `.mod`.

use super::{Graph, Origin, UnitId};
use crate::{
    IndexVec, ModuleName,
    modules::smod::{SmodPredictor, SmodTriggers},
    source::Exports,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use std::{cell::OnceCell, path::Path, sync::Arc};

#[derive(Default)]
pub struct Smods {
    /// The modules that get one, by their units.
    writers: FxHashMap<UnitId, Vec<ModuleName>>,
}

type Visible<'a> = FxHashMap<&'a ModuleName, Arc<SmodTriggers>>;

/// What one prediction has found so far.
struct Prediction<'a> {
    graph: &'a Graph,
    smods: Smods,
    predictor: SmodPredictor,
    in_project: FxHashMap<(UnitId, &'a ModuleName), Arc<SmodTriggers>>,
    outside: FxHashMap<&'a Path, Arc<SmodTriggers>>,
    read_ahead: FxHashMap<UnitId, Vec<Exports>>,
}

impl Smods {
    pub fn predict(graph: &Graph) -> Self {
        Prediction::new(graph).run()
    }

    pub fn has(&self, id: UnitId, module: &ModuleName) -> bool {
        let modules = self.writers.get(&id);
        modules.is_some_and(|own| own.contains(module))
    }
}

impl<'a> Prediction<'a> {
    fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            smods: Smods::default(),
            predictor: SmodPredictor::default(),
            in_project: FxHashMap::default(),
            outside: FxHashMap::default(),
            read_ahead: FxHashMap::default(),
        }
    }

    fn run(mut self) -> Smods {
        let graph = self.graph;
        let provides = |id: UnitId| &graph.units[id].scans[0].provides;
        let may_write = |id: &UnitId| {
            let conventions = graph.units[*id].context.toolchain.family.conventions();
            conventions.ancestor_writes_smod && !provides(*id).is_empty()
        };
        let declares =
            |id: &UnitId| (provides(*id).iter()).any(|module| module.declares_separate_procedure);
        let mut order = Vec::from_iter(graph.order.iter().copied().filter(may_write));
        self.read_at_once(order.iter().copied().filter(declares).collect());
        // No unit needs another of the same depth, so their sources can be read together.
        let depths = depths(graph);
        order.sort_by_key(|id| depths[*id]);
        for level in order.chunk_by(|a, b| depths[*a] == depths[*b]) {
            let level = Vec::from_iter(level.iter().map(|&id| (id, self.imported(id))));
            let importers = level.iter().filter(|(id, visible)| {
                let mut uses = provides(*id).iter().flat_map(|module| &module.uses);
                !declares(id)
                    && uses.any(|name| visible.get(name).is_some_and(|own| own.has_names()))
            });
            self.read_at_once(importers.map(|(id, _)| *id).collect());
            for (id, visible) in level {
                self.predict(id, visible);
            }
        }
        self.smods
    }

    fn read_at_once(&mut self, units: Vec<UnitId>) {
        if units.len() > 1 {
            let read = |id| (id, read_exports(self.graph, id));
            let exports: Vec<_> = units.into_par_iter().with_max_len(1).map(read).collect();
            self.read_ahead.extend(exports);
        }
    }

    /// The triggers of what the unit uses.
    fn imported(&mut self, id: UnitId) -> Visible<'a> {
        let mut visible = Visible::default();
        for edge in self.graph.edges[id]
            .iter()
            .filter(|edge| edge.target() == 0)
        {
            let name = &self.graph.required(id, edge).name;
            let triggers = match &edge.origin {
                Origin::Project { provider, .. } => self.in_project.get(&(*provider, name)),
                Origin::Outside(found) => {
                    Some(&*self.outside.entry(&found.path).or_insert_with(|| {
                        let contents = std::fs::read(&found.path).unwrap_or_default();
                        self.predictor.of_module_file(&contents).into()
                    }))
                }
                Origin::Intrinsic | Origin::Missing => None,
            };
            visible.extend(triggers.map(|triggers| (name, triggers.clone())));
        }
        visible
    }

    fn predict(&mut self, id: UnitId, mut visible: Visible<'a>) {
        let (graph, exports) = (self.graph, OnceCell::new());
        let mut read_ahead = self.read_ahead.remove(&id);
        for (index, module) in graph.units[id].scans[0].provides.iter().enumerate() {
            let read = || read_ahead.take().unwrap_or_else(|| read_exports(graph, id));
            let triggers = self.predictor.of_module(
                module,
                |name| visible.get(name).cloned(),
                || exports.get_or_init(read).get(index),
            );
            if triggers.writes_smod {
                visible.insert(&module.name, self.enter(id, &module.name, triggers));
            }
        }
    }

    fn enter(
        &mut self,
        id: UnitId,
        module: &'a ModuleName,
        triggers: SmodTriggers,
    ) -> Arc<SmodTriggers> {
        let modules = self.smods.writers.entry(id).or_default();
        modules.push(module.clone());
        let triggers = Arc::new(triggers);
        self.in_project.insert((id, module), triggers.clone());
        triggers
    }
}

fn read_exports(graph: &Graph, id: UnitId) -> Vec<Exports> {
    let unit = &graph.units[id];
    let exports = unit.context.scanner.exports(&unit.source);
    exports.unwrap_or_default()
}

/// The length of the longest chain of providers below each unit.
fn depths(graph: &Graph) -> IndexVec<UnitId, usize> {
    let mut depths = IndexVec::from_vec(vec![0; graph.units.len()]);
    for &id in &graph.order {
        let below = graph.dependencies(id).map(|provider| depths[provider] + 1);
        depths[id] = below.max().unwrap_or(0);
    }
    depths
}
