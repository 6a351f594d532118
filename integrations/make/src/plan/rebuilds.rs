//! The targets that are out of date although their prerequisites' dates do not show it.

use super::{
    Need,
    sources::{Certainty, Source, Sources},
    writers::Writers,
};
use crate::{
    history::{Entry, History, modified},
    state::State,
    survey::{Survey, TargetId},
};
use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    path::PathBuf,
};

pub struct Rebuilds<'a> {
    pub survey: &'a Survey,
    pub sources: &'a Sources,
    pub history: &'a History,
    pub forced: BTreeSet<TargetId>,
}

/// How a target came to be.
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
            let is_guess = self.sources.with_guessed_flags.contains(&source.target);
            if is_guess && self.survey.path(source.target).exists() {
                self.force(
                    source.target,
                    format_args!("only a compile shows its flags"),
                );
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

    pub fn add_changed_files(&mut self, needs: &[Need]) {
        for Need { user, file, writer } in needs {
            if !self.is_own(user)
                || user.certainty == Certainty::Doubted
                || writer.is_some_and(|writer| writer.target == user.target)
            {
                continue;
            }
            match self.built(user.target) {
                // A module may have changed and changed back since, which its stamp does not show.
                Built::ByPlainMake(date) if modified(file) > Some(date) => {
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

    /// Forces the users of modules that have been taken out of their sources. Returns each with the
    /// target whose compile is going to remove the module file.
    pub fn add_withdrawn_modules(&mut self, needs: &[Need]) -> Vec<(TargetId, TargetId)> {
        let mut former = HashMap::<PathBuf, TargetId>::new();
        for source in self
            .own_sources()
            .into_iter()
            .filter(|source| source.certainty == Certainty::Scanned)
        {
            if let Built::ByTheStep(entry) = self.built(source.target) {
                let old = entry
                    .sources
                    .iter()
                    .filter(|old| old.source == source.usage.source);
                for old in old.filter(|_| modified(&source.usage.source) > entry.modified) {
                    former.extend(
                        old.writes
                            .difference(&source.usage.writes)
                            .map(|file| (old.module_folder.join(file), source.target)),
                    );
                }
            }
        }
        let mut waits = Vec::new();
        for need in needs.iter().filter(|need| need.writer.is_none()) {
            if let Some(writer) = former.get(&need.file) {
                self.force(
                    need.user.target,
                    format_args!("{} is no longer written", need.file.display()),
                );
                waits.push((need.user.target, *writer));
            }
        }
        waits
    }

    /// A module file that two sources write holds the last one's module. So as soon as anything is
    /// to be compiled, both are, each before its own users.
    pub fn add_contested_modules(&mut self, writers: &Writers) {
        let is_needed = |source: &&Source| {
            let target = &self.survey.targets[source.target];
            !target.is_spare && !target.is_phony
        };
        let needed = Vec::from_iter(self.own_sources().into_iter().filter(is_needed));
        let is_contested = |source: &&&Source| {
            source
                .usage
                .written_paths()
                .any(|path| writers.rivals(source, &path).next().is_some())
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
