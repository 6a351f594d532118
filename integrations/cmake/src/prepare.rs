//! What has to wait until CMake has generated the build, and comes before any target.

use crate::{
    make, ninja,
    objects::{Object, Objects},
    protocol,
    record::{ScanRecord, kept_file, module_of},
    tree::{Tree, support_folder},
    writers::ModuleWriters,
};
use fortmod_compile::Phase;
use fortmod_scanner::{Digest, Result, files};
use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

/// Runs when CMake has read the project, before it generates the rules.
///
/// Without a list of its objects, the folder is new, a copy, or from another version. Then no scan
/// in it can be trusted: each is done again, and `prepare` removes what has left the build.
pub fn end_configuration(tree: &Tree) -> Result<()> {
    if Objects::load(tree).is_err() {
        let scanned = Objects::find_scanned(tree)?;
        for object in &scanned.objects {
            forget_scan(object)?;
            // It names the module files by their absolute paths.
            if let Ok(support) = support_folder(&object.path) {
                files::remove(&support.join(make::CLEAN_SCRIPT))?;
            }
        }
        ModuleWriters::forget_all(tree);
        scanned.save(tree)?;
    }
    protocol::record(tree)
}

/// Ninja may not know of the files that this writes: `is_declared` is then false.
pub fn prepare(tree: &Tree, binary: &Path, is_declared: bool) -> Result<()> {
    protocol::check(tree)?;
    let objects = match tree.is_ninja() {
        true => ninja::prepare::prepare(tree, is_declared)?,
        false => make::hook::hook_all(tree, binary)?,
    };
    // A missing list is left for `end_configuration` to notice.
    if let Ok(before) = Objects::load(tree) {
        forget_what_changed(tree, &before, &objects)?;
        objects.save(tree)?;
    }
    files::write_atomically(&tree.state("prepared"), b"")
}

/// Removes what the hook has built, so that stock CMake starts from nothing of fortmod's.
pub fn withdraw(tree: &Tree) -> Result<()> {
    let built = Objects::load(tree).unwrap_or_default();
    remove_outputs(tree, &Vec::from_iter(&built.objects))?;
    Objects::remove(tree)?;
    files::remove(&tree.state("targets"))
}

fn forget_what_changed(tree: &Tree, before: &Objects, current: &Objects) -> Result<()> {
    let commands: HashMap<_, _> = current
        .objects
        .iter()
        .map(|object| (&object.path, object.command))
        .collect();
    let mut gone = Vec::new();
    for object in &before.objects {
        match commands.get(&object.path) {
            Some(command) if *command == object.command => {}
            Some(_) => mark_outdated(object)?,
            None => gone.push(object),
        }
    }
    let heirs = remove_outputs(tree, &gone)?;
    // Only the first writer of a module file declares it, and a scan decides that.
    let is_heir = |object: &&Object| heirs.contains(&object.path);
    current
        .objects
        .iter()
        .filter(is_heir)
        .try_for_each(forget_scan)
}

/// Until it is scanned again, other scans must not go by what its old command wrote.
fn mark_outdated(object: &Object) -> Result<()> {
    let Some(record) = ScanRecord::load(&object.path) else {
        return Ok(());
    };
    tracing::debug!("the command of {} has changed", object.path.display());
    ScanRecord {
        is_outdated: true,
        ..record
    }
    .save(&object.path)?;
    forget_scan(object)
}

fn forget_scan(object: &Object) -> Result<()> {
    match (object.stub.first(), support_folder(&object.path)) {
        (Some(stub), _) => ninja::forget_scan(stub),
        (None, Ok(support)) => make::forget_scan(support),
        (None, Err(_)) => Ok(()),
    }
}

/// Removes objects, and those of their module files that no other one writes. Returns the objects
/// that are now the first writers of the rest.
fn remove_outputs(tree: &Tree, objects: &[&Object]) -> Result<HashSet<PathBuf>> {
    let mut heirs = HashSet::new();
    // A placeholder's modules are in a record of its real object, which has to last until then.
    for object in objects {
        heirs.extend(remove_modules(tree, object)?);
    }
    for object in objects {
        remove_object(object)?;
    }
    Ok(heirs)
}

fn remove_modules(tree: &Tree, object: &Object) -> Result<Vec<PathBuf>> {
    let path = &object.path;
    let (Some(record), Ok(support)) = (ScanRecord::load(path), support_folder(path)) else {
        return Ok(Vec::new());
    };
    tracing::debug!("{} has left the build", path.display());
    let writers = ModuleWriters::new(tree, support);
    let (mut still_written, mut heirs) = (Vec::new(), Vec::new());
    for name in &record.provides {
        if let Some(first) = writers.remove(&record.module_folder, name, path)? {
            still_written.push(module_of(name.as_ref()));
            heirs.extend((!record.stand_ins.contains(name)).then_some(first));
        }
        files::remove(&kept_file(path, name)?)?;
    }
    for (file, digest) in record.published(path) {
        if !still_written.contains(&module_of(&file))
            && Digest::of_file(&file).is_ok_and(|own| own == digest)
        {
            files::remove(&file)?;
        }
    }
    Ok(heirs)
}

fn remove_object(object: &Object) -> Result<()> {
    let path = &object.path;
    if ScanRecord::load(path).is_none() {
        return Ok(());
    }
    // Should the source come back, it has to be scanned and compiled.
    forget_scan(object)?;
    let records = [Phase::Whole, Phase::Modules].map(|phase| phase.record_path(path));
    records
        .iter()
        .chain([path, &ScanRecord::path(path), &make::first_pass_stamp(path)])
        .try_for_each(|file| files::remove(file))
}
