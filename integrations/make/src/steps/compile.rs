//! What happens around the compile step: a check that its modules are ready, and a note afterwards.

use crate::{
    recipe::is_compiler,
    session::{COMPILERS, Compiled, Fact, Outcome, Session, current_target},
    stamps,
    survey::CompilerCommand,
};
use fortmod_graph::module_use::ModuleUse;
use fortmod_probe::{
    Invocation,
    call::{Call, CallReader},
};
use fortmod_scanner::{Diagnostic, Location, Options, Result, environment::working_folder, paths};
use std::{cell::LazyCell, ffi::OsString, path::Path};

/// Runs `compile`, which takes the command and returns an exit status, unless a module that it reads
/// is still to be made.
pub fn around(
    call: &Call,
    options: &Options,
    compile: impl FnOnce(&[OsString]) -> Result<u8>,
) -> Result<u8> {
    let words = [
        &call.launcher[..],
        std::slice::from_ref(&call.program),
        &call.arguments,
    ]
    .concat();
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
        return compile(&words);
    };
    if sources.is_empty() {
        return compile(&words);
    }
    let ordered = with_writers_first(&words, &sources, &folder);
    let mut entry = Compiled {
        target: current_target(),
        command: CompilerCommand {
            folder,
            words: words.into_iter().map(Into::into).collect(),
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
    entry
        .sources
        .iter()
        .try_for_each(|usage| check_for_leftovers(&session, usage))?;
    if entry.sources.iter().any(ModuleUse::lacks_input) {
        entry.outcome = Outcome::LackedInput;
    }
    // A recipe beside this one must not move the modules before they have their stamps.
    let _claim = session.claim(&entry.sources)?;
    let status = compile(&ordered);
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
            &mut Default::default(),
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

/// A compiler takes the sources of one command in order, so a user that comes before its module's
/// source would read the module file of the last build.
fn with_writers_first(words: &[OsString], sources: &[ModuleUse], folder: &Path) -> Vec<OsString> {
    let mut pending = Vec::new();
    for (at, word) in words.iter().enumerate().filter(|_| sources.len() > 1) {
        let path = paths::absolute(folder, word);
        pending.extend(
            sources
                .iter()
                .find(|usage| usage.source == path)
                .map(|usage| (at, usage)),
        );
    }
    let mut ordered = words.to_vec();
    for place in Vec::from_iter(pending.iter().map(|(at, _)| *at)) {
        let is_ready = |(at, user): &(usize, &ModuleUse)| {
            let mut others = pending.iter().filter(|(other, _)| other != at);
            !others.any(|(_, writer)| {
                writer
                    .writes
                    .iter()
                    .any(|file| user.reads.contains_key(file))
            })
        };
        let next = pending.iter().position(is_ready).unwrap_or_default();
        ordered[place].clone_from(&words[pending.remove(next).0]);
    }
    ordered
}

/// Fails if the compiler would take a module file that no rule writes for the one that the build does.
fn check_for_leftovers(session: &Session, usage: &ModuleUse) -> Result<()> {
    let facts = LazyCell::new(|| session.facts());
    for (file, read) in &usage.reads {
        let Some(found) = usage.find(file) else {
            continue;
        };
        if !found
            .parent()
            .is_some_and(|folder| usage.searches_unasked(folder))
            || facts.contains(Fact::IsWrittenAt(&found))
        {
            continue;
        }
        let mut places = usage.search_path.iter().map(|folder| folder.join(file));
        let own = places.find(|path| facts.contains(Fact::IsWrittenAt(path)));
        let contents = |path: &Path| std::fs::read(path).ok();
        if let Some(own) = own.filter(|own| contents(own) != contents(&found)) {
            let message = format!(
                "{} hides {}, which this build writes",
                found.display(),
                own.display()
            );
            let at = read
                .at
                .clone()
                .unwrap_or_else(|| Location::new(&usage.source, 0));
            return Err(Diagnostic::fault(message)
                .at(at, "the compiler would read the first")
                .help("remove the first, which no rule of this build writes"));
        }
    }
    Ok(())
}
