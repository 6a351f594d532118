//! The compile step. It works from its arguments alone: plan, run in a private folder, check the
//! outputs against the prediction, publish those that changed, and write the record last.

#![doc(hidden)]

mod cached;
mod check;
mod inputs;

mod offload;
mod phase;
mod plan;
mod prune;
mod publish;
mod record;
mod run;
mod several;
mod shortcuts;
mod variants;

use cached::Cached;
use fortmod_cache::Cache;
use fortmod_probe::Invocation;
use fortmod_scanner::{CompilerArgs, Diagnostic, Location, Options, Result, Toolchain};
pub use phase::Phase;
pub use record::published_modules;
pub use shortcuts::Shortcuts;
pub use variants::compare_variants;

use fortmod_scanner::source::Footprint;
use plan::Plan;
use record::Record;
use run::Workspace;
use std::ffi::OsString;

/// How often a source may be saved during its own compile before the step gives up.
const MAX_ATTEMPTS: usize = 20;

#[derive(Clone, Debug)]
pub struct Request {
    pub invocation: Invocation,
    /// Words to put before each process that does the compiler's work.
    pub launcher: Vec<OsString>,
    pub options: Options,
    pub shortcuts: Shortcuts,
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
            phase: Phase::Whole,
            caller,
            explain: false,
            colour: false,
        }
    }
}

/// What the step has to say, and the compiler's exit status.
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

    fn append(&mut self, other: &Outcome) {
        self.status = other.status;
        self.stdout.extend(&other.stdout);
        self.stderr.extend(&other.stderr);
    }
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
        Err(_) if !args.arguments.iter().any(|a| a.selects_offload()) => return Ok(None),
        Err(error) => {
            return Err(Diagnostic {
                severity: fortmod_scanner::diagnostic::Severity::Fault,
                ..error
            });
        }
    };
    match sources {
        several::Sources::One => compile_one(request, &toolchain, args.clone()),
        several::Sources::Several if !toolchain.has_devices() => Ok(None),
        several::Sources::Several => several::compile_each(request, &toolchain).map(Some),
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
        Err(_) if !toolchain.has_devices() && request.caller != crate::Caller::OwnRules => {
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    for _ in 0..MAX_ATTEMPTS {
        if let Some(mut outcome) = attempt(&plan)? {
            if !request.colour && !plan.user_chose_colour() {
                outcome.stderr = anstream::adapter::strip_bytes(&outcome.stderr).into_vec();
            }
            outcome.footprint = Some(Footprint::of(plan.fronts.iter().map(|front| &*front.scan)));
            return Ok(Some(outcome));
        }
        plan = Plan::new(request, toolchain, args.clone())?;
    }
    Err(Diagnostic::fault(format!(
        "its inputs changed during each of {MAX_ATTEMPTS} compiles of this source"
    ))
    .at(Location::new(&plan.source, 0), "")
    .help("stop what keeps writing them, and build again"))
}

/// Where a step got its products from.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Pruned,
    Restored,
    Compiled,
}

/// None if an input changed meanwhile. Ninja and Make would take the object for newer than that
/// change, and the record and the cache would file it under the wrong inputs.
fn attempt(plan: &Plan) -> Result<Option<Outcome>> {
    let request = plan.request;
    let workspace = Workspace::create(plan)?;
    let previous = plan.record_path.as_deref().and_then(Record::load);
    let reason = request
        .explain
        .then(|| inputs::reason(plan, previous.as_ref()));
    let mut warnings = check::before(plan)?;
    let mut basis = match prune::comparable(plan, previous.as_ref()) {
        Some(_) => prune::Basis::new(plan, previous.as_ref())?,
        None => None,
    };
    let cache = request
        .shortcuts
        .cache_folder
        .as_deref()
        .map(Cache::new)
        .transpose()?;
    let cached = cache.and_then(|cache| Cached::new(plan, cache));

    let pruned = basis
        .as_ref()
        .map(|basis| prune::attempt(plan, &workspace, previous.as_ref(), basis));
    let (way, products) = if let Some(products) = pruned.transpose()?.flatten() {
        (Way::Pruned, products)
    } else if let Some((products, stored)) = cached
        .as_ref()
        .and_then(|cached| cached.restore(&workspace))
    {
        basis = basis
            .or(stored.filter(|stored| request.shortcuts.prune && stored.is_of_this_version()));
        (Way::Restored, products)
    } else {
        (Way::Compiled, run::run(plan, &workspace, request.phase)?)
    };
    if basis.is_none() {
        basis = prune::Basis::new(plan, None)?;
    }
    if !plan.is_current(way == Way::Compiled)? {
        return Ok(None);
    }

    let mut outcome = Outcome::default();
    // The object phase repeats all that a successful modules phase has to say.
    let is_quiet = request.phase == Phase::Modules;
    if let Some(reason) = reason.filter(|_| !is_quiet) {
        let shortcut = match way {
            Way::Pruned => " (pruned: nothing that it names has changed)",
            Way::Restored => " (restored from the cache)",
            Way::Compiled => "",
        };
        outcome.say(format_args!(
            "fortmod: {}: {reason}{shortcut}",
            plan.source_word.display()
        ));
    }
    if !is_quiet || products.said.status != 0 {
        outcome.append(&products.said);
    }
    if outcome.status != 0 {
        return Ok(Some(outcome));
    }
    if !(way == Way::Pruned && request.phase == Phase::Object) {
        warnings.extend(check::after(plan, &products.modules)?);
    }
    warnings
        .iter()
        .filter(|_| !is_quiet)
        .for_each(|warning| outcome.say(warning));
    if let Some(cached) = cached.filter(|_| way == Way::Compiled) {
        cached.store(&workspace, &products, basis.as_ref());
    }

    let published = publish::modules(plan, &products.modules, previous)?;
    match way {
        _ if request.phase == Phase::Modules => {}
        Way::Pruned => publish::kept_object(plan)?,
        _ => publish::object(plan, &workspace)?,
    }
    let object = basis
        .as_ref()
        .filter(|_| !is_quiet)
        .and_then(|_| plan.object_digest());
    let record = Record {
        published,
        inputs: Some(plan.inputs.clone()),
        pruning: basis,
        object,
    };
    plan.record_path
        .as_deref()
        .map_or(Ok(()), |path| record.save(path))?;
    Ok(Some(outcome))
}

/// A quick look that spares links and other languages the probe.
pub fn may_compile_fortran(command: &[OsString]) -> bool {
    use fortmod_scanner::{toolchain::family::is_fortran_source, words::starts_with};
    command.iter().any(|word| {
        starts_with(word, "@") || starts_with(word, "-x") || is_fortran_source(word.as_ref())
    })
}
