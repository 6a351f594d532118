//! What makes a graph impossible to build, or unsafe to.

mod outside;

use super::{Edge, Graph, Origin, Unit, UnitId};
use crate::{Diagnostic, Location, ModuleName, listings::Listings, modules::lookup, paths};
use std::collections::{BTreeSet, HashSet};

impl Graph {
    /// Every fault that stands in the way of a build.
    pub fn faults(&self) -> Vec<Diagnostic> {
        let mut faults = self.missing_includes();
        faults.extend(self.duplicates());
        faults.extend(self.cycle_fault());
        faults.extend(self.unresolved());
        faults.extend(self.foreign_modules(|_, _| true));
        faults.extend(self.strays());
        faults
    }

    /// The compilers accept such a file without a word if it starts with a comment.
    pub fn line_end_warnings(&self) -> impl Iterator<Item = Diagnostic> {
        let units = self.units.iter().filter(|unit| unit.scans[0].is_one_line);
        units.map(|unit| {
            Diagnostic::warning(
                "this file's lines end in CR alone, so the compiler reads it as one line",
            )
            .at(Location::new(&unit.source, 0), "")
            .help("save it with LF or CR LF line ends")
        })
    }

    pub fn missing_includes(&self) -> Vec<Diagnostic> {
        let scans = self.units.iter().flat_map(|unit| &unit.scans);
        let mut seen = HashSet::new();
        let missing = scans.flat_map(|scan| &scan.missing_includes);
        missing
            .filter(|include| seen.insert((&include.name, &include.at)))
            .map(|include| {
                Diagnostic::fault(format!("the include file `{}` was not found", include.name))
                    .at(include.at.clone(), "included here")
                    .help(
                        outside::package_hint(&include.name)
                            .unwrap_or("correct the name, or add its folder with -I"),
                    )
            })
            .collect()
    }

    pub fn duplicates(&self) -> Vec<Diagnostic> {
        let mut repeated: Vec<_> = self
            .modules()
            .filter(|m| self.providers(m).len() > 1)
            .collect();
        repeated.sort();
        repeated
            .into_iter()
            .filter_map(|module| self.duplicate(module))
            .collect()
    }

    fn duplicate(&self, module: &ModuleName) -> Option<Diagnostic> {
        let mut claimed = std::collections::HashMap::new();
        for &id in self.providers(module) {
            let unit = &self.units[id];
            let file = unit.context.toolchain.naming().module_file(module);
            for (_, target, _) in unit.targets().filter(|(_, t, _)| unit.provides(module, t)) {
                let Some(artifact) = unit.context.layout().artifact(&file, target) else {
                    continue;
                };
                let first = *claimed.entry((unit.scope, artifact)).or_insert(id);
                if first != id {
                    let scope = &self.scopes[unit.scope].name;
                    return Some(
                        Diagnostic::fault(format!(
                            "module `{module}` is provided twice in {scope}"
                        ))
                        .at(definition(&self.units[first], module), "first here")
                        .at(definition(unit, module), "and again here")
                        .help("leave one file out with --exclude, or rename one module"),
                    );
                }
            }
        }
        None
    }

    pub fn cycle_fault(&self) -> Option<Diagnostic> {
        let next = self.cycle.iter().cycle().skip(1);
        let step = |(&user, &provider): (&UnitId, &UnitId)| {
            let edge = self.edges[user]
                .iter()
                .find(|e| e.origin.provider() == Some(provider))?;
            Some((self.required(user, edge), self.on_target(user, edge)))
        };
        let steps: Vec<_> = self.cycle.iter().zip(next).filter_map(step).collect();
        let names = [steps.last()?]
            .into_iter()
            .chain(&steps)
            .map(|(required, _)| required.name.as_str());
        let mut fault = Diagnostic::fault(format!(
            "module cycle: {}",
            names.collect::<Vec<_>>().join(" -> ")
        ));
        for (required, on_target) in steps {
            fault = fault.at(
                required.at.clone(),
                format!("needs `{}`{on_target}", required.name),
            );
        }
        Some(fault.help(
            "move what these files share into a module of its own, or the `use` into a submodule",
        ))
    }

    fn on_target(&self, user: UnitId, edge: &Edge) -> String {
        match edge.target() {
            0 => String::new(),
            _ => format!(" for {}", self.target(user, edge).name),
        }
    }

    /// Modules that nobody provides, and those that two used libraries do.
    fn unresolved(&self) -> Vec<Diagnostic> {
        let mut faults = Vec::new();
        let mut reported = HashSet::new();
        for (user, edges) in self.edges.iter_enumerated() {
            for edge in edges {
                let name = &self.required(user, edge).name;
                let key = (self.units[user].scope, name);
                let fault = match edge.origin {
                    _ if reported.contains(&key) => None,
                    Origin::Missing => Some(self.missing(user, edge)),
                    Origin::Project { provider, .. } => self.ambiguous(user, edge, provider),
                    _ => None,
                };
                if let Some(fault) = fault {
                    reported.insert(key);
                    faults.push(fault);
                }
            }
        }
        faults
    }

