//! `--program`: keeps only the sources that the named programs can reach.

use super::{Product, ProductKind};
use fortmod_scanner::{
    Diagnostic, Result,
    modules::graph::{Graph, Origin, Unit, UnitId},
    source::outline::{Mentions, ScopeKind, outline},
};
use fortmod_scanner::{IndexVec, modules::graph::ScopeId};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// What the linker sees of a unit.
struct Symbols {
    /// In lower case.
    defines: Vec<String>,
    has_block_data: bool,
    mentions: Mentions,
}

/// Drops the other programs from `products`, and the faults of other files from `unreadable`.
pub fn keep_reachable(
    names: &[String],
    products: &mut IndexVec<ScopeId, Product>,
    graph: Graph,
    unreadable: &mut Vec<(PathBuf, Diagnostic)>,
) -> Result<Vec<Unit>> {
    let mut keeps_product = IndexVec::<ScopeId, _>::from_vec(vec![false; products.len()]);
    let mut pending = Vec::new();
    for name in names {
        let is_its_file =
            |(path, _): &&(PathBuf, Diagnostic)| path.file_stem() == Path::new(name).file_name();
        let found = find_program(name, products);
        let program = found.map_err(|error| {
            unreadable
                .iter()
                .find(is_its_file)
                .map_or(error, |(_, fault)| fault.clone())
        })?;
        products[program]
            .uses
            .iter()
            .chain([&program])
            .for_each(|id| keeps_product[*id] = true);
        pending.extend(
            graph
                .units
                .indices()
                .filter(|id| graph.units[*id].scope == program),
        );
    }
    let is_available = |id: &UnitId| keeps_product[graph.units[*id].scope];
    let symbols =
        IndexVec::<UnitId, _>::from_vec(graph.units.raw.par_iter().map(symbols).collect());
    let mut candidates: Vec<_> = graph.units.indices().filter(is_available).collect();
    // C is not scanned, so it may call anything that has a binding label.
    let has_c = products
        .iter()
        .zip(&keeps_product)
        .any(|(product, keeps)| *keeps && !product.c_sources.is_empty());
    pending.extend(
        candidates.iter().filter(|id| {
            symbols[**id].has_block_data || (has_c && !symbols[**id].defines.is_empty())
        }),
    );

    let mut reached = IndexVec::<UnitId, _>::from_vec(vec![false; graph.units.len()]);
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut reached[id], true) {
            continue;
        }
        // Every provider, so that a duplicate of a reached module is still a fault.
        let used = graph.edges[id]
            .iter()
            .filter(|edge| edge.origin != Origin::Intrinsic);
        pending.extend(
            used.flat_map(|edge| graph.providers(&graph.required(id, edge).name))
                .copied()
                .filter(is_available),
        );
        candidates.retain(|other| {
            let is_called = symbols[*other]
                .defines
                .iter()
                .any(|name| symbols[id].mentions.has(name));
            let is_submodule = graph.edges[*other].iter().any(|edge| {
                edge.origin.provider() == Some(id) && graph.required(*other, edge).as_parent
            });
            pending.extend((is_called || is_submodule).then_some(*other));
            !(is_called || is_submodule || reached[*other])
        });
    }

    // A file that could not be scanned may be the one that provides a missing module.
    let misses_module = |id: UnitId| {
        reached[id]
            && graph.edges[id]
                .iter()
                .any(|edge| edge.origin == Origin::Missing)
    };
    if !graph.units.indices().any(misses_module) {
        unreadable.clear();
    }
    let renumber =
        |id: ScopeId| ScopeId::new(keeps_product[..id].iter().filter(|keeps| **keeps).count());
    let kept = products
        .drain(..)
        .zip(&keeps_product)
        .filter(|(_, keeps)| **keeps);
    *products = kept
        .map(|(product, _)| Product {
            uses: product.uses.iter().map(|id| renumber(*id)).collect(),
            ..product
        })
        .collect();
    let units = graph
        .units
        .into_iter()
        .zip(reached)
        .filter(|(_, reached)| *reached);
    Ok(units
        .map(|(unit, _)| Unit {
            scope: renumber(unit.scope),
            ..unit
        })
        .collect())
}

fn find_program(name: &str, products: &IndexVec<ScopeId, Product>) -> Result<ScopeId> {
    let programs = || {
        products
            .iter_enumerated()
            .filter(|(_, product)| product.kind == ProductKind::Program)
    };
    if let Some((id, _)) = programs().find(|(_, product)| product.name == name) {
        return Ok(id);
    }
    let known: Vec<_> = programs()
        .map(|(_, product)| product.name.as_str())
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

fn symbols(unit: &Unit) -> Symbols {
    let per_target =
        (0..unit.scans.len()).map(|target| unit.context.scanner.statements(&unit.source, target));
    let statements: Vec<_> = per_target.flat_map(Result::unwrap_or_default).collect();
    let scopes = outline(&statements);
    let mut defines = Vec::new();
    for scope in &scopes {
        if scope.is_external_procedure() {
            defines.extend(scope.entries.iter().chain([&scope.name]).cloned());
        }
        if scope
            .parent
            .is_none_or(|parent| scopes[parent].kind != ScopeKind::Interface)
        {
            defines.extend(
                scope
                    .binding_label
                    .iter()
                    .map(|label| label.to_ascii_lowercase()),
            );
        }
    }
    let has_block_data = scopes
        .iter()
        .any(|scope| scope.kind == ScopeKind::BlockData);
    Symbols {
        defines,
        has_block_data,
        mentions: Mentions::new(&statements),
    }
}
