//! Which of a project's products and sources this build needs.

use super::{Product, ProductKind, Role, describe::Description, new_graph};
use crate::settings::Settings;
use fortmod_scanner::{
    Diagnostic, IndexVec, Result,
    modules::graph::{Graph, Origin, ScopeId, Unit, UnitId},
    source::outline::Mentions,
};
use rayon::prelude::*;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

pub struct Selection {
    products: IndexVec<ScopeId, bool>,
    units: IndexVec<UnitId, bool>,
    /// Whether another build of the same folder may select more.
    pub is_partial: bool,
}

impl Selection {
    /// Drops the faults of files that are not needed from `unreadable`.
    pub fn new(
        settings: &Settings,
        description: &Description,
        graph: &Graph,
        called_from_outside: &HashSet<PathBuf>,
        unreadable: &mut Vec<(PathBuf, Diagnostic)>,
    ) -> Result<Self> {
        let products = &description.products;
        let picks_programs = !settings.programs.is_empty();
        let builds_tests = builds_tests(settings, description, graph);
        let wanted: Vec<_> = match picks_programs {
            true => settings
                .programs
                .iter()
                .map(|name| find_program(name, products, unreadable))
                .collect::<Result<_>>()?,
            false => {
                let is_wanted = |product: &Product| {
                    product.role != Role::Dependency
                        && !product.is_support()
                        && (builds_tests || !product.is_for_tests())
                };
                products
                    .indices()
                    .filter(|id| is_wanted(&products[*id]))
                    .collect()
            }
        };
        let mut selection = Self {
            products: vec![false; products.len()].into(),
            units: vec![false; graph.units.len()].into(),
            is_partial: picks_programs || !builds_tests,
        };
        for id in wanted
            .iter()
            .flat_map(|id| products[*id].uses.iter().chain([id]))
        {
            selection.products[*id] = true;
        }

        // C is not scanned, so it may call any procedure.
        let has_c = products
            .iter()
            .zip(&selection.products)
            .any(|(product, is_kept)| *is_kept && !product.c_sources.is_empty());
        let unbuildable = needing_external_modules(description, graph);
        let is_needed = |id: UnitId| {
            let unit = &graph.units[id];
            let (product, can_be_called) =
                (&products[unit.scope], procedures(unit).next().is_some());
            if product.is_program() || unit.scans[0].has_block_data {
                true
            } else if picks_programs && product.kind == ProductKind::Static {
                (has_c && can_be_called) || called_from_outside.contains(&unit.source)
            } else {
                can_be_called
                    || !(description.optional.contains(&unit.source) || unbuildable.contains(&id))
            }
        };
        let needed = graph.units.indices().filter(|id| is_needed(*id)).collect();
        selection.add_reachable(graph, needed, picks_programs);

        // A file that could not be scanned may be the one that provides a missing module.
        if picks_programs
            && !graph
                .units
                .indices()
                .any(|id| selection.units[id] && misses_module(graph, id))
        {
            unreadable.clear();
        }
        Ok(selection)
    }

    fn add_reachable(&mut self, graph: &Graph, mut pending: Vec<UnitId>, follows_calls: bool) {
        let mut submodules = HashMap::<UnitId, Vec<UnitId>>::new();
        for (id, edges) in graph.edges.iter_enumerated() {
            let parents = edges
                .iter()
                .filter(|edge| graph.required(id, edge).as_parent);
            parents
                .filter_map(|edge| edge.origin.provider())
                .for_each(|parent| submodules.entry(parent).or_default().push(id));
        }
        let mut callable: Vec<_> = graph
            .units
            .indices()
            .filter(|id| follows_calls && procedures(&graph.units[*id]).next().is_some())
            .collect();
        while !pending.is_empty() {
            let mut added = Vec::new();
            while let Some(id) = pending.pop() {
                if !self.products[graph.units[id].scope]
                    || std::mem::replace(&mut self.units[id], true)
                {
                    continue;
                }
                added.push(id);
                // Every provider in sight, so that a duplicate of a used module is still a fault.
                let scope = graph.units[id].scope;
                let is_in_sight = |other: &&UnitId| {
                    graph.units[**other].scope == scope
                        || graph.scopes[scope]
                            .sees
                            .contains(&graph.units[**other].scope)
                };
                let used = graph.edges[id]
                    .iter()
                    .filter(|edge| edge.origin != Origin::Intrinsic);
                let providers =
                    used.flat_map(|edge| graph.providers(&graph.required(id, edge).name));
                pending.extend(
                    providers
                        .filter(|other| !self.units[**other])
                        .filter(is_in_sight),
                );
                pending.extend(submodules.get(&id).into_iter().flatten());
            }
            callable.retain(|id| !self.units[*id]);
            if !callable.is_empty() {
                pending = added
                    .par_iter()
                    .flat_map_iter(|id| called_by(graph, *id, &callable))
                    .collect();
            }
        }
    }

    pub fn is_whole(&self) -> bool {
        (self.products.iter().chain(&self.units)).all(|is_kept| *is_kept)
    }

