//! Finds the targets that look up to date, although a Make that they start has something to do.

use super::{
    Commands, Outdated, load,
    record::{Candidate, Record, Records},
};
use crate::{
    hidden_makes::HiddenMakes,
    plan::effects,
    recipe::is_library,
    survey::{Survey, TargetId, expansion::is_unknown},
};
use fortmod_scanner::files;
use nix::unistd::{AccessFlags, access};
use std::{collections::HashSet, path::PathBuf};

struct Search<'a> {
    commands: &'a Commands<'a>,
    /// What the outermost Make builds itself. That is no reason to repeat a recipe's effects.
    own: &'a HashSet<PathBuf>,
    /// Whether an unknown command has just been taken to be today's.
    has_trusted: bool,
}

pub fn add_starters(commands: &Commands, survey: &Survey, outdated: &mut Outdated) {
    let own = std::cell::LazyCell::new(|| {
        let built = survey
            .recipes()
            .filter(|(id, it)| !it.starts_make() && !survey.targets[*id].is_spare);
        HashSet::from_iter(built.map(|(id, _)| survey.path(id)))
    });
    for (id, recipe) in survey.recipes() {
        if !(recipe.starts_make() || recipe.runs_script) || !effects::is_finished(survey, id) {
            continue;
        }
        let mut search = Search {
            commands,
            own: &own,
            has_trusted: false,
        };
        if search.finds_work(survey, id, false) {
            let name = survey.targets[id].name.display();
            tracing::debug!("rebuilding {name}: its Make has something to do");
            outdated.sub_make_starters.insert(id);
            if effects::only_starts_makes(recipe) && !outdated.reasons.contains_key(&id) {
                outdated.may_keep_date.insert(id);
            }
        } else if search.has_trusted {
            outdated.trusted.insert(id);
        }
    }
}

/// A library, a program, or what a compile or a link waits for. A script may also build a program only to
/// run it.
fn is_part_of_the_build(make: &Survey, id: TargetId) -> bool {
    let path = make.path(id);
    let mut builders = make
        .recipes()
        .filter(|(_, it)| !it.tools.is_empty())
        .map(|(id, _)| &make.targets[id]);
    is_library(&path)
        || (path.is_file() && access(&path, AccessFlags::X_OK).is_ok())
        || builders.any(|it| it.prerequisites.contains(&id) || it.order_only.contains(&id))
}

impl Search<'_> {
    /// Whether a Make that the recipe of `id` starts would find a target outdated. With `is_guarded`, the
    /// way to that recipe has effects, and an unknown command is no reason to go it.
    fn finds_work(&mut self, survey: &Survey, id: TargetId, is_guarded: bool) -> bool {
        let Some(recipe) = &survey.targets[id].recipe else {
            return false;
        };
        let Commands {
            state,
            build,
            digests,
            ..
        } = self.commands;
        if let Some(hidden) = HiddenMakes::load(state, survey, id)
            && (!recipe.has_effects || is_part_of_the_build(survey, id))
            && (hidden.has_changed_input(digests)
                || (!build.uses_last_build && hidden.has_other_variables(survey)))
        {
            return true;
        }
        recipe.sub_makes.iter().any(|make| {
            let is_guarded = is_guarded || (recipe.has_effects && effects::is_finished(survey, id));
            let none = &HashSet::new();
            let ignored = if is_guarded { self.own } else { none };
            make.has_stale_product(ignored)
                || self.would_rebuild(make, is_guarded, ignored)
                || (make.recipes()).any(|(id, _)| self.finds_work(make, id, is_guarded))
        })
    }

    /// For a Make that has not been started. It notes the commands that it trusts, to see when they change.
    fn would_rebuild(
        &mut self,
        make: &Survey,
        is_guarded: bool,
        ignored: &HashSet<PathBuf>,
    ) -> bool {
        let (commands, build) = (self.commands, self.commands.build);
        let by_file = make.gap().is_none().then(|| commands.candidates(make));
        for (file, mut candidates) in by_file.unwrap_or_default() {
            candidates.retain(|it| !ignored.contains(&it.path));
            let known = load(&file);
            let mut records = known.clone();
            let is_outdated = |it: &Candidate| {
                let may_stay = |old: Option<&Record>| {
                    let has_other_words = old.is_some_and(|old| old.command != it.record.command);
                    commands.is_kept(old, it)
                        || build.was_reached(&make.path(it.id))
                        || (has_other_words && is_unknown(&it.record.command))
                };
                it.judge(&mut records, is_guarded || it.has_effects, may_stay)
                    .is_some()
            };
            if candidates.iter().any(is_outdated) {
                return true;
            }
            candidates.retain(|it| {
                it.date.is_some() && !known.contains_key(&it.name) && records.contains_key(&it.name)
            });
            self.has_trusted |= candidates.iter().any(|it| it.is_unknown(None));
            if build.acts && !candidates.is_empty() {
                files::update_state(&file, |records: &mut Records| {
                    records.extend(candidates.into_iter().map(|it| (it.name, it.record)))
                });
            }
        }
        false
    }
}
