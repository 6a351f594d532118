//! The commands that work on a project or a folder of sources.

use super::{Status, build, check, explain, init, scan};
use clap::Subcommand;

#[derive(Subcommand)]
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
        Command::Regenerate => build::regenerate(),
    }
}
