//! What builds, but probably not as its author meant.

use super::{MainPrograms, Product, Role};
use fortmod_scanner::{
    Diagnostic, IndexVec, Location,
    modules::graph::{Graph, Origin, ScopeId, Unit, UnitId},
    toolchain::dialect::Preprocessor,
};
use std::collections::{BTreeMap, BTreeSet, HashSet};

pub fn about_sources(graph: &Graph, products: &IndexVec<ScopeId, Product>) -> Vec<Diagnostic> {
    let mut contexts = graph.units.iter().map(|unit| &unit.context);
    let unreachable =
        contexts.find_map(|context| context.options.unreachable_flags(&context.toolchain));
    let mut warnings = Vec::from_iter(unreachable.into_iter().chain(graph.line_end_warnings()));
    warnings.extend(unread_directives(graph));
    warnings.extend(programs_in_libraries(graph, products));
    warnings
}

/// Without preprocessing both sides of an `#ifdef` count, which shows as faults of the modules.
fn unread_directives(graph: &Graph) -> impl Iterator<Item = Diagnostic> {
    let has_fault = |(id, unit): &(UnitId, &Unit)| {
        let is_repeated = |name| {
            graph
                .providers(name)
                .iter()
                .any(|other| other != id && graph.units[*other].scope == unit.scope)
        };
        graph.edges[*id]
            .iter()
            .any(|edge| edge.origin == Origin::Missing)
            || graph.cycle.contains(id)
            || !unit.scans[0].missing_includes.is_empty()
            || unit.scans[0]
                .provides
                .iter()
                .any(|provided| is_repeated(&provided.name))
    };
    let with_directives = graph
        .units
        .iter_enumerated()
        .filter(|(_, unit)| unit.scans[0].has_directives);
    with_directives.filter(has_fault).filter_map(|(_, unit)| {
        let conventions = unit.context.toolchain.family.conventions();
        let (dialect, flag) = (conventions.dialect, conventions.preprocess_flag);
        let is_preprocessed = dialect.preprocessor == Preprocessor::Integrated
            || dialect.file_kind(&unit.source)?.preprocessed
            || unit
                .context
                .args
                .words()
                .iter()
                .any(|word| word == flag || word.to_string_lossy().ends_with("cpp-input"));
        (!is_preprocessed).then(|| {
            Diagnostic::warning("this file has preprocessor lines, but is not preprocessed")
                .at(Location::new(&unit.source, 0), "")
                .help(format!(
                    "add {flag} to the flags, or write its extension in upper case"
                ))
        })
    })
}

/// A library may hold the main program of programs that have none.
fn programs_in_libraries(graph: &Graph, products: &IndexVec<ScopeId, Product>) -> Vec<Diagnostic> {
    let mains = graph
        .units
        .iter()
        .filter_map(|unit| Some((unit.scope, unit.scans[0].main_program.as_ref()?)));
    let mains: Vec<_> = mains.collect();
    let with_main: HashSet<_> = mains.iter().map(|(scope, _)| *scope).collect();
    let without_main = products
        .iter_enumerated()
        .filter(|(id, product)| product.is_program() && !with_main.contains(id));
    let lenders: HashSet<_> = without_main
        .flat_map(|(_, program)| &program.uses)
        .collect();
    let is_unused = |scope: &ScopeId| {
        !products[*scope].is_program()
            && products[*scope].role == Role::Main
            && !lenders.contains(scope)
    };
    let unused = mains.into_iter().filter(|(scope, _)| is_unused(scope));
    unused
        .map(|(scope, at)| {
            Diagnostic::warning(format!(
                "this main program goes into {}, and becomes no program",
                products[scope].title()
            ))
            .at(at.clone(), "")
            .help("name it in a [program.NAME] table, and add it to the library's `exclude`")
        })
        .collect()
}

pub fn unnamed_programs(unnamed: &[Unit], units: &[Unit]) -> Vec<Diagnostic> {
    let is_included = |unit: &Unit| {
        units
            .iter()
            .any(|other| other.scans[0].includes.contains(&unit.source))
    };
    let mains = unnamed
        .iter()
        .filter(|unit| !unit.scans[0].is_fragment && !is_included(unit));
    mains
        .filter_map(|unit| unit.scans[0].main_program.clone())
        .map(|at| {
            Diagnostic::warning(
                "this main program is not built, as no table of fortmod.toml names it",
            )
            .at(at, "")
            .help("name it in a [program.NAME] table, or add it to `exclude`")
        })
        .collect()
}

/// Of two definitions in archives the linker takes the first that it meets, and says nothing.
/// Where a file names the programs, one with its own version of a library's procedure means it.
pub fn duplicate_procedures(
    graph: &Graph,
    products: &IndexVec<ScopeId, Product>,
) -> Vec<Diagnostic> {
    let is_of_bare_folder = |program: &Product| {
        program
            .uses
            .iter()
            .any(|used| products[*used].mains == MainPrograms::BecomePrograms)
    };
    let is_compared = |product: &Product| {
        !product.is_support() && (!product.is_program() || is_of_bare_folder(product))
    };
    let mut definitions = BTreeMap::<(&str, bool), Vec<(ScopeId, &Location)>>::new();
    for unit in graph
        .units
        .iter()
        .filter(|unit| is_compared(&products[unit.scope]))
    {
        let scan = &unit.scans[0];
        for (is_label, names) in [
            (false, &scan.external_procedures),
            (true, &scan.binding_labels),
        ] {
            for (name, at) in names {
                definitions
                    .entry((name, is_label))
                    .or_default()
                    .push((unit.scope, at));
            }
        }
    }
    let are_linked_together = |a: ScopeId, b: ScopeId| {
        let has = |(id, product): (ScopeId, &Product), library| {
            id == library || product.uses.contains(&library)
        };
        a == b
            || products
                .iter_enumerated()
                .any(|product| has(product, a) && has(product, b))
    };
    let mut reported = BTreeSet::new();
    let mut warnings = Vec::new();
    for ((name, _), places) in definitions {
        let mut pairs = places.iter().enumerate().flat_map(|(index, first)| {
            places[index + 1..]
                .iter()
                .map(move |second| (first, second))
        });
        let clash = pairs
            .find(|(first, second)| first.1 != second.1 && are_linked_together(first.0, second.0));
        if let Some(((_, first), (_, second))) = clash
            && reported.insert((&first.path, &second.path))
        {
            warnings.push(defined_twice(name, (*first).clone(), (*second).clone()));
        }
    }
    warnings
}

pub fn defined_twice(name: &str, first: Location, second: Location) -> Diagnostic {
    Diagnostic::warning(format!(
        "procedure `{name}` is defined twice, and a program gets only one"
    ))
    .at(first, "first here")
    .at(second, "and again here")
    .help("remove one, or leave its file out with --exclude")
}
