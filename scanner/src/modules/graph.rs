//! Who provides what to whom, per module scope and target.

pub mod artifacts;
pub mod faults;
pub mod smods;

use crate::{
    CompilerArgs, IndexVec, Layout, ModuleName, Options, Result, Target, Toolchain,
    listings::Listings,
    modules::lookup::{Found, SearchPath},
    paths,
    source::{Nature, Required, Scanner, SourceScan},
    toolchain::family::SearchStep,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    collections::{BTreeSet, hash_map::Entry},
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
};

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

    /// The layout in force.
    pub fn layout(&self) -> Layout {
        self.toolchain.family.layout(self.options.layout)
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

/// The context's address, the index of the target, and the source's folder if that is searched.
pub type SearchKey<'a> = (usize, usize, Option<&'a OsStr>);

impl Unit {
    /// Where the compiler looks for modules before any folder that a flag names.
    pub fn folders_before_flags(&self) -> Vec<&Path> {
        let Context {
            toolchain, args, ..
        } = &*self.context;
        (toolchain.family).folders_before_flags(&args.working_folder, &self.source, None)
    }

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

    /// The other files that it includes, on any target.
    pub fn includes(&self) -> BTreeSet<&PathBuf> {
        let all = self.scans.iter().flat_map(|scan| &scan.includes);
        all.filter(|path| **path != self.source).collect()
    }

    /// Equal for two units that look for modules outside the build in the same folders.
    pub fn search_key(&self, target: usize) -> SearchKey<'_> {
        let search = self.context.toolchain.family.conventions().module_search;
        let folder = self
            .source
            .parent()
            .filter(|_| search.contains(&SearchStep::SourceFolder));
        (
            Arc::as_ptr(&self.context).addr(),
            target,
            folder.map(Path::as_os_str),
        )
    }

    pub fn provides(&self, module: &ModuleName, target: &Target) -> bool {
        let on_target = self.targets().find(|(_, own, _)| own.name == target.name);
        on_target.is_some_and(|(_, _, scan)| scan.provides.iter().any(|p| p.name == *module))
    }
}

/// Sources whose modules share a folder, and so must differ in name.
#[derive(Default)]
pub struct Scope {
    pub name: String,
    /// Absolute.
    pub module_folder: PathBuf,
    /// The other scopes whose modules it may use, directly or not.
    pub sees: Vec<ScopeId>,
    /// How many of those, from the end, it reaches by its search path alone. A file from outside the
    /// build that comes earlier on that path takes their place.
    pub unlinked: usize,
    /// Whether steps that are not in the graph may write module files into its folder too.
    pub shares_its_folder: bool,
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
    target: u32,
    /// Indexes that target's `requires`.
    requirement: u32,
    pub origin: Origin,
}

impl Edge {
    /// Indexes the unit's targets.
    pub fn target(&self) -> usize {
        self.target as usize
    }
}

pub struct Graph {
    pub scopes: IndexVec<ScopeId, Scope>,
    pub units: IndexVec<UnitId, Unit>,
    pub edges: IndexVec<UnitId, Vec<Edge>>,
    /// Providers come before their users, unless there is a cycle.
    pub order: Vec<UnitId>,
    /// The units of a cycle, each of which needs the next.
    pub cycle: Vec<UnitId>,
    providers: FxHashMap<ModuleName, Vec<UnitId>>,
    /// For each scope, the place of every scope that it sees in its search. Its own comes first.
    ranks: IndexVec<ScopeId, FxHashMap<ScopeId, usize>>,
    module_folders: FxHashSet<OsString>,
    listings: Arc<Listings>,
}

impl Graph {
    pub fn new(scopes: Vec<Scope>, units: Vec<Unit>) -> Result<Self> {
        let (scopes, units) = (IndexVec::from_vec(scopes), IndexVec::from_vec(units));
        let mut providers = FxHashMap::<ModuleName, Vec<UnitId>>::default();
        for (id, unit) in units.iter_enumerated() {
            for provided in unit.scans.iter().flat_map(|scan| &scan.provides) {
                let list = providers.entry(provided.name.clone()).or_default();
                if list.last() != Some(&id) {
                    list.push(id);
                }
            }
        }
        let ranks_of = |(id, scope): (ScopeId, &Scope)| {
            let searched = [&id].into_iter().chain(&scope.sees);
            searched
                .enumerate()
                .map(|(rank, seen)| (*seen, rank))
                .collect()
        };
        let mut graph = Self {
            ranks: scopes.iter_enumerated().map(ranks_of).collect(),
            module_folders: scopes
                .iter()
                .filter(|scope: &&Scope| !scope.shares_its_folder)
                .map(|scope| scope.module_folder.clone().into())
                .collect(),
            listings: Arc::default(),
            scopes,
            units,
            edges: IndexVec::new(),
            order: Vec::new(),
            cycle: Vec::new(),
            providers,
        };
        let mut outside = FxHashMap::default();
        let edges = graph
            .units
            .iter()
            .map(|unit| graph.edges_of(unit, &mut outside));
        graph.edges = edges.collect::<Result<_>>()?;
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
        &self.units[user].scans[edge.target()].requires[edge.requirement as usize]
    }

