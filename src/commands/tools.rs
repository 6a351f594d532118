//! The commands that drive or judge a build tool.

use super::{Status, audit, exec, make, report, watch, wrapper};
use clap::Subcommand;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run GNU Make on an unedited Makefile, with modules in the right order
    Make(make::Arguments),
    /// Run a script, so that each make and cmake that it starts goes through fortmod
    Exec(exec::Arguments),
    /// The steps of `fortmod make`
    #[command(hide = true)]
    MakeStep(make::StepArguments),
    /// Print the path of a one-word compiler that runs `fortmod compile -- FC`
    Wrapper(wrapper::Arguments),
    /// Build, then rebuild on each save
    Watch(Box<watch::Arguments>),
    /// Find missing dependencies and mixed-up module files in any build, without changing it
    Audit(audit::Arguments),
    /// Show where a build's time goes, and what would save some
    Report(report::Arguments),
}

pub fn run(command: Command) -> Status {
    match command {
        Command::Make(arguments) => make::run(&arguments),
        Command::Exec(arguments) => exec::run(&arguments),
        Command::MakeStep(arguments) => make::run_step(&arguments),
        Command::Wrapper(arguments) => wrapper::run(&arguments),
        Command::Watch(arguments) => watch::run(&arguments),
        Command::Audit(arguments) => audit::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
    }
}
