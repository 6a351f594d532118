//! How far a change of an interface reaches.

use super::{Subject, all_edges};
use fortmod_scanner::{
    IndexVec,
    modules::graph::{Graph, UnitId},
};
use serde::Serialize;
use std::collections::BTreeSet;

/// The files that an interface change recompiles, beside the changed ones.
#[derive(Serialize)]
pub struct Rebuilds {
    /// Those that name one of the modules.
    pub direct: usize,
    /// With those that it reaches through other modules.
    pub at_most: usize,
    /// How many files the project has.
    pub of: usize,
}

pub fn count(graph: &Graph, subject: &Subject) -> Rebuilds {
    let mut users: IndexVec<UnitId, _> = graph.units.iter().map(|_| Vec::new()).collect();
    let (mut direct, mut pending) = (BTreeSet::new(), Vec::new());
    let changed: BTreeSet<_> = subject.units.iter().copied().collect();
    for (user, edge) in all_edges(graph) {
        let provider = edge.origin.provider();
        provider.inspect(|provider| users[*provider].push(user));
        let is_direct = match &subject.module {
            Some(module) => graph.required(user, edge).name == *module,
            None => provider.is_some_and(|provider| changed.contains(&provider)),
        };
        direct.extend(is_direct.then_some(user));
    }
    pending.extend(&direct);
    // Another module of the same file may pass the change on.
    pending.extend(changed.iter().filter(|id| {
        graph.units[**id]
            .scans
            .iter()
            .any(|s| s.uses_own_modules && s.provides.len() > 1)
    }));
    let mut reached = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(&users[id]);
        }
    }
    Rebuilds {
        direct: direct.difference(&changed).count(),
        at_most: reached.difference(&changed).count(),
        of: graph.units.len(),
    }
}
