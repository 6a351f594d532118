//! Finds the files that decide whether a target which is made again may keep its date.

use super::{Plan, sources::Sources};
use crate::{
    restat::Restat,
    stamps,
    state::State,
    survey::{Survey, TargetId},
};
use std::collections::BTreeSet;

/// None if it needs a new date in any case.
pub fn of(
    id: TargetId,
    plan: &Plan,
    survey: &Survey,
    sources: &Sources,
    state: &State,
) -> Option<Restat> {
    let target = &survey.targets[id];
    let mut inputs = Vec::from_iter(plan.gates_of(id).map(|gate| gate.file.clone()));
    let (mut pending, mut seen) = (target.prerequisites.clone(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        let input = &survey.targets[id];
        if input.is_phony {
            return None;
        } else if !input.is_intermediate || survey.path(id).exists() {
            inputs.push(survey.path(id));
        } else if seen.insert(id) {
            pending.extend(&input.prerequisites);
        }
    }
    // It may be a stamp that stands for all that its sub-makes build.
    for make in target.recipe.as_ref()?.makes_below() {
        let builders = make.recipes().filter(|(_, it)| !it.command.is_empty());
        let kept = builders.filter(|(id, _)| !make.targets[*id].is_intermediate);
        inputs.extend(kept.map(|(id, _)| make.path(id)));
    }
    let (mut products, mut stamps) = (vec![survey.path(id)], Vec::new());
    for usage in sources
        .of(id)
        .iter()
        .filter(|it| !it.is_in_sub_make)
        .map(|it| &it.usage)
    {
        for module in usage.written_paths() {
            let variants = usage.existing_variants(&module);
            if !variants.is_empty() {
                stamps.push(stamps::refresh(state, usage, &module).ok()?);
                products.extend(variants);
            } else if module.extension() != Some("smod".as_ref()) {
                return None;
            }
        }
    }
    Restat::new(products, stamps, inputs)
}
