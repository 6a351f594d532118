//! Refuses a build folder in which generating would replace or remove someone else's files.

use crate::syntax::{FILE_NAME, HEADING};
use fortmod_compile::all_published;
use fortmod_project::{ledger::Ledger, project::Project, settings::Settings, steps::Steps};
use fortmod_scanner::{Diagnostic, Result, listings::Listings, paths};
use rustc_hash::FxHashSet;
use std::{fs::File, io::Read, path::Path};

pub fn not_ours(path: &Path) -> Diagnostic {
    Diagnostic::unable(format!(
        "{} exists, and fortmod did not make it",
        path.display()
    ))
    .help("choose another build folder with -B, or move that file away")
}

/// Also true of a link that leads nowhere.
pub fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn has_own_manifest(settings: &Settings) -> bool {
    let mut start = [0; HEADING.len()];
    let read =
        File::open(settings.build.join(FILE_NAME)).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == HEADING.as_bytes()
}

pub fn refuse_foreign_folder(settings: &Settings) -> Result<()> {
    if !has_own_manifest(settings) {
        let (manifest, commands) = (settings.build.join(FILE_NAME), settings.compile_commands());
        if is_taken(&manifest) {
            return Err(not_ours(&manifest));
        } else if is_taken(&commands) && !Ledger::path(settings).exists() {
            return Err(not_ours(&commands));
        }
    }
    refuse_other_projects_outputs(settings)
}

/// The ledger would take them for stale. A project that is no longer in its place has been moved.
fn refuse_other_projects_outputs(settings: &Settings) -> Result<()> {
    let Ok(Settings { root, build, .. }) = Settings::load(&settings.build) else {
        return Ok(());
    };
    if paths::same_file(&root, &settings.root) || !root.is_dir() {
        return Ok(());
    }
    let ledger = Ledger::load(settings).unwrap_or_default();
    if !ledger.names().any(|name| build.join(name).exists()) {
        return Ok(());
    }
    Err(Diagnostic::unable(format!(
        "{} holds the build of another project, {}",
        build.display(),
        root.display()
    ))
    .help("choose another build folder with -B, or empty this one with `fortmod clean -B`"))
}

/// `old` is the ledger of the last generation.
pub fn refuse_foreign_outputs(
    project: &Project,
    steps: &Steps,
    new: &Ledger,
    old: Option<&Ledger>,
) -> Result<()> {
    let (settings, listings) = (&project.settings, Listings::default());
    // With our manifest but no ledger, the files are ours and only the list of them is lost.
    if old.is_none() && has_own_manifest(settings) {
        return Ok(());
    }
    let known = FxHashSet::from_iter(old.iter().flat_map(|old| old.names()));
    let is_known = |path: &Path| known.contains(&*settings.name_of(path));
    let is_ours = |path: &Path| {
        let mut writers = steps.graph.writers(path).iter();
        // A compile may write more than was declared, if its source changed after the scan.
        writers.any(|id| {
            all_published(&steps.fortran[*id].object)
                .iter()
                .any(|it| it.0 == path)
        }) || (path.extension() == Some("smod".as_ref()) && is_known(&path.with_extension("mod")))
            || project.generations.iter().any(|it| it.output == path)
    };
    let exists = |path: &Path| {
        (path.parent().zip(path.file_name()))
            .is_some_and(|(folder, file)| listings.is_file(folder, file.as_ref()))
    };
    let unknown = new.names().filter(|name| !known.contains(name));
    let foreign =
        (unknown.map(|name| settings.build.join(name))).find(|path| exists(path) && !is_ours(path));
    foreign.map_or(Ok(()), |path| Err(not_ours(&path)))
}
