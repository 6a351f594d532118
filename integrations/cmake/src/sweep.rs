//! Removes the outputs that a build no longer makes, so that their users fail as in a clean build.

use crate::{Tree, cache, description::Description, tree::first_pass_stamp};
use fortmod_compile::{Expected, ModuleFolders, Phase, all_published};
use fortmod_graph::ScannedBuild;
use fortmod_scanner::{
    Digest, Layout, Result,
    files::{self, Written},
    modules::{prediction::predict, suffixes::is_module_file},
};
use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Finds the objects that the compile step has made by their records, and removes those that are not
/// `wanted`, with their module files. If another compile writes one of those too, it runs again.
pub fn objects_other_than(tree: &Tree, wanted: &HashSet<&OsStr>) -> Result<()> {
    let (mut pending, mut unwanted) = (vec![(tree.top.clone(), false)], BTreeSet::new());
    while let Some((folder, is_of_target)) = pending.pop() {
        for entry in entries(&folder) {
            let path = entry.path();
            let ends_in = |ending: &str| path.extension() == Some(ending.as_ref());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_of_target =
                    is_of_target || (ends_in("dir") && folder.ends_with("CMakeFiles"));
                // An ExternalProject is a build of its own.
                if is_of_target || !(path.ends_with(".git") || path.join(cache::FILE_NAME).exists())
                {
                    pending.push((path, is_of_target));
                }
            } else if is_of_target && ends_in("fortmod") {
                let mut object = path.with_extension("");
                if object.extension() == Some("modules".as_ref()) {
                    object.set_extension("");
                }
                unwanted.extend((!wanted.contains(object.as_os_str())).then_some(object));
            }
        }
    }
    unwanted.iter().try_for_each(|object| remove_object(object))
}

fn remove_object(object: &Path) -> Result<()> {
    tracing::debug!("{} has left the build", object.display());
    for (path, digest) in all_published(object) {
        Written { path, digest }.remove()?;
    }
    let records = [Phase::Whole, Phase::Modules].map(|phase| phase.record_path(object));
    let others = [
        object.into(),
        Expected::path(object),
        first_pass_stamp(object),
    ];
    others
        .iter()
        .chain(&records)
        .try_for_each(|file| files::remove(file))
}

/// Removes the module files that a target has written and that none of its sources provides now. The
/// links that it has kept show which those are. `target_of` gives the target of a compile.
pub fn modules(
    description: &Description,
    build: &ScannedBuild,
    target_of: impl Fn(usize) -> usize,
    is_known: impl Fn(usize) -> bool,
) -> Result<()> {
    let mut of_targets = vec![(HashSet::new(), BTreeSet::new()); description.targets.len()];
    let mut written = HashSet::new();
    for (unit, imported) in build.units.iter().zip(&build.imported) {
        let (names, folders) = &mut of_targets[target_of(imported.compile)];
        let folder = &build.scopes[unit.scope.index()].module_folder;
        folders.insert(folder.as_os_str());
        for file in unit
            .scans
            .iter()
            .flat_map(|scan| predict(unit.context.toolchain.naming(), scan))
        {
            written.insert((folder.as_os_str(), file.name.clone()));
            names.insert(file.name);
        }
    }
    for (index, (names, folders)) in of_targets
        .iter()
        .enumerate()
        .filter(|(index, _)| is_known(*index))
    {
        for (kept, name) in kept_files(&description.targets[index].folder) {
            let host = Layout::of_variant(&name).map_or(name.clone(), |(_, host)| host);
            if names.contains(&host) {
                continue;
            }
            let digest = Digest::of_file(&kept).ok();
            for folder in folders
                .iter()
                .filter(|folder| !written.contains(&(**folder, host.clone())))
            {
                let path = Path::new(folder).join(&name);
                // A custom command may have written an equal one since.
                if let Some(digest) =
                    digest.filter(|_| files::modified(&path) == files::modified(&kept))
                {
                    Written { path, digest }.remove()?;
                }
            }
            files::remove(&kept)?;
        }
    }
    Ok(())
}

/// Each with the name of its module file.
fn kept_files(target_folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for entry in entries(target_folder) {
        let name = entry.file_name().to_string_lossy().into_owned();
        match name.strip_suffix(ModuleFolders::KEPT_ENDING) {
            Some(name) if is_module_file(name.as_ref()) => found.push((entry.path(), name.into())),
            None if fortmod_scanner::modules::layout::is_target_name(&name) => {
                let variants = kept_files(&entry.path()).into_iter();
                found.extend(variants.map(|(path, file)| (path, format!("{name}/{file}"))));
            }
            _ => {}
        }
    }
    found
}
