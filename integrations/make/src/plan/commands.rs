//! The command, tools and settings with which each target was made. Make compares only dates.
//!
//! A target without a record is made again, as its flags may have been any. A record stays true if
//! the build is killed. It is kept by the target's own folder, as two makefiles may share an object.

use super::{
    flag_sources::FlagSources,
    sources::{Sources, Tooling},
};
use crate::{
    recipe::is_compiler_output,
    state::State,
    survey::{
        CompilerCommand, Recipe, Survey, TargetId, expansion::is_unknown, is_depfile,
        tools::is_archiver,
    },
    whole_build::WholeBuild,
};
use fortmod_probe::process;
use fortmod_scanner::files::modified;
use fortmod_scanner::{Diagnostic, Digest, Result, files, files::Stamp, paths};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};

const FILE_NAME: &str = "commands-1.json";
/// How many changed words a reason quotes.
const MOST_SHOWN: usize = 3;

/// By the target's file name.
type Records = BTreeMap<String, Record>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    command: String,
    /// Of the survey's folder.
    folder: Digest,
    tools: Digest,
    tooling: Option<Tooling>,
    /// Of all that decides the words which the shell adds. None while a file is still to be made.
    flag_sources: Option<Digest>,
    /// Of the newest makefile.
    makefile_date: Option<i64>,
    validity: Validity,
}

/// The dates of the target for which a record is true.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Validity {
    Always,
    /// The target is still to be made again.
    Except(Option<i64>),
    /// A Make with another command may have made it since.
    Only(Option<i64>),
}

pub struct Commands<'a> {
    state: &'a State,
    sources: &'a Sources,
    build: &'a WholeBuild,
    tools: HashMap<PathBuf, Option<(PathBuf, u64, i64)>>,
}

/// The targets of one Make that have to be made again.
#[derive(Default)]
pub struct Outdated {
    pub reasons: BTreeMap<TargetId, String>,
    /// The files that hold their records, and their names there.
    records: BTreeMap<PathBuf, Vec<String>>,
    /// The targets that do not exist yet, by the files that are to hold their records.
    missing: BTreeMap<PathBuf, Vec<Candidate>>,
}

/// A target, with the record that it would get if it were made now.
struct Candidate {
    id: TargetId,
    name: String,
    /// Its file, or the archive of which it is a member.
    path: PathBuf,
    date: Option<i64>,
    /// False for a source that a tool generates which may not even be installed.
    can_be_remade: bool,
    /// Make would not miss it, but build its users from what they were last made of.
    is_intermediate: bool,
    record: Record,
}

impl Record {
    /// Why a target that has this record and `date` is not what `new` would give.
    fn difference(&self, new: &Self, date: Option<i64>) -> Option<String> {
        let tooling = self.tooling.zip(new.tooling);
        Some(if self.command != new.command {
            changed_words(&self.command, &new.command)
        } else if self
            .flag_sources
            .zip(new.flag_sources)
            .is_some_and(|(old, new)| old != new)
        {
            "a file, program or variable behind its flags has changed".into()
        } else if self.folder != new.folder {
            "the last build was from another folder".into()
        } else if tooling.is_some_and(|(old, new)| old.options != new.options) {
            "fortmod's settings have changed".into()
        } else if self.tools != new.tools
            || tooling.is_some_and(|(old, new)| old.programs != new.programs)
        {
            "the compiler or another tool has changed".into()
        } else if self.validity == Validity::Except(date) {
            "the last build with this command did not finish".into()
        } else if matches!(self.validity, Validity::Only(known) if known != date) {
            "the last build had another command".into()
        } else {
            return None;
        })
    }
}

impl Candidate {
    fn is_missing(&self) -> bool {
        self.date.is_none() && !self.is_intermediate
    }

    /// Brings the target's record up to date. With `may_stay`, what was built is to be left alone.
    /// Returns why it is outdated, and its last command.
    fn judge(
        &self,
        records: &mut Records,
        may_stay: impl Fn(Option<&Record>) -> bool,
    ) -> Option<(String, String)> {
        if self.is_missing() {
            records.remove(&self.name);
            return None;
        }
        let (mut new, old) = (self.record.clone(), records.get_mut(&self.name));
        let reason = match &old {
            Some(old) => old.difference(&new, self.date),
            None => (self.date.is_some() && self.can_be_remade)
                .then(|| "its last command is not known".into()),
        };
        if reason.is_none() {
            new.tooling = new.tooling.or(old.as_ref().and_then(|old| old.tooling));
        } else if may_stay(old.as_deref()) {
            if let Some(old) = old
                && old.validity != Validity::Except(self.date)
                && !matches!(old.validity, Validity::Only(_))
            {
                old.validity = Validity::Only(self.date);
            }
            return None;
        } else {
            new.validity = Validity::Except(self.date);
        }
        let old = records.insert(self.name.clone(), new);
        Some((reason?, old.map(|old| old.command).unwrap_or_default()))
    }
}

