//! The module files that each unit writes and reads.

use super::{Edge, Graph, Origin, SearchKey, UnitId};
use crate::{
    Digest, Layout, ModuleName, Result, Target,
    modules::{
        imports::Imports,
        prediction::predict,
        smod::{SmodPredictor, SmodTriggers},
    },
    source::{Nature, Required},
    toolchain::family::ModuleFormat,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    pub module: ModuleName,
    /// Relative to the module folder.
    pub path: String,
}

pub struct Artifacts<'a> {
    graph: &'a Graph,
    /// The modules that get a `.smod` beside their `.mod`.
    with_smod: FxHashSet<(UnitId, &'a ModuleName)>,
    /// The units whose declarations decided that, each with a digest of its `Scanner::exports`.
    declarations: FxHashMap<UnitId, Digest>,
    shared_paths: Mutex<FxHashMap<FileKey<'a>, Arc<Path>>>,
    /// What using a module from outside the project reads.
    outside_paths: Mutex<FxHashMap<OutsideKey<'a>, Vec<Arc<Path>>>>,
}

type OutsideKey<'a> = (SearchKey<'a>, &'a ModuleName, bool, Nature);

/// The provider, the module, whether it is required as a parent, and the target of the variant.
type FileKey<'a> = (UnitId, &'a ModuleName, bool, Option<&'a str>);

impl<'a> Artifacts<'a> {
    pub fn predict(graph: &'a Graph) -> Self {
        let writes_smod = |id: &&UnitId| {
            graph.units[**id]
                .context
                .toolchain
                .family
                .conventions()
                .ancestor_writes_smod
        };
        let order: Vec<_> = graph.order.iter().filter(writes_smod).copied().collect();
        let read_exports = |id: UnitId| {
            let unit = &graph.units[id];
            unit.context
                .scanner
                .exports(&unit.source)
                .unwrap_or_default()
        };
        let declares = |id: &UnitId| {
            graph.units[*id].scans[0]
                .provides
                .iter()
                .any(|module| module.declares_separate_procedure)
        };
        let declaring: Vec<_> = order.iter().copied().filter(declares).collect();
        let mut read_ahead: HashMap<_, _> = declaring
            .into_par_iter()
            .map(|id| (id, read_exports(id)))
            .collect();

        let mut predictor = SmodPredictor::default();
        let mut in_project = FxHashMap::<(UnitId, &ModuleName), Arc<SmodTriggers>>::default();
        let mut outside = FxHashMap::<&Path, Arc<SmodTriggers>>::default();
        let mut declarations = FxHashMap::default();
        for id in order {
            let provides = &graph.units[id].scans[0].provides;
            // The triggers of what the unit uses, and then of its own modules so far.
            let mut visible = FxHashMap::default();
            for edge in graph.edges[id]
                .iter()
                .filter(|edge| edge.target() == 0 && !provides.is_empty())
            {
                let name = &graph.required(id, edge).name;
                let triggers = match &edge.origin {
                    Origin::Project { provider, .. } => in_project.get(&(*provider, name)),
                    Origin::Outside(found) => {
                        Some(&*outside.entry(&found.path).or_insert_with(|| {
                            predictor
                                .of_module_file(&std::fs::read(&found.path).unwrap_or_default())
                                .into()
                        }))
                    }
                    Origin::Intrinsic | Origin::Missing => None,
                };
                visible.extend(triggers.map(|triggers| (name, triggers.clone())));
            }
            let exports = OnceCell::new();
            for (index, module) in provides.iter().enumerate() {
                let read = || read_ahead.remove(&id).unwrap_or_else(|| read_exports(id));
                let triggers = predictor.of_module(
                    module,
                    |name| visible.get(name).cloned(),
                    || exports.get_or_init(read).get(index),
                );
                if triggers.writes_smod {
                    let triggers = Arc::new(triggers);
                    in_project.insert((id, &module.name), triggers.clone());
                    visible.insert(&module.name, triggers);
                }
            }
            declarations.extend(exports.get().map(|exports| (id, Digest::of_value(exports))));
        }
        Self {
            graph,
            with_smod: in_project.into_keys().collect(),
            declarations,
            shared_paths: Mutex::default(),
            outside_paths: Mutex::default(),
        }
    }

    /// A digest of the unit's `Scanner::exports`, if the prediction depends on more than its scans.
    pub fn declarations(&self, id: UnitId) -> Option<Digest> {
        self.declarations.get(&id).copied()
    }

    /// What a unit writes for the target with this index.
    pub fn written(&self, id: UnitId, target: usize) -> Vec<Artifact> {
        let unit = &self.graph.units[id];
        let (toolchain, layout) = (&unit.context.toolchain, unit.context.options.layout);
        let mut artifacts = Vec::new();
        for file in predict(toolchain.naming(), &unit.scans[target]) {
            let module = file.provided.name.clone();
            if file.is_certain || self.with_smod.contains(&(id, &file.provided.name)) {
                let path = layout.artifact(&file.name, &toolchain.targets[target].target);
                artifacts.extend(path.map(|path| Artifact { module, path }));
            }
        }
        artifacts
    }

