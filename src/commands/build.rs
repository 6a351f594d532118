//! `fortmod ninja`, `fortmod build` and `fortmod clean`

pub use super::project_arguments::ProjectArguments;
use super::{Status, project_arguments::Folders, summary::with_summary};
use crate::{arguments::working_folder, display};
use clap::Args;
use fortmod_make::signals::run_to_its_end;
use fortmod_ninja::Generated;
use fortmod_project::settings::Settings;
use fortmod_scanner::{Diagnostic, Faults, Result};
use fortmod_watch::{BuildOptions, cannot_run, cmake::CmakeBuild};
use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::Command,
};

#[derive(Args, Clone)]
pub struct Arguments {
    /// How many jobs Ninja runs at once
    #[arg(short = 'j', long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Say why each file is recompiled
    #[arg(long)]
    pub explain: bool,
    /// After a failure, build all that does not depend on it
    #[arg(short = 'k', long)]
    pub keep_going: bool,
    /// Show each command in full
    #[arg(short = 'v', long)]
    pub verbose: bool,
    /// For a CMake build folder: build this target only
    #[arg(long = "target", value_name = "NAME")]
    pub targets: Vec<String>,
    /// For a CMake build folder with Ninja Multi-Config: the configuration to build
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,
    #[command(flatten)]
    pub project: ProjectArguments,
}

impl Arguments {
    pub fn build_options(&self) -> Result<BuildOptions> {
        Ok(BuildOptions {
            jobs: self.jobs,
            explain: self.explain,
            keep_going: self.keep_going,
            verbose: self.verbose,
            targets: self.targets.clone(),
            config: self.config.clone(),
            variables: self.project.shortcuts.variables()?,
        })
    }

    /// None unless CMake has configured the build folder.
    pub fn cmake_build(&self) -> Result<Option<CmakeBuild>> {
        let Some(folder) = self.project.folders.of_cmake()? else {
            return match self.targets.is_empty() && self.config.is_none() {
                true => Ok(None),
                false => Err(Diagnostic::unable(
                    "--target and --config are for CMake build folders",
                )
                .help("name one with -B; a fortmod project takes --program and --profile")),
            };
        };
        let flags = (!self.project.flags.is_empty()).then_some("compiler flags");
        match flags.or(self.project.own_build_option()) {
            None => CmakeBuild::open(folder, &self.build_options()?).map(Some),
            Some(option) => Err(Diagnostic::unable(format!(
                "{option} would have no effect, as CMake configured {}",
                folder.display()
            ))
            .help("make that choice with CMake, or choose another build folder with -B")),
        }
    }

    /// For the commands that work only on fortmod's own build folders.
    pub fn settings(&self) -> Result<Settings> {
        self.project.folders.refuse_cmake()?;
        self.cmake_build()?;
        self.project.settings(self.jobs)
    }

    fn ninja(&self, settings: &Settings) -> Command {
        let mut ninja = fortmod_ninja::command(settings, self.jobs, self.explain);
        ninja
            .args(self.keep_going.then_some("-k0"))
            .args(self.verbose.then_some("-v"));
        ninja
    }

    /// Builds only `outputs`. Standard output is left to the command that follows.
    pub fn build_outputs(&self, settings: &Settings, outputs: &[PathBuf]) -> Result<bool> {
        let mut ninja = self.ninja(settings);
        ninja.args(outputs.iter().map(|path| settings.name_of(path)));
        succeeds(ninja.stdout(std::io::stderr()))
    }
}

fn succeeds(command: &mut Command) -> Result<bool> {
    let status = command.status();
    Ok(status
        .map_err(|cause| cannot_run(command.get_program().as_ref(), cause))?
        .success())
}

/// Other flags rebuild everything, which is easily started by leaving out an option.
fn note_differences(settings: &Settings) {
    let recorded = Settings::load(&settings.build).ok();
    if let Some(differences) = recorded.and_then(|recorded| settings.differences_from(&recorded)) {
        display::note(format_args!(
            "this build differs from the last one in {}: {differences}",
            display::shown(&settings.build)
        ));
    }
}

/// Brings build.ninja up to date, and shows the warnings if it changed.
pub fn generate(settings: &Settings) -> std::result::Result<Generated, Faults> {
    note_differences(settings);
    let generated = fortmod_ninja::generate(settings)?;
    display::show(generated.new_warnings());
    Ok(generated)
}

/// As `generate`, for a command that needs nothing but the manifest. Quicker if nothing has changed.
fn update(settings: &Settings) -> Status {
    note_differences(settings);
    display::show(&fortmod_ninja::update(settings)?);
    Ok(0)
}

pub fn write_manifest(arguments: &ProjectArguments) -> Status {
    arguments.folders.refuse_cmake()?;
    update(&arguments.settings(None)?)
}

pub fn regenerate() -> Status {
    update(&Settings::load(&working_folder()?)?)
}

pub fn run(arguments: &Arguments) -> Status {
    if let Some(cmake) = arguments.cmake_build()? {
        return run_build_tool(
            &mut cmake.command(),
            arguments.project.folders.of_cmake()?.as_deref(),
        );
    }
    let settings = arguments.project.settings(arguments.jobs)?;
    update(&settings)?;
    run_build_tool(&mut arguments.ninja(&settings), Some(&settings.build))
}

/// Two builds in one folder take turns, as they would spoil each other's links and logs.
pub fn run_build_tool(command: &mut Command, folder: Option<&Path>) -> Status {
    let _turn = folder.map(|folder| {
        let announce = || {
            display::note(format_args!(
                "waiting for another build in {}",
                display::shown(folder)
            ))
        };
        fortmod_scanner::environment::turn_for_build(folder, command, announce)
    });
    if let Some(tree) = folder.and_then(|folder| fortmod_cmake::Tree::at(folder).ok()) {
        fortmod_cmake::plan::look_for_changes(&tree)?;
    }
    if which::which(command.get_program()).is_err() {
        let cause = std::io::ErrorKind::NotFound.into();
        return Err(cannot_run(command.get_program().as_ref(), cause).into());
    }
    let status = with_summary(|variable| run_to_its_end(command.envs(variable)))?;
    Ok(status.min(1))
}

pub fn clean(folders: &Folders) -> Status {
    folders.refuse_cmake()?;
    let build = folders.build(&folders.root()?)?;
    let removed = display::count(fortmod_project::ledger::clean(&build)?, "file");
    display::print_styled(&format!(
        "removed {removed} from {}\n",
        display::shown(&build)
    ))?;
    Ok(0)
}
