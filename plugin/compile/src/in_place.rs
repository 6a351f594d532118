//! Lets the compiler write into the real module folder, and undoes what it should not have done:
//! a failed compile's changes, and the rewriting of a module that is the same as before.

use crate::{
    Phase, ScriptJob,
    plan::Plan,
    workspace::{Products, Workspace},
};
use fortmod_scanner::{Digest, Result, files, toolchain::family::ModuleFormat};
use memchr::memmem;
use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

/// A module file as it was before the compile.
struct Backup {
    contents: Vec<u8>,
    date: i64,
    /// A hard link, so that the file can come back with its inode, by which the record knows it.
    link: PathBuf,
}

struct ModuleFile {
    name: String,
    path: PathBuf,
    is_certain: bool,
    backup: Option<Backup>,
}

pub fn run(plan: &Plan, workspace: &Workspace, job: &ScriptJob, phase: Phase) -> Result<Products> {
    match run_once(plan, workspace, job, phase)? {
        (_, true) => Ok(run_once(plan, workspace, job, phase)?.0),
        (products, false) => Ok(products),
    }
}

/// Also returns whether another compile got in the way, by writing or removing the same module.
fn run_once(
    plan: &Plan,
    workspace: &Workspace,
    job: &ScriptJob,
    phase: Phase,
) -> Result<(Products, bool)> {
    let backups = workspace.subfolder("backups")?;
    let mut module_files = Vec::new();
    for file in plan.predicted_files(plan.host()) {
        let path = plan.module_folder.join(&file.name);
        let backup = Backup::of(&path, backups.join(&file.name));
        // gfortran leaves an equal `.smod` alone, and a stale one too. Only so can they be told apart.
        if !file.is_certain && phase != Phase::Object {
            files::remove(&path)?;
        }
        module_files.push(ModuleFile {
            name: file.name,
            is_certain: file.is_certain,
            path,
            backup,
        });
    }
    let companions_before = companions(plan, &module_files);
    let output = job.run(&plan.request.launcher);
    let succeeded = output.as_ref().is_ok_and(|output| output.status == 0);
    let companions_changed = succeeded && companions(plan, &module_files) != companions_before;
    let (mut written, mut was_disturbed) = (BTreeMap::new(), false);
    for file in module_files {
        let mut contents = fs::read(&file.path).ok();
        was_disturbed |= succeeded && contents.is_none() && file.is_certain;
        match (&file.backup, &mut contents) {
            (Some(_), Some(_)) if companions_changed => files::touch(&file.path)?,
            (Some(old), Some(new)) if plan.toolchain.family.same_module(&old.contents, new) => {
                new.clone_from(&old.contents);
                old.restore(&file.path)?;
            }
            (_, Some(_)) if succeeded && phase != Phase::Object => {}
            (Some(old), _) => old.restore(&file.path)?,
            (None, _) => files::remove(&file.path)?,
        }
        written.extend(contents.map(|contents| (file.name, contents)));
    }
    let output = output?;
    // gfortran writes each module under the fixed name `NAME.mod0` first.
    was_disturbed |= !succeeded && memmem::find(&output.stderr, b"mod0").is_some();
    let modules = vec![written];
    Ok((Products { modules, output }, was_disturbed))
}

/// The files that share the stem of a module file. A compiler whose files fortmod does not know may
/// keep part of a module in one, as ifx does in `k.modmic`. If it changes, the module has changed.
fn companions(plan: &Plan, module_files: &[ModuleFile]) -> BTreeMap<PathBuf, Option<Digest>> {
    let format = plan.toolchain.family.conventions().module_format;
    if format != ModuleFormat::Unknown || module_files.is_empty() {
        return BTreeMap::new();
    }
    let stem = |path: &Path| path.file_prefix().map(OsStr::to_ascii_lowercase);
    let stems: Vec<_> = module_files.iter().map(|file| stem(&file.path)).collect();
    let is_companion = |path: &PathBuf| {
        stems.contains(&stem(path))
            && Some(path) != plan.object.as_ref()
            && !module_files.iter().any(|file| file.path == *path)
    };
    let entries = fs::read_dir(&plan.module_folder)
        .into_iter()
        .flatten()
        .flatten();
    let paths = entries.map(|entry| entry.path()).filter(is_companion);
    paths
        .map(|path| (path.clone(), Digest::of_file(&path).ok()))
        .collect()
}

impl Backup {
    fn of(path: &Path, link: PathBuf) -> Option<Self> {
        let (contents, date) = (fs::read(path).ok()?, files::modified(path)?);
        drop(fs::hard_link(path, &link));
        Some(Self {
            contents,
            date,
            link,
        })
    }

    fn restore(&self, path: &Path) -> Result<()> {
        // Some compilers write into the old file, and so into the link.
        let has_come_back = fs::read(&self.link).is_ok_and(|linked| linked == self.contents)
            && fs::rename(&self.link, path).is_ok();
        if !has_come_back {
            files::write_if_changed(path, &self.contents)?;
        }
        if files::modified(path) != Some(self.date) {
            files::set_modified(path, self.date)?;
        }
        Ok(())
    }
}
