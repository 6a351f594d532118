//! CMake code that installs module files with all their variants.

use crate::{
    Tree,
    configuration::Configuration,
    description::{Description, Target},
};
use fortmod_compile::{Expected, all_published, is_generated_interface};
use fortmod_graph::CompilePlan;
use fortmod_scanner::{Diagnostic, Digest, Layout, Result, modules::modfile::intel, paths, quote};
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
    let plan = CompilePlan::load(&Expected::path(object)).filter(|_| object.exists())?;
    let (mut modules, folder) = (BTreeMap::new(), &plan.expected.libraries.first()?.published);
    // A compile may also publish ifx's generated interfaces, with their sources.
    for (file, digest) in all_published(object)
        .into_iter()
        .filter(|(file, _)| !is_generated_interface(file))
    {
        let file = paths::real(file.parent()?).join(file.file_name()?);
        let stem = file.file_name()?.to_str()?.split('.').next()?;
        let module = modules
            .entry(format!("{stem}.mod"))
            .or_insert_with(|| Module {
                folder: folder.clone(),
                files: BTreeMap::new(),
            });
        module
            .files
            .insert(file.strip_prefix(folder).ok()?.into(), digest);
    }
    Some(modules)
}

/// The hooked targets of the configuration that is being installed.
fn targets(tree: &Tree, config: &str) -> Option<Vec<Target>> {
    let names = Configuration::load(tree)?.configurations;
    let name = names.iter().find(|name| name.eq_ignore_ascii_case(config));
    let mut targets =
        Description::load(&tree.plan_folder(name.map_or("", String::as_str)))?.targets;
    // With CMAKE_CROSS_CONFIGS a manifest builds other configurations too.
    targets.retain(|target| name.is_none_or(|name| target.folder.ends_with(name)));
    Some(targets)
}

/// Installs the file `name` under the folder that the CMake variable `destination` holds.
fn install(module: &Module, name: &Path) -> Vec<u8> {
    let below = name.parent().into_iter().flatten();
    let below: String = below
        .map(|part| format!("/{}", paths::text(part)))
        .collect();
    let start = format!("file(INSTALL DESTINATION \"${{destination}}{below}\" TYPE FILE FILES ");
    [
        start.as_bytes(),
        &quote::cmake(module.folder.join(name)),
        b")\n",
    ]
    .concat()
}

/// Plain ifx would prefer the `k.modmic` of an earlier install to a new `k.mod` that has none.
/// Its seal shows that fortmod made it.
fn remove_old_variant(module: &Module, name: &OsStr, installed: &Path) -> Vec<u8> {
    let variant = Layout::driver_variant(&paths::text(name));
    let old = installed.with_file_name(&variant);
    if module.files.contains_key(Path::new(&variant)) || !intel::is_sealed(&old) {
        return Vec::new();
    }
    [b"file(REMOVE ", &quote::cmake(&old)[..], b")\n"].concat()
}

/// Installs each module file of a target under `${destination}`, or else sets `is_stock`.
pub fn script(tree: &Tree, name: &str, config: &str) -> Result<Vec<u8>> {
    let not_built = || {
        Diagnostic::fault(format!("target {name} has not been built"))
            .help("build it, then install")
    };
    let targets = match targets(tree, config) {
        None if Configuration::load(tree).is_some() => return Err(not_built()),
        targets => targets.unwrap_or_default(),
    };
    let Some(target) = targets.iter().find(|target| target.name == name) else {
        return Ok(b"set(is_stock TRUE)".into());
    };
    let mut script = Vec::new();
    for source in &target.sources {
        for module in modules_of(&source.object).ok_or_else(not_built)?.values() {
            script.extend(module.files.keys().flat_map(|name| install(module, name)));
        }
    }
    Ok(script)
}

/// Installs, beside each of this build's modules among `installed`, the variants that are missing.
pub fn complete(tree: &Tree, config: &str, installed: &[PathBuf]) -> Result<Vec<u8>> {
    let mut built = BTreeMap::<String, Vec<Module>>::new();
    let names = HashSet::<_>::from_iter(installed.iter().filter_map(|path| path.file_name()));
    let is_concerned = |target: &Target| {
        let mut kept = fs::read_dir(&target.folder).into_iter().flatten().flatten();
        kept.any(|entry| {
            entry
                .path()
                .file_stem()
                .is_some_and(|name| names.contains(name))
        })
    };
    let targets = targets(tree, config)
        .unwrap_or_default()
        .into_iter()
        .filter(is_concerned);
    for (name, module) in targets
        .flat_map(|target| target.sources)
        .filter_map(|it| modules_of(&it.object))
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
                    &quote::cmake(folder)[..],
                    b")\n",
                    &install(module, own),
                ]
                .concat(),
            );
        }
    }
    Ok(script)
}