    fn ambiguous(&self, user: UnitId, edge: &Edge, provider: UnitId) -> Option<Diagnostic> {
        let (required, scope) = (self.required(user, edge), self.units[user].scope);
        let first = &self.units[provider];
        let is_rival = |unit: &&Unit| {
            let own = &self.scopes[scope];
            unit.scope != first.scope
                && own.sees.contains(&unit.scope)
                && !(own.shares_its_folder && unit.source == first.source)
        };
        let mut rivals = self
            .providers(&required.name)
            .iter()
            .map(|id| &self.units[*id]);
        let second = rivals.find(is_rival).filter(|_| first.scope != scope)?;
        let place = |unit: &Unit| format!("provided by {}", self.scopes[unit.scope].name);
        Some(
            Diagnostic::fault(format!(
                "module `{}` is provided twice to {}",
                required.name, self.scopes[scope].name
            ))
            .at(required.at.clone(), "used here")
            .at(definition(first, &required.name), place(first))
            .at(definition(second, &required.name), place(second))
            .help("keep only one of the two in `uses`, or rename one module"),
        )
    }

    /// For a build whose flags fortmod does not write: the project's modules that other files hide.
    pub fn hidden_modules(&self) -> Vec<Diagnostic> {
        let (mut faults, mut seen) = (Vec::new(), HashSet::new());
        for (id, unit) in self.units.iter_enumerated() {
            for edge in self.edges[id].iter().filter(|edge| edge.target() == 0) {
                let required = self.required(id, edge);
                if let Some(provider) = edge.origin.provider()
                    && seen.insert((&required.name, unit.search_key(0)))
                    && let Some(file) = self.file_ahead_of(unit, required, provider)
                {
                    let help =
                        "delete that file, or put -I and the module folder first among the flags";
                    faults.push(stray_fault(&file, &required.at).help(help));
                }
            }
        }
        faults
    }

    /// The compiler looks in the working folder, and perhaps beside the source, before any `-I`.
    fn strays(&self) -> Vec<Diagnostic> {
        let mut faults = Vec::new();
        let (listings, mut reported) = (Listings::default(), BTreeSet::new());
        for (id, unit) in self.units.iter_enumerated() {
            let naming = unit.context.toolchain.naming();
            let folders = unit.folders_before_flags();
            let used = self.edges[id].iter().filter_map(|edge| {
                let (required, writer) = (self.required(id, edge), edge.origin.provider()?);
                Some((
                    &required.name,
                    required.file(naming),
                    self.target(id, edge),
                    &required.at,
                    writer,
                ))
            });
            let rereads = unit
                .context
                .toolchain
                .family
                .conventions()
                .compiling
                .rereads_own_modules;
            let own = unit
                .targets()
                .filter(|(_, _, scan)| {
                    scan.uses_own_modules && (rereads || scan.provides.len() > 1)
                })
                .flat_map(|(_, target, scan)| {
                    scan.provides
                        .iter()
                        .map(move |p| (&p.name, naming.module_file(&p.name), target, &p.at, id))
                });
            for (name, file, target, at, writer) in used.chain(own) {
                // Another build system may have several targets write one module.
                let writes_into = |folder: &std::path::Path, provider: &UnitId| {
                    let scope = &self.scopes[self.units[*provider].scope];
                    (*provider == writer || scope.shares_its_folder)
                        && paths::same_file(folder, &scope.module_folder)
                };
                for folder in &folders {
                    if let Ok(Some(found)) = lookup::find_listed(&listings, folder, &file, target)
                        && !self
                            .providers(name)
                            .iter()
                            .any(|it| writes_into(folder, it))
                        && reported.insert(found.path.clone())
                    {
                        faults.push(stray_fault(&found.path, at));
                    }
                }
            }
        }
        faults
    }
}

pub fn stray_fault(stray: &std::path::Path, at: &Location) -> Diagnostic {
    Diagnostic::fault(format!(
        "the stray module file {} would shadow the build's own",
        stray.display()
    ))
    .at(at.clone(), "the compiler would read it for this line")
    .help("it is left from another compile: delete it or move it away")
}

/// Where `unit` defines `module`.
pub fn definition(unit: &Unit, module: &ModuleName) -> Location {
    let provided = unit
        .scans
        .iter()
        .flat_map(|scan| &scan.provides)
        .find(|p| p.name == *module);
    provided.map_or_else(
        || Location::new(&unit.source, 0),
        |provided| provided.at.clone(),
    )
}
