//! `fortmod completions`

use super::Status;
use crate::{commands::Fortmod, display};
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use std::io::Write;

pub fn run(shell: Shell) -> Status {
    // The generators would offer the hidden commands too.
    let all = Fortmod::command();
    let public = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut command = Command::new("fortmod")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(public.cloned());
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "fortmod", &mut script);
    display::print(|out| out.write_all(&script))?;
    Ok(0)
}
