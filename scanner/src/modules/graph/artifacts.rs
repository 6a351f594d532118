//! The module files that each unit writes and reads.

use super::{Graph, Origin, UnitId};
use crate::{
    Layout, ModuleName, Result, Target,
    modules::prediction::predict,
    modules::{imports::Imports, smod::Carriers},
    source::Required,
    toolchain::family::ModuleFormat,
};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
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
    with_smod: HashSet<(UnitId, ModuleName)>,
}

impl<'a> Artifacts<'a> {
    pub fn predict(graph: &'a Graph) -> Self {
        let mut known = HashMap::<(UnitId, ModuleName), Arc<Carriers>>::new();
        let mut outside = HashMap::<PathBuf, Arc<Carriers>>::new();
        let mut with_smod = HashSet::new();
        for &id in &graph.order {
            let unit = &graph.units[id];
            if !unit
                .context
                .toolchain
                .family
                .conventions()
                .ancestor_writes_smod
            {
                continue;
            }
            for provided in unit.scans[0]
                .provides
                .iter()
                .filter(|p| p.name.as_submodule().is_none())
            {
                let carriers = Carriers::of_module(provided, &mut |name| {
                    let edge = graph.edges[id]
                        .iter()
                        .find(|e| graph.required(id, e).name == *name);
                    match edge.map(|edge| &edge.origin) {
                        None => known.get(&(id, name.clone())).cloned(),
                        Some(Origin::Outside(found)) => {
                            let read = || std::fs::read(&found.path).unwrap_or_default();
                            let entry = outside.entry(found.path.clone());
                            Some(
                                entry
                                    .or_insert_with(|| Carriers::of_module_file(&read()).into())
                                    .clone(),
                            )
                        }
                        Some(origin) => known.get(&(origin.provider()?, name.clone())).cloned(),
                    }
                });
                if carriers.writes_smod() {
                    with_smod.insert((id, provided.name.clone()));
                }
                known.insert((id, provided.name.clone()), Arc::new(carriers));
            }
        }
        Self { graph, with_smod }
    }

    /// What a unit writes for the target with this index.
    pub fn written(&self, id: UnitId, target: usize) -> Vec<Artifact> {
        let unit = &self.graph.units[id];
        let (toolchain, layout) = (&unit.context.toolchain, unit.context.options.layout);
        let mut artifacts = Vec::new();
        for file in predict(toolchain.naming(), &unit.scans[target]) {
            let module = file.provided.name.clone();
            if file.is_certain || self.with_smod.contains(&(id, module.clone())) {
                let path = layout.artifact(&file.name, &toolchain.targets[target].target);
                artifacts.extend(path.map(|path| Artifact { module, path }));
            }
        }
        artifacts
    }

    /// The absolute path of every module file that a unit writes, for all its targets.
    pub fn outputs(&self, id: UnitId) -> BTreeSet<PathBuf> {
        let unit = &self.graph.units[id];
        let folder = &self.graph.scopes[unit.scope].module_folder;
        let written = (0..unit.scans.len()).flat_map(|target| self.written(id, target));
        written.map(|artifact| folder.join(artifact.path)).collect()
    }

    /// The absolute path of every module file whose change calls for a new compile of a unit.
    pub fn inputs(&self, id: UnitId) -> Result<Vec<Arc<Path>>> {
        let (graph, unit) = (self.graph, &self.graph.units[id]);
        let toolchain = &unit.context.toolchain;
        let reads_needs = toolchain.family.conventions().module_format == ModuleFormat::Flang;
        let mut inputs = BTreeSet::new();
        for edge in &graph.edges[id] {
            let (required, target) = (graph.required(id, edge), graph.target(id, edge));
            let facts = &unit.context.toolchain.targets[edge.target];
            if edge.origin == Origin::Intrinsic {
                inputs.extend(facts.intrinsic_file(&required.file(toolchain.naming())));
            } else if let Origin::Outside(_) = edge.origin {
                let search = graph.outside_search_path(unit, edge.target)?;
                let imports =
                    Imports::gather(toolchain, facts, &search, std::slice::from_ref(required))?;
                inputs.extend(imports.all.into_iter().map(|import| import.found.path));
            }
            let mut pending = vec![(required, edge.origin.clone())];
            let mut followed = HashSet::new();
            while let Some((required, origin)) = pending.pop() {
                let Origin::Project {
                    provider,
                    own_variant,
                } = origin
                else {
                    continue;
                };
                let is_new = inputs.insert(self.file_for(required, provider, own_variant, target));
                if reads_needs && (is_new || !own_variant) && followed.insert(provider) {
                    pending.extend(self.unchecked_needs(provider, own_variant, required, target));
                }
            }
        }
        Ok(inputs.into_iter().map(Arc::from).collect())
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
            || self.with_smod.contains(&(provider, required.name.clone()));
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
