//! What a crate passes to those that depend on it. Cargo hands it to direct dependents only, and
//! only for a crate with a `links` key, so each crate repeats what it was given.

use crate::cargo::Cargo;
use fortmod_project::{
    project::{ProductKind, Project},
    steps::Steps,
};
use fortmod_scanner::{Diagnostic, Family, Result, modules::graph::ScopeId};
use serde::{Deserialize, Serialize};
use std::{collections::HashSet, path::PathBuf};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Exports {
    version: u32,
    family: Family,
    /// With the include folders, as between the libraries of one project.
    pub module_folders: Vec<String>,
    /// In link order. Only the links that the Fortran compiler does need them.
    libraries: Vec<String>,
}

pub fn of_dependencies(family: Family) -> Result<Vec<Exports>> {
    let mut variables: Vec<_> = std::env::vars_os().collect();
    variables.sort();
    let read = |links: &str, text: &str| {
        let exports = serde_json::from_str(text)
            .ok()
            .filter(|exports: &Exports| exports.version == VERSION);
        let which = format!("the dependency that links `{}`", links.to_lowercase());
        match exports {
            None => Err(Diagnostic::unable(format!(
                "{which} was built by another version of fortmod-build"
            ))
            .help("give both crates the same version")),
            Some(other) if other.family != family => Err(Diagnostic::fault(format!(
                "{} cannot read the modules of {which}, which {} compiled",
                family.name(),
                other.family.name()
            ))
            .help("name one compiler for all crates in FC")),
            Some(exports) => Ok(exports),
        }
    };
    let ours = variables.iter().filter_map(|(name, value)| {
        let links = name
            .to_str()?
            .strip_prefix("DEP_")?
            .strip_suffix("_FORTMOD")?;
        Some(read(links, value.to_str()?))
    });
    ours.collect()
}

/// Shared libraries and programs need the dependencies' code before rustc links anything.
pub fn add_to_links(project: &Project, steps: &mut Steps, dependencies: &[Exports]) {
    let libraries = in_link_order(
        dependencies
            .iter()
            .flat_map(|exports| exports.libraries.clone()),
    );
    for link in steps
        .links
        .iter_mut()
        .filter(|link| project.products[link.product].kind != ProductKind::Static)
    {
        let is_own = |path: &&PathBuf| path.starts_with(&project.settings.build);
        let own = link.libraries.iter().take_while(is_own).count();
        link.after.splice(own..own, libraries.iter().cloned());
        link.libraries.extend(libraries.iter().map(PathBuf::from));
    }
}

/// Keeps the last mention of each library, which comes after all the libraries that need it.
fn in_link_order(libraries: impl DoubleEndedIterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut ordered: Vec<_> = libraries
        .rev()
        .filter(|path| seen.insert(path.clone()))
        .collect();
    ordered.reverse();
    ordered
}

pub fn publish(cargo: &Cargo, project: &Project, steps: &Steps, dependencies: &[Exports]) {
    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let is_library = |id: &ScopeId| project.products[*id].kind != ProductKind::Program;
    let ids = || project.products.indices().filter(is_library);
    let own = ids().map(|id| text(&project.graph.scopes[id].module_folder));
    let flags = ids().flat_map(|id| &project.products[id].flags);
    let searched =
        flags.filter_map(|flag| flag.strip_prefix("-I").filter(|folder| !folder.is_empty()));
    let mut seen = HashSet::new();
    let folders = own
        .chain(searched.map(String::from))
        .filter(|folder| seen.insert(folder.clone()));
    let links = steps
        .links
        .iter()
        .rev()
        .filter(|link| is_library(&link.product));
    let inherited = dependencies
        .iter()
        .flat_map(|exports| exports.libraries.clone());
    let exports = Exports {
        version: VERSION,
        family: project.family,
        module_folders: folders.collect(),
        libraries: in_link_order(links.map(|link| text(&link.output)).chain(inherited)),
    };
    cargo.instruct("metadata=fortmod", serde_json::json!(exports));
}
