//! Faults between files that only the linker would meet, and that it hides or explains badly.

use super::{
    device_code::Text,
    finding::{Finding, Kind},
};
use fortmod_scanner::{
    Diagnostic, Location, Result,
    modules::graph::{Graph, Unit, UnitId},
    source::outline::{Scope, ScopeKind},
};
use rayon::prelude::*;
use std::collections::{BTreeMap, HashSet};

/// How the linker knows a procedure.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Symbol {
    External(String),
    /// The label in `bind(c)`.
    Bound(String),
    /// A separate module procedure: (ancestor, name).
    Separate(String, String),
}

/// A definition or a declaration, as one target reads it.
struct Procedure<'a> {
    symbol: Symbol,
    is_definition: bool,
    name: String,
    unit: UnitId,
    target: &'a str,
    at: Location,
    declare_target: Option<Location>,
}

pub fn findings(
    graph: &Graph,
    are_linked_together: &dyn Fn(UnitId, UnitId) -> bool,
) -> Result<Vec<Finding>> {
    let units: Vec<_> = graph.units.iter_enumerated().collect();
    let by_unit = units.into_par_iter();
    let by_unit: Vec<_> = by_unit.map(procedures).collect::<Result<_>>()?;
    let mut by_symbol = BTreeMap::<_, Vec<_>>::new();
    for procedure in by_unit.iter().flatten() {
        by_symbol
            .entry(&procedure.symbol)
            .or_default()
            .push(procedure);
    }
    let mut findings = Vec::new();
    for procedures in by_symbol.into_values() {
        let (definitions, declarations): (Vec<_>, Vec<_>) =
            procedures.into_iter().partition(|p| p.is_definition);
        let repeated = definitions
            .iter()
            .filter_map(|p| duplicate(graph, are_linked_together, p, &definitions));
        let unlike = declarations
            .iter()
            .filter_map(|p| mismatch(graph, p, &definitions));
        findings.extend(repeated.chain(unlike));
    }
    // Every target finds the same again.
    let mut seen = HashSet::new();
    findings.retain(|f| seen.insert((f.diagnostic.message.clone(), f.diagnostic.places.clone())));
    Ok(findings)
}

fn procedures((id, unit): (UnitId, &Unit)) -> Result<Vec<Procedure<'_>>> {
    let mut procedures = Vec::new();
    for (index, target, _) in unit.targets() {
        let text = Text::read(unit, index)?;
        for (index, scope) in text.scopes.iter().enumerate() {
            let mut add = |symbol, is_definition, name: &str, at: &Location| {
                let directive = text.declare_target(index, name);
                procedures.push(Procedure {
                    symbol,
                    is_definition,
                    name: name.into(),
                    unit: id,
                    target: &target.name,
                    at: at.clone(),
                    declare_target: directive.map(|at| text.statements[at].at.clone()),
                });
            };
            if let Some((symbol, is_definition)) = symbol(&text, index) {
                add(symbol, is_definition, &scope.name, &scope.at);
            }
            for entry in scope
                .entries
                .iter()
                .filter(|_| scope.is_external_procedure())
            {
                add(Symbol::External(entry.clone()), true, entry, &scope.at);
            }
            // Without an interface, only a directive that names the procedure says anything.
            for (name, at) in externals(&text, scope) {
                if text.declare_target(index, name).is_some()
                    && !scope.dummies.iter().any(|dummy| dummy == name)
                {
                    add(Symbol::External(name.into()), false, name, at);
                }
            }
        }
    }
    Ok(procedures)
}

/// The symbol of a procedure or an interface body, and whether this is its definition.
fn symbol(text: &Text, index: usize) -> Option<(Symbol, bool)> {
    let scope = Some(&text.scopes[index]).filter(|scope| scope.kind == ScopeKind::Procedure)?;
    let parent = scope.parent.map(|parent| &text.scopes[parent]);
    let interface = parent.filter(|parent| parent.kind == ScopeKind::Interface);
    if let Some(interface) = interface
        && (interface.is_abstract || text.scopes[interface.parent?].dummies.contains(&scope.name))
    {
        return None;
    }
    let symbol = if scope.is_separate {
        let unit = &text.scopes[text.outwards(index).last()?];
        let ancestor = unit.ancestor.as_ref().unwrap_or(&unit.name);
        Symbol::Separate(ancestor.clone(), scope.name.clone())
    } else if scope.is_bound {
        let is_internal =
            parent.is_some_and(|p| matches!(p.kind, ScopeKind::Procedure | ScopeKind::Program));
        Symbol::Bound(scope.binding_label.clone().filter(|_| !is_internal)?)
    } else if parent.is_none() || interface.is_some() {
        Symbol::External(scope.name.clone())
    } else {
        return None;
    };
    Some((symbol, interface.is_none()))
}

