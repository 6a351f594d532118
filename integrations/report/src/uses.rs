//! Which compiles read which modules, and so how far a module's change reaches.

use fixedbitset::FixedBitSet;
use fortmod_scanner::{ModuleName, modules::graph::Graph};
use rustc_hash::FxHashMap;

/// Units are numbered as in the graph, and modules by their place in `modules`.
pub struct Uses {
    /// Each comes after those that it uses.
    pub modules: Vec<ProvidedModule>,
    /// For each unit.
    pub provided: Vec<Vec<usize>>,
    pub used: Vec<Vec<usize>>,
}

/// A module or submodule, as one compile writes it.
pub struct ProvidedModule {
    pub name: ModuleName,
    pub unit: usize,
    /// The other units that name it.
    pub users: Vec<usize>,
    /// Those among them that hold one of its submodules.
    pub children: Vec<usize>,
}

impl Uses {
    pub fn new(graph: &Graph) -> Self {
        let empty = || vec![Vec::new(); graph.units.len()];
        let mut uses = Self {
            modules: Vec::new(),
            provided: empty(),
            used: empty(),
        };
        let mut ids = FxHashMap::default();
        for &id in &graph.order {
            let unit = id.index();
            for provided in graph.units[id].scans.iter().flat_map(|scan| &scan.provides) {
                ids.entry((id, &provided.name)).or_insert_with(|| {
                    uses.provided[unit].push(uses.modules.len());
                    uses.modules.push(ProvidedModule {
                        name: provided.name.clone(),
                        unit,
                        users: Vec::new(),
                        children: Vec::new(),
                    });
                    uses.modules.len() - 1
                });
            }
            for edge in &graph.edges[id] {
                let required = graph.required(id, edge);
                let provider = edge.origin.provider().filter(|provider| *provider != id);
                let Some(&used) =
                    provider.and_then(|provider| ids.get(&(provider, &required.name)))
                else {
                    continue;
                };
                let module = &mut uses.modules[used];
                if module.users.last() != Some(&unit) {
                    module.users.push(unit);
                    uses.used[unit].push(used);
                }
                module.children.extend(required.as_parent.then_some(unit));
            }
        }
        uses
    }

    /// The units whose modules `unit` names.
    pub fn needs(&self, unit: usize) -> impl Iterator<Item = usize> {
        self.used[unit].iter().map(|id| self.modules[*id].unit)
    }

    /// For each module, the units that a change of its interface can rebuild. Any module of a user
    /// may pass the change on.
    pub fn rebuilds(&self, graph: &Graph) -> Vec<FixedBitSet> {
        let mut all = vec![FixedBitSet::new(); self.modules.len()];
        for (id, module) in self.modules.iter().enumerate().rev() {
            let mut reach = FixedBitSet::with_capacity(self.used.len());
            let feeds_siblings = graph.units[module.unit]
                .scans
                .iter()
                .any(|scan| scan.uses_own_modules);
            for &user in module
                .users
                .iter()
                .chain(feeds_siblings.then_some(&module.unit))
            {
                // A unit that is reached has brought all that it reaches.
                if !reach.put(user) {
                    self.provided[user]
                        .iter()
                        .filter(|next| **next > id)
                        .for_each(|next| reach.union_with(&all[*next]));
                }
            }
            reach.insert(module.unit);
            all[id] = reach;
        }
        all
    }
}
