//! The commands that look at a compiler or at its module files.

use super::{Status, bundle};
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Open a module bundle
    #[command(subcommand)]
    Bundle(bundle::Command),
}

pub fn run(command: Command) -> Status {
    match command {
        Command::Bundle(command) => bundle::run(&command),
    }
}
