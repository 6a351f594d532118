//! CMake code that installs module files with all their variants.

use crate::{
    launch::{Notes, published},
    package::escape,
    tree::{Tree, configuration, support_folder},
};
use fortmod_scanner::Digest;
use fortmod_scanner::{Diagnostic, Result};
use std::{
    collections::{BTreeMap, HashSet},
    env, fs,
    path::{Path, PathBuf},
};

/// The files that one compile wrote for one module: their digests, by their names in `folder`.
struct Module {
    folder: PathBuf,
    files: BTreeMap<PathBuf, Digest>,
}

/// By the name of the host's file. None if the object has not been built.
fn modules_of(object: &Path) -> Option<BTreeMap<String, Module>> {
    let notes = Notes::load(object).filter(|_| object.exists())?;
    let mut modules = BTreeMap::new();
    for (file, digest) in published(object) {
        let name = fortmod_scanner::paths::text(file.file_name()?);
        let module = modules.entry(format!("{}.mod", name.split('.').next()?));
        let module = module.or_insert_with(|| Module {
            folder: notes.module_folder.clone(),
            files: BTreeMap::new(),
        });
        let name = file.strip_prefix(&notes.module_folder).ok()?;
        module.files.insert(name.into(), digest);
    }
    Some(modules)
}

/// `destination` is CMake text.
fn install(module: &Module, name: &Path, destination: &str) -> String {
    let below = name.parent().into_iter().flatten();
    let below: String = below
        .map(|part| format!("/{}", fortmod_scanner::paths::text(part)))
        .collect();
    let file = escape(&fortmod_scanner::paths::text(module.folder.join(name)));
    format!("file(INSTALL DESTINATION \"{destination}{below}\" TYPE FILE FILES \"{file}\")\n")
}

/// Installs each module file of a target under `${destination}`.
pub fn script(tree: &Tree, target: &str, config: &str) -> Result<String> {
    let mut script = String::new();
    for compile in tree.compiles_in(&tree.target(target)?.folder)? {
        let own = configuration(support_folder(&compile.object)?);
        if !own.is_empty() && !own.eq_ignore_ascii_case(config) {
            continue;
        }
        let modules = modules_of(&compile.object).ok_or_else(|| {
            Diagnostic::fault(format!("target {target} has not been built"))
                .help("build it, then install")
        })?;
        for module in modules.values() {
            let names = module.files.keys();
            script.extend(names.map(|name| install(module, name, "${destination}")));
        }
    }
    Ok(script)
}

/// Installs, beside each of this build's modules among `installed`, the variants that are missing.
pub fn complete(tree: &Tree, installed: &[PathBuf]) -> Result<String> {
    let mut built = BTreeMap::<String, Vec<Module>>::new();
    for (name, module) in tree
        .compiles()?
        .keys()
        .filter_map(|o| modules_of(o))
        .flatten()
    {
        built.entry(name).or_default().push(module);
    }
    let mut present: HashSet<PathBuf> = installed.iter().cloned().collect();
    let mut script = String::new();
    for path in installed {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            continue;
        };
        let mut staged = env::var_os("DESTDIR").unwrap_or_default();
        staged.push(path);
        let digest = Digest::of(&fs::read(&staged).unwrap_or_default());
        let candidates = built
            .get(&fortmod_scanner::paths::text(name))
            .into_iter()
            .flatten();
        let holds = |module: &Module, own: &Path| module.files.get(own) == Some(&digest);
        // In the `subdir` layout a device's file has the name of the host's.
        let is_variant = |module: &Module| {
            module
                .files
                .keys()
                .any(|own| own != name && path.ends_with(own))
        };
        if candidates.clone().any(is_variant) {
            continue;
        }
        let mut as_host = candidates
            .clone()
            .filter(|module| holds(module, name.as_ref()));
        let Some(module) = as_host.next() else {
            if candidates
                .clone()
                .any(|m| m.files.keys().any(|own| holds(m, own)))
            {
                return Err(Diagnostic::fault(format!(
                    "a device's module file was installed as the host's {}",
                    path.display()
                ))
                .help("choose the layout suffix, or keep the subfolders of the module folder"));
            }
            continue;
        };
        // Nothing tells which of two such modules the rule meant.
        if as_host.any(|other| other.files != module.files) {
            continue;
        }
        let variants = module
            .files
            .keys()
            .filter(|own| own.extension() != Some("smod".as_ref()));
        for own in variants.filter(|own| present.insert(folder.join(own))) {
            script += &install(module, own, &escape(&fortmod_scanner::paths::text(folder)));
        }
    }
    Ok(script)
}