    /// The absolute path of every module file that a unit writes, for all its targets. Sorted.
    pub fn outputs(&self, id: UnitId) -> Vec<PathBuf> {
        let unit = &self.graph.units[id];
        let folder = &self.graph.scopes[unit.scope].module_folder;
        let written = (0..unit.scans.len()).flat_map(|target| self.written(id, target));
        Vec::from_iter(BTreeSet::from_iter(
            written.map(|artifact| folder.join(artifact.path)),
        ))
    }

    /// The absolute path of every module file whose change calls for a new compile of a unit.
    pub fn inputs(&self, id: UnitId) -> Result<Arc<[Arc<Path>]>> {
        let (graph, unit) = (self.graph, &self.graph.units[id]);
        let toolchain = &unit.context.toolchain;
        let reads_needs = toolchain.family.conventions().module_format == ModuleFormat::Flang;
        let mut inputs: Vec<Arc<Path>> = Vec::with_capacity(graph.edges[id].len());
        let (mut pending, mut followed) = (Vec::new(), FxHashSet::default());
        for edge in &graph.edges[id] {
            let (required, target) = (graph.required(id, edge), graph.target(id, edge));
            match &edge.origin {
                Origin::Intrinsic | Origin::Outside(_) => {
                    inputs.extend(self.outside_paths(id, edge)?)
                }
                origin => pending.push((required, origin.clone())),
            }
            while let Some((required, origin)) = pending.pop() {
                let Origin::Project {
                    provider,
                    own_variant,
                } = origin
                else {
                    continue;
                };
                inputs.push(self.shared_path(required, provider, own_variant, target));
                let may_have_unchecked = reads_needs && (required.as_parent || !own_variant);
                if may_have_unchecked
                    && followed.insert((provider, edge.target(), required.as_parent, own_variant))
                {
                    pending.extend(self.unchecked_needs(provider, own_variant, required, target));
                }
            }
        }
        inputs.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        inputs.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
        Ok(inputs.into())
    }

    fn outside_paths(&self, id: UnitId, edge: &Edge) -> Result<Vec<Arc<Path>>> {
        let (unit, required) = (&self.graph.units[id], self.graph.required(id, edge));
        let key = (
            unit.search_key(edge.target()),
            &required.name,
            required.as_parent,
            required.nature,
        );
        let mut known = self
            .outside_paths
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(paths) = known.get(&key) {
            return Ok(paths.clone());
        }
        let toolchain = &unit.context.toolchain;
        let facts = &toolchain.targets[edge.target()];
        let paths = if edge.origin == Origin::Intrinsic {
            Vec::from_iter(
                facts
                    .intrinsic_file(&required.file(toolchain.naming()))
                    .map(Arc::from),
            )
        } else {
            let search = self.graph.outside_search_path(unit, edge.target())?;
            let imports =
                Imports::gather(toolchain, facts, &search, std::slice::from_ref(required))?;
            imports
                .all
                .into_iter()
                .map(|import| import.found.path.into())
                .collect()
        };
        Ok(known.entry(key).or_insert(paths).clone())
    }

    /// As `file_for`, with one allocation for all the users of a file.
    fn shared_path(
        &self,
        required: &'a Required,
        provider: UnitId,
        own_variant: bool,
        target: &'a Target,
    ) -> Arc<Path> {
        let key = (
            provider,
            &required.name,
            required.as_parent,
            own_variant.then_some(target.name.as_str()),
        );
        let mut known = self
            .shared_paths
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let make = || {
            self.file_for(required, provider, own_variant, target)
                .into()
        };
        known.entry(key).or_insert_with(make).clone()
    }

    /// The absolute path at which a user finds what it requires of `provider`.
    pub fn file_for(
        &self,
        required: &Required,
        provider: UnitId,
        own_variant: bool,
        target: &Target,
    ) -> PathBuf {
        let unit = &self.graph.units[provider];
        let (naming, layout) = (unit.context.toolchain.naming(), unit.context.options.layout);
        // Without a `.smod` the submodule cannot compile, and the compiler says why best.
        let has_file = required.name.as_submodule().is_some()
            || self.with_smod.contains(&(provider, &required.name));
        let file = if has_file {
            required.file(naming)
        } else {
            naming.module_file(&required.name)
        };
        let variant = layout.artifact(&file, target).filter(|_| own_variant);
        self.graph.scopes[unit.scope]
            .module_folder
            .join(variant.unwrap_or(file))
    }

    /// A flang module file changes with the modules that it needs, through their checksums. That
    /// leaves out a submodule's parent, and the device's variants below a host-only module.
    fn unchecked_needs(
        &self,
        provider: UnitId,
        own_variant: bool,
        required: &Required,
        target: &Target,
    ) -> Vec<(&'a Required, Origin)> {
        let unit = &self.graph.units[provider];
        let is_host_only = !own_variant && unit.context.options.layout != Layout::Shared;
        let on_target = unit
            .targets()
            .find(|(_, own, _)| own_variant && own.name == target.name);
        let scan = on_target.map_or(&*unit.scans[0], |(_, _, scan)| scan);
        let needs = scan
            .requires
            .iter()
            .filter(|need| is_host_only || (required.as_parent && need.as_parent));
        needs
            .filter_map(|need| Some((need, self.graph.resolve(unit.scope, &need.name, target)?)))
            .collect()
    }
}
