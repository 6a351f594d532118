//! Decides which sources are only there to be included, and so are not compiled.

use fortmod_scanner::{
    Diagnostic, Location, ModuleName,
    modules::graph::Unit,
    source::{
        Statement,
        outline::{ScopeKind, outline},
    },
};
use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
};

/// `listed` are the files that a manifest names one by one.
pub fn leave_out(
    units: &mut Vec<Unit>,
    listed: &HashSet<PathBuf>,
    unreadable: &mut Vec<(PathBuf, Diagnostic)>,
    warnings: &mut Vec<Diagnostic>,
) {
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
        return;
    }
    take_back_called(units, listed, &mut is_left_out);
    take_back_providers(units, &mut is_left_out);
    let mut is_left_out = is_left_out.into_iter();
    units.retain(|_| is_left_out.next() == Some(false));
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

/// The same for an external procedure. Where its file is included, macros may rename it, or it
/// may become a module's procedure, and neither defines the external one.
fn take_back_called(units: &[Unit], listed: &HashSet<PathBuf>, is_left_out: &mut [bool]) {
    let compiled = compiled(units, is_left_out);
    let defined: HashSet<_> = compiled.iter().flat_map(|unit| definitions(unit)).collect();
    let candidates = units.iter().enumerate().filter(|(index, unit)| {
        is_left_out[*index]
            && !unit.scans[0].external_procedures.is_empty()
            && !definitions(unit).any(|name| defined.contains(name))
    });
    let candidates = Vec::from_iter(candidates);
    if candidates.is_empty() {
        return;
    }
    let statements = |unit: &Unit| {
        unit.context
            .scanner
            .statements(&unit.source, 0)
            .unwrap_or_default()
    };
    let includes_candidate = |unit: &&&Unit| {
        candidates
            .iter()
            .any(|(_, file)| unit.scans[0].includes.contains(&file.source))
    };
    let mut hosts = HashMap::<String, Vec<&Unit>>::new();
    for &unit in compiled.iter().filter(includes_candidate) {
        let scopes = outline(&statements(unit));
        for scope in scopes.iter().filter(|scope| {
            scope
                .parent
                .is_some_and(|parent| scopes[parent].kind != ScopeKind::Interface)
        }) {
            hosts.entry(scope.name.clone()).or_default().push(unit);
        }
    }
    let names = candidates.iter().flat_map(|(_, file)| definitions(file));
    let namesakes: HashMap<_, _> = names
        .filter_map(|name| Some((name, Namesake::new(hosts.get(name)?, &compiled))))
        .collect();
    let called = compiled.par_iter().flat_map_iter(|unit| {
        let statements = statements(unit);
        let is_called = |name: &str| {
            statements
                .iter()
                .any(|statement| calls(&statement.text, name))
                && !namesakes
                    .get(name)
                    .is_some_and(|namesake| namesake.is_meant(name, unit, &statements))
        };
        let called = candidates
            .iter()
            .filter(|(_, file)| definitions(file).any(is_called));
        Vec::from_iter(called.map(|(index, _)| *index))
    });
    let mut needed: HashSet<_> = called.collect();
    let is_included = |file: &Unit| {
        compiled
            .iter()
            .any(|unit| unit.scans[0].includes.contains(&file.source))
    };
    needed.extend(
        candidates
            .iter()
            .filter(|(_, file)| listed.contains(&file.source) && is_included(file))
            .map(|(index, _)| *index),
    );
    for index in needed {
        take_back(units, is_left_out, index);
    }
}

/// A module procedure or an internal procedure that has the name of an external one.
struct Namesake<'a> {
    /// The sources that contain it.
    hosts: &'a [&'a Unit],
    /// The modules that may pass it on.
    modules: HashSet<&'a ModuleName>,
}

impl<'a> Namesake<'a> {
    fn new(hosts: &'a [&'a Unit], compiled: &[&'a Unit]) -> Self {
        let provided = |unit: &&'a Unit| unit.scans[0].provides.iter().map(|module| &module.name);
        let mut namesake = Self {
            hosts,
            modules: hosts.iter().flat_map(provided).collect(),
        };
        loop {
            let users = compiled.iter().filter(|unit| namesake.is_in_reach_of(unit));
            let (more, known) = (
                Vec::from_iter(users.flat_map(provided)),
                namesake.modules.len(),
            );
            namesake.modules.extend(more);
            if namesake.modules.len() == known {
                return namesake;
            }
        }
    }

    fn is_in_reach_of(&self, unit: &Unit) -> bool {
        unit.scans[0]
            .requires
            .iter()
            .any(|used| self.modules.contains(&used.name))
    }

    /// Whether a call of `name` in `unit` is to this procedure, and not to the external one.
    fn is_meant(&self, name: &str, unit: &Unit, statements: &[Statement]) -> bool {
        let texts = || {
            statements
                .iter()
                .map(|statement| statement.text.trim_start())
        };
        let lists_name = |list: &str| {
            list.split([',', ':', '=', '>'])
                .any(|item| item.trim() == name)
        };
        let scopes = outline(statements);
        let has_interface = scopes.iter().any(|scope| {
            scope.name == name
                && !scope.is_separate
                && scope
                    .parent
                    .is_some_and(|parent| scopes[parent].kind == ScopeKind::Interface)
        });
        let is_declared_external = texts()
            .filter_map(|text| text.split_once("external"))
            .any(|(_, list)| lists_name(list));
        let imports_name = || {
            unit.scans[0].requires.iter().any(|used| used.as_parent)
                || texts().any(|text| {
                    text.starts_with("use")
                        && (!text.replace(' ', "").contains(",only:") || lists_name(text))
                })
        };
        !has_interface
            && !is_declared_external
            && (self.hosts.iter().any(|host| host.source == unit.source)
                || (self.is_in_reach_of(unit) && imports_name()))
    }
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
