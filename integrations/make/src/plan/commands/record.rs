//! How one target was made, and why that may no longer do.

use crate::{plan::sources::Tooling, recipe::is_library, survey::TargetId};
use fortmod_graph::file_digests::FileDigests;
use fortmod_scanner::{
    Digest,
    files::{Stamp, modified},
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

/// How many changed words a reason quotes.
const MOST_SHOWN: usize = 3;

/// By the target's file name.
pub type Records = BTreeMap<String, Record>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub command: String,
    /// Of the survey's folder.
    pub folder: Digest,
    pub tools: Digest,
    /// Of those that the tools read.
    pub variables: Digest,
    pub tooling: Option<Tooling>,
    /// Of all that decides the words which the shell adds. None while a file is still to be made.
    pub flag_sources: Option<Digest>,
    /// The contents of the files that it was made from, and that have no recipe.
    pub inputs: BTreeMap<String, Option<Digest>>,
    /// Of the newest makefile.
    pub makefile_date: Option<i64>,
    /// The target's date when its recipe last ran under fortmod. Without one, the rest is only assumed.
    pub made: Option<i64>,
    pub validity: Validity,
}

/// The dates of the target for which a record is true.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Validity {
    Always,
    /// The target is still to be made again.
    Except(Option<i64>),
    /// A Make with another command may have made it since.
    Only(Option<i64>),
}

/// What it means if something other than its recipe under fortmod has written a target.
#[derive(Clone, Copy, PartialEq)]
pub enum OutsideWrite {
    /// Plain Make has built an object or a program, with any flags.
    Outdates,
    /// It was made once, as from a sample, and the user has edited it.
    Protects,
    Nothing,
}

pub struct Input {
    pub path: PathBuf,
    /// Whether Make remakes the target when this is newer.
    pub is_prerequisite: bool,
}

/// A target, with the record that it would get if it were made now.
pub struct Candidate {
    pub id: TargetId,
    pub name: String,
    /// Its file, or the archive of which it is a member.
    pub path: PathBuf,
    pub stamp: Option<Stamp>,
    /// That file's date, but constant for a member, as an archive's date changes with each of them.
    pub date: Option<i64>,
    /// False if its recipe may well fail here, as for a file that was shipped with the sources.
    pub can_be_remade: bool,
    /// Its recipe only makes it, so nothing has happened if it comes out as it was.
    pub can_keep_date: bool,
    pub has_effects: bool,
    /// Make would not miss it, but build its users from what they were last made of.
    pub is_intermediate: bool,
    pub outside_write: OutsideWrite,
    pub inputs: Vec<Input>,
    pub record: Record,
}

pub fn contents(inputs: &[Input], digests: &FileDigests) -> BTreeMap<String, Option<Digest>> {
    let look = |input: &Input| (paths::text(&input.path), digests.of(&input.path));
    inputs.iter().map(look).collect()
}

impl Candidate {
    fn file_date(&self) -> Option<i64> {
        self.stamp.map(|stamp| stamp.modified)
    }

    /// Whether its file is missing, or as fortmod has left it.
    pub fn is_fortmods(&self, old: Option<&Record>) -> bool {
        self.stamp.is_none() || old.is_some_and(|old| old.made == self.file_date())
    }

    /// Whether it is there, could be made again, and has never been made under fortmod.
    pub fn is_unknown(&self, old: Option<&Record>) -> bool {
        self.date.is_some() && self.can_be_remade && old.is_none_or(|old| old.made.is_none())
    }

