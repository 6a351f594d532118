//! `fortmod doctor`

use super::Status;
use crate::{
    arguments::{CompilerOptions, ShortcutOptions, working_folder},
    display, remote,
};
use clap::Args;
use fortmod_doctor::{Outcome, Report};
use fortmod_probe::Invocation;
use fortmod_scanner::words;
use std::{
    ffi::OsString,
    io::{self, Write},
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    compiler: CompilerOptions,
    /// Check the connection to this server too [default: $FORTMOD_REMOTE]
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// Also compile a sample on that server [default: $FORTMOD_REMOTE_EXECUTE]
    #[arg(long)]
    remote_execute: bool,
    /// The compiler and its flags, or flags alone [default: $FC $FFLAGS, else gfortran or flang]
    #[arg(last = true, value_name = "FC ARGS")]
    command: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Status {
    let (folder, options) = (working_folder()?, arguments.compiler.options()?);
    let invocation = if arguments
        .command
        .first()
        .is_some_and(|word| !words::starts_with(word, "-"))
    {
        Invocation::read(&arguments.command, &folder, options.family)?
    } else {
        let (compiler, flags) = arguments
            .compiler
            .compiler_and_flags(&words::to_text(&arguments.command)?, &folder)?;
        Invocation::new(&compiler, &flags, &folder, options.family)?
    };
    let server = ShortcutOptions {
        remote: arguments.remote.clone(),
        remote_execute: arguments.remote_execute,
        ..ShortcutOptions::default()
    };
    let shortcuts = server.shortcuts()?;
    let report = fortmod_doctor::examine(&invocation, &options)?;
    display::print(|out| write_report(out, &report))?;
    // A fault of the server is no mismatch to report as a bug, so it comes apart.
    if let Some(finding) = remote::examine(&shortcuts, &invocation)? {
        display::print(|out| writeln!(out, "\nok        remote server: {finding}"))?;
    }
    Ok(u8::from(report.mismatches() > 0))
}

fn write_report(out: &mut impl Write, report: &Report) -> io::Result<()> {
    for (subject, value) in &report.facts {
        writeln!(out, "{:<22}{value}", format!("{subject}:"))?;
    }
    writeln!(out)?;
    for check in &report.checks {
        match &check.outcome {
            Outcome::Agrees(seen) => writeln!(out, "ok        {}: {seen}", check.name),
            Outcome::Skipped(reason) => writeln!(out, "skipped   {}: {reason}", check.name),
            Outcome::Mismatch(details) => {
                writeln!(out, "MISMATCH  {}", check.name)?;
                details
                    .lines()
                    .try_for_each(|line| writeln!(out, "            {line}"))
            }
        }?;
    }
    match report.mismatches() {
        0 => writeln!(out, "\nEvery prediction held."),
        count => writeln!(
            out,
            "\n{} failed. Please send this whole text as a bug report.",
            display::count(count, "check")
        ),
    }
}
