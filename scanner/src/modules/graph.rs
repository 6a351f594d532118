//! Who provides what to whom, per module scope and target.

pub mod artifacts;
pub mod faults;

use crate::{
    CompilerArgs, IndexVec, ModuleName, Options, Result, Target, Toolchain,
    modules::lookup::{Found, SearchPath},
    source::{Nature, Required, Scanner, SourceScan},
};
use std::{collections::HashMap, path::PathBuf, sync::Arc};

/// A compiler with one set of flags.
pub struct Context {
    pub toolchain: Arc<Toolchain>,
    /// Without the build's own module folders, so that a stale file there is never found.
    pub args: CompilerArgs,
    pub options: Options,
    pub scanner: Scanner,
}

impl Context {
    pub fn new(toolchain: Arc<Toolchain>, args: CompilerArgs, options: Options) -> Result<Self> {
        Ok(Self {
            scanner: Scanner::new(&toolchain, &args)?,
            toolchain,
            args,
            options,
        })
    }
}

index_vec::define_index_type! {
    /// Indexes `Graph::units`.
    pub struct UnitId = usize;
    DISPLAY_FORMAT = "{}";
}

index_vec::define_index_type! {
    /// Indexes `Graph::scopes`.
    pub struct ScopeId = usize;
    DISPLAY_FORMAT = "{}";
}

/// One compile of one source, for all its targets.
pub struct Unit {
    /// Absolute.
    pub source: PathBuf,
    pub scope: ScopeId,
    pub context: Arc<Context>,
    /// One for each of the toolchain's targets.
    pub scans: Vec<Arc<SourceScan>>,
}

impl Unit {
    /// (index, target, scan), the host first.
    pub fn targets(&self) -> impl Iterator<Item = (usize, &Target, &SourceScan)> {
        let targets = self
            .context
            .toolchain
            .targets
            .iter()
            .zip(&self.scans)
            .enumerate();
        targets.map(|(index, (facts, scan))| (index, &facts.target, &**scan))
    }

    pub fn provides(&self, module: &ModuleName, target: &Target) -> bool {
        let on_target = self.targets().find(|(_, own, _)| own.name == target.name);
        on_target.is_some_and(|(_, _, scan)| scan.provides.iter().any(|p| p.name == *module))
    }
}

/// Sources whose modules share a folder, and so must differ in name.
pub struct Scope {
    pub name: String,
    /// Absolute.
    pub module_folder: PathBuf,
    /// The other scopes whose modules it may use, directly or not.
    pub sees: Vec<ScopeId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// `own_variant` is false where a device has to read the host's file.
    Project {
        provider: UnitId,
        own_variant: bool,
    },
    Outside(Box<Found>),
    Intrinsic,
    Missing,
}

/// One requirement of a unit on one target.
pub struct Edge {
    /// Indexes the unit's targets.
    pub target: usize,
    /// Indexes that target's `requires`.
    pub requirement: usize,
    pub origin: Origin,
}

pub struct Graph {
    pub scopes: IndexVec<ScopeId, Scope>,
    pub units: IndexVec<UnitId, Unit>,
    pub edges: IndexVec<UnitId, Vec<Edge>>,
    /// Providers come before their users, unless there is a cycle.
    pub order: Vec<UnitId>,
    /// The units of a cycle, each of which needs the next.
    pub cycle: Vec<UnitId>,
    providers: HashMap<ModuleName, Vec<UnitId>>,
}

impl Graph {
    pub fn new(scopes: Vec<Scope>, units: Vec<Unit>) -> Result<Self> {
        let (scopes, units) = (IndexVec::from_vec(scopes), IndexVec::from_vec(units));
        let mut providers = HashMap::<ModuleName, Vec<UnitId>>::new();
        for (id, unit) in units.iter_enumerated() {
            for provided in unit.scans.iter().flat_map(|scan| &scan.provides) {
                let list = providers.entry(provided.name.clone()).or_default();
                if list.last() != Some(&id) {
                    list.push(id);
                }
            }
        }
        let mut graph = Self {
            scopes,
            units,
            edges: IndexVec::new(),
            order: Vec::new(),
            cycle: Vec::new(),
            providers,
        };
        graph.edges = graph
            .units
            .iter()
            .map(|unit| graph.edges_of(unit))
            .collect::<Result<_>>()?;
        graph.sort();
        Ok(graph)
    }

    /// Every unit that provides `module` on some target, in any scope.
    pub fn providers(&self, module: &ModuleName) -> &[UnitId] {
        self.providers.get(module).map_or(&[], Vec::as_slice)
    }

    pub fn modules(&self) -> impl Iterator<Item = &ModuleName> {
        self.providers.keys()
    }

