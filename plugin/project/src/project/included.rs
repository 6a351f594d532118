//! Decides which sources are only there to be included, and so are not compiled.

use fortmod_scanner::{
    Diagnostic, Location,
    modules::graph::Unit,
    source::outline::{ScopeKind, outline},
};
use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
};

/// Returns whether the decision rests on the procedures that sources call.
pub fn leave_out(
    units: &mut Vec<Unit>,
    unreadable: &mut Vec<(PathBuf, Diagnostic)>,
    warnings: &mut Vec<Diagnostic>,
) -> bool {
    let mut included = HashSet::new();
    let mut named_when_off = HashSet::<&OsStr>::new();
    for (unit, scan) in units
        .iter()
        .flat_map(|unit| unit.scans.iter().map(move |scan| (unit, scan)))
    {
        included.extend(
            scan.includes
                .iter()
                .filter(|path| **path != unit.source)
                .cloned(),
        );
        named_when_off.extend(
            scan.inactive_includes
                .iter()
                .filter_map(|name| Path::new(name).file_name()),
        );
    }
    // An include may have been reached through a link.
    included.extend(Vec::from_iter(
        included.iter().filter_map(|path| path.canonicalize().ok()),
    ));
    let is_named_when_off = |path: &Path| {
        path.file_name()
            .is_some_and(|name| named_when_off.contains(name))
    };
    unreadable.retain(|(path, _)| !included.contains(path) && !is_named_when_off(path));

    let mut definers = HashMap::<&str, HashSet<&Path>>::new();
    for unit in units.iter().filter(|_| !named_when_off.is_empty()) {
        for name in definitions(unit) {
            definers.entry(name).or_default().insert(&unit.source);
        }
    }
    let mut is_left_out = Vec::new();
    for unit in units.iter() {
        let (scan, path) = (&unit.scans[0], &unit.source);
        if scan.is_fragment && !included.contains(path) && !is_named_when_off(path) {
            warnings.push(
                Diagnostic::warning("this file is not compiled: it holds no program unit, and no source includes it")
                    .at(Location::new(path, 0), "")
                    .help("add the `end` statement if that is missing, or exclude the file"),
            );
        }
        // What another platform includes defines the same names as what this one does.
        let is_alternative =
            || is_named_when_off(path) && definitions(unit).any(|name| definers[name].len() > 1);
        is_left_out.push(scan.is_fragment || included.contains(path) || is_alternative());
    }
    if !is_left_out.contains(&true) {
        return false;
    }
    let depends_on_calls = take_back_called(units, &mut is_left_out);
    take_back_providers(units, &mut is_left_out);
    let mut is_left_out = is_left_out.into_iter();
    units.retain(|_| is_left_out.next() == Some(false));
    depends_on_calls
}

fn definitions(unit: &Unit) -> impl Iterator<Item = &str> {
    let modules = unit.scans[0]
        .provides
        .iter()
        .map(|module| module.name.as_str());
    modules.chain(
        unit.scans[0]
            .external_procedures
            .iter()
            .map(|(name, _)| name.as_str()),
    )
}

fn compiled<'a>(units: &'a [Unit], is_left_out: &[bool]) -> Vec<&'a Unit> {
    let pairs = units.iter().zip(is_left_out);
    pairs
        .filter(|(_, is_left_out)| !**is_left_out)
        .map(|(unit, _)| unit)
        .collect()
}

/// A file may be a template when it is included, and the only provider of a module by itself.
fn take_back_providers(units: &[Unit], is_left_out: &mut [bool]) {
    loop {
        let compiled = compiled(units, is_left_out);
        let scans = || compiled.iter().flat_map(|unit| &unit.scans);
        let mut wanted: HashSet<_> = scans()
            .flat_map(|scan| &scan.requires)
            .map(|used| &used.name)
            .collect();
        for provided in scans().flat_map(|scan| &scan.provides) {
            wanted.remove(&provided.name);
        }
        let provides_wanted = |unit: &Unit| {
            unit.scans
                .iter()
                .flat_map(|scan| &scan.provides)
                .any(|each| wanted.contains(&each.name))
        };
        let Some(provider) =
            (0..units.len()).find(|index| is_left_out[*index] && provides_wanted(&units[*index]))
        else {
            return;
        };
        take_back(units, is_left_out, provider);
    }
}

