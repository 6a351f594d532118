//! Whether building everything again would do more than that.

use crate::{
    plan::reachable,
    survey::{Survey, TargetId},
};
use std::path::PathBuf;

/// A finished target whose recipe would then run again, such as a simulation or the set-up of its folder.
pub fn of_rebuilding(survey: &Survey) -> Option<PathBuf> {
    survey.with_sub_makes().into_iter().find_map(|make| {
        let builders = make
            .recipes()
            .filter(|(_, it)| !it.tools.is_empty() || it.starts_make());
        let is_due = reachable(
            &make.dependents(),
            &Vec::from_iter(builders.map(|(id, _)| id)),
        );
        let is_finished = |id: TargetId| {
            let path = make.path(id);
            !make.targets[id].is_phony && path.exists() && !make.makefiles.contains(&path)
        };
        let mut recipes = make.recipes();
        let found = recipes.find(|(id, it)| it.has_effects && is_due[*id] && is_finished(*id));
        Some(make.targets[found?.0].name.clone())
    })
}