/// The names that `scope` declares `external`.
fn externals<'a>(text: &'a Text, scope: &Scope) -> Vec<(&'a str, &'a Location)> {
    let mut names = Vec::new();
    for &statement in &scope.statements {
        let own = text.compact[statement].as_str();
        let list = match own.split_once("::") {
            Some((attributes, list)) => attributes
                .split(',')
                .any(|a| a == "external")
                .then_some(list),
            None => own
                .strip_prefix("external")
                .filter(|list| !list.contains('=')),
        };
        let at = &text.statements[statement].at;
        names.extend(
            list.into_iter()
                .flat_map(|list| list.split(','))
                .map(|name| (name, at)),
        );
    }
    names
}

fn duplicate(
    graph: &Graph,
    are_linked_together: &dyn Fn(UnitId, UnitId) -> bool,
    second: &Procedure,
    definitions: &[&Procedure],
) -> Option<Finding> {
    let scope = graph.units[second.unit].scope;
    let first = definitions.iter().find(|first| {
        first.unit < second.unit
            && first.target == second.target
            && graph.units[first.unit].scope == scope
            && are_linked_together(first.unit, second.unit)
    })?;
    let name = match &second.symbol {
        Symbol::Bound(label) => label,
        _ => &second.name,
    };
    let fault = Diagnostic::fault(format!(
        "procedure `{name}` is defined twice in {}",
        graph.scopes[scope].name
    ))
    .at(first.at.clone(), "first here")
    .at(second.at.clone(), "and again here")
    .help("from a static library the linker silently takes the first: leave one file out, or rename one procedure");
    Some(Finding::new(Kind::DuplicateProcedure, fault))
}

fn mismatch(graph: &Graph, declared: &Procedure, definitions: &[&Procedure]) -> Option<Finding> {
    let (user, scopes) = (&graph.units[declared.unit], &graph.scopes);
    // The nearest definition, as the same target reads it or else as the host does.
    let distance = |defined: &Procedure| {
        let scope = graph.units[defined.unit].scope;
        let mut seen = [&user.scope].into_iter().chain(&scopes[user.scope].sees);
        let above = scopes[scope]
            .sees
            .contains(&user.scope)
            .then_some(usize::MAX);
        let serves = defined.target == declared.target
            || (defined.target == "host"
                && !graph.units[defined.unit].context.toolchain.has_devices());
        seen.position(|seen| *seen == scope)
            .or(above)
            .filter(|_| serves)
    };
    let candidates = definitions.iter().filter_map(|p| Some((distance(p)?, p)));
    let (_, defined) = candidates.min_by_key(|(distance, _)| *distance)?;
    let toolchain = &user.context.toolchain;
    // Where devices read the source themselves, only their view counts.
    if defined.unit == declared.unit || (toolchain.has_devices() && declared.target == "host") {
        return None;
    }
    // gfortran carries the interface's directive over to the submodule. flang does not.
    let inherits = matches!(declared.symbol, Symbol::Separate(..))
        && toolchain
            .family
            .conventions()
            .submodule_inherits_declare_target;
    let name = &declared.name;
    let fault = match (&declared.declare_target, &defined.declare_target) {
        (Some(directive), None) if !inherits => Diagnostic::fault(format!(
            "procedure `{name}` is `declare target` in its interface, but not in its definition"
        ))
        .at(directive.clone(), "callers expect it on the device")
        .at(defined.at.clone(), "but this is compiled for the host only")
        .help("put `!$omp declare target` in the definition too, or the device link finds no such symbol"),
        (None, Some(directive)) if reads_directives(user) => Diagnostic::fault(format!(
            "procedure `{name}` is `declare target` in its definition, but not in its interface"
        ))
        .at(declared.at.clone(), "callers are not told that it is on the device")
        .at(directive.clone(), "the definition says so")
        .help("put `!$omp declare target` in the interface too"),
        _ => return None,
    };
    Some(Finding::new(Kind::DeclareTargetMismatch, fault))
}

fn reads_directives(unit: &Unit) -> bool {
    let macros = &unit.context.toolchain.targets[0].macros;
    macros.iter().any(|text| text.starts_with("_OPENMP "))
}
