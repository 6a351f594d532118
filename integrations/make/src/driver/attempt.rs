//! Compares what one start of Make really compiled with what was planned.

use crate::{
    answers::Answers,
    plan::{Gate, Plan, sources::Sources},
    session::{Compiled, Outcome},
    survey::{Survey, TargetId},
};
use fortmod_scanner::{Diagnostic, Result, files::modified};
use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

/// All that one start of Make is based on.
pub struct Attempt {
    pub survey: Survey,
    pub sources: Sources,
    pub plan: Plan,
    pub answers: Answers,
    /// The date at which Make got its rules.
    pub started: Option<i64>,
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

    /// The stale targets that this plan orders in a way that has not been `tried`.
    pub fn stale_by_new_order(&self, tried: &HashSet<(PathBuf, PathBuf)>) -> Vec<PathBuf> {
        let targets = &self.survey.targets;
        self.plan
            .added
            .keys()
            .filter(|id| !targets[**id].is_spare)
            .copied()
            .filter(|id| {
                self.plan.gates_of(*id).any(|gate| {
                    let is_new = |after: TargetId| {
                        !tried.contains(&(targets[*id].name.clone(), targets[after].name.clone()))
                    };
                    gate.after.is_some_and(is_new)
                        && !targets[*id].is_phony
                        && modified(&gate.file) > modified(&self.survey.path(*id))
                })
            })
            .map(|id| targets[id].name.clone())
            .collect()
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

    /// The objects that are older than a module which changed during the build without Make's knowing.
    /// A sub-make that the dry run could not follow does that.
    pub fn overtaken(&self, stamps: &Path) -> Vec<PathBuf> {
        let is_new = |gate: &Gate| {
            gate.after.is_none()
                && gate.file.starts_with(stamps)
                && modified(&gate.file) >= self.started
        };
        let new = BTreeSet::from_iter(
            (0..self.plan.gates.len()).filter(|index| is_new(&self.plan.gates[*index])),
        );
        let mut overtaken = Vec::new();
        for (id, added) in &self.plan.added {
            let target = &self.survey.targets[*id];
            let starts_a_make = target
                .recipe
                .as_ref()
                .is_some_and(|it| it.compiles.is_empty() && !it.sub_makes.is_empty());
            let is_newer = |index: &usize| {
                modified(&self.survey.path(*id))
                    .is_some_and(|date| modified(&self.plan.gates[*index].file) > Some(date))
            };
            if !target.is_spare && !starts_a_make && added.gates.intersection(&new).any(is_newer) {
                overtaken.push(target.name.clone());
            }
        }
        overtaken
    }

    /// An archive dates its members to the second, so Make would miss an edit within that of the last.
    pub fn outlast_archive_dates(&self) {
        let archives = (self.survey.recipes()).filter_map(|(id, _)| self.survey.archive_of(id));
        let newest = BTreeSet::from_iter(archives)
            .iter()
            .filter_map(|path| modified(path))
            .max();
        if let Some(date) = newest.filter(|date| Some(*date) >= self.started) {
            let next_second = Duration::from_secs(date.unsigned_abs() / 1_000_000_000 + 1);
            // The clock of files may lag behind by a tick.
            let end = next_second + Duration::from_millis(10);
            let rest = end.saturating_sub(UNIX_EPOCH.elapsed().unwrap_or(end));
            std::thread::sleep(rest.min(Duration::from_millis(1010)));
        }
    }

    /// Fails if Make has compiled a source with modules that the dry run had no way to find. Later
    /// builds would leave its object stale.
    pub fn check_that_it_knows(&self, journal: &[Compiled]) -> Result<()> {
        let ids = self.survey.ids();
        let is_unknown = |compiled: &&Compiled| {
            let is_listed = |id: &TargetId| self.survey.targets[*id].recipe.is_some();
            !ids.get(&*compiled.target).is_some_and(is_listed)
                && compiled.sources.iter().any(|usage| usage.has_modules())
        };
        let Some((gap, compiled)) = self.survey.gap().zip(journal.iter().find(is_unknown)) else {
            return Ok(());
        };
        let message = format!(
            "cannot keep `{}` up to date, as its rule cannot be learnt: {gap}",
            compiled.target.display()
        );
        Err(Diagnostic::unable(message)
            .help("list the sources by name or by `$(wildcard)`, or use plain `make`"))
    }

    /// A warning, if some objects were built without the compile step.
    pub fn compiles_not_caught(&self, journal: &[Compiled]) -> Option<Diagnostic> {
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
                && modified(&self.survey.path(*id)) > self.started
        });
        let first = self.survey.targets[*passed_by.first()?].name.display();
        let others = match passed_by.len() - 1 {
            0 => " was".to_owned(),
            count => format!(" and {count} other targets were"),
        };
        let message = format!("`{first}`{others} built without fortmod's compile step");
        Some(Diagnostic::warning(message).help("devices get no modules of their own there; use the path that `fortmod wrapper FC` prints as the compiler"))
    }
}
