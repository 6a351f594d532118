//! The command, tools, settings and inputs with which each target was made. Make compares only dates.
//!
//! A target without a record is made again, as its flags may have been any, unless its recipe, or one
//! on the way to it, has other effects. A record stays true if the build is killed. It is kept by the
//! target's own folder, as two makefiles may share an object.

mod candidates;
mod flag_sources;
mod record;
mod sub_makes;

use super::sources::Sources;
use crate::{
    state::State,
    survey::{Recipe, Survey, TargetId, tools::is_archiver},
    whole_build::WholeBuild,
};
use fortmod_graph::file_digests::FileDigests;
use fortmod_probe::process;
use fortmod_scanner::{Diagnostic, Result, files, paths};
use record::{Candidate, Record, Records, Validity};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    process::Command,
};

const FILE_NAME: &str = "commands-1.json";

pub struct Commands<'a> {
    pub state: &'a State,
    pub sources: &'a Sources,
    pub build: &'a WholeBuild,
    pub digests: &'a FileDigests,
}

/// The targets of one Make that have to be made again.
#[derive(Default)]
pub struct Outdated {
    pub reasons: BTreeMap<TargetId, String>,
    /// Those whose sub-makes have something to do. Their rules seldom list all that those depend on.
    pub sub_make_starters: BTreeSet<TargetId>,
    /// Those of both kinds that need no new date if they come out as they were.
    pub may_keep_date: BTreeSet<TargetId>,
    /// The targets that have just been taken to have today's commands, or that lead to such.
    trusted: BTreeSet<TargetId>,
    /// All that were judged, by the files that hold their records.
    candidates: BTreeMap<PathBuf, Vec<Candidate>>,
}

impl Commands<'_> {
    /// Finds the outdated targets of the Make that is about to build.
    pub fn judge(&self, survey: &Survey) -> Result<Outdated> {
        // In a clean build, the first Make that reaches a target decides its command.
        let mut first = HashMap::new();
        for (outer, make, id, _) in survey
            .all_recipes()
            .filter(|(_, make, ..)| !std::ptr::eq(*make, survey))
        {
            first.entry(make.path(id)).or_insert(outer);
        }
        let is_left_to_another = |id: TargetId| {
            let path = survey.path(id);
            survey.targets[id].is_spare
                || first.get(&path).is_some_and(|outer| *outer < id)
                || self.build.was_reached(&path)
        };
        let left = HashSet::<_>::from_iter(
            survey
                .recipes()
                .map(|(id, _)| id)
                .filter(|id| is_left_to_another(*id)),
        );

        let (mut outdated, mut reached, mut takes_over) = (Outdated::default(), Vec::new(), false);
        for (file, candidates) in self.candidates(survey) {
            let judge = |records: &mut Records| {
                let one = |(at, it): (usize, &Candidate)| {
                    let may_stay =
                        |old: Option<&Record>| left.contains(&it.id) || self.is_kept(old, it);
                    Some((at, it.judge(records, it.has_effects, may_stay)?))
                };
                Vec::from_iter(candidates.iter().enumerate().filter_map(one))
            };
            let before = load(&file);
            let is_new = |it: &&Candidate| !before.contains_key(&it.name) && it.is_unknown(None);
            let trusted = candidates.iter().filter(is_new).filter(|it| it.has_effects);
            outdated.trusted.extend(trusted.map(|it| it.id));
            let mut after = before.clone();
            let mut found = judge(&mut after);
            if self.build.acts && after != before {
                found = files::update_state(&file, judge).unwrap_or(found);
            }
            for (at, (reason, old)) in found {
                let id = &candidates[at].id;
                if self.build.acts
                    && let Some(recipe) = &survey.targets[*id].recipe
                {
                    remove_lost_members(survey, &survey.path(*id), recipe, &old)?;
                }
                takes_over |= !candidates[at].is_fortmods(before.get(&candidates[at].name));
                outdated.reasons.insert(*id, reason);
                outdated
                    .may_keep_date
                    .extend(candidates[at].can_keep_date.then_some(id));
            }
            let own = candidates.iter().filter(|it| !left.contains(&it.id));
            reached.extend(own.map(|it| survey.path(it.id)));
            outdated.candidates.insert(file, candidates);
        }
        self.build.note_reached(&reached)?;
        if takes_over && self.build.acts {
            files::write_atomically(&self.build.takeover_mark(), b"")?;
        }
        sub_makes::add_starters(self, survey, &mut outdated);
        Ok(outdated)
    }

    fn is_kept(&self, old: Option<&Record>, candidate: &Candidate) -> bool {
        self.build.uses_last_build
            && old.is_none_or(|old| old.makefile_date >= candidate.record.makefile_date)
    }

    /// By the file that holds their records.
    fn candidates(&self, survey: &Survey) -> BTreeMap<PathBuf, Vec<Candidate>> {
        let (mut by_file, mut files) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
        for candidate in candidates::of(survey, self.sources, self.digests) {
            let folder = survey.path(candidate.id).with_file_name("");
            let file = (files.entry(folder))
                .or_insert_with_key(|folder| self.state.file(&paths::real(folder), FILE_NAME));
            by_file.entry(file.clone()).or_default().push(candidate);
        }
        by_file
    }
}

