//! `fortmod exec`

use super::{Status, make};
use crate::display;
use clap::Args;
use fortmod_compile::Journal;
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
    let journal = Journal::start();
    command.envs(journal.iter().map(|it| (Journal::VARIABLE, it.path())));
    let status = fortmod_make::steps::run_to_its_end(&mut command)?;
    display::summary(journal);
    Ok(status)
}
