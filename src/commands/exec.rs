//! `fortmod exec`

use super::{Status, make, summary::with_summary};
use clap::Args;
use fortmod_make::signals;
use fortmod_scanner::environment::own_path;
use std::{ffi::OsString, process::Command};

#[derive(Args)]
pub struct Arguments {
    /// The script or program, and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(Arguments { command: words }: &Arguments) -> Status {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(make::settings()?);
    command.env("PATH", fortmod_make::exec::path_with_stand_ins()?);
    fortmod_cmake::front::hook_through_environment(&mut command, &own_path()?)?;
    Ok(with_summary(|variable| {
        signals::run_to_its_end(command.envs(variable))
    })?)
}
