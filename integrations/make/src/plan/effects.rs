//! The recipes that do more than build, and so may cost time or data if they run again.

use crate::{
    plan::reachable,
    recipe::is_source_text,
    survey::{Recipe, Survey, TargetId},
};
use fortmod_scanner::{files::modified, modules::suffixes::is_module_file};
use std::{cell::LazyCell, collections::HashSet};

/// Whether it is a file that is there, so that Make may leave its recipe alone.
pub fn is_finished(make: &Survey, id: TargetId) -> bool {
    !make.targets[id].is_phony && make.path(id).exists()
}

/// For each target, whether plain Make would remake it too, after an edit.
fn follow_an_edit(survey: &Survey) -> Vec<bool> {
    let date = |id: TargetId| modified(&survey.path(id));
    let stale = survey.recipes().filter(|(id, recipe)| {
        let target = &survey.targets[*id];
        let is_built = !recipe.command.is_empty()
            && !target.is_phony
            && !target.is_intermediate
            && !is_module_file(&target.name);
        (is_built
            && target
                .prerequisites
                .iter()
                .any(|input| date(*input) > date(*id)))
            || recipe
                .makes_below()
                .any(|make| make.has_stale_product(&HashSet::new()))
    });
    reachable(
        &survey.dependents(),
        &Vec::from_iter(stale.map(|(id, _)| id)),
    )
}

/// The targets that plain Make would leave alone, that run no compiler and have effects, such as a
/// simulation. Each comes with a prerequisite that may be remade.
pub fn results(survey: &Survey) -> impl Iterator<Item = (TargetId, TargetId)> {
    let is_due = LazyCell::new(|| follow_an_edit(survey));
    let results = survey.recipes().filter(move |(id, recipe)| {
        let (target, path) = (&survey.targets[*id], survey.path(*id));
        let is_older = |input: &TargetId| {
            is_finished(survey, *input) && modified(&survey.path(*input)) <= modified(&path)
        };
        recipe.has_effects
            && recipe.tools.is_empty()
            && !target.is_double_colon
            && !survey.makefiles.contains(&path)
            && is_finished(survey, *id)
            && target.prerequisites.iter().all(is_older)
            && !is_due[*id]
    });
    results.flat_map(|(id, _)| {
        let inputs = survey.targets[id].prerequisites.iter();
        inputs
            .filter(|input| !is_source_text(&survey.targets[**input].name))
            .map(move |input| (id, *input))
    })
}

/// Whether all that it does shows in the dates of its sub-makes' targets.
pub fn only_starts_makes(recipe: &Recipe) -> bool {
    let builds_unseen = |make: &Survey| {
        make.recipes()
            .any(|(id, it)| make.targets[id].is_phony && (it.has_effects || !it.command.is_empty()))
    };
    !recipe.has_effects
        && recipe.tools.is_empty()
        && !recipe.runs_script
        && !recipe.hides_a_sub_make()
        && !recipe.makes_below().any(builds_unseen)
}
