//! What the targets of one folder read and wrote when they last went through the compile step.

use crate::{
    session::{Compiled, Outcome},
    state::State,
    survey::{CompilerCommand, Survey, origin::Origin},
};
use fortmod_graph::module_use::ModuleUse;
use fortmod_scanner::{
    Digest, Result,
    files::{self, Lock, Written, modified},
    modules::suffixes::is_module_file,
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

const VERSION: u32 = 1;
const FILE_NAME: &str = "history.json";
/// Its date is the last time that a recipe moved or removed module files in its folder.
const MOVED: &str = "modules-moved";

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// By a digest of the target's name.
    targets: HashMap<Digest, Entry>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Entry {
    pub sources: Vec<ModuleUse>,
    /// The target's date afterwards. None if its compile did not succeed.
    pub modified: Option<i64>,

    /// Those of its sources, includes and module files that were there when Make had ended.
    #[serde(with = "paths::stored_list")]
    files: Vec<PathBuf>,
    /// The commands of its compiles, where a dry run cannot show them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<CompilerCommand>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<WrittenModule>,
}

/// A module file, as it was when Make had ended.
#[derive(Serialize, Deserialize)]
pub struct WrittenModule {
    pub file: Written,
    /// The host's file, of which it may be a variant.
    #[serde(with = "paths::stored")]
    pub host: PathBuf,
    #[serde(with = "paths::stored")]
    pub source: PathBuf,
    /// The build made that source, so it may have been tidied away.
    pub is_generated: bool,
}

fn key(target: &Path) -> Digest {
    Digest::of(target.as_os_str().as_encoded_bytes())
}

pub fn note_moved_modules(state: &State, folder: &Path) -> Result<()> {
    files::write_atomically(&state.file(folder, MOVED), b"")
}

impl History {
    pub fn load(state: &State, folder: &Path) -> Self {
        files::load_state(&state.file(folder, FILE_NAME), VERSION).unwrap_or_default()
    }

    pub fn of(&self, target: &Path) -> Option<&Entry> {
        self.targets.get(&key(target))
    }

    /// Several Make processes may work in one folder at once.
    fn update(state: &State, folder: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let path = state.file(folder, FILE_NAME);
        // Where the file system cannot lock, a lost entry costs a compile.
        let _turn = Lock::exclusive(&state.file(folder, "."));
        let mut history = Self::load(state, folder);
        change(&mut history);
        files::save_state(&path, VERSION, &history)
    }

    /// `started` is the date at which the build began.
    pub fn add(
        state: &State,
        survey: &Survey,
        journal: &[Compiled],
        started: Option<i64>,
    ) -> Result<()> {
        let (folder, ids, mut entries) = (&survey.folder, survey.ids(), HashMap::new());
        for compiled in journal {
            let entry = entries
                .entry(key(&compiled.target))
                .or_insert_with(|| Entry {
                    modified: modified(&folder.join(&compiled.target)),
                    ..Entry::default()
                });
            entry
                .modified
                .take_if(|_| compiled.outcome != Outcome::Succeeded);
            let id = ids.get(&*compiled.target).copied();
            let recipe = id.and_then(|id| survey.targets[id].recipe.as_ref());
            if recipe.is_none_or(|recipe| recipe.has_unknown_words) {
                entry.commands.push(compiled.command.clone());
            }
            for usage in &compiled.sources {
                let is_generated = || {
                    let origin = id.map(|id| Origin::of(survey, id, &usage.source));
                    origin.is_none_or(|it| it.generator.is_some() || it.is_temporary)
                        || modified(&usage.source) > started
                };
                // Libtool compiles each source twice.
                if !entry.sources.contains(usage) {
                    entry.add(usage, !usage.writes.is_empty() && is_generated());
                }
            }
        }
        Self::update(state, folder, |history| history.targets.extend(entries))
    }

    pub fn has_deleted_source(&self) -> bool {
        self.written().any(|module| module.has_lost_its_source())
    }

    pub fn written(&self) -> impl Iterator<Item = &WrittenModule> {
        self.targets.values().flat_map(|entry| &entry.written)
    }

    /// The entries of the targets that `survey` lacks, each with its key.
    pub fn unlisted(&self, survey: &Survey) -> impl Iterator<Item = (&Digest, &Entry)> {
        let listed = HashSet::<_>::from_iter(survey.targets.iter().map(|it| key(&it.name)));
        (self.targets.iter()).filter(move |(key, _)| !listed.contains(key))
    }

    pub fn forget(state: &State, folder: &Path, keys: &[&Digest]) -> Result<()> {
        Self::update(state, folder, |history| {
            history.targets.retain(|key, _| !keys.contains(&key))
        })
    }
}

impl WrittenModule {
    /// False also where that cannot be told, as in a folder that cannot be read.
    pub fn has_lost_its_source(&self) -> bool {
        self.source.try_exists().is_ok_and(|exists| !exists)
    }
}

impl Entry {
    fn add(&mut self, usage: &ModuleUse, is_generated: bool) {
        for host in usage.written_paths().filter(|_| usage.source.exists()) {
            let variants = usage.existing_variants(&host);
            self.written.extend(variants.iter().filter_map(|path| {
                Some(WrittenModule {
                    file: Written::of(path)?,
                    host: host.clone(),
                    source: usage.source.clone(),
                    is_generated,
                })
            }));
        }
        let found = usage.reads.keys().filter_map(|file| usage.find(file));
        let modules = usage
            .written_paths()
            .chain(found)
            .chain(usage.passed_on.clone());
        self.files
            .extend(modules.flat_map(|path| usage.existing_variants(&path)));
        let texts = usage.includes.iter().chain([&usage.source]);
        self.files
            .extend(texts.filter(|path| path.exists()).cloned());
        self.sources.push(usage.clone());
    }

    /// Whether it compiled `source`, and `file` was not among what it read.
    pub fn did_without(&self, source: &Path, file: &Path) -> bool {
        self.sources.iter().any(|usage| usage.source == source)
            && !self.files.iter().any(|own| own == file)
            && file.exists()
    }

    /// The includes and module files that have gone since, but for modules that a recipe has moved.
    pub fn lost_files(&self, state: &State) -> impl Iterator<Item = &PathBuf> {
        let was_moved = |path: &Path| {
            let mark = path.parent().map(|folder| state.file(folder, MOVED));
            is_module_file(path) && mark.and_then(|mark| modified(&mark)) >= self.modified
        };
        let is_source = |path: &PathBuf| self.sources.iter().any(|usage| usage.source == *path);
        self.files
            .iter()
            .filter(move |path| !is_source(path) && !path.exists() && !was_moved(path))
    }
}
