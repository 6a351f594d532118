//! The commands that drive or judge a build tool.

use super::{Status, audit, watch};
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Build, then rebuild on each save
    Watch(Box<watch::Arguments>),
    /// Judge the module files of a Ninja build that CMake or Meson generated
    Audit(audit::Arguments),
}

pub fn run(command: Command) -> Status {
    match command {
        Command::Watch(arguments) => watch::run(&arguments),
        Command::Audit(arguments) => audit::run(&arguments),
    }
}
