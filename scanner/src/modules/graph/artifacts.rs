//! The module files that each unit writes and reads.

use super::{Edge, Graph, Origin, SearchKey, UnitId, smods::Smods};
use crate::{
    Layout, ModuleName, Result, Target,
    modules::{imports::Imports, prediction::predict},
    source::{Nature, Required},
    toolchain::family::ModuleFormat,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    collections::BTreeSet,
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
    smods: Smods,
    shared_paths: Mutex<FxHashMap<FileKey<'a>, Arc<Path>>>,
    /// What using a module from outside the project reads.
    outside_paths: Mutex<FxHashMap<OutsideKey<'a>, Vec<Arc<Path>>>>,
}

type OutsideKey<'a> = (SearchKey<'a>, &'a ModuleName, bool, Nature);

/// The provider, the module, whether it is required as a parent, and the target of the variant.
type FileKey<'a> = (UnitId, &'a ModuleName, bool, Option<&'a str>);

impl<'a> Artifacts<'a> {
    pub fn predict(graph: &'a Graph) -> Self {
        Self {
            graph,
            smods: Smods::predict(graph),
            shared_paths: Mutex::default(),
            outside_paths: Mutex::default(),
        }
    }

    /// What a unit writes for the target with this index.
    pub fn written(&self, id: UnitId, target: usize) -> Vec<Artifact> {
        let unit = &self.graph.units[id];
        let (toolchain, layout) = (&unit.context.toolchain, unit.context.layout());
        let mut artifacts = Vec::new();
        for file in predict(toolchain.naming(), &unit.scans[target]) {
            let module = file.provided.name.clone();
            if file.is_certain || self.smods.has(id, &file.provided.name) {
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
    /// Each comes with the unit that writes it.
    pub fn reads(&self, id: UnitId) -> Result<Vec<(Arc<Path>, Option<UnitId>)>> {
        let (graph, unit) = (self.graph, &self.graph.units[id]);
        let toolchain = &unit.context.toolchain;
        let reads_needs = toolchain.family.conventions().module_format == ModuleFormat::Flang;
        let mut inputs: Vec<(Arc<Path>, _)> = Vec::with_capacity(graph.edges[id].len());
        let (mut pending, mut followed) = (Vec::new(), FxHashSet::default());
        for edge in &graph.edges[id] {
            let (required, target) = (graph.required(id, edge), graph.target(id, edge));
            match &edge.origin {
                Origin::Intrinsic | Origin::Outside(_) => inputs.extend(
                    self.outside_paths(id, edge)?
                        .into_iter()
                        .map(|path| (path, None)),
                ),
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
                inputs.push((
                    self.shared_path(required, provider, own_variant, target),
                    Some(provider),
                ));
                let may_have_unchecked = reads_needs && (required.as_parent || !own_variant);
                if may_have_unchecked
                    && followed.insert((provider, edge.target(), required.as_parent, own_variant))
                {
                    pending.extend(self.unchecked_needs(provider, own_variant, required, target));
                }
            }
        }
        inputs.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()).then(b.1.cmp(&a.1)));
        inputs.dedup_by(|a, b| a.0.as_os_str() == b.0.as_os_str());
        Ok(inputs)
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
        let (naming, layout) = (unit.context.toolchain.naming(), unit.context.layout());
        // Without a `.smod` the submodule cannot compile, and the compiler says why best.
        let has_file =
            required.name.as_submodule().is_some() || self.smods.has(provider, &required.name);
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
        let is_host_only = !own_variant && unit.context.layout() != Layout::Shared;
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
