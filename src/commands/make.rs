//! `fortmod make`, and the hidden steps that its Make runs.

use super::{
    Status,
    compile::{Launch, show},
    summary::with_summary,
};
use crate::{
    arguments::{ShortcutOptions, launcher_options},
    display,
};
use clap::{Args, ValueEnum};
use fortmod_compile::{Caller, Phase};
use fortmod_make::{
    driver::{self, Services},
    signals::exit_status,
    steps::{self, run_as_it_is},
};
use fortmod_probe::call::Call;
use fortmod_scanner::Result;
use std::ffi::OsString;

const SERVICES: Services = Services {
    read_options: launcher_options,
    show: |diagnostics| {
        display::show(diagnostics);
    },
};

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// All go to Make. fortmod's own settings come from the FORTMOD_* variables
    #[arg(
        value_name = "MAKE-ARGUMENTS",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<OsString>,
}

#[derive(Args)]
pub struct StepArguments {
    #[arg(value_enum)]
    step: Step,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Step {
    Line,
    Compile,
    Make,
    Carry,
    Shell,
}

/// The settings of the environment. A relative folder means the one in which the user typed it, and
/// not each sub-make's.
pub fn settings() -> Result<Vec<(&'static str, OsString)>> {
    let mut variables = Vec::from(ShortcutOptions::default().shortcuts()?.variables());
    variables.retain(|(name, _)| std::env::var_os(name).is_some());
    Ok(variables)
}

pub fn run(arguments: &Arguments) -> Status {
    let mut variables = settings()?;
    Ok(with_summary(|variable| {
        variables.extend(variable);
        driver::run("make".as_ref(), &arguments.words, &variables, SERVICES)
    })?)
}

pub fn run_step(StepArguments { step, command }: &StepArguments) -> Status {
    Ok(match step {
        Step::Line => steps::line::run(command, compile),
        Step::Compile => compile(command),
        Step::Make => driver::run(&command[0], &command[1..], &[], SERVICES).map(exit_status),
        Step::Carry => steps::carry::run(command),
        Step::Shell => steps::shell::run(command),
    }?)
}

fn compile(command: &[OsString]) -> Result<u8> {
    let Some(call) = Call::split(command).filter(|_| fortmod_compile::may_compile_fortran(command))
    else {
        return run_as_it_is(command);
    };
    let options = launcher_options(call.fortmod_words().unwrap_or_default())?;
    steps::compile::around(&call, &options, |command| {
        // The Makefile may start the compile step itself.
        if call.fortmod_words().is_some() {
            return run_as_it_is(command);
        }
        let launch = Launch {
            command,
            compiler_word: None,
            options: options.clone(),
            shortcuts: ShortcutOptions::default().shortcuts()?,
            phase: Phase::Whole,
            caller: Caller::Launcher,
            must_match_scan: true,
            expected: None,
            explain: false,
        };
        launch
            .outcome()?
            .map_or_else(|| run_as_it_is(command), |outcome| Ok(show(&outcome)))
    })
}
