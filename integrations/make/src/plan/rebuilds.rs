//! The targets that are out of date although their prerequisites' dates do not show it.

use super::{
    order::Edge,
    sources::{Certainty, Need, Source, Sources},
};
use crate::{
    history::{Entry, History},
    state::State,
    survey::{Survey, TargetId},
};
use fortmod_scanner::files::modified;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt,
};

pub struct Rebuilds<'a> {
    pub survey: &'a Survey,
    pub sources: &'a Sources,
    pub history: &'a History,
    pub forced: BTreeSet<TargetId>,
    /// Those of them that need no new date if they come out as they were.
    pub may_keep_date: BTreeSet<TargetId>,
}

/// How a target came to be.
#[derive(Clone, Copy)]
enum Built<'a> {
    Never,
    ByTheStep(&'a Entry),
    /// With its date.
    ByPlainMake(i64),
}

impl<'a> Rebuilds<'a> {
    fn built(&self, id: TargetId) -> Built<'a> {
        let Some(date) = modified(&self.survey.path(id)) else {
            return Built::Never;
        };
        match self.history.of(&self.survey.targets[id].name) {
            Some(entry) if entry.modified == Some(date) => Built::ByTheStep(entry),
            _ => Built::ByPlainMake(date),
        }
    }

    fn is_own(&self, source: &Source) -> bool {
        !source.is_in_sub_make && !self.survey.targets[source.target].is_by_product
    }

    fn own_sources(&self) -> Vec<&'a Source> {
        self.sources
            .all
            .iter()
            .filter(|source| self.is_own(source))
            .collect()
    }

    fn force(&mut self, id: TargetId, reason: fmt::Arguments) {
        self.may_keep_date.remove(&id);
        if self.forced.insert(id) {
            tracing::debug!(
                "rebuilding {}: {reason}",
                self.survey.targets[id].name.display()
            );
        }
    }

    /// `missing` holds the names of module files that a compile has looked for in vain.
    pub fn add_missing_files(&mut self, state: &State, missing: &BTreeSet<String>) {
        for source in self.own_sources() {
            if !source.usage.writes.is_disjoint(missing) {
                self.force(source.target, format_args!("one of its modules is missing"));
            }
            match self.built(source.target) {
                Built::ByTheStep(entry) => {
                    if let Some(lost) = entry.lost_files(state).next() {
                        self.force(source.target, format_args!("{} is gone", lost.display()));
                    }
                }
                Built::ByPlainMake(_)
                    if !source.usage.devices.is_empty()
                        && !self.survey.hides_its_compile(source.target) =>
                {
                    self.force(
                        source.target,
                        format_args!("its devices have read the host's modules"),
                    );
                }
                _ => {}
            }
        }
    }

    pub fn add_changed_files(&mut self) {
        let mut built = HashMap::new();
        for Need { user, file, writer } in self.sources.needs() {
            if !self.is_own(user)
                || user.certainty == Certainty::Doubted
                || writer.is_some_and(|writer| writer.target == user.target)
            {
                continue;
            }
            match *built
                .entry(user.target)
                .or_insert_with(|| self.built(user.target))
            {
                // A module may have changed and changed back since, which its stamp does not show.
                Built::ByPlainMake(date)
                    if modified(file) > Some(date) && !user.usage.includes.contains(file) =>
                {
                    self.force(user.target, format_args!("{} is newer", file.display()));
                }
                Built::ByTheStep(entry)
                    if writer.is_none()
                        && user.certainty == Certainty::Scanned
                        && entry.did_without(&user.usage.source, file) =>
                {
                    self.force(user.target, format_args!("it now finds {}", file.display()));
                }
                _ => {}
            }
        }
    }

    /// `$?` knows nothing of the added prerequisites. So a rule that uses it gets all its own, if it may
    /// be due for another reason than their dates. Returns those of them that have no recipe.
    pub fn widen_newer_prerequisites(&mut self, edges: &[Edge]) -> BTreeSet<TargetId> {
        let (survey, mut renewed) = (self.survey, BTreeSet::new());
        let may_compile = std::cell::LazyCell::new({
            let has_forced = !self.forced.is_empty();
            move || {
                has_forced
                    || survey
                        .with_sub_makes()
                        .into_iter()
                        .any(|make| make.has_stale_product(&HashSet::new()))
                    || edges.iter().any(|edge| is_due(survey, edge))
            }
        });
        for (id, recipe) in survey
            .recipes()
            .filter(|(_, recipe)| recipe.takes_newer_prerequisites)
        {
            let Some(date) = modified(&survey.path(id)) else {
                continue;
            };
            let sources = self
                .sources
                .of(id)
                .iter()
                .filter(|source| !source.is_in_sub_make);
            let is_used_here = |source: &Source| {
                let mut reads = sources.clone().flat_map(|user| user.usage.reads.keys());
                reads.any(|file| source.usage.writes.contains(file))
            };
            let mut own = edges
                .iter()
                .filter(|edge| edge.user == id && edge.file.is_some());
            if !recipe.command.is_empty()
                && (self.forced.contains(&id)
                    || own
                        .any(|edge| is_due(survey, edge) || (edge.after.is_some() && *may_compile))
                    || (sources.clone())
                        .any(|it| modified(&it.usage.source) > Some(date) && is_used_here(it)))
            {
                for input in &survey.targets[id].prerequisites {
                    if survey.targets[*input].recipe.is_some() {
                        self.force(*input, format_args!("`$?` has to list it"));
                    } else {
                        renewed.insert(*input);
                    }
                }
            }
        }
        renewed
    }

    /// A module file that two sources write holds the last one's module. So as soon as anything is
    /// to be compiled, both are, each before its own users.
    pub fn add_contested_modules(&mut self) {
        let is_needed = |source: &&Source| {
            let target = &self.survey.targets[source.target];
            !target.is_spare && !target.is_phony
        };
        let needed = Vec::from_iter(self.own_sources().into_iter().filter(is_needed));
        let is_contested = |source: &&&Source| {
            source
                .usage
                .written_paths()
                .any(|path| self.sources.other_writers(source, &path).next().is_some())
        };
        let contested = Vec::from_iter(needed.iter().filter(is_contested));
        let is_stale = |source: &&Source| {
            let mut texts = source.usage.includes.iter().chain([&source.usage.source]);
            texts.any(|path| modified(path) > modified(&self.survey.path(source.target)))
        };
        if !contested.is_empty() && (!self.forced.is_empty() || needed.iter().any(is_stale)) {
            for source in contested {
                self.force(
                    source.target,
                    format_args!("another source writes the same module file"),
                );
            }
        }
    }
}

/// Whether the file that an edge watches is newer than its user already.
fn is_due(survey: &Survey, edge: &Edge) -> bool {
    edge.file
        .as_ref()
        .is_some_and(|file| modified(file) > modified(&survey.path(edge.user)))
}