    pub fn target(&self, user: UnitId, edge: &Edge) -> &Target {
        &self.units[user].context.toolchain.targets[edge.target()].target
    }

    /// The units whose modules `user` names. One may come more than once.
    pub fn dependencies(&self, user: UnitId) -> impl Iterator<Item = UnitId> {
        self.edges[user]
            .iter()
            .filter_map(|edge| edge.origin.provider())
    }

    /// The provider that a source in `scope` gets. Its own scope comes first.
    pub fn resolve(&self, scope: ScopeId, module: &ModuleName, target: &Target) -> Option<Origin> {
        let candidate = |&id: &UnitId| {
            let unit = &self.units[id];
            let rank = self.ranks[scope].get(&unit.scope)?;
            // Where all targets agree, there is no need to look among the unit's modules.
            let has_it = |scan: &SourceScan| {
                unit.scans
                    .iter()
                    .all(|other| Arc::ptr_eq(other, &unit.scans[0]))
                    || scan.provides.iter().any(|each| each.name == *module)
            };
            let is_kept = target.is_host() || unit.context.layout() != Layout::Shared;
            let own_variant = is_kept
                && unit
                    .targets()
                    .any(|(_, own, scan)| own.name == target.name && has_it(scan));
            (own_variant || has_it(&unit.scans[0])).then_some((rank, !own_variant, id))
        };
        let (_, is_from_host, provider) =
            self.providers(module).iter().filter_map(candidate).min()?;
        Some(Origin::Project {
            provider,
            own_variant: !is_from_host,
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
            .retain(|folder| !self.module_folders.contains(folder.as_os_str()));
        Ok(search.sharing(&self.listings))
    }

    /// `outside` remembers the origins of the modules that the project does not provide.
    fn edges_of<'a>(
        &self,
        unit: &'a Unit,
        outside: &mut FxHashMap<(SearchKey<'a>, &'a ModuleName, Nature, bool), Origin>,
    ) -> Result<Vec<Edge>> {
        let mut edges = Vec::with_capacity(unit.scans.iter().map(|scan| scan.requires.len()).sum());
        for (index, target, scan) in unit.targets() {
            for (requirement, required) in scan.requires.iter().enumerate() {
                let origin = if required.nature == Nature::Intrinsic {
                    Origin::Intrinsic
                } else if let Some(origin) = self.resolve(unit.scope, &required.name, target)
                    && !self.is_outranked(unit, required, &origin)
                {
                    origin
                } else {
                    match outside.entry((
                        unit.search_key(index),
                        &required.name,
                        required.nature,
                        required.as_parent,
                    )) {
                        Entry::Occupied(known) => known.get().clone(),
                        Entry::Vacant(new) => new
                            .insert(self.origin_outside(unit, index, target, required)?)
                            .clone(),
                    }
                };
                edges.push(Edge {
                    target: index as u32,
                    requirement: requirement as u32,
                    origin,
                });
            }
        }
        Ok(edges)
    }

    fn is_outranked(&self, unit: &Unit, required: &Required, origin: &Origin) -> bool {
        let scope = &self.scopes[unit.scope];
        origin.provider().is_some_and(|provider| {
            self.ranks[unit.scope][&self.units[provider].scope] > scope.sees.len() - scope.unlinked
                && self.file_ahead_of(unit, required, provider).is_some()
        })
    }

    /// The file that the compiler finds before it comes to the module folder of `provider`.
    pub fn file_ahead_of(
        &self,
        user: &Unit,
        required: &Required,
        provider: UnitId,
    ) -> Option<PathBuf> {
        let Context {
            toolchain, args, ..
        } = &*user.context;
        let (host, own) = (
            &toolchain.targets[0],
            &self.scopes[self.units[provider].scope].module_folder,
        );
        let search = SearchPath::new(args, host, &user.source)
            .ok()?
            .sharing(&self.listings);
        let found = search
            .find(&required.file(toolchain.naming()), &host.target)
            .ok()??;
        if paths::same_file(&found.folder, own) {
            return None;
        }
        let mut earlier = search
            .folders
            .iter()
            .take_while(|folder| **folder != found.folder);
        (!earlier.any(|folder| paths::same_file(folder, own))).then_some(found.path)
    }

    fn origin_outside(
        &self,
        unit: &Unit,
        index: usize,
        target: &Target,
        required: &Required,
    ) -> Result<Origin> {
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
