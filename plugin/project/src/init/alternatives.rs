//! Files that define the same module or external procedure, so that a library can hold only one.

use fortmod_scanner::{Diagnostic, Location, modules::graph::Unit};

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

const MOST_NAMED: usize = 3;

/// Modules and procedures that are all defined in the same two or more places.
#[derive(Default)]
pub struct Alternatives {
    /// Such as "module `k`".
    names: Vec<String>,
    /// The files of each place. A place is a folder, or a file where two definitions share a folder.
    pub choices: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    /// Where the first of `names` is defined.
    places: Vec<Location>,
}

pub fn among(root: &Path, library: &[&Unit]) -> Vec<Alternatives> {
    let defined: Vec<_> = library.iter().map(|unit| definitions(unit)).collect();
    let mut by_name = BTreeMap::<String, BTreeMap<&Path, Location>>::new();
    for (unit, definitions) in library.iter().zip(defined) {
        let file = unit.source.strip_prefix(root).unwrap_or(&unit.source);
        for (name, at) in definitions {
            by_name.entry(name).or_default().insert(file, at);
        }
    }
    let mut groups = BTreeMap::<Vec<&Path>, Alternatives>::new();
    for (name, files) in by_name.into_iter().filter(|(_, files)| files.len() > 1) {
        let mut choices: Vec<_> = files.keys().filter_map(|file| file.parent()).collect();
        if BTreeSet::from_iter(&choices).len() < files.len() {
            choices = files.keys().copied().collect();
        }
        let key = Vec::from_iter(BTreeSet::from_iter(choices.iter().copied()));
        let group = groups.entry(key).or_default();
        for (choice, file) in choices.into_iter().zip(files.keys()) {
            let own = group.choices.entry(choice.into()).or_default();
            own.insert(file.into());
        }
        if group.names.is_empty() {
            group.places.extend(files.into_values());
        }
        group.names.push(name);
    }
    groups.into_values().collect()
}

fn definitions(unit: &Unit) -> Vec<(String, Location)> {
    let modules = unit.scans.iter().flat_map(|scan| &scan.provides);
    let modules = modules.map(|module| (format!("module `{}`", module.name), module.at.clone()));
    let procedures = unit.scans[0].external_procedures.iter();
    let procedures = procedures.map(|(name, at)| (format!("procedure `{name}`"), at.clone()));
    modules.chain(procedures).collect()
}

impl Alternatives {
    pub fn summary(&self) -> String {
        let (named, more) = self.names.split_at(self.names.len().min(MOST_NAMED));
        let more = match more.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let count = self.choices.len();
        format!("{count} alternatives define {}{more}", named.join(", "))
    }

    pub fn warning(&self) -> Diagnostic {
        let mut warning = Diagnostic::warning(self.summary())
            .help("choose one: fortmod.toml lists them under `exclude`, as comments");
        warning.places = Vec::from_iter(self.places.iter().map(|at| (at.clone(), String::new())));
        warning
    }
}