    /// Removes the rest. What it includes goes into `described_by`, as it may come to be needed.
    pub fn apply(
        self,
        settings: &Settings,
        products: &mut IndexVec<ScopeId, Product>,
        graph: Graph,
        described_by: &mut BTreeSet<PathBuf>,
    ) -> Result<Graph> {
        if self.is_whole() {
            return Ok(graph);
        }
        let mut new_ids = IndexVec::<ScopeId, _>::new();
        let mut kept = IndexVec::<ScopeId, _>::new();
        for (product, is_kept) in products.drain(..).zip(self.products) {
            new_ids.push(is_kept.then(|| kept.push(product)));
        }
        for product in &mut kept {
            product.uses = product.uses.iter().filter_map(|id| new_ids[*id]).collect();
        }
        let mut units = Vec::new();
        for (unit, is_kept) in graph.units.into_iter().zip(self.units) {
            match new_ids[unit.scope] {
                Some(scope) if is_kept => units.push(Unit { scope, ..unit }),
                scope => {
                    described_by.extend(unit.scans.iter().flat_map(|scan| scan.includes.clone()));
                    if let Some(scope) = scope {
                        kept[scope].is_incomplete = !settings.programs.is_empty();
                    }
                }
            }
        }
        *products = kept;
        new_graph(settings, products, units)
    }
}

fn misses_module(graph: &Graph, id: UnitId) -> bool {
    graph.edges[id]
        .iter()
        .any(|edge| edge.origin == Origin::Missing)
}

/// `fpm build` builds no tests. Here they are built unasked if nothing stands in the way.
fn builds_tests(settings: &Settings, description: &Description, graph: &Graph) -> bool {
    let is_broken_test = |id: UnitId| {
        description.products[graph.units[id].scope].is_for_tests() && misses_module(graph, id)
    };
    let fpm = description.fpm.as_ref();
    settings.tests
        || fpm.is_none_or(|fpm| fpm.can_build_tests && !graph.units.indices().any(is_broken_test))
}

/// The units that need one of fpm's `external-modules` which is not there. fpm never compiles one
/// that no program uses.
fn needing_external_modules(description: &Description, graph: &Graph) -> HashSet<UnitId> {
    let mut units = HashSet::new();
    let has_programs = description.products.iter().any(Product::is_program);
    let Some(fpm) = description.fpm.as_ref().filter(|_| has_programs) else {
        return units;
    };
    for &id in &graph.order {
        let is_lacking = graph.edges[id].iter().any(|edge| match &edge.origin {
            Origin::Missing => fpm
                .external_modules
                .iter()
                .any(|name| name.eq_ignore_ascii_case(graph.required(id, edge).name.as_str())),
            origin => origin
                .provider()
                .is_some_and(|provider| units.contains(&provider)),
        });
        units.extend(is_lacking.then_some(id));
    }
    units
}

/// Those that other units can call without a module.
fn procedures(unit: &Unit) -> impl Iterator<Item = &String> {
    let scans = unit.scans.iter();
    scans
        .flat_map(|scan| scan.external_procedures.iter().chain(&scan.binding_labels))
        .map(|(name, _)| name)
}

fn called_by(graph: &Graph, id: UnitId, callable: &[UnitId]) -> Vec<UnitId> {
    let unit = &graph.units[id];
    let per_target =
        (0..unit.scans.len()).map(|target| unit.context.scanner.statements(&unit.source, target));
    let mentions = Mentions::new(
        &per_target
            .flat_map(Result::unwrap_or_default)
            .collect::<Vec<_>>(),
    );
    let is_called = |other: &UnitId| {
        procedures(&graph.units[*other]).any(|name| mentions.has(&name.to_ascii_lowercase()))
    };
    callable.iter().copied().filter(is_called).collect()
}

/// `unreadable` may hold the reason that there is none.
fn find_program(
    name: &str,
    products: &IndexVec<ScopeId, Product>,
    unreadable: &[(PathBuf, Diagnostic)],
) -> Result<ScopeId> {
    let programs = || {
        products
            .iter_enumerated()
            .filter(|(_, product)| product.is_program())
    };
    if let Some((id, _)) = programs()
        .find(|(_, program)| program.name == name || program.alias.as_deref() == Some(name))
    {
        return Ok(id);
    }
    if let Some((_, fault)) = unreadable
        .iter()
        .find(|(path, _)| path.file_stem() == Path::new(name).file_name())
    {
        return Err(fault.clone());
    }
    let known: Vec<_> = programs()
        .map(|(_, program)| program.name.as_str())
        .collect();
    let same_stem: Vec<_> = known
        .iter()
        .copied()
        .filter(|known| Path::new(known).ends_with(name))
        .collect();
    Err(match same_stem.len() {
        0 => Diagnostic::unable(format!("there is no program `{name}`"))
            .help(format!("the programs are: {}", known.join(", "))),
        _ => Diagnostic::unable(format!("more than one program is called `{name}`"))
            .help(format!("name one of {}", same_stem.join(", "))),
    })
}
