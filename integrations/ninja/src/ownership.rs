//! Refuses a build folder in which generating would replace or remove someone else's files.

use crate::{
    ledger::{self, Ledger},
    syntax::FILE_NAME,
    syntax::HEADING,
};
use fortmod_project::settings::Settings;
use fortmod_scanner::{Diagnostic, Result, paths};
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
        } else if is_taken(&commands) && !settings.state_file(ledger::FILE).exists() {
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
