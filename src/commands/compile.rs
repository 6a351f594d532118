//! `fortmod compile`

use super::Status;
use crate::arguments::{CompilerOptions, ShortcutOptions, switch, variable, working_folder};
use clap::{Args, ValueEnum};
use fortmod_compile::{Caller, Expected, Outcome, Phase, Request, Shortcuts};
use fortmod_probe::{Compiler, Invocation};
use fortmod_project::settings::Settings;
use fortmod_scanner::{Diagnostic, Options, Result, words};
use std::{
    ffi::{OsStr, OsString},
    io::Write,
    os::unix::process::CommandExt,
    process::Command,
};

#[derive(Args)]
pub struct Arguments {
    /// Say why the file is compiled [default: $FORTMOD_EXPLAIN]
    #[arg(long)]
    explain: bool,
    /// The command comes from a build.ninja that fortmod wrote
    #[arg(long, hide = true)]
    generated: bool,
    #[arg(long, hide = true, value_enum)]
    phase: Option<SplitPhase>,
    #[command(flatten)]
    compiler: CompilerOptions,
    #[command(flatten)]
    shortcuts: ShortcutOptions,
    /// The compiler and its arguments. Words before the one that --compiler names are a launcher
    #[arg(last = true, required = true, value_name = "FC ARGS")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum SplitPhase {
    Modules,
    Object,
}

pub fn run(arguments: &Arguments) -> Status {
    let folder = working_folder()?;
    let settings = arguments
        .generated
        .then(|| Settings::load(&folder))
        .transpose()?;
    settings
        .iter()
        .try_for_each(fortmod_ninja::check_protocol)?;
    let (caller, shortcuts) = match &settings {
        // A relative path means the folder in which the build was set up, not Ninja's.
        Some(settings) => (
            Caller::OwnRules,
            settings
                .shortcuts
                .clone()
                .overruled_by_environment(&settings.flags_folder),
        ),
        None => (
            Caller::Launcher,
            Shortcuts::default().overruled_by_environment(&folder),
        ),
    };
    let launch = Launch {
        command: &arguments.command,
        compiler_word: arguments.compiler.compiler.as_deref().map(OsStr::new),
        options: arguments.compiler.options()?,
        shortcuts: arguments.shortcuts.over(shortcuts)?,
        phase: match arguments.phase {
            None => Phase::Whole,
            Some(SplitPhase::Modules) => Phase::Modules,
            Some(SplitPhase::Object) => Phase::Object,
        },
        caller,
        expected: None,
        must_match_scan: false,
        explain: arguments.explain,
    };
    let Some(outcome) = launch.outcome()? else {
        return Err(become_command(&arguments.command).into());
    };
    if let (Some(settings), 0) = (&settings, outcome.status) {
        fortmod_ninja::check_compile(settings, &arguments.command, &outcome)?;
    }
    Ok(show(&outcome))
}

/// One command that a build tool gave to fortmod, in the working folder.
pub struct Launch<'a> {
    pub command: &'a [OsString],
    /// The word at which the compiler starts. Those before it are a launcher.
    pub compiler_word: Option<&'a OsStr>,
    pub options: Options,
    /// With the environment already taken into account.
    pub shortcuts: Shortcuts,
    pub phase: Phase,
    pub caller: Caller,
    pub expected: Option<Expected>,
    pub must_match_scan: bool,
    /// FORTMOD_EXPLAIN turns this on too.
    pub explain: bool,
}

impl Launch<'_> {
    /// Runs the compile step. None if the command is no Fortran compile that fortmod can follow: the
    /// caller then runs it as it is.
    pub fn outcome(self) -> Result<Option<Outcome>> {
        if !fortmod_compile::may_compile_fortran(self.command) {
            return Ok(None);
        }
        let folder = working_folder()?;
        let start = self
            .command
            .iter()
            .position(|word| Some(&**word) == self.compiler_word);
        let (launcher, command) = self.command.split_at(start.unwrap_or(0));
        let (compiler, words) = Compiler::split(command, &folder)?;
        let Some(invocation) =
            Invocation::if_known(&compiler, words, &folder, self.options.family)?
        else {
            if let Some(warning) = fortmod_probe::unknown_offload_warning(&compiler, words) {
                eprintln!("{warning}");
            }
            return Ok(None);
        };
        let request = Request {
            launcher: words::owned(launcher),
            shortcuts: self.shortcuts,
            phase: self.phase,
            expected: self.expected,
            must_match_scan: self.must_match_scan,
            explain: self.explain || switch("FORTMOD_EXPLAIN") == Some(true),
            colour: match self.caller {
                // Ninja removes colours by itself when it writes to a log.
                Caller::OwnRules => variable("NO_COLOR").is_none(),
                _ => {
                    anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never
                }
            },
            ..Request::new(invocation, self.options, self.caller)
        };
        fortmod_compile::compile(&crate::remote::attach(request)?)
    }
}

/// Prints the step's messages, and returns the status to end with.
pub fn show(outcome: &Outcome) -> u8 {
    drop(std::io::stdout().write_all(&outcome.stdout));
    drop(std::io::stderr().write_all(&outcome.stderr));
    u8::try_from(outcome.status).unwrap_or(1)
}

/// Replaces this process with the command. Returns only if that fails.
pub fn become_command(command: &[OsString]) -> Diagnostic {
    tracing::debug!("passing through {command:?}");
    let program = command.first().cloned().unwrap_or_default();
    let cause = Command::new(&program).args(command.iter().skip(1)).exec();
    Diagnostic::io("run", program.as_ref())(cause)
}