impl Outdated {
    /// One line for each reason.
    pub fn notes(&self, survey: &Survey) -> Vec<Diagnostic> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (id, reason) in &self.reasons {
            by_reason.entry(reason).or_default().push(*id);
        }
        let names = |ids: &[TargetId]| {
            let first = survey.targets[*ids.first()?].name.display();
            Some(match ids.len() - 1 {
                0 => first.to_string(),
                more => format!("{first} and {more} more"),
            })
        };
        let remade = by_reason.into_iter().filter_map(|(reason, ids)| {
            Some(Diagnostic::note(format!(
                "remaking {}: {reason}",
                names(&ids)?
            )))
        });
        let trusted = names(&Vec::from_iter(self.trusted.iter().copied())).map(|names| {
            let message = format!(
                "keeping {names} from plain Make, \
                 as making it again would repeat a recipe that does more than build"
            );
            Diagnostic::note(message).help("if plain Make had other flags, run `make clean` once")
        });
        remade.chain(trusted).collect()
    }

    /// For a Make that has ended.
    pub fn note_outcome(&self, has_succeeded: bool, digests: &FileDigests) {
        for (file, candidates) in &self.candidates {
            let is_outdated = |it: &Candidate| self.reasons.contains_key(&it.id);
            let was_remade = |it: &&Candidate| it.was_remade(is_outdated(it));
            let remade = Vec::from_iter(candidates.iter().filter(was_remade));
            // A recipe may have left its target as it was.
            let is_settled = |it: &&Candidate| is_outdated(it) && (has_succeeded || was_remade(it));
            let settled = Vec::from_iter(candidates.iter().filter(is_settled));
            if remade.is_empty() && settled.is_empty() {
                continue;
            }
            files::update_state(file, |records: &mut Records| {
                remade
                    .iter()
                    .for_each(|it| it.note_remade(records, digests));
                for it in settled {
                    if let Some(record) = records.get_mut(&it.name)
                        && matches!(record.validity, Validity::Except(_))
                    {
                        (record.validity, record.made) =
                            (Validity::Always, files::modified(&it.path));
                    }
                }
            });
        }
    }
}

fn load(file: &Path) -> Records {
    serde_json::from_slice(&std::fs::read(file).unwrap_or_default()).unwrap_or_default()
}

/// `ar r` never takes a member out, and a link would still find the symbols of one that is left.
fn remove_lost_members(survey: &Survey, archive: &Path, recipe: &Recipe, old: &str) -> Result<()> {
    let Some(archiver) = recipe.tools.iter().find(|tool| is_archiver(tool.as_ref())) else {
        return Ok(());
    };
    let members = |command: &'_ str| {
        let objects = command.split(' ').filter(|word| word.ends_with(".o"));
        HashSet::<String>::from_iter(
            objects.filter_map(|word| Some(word.rsplit('/').next()?.into())),
        )
    };
    let (old, new) = (members(old), members(&recipe.command));
    if !old.is_subset(&new)
        && recipe.libraries.iter().any(|path| path == archive)
        && archive.is_file()
    {
        let mut command = Command::new(archiver);
        command
            .current_dir(&survey.folder)
            .arg("d")
            .arg(archive)
            .args(old.difference(&new));
        process::capture(&mut command)?;
    }
    Ok(())
}
