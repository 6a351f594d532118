//! The `fortmod` command: reads the arguments, runs one command, and shows what went wrong.

mod arguments;
mod commands;
mod display;
#[cfg_attr(not(feature = "remote"), path = "no_remote.rs")]
mod remote;
mod runtime;

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    runtime::start_log();
    runtime::fit_threads_to_limits();
    let command = commands::Fortmod::parse_from(commands::words()).command;
    ExitCode::from(commands::run(command).unwrap_or_else(|faults| display::show(&faults.0)))
}
