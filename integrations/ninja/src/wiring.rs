//! Which source provides modules to which, as far as `amendment` needs to know it.

use crate::{premises::digest_of_scans, state};
use fortmod_project::{project::Project, settings::Settings, steps::Steps};
use fortmod_scanner::{
    Digest, Result, files,
    modules::graph::{Graph, Origin, Scope, ScopeId, UnitId, smods::Smods},
    source::SourceScan,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const FILE: &str = "wiring-2";
/// Apart, as no amendment changes it.
const SMODS_FILE: &str = "smods-1";

#[derive(Serialize, Deserialize)]
pub struct Wiring {
    pub modules_first: bool,
    /// Each with its module folder, and the scopes that it sees.
    scopes: Vec<(String, Vec<usize>)>,
    /// In the order of the premises' sources.
    pub nodes: Vec<Node>,
}

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub scope: usize,
    pub object: String,
    /// On any target.
    pub provides: Vec<String>,
    /// The nodes whose modules it uses.
    pub providers: Vec<u32>,
    /// As `digest_of_frame` gives it.
    pub frame: Digest,
}

/// Equal for two versions of a source that differ only in the modules that they use.
pub fn digest_of_frame(scans: &[Arc<SourceScan>]) -> Digest {
    digest_of_scans(scans, |scan| scan.without_uses().digest_without_places())
}

/// The inputs of such a reader depend on the uses of its provider too.
pub fn has_reader_of_hosts_file(graph: &Graph) -> bool {
    let mut edges = graph.edges.iter().flatten();
    edges.any(|edge| matches!(edge.origin, Origin::Project { own_variant, .. } if !own_variant))
}

/// `number` gives the node of each of the graph's units.
pub fn providers(graph: &Graph, id: UnitId, number: impl Fn(UnitId) -> usize) -> Vec<u32> {
    let mut providers = Vec::from_iter(graph.dependencies(id).map(|unit| number(unit) as u32));
    providers.sort_unstable();
    providers.dedup();
    providers
}

pub fn save_smods(settings: &Settings, smods: &Smods) -> Result<()> {
    state::save(&settings.state_file(SMODS_FILE), smods)
}

pub fn load_smods(settings: &Settings) -> Option<Smods> {
    state::load(&settings.state_file(SMODS_FILE))
}

impl Wiring {
    /// None if a change of one source's uses can reach beyond that source's own edges.
    pub fn of(project: &Project, steps: &Steps, modules_first: bool) -> Option<Self> {
        let (settings, graph) = (&project.settings, &project.graph);
        if project.depends_on_uses || has_reader_of_hosts_file(graph) {
            return None;
        }
        let nodes = steps.fortran.raw.par_iter().map(|step| {
            let unit = &graph.units[step.unit];
            let provided = unit.scans.iter().flat_map(|scan| &scan.provides);
            let mut provides = Vec::from_iter(provided.map(|module| module.name.to_string()));
            provides.dedup();
            Node {
                scope: unit.scope.index(),
                object: settings.name_of(&step.object),
                provides,
                providers: providers(graph, step.unit, UnitId::index),
                frame: digest_of_frame(&unit.scans),
            }
        });
        let scope = |scope: &Scope| {
            let sees = scope.sees.iter().map(|seen| seen.index());
            (settings.name_of(&scope.module_folder), sees.collect())
        };
        Some(Self {
            modules_first,
            scopes: graph.scopes.iter().map(scope).collect(),
            nodes: nodes.collect(),
        })
    }

    pub fn load(settings: &Settings) -> Option<Self> {
        state::load(&settings.state_file(FILE))
    }

    pub fn save(wiring: Option<Self>, settings: &Settings) -> Result<()> {
        let path = settings.state_file(FILE);
        wiring.map_or_else(|| files::remove(&path), |own| state::save(&path, &own))
    }

    /// Without their names, which only messages show.
    pub fn scopes(&self, settings: &Settings) -> Vec<Scope> {
        let scope = |(folder, sees): &(String, Vec<usize>)| Scope {
            name: String::new(),
            module_folder: settings.build.join(folder),
            sees: sees.iter().copied().map(ScopeId::new).collect(),
        };
        self.scopes.iter().map(scope).collect()
    }

    /// The nodes that provide a module for which `is_wanted` holds.
    pub fn providing(&self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = usize> {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter_map(move |(index, node)| {
            let mut names = node.provides.iter();
            names.any(|name| is_wanted(name)).then_some(index)
        })
    }

    pub fn is_in_cycle(&self, start: usize) -> bool {
        let mut is_seen = vec![false; self.nodes.len()];
        let mut pending = self.nodes[start].providers.clone();
        while let Some(index) = pending.pop().map(|index| index as usize) {
            if is_seen.get(index) == Some(&false) {
                is_seen[index] = true;
                pending.extend(&self.nodes[index].providers);
            }
        }
        is_seen[start]
    }
}
