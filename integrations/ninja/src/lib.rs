//! Keeps a build folder's build.ninja in step with the project.

#![doc(hidden)]

mod compile_commands;
mod generators;
pub mod input_dates;
mod last_generation;
mod manifest;
mod modules_first;
mod ownership;
mod plans;
mod protocol;
pub mod reader;
mod regeneration;
mod syntax;
pub mod testing;
mod watched;

pub use plans::check_compile;
pub use protocol::check_protocol;

use fortmod_graph::file_digests::FileDigests;
use fortmod_project::{
    config::Config,
    ledger::Ledger,
    project::{Project, Services},
    settings::{STATE_FOLDER, Settings},
    steps::Steps,
};
use fortmod_scanner::{
    Diagnostic, Faults,
    files::{self, Draft, Lock, Snapshot},
};
use std::{num::NonZeroUsize, path::PathBuf, process::Command, time::Duration};

pub struct Generated {
    pub project: Project,
    pub steps: Steps,
    /// The files and folders whose change calls for generating again.
    pub watched: Vec<PathBuf>,
    /// Whether the manifest or the warnings differ from those of the last generation.
    has_news: bool,
}

/// Loads the project as a build in `settings.build` would see it, running its generators.
pub fn load_project(settings: &Settings) -> Result<Project, Faults> {
    load(settings, false)
}

/// As `load_project`, but a source that cannot be generated or read only adds to the warnings.
pub fn load_what_is_there(settings: &Settings) -> Result<Project, Faults> {
    load(settings, true)
}

fn load(settings: &Settings, tolerant: bool) -> Result<Project, Faults> {
    let services = Services {
        observe: &|_| (),
        generate: &|generations| generators::run(settings, generations),
        scan_memory: Some(settings.state_file("scans"))
            .filter(|_| Settings::path(&settings.build).exists()),
        tolerant,
    };
    Project::load(settings, &Config::load(&settings.root)?, &services)
}

/// As `generate`, unless nothing has changed since the last time. Returns the new warnings.
pub fn update(settings: &Settings) -> Result<Vec<Diagnostic>, Faults> {
    if last_generation::holds(settings) {
        tracing::debug!("build.ninja still holds");
        return Ok(Vec::new());
    }
    let generated = generate(settings)?;
    let warnings = generated.new_warnings().to_vec();
    // Freeing a large project piece by piece takes a while, and the caller does not have to wait.
    rayon::spawn(move || drop(generated));
    Ok(warnings)
}

/// Writes build.ninja and compile_commands.json if they change, and removes stale outputs.
///
/// A kill at any point is safe: outputs are removed before the ledger forgets them, and the files
/// that let Ninja or the next run skip all this come last.
pub fn generate(settings: &Settings) -> Result<Generated, Faults> {
    ownership::refuse_foreign_folder(settings)?;
    settings.save()?;
    let state = settings.build.join(STATE_FOLDER);
    let _turn = Lock::exclusive(&state);
    Draft::remove_abandoned(&state);
    // A file from the same tick of the clock as the start cannot be told from one written afterwards.
    let saved = Settings::path(&settings.build);
    if files::modified(&saved) >= Some(files::now_beside(&saved)?) {
        std::thread::sleep(Duration::from_millis(10));
    }
    let digests = FileDigests::load(&settings.state_file("files"))?;
    let project = load_project(settings)?;
    tracing::debug!("loaded {} sources", project.graph.units.len());
    // A warning may be what explains a fault.
    Faults::if_any(project.graph.faults())
        .map_err(|faults| Faults([faults.0, project.warnings.clone()].concat()))?;
    let steps = Steps::new(&project)?;
    let snapshot = Snapshot::new(watched::all(&project, &steps)?, digests.started);
    let old = Ledger::load(settings);
    let split = modules_first::choose(&project, old.as_ref().and_then(|old| old.automatic_choice));
    let draft = regeneration::draft(
        &project,
        manifest::describe(&project, &steps, split)?,
        &snapshot,
    )?;
    tracing::debug!("planned the steps");

    let ledger = Ledger::new(&project, &steps, split);
    let has_new_warnings = old
        .as_ref()
        .is_none_or(|old| old.warnings != ledger.warnings);
    ownership::refuse_foreign_outputs(&project, &steps, &ledger, old.as_ref())?;
    let old = old.unwrap_or_default();
    plans::write(&project, &steps, &digests, old.is_upgraded)?;
    ledger.sweep(&old, &project)?;
    compile_commands::write(&project, &steps)?;
    digests.save()?;
    let has_new_manifest = regeneration::publish(settings, draft, &snapshot, digests.started)?;
    tracing::debug!(has_new_manifest, "generated");
    let watched = snapshot
        .dated_inputs()
        .map(|(path, _)| path)
        .chain(snapshot.dated_ahead());
    let watched = watched.map(PathBuf::from).collect();
    last_generation::save(settings, &project, snapshot)?;
    Ok(Generated {
        project,
        steps,
        watched,
        has_news: has_new_manifest || has_new_warnings,
    })
}

impl Generated {
    /// The project's warnings, without those that the last generation has shown and that can wait.
    pub fn new_warnings(&self) -> &[Diagnostic] {
        if self.has_news {
            &self.project.warnings
        } else {
            &self.project.standing_warnings
        }
    }
}

/// The command that builds the folder.
pub fn command(settings: &Settings, jobs: Option<NonZeroUsize>, explain: bool) -> Command {
    let mut ninja = Command::new(&settings.ninja);
    // With -C Ninja names the folder, which editors need to follow the paths in messages.
    ninja
        .arg("-C")
        .arg(&settings.build)
        .args(jobs.map(|jobs| format!("-j{jobs}")));
    // A variable would overrule the record, and so the option that overruled the variable.
    ninja.envs(settings.shortcuts.variables());
    ninja.envs(explain.then_some(("FORTMOD_EXPLAIN", "1")));
    ninja
}
