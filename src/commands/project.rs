//! The commands that work on a project or a folder of sources.

use super::{Status, build, check, explain, init, install, project_arguments::Folders, scan, test};
use clap::Subcommand;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what each source provides, requires, includes and writes, on each target
    Scan(scan::Arguments),
    /// Find faults in a project, and what its targets disagree on, without building it
    Check(check::Arguments),
    /// Show who provides and uses a module, and how its variants differ
    Explain(explain::Arguments),
    /// Write a fortmod.toml for a tree of sources
    Init(init::Arguments),
    /// Write BUILD/build.ninja
    Ninja(build::ProjectArguments),
    /// Write BUILD/build.ninja, then run Ninja
    Build(build::Arguments),
    /// Build a program, and run it
    Run(super::run::Arguments),
    /// Build the tests, and run them
    Test(test::Arguments),
    /// Build, then copy programs, libraries and modules into a prefix
    Install(install::Arguments),
    /// Remove all that was built, but no fetched dependency
    Clean(Folders),
    /// Run the tests that are built, from inside their build folder
    #[command(hide = true)]
    RunTests { names: Vec<String> },
    /// Bring build.ninja up to date, from inside its folder
    #[command(hide = true)]
    Regenerate,
}

pub fn run(command: Command) -> Status {
    match command {
        Command::Scan(arguments) => scan::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Init(arguments) => init::run(&arguments),
        Command::Ninja(arguments) => build::write_manifest(&arguments),
        Command::Build(arguments) => build::run(&arguments),
        Command::Run(arguments) => super::run::run(&arguments),
        Command::Test(arguments) => test::run(&arguments),
        Command::Install(arguments) => install::run(&arguments),
        Command::Clean(folders) => build::clean(&folders),
        Command::RunTests { names } => test::run_built(&names),
        Command::Regenerate => build::regenerate(),
    }
}
