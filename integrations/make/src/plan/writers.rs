//! Which source's module a user gets.

use super::sources::Source;
use crate::survey::{Survey, TargetId};
use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

pub struct Writers<'a> {
    /// By the name of the module file, in the order of a serial build.
    by_file: HashMap<&'a str, Vec<&'a Source>>,
    spare: BTreeSet<TargetId>,
    /// The targets whose recipes move or copy module files.
    pub movers: BTreeSet<TargetId>,
}

impl<'a> Writers<'a> {
    pub fn new(survey: &Survey, sources: &'a [Source]) -> Self {
        let mut by_file = HashMap::<_, Vec<_>>::new();
        for source in sources
            .iter()
            .filter(|source| !survey.targets[source.target].is_by_product)
        {
            for file in &source.usage.writes {
                by_file.entry(file.as_str()).or_default().push(source);
            }
        }
        let moves = |make: &&Survey| make.recipes().any(|(_, recipe)| recipe.moves_modules);
        let movers = survey.recipes().filter(|(_, recipe)| {
            recipe.moves_modules
                || recipe
                    .sub_makes
                    .iter()
                    .flat_map(Survey::with_sub_makes)
                    .any(|make| moves(&make))
        });
        let (spare, needed): (BTreeSet<_>, BTreeSet<_>) =
            (0..survey.targets.len()).partition(|id| survey.targets[*id].is_spare);
        Self {
            by_file,
            spare,
            movers: movers
                .map(|(id, _)| id)
                .filter(|id| needed.contains(id))
                .collect(),
        }
    }

    /// Follows the compiler's search, as if every module had been written already.
    pub fn for_user(&self, user: &Source, file: &str) -> Option<&'a Source> {
        let candidates = self.by_file.get(file)?.iter().copied();
        let mut is_elsewhere = false;
        for folder in &user.usage.search_path {
            let here = candidates
                .clone()
                .filter(|writer| writer.usage.module_folder == *folder);
            if let Some(writer) = nearest(user, here) {
                return Some(writer);
            }
            // A file that only such a folder holds may be left over, which the compile step checks.
            let is_there = folder.join(file).exists();
            is_elsewhere |= is_there;
            if is_there && !(self.movers.is_empty() && user.usage.searches_unasked(folder)) {
                break;
            }
        }
        // No writer is on the search path. What is found there may be a copy that a recipe makes.
        let may_be_copy = !is_elsewhere || !self.movers.is_empty();
        nearest(
            user,
            candidates.filter(|writer| may_be_copy && !self.spare.contains(&writer.target)),
        )
    }

    /// The other sources that write the module file at `path`.
    pub fn rivals(&self, writer: &Source, path: &Path) -> impl Iterator<Item = &'a Source> {
        let file = path
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default();
        self.by_file
            .get(file)
            .into_iter()
            .flatten()
            .copied()
            .filter(|other| {
                other.target != writer.target
                    && other.usage.module_folder == writer.usage.module_folder
                    && other.usage.source != writer.usage.source
            })
    }
}

/// The one whose module a serial build would read, or else the first.
fn nearest<'a>(
    user: &Source,
    mut writers: impl DoubleEndedIterator<Item = &'a Source> + Clone,
) -> Option<&'a Source> {
    let earlier = writers.clone().rfind(|writer| writer.target <= user.target);
    earlier.or_else(|| writers.next())
}
