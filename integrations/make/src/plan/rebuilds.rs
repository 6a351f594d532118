//! The targets that are out of date although their prerequisites' dates do not show it.

use super::{
    Need,
    sources::{Certainty, Sources},
};
use crate::{
    history::{History, modified},
    state::State,
    survey::{Survey, TargetId},
};
use std::collections::BTreeSet;

pub fn forced(
    survey: &Survey,
    sources: &Sources,
    needs: &[Need],
    history: &History,
    state: &State,
    missing: &BTreeSet<String>,
) -> BTreeSet<TargetId> {
    let mut forced = BTreeSet::new();
    let mut force = |id: TargetId, reason: std::fmt::Arguments| {
        if forced.insert(id) {
            tracing::debug!("rebuilding {}: {reason}", survey.targets[id].name.display());
        }
    };
    // The target's date if it exists, and its entry if the compile step made it.
    let status = |id: TargetId| {
        let date = modified(&survey.path(id))?;
        Some((
            date,
            history
                .of(&survey.targets[id].name)
                .filter(|entry| entry.modified == Some(date)),
        ))
    };
    let own = || sources.all.iter().filter(|source| !source.is_in_sub_make);
    for source in own().filter(|source| {
        source
            .usage
            .writes
            .iter()
            .any(|file| missing.contains(file))
    }) {
        force(source.target, format_args!("one of its modules is missing"));
    }
    for source in own() {
        match status(source.target) {
            Some((_, Some(entry))) => {
                if let Some(lost) = entry.lost_files(state).next() {
                    force(source.target, format_args!("{} is gone", lost.display()));
                }
            }
            Some((_, None))
                if !source.usage.devices.is_empty() && !survey.hides_its_compile(source.target) =>
            {
                force(
                    source.target,
                    format_args!("it was compiled with one module file for all devices"),
                );
            }
            _ => {}
        }
    }
    // Under plain Make a module may have changed and changed back, which its stamp does not show.
    for need in needs
        .iter()
        .filter(|need| !need.user.is_in_sub_make && need.user.certainty != Certainty::Doubted)
    {
        let is_own = need
            .writer
            .is_some_and(|writer| writer.target == need.user.target);
        if let Some((date, None)) = status(need.user.target)
            && !is_own
            && modified(&need.file) > Some(date)
        {
            force(
                need.user.target,
                format_args!("{} is newer", need.file.display()),
            );
        }
    }
    forced
}
