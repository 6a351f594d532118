//! The compile step. It works from its arguments alone: plan, take a shortcut or run the compiler,
//! check the outputs against the prediction, publish those that changed, and write the record last.

#![doc(hidden)]

mod action;
mod base_folder;
mod cached;
mod check;
mod corrections;
mod driver;
mod executor;
mod expected;
mod explain;
mod fingerprint;
mod in_place;
mod inputs;
mod intel;
mod journal;
mod listing;
mod meson;
mod outcome;
mod phase;
mod plan;
mod prune;
mod publish;
mod record;
mod remote;
mod repair;
mod request;
mod several;
mod shortcuts;
mod staging;
mod step;
mod tie;
mod variants;
mod verify;
mod workspace;

pub use executor::{Executor, JobOutput, Ran, Script, ScriptJob};
pub use expected::{Contest, Expected, ModuleFolders, Provider};
pub use fortmod_cache::{Entry, Store};
pub use intel::interfaces::is_generated as is_generated_interface;
pub use journal::{Journal, Summary};
pub use outcome::Outcome;
pub use phase::Phase;
pub use record::{
    LastCompile, Provenance, all_published, expected_cost, last_compile, last_compiles_under,
    published_modules,
};
pub use request::{Caller, Request};
pub use shortcuts::Shortcuts;
pub use variants::compare_variants;

use corrections::Corrections;
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Location, Result, Toolchain, diagnostic::Severity,
    toolchain::family::is_fortran_source, words::starts_with,
};
use plan::Plan;
use std::ffi::OsString;
use step::Attempt;

/// How often a source may be saved during its own compile before the step gives up.
const MAX_ATTEMPTS: usize = 20;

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
    let (mut attempts, mut replaces_files, mut warnings) = (0, false, Vec::new());
    loop {
        let _turn = request.take_turn(replaces_files);
        let mut plan = match Plan::new(request, toolchain, args.clone()) {
            Ok(plan) => plan,
            // With one target nothing can be mixed up, so a source that defeats the scanner is safe.
            Err(error) if !toolchain.has_devices() && request.caller != Caller::OwnRules => {
                tracing::debug!("cannot plan the compile: {}", error.message);
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        if request.phase != Phase::Whole && request.is_scheduled() && plan.takes_one_pass() {
            drop(_turn);
            return in_one_pass(&plan, args);
        }
        let mut corrections = Corrections::find(&plan)?;
        if corrections.replace_files() && !std::mem::replace(&mut replaces_files, true) {
            continue;
        }
        let corrected = corrections.apply(&plan, &args)?;
        if let Some((args, _)) = &corrected {
            plan = Plan::new(request, toolchain, args.clone())?;
        }
        plan = base_folder::portable(plan);
        // The object phase repeats every warning, but for one about a file that is now put back.
        if request.phase != Phase::Modules || replaces_files {
            warnings = std::mem::take(&mut corrections.warnings);
        }
        match step::attempt(&plan)? {
            Attempt::Done(outcome) if outcome.status != 0 && repair::damaged_imports(&plan) => {}
            Attempt::Done(outcome) => return Ok(Some(completed(&plan, outcome, &warnings))),
            Attempt::InputsChanged => tracing::debug!("an input changed during the compile"),
        }
        attempts += 1;
        if attempts == MAX_ATTEMPTS {
            let message =
                format!("its inputs changed during each of {MAX_ATTEMPTS} compiles of this source");
            let fault = Diagnostic::fault(message).at(Location::new(&plan.source, 0), "");
            return Err(fault.help("stop what keeps writing them, and build again"));
        }
    }
}

/// For a compile that cannot be split: the modules phase makes the object too.
fn in_one_pass(plan: &Plan, args: CompilerArgs) -> Result<Option<Outcome>> {
    let made_from = || record::Record::load(plan, Phase::Whole)?.inputs;
    if let (Phase::Object, Some(object)) = (plan.request.phase, &plan.object)
        && made_from().as_ref() == Some(&plan.inputs)
        && fortmod_scanner::files::touch(object).is_ok()
    {
        return Ok(Some(completed(plan, Outcome::default(), &[])));
    }
    let whole = Request {
        phase: Phase::Whole,
        ..plan.request.clone()
    };
    let outcome = compile_one(&whole, plan.toolchain, args)?;
    if plan.request.phase == Phase::Modules && outcome.as_ref().is_some_and(|it| it.status == 0) {
        record::Record::default().save(plan)?;
    }
    Ok(outcome)
}

fn completed(plan: &Plan, mut outcome: Outcome, warnings: &[Diagnostic]) -> Outcome {
    outcome.stderr = base_folder::with_findable_paths(plan, outcome.stderr);
    warnings.iter().for_each(|warning| outcome.say(warning));
    if outcome.status != 0 {
        let host = plan.host();
        let foreign = host.imports.foreign(plan.toolchain, &host.scan.requires);
        foreign.iter().for_each(|fault| outcome.say(fault));
    }
    if !plan.request.colour && !plan.user_chose_colour() {
        outcome.stderr = anstream::adapter::strip_bytes(&outcome.stderr).into_vec();
    }
    outcome.footprint.get_or_insert_with(|| plan.footprint());
    for imports in plan.targets.iter().map(|target| &target.imports) {
        let direct = imports
            .direct
            .iter()
            .flatten()
            .map(|index| &imports.all[*index]);
        outcome
            .modules
            .extend(direct.map(|it| (it.file.clone(), it.found.path.clone())));
    }
    outcome
}
