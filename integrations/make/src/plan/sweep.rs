//! Removes the module files that no source writes any more, so that their users fail as they would in
//! a clean build.

use super::sources::{Certainty, Sources};
use crate::{
    history::{Entry, History, WrittenModule},
    state::State,
    survey::Survey,
};
use fortmod_scanner::Result;

/// With `has_orphans`, a source has been deleted, and `survey` includes the default goal.
pub fn stale_modules(
    history: &History,
    state: &State,
    survey: &Survey,
    sources: &Sources,
    has_orphans: bool,
) -> Result<()> {
    let (mut stale, mut orphaned) = (withdrawn(history, survey, sources), Vec::new());
    let unlisted = (has_orphans && survey.gap().is_none()).then(|| history.unlisted(survey));
    for (key, entry) in unlisted.into_iter().flatten() {
        for module in entry
            .written
            .iter()
            .filter(|it| is_orphan(it, entry, sources))
        {
            orphaned.push(key);
            // A compile that gives the same module leaves its file untouched.
            let mut writers = history
                .written()
                .filter(|it| it.file.path == module.file.path);
            stale.extend(
                writers
                    .all(WrittenModule::has_lost_its_source)
                    .then_some(module),
            );
        }
    }
    for module in stale
        .iter()
        .filter(|it| sources.graph.writers(&it.host).is_empty())
    {
        module.file.remove()?;
    }
    if !orphaned.is_empty() {
        History::forget(state, &survey.folder, &orphaned)?;
    }
    Ok(())
}

/// Those that have been taken out of a source.
fn withdrawn<'a>(
    history: &'a History,
    survey: &Survey,
    sources: &Sources,
) -> Vec<&'a WrittenModule> {
    let own =
        (sources.all.iter()).filter(|it| it.certainty == Certainty::Scanned && !it.is_in_sub_make);
    own.flat_map(|source| {
        let entry = history.of(&survey.targets[source.target].name);
        entry
            .into_iter()
            .flat_map(|entry| &entry.written)
            .filter(|old| {
                old.source == source.usage.source
                    && !source
                        .usage
                        .writes
                        .iter()
                        .any(|name| old.host.ends_with(name))
            })
    })
    .collect()
}

/// Another goal may still need a generated source's object, unless this one lacks its module.
fn is_orphan(module: &WrittenModule, entry: &Entry, sources: &Sources) -> bool {
    let usages = || sources.all.iter().map(|source| &source.usage);
    let own = entry
        .sources
        .iter()
        .filter(|usage| usage.source == module.source);
    let is_missed = |file: &String| {
        usages().any(|usage| usage.reads.contains_key(file))
            && !usages().any(|usage| usage.writes.contains(file))
    };
    module.has_lost_its_source()
        && (!module.is_generated || own.flat_map(|usage| &usage.writes).any(is_missed))
}
