//! Keeps a build folder's build.ninja in step with the project.

#![doc(hidden)]

mod clean;
mod compile_commands;
mod declared;
mod generators;
mod inputs;
mod ledger;
mod manifest;
mod modules_first;
mod ownership;
mod premises;
mod protocol;
pub mod reader;
mod refresh;
mod regeneration;
mod state;
mod survey;
pub mod syntax;
pub mod testing;
mod watched;

pub use clean::clean;
pub use declared::check_compile;
pub use protocol::check_protocol;

use fortmod_project::{
    config::Config,
    project::{Project, Services},
    settings::Settings,
    steps::Steps,
};
use fortmod_scanner::{
    Diagnostic, Faults, Result,
    files::{self, Stamp},
};
use ledger::Ledger;
use premises::Premises;

use std::{num::NonZeroUsize, path::PathBuf, process::Command};
use survey::Survey;
use watched::Watched;

pub struct Generated {
    pub project: Project,
    pub steps: Steps,
    /// The files and folders whose change calls for generating again.
    pub watched: Vec<PathBuf>,
    /// Whether the manifest or the warnings differ from those of the last generation.
    has_news: bool,
    /// As the user gave them. The project's file may have changed `project.settings`.
    settings: Settings,
    /// Another when a later run of fortmod has generated again.
    premises_stamp: Option<Stamp>,
}

/// Loads the project as a build in `settings.build` would see it, running its generators.
pub fn load_project(settings: &Settings) -> std::result::Result<Project, Faults> {
    load(settings, false)
}

/// As `load_project`, but a source that cannot be generated or read only adds to the warnings.
pub fn load_what_is_there(settings: &Settings) -> std::result::Result<Project, Faults> {
    load(settings, true)
}

fn load(settings: &Settings, tolerant: bool) -> std::result::Result<Project, Faults> {
    let services = Services {
        observe: &|_| (),
        generate: &|generations| generators::run(settings, generations),
        scan_memory: Some(settings.state_file("scans"))
            .filter(|_| Settings::path(&settings.build).exists()),
        tolerant,
    };
    Project::load(settings, &Config::load(&settings.root)?, &services)
}

/// As `generate`, but loads the project only if a short cut will not do. Returns the new warnings.
pub fn update(settings: &Settings) -> std::result::Result<Vec<Diagnostic>, Faults> {
    if refresh::holds(settings)? {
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
/// A kill at any point is safe: outputs are removed before the records that would call for that
/// are replaced, and the premises, which let the next run skip all this, come last.
pub fn generate(settings: &Settings) -> std::result::Result<Generated, Faults> {
    ownership::refuse_foreign_folder(settings)?;
    settings.save()?;
    let _turn = state::take_turn(settings);
    files::remove(&premises::path(settings))?;
    let (start_time, started) = state::start(settings)?;
    let project = load_project(settings)?;
    tracing::debug!("loaded {} sources", project.graph.units.len());
    // A warning may be what explains a fault.
    Faults::if_any(project.graph.faults())
        .map_err(|faults| Faults([faults.0, project.warnings.clone()].concat()))?;
    let steps = Steps::new(&project)?;
    let watched = Watched::new(&project, &steps)?;
    tracing::debug!("planned the steps");

    let old = Ledger::load(settings);
    let has_new_warnings = old
        .as_ref()
        .is_none_or(|old| !old.has_warnings_of(&project));
    let split = modules_first::choose(&project, old.as_ref().and_then(|old| old.automatic_choice));
    let manifest = manifest::describe(&project, &steps, split)?;
    let survey = Survey::new(settings, &watched, &manifest.edges, started)?;
    let premises = Premises::of(settings, &project, &steps, &watched)?;
    let triggers = regeneration::triggers(&project, watched, &survey);
    let draft = regeneration::draft(&project, &manifest, &triggers, &survey)?;
    Ledger::update(&project, &steps, old, &manifest.edges, &survey, split)?;
    drop(manifest);
    tracing::debug!("removed what is stale");

    for scope in &project.graph.scopes {
        files::create_folder(&scope.module_folder)?;
    }
    compile_commands::write(&project, &steps)?;
    declared::save(&project, &steps)?;

    survey.save(settings, started)?;
    let manifest_changed = manifest::publish(settings, draft, start_time)?;
    premises
        .map(|premises| premises.save(settings))
        .transpose()?;
    tracing::debug!(manifest_changed, "generated");
    Ok(Generated {
        project,
        steps,
        watched: triggers,
        has_news: manifest_changed || has_new_warnings,
        settings: settings.clone(),
        premises_stamp: Stamp::of(&premises::path(settings)),
    })
}

impl Generated {
    /// The project's warnings, without those that the last generation has shown and that can wait.
    pub fn new_warnings(&self) -> &[Diagnostic] {
        match self.has_news {
            true => &self.project.warnings,
            false => &self.project.standing_warnings,
        }
    }

    /// Does what `generate` would do, if this manifest still holds. Returns whether it does.
    pub fn refresh(&self) -> Result<bool> {
        Ok(
            Stamp::of(&premises::path(&self.settings)) == self.premises_stamp
                && refresh::holds(&self.settings)?,
        )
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
