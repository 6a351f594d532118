//! `fortmod test`

use super::{Status, build, run::Start};
use crate::{arguments::working_folder, display};
use clap::Args;
use fortmod_project::{
    settings::Settings,
    steps::Steps,
    testing::{self, Outcome, Test},
};
use std::{io::Write, num::NonZeroUsize};

#[derive(Args)]
#[group(id = "test")]
pub struct Arguments {
    /// Only the tests with this name, or that match this glob
    #[arg(long = "test", value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    start: Start,
    #[command(flatten)]
    build: build::Arguments,
}

pub fn run(arguments: &Arguments) -> Status {
    let (runner, words) = (arguments.start.runner()?, arguments.start.arguments()?);
    let settings = Settings {
        tests: true,
        ..arguments.build.settings()?
    };
    let generated = build::generate(&settings)?;
    let mut tests = testing::pick(&generated.project, &generated.steps, &arguments.names)?;
    let programs: Vec<_> = tests.iter().map(|test| test.program.clone()).collect();
    if !tests.is_empty() && !arguments.build.build_outputs(&settings, &programs)? {
        return Ok(1);
    }
    tests
        .iter_mut()
        .for_each(|test| test.arguments.extend_from_slice(&words));
    run_all(
        &tests,
        &settings,
        &runner,
        arguments.build.jobs,
        arguments.build.verbose,
    )
}

/// In the build folder, for `watch`.
pub fn run_built(names: &[String]) -> Status {
    let settings = Settings::load(&working_folder()?)?;
    let project = fortmod_ninja::load_project(&settings)?;
    let tests = testing::pick(&project, &Steps::new(&project)?, names)?;
    run_all(&tests, &settings, &[], None, false)
}

fn run_all(
    tests: &[Test],
    settings: &Settings,
    runner: &[String],
    jobs: Option<NonZeroUsize>,
    is_verbose: bool,
) -> Status {
    if tests.is_empty() {
        display::note(
            "there are no tests; a program in a folder named test or tests is one, as is a [test.NAME] table",
        );
        return Ok(0);
    }
    let jobs = jobs
        .or(NonZeroUsize::new(settings.cores))
        .unwrap_or(NonZeroUsize::MIN);
    let mut failed = Vec::new();
    testing::run(tests, &settings.root, runner, jobs, |outcome| {
        let Outcome {
            test,
            status,
            output,
            took,
        } = outcome;
        let (name, seconds) = (&test.name, took.as_secs_f64());
        failed.extend((!status.success()).then_some(name.as_str()));
        display::print(|out| {
            match status.success() {
                true => writeln!(out, "ok      {name} ({seconds:.2} s)")?,
                false => writeln!(out, "FAILED  {name} ({seconds:.2} s, {status})")?,
            }
            if (is_verbose || !status.success()) && !output.is_empty() {
                out.write_all(output.trim_ascii_end())?;
                writeln!(out, "\n")?;
            }
            Ok(())
        })
    })?;
    failed.sort_unstable();
    let passed = display::count(tests.len() - failed.len(), "test");
    display::print(|out| match failed.len() {
        0 => writeln!(out, "{passed} passed"),
        count => writeln!(
            out,
            "{passed} passed, {count} failed: {}",
            failed.join(", ")
        ),
    })?;
    Ok(u8::from(!failed.is_empty()))
}
