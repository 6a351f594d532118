//! The commands that look at a compiler or at its module files.

use super::{Status, bundle, doctor};
use clap::Subcommand;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Open a module bundle
    #[command(subcommand)]
    Bundle(bundle::Command),
    /// Show what fortmod makes of a compiler, and check that by real compiles
    Doctor(doctor::Arguments),
}

pub fn run(command: Command) -> Status {
    match command {
        Command::Bundle(command) => bundle::run(&command),
        Command::Doctor(arguments) => doctor::run(&arguments),
    }
}
