//! Picks a project's tests, and runs them side by side.

use crate::{
    project::{Project, Role},
    steps::Steps,
};
use fortmod_scanner::{Diagnostic, Result};
use globset::Glob;
use std::{
    io::{Read, Seek},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    sync::{Mutex, mpsc},
    time::{Duration, Instant},
};

pub struct Test {
    pub name: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
}

pub struct Outcome<'a> {
    pub test: &'a Test,
    pub status: ExitStatus,
    /// Standard output and standard error, in the order in which they were written.
    pub output: Vec<u8>,
    pub took: Duration,
}

/// All tests if there are no `patterns`. Each must match one.
pub fn pick(project: &Project, steps: &Steps, patterns: &[String]) -> Result<Vec<Test>> {
    let tests = steps
        .programs(project)
        .filter(|(program, _)| program.role == Role::Test);
    let tests: Vec<_> = tests.collect();
    let mut is_picked = vec![patterns.is_empty(); tests.len()];
    for pattern in patterns {
        let glob = Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
        let is_match = |name: &str| {
            let last = name.rsplit('/').next().unwrap_or(name);
            [name, last].iter().any(|name| {
                name == pattern || glob.as_ref().is_some_and(|glob| glob.is_match(name))
            })
        };
        let matching: Vec<_> = (0..tests.len())
            .filter(|index| is_match(&tests[*index].0.name))
            .collect();
        if matching.is_empty() {
            let known = Vec::from_iter(tests.iter().map(|(test, _)| test.name.as_str())).join(", ");
            let help = if known.is_empty() {
                "this project has no tests".into()
            } else {
                format!("the tests are: {known}")
            };
            return Err(Diagnostic::unable(format!("there is no test `{pattern}`")).help(help));
        }
        matching
            .into_iter()
            .for_each(|index| is_picked[index] = true);
    }
    let picked = tests
        .into_iter()
        .zip(is_picked)
        .filter(|(_, is_picked)| *is_picked);
    let test = |((test, path), _): ((&crate::project::Product, &Path), _)| Test {
        name: test.name.clone(),
        program: path.into(),
        arguments: test.arguments.clone(),
    };
    Ok(picked.map(test).collect())
}

/// `runner` is a command such as `mpirun -n 2`, or nothing.
pub fn command(runner: &[String], program: &Path) -> Command {
    let Some((first, rest)) = runner.split_first() else {
        return Command::new(program);
    };
    let mut command = Command::new(first);
    command.args(rest).arg(program);
    command
}

/// Runs each in `folder`, and reports it as soon as it ends.
pub fn run<'a>(
    tests: &'a [Test],
    folder: &Path,
    runner: &[String],
    jobs: NonZeroUsize,
    mut report: impl FnMut(Outcome<'a>) -> Result<()>,
) -> Result<()> {
    let waiting = Mutex::new(tests.iter());
    let (sender, outcomes) = mpsc::channel();
    std::thread::scope(|threads| {
        for sender in vec![sender; jobs.get().min(tests.len())] {
            let waiting = &waiting;
            threads.spawn(move || {
                let next = || waiting.lock().ok()?.next();
                std::iter::from_fn(next)
                    .try_for_each(|test| sender.send(run_one(test, folder, runner)).ok())
            });
        }
        outcomes
            .into_iter()
            .try_for_each(|outcome| report(outcome?))
    })
}

/// The output goes to a file: a pipe would stay open as long as any process that the test leaves.
fn run_one<'a>(test: &'a Test, folder: &Path, runner: &[String]) -> Result<Outcome<'a>> {
    let mut command = command(runner, &test.program);
    let program = PathBuf::from(command.get_program());
    let scratch = fortmod_scanner::files::scratch_folder()?;
    let mut run = || {
        let mut log = tempfile::tempfile_in(&scratch)?;
        command.args(&test.arguments).current_dir(folder);
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        // gfortran would buffer what goes to a file, and lose it in a crash.
        command.env("GFORTRAN_UNBUFFERED_PRECONNECTED", "y");
        let started = Instant::now();
        let (status, took, mut output) = (command.status()?, started.elapsed(), Vec::new());
        tracing::debug!(?took, %status, "ran {command:?}");
        log.rewind()?;
        log.read_to_end(&mut output)?;
        Ok(Outcome {
            test,
            status,
            output,
            took,
        })
    };
    run().map_err(Diagnostic::io("run", &program))
}