/// In every library that lists it.
fn take_back(units: &[Unit], is_left_out: &mut [bool], index: usize) {
    tracing::debug!(source = ?units[index].source, "is included, and needed by itself too");
    for (unit, is_left_out) in units.iter().zip(is_left_out) {
        *is_left_out &= unit.source != units[index].source;
    }
}

/// The same for an external procedure that is called, and that macros rename when it is included.
fn take_back_called(units: &[Unit], is_left_out: &mut [bool]) -> bool {
    let has_procedures = |index: &usize| {
        is_left_out[*index] && !units[*index].scans[0].external_procedures.is_empty()
    };
    let candidates: Vec<_> = (0..units.len()).filter(has_procedures).collect();
    let compiled = compiled(units, is_left_out);
    let statements = |unit: &Unit| {
        unit.context
            .scanner
            .statements(&unit.source, 0)
            .unwrap_or_default()
    };
    let includes_candidate = |unit: &&&Unit| {
        candidates
            .iter()
            .any(|index| unit.scans[0].includes.contains(&units[*index].source))
    };
    let of_includers = compiled
        .par_iter()
        .filter(includes_candidate)
        .flat_map_iter(|unit| {
            let scopes = outline(&statements(unit));
            let is_body = |parent: Option<usize>| {
                parent.is_none_or(|parent| scopes[parent].kind != ScopeKind::Interface)
            };
            Vec::from_iter(
                scopes
                    .iter()
                    .filter(|scope| is_body(scope.parent))
                    .map(|scope| scope.name.clone()),
            )
        });
    let mut defined: HashSet<String> = of_includers.collect();
    defined.extend(
        compiled
            .iter()
            .flat_map(|unit| definitions(unit))
            .map(String::from),
    );
    let candidates = candidates
        .into_iter()
        .filter(|index| !definitions(&units[*index]).any(|name| defined.contains(name)));
    let candidates: Vec<_> = candidates.collect();
    if candidates.is_empty() {
        return false;
    }
    let called = compiled.par_iter().flat_map_iter(|unit| {
        let statements = statements(unit);
        let is_called = |name: &str| {
            statements
                .iter()
                .any(|statement| calls(&statement.text, name))
        };
        Vec::from_iter(
            candidates
                .iter()
                .copied()
                .filter(|index| definitions(&units[*index]).any(is_called)),
        )
    });
    for index in called.collect::<HashSet<_>>() {
        take_back(units, is_left_out, index);
    }
    true
}

/// `statement` is in lower case, and has no blanks if it is in fixed form.
fn calls(statement: &str, name: &str) -> bool {
    let is_name_character = |c: char| c.is_alphanumeric() || "_%".contains(c);
    statement.match_indices(name).any(|(at, _)| {
        let (before, after) = (&statement[..at], &statement[at + name.len()..]);
        let is_function =
            !before.ends_with(is_name_character) && after.trim_start().starts_with('(');
        is_function
            || (before.trim_end().ends_with("call") && !after.starts_with(is_name_character))
    })
}

#[cfg(test)]
mod tests {
    use super::calls;

    #[test]
    fn a_variable_of_the_same_name_is_no_call() {
        assert!(
            ["call f", "callf(1)", "x = 1 + f (2)"]
                .iter()
                .all(|text| calls(text, "f"))
        );
        assert!(
            !["call ff", "f = 1", "x = a%f(1) + of(2)"]
                .iter()
                .any(|text| calls(text, "f"))
        );
    }
}
