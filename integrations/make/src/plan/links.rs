//! The objects and libraries that links read, and the targets that make them.

use crate::{
    recipe::{is_compiler_output, is_library},
    survey::{Survey, TargetId},
};
use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
};

/// A link's input, for which the link's rule may have no prerequisite.
pub struct LinkNeed {
    /// The target of this Make whose recipe leads to the link.
    pub user: TargetId,
    pub is_in_sub_make: bool,
    pub file: PathBuf,
    /// The prerequisite that names the file, if it has no recipe in this Make.
    pub listed_as: Option<TargetId>,
    /// The other targets whose recipes write the file first.
    pub makers: Vec<TargetId>,
    /// Whether the link has to be done again when the file is newer.
    pub rebuilds: bool,
}

/// The targets of this Make whose recipes lead to a write of one file.
#[derive(Default)]
pub struct Makers {
    pub all: BTreeSet<TargetId>,
    /// The first of them that has a rule for the file, and keeps it.
    by_rule: Option<TargetId>,
}

pub fn makers(survey: &Survey) -> HashMap<PathBuf, Makers> {
    let mut makers = HashMap::<_, Makers>::new();
    for (outer, make, id, recipe) in survey.all_recipes() {
        let target = &make.targets[id];
        if !target.is_phony && recipe.has_lines {
            let entry = makers.entry(make.path(id)).or_default();
            entry.all.insert(outer);
            entry.by_rule = entry.by_rule.or((!target.is_intermediate).then_some(outer));
        }
        for path in &recipe.libraries {
            makers.entry(path.clone()).or_default().all.insert(outer);
        }
    }
    makers
}

pub fn needs(survey: &Survey) -> Vec<LinkNeed> {
    let (makers, none, mut needs) = (makers(survey), Makers::default(), Vec::new());
    for (user, make, id, recipe) in survey
        .all_recipes()
        .filter(|(.., it)| !it.command.is_empty())
    {
        let is_in_sub_make = !std::ptr::eq(make, survey);
        let is_unmade_input = |id: &&TargetId| {
            let input = &make.targets[**id];
            input.recipe.is_none() && (is_library(&input.name) || is_compiler_output(&input.name))
        };
        let listed = make.targets[id]
            .prerequisites
            .iter()
            .filter(is_unmade_input);
        let listed = listed.map(|id| (make.path(*id), (!is_in_sub_make).then_some(*id)));
        for (file, listed_as) in
            listed.chain(recipe.link_inputs.iter().map(|path| (path.clone(), None)))
        {
            let Makers { all, by_rule } = makers.get(&file).unwrap_or(&none);
            let mut before = Vec::from_iter(all.range(..user).copied());
            if before.is_empty() {
                before.extend(by_rule.filter(|maker| *maker != user));
            }
            // An object without a rule may be a scratch file that several recipes write.
            let is_lasting = by_rule.is_some() || (is_library(&file) && file.exists());
            let rebuilds = is_lasting && !all.contains(&user) && !survey.targets[user].is_phony;
            if rebuilds || !before.is_empty() {
                needs.push(LinkNeed {
                    user,
                    is_in_sub_make,
                    file,
                    listed_as,
                    makers: before,
                    rebuilds,
                });
            }
        }
    }
    needs
}
