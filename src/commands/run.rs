//! `fortmod run`

use super::{Status, build};
use crate::arguments::split;
use clap::Args;
use fortmod_project::{
    project::{Project, Role},
    steps::Steps,
    testing,
};
use fortmod_scanner::{Diagnostic, Result};
use std::{os::unix::process::CommandExt, path::Path};

#[derive(Args)]
#[group(id = "run")]
pub struct Arguments {
    #[command(flatten)]
    start: Start,
    #[command(flatten)]
    build: build::Arguments,
}

// How `run` and `test` start a program.
#[derive(Args, Default)]
pub struct Start {
    /// Arguments for the program, split as by a shell
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    args: Vec<String>,
    /// A command to put before the program, such as 'mpirun -n 2'
    #[arg(long, value_name = "COMMAND")]
    runner: Option<String>,
}

impl Start {
    pub fn arguments(&self) -> Result<Vec<String>> {
        split("--args", &self.args.join(" "))
    }

    pub fn runner(&self) -> Result<Vec<String>> {
        split("--runner", self.runner.as_deref().unwrap_or_default())
    }
}

pub fn run(arguments: &Arguments) -> Status {
    let (runner, words) = (arguments.start.runner()?, arguments.start.arguments()?);
    let settings = arguments.build.settings()?;
    let generated = build::generate(&settings)?;
    let program = choose(&generated.project, &generated.steps)?;
    if !arguments
        .build
        .build_outputs(&settings, &[program.into()])?
    {
        return Ok(1);
    }
    let mut command = testing::command(&runner, program);
    let cause = command.args(words).exec();
    Err(Diagnostic::io("run", command.get_program().as_ref())(cause).into())
}

/// The one that --program names, or the only one that is neither an example nor a test.
fn choose<'a>(project: &'a Project, steps: &'a Steps) -> Result<&'a Path> {
    let mut programs: Vec<_> = steps.programs(project).collect();
    let names =
        Vec::from_iter(programs.iter().map(|(program, _)| program.name.as_str())).join(", ");
    if project.settings.programs.is_empty()
        && programs
            .iter()
            .any(|(program, _)| program.role == Role::Main)
    {
        programs.retain(|(program, _)| program.role == Role::Main);
    }
    match programs[..] {
        [(_, path)] => Ok(path),
        [] => Err(Diagnostic::unable("this project has no program to run")
            .help("`fortmod test` runs its tests")),
        _ => Err(Diagnostic::unable("there is more than one program")
            .help(format!("name one with --program: {names}"))),
    }
}
