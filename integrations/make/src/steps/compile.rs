//! What happens around the compile step: a check that its modules are ready, and a note afterwards.

use crate::{
    module_use::ModuleUse,
    recipe::is_compiler,
    session::{COMPILERS, Compiled, Fact, Outcome, Session, current_target},
    stamps,
    survey::CompilerCommand,
};
use fortmod_probe::{
    Invocation,
    call::{Call, CallReader},
};
use fortmod_scanner::{Diagnostic, Location, Options, Result, environment::working_folder, paths};
use std::cell::LazyCell;

/// Runs `compile`, which returns an exit status, unless a module that it reads is still to be made.
pub fn around(call: &Call, options: &Options, compile: impl FnOnce() -> Result<u8>) -> Result<u8> {
    let (folder, mut reader) = (working_folder()?, CallReader::default());
    let invocation = reader.invocation(call, &folder, options);
    let compilers = std::env::var_os(COMPILERS).unwrap_or_default();
    if let Err(error) = &invocation
        && is_compiler(&call.program, &compilers)
    {
        let help = error.help.iter().map(|help| format!("{help}. Or "));
        let help = String::from_iter(help) + "use plain `make`, which needs to know no compiler";
        return Err(error.clone().help(help));
    }
    // Whatever defeats the scan is for the compiler to report.
    let scanned = invocation.and_then(|invocation| scan(&mut reader, &invocation, options));
    let scanned = scanned.inspect_err(|error| tracing::debug!("{error}"));
    let (Some(session), Ok(sources)) = (Session::join(), scanned) else {
        return compile();
    };
    if sources.is_empty() {
        return compile();
    }
    let words = (call.launcher.iter().chain([&call.program])).chain(&call.arguments);
    let mut entry = Compiled {
        target: current_target(),
        command: CompilerCommand {
            folder,
            words: words.map(|word| word.clone().into()).collect(),
        },
        sources,
        outcome: Outcome::Failed,
    };
    let unready = unready_modules(&session, &entry);
    if let Some((first, source)) = unready.first().zip(entry.sources.first()) {
        let error = Diagnostic::fault(format!(
            "this compile has to wait until {first} has been made"
        ))
        .at(Location::new(&source.source, 0), "")
        .help(
            "nothing is wrong with it: fortmod lets Make finish, and starts it again in that order",
        );
        entry.outcome = Outcome::Postponed(unready);
        return session.note(&entry).and(Err(error));
    }
    if entry.sources.iter().any(ModuleUse::lacks_input) {
        entry.outcome = Outcome::LackedInput;
    }
    // A recipe beside this one must not move the modules before they have their stamps.
    let _claim = session.claim(&entry.sources)?;
    let status = compile();
    if status == Ok(0) {
        entry
            .sources
            .iter()
            .try_for_each(|usage| stamps::refresh_written(&session.state, usage))?;
        entry.outcome = Outcome::Succeeded;
    }
    session.note(&entry).and(status)
}

fn scan(
    reader: &mut CallReader,
    invocation: &Invocation,
    options: &Options,
) -> Result<Vec<ModuleUse>> {
    let mut sources = Vec::new();
    for (_, word) in invocation
        .sources()
        .into_iter()
        .filter(|_| invocation.analyses())
    {
        let (source, context) = (
            paths::absolute(&invocation.args.working_folder, word),
            reader.context(invocation, options)?,
        );
        sources.push(ModuleUse::new(
            &context,
            &source,
            &context.scanner.scan(&source)?,
        )?);
    }
    Ok(sources)
}

/// The module files that some target writes, and that Make may not have brought up to date yet.
fn unready_modules(session: &Session, entry: &Compiled) -> Vec<String> {
    let facts = LazyCell::new(|| session.facts());
    let journal = LazyCell::new(|| session.journal::<Compiled>());
    let mut unready = Vec::new();
    for usage in &entry.sources {
        for (file, read) in &usage.reads {
            let is_found = || read.is_intrinsic || usage.find(file).is_some();
            let is_ready = !facts.contains(Fact::IsWritten(file))
                || (facts.contains(Fact::IsOrdered(&entry.target, file)) && is_found())
                || facts.contains(Fact::WasPostponed(&entry.target, file))
                || entry
                    .sources
                    .iter()
                    .any(|other| other.writes.contains(file))
                || journal.iter().any(|earlier| earlier.wrote(file));
            if !is_ready {
                unready.push(file.clone());
            }
        }
    }
    unready
}
