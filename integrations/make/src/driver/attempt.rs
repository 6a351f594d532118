//! Compares what one start of Make really compiled with what was planned.

use crate::{
    history::modified,
    plan::{Gate, Plan, sources::Sources},
    session::{Compiled, Outcome},
    survey::{Survey, TargetId},
};
use fortmod_scanner::Diagnostic;
use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    process::ExitStatus,
};

/// All that one start of Make is based on.
pub struct Attempt {
    pub survey: Survey,
    pub sources: Sources,
    pub plan: Plan,
}

impl Attempt {
    /// Each target with one that it has been made to wait for, by name.
    pub fn orderings(&self) -> Vec<(PathBuf, PathBuf)> {
        let name = |id: TargetId| self.survey.targets[id].name.clone();
        let awaited = |id: &TargetId| {
            Vec::from_iter(
                self.plan
                    .gates_of(*id)
                    .filter_map(|gate| Some((name(*id), name(gate.after?)))),
            )
        };
        self.plan.added.keys().flat_map(awaited).collect()
    }

    /// A recipe that has run for a module file's sake has built the object of the same rule too.
    pub fn credit_objects(&self, journal: &mut [Compiled]) {
        let targets = &self.survey.targets;
        let by_products: HashSet<_> = targets
            .iter()
            .filter(|target| target.is_by_product)
            .map(|target| &target.name)
            .collect();
        for compiled in journal.iter_mut().filter(|compiled| {
            compiled.outcome == Outcome::Succeeded && by_products.contains(&compiled.target)
        }) {
            let mut objects = self
                .sources
                .all
                .iter()
                .filter(|source| !targets[source.target].is_by_product);
            if let Some(object) = objects.find(|source| {
                compiled
                    .sources
                    .iter()
                    .any(|usage| usage.source == source.usage.source)
            }) {
                compiled.target.clone_from(&targets[object.target].name);
            }
        }
    }

    /// Whether a compile lacked something, or wrote or read a module that the plan does not know of.
    pub fn is_surprised_by(&self, journal: &[Compiled]) -> bool {
        let ids = self.survey.ids();
        journal.iter().any(|compiled| {
            let planned = ids
                .get(&*compiled.target)
                .map_or(&[][..], |id| self.sources.of(*id));
            let is_read = |file: &String| {
                planned
                    .iter()
                    .any(|source| source.usage.reads.contains_key(file))
            };
            let is_written = |file: &String| {
                planned
                    .iter()
                    .any(|source| source.usage.writes.contains(file))
            };
            match compiled.outcome {
                Outcome::Postponed(_) | Outcome::LackedInput => true,
                Outcome::Failed => false,
                Outcome::Succeeded => {
                    (!ids.contains_key(&*compiled.target)
                        && !compiled.target.as_os_str().is_empty())
                        || !compiled.sources.iter().all(|usage| {
                            usage.reads.keys().all(is_read) && usage.writes.iter().all(is_written)
                        })
                }
            }
        })
    }

    /// Whether this plan orders a target in a way that has not been `tried`, and that target is stale.
    pub fn has_news(&self, tried: &HashSet<(PathBuf, PathBuf)>) -> bool {
        let targets = &self.survey.targets;
        self.plan
            .added
            .keys()
            .filter(|id| !targets[**id].is_spare)
            .any(|id| {
                self.plan.gates_of(*id).any(|gate| {
                    let is_new = |after: TargetId| {
                        !tried.contains(&(targets[*id].name.clone(), targets[after].name.clone()))
                    };
                    gate.after.is_some_and(is_new)
                        && !targets[*id].is_phony
                        && modified(&gate.file) > modified(&self.survey.path(*id))
                })
            })
    }

    /// The targets whose compile lacked a file that some other recipe has made since.
    pub fn supplied(&self, journal: &[Compiled]) -> Vec<PathBuf> {
        let ids = self.survey.ids();
        let is_supplied = |id: &TargetId| {
            let sources = self.sources.of(*id);
            !sources.is_empty() && !sources.iter().any(|source| source.usage.lacks_input())
        };
        let lacking = journal
            .iter()
            .filter(|compiled| compiled.outcome == Outcome::LackedInput);
        lacking
            .map(|compiled| compiled.target.clone())
            .filter(|target| ids.get(&**target).is_some_and(is_supplied))
            .collect()
    }

    /// The objects that are older than a module which changed after `started` without Make's knowing.
    /// A sub-make that the dry run could not follow does that.
    pub fn overtaken(&self, stamps: &Path, started: Option<i64>) -> Vec<PathBuf> {
        let is_new = |gate: &Gate| {
            gate.after.is_none() && gate.file.starts_with(stamps) && modified(&gate.file) >= started
        };
        let new = BTreeSet::from_iter(
            (0..self.plan.gates.len()).filter(|index| is_new(&self.plan.gates[*index])),
        );
        let mut overtaken = Vec::new();
        for (id, added) in &self.plan.added {
            let target = &self.survey.targets[*id];
            let is_newer = |index: &usize| {
                modified(&self.survey.path(*id))
                    .is_some_and(|date| modified(&self.plan.gates[*index].file) > Some(date))
            };
            if !target.is_spare && added.gates.intersection(&new).any(is_newer) {
                overtaken.push(target.name.clone());
            }
        }
        overtaken
    }

    /// Warnings about what this run could not take care of. `started` is the date of its start.
    pub fn shortcomings(
        &self,
        journal: &[Compiled],
        started: Option<i64>,
        status: ExitStatus,
    ) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        if let Some(failure) = self
            .survey
            .failure
            .as_ref()
            .filter(|_| status.success() && !journal.is_empty())
        {
            let message = format!(
                "the dry run failed, so some sources may have been built in the Makefile's own order: {failure}"
            );
            warnings.push(Diagnostic::warning(message).help("`make -n -B` shows the cause"));
        }
        let seen: HashSet<_> = journal.iter().map(|compiled| &compiled.target).collect();
        let own = self
            .sources
            .all
            .iter()
            .filter(|source| !source.is_in_sub_make && source.usage.has_modules());
        let mut passed_by = BTreeSet::from_iter(own.map(|source| source.target));
        passed_by.retain(|id| {
            let target = &self.survey.targets[*id];
            !seen.contains(&target.name)
                && target.name.extension().is_none_or(|end| end != "mod")
                && modified(&self.survey.path(*id)) > started
        });
        if let Some(first) = passed_by.first() {
            let others = match passed_by.len() - 1 {
                0 => " was".to_owned(),
                count => format!(" and {count} other targets were"),
            };
            let message = format!(
                "`{}`{others} built without fortmod's compile step",
                self.survey.targets[*first].name.display()
            );
            warnings.push(Diagnostic::warning(message).help("devices get no modules of their own there; use the path that `fortmod wrapper FC` prints as the compiler"));
        }
        warnings
    }
}
