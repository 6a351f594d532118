//! The compile step. It works from its arguments alone: plan, take a shortcut or run the compiler,
//! check the outputs against the prediction, publish those that changed, and write the record last.

#![doc(hidden)]

mod action;
mod base_folder;
mod cached;
mod check;
mod driver;
mod executor;
mod explain;
mod fingerprint;
mod in_place;
mod inputs;
mod intel;
mod listing;
mod meson;
mod phase;
mod plan;
mod prune;
mod publish;
mod record;
mod remote;
mod repair;
mod several;
mod shortcuts;
mod staging;
mod step;
mod tie;
mod variants;
mod verify;
mod workspace;

pub use executor::{Executor, JobOutput, Ran, Script, ScriptJob};
pub use fortmod_cache::{Entry, Store};
pub use intel::interfaces::is_generated as is_generated_interface;
pub use phase::Phase;
pub use publish::touch;
pub use record::published_modules;
pub use shortcuts::Shortcuts;
pub use variants::compare_variants;

use fortmod_probe::Invocation;
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Location, Options, Result, Toolchain, diagnostic::Severity,
    source::Footprint, toolchain::family::is_fortran_source, words::starts_with,
};
use plan::Plan;
use std::{ffi::OsString, sync::Arc};
use step::Attempt;

/// How often a source may be saved during its own compile before the step gives up.
const MAX_ATTEMPTS: usize = 20;

#[derive(Clone)]
pub struct Request {
    pub invocation: Invocation,
    /// Words to put before each process that does the compiler's work.
    pub launcher: Vec<OsString>,
    pub options: Options,
    pub shortcuts: Shortcuts,
    /// Asked after the cache folder.
    pub remote_store: Option<Arc<dyn Store>>,
    /// Generates code in place of this machine.
    pub executor: Option<Arc<dyn Executor>>,
    pub phase: Phase,
    pub caller: Caller,
    /// Say why the source is compiled.
    pub explain: bool,
    pub colour: bool,
}

/// Who runs the step, which decides what the step may assume and what it may leave behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// fortmod's own rules. They declare every variant, and the module folders hold nothing else.
    OwnRules,
    /// Another generator's rules in a build folder, as under the CMake hook.
    BuildFolder,
    /// Any command line, perhaps in the user's source tree.
    Launcher,
}

impl Request {
    /// A whole compile with no shortcut.
    pub fn new(invocation: Invocation, options: Options, caller: Caller) -> Self {
        Self {
            invocation,
            launcher: Vec::new(),
            options,
            shortcuts: Shortcuts::default(),
            remote_store: None,
            executor: None,
            phase: Phase::Whole,
            caller,
            explain: false,
            colour: false,
        }
    }
}

/// The messages of the compiler and of the step, and the compiler's exit status.
#[derive(Debug, Default)]
pub struct Outcome {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// What the source provided, used and included under the real command.
    pub footprint: Option<Footprint>,
}

impl Outcome {
    fn say(&mut self, message: impl std::fmt::Display) {
        self.stderr.extend(format!("{message}\n").bytes());
    }

    fn append(&mut self, output: &JobOutput) {
        self.status = output.status;
        self.stdout.extend(&output.stdout);
        self.stderr.extend(&output.stderr);
    }
}

/// A quick look that spares links and other languages the probe.
pub fn may_compile_fortran(command: &[OsString]) -> bool {
    command.iter().any(|word| {
        starts_with(word, "@") || starts_with(word, "-x") || is_fortran_source(word.as_ref())
    })
}

/// None when there is nothing for fortmod to do: the caller then runs the command as it is.
pub fn compile(request: &Request) -> Result<Option<Outcome>> {
    let (invocation, args) = (&request.invocation, &request.invocation.args);
    let Some(sources) = several::count_sources(invocation) else {
        return Ok(None);
    };
    let toolchain = match invocation.toolchain(&request.options) {
        Ok(toolchain) => toolchain,
        // Without offload the compiler can speak for itself.
        Err(error) if error.severity == Severity::Unable && !invocation.offloads() => {
            return Ok(None);
        }
        Err(error) => {
            return Err(Diagnostic {
                severity: Severity::Fault,
                ..error
            });
        }
    };
    let args = match &request.shortcuts.base_folder {
        Some(base) => base_folder::with_relative_paths(args, base),
        None => args.clone(),
    };
    match sources {
        several::Sources::One => compile_one(request, &toolchain, args),
        several::Sources::Several if !toolchain.has_devices() => Ok(None),
        several::Sources::Several => several::compile_each(request, &toolchain, &args).map(Some),
    }
}

fn compile_one(
    request: &Request,
    toolchain: &Toolchain,
    args: CompilerArgs,
) -> Result<Option<Outcome>> {
    let mut plan = match Plan::new(request, toolchain, args.clone()) {
        Ok(plan) => plan,
        // With one target nothing can be mixed up, so a source that defeats the scanner is safe.
        Err(error) if !toolchain.has_devices() && request.caller != Caller::OwnRules => {
            tracing::debug!("cannot plan the compile: {}", error.message);
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    for _ in 0..MAX_ATTEMPTS {
        match step::attempt(&plan)? {
            Attempt::Done(outcome) if outcome.status != 0 && repair::damaged_imports(&plan) => {}
            Attempt::Done(mut outcome) => {
                if outcome.status != 0 {
                    let host = plan.host();
                    let foreign = host.imports.foreign(toolchain, &host.scan.requires);
                    foreign.iter().for_each(|fault| outcome.say(fault));
                }
                if !request.colour && !plan.user_chose_colour() {
                    outcome.stderr = anstream::adapter::strip_bytes(&outcome.stderr).into_vec();
                }
                let scans = plan.targets.iter().map(|target| &*target.scan);
                outcome.footprint = Some(Footprint::of(scans));
                return Ok(Some(outcome));
            }
            Attempt::InputsChanged => tracing::debug!("an input changed during the compile"),
        }
        plan = Plan::new(request, toolchain, args.clone())?;
    }
    Err(Diagnostic::fault(format!(
        "its inputs changed during each of {MAX_ATTEMPTS} compiles of this source"
    ))
    .at(Location::new(&plan.source, 0), "")
    .help("stop what keeps writing them, and build again"))
}
