//! Lets a second start of Make go on where the first one stopped, without doing anything twice.

use super::attempt::Attempt;
use crate::{
    plan::reachable,
    recipe::is_compiler_output,
    session::{Compiled, Line, Outcome, Session},
    survey::{Recipe, Target, TargetId},
};
use fortmod_scanner::{Diagnostic, Result, files::modified, words};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

/// The targets whose recipes have run to their end, in any start so far.
#[derive(Default)]
pub struct Finished(BTreeSet<PathBuf>);

fn refusal(reason: String) -> Diagnostic {
    Diagnostic::unable(format!(
        "the compiles showed an order of modules that could not be known before, \
         and Make cannot go on in that order, as {reason}"
    ))
    .help("run the same command again: the order is known now")
}

/// Whether it does more than compile and print.
fn acts(recipe: &Recipe) -> bool {
    recipe.has_other_commands || recipe.moves_modules
}

impl Finished {
    /// Takes in a start of Make, whose compiles are in `journal`. `attempt` is that of the next.
    pub fn add(
        &mut self,
        attempt: &Attempt,
        session: &Session,
        journal: &[Compiled],
        has_succeeded: bool,
    ) -> Result<()> {
        let (survey, ids) = (&attempt.survey, attempt.survey.ids());
        let is_held_back = |compiled: &&Compiled| {
            matches!(
                compiled.outcome,
                Outcome::Postponed(_) | Outcome::LackedInput
            )
        };
        let held_back = journal.iter().filter(is_held_back);
        let held_back = HashSet::<_>::from_iter(held_back.map(|compiled| &compiled.target));
        let lines: Vec<Line> = session.take_journal()?;
        let last_lines = HashMap::<_, _>::from_iter(lines.iter().map(|line| (&line.target, line)));
        for name in session.take_started_targets()? {
            let recipe = (ids.get(&*name)).and_then(|id| survey.targets[*id].recipe.as_ref());
            if held_back.contains(&name) {
                if !is_compiler_output(&name) && recipe.is_none_or(acts) {
                    let name = name.display();
                    return Err(refusal(format!("a part of the recipe of `{name}` has run")));
                }
                self.0.remove(&name);
                continue;
            }
            let has_finished = match last_lines.get(&name) {
                Some(line) if line.has_succeeded => true,
                Some(line) => recipe.is_some_and(|it| it.line_that_may_fail == Some(line.text)),
                None => recipe.is_some_and(|recipe| !recipe.has_lines),
            };
            if !has_finished && !has_succeeded {
                let name = name.display();
                return Err(refusal(format!("the recipe of `{name}` may have failed")));
            }
            self.0.insert(name);
        }
        Ok(())
    }

    /// Make's options for the next start, in which the targets in `stale` are to be built again.
    pub fn options(&self, attempt: &Attempt, stale: &[PathBuf]) -> Result<Vec<OsString>> {
        let (survey, ids) = (&attempt.survey, attempt.survey.ids());
        if survey.writes_files_unseen || survey.unanswered.is_some() {
            return Err(refusal(
                "reading the Makefile again may repeat its effects".into(),
            ));
        }
        let mut dependents = survey.dependents();
        for id in 0..survey.targets.len() {
            let awaited = attempt.plan.gates_of(id).filter_map(|gate| gate.after);
            awaited.for_each(|before| dependents[before].push(id));
        }
        let stale = stale.iter().filter_map(|name| ids.get(&**name).copied());
        let forced = attempt
            .plan
            .added
            .iter()
            .filter(|(_, added)| added.is_forced);
        let is_stale = reachable(
            &dependents,
            &Vec::from_iter(stale.chain(forced.map(|(id, _)| *id))),
        );
        let date = |id: TargetId| modified(&survey.path(id));
        let mut options = Vec::new();
        for name in &self.0 {
            let Some(&id) = ids.get(&**name) else {
                options.push(words::joined("--old-file=", name));
                continue;
            };
            let target = &survey.targets[id];
            if must_run_again(target, name, is_stale[id], date(id).is_some())? {
                continue;
            }
            // With both options, Make takes it to have been remade just now.
            options.push(words::joined("--old-file=", name));
            let is_older = |user: &TargetId| date(*user).is_some_and(|it| Some(it) < date(id));
            if target.is_phony || date(id).is_none() || dependents[id].iter().any(is_older) {
                options.push(words::joined("--new-file=", name));
            }
        }
        Ok(options)
    }
}

/// For a target whose recipe has finished. It `is_stale` if it was made from an object that is.
fn must_run_again(target: &Target, name: &Path, is_stale: bool, exists: bool) -> Result<bool> {
    let (name, recipe) = (name.display(), target.recipe.as_ref());
    let is_file = exists && !target.is_phony;
    let acts = recipe.is_some_and(acts);
    if is_stale && acts && !is_file {
        return Err(refusal(format!("the recipe of `{name}` has run too early")));
    }
    // `--old-file` has no effect on these.
    if target.is_double_colon && acts {
        return Err(refusal(format!("the recipe of `{name}` would run twice")));
    }
    let compiles = recipe.is_some_and(|recipe| !recipe.compiles.is_empty());
    Ok((is_stale && (is_file || compiles)) || (target.is_intermediate && !exists))
}
