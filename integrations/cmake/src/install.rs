//! CMake code that installs module files with all their variants.

use crate::{
    objects::Objects,
    package::quote,
    record::{Pass, ScanRecord, module_of},
    tree::{Tree, configuration, support_folder, target_name},
};
use fortmod_scanner::{
    Diagnostic, Digest, Layout, Result, modules::modfile::intel::IntelModule, paths,
};
use std::{
    collections::{BTreeMap, HashSet},
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

/// The files that one compile wrote for one module: their digests, by their names in `folder`.
struct Module {
    folder: PathBuf,
    files: BTreeMap<PathBuf, Digest>,
}

/// By the name of the host's file. None if the object has not been built.
fn modules_of(object: &Path) -> Option<BTreeMap<String, Module>> {
    let record = ScanRecord::load(object).filter(|_| object.exists())?;
    let mut modules = BTreeMap::new();
    if !matches!(record.pass, Pass::Whole | Pass::Object) {
        return Some(modules);
    }
    // A compile may also publish ifx's generated interfaces, with their sources.
    let published = record.published(object).into_iter();
    let provided = Vec::from_iter(record.provides.iter().map(|name| module_of(name.as_ref())));
    for (file, digest) in published.filter(|(file, _)| provided.contains(&module_of(file))) {
        let module = modules
            .entry(format!("{}.mod", module_of(&file)?))
            .or_insert_with(|| Module {
                folder: record.module_folder.clone(),
                files: BTreeMap::new(),
            });
        module.files.insert(
            file.strip_prefix(&record.module_folder).ok()?.into(),
            digest,
        );
    }
    Some(modules)
}

/// Installs the file `name` under the folder that the CMake variable `destination` holds.
fn install(module: &Module, name: &Path) -> Vec<u8> {
    let below = name.parent().into_iter().flatten();
    let below: String = below
        .map(|part| format!("/{}", paths::text(part)))
        .collect();
    let start = format!("file(INSTALL DESTINATION \"${{destination}}{below}\" TYPE FILE FILES ");
    [start.as_bytes(), &quote(&module.folder.join(name)), b")\n"].concat()
}

/// Plain ifx would prefer the `k.modmic` of an earlier install to a new `k.mod` that has none.
/// Its seal shows that fortmod made it.
fn remove_old_variant(module: &Module, name: &OsStr, installed: &Path) -> Vec<u8> {
    let variant = Layout::driver_variant(&paths::text(name));
    let old = installed.with_file_name(&variant);
    let is_sealed =
        |bytes: Vec<u8>| IntelModule::parse(&bytes).is_some_and(|file| file.seal().is_some());
    if module.files.contains_key(Path::new(&variant)) || !fs::read(&old).is_ok_and(is_sealed) {
        return Vec::new();
    }
    [b"file(REMOVE ", &quote(&old)[..], b")\n"].concat()
}

/// Installs each module file of a target under `${destination}`.
pub fn script(tree: &Tree, target: &str, config: &str) -> Result<Vec<u8>> {
    let mut script = Vec::new();
    let not_built = || {
        Diagnostic::fault(format!("target {target} has not been built"))
            .help("build it, then install")
    };
    let objects = Objects::load(tree)?.objects;
    if objects.is_empty() && !tree.state("prepared").exists() {
        return Err(not_built());
    }
    let objects = objects.into_iter().map(|object| object.path);
    for object in objects.filter(|object| target_name(object) == target) {
        let own = configuration(support_folder(&object)?);
        if !own.is_empty() && !own.eq_ignore_ascii_case(config) {
            continue;
        }
        let modules = modules_of(&object).ok_or_else(not_built)?;
        for module in modules.values() {
            script.extend(module.files.keys().flat_map(|name| install(module, name)));
        }
    }
    Ok(script)
}

/// Installs, beside each of this build's modules among `installed`, the variants that are missing.
pub fn complete(tree: &Tree, installed: &[PathBuf]) -> Result<Vec<u8>> {
    let mut built = BTreeMap::<String, Vec<Module>>::new();
    let objects = Objects::load(tree)?.objects;
    for (name, module) in objects
        .iter()
        .filter_map(|object| modules_of(&object.path))
        .flatten()
    {
        built.entry(name).or_default().push(module);
    }
    let mut present: HashSet<PathBuf> = installed.iter().cloned().collect();
    let mut script = Vec::new();
    for path in installed {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            continue;
        };
        let mut staged = env::var_os("DESTDIR").unwrap_or_default();
        staged.push(path);
        let digest = Digest::of(&fs::read(&staged).unwrap_or_default());
        let candidates = built.get(&paths::text(name)).into_iter().flatten();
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
        script.extend(remove_old_variant(module, name, staged.as_ref()));
        let variants = module
            .files
            .keys()
            .filter(|own| own.extension() != Some("smod".as_ref()));
        for own in variants.filter(|own| present.insert(folder.join(own))) {
            script.extend(
                [
                    b"set(destination ",
                    &quote(folder)[..],
                    b")\n",
                    &install(module, own),
                ]
                .concat(),
            );
        }
    }
    Ok(script)
}