    /// Why the target, whose record is `old`, is not what its recipe would give now.
    fn difference(&self, old: &Record) -> Option<String> {
        let (new, date) = (&self.record, self.date);
        let tooling = old.tooling.zip(new.tooling);
        Some(if old.command != new.command {
            changed_words(&old.command, &new.command)
        } else if (old.flag_sources.zip(new.flag_sources)).is_some_and(|(old, new)| old != new) {
            "a file, program or variable behind its flags has changed".into()
        } else if old.folder != new.folder {
            "the last build was from another folder".into()
        } else if tooling.is_some_and(|(old, new)| old.options != new.options) {
            "fortmod's settings have changed".into()
        } else if old.tools != new.tools
            || tooling.is_some_and(|(old, new)| old.programs != new.programs)
        {
            "the compiler or another tool has changed".into()
        } else if old.variables != new.variables {
            "a variable that its tools read has changed".into()
        } else if let Some(path) = self.overlooked_input(old) {
            format!("{} has changed", path.file_name()?.display())
        } else if old.validity == Validity::Except(date) {
            "the last build with this command did not finish".into()
        } else if matches!(old.validity, Validity::Only(known) if known != date) {
            "the last build had another command".into()
        } else if self.outside_write == OutsideWrite::Outdates
            && date.is_some()
            && old.made.is_some_and(|made| Some(made) != self.file_date())
        {
            "something else has built it since".into()
        } else {
            return None;
        })
    }

    /// One that has changed, and for which Make would not remake the target.
    fn overlooked_input(&self, old: &Record) -> Option<&Path> {
        let new = &self.record.inputs;
        // As a header that is now found earlier on the search path.
        let replaced = |input: &Input| {
            let mut gone = old
                .inputs
                .iter()
                .filter(|(name, _)| !new.contains_key(*name));
            Some(
                gone.find(|(name, _)| Path::new(name).file_name() == input.path.file_name())?
                    .1,
            )
        };
        // What has been tidied away does not count, unless the linker now finds another library.
        let has_stand_in = |input: &Input| {
            let mut libraries = self
                .inputs
                .iter()
                .map(|it| &it.path)
                .filter(|path| is_library(path));
            libraries.any(|path| path.file_stem() == input.path.file_stem() && path.exists())
        };
        let is_overlooked = |input: &&Input| {
            let name = paths::text(&input.path);
            let is_newer = || {
                self.file_date()
                    .is_some_and(|date| modified(&input.path) > Some(date))
            };
            (old.inputs.get(&name).or_else(|| replaced(input)))
                .is_some_and(|old| *old != new[&name])
                && (new[&name].is_some() || has_stand_in(input))
                && !(input.is_prerequisite && is_newer())
        };
        Some(&self.inputs.iter().find(is_overlooked)?.path)
    }

    /// Brings the target's record up to date. With `may_stay`, what was built is to be left alone.
    /// With `is_trusted`, an unknown command is taken to be today's.
    /// Returns why it is outdated, and its last command.
    pub fn judge(
        &self,
        records: &mut Records,
        is_trusted: bool,
        may_stay: impl Fn(Option<&Record>) -> bool,
    ) -> Option<(String, String)> {
        if self.date.is_none() && !self.is_intermediate {
            records.remove(&self.name);
            return None;
        }
        let (mut new, old) = (self.record.clone(), records.get_mut(&self.name));
        new.made = old.as_ref().and_then(|old| old.made);
        let reason = match &old {
            _ if self.outside_write == OutsideWrite::Protects && new.made != self.file_date() => {
                None
            }
            old => old
                .as_ref()
                .and_then(|old| self.difference(old))
                .or_else(|| {
                    (!is_trusted && self.is_unknown(old.as_deref()))
                        .then(|| "its last command is not known".into())
                }),
        };
        if reason.is_none() {
            // Make may yet fail to remake it from an input that is newer.
            if let Some(old) = old {
                new.tooling = new.tooling.or(old.tooling);
                for (name, contents) in &mut new.inputs {
                    *contents = *old.inputs.get(name).unwrap_or(contents);
                }
            }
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

    /// For a Make that has ended. It may have kept its date.
    pub fn was_remade(&self, is_outdated: bool) -> bool {
        let has_new_date = |now: &Stamp| Some(now.modified) != self.file_date();
        Stamp::of(&self.path).is_some_and(|now| {
            has_new_date(&now) || (is_outdated && self.can_keep_date && Some(now) != self.stamp)
        })
    }

    pub fn note_remade(&self, records: &mut Records, digests: &FileDigests) {
        // A Make below this one may have made it, and noted its own command.
        let record = (records.entry(self.name.clone())).or_insert(self.record.clone());
        record.made = modified(&self.path);
        if record.command == self.record.command {
            record.inputs = contents(&self.inputs, digests);
        }
    }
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