    pub fn required(&self, user: UnitId, edge: &Edge) -> &Required {
        &self.units[user].scans[edge.target].requires[edge.requirement]
    }

    pub fn target(&self, user: UnitId, edge: &Edge) -> &Target {
        &self.units[user].context.toolchain.targets[edge.target].target
    }

    /// The units whose modules `user` names. One may come more than once.
    pub fn dependencies(&self, user: UnitId) -> impl Iterator<Item = UnitId> {
        self.edges[user]
            .iter()
            .filter_map(|edge| edge.origin.provider())
    }

    /// The provider that a source in `scope` gets. Its own scope comes first.
    pub fn resolve(&self, scope: ScopeId, module: &ModuleName, target: &Target) -> Option<Origin> {
        let providers = self.providers(module);
        [scope]
            .iter()
            .chain(&self.scopes[scope].sees)
            .find_map(|scope| {
                let in_scope = || {
                    providers
                        .iter()
                        .copied()
                        .filter(|id| self.units[*id].scope == *scope)
                };
                let on_host = |id: &UnitId| {
                    self.units[*id].scans[0]
                        .provides
                        .iter()
                        .any(|p| p.name == *module)
                };
                let has_variant = |id: &UnitId| {
                    let unit = &self.units[*id];
                    let is_kept =
                        target.is_host() || unit.context.options.layout != crate::Layout::Shared;
                    is_kept && unit.provides(module, target)
                };
                match in_scope().find(has_variant) {
                    Some(provider) => Some(Origin::Project {
                        provider,
                        own_variant: true,
                    }),
                    None => Some(Origin::Project {
                        provider: in_scope().find(on_host)?,
                        own_variant: false,
                    }),
                }
            })
    }

    /// Where the compiler would look, but for the build's own module folders.
    pub fn outside_search_path(&self, unit: &Unit, target: usize) -> Result<SearchPath> {
        let Context {
            toolchain, args, ..
        } = &*unit.context;
        let mut search = SearchPath::new(args, &toolchain.targets[target], &unit.source)?;
        search
            .folders
            .retain(|folder| self.scopes.iter().all(|s| s.module_folder != *folder));
        Ok(search)
    }

    fn edges_of(&self, unit: &Unit) -> Result<Vec<Edge>> {
        let mut edges = Vec::new();
        for (index, target, scan) in unit.targets() {
            for (requirement, required) in scan.requires.iter().enumerate() {
                let origin = self.origin(unit, index, target, required)?;
                edges.push(Edge {
                    target: index,
                    requirement,
                    origin,
                });
            }
        }
        edges.shrink_to_fit();
        Ok(edges)
    }

    fn origin(
        &self,
        unit: &Unit,
        index: usize,
        target: &Target,
        required: &Required,
    ) -> Result<Origin> {
        if required.nature == Nature::Intrinsic {
            return Ok(Origin::Intrinsic);
        }
        if let Some(origin) = self.resolve(unit.scope, &required.name, target) {
            return Ok(origin);
        }
        let file = required.file(unit.context.toolchain.naming());
        if let Some(found) = self.outside_search_path(unit, index)?.find(&file, target)? {
            return Ok(Origin::Outside(Box::new(found)));
        }
        let is_intrinsic = required.nature == Nature::Unspecified
            && unit.context.scanner.is_intrinsic(&required.name, index);
        Ok(if is_intrinsic {
            Origin::Intrinsic
        } else {
            Origin::Missing
        })
    }

    /// Depth first with a stack of its own, as chains of modules can be very deep.
    fn sort(&mut self) {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            New,
            Open,
            Done,
        }
        let mut visits = index_vec::index_vec![Visit::New; self.units.len()];
        let mut stack: Vec<(UnitId, usize)> = Vec::new();
        for root in self.units.indices() {
            if visits[root] == Visit::New {
                stack.push((root, 0));
            }
            while let Some((unit, next_edge)) = stack.last_mut() {
                visits[*unit] = Visit::Open;
                let Some(edge) = self.edges[*unit].get(*next_edge) else {
                    visits[*unit] = Visit::Done;
                    self.order.push(*unit);
                    stack.pop();
                    continue;
                };
                *next_edge += 1;
                match edge
                    .origin
                    .provider()
                    .map(|provider| (provider, visits[provider]))
                {
                    Some((provider, Visit::New)) => stack.push((provider, 0)),
                    Some((provider, Visit::Open)) if self.cycle.is_empty() => {
                        let path = stack.iter().map(|(unit, _)| *unit);
                        self.cycle = path.skip_while(|unit| *unit != provider).collect();
                    }
                    _ => {}
                }
            }
        }
    }
}

impl Origin {
    pub fn provider(&self) -> Option<UnitId> {
        match self {
            Self::Project { provider, .. } => Some(*provider),
            _ => None,
        }
    }
}