impl<'a> Commands<'a> {
    pub fn new(state: &'a State, sources: &'a Sources, build: &'a WholeBuild) -> Self {
        Self {
            state,
            sources,
            build,
            tools: HashMap::new(),
        }
    }

    /// Finds the outdated targets of the Make that is about to build.
    pub fn judge(&mut self, survey: &Survey) -> Result<Outdated> {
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

        let (mut outdated, mut reached) = (Outdated::default(), Vec::new());
        for (file, candidates) in self.candidates(survey) {
            let judge = |records: &mut Records| {
                let one = |(at, it): (usize, &Candidate)| {
                    let may_stay =
                        |old: Option<&Record>| left.contains(&it.id) || self.is_kept(old, it);
                    Some((at, it.judge(records, may_stay)?))
                };
                Vec::from_iter(candidates.iter().enumerate().filter_map(one))
            };
            let before = load(&file);
            let mut after = before.clone();
            let mut found = judge(&mut after);
            if self.build.acts && after != before {
                found = files::update_state(&file, judge).unwrap_or(found);
            }
            for (at, (reason, old)) in found {
                let Candidate { id, name, .. } = &candidates[at];
                if self.build.acts
                    && let Some(recipe) = &survey.targets[*id].recipe
                {
                    remove_lost_members(survey, &survey.path(*id), recipe, &old)?;
                }
                outdated.reasons.insert(*id, reason);
                outdated
                    .records
                    .entry(file.clone())
                    .or_default()
                    .push(name.clone());
            }
            let own = candidates.iter().filter(|it| !left.contains(&it.id));
            reached.extend(own.map(|it| survey.path(it.id)));
            let missing = candidates.into_iter().filter(Candidate::is_missing);
            outdated.missing.insert(file, missing.collect());
        }
        self.build.note_reached(&reached)?;
        Ok(outdated)
    }

    /// Whether a Make that has not been started would find a target outdated.
    pub fn would_rebuild(&mut self, make: &Survey) -> bool {
        make.gap().is_none()
            && self.candidates(make).iter().any(|(file, candidates)| {
                let mut records = load(file);
                candidates.iter().any(|it| {
                    let may_stay = |old: Option<&Record>| {
                        let has_other_words =
                            old.is_some_and(|old| old.command != it.record.command);
                        self.is_kept(old, it)
                            || self.build.was_reached(&make.path(it.id))
                            || (has_other_words && is_unknown(&it.record.command))
                    };
                    it.judge(&mut records, may_stay).is_some()
                })
            })
    }

    fn is_kept(&self, old: Option<&Record>, candidate: &Candidate) -> bool {
        self.build.uses_last_build
            && old.is_none_or(|old| old.makefile_date >= candidate.record.makefile_date)
    }

