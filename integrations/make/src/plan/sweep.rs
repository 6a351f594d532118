//! Removes the module files that no source writes any more, so that their users fail as they would in
//! a clean build.

use super::sources::{Certainty, Sources};
use crate::{
    history::{History, WrittenModule},
    state::State,
    survey::Survey,
};
use fortmod_scanner::Result;
use std::path::Path;

/// Those that have been taken out of a source.
pub fn withdrawn_modules(history: &History, survey: &Survey, sources: &Sources) -> Result<()> {
    let is_own = |it: &&super::Source| it.certainty == Certainty::Scanned && !it.is_in_sub_make;
    for source in sources.all.iter().filter(is_own) {
        let (Some(entry), new) = (
            history.of(&survey.targets[source.target].name),
            &source.usage,
        ) else {
            continue;
        };
        for old in entry.sources.iter().filter(|old| old.source == new.source) {
            let withdrawn = old
                .writes
                .difference(&new.writes)
                .map(|name| old.module_folder.join(name));
            for host in withdrawn.filter(|host| sources.graph.writers(host).is_empty()) {
                let variants = old.existing_variants(&host);
                let mut written = entry
                    .written
                    .iter()
                    .filter(|it| variants.contains(&it.path));
                written.try_for_each(WrittenModule::remove)?;
            }
        }
    }
    Ok(())
}

/// Those of sources that have been deleted. `survey` includes the default goal.
pub fn orphaned_modules(
    history: &History,
    state: &State,
    survey: &Survey,
    sources: &Sources,
) -> Result<()> {
    let (usages, mut orphaned) = (
        || sources.all.iter().map(|source| &source.usage),
        Vec::new(),
    );
    for (key, entry) in history.unlisted(survey).filter(|_| survey.gap().is_none()) {
        // Another goal may still need a generated source's object, unless this one lacks it.
        let is_missed = |source: &Path| {
            let own = entry.sources.iter().filter(|usage| usage.source == source);
            own.flat_map(|usage| &usage.writes).any(|file| {
                usages().any(|usage| usage.reads.contains_key(file))
                    && !usages().any(|usage| usage.writes.contains(file))
            })
        };
        for module in entry.written.iter().filter(|it| it.has_lost_its_source()) {
            if !module.is_generated || is_missed(&module.source) {
                orphaned.push(key);
                // A compile that gives the same module leaves its file untouched.
                if history
                    .written()
                    .all(|it| it.path != module.path || it.has_lost_its_source())
                {
                    module.remove()?;
                }
            }
        }
    }
    if orphaned.is_empty() {
        Ok(())
    } else {
        History::forget(state, &survey.folder, &orphaned)
    }
}
