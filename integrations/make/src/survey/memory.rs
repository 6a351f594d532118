//! Keeps a survey for as long as another dry run would give the same.
//!
//! A survey that has become wrong all the same shows when a compile runs that it does not list.

use super::{Survey, expansion::file_names, is_depfile, is_incidental};
use crate::{
    answers::Answers,
    arguments::{Arguments, MAKEFILE_NAMES},
    program::Make,
    state::{self, State},
};
use fortmod_graph::file_digests::FileDigests;
use fortmod_scanner::{
    Digest, Result,
    files::{self, Snapshot},
    toolchain::family::{is_c_source, is_fortran_source},
    words::starts_with,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

const VERSION: u32 = 7;

pub struct Memory {
    path: PathBuf,
    make: PathBuf,
    state: State,
}

#[derive(Serialize, Deserialize)]
struct Remembered<S> {
    /// The makefiles, Make and fortmod.
    files: Snapshot,
    circumstances: Digest,
    survey: S,
}

impl Memory {
    pub fn new(state: &State, make: &Make, arguments: &Arguments) -> Self {
        let name = format!("survey-{:.12}.json", Digest::of_value(arguments));
        Self {
            path: state.file(&arguments.folder, name),
            make: make.path.clone(),
            state: state.clone(),
        }
    }

    /// The file for the scans of this survey's sources.
    pub fn scans(&self) -> PathBuf {
        self.path.with_extension("scans.json")
    }

    /// Of the inputs of this survey's targets.
    pub fn digests(&self) -> Result<FileDigests> {
        FileDigests::load(&self.path.with_extension("files"))
    }

    pub fn load(&self, answers: &Answers) -> Option<Survey> {
        let known: Remembered<Survey> = files::load_state(&self.path, VERSION)?;
        [self.scans(), self.path.clone()]
            .iter()
            .for_each(|path| state::note_use(path));
        (known.files.holds()
            && known.circumstances == circumstances(&known.survey, answers, &self.state))
        .then_some(known.survey)
    }

    /// `started` is the file system's time before the dry run.
    pub fn save(&self, survey: &Survey, answers: &Answers, started: i64) -> Result<()> {
        if survey.failure.is_some() {
            return files::remove(&self.path);
        }
        let makefiles =
            (survey.with_sub_makes().into_iter()).flat_map(Survey::makefiles_with_commands);
        let mut read = BTreeSet::from_iter(makefiles.cloned());
        read.extend([self.make.clone()].into_iter().chain(env::current_exe()));
        let mut files = Snapshot::new(Vec::from_iter(read), started);
        files.complete(Vec::new());
        let circumstances = circumstances(survey, answers, &self.state);
        files::save_state(
            &self.path,
            VERSION,
            &Remembered {
                files,
                circumstances,
                survey,
            },
        )
    }
}

/// The files that a Makefile is likely to find by a wildcard.
fn is_source(path: &Path) -> bool {
    is_fortran_source(path) || is_c_source(path) || path.extension() == Some("fypp".as_ref())
}

/// What the shell, `$(wildcard)` and `$(file)` told the makefiles, the environment, and the names of the
/// sources that a rule's pattern could find.
fn circumstances(survey: &Survey, answers: &Answers, state: &State) -> Digest {
    let below = survey.with_sub_makes().into_iter().skip(1);
    let below = BTreeSet::from_iter(below.map(|make| (&make.folder, &make.named_makefiles)));
    let answers_below = (below.into_iter())
        .map(|(folder, makefiles)| Answers::remembered(state, folder, makefiles));
    let mut folders = BTreeSet::new();
    let (mut found, mut texts) = (Vec::new(), Vec::new());
    for make in survey.with_sub_makes() {
        for pattern in &make.wildcards {
            let mut names = file_names(pattern.as_os_str(), &make.folder);
            names.retain(|name| !is_depfile(name.as_ref()) && make.folder.join(name).exists());
            found.push(names);
        }
        texts.extend(
            make.read_files
                .iter()
                .map(|name| Digest::of_file(&make.folder.join(name)).ok()),
        );

        folders.insert(make.folder.clone());
        folders.extend(make.vpath.iter().map(|folder| make.folder.join(folder)));
        let sources = make
            .targets
            .iter()
            .filter(|target| target.recipe.is_none() && is_source(&target.name));
        let holders = BTreeSet::from_iter(sources.filter_map(|source| source.name.parent()));
        folders.extend(holders.into_iter().map(|folder| make.folder.join(folder)));
    }
    let listings = folders.iter().map(|folder| {
        let matters = |entry: &fs::DirEntry| {
            let name = entry.file_name();
            let is_folder =
                || entry.file_type().is_ok_and(|kind| kind.is_dir()) && !starts_with(&name, ".");
            is_source(name.as_ref()) || MAKEFILE_NAMES.iter().any(|own| name == *own) || is_folder()
        };
        let entries = fs::read_dir(folder).ok()?.flatten().filter(matters);
        Some(BTreeSet::from_iter(entries.map(|entry| entry.file_name())))
    });
    let mut variables = BTreeSet::new();
    for (name, value) in env::vars_os() {
        if name == "MAKEFLAGS" {
            // The options come before the assignments, and name a jobserver that is new each time.
            let value = value.as_encoded_bytes();
            let assignments = memchr::memmem::find(value, b"-- ").map(|at| value[at..].to_vec());
            variables.insert((name, assignments.unwrap_or_default()));
        } else if !is_incidental(&name) {
            variables.insert((name, value.into_encoded_bytes()));
        }
    }

    Digest::of_value(&(
        env::current_exe().ok(),
        answers,
        Vec::from_iter(answers_below),
        Vec::from_iter(listings),
        found,
        texts,
        variables,
    ))
}
