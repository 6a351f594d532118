//! What the targets of one folder read and wrote when they last went through the compile step.

use crate::{
    module_use::ModuleUse,
    session::{Compiled, Outcome},
    state::State,
};
use fortmod_scanner::{
    Diagnostic, Digest, Result,
    files::{self, Stamp},
    modules::suffixes::is_module_file,
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::HashMap,
    fs,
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
    /// The date of the newest module file that it wrote.
    modules_modified: Option<i64>,
}

pub fn modified(path: &Path) -> Option<i64> {
    Stamp::of(path).map(|stamp| stamp.modified)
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
        let holder = state.file(folder, ".");
        let lock = fs::File::open(&holder).map_err(Diagnostic::io("open", &holder))?;
        // Where the file system cannot lock, a lost entry costs a compile.
        drop(lock.lock());
        let mut history = Self::load(state, folder);
        change(&mut history);
        files::save_state(&path, VERSION, &history)
    }

    pub fn add(state: &State, folder: &Path, journal: &[Compiled]) -> Result<()> {
        let mut entries = HashMap::new();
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
            for usage in &compiled.sources {
                // Libtool compiles each source twice.
                if !entry.sources.contains(usage) {
                    entry.add(usage);
                }
            }
        }
        Self::update(state, folder, |history| history.targets.extend(entries))
    }

    /// Removes the module files that were compiled from sources which have been deleted, so that
    /// their users fail as they would in a clean build.
    pub fn remove_orphans(&self, state: &State, folder: &Path) -> Result<()> {
        let mut orphaned = Vec::new();
        for (key, entry) in &self.targets {
            let is_deleted = |usage: &&ModuleUse| {
                !usage.writes.is_empty()
                    && entry.files.contains(&usage.source)
                    && !usage.source.exists()
            };
            for usage in entry.sources.iter().filter(is_deleted) {
                orphaned.push(key);
                for path in usage
                    .written_paths()
                    .flat_map(|path| usage.existing_variants(&path))
                {
                    if entry.files.contains(&path) && !self.has_other_writer(entry, &path) {
                        tracing::debug!("removing {}, as its source is gone", path.display());
                        files::remove(&path)?;
                    }
                }
            }
        }
        if orphaned.is_empty() {
            return Ok(());
        }
        Self::update(state, folder, |history| {
            history.targets.retain(|key, _| !orphaned.contains(&key))
        })
    }

    /// Whether the module file at `path` may have been written by another compile since.
    fn has_other_writer(&self, entry: &Entry, path: &Path) -> bool {
        let writes_it = |usage: &ModuleUse| {
            usage.source.exists()
                && usage
                    .written_paths()
                    .any(|host| usage.existing_variants(&host).iter().any(|own| own == path))
        };
        modified(path) > entry.modules_modified
            || self
                .targets
                .values()
                .flat_map(|other| &other.sources)
                .any(writes_it)
    }
}

impl Entry {
    fn add(&mut self, usage: &ModuleUse) {
        let written = usage
            .written_paths()
            .flat_map(|path| usage.existing_variants(&path));
        self.modules_modified = self
            .modules_modified
            .max(written.filter_map(|path| modified(&path)).max());
        let found = usage.reads.keys().filter_map(|file| usage.find(file));
        let modules = usage.written_paths().chain(found);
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