    /// By the file that holds their records.
    fn candidates(&mut self, survey: &Survey) -> BTreeMap<PathBuf, Vec<Candidate>> {
        let makefiles = survey.makefiles.iter().filter(|path| !is_depfile(path));
        let makefile_date = makefiles.filter_map(|path| modified(path)).max();
        let mut by_folder = BTreeMap::<PathBuf, Vec<_>>::new();
        let mut flag_sources = FlagSources::new(survey);
        for (id, recipe) in survey
            .recipes()
            .filter(|(_, recipe)| !recipe.command.is_empty())
        {
            let (target, path) = (&survey.targets[id], survey.path(id));
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                continue;
            };
            if target.is_phony || target.is_by_product || survey.makefiles.contains(&path) {
                continue;
            }
            let tools = Vec::from_iter(
                recipe
                    .tools
                    .iter()
                    .map(|word| self.tool(word.as_ref(), &survey.folder)),
            );
            let mut behind_flags = Vec::new();
            for call in survey
                .recipe_calls
                .iter()
                .filter(|_| is_unknown(&recipe.command))
            {
                behind_flags.push(flag_sources.of(call, &survey.folder));
            }
            for CompilerCommand { folder, words } in &recipe.substitutions {
                let folder = paths::absolute(&survey.folder, folder);
                behind_flags.extend(words.iter().map(|text| flag_sources.of(text, &folder)));
            }
            let archive = survey.archive_of(id);
            by_folder.entry(folder.into()).or_default().push(Candidate {
                id,
                name: paths::text(name),
                // The date of an archive changes with each of its members.
                date: archive
                    .as_ref()
                    .map_or(modified(&path), |it| it.exists().then_some(0)),
                path: archive.unwrap_or(path.clone()),
                can_be_remade: is_compiler_output(&path)
                    || (!tools.is_empty() && !tools.contains(&None)),
                is_intermediate: target.is_intermediate,
                record: Record {
                    command: recipe.command.clone(),
                    folder: Digest::of_value(&survey.folder),
                    tools: Digest::of_value(&tools),
                    tooling: self.sources.tooling.get(&path).copied(),
                    flag_sources: Option::<Vec<_>>::from_iter(behind_flags)
                        .map(|all| Digest::of_value(&all)),
                    makefile_date,
                    validity: Validity::Always,
                },
            });
        }
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for (folder, candidates) in by_folder {
            let file = self.state.file(&paths::real(&folder), FILE_NAME);
            by_file.entry(file).or_default().extend(candidates);
        }
        by_file
    }

    /// The real path, size and date of an installed program. One in the tree may be made by the build.
    fn tool(&mut self, word: &OsStr, folder: &Path) -> Option<(PathBuf, u64, i64)> {
        let look = || {
            let path = which::which_in(word, std::env::var_os("PATH"), folder).ok()?;
            let stamp = Stamp::of(&path)?;
            Some((path.canonicalize().ok()?, stamp.size, stamp.modified))
        };
        self.tools
            .entry(folder.join(word))
            .or_insert_with(look)
            .clone()
    }
}

impl Outdated {
    /// One line for each reason.
    pub fn notes(&self, survey: &Survey) -> Vec<Diagnostic> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (id, reason) in &self.reasons {
            by_reason.entry(reason).or_default().push(*id);
        }
        let note = |(reason, ids): (&String, Vec<TargetId>)| {
            let first = survey.targets[ids[0]].name.display();
            Diagnostic::note(match ids.len() - 1 {
                0 => format!("remaking {first}: {reason}"),
                more => format!("remaking {first} and {more} more: {reason}"),
            })
        };
        by_reason.into_iter().map(note).collect()
    }

    /// For a Make that has ended.
    pub fn note_outcome(&self, has_succeeded: bool) {
        for (file, candidates) in &self.missing {
            let made = Vec::from_iter(candidates.iter().filter(|it| it.path.exists()));
            if !made.is_empty() {
                // A Make below this one may have made it, and noted its own command.
                files::update_state(file, |records: &mut Records| {
                    for it in made {
                        records.entry(it.name.clone()).or_insert(it.record.clone());
                    }
                });
            }
        }
        // A recipe may have left its target's date as it was.
        for (file, names) in self.records.iter().filter(|_| has_succeeded) {
            files::update_state(file, |records: &mut Records| {
                for name in names {
                    if let Some(Record {
                        validity: validity @ Validity::Except(_),
                        ..
                    }) = records.get_mut(name)
                    {
                        *validity = Validity::Always;
                    }
                }
            });
        }
    }
}

fn load(file: &Path) -> Records {
    serde_json::from_slice(&std::fs::read(file).unwrap_or_default()).unwrap_or_default()
}

/// The words of `command` that `other` lacks.
fn only_in<'a>(command: &'a str, other: &str) -> Vec<&'a str> {
    let others = HashSet::<_>::from_iter(other.split(' '));
    command
        .split(' ')
        .filter(|word| !others.contains(word))
        .collect()
}

fn changed_words(old: &str, new: &str) -> String {
    let shown = |words: Vec<&str>| {
        let more = if words.len() > MOST_SHOWN { " ..." } else { "" };
        (!words.is_empty())
            .then(|| format!("`{}{more}`", words[..words.len().min(MOST_SHOWN)].join(" ")))
    };
    match (shown(only_in(new, old)), shown(only_in(old, new))) {
        (Some(added), Some(lost)) => format!("the command has {added} in place of {lost}"),
        (Some(added), None) => format!("the command now has {added}"),
        (None, Some(lost)) => format!("the command no longer has {lost}"),
        (None, None) => "the words of the command have moved".into(),
    }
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
