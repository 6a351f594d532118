//! What the last compile of an object read and published. One file for each object.
//!
//! In a build folder it lies beside the object. A plain launcher keeps it in the user's cache, as
//! `make clean` and `make distcheck` know nothing of it.

use crate::{Caller, Phase, inputs::Inputs, plan::Plan};
use fortmod_scanner::{
    Digest, Options, Result,
    environment::user_cache_folder,
    files::{self, Stamp, Written},
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provenance {
    #[default]
    Compiled,
    Cache,
    Pruned,
    Unchanged,
}

const VERSION: u32 = 1;
/// A record in the user's cache that is this old goes, if its object is gone.
const KEPT_WITHOUT_OBJECT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub published: Vec<Published>,
    /// None while files are being published.
    pub inputs: Option<Inputs>,
    pub baseline: Option<PruningBaseline>,
    pub recipe: Option<Recipe>,
    /// The key of the action that gave the outputs, with all of its place.
    pub action: Option<Digest>,
    /// None after the modules phase.
    pub object: Option<Digest>,
    /// How long the compiler took when it last ran for these outputs.
    pub seconds: Option<f32>,
    /// How long the front end took when it last gave a fingerprint.
    pub front_end_seconds: Option<f32>,
    /// The digests of the depfiles and coverage notes.
    pub side_files: Vec<Digest>,
    pub origin: Provenance,
    /// In seconds since 1970.
    pub finished: f64,
    /// The sources, includes and module files that differed from those of the compile before.
    #[serde(with = "paths::stored_list")]
    pub changed: Vec<PathBuf>,
    /// What an edit of the source has changed in its modules, in words.
    pub interface_changes: Vec<String>,
    /// The inode of the object's folder. It is another in a tree that was copied or unpacked.
    pub folder_inode: Option<u64>,
    /// Set in the user's cache, where the record's own name does not tell.
    #[serde(with = "paths::stored")]
    pub object_path: PathBuf,
}

/// A module file that this object's compile put in place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    /// Stored relative to the object's folder, so that a copied build folder never touches the
    /// original's files.
    #[serde(with = "paths::stored")]
    pub path: PathBuf,
    pub digest: Digest,
    /// Tells this file from an equal one that another source has published since.
    pub inode: u64,
}

impl Published {
    pub fn is_intact(&self) -> bool {
        self.written().is_intact()
    }

    /// Returns false if another compile, or anything else, has written it since.
    pub fn remove(&self) -> Result<bool> {
        Ok(inode(&self.path) == Some(self.inode) && self.written().remove()?)
    }

    fn written(&self) -> Written {
        Written {
            path: self.path.clone(),
            digest: self.digest,
        }
    }

    pub fn is_still_ours(&self) -> bool {
        inode(&self.path) == Some(self.inode) && self.is_intact()
    }
}

fn inode(path: &Path) -> Option<u64> {
    Stamp::of(path).map(|stamp| stamp.inode)
}

fn in_user_cache(object: &Path) -> Option<PathBuf> {
    let name = Digest::of(object.as_os_str().as_encoded_bytes());
    Some(user_cache_folder()?.join(format!("records/{name:.2}/{name}")))
}

impl Record {
    pub fn load(plan: &Plan, phase: Phase) -> Option<Self> {
        Self::of_object(plan.object.as_deref()?, phase, plan.request.caller)
    }

    fn of_object(object: &Path, phase: Phase, caller: Caller) -> Option<Self> {
        let folder = object.parent()?;
        let is_launcher = caller == Caller::Launcher && phase == Phase::Whole;
        let in_cache = || Self::read(&in_user_cache(object).filter(|_| is_launcher)?, folder);
        Self::read(&phase.record_path(object), folder).or_else(in_cache)
    }

    /// `folder` is the object's.
    pub fn read(path: &Path, folder: &Path) -> Option<Self> {
        let mut record: Self = files::load_state(path, VERSION)?;
        let was_copied = record
            .folder_inode
            .is_some_and(|old| Some(old) != inode(folder));
        for file in &mut record.published {
            file.path = paths::absolute(folder, &file.path);
            if was_copied && path.parent() == Some(folder) {
                file.inode = inode(&file.path).unwrap_or(file.inode);
            }
        }
        Some(record)
    }

    /// A Makefile may use one name for several objects, each with modules of its own. So a plain
    /// launcher answers for an earlier compile's modules only where it replaces that compile: the
    /// same source, over its object, into the same module folder.
    pub fn without_live_modules(mut self, plan: &Plan) -> Self {
        if self.object_path.as_os_str().is_empty() || self.published.is_empty() {
            return self;
        }
        let is_in_module_folder = |file: &Published| {
            (file.path.parent()).is_some_and(|folder| paths::same_file(folder, &plan.module_folder))
        };
        let source = self.inputs.as_ref().and_then(|old| old.texts.first());
        let is_other_source =
            source.is_some_and(|old| !paths::same_file(&old.0, &plan.source) && old.0.exists());
        if !self.published.iter().any(is_in_module_folder) {
            self.published.clear();
        } else if is_other_source || !self.object_path.exists() {
            let written = plan.predicted_files(plan.host());
            self.published.retain(|old| {
                (written.iter())
                    .any(|new| Path::new(&new.name).file_prefix() == old.path.file_prefix())
            });
        }
        self
    }

    pub fn save(mut self, plan: &Plan) -> Result<()> {
        let Some(object) = &plan.object else {
            return Ok(());
        };
        if !self.published.is_empty() {
            let folder = paths::real(object.parent().unwrap_or(object));
            self.folder_inode = inode(&folder);
            for file in &mut self.published {
                file.path = paths::relative(&folder, &file.path);
            }
        }
        let beside = plan.request.phase.record_path(object);
        if plan.request.caller != Caller::Launcher || plan.request.phase != Phase::Whole {
            return files::save_state(&beside, VERSION, &self);
        }
        if files::load_state::<Self>(&beside, VERSION).is_some() {
            files::remove(&beside)?;
        }
        self.object_path.clone_from(object);
        // Without a writable home the launcher does as the compiler does, and remembers nothing.
        if let Some(path) = in_user_cache(object) {
            if !path.exists() {
                remove_abandoned(path.parent().unwrap_or(&path));
            }
            drop(files::save_state(&path, VERSION, &self));
        }
        Ok(())
    }
}

/// Looks at a few records for each new one, which keeps the folder from growing without end.
fn remove_abandoned(folder: &Path) {
    let mut entries: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    fastrand::shuffle(&mut entries);
    for entry in entries.iter().take(4) {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if age().is_some_and(|age| age > KEPT_WITHOUT_OBJECT)
            && files::load_state::<Record>(&entry.path(), VERSION)
                .is_some_and(|old| !old.object_path.exists())
        {
            drop(fs::remove_file(entry.path()));
        }
    }
}

/// The digest of each module file that the last compile of `object` published.
pub fn published_modules(object: &Path, phase: Phase) -> Vec<(PathBuf, Digest)> {
    let record = Record::of_object(object, phase, Caller::Launcher).unwrap_or_default();
    (record
        .published
        .into_iter()
        .map(|file| (file.path, file.digest)))
    .collect()
}

/// As `published_modules`, in whichever phase.
pub fn all_published(object: &Path) -> Vec<(PathBuf, Digest)> {
    let whole = published_modules(object, Phase::Whole);
    if whole.is_empty() {
        published_modules(object, Phase::Modules)
    } else {
        whole
    }
}

/// For ordering compiles: the milliseconds that the last one took, or else a guess from the source's size.
pub fn expected_cost(source: &Path, object: &Path) -> u64 {
    const BYTES_PER_MILLISECOND: u64 = 30;
    let seconds = Record::of_object(object, Phase::Whole, Caller::BuildFolder)
        .and_then(|record| record.seconds);
    let by_size = || Stamp::of(source).map_or(0, |stamp| stamp.size / BYTES_PER_MILLISECOND);
    seconds.map_or_else(by_size, |seconds| (seconds * 1000.0) as u64)
}

/// What the compile step last did for an object.
pub struct LastCompile {
    pub origin: Provenance,
    /// How long the compiler took when it last really ran.
    pub seconds: Option<f32>,
    /// In seconds since 1970.
    pub finished: f64,
    /// The sources, includes and module files whose change made the step run.
    pub changed: Vec<PathBuf>,
    pub interface_changes: Vec<String>,
}

impl From<Record> for LastCompile {
    fn from(
        Record {
            origin,
            seconds,
            finished,
            changed,
            interface_changes,
            ..
        }: Record,
    ) -> Self {
        Self {
            origin,
            seconds,
            finished,
            changed,
            interface_changes,
        }
    }
}

pub fn last_compile(object: &Path) -> Option<LastCompile> {
    Record::of_object(object, Phase::Whole, Caller::Launcher).map(Into::into)
}

/// For each object of a build folder.
pub fn last_compiles_under(folder: &Path) -> Vec<LastCompile> {
    let records = records_under(folder).into_iter();
    records
        .filter(|record| record.finished > 0.0)
        .map(Into::into)
        .collect()
}

/// What a record needs so that the next compile can be pruned.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PruningBaseline {
    /// `Action::pruning_key`
    pub key: Digest,
    pub fingerprint: Digest,
}

/// How a record's module files were made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    #[serde(with = "paths::stored_list")]
    pub words: Vec<PathBuf>,
    #[serde(with = "paths::stored")]
    pub folder: PathBuf,
    pub options: Options,
}

impl Recipe {
    /// None outside a build folder, where no record can be found from its module file.
    pub fn of(plan: &Plan) -> Option<Self> {
        let words = plan
            .request
            .invocation
            .compiler
            .with_arguments(&plan.args.words());
        (plan.request.caller != Caller::Launcher).then(|| Self {
            words: words.into_iter().map(PathBuf::from).collect(),
            folder: plan.args.working_folder.clone(),
            options: plan.request.options.clone(),
        })
    }
}

pub fn records_under(top: &Path) -> Vec<Record> {
    let (mut folders, mut records) = (vec![top.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else if path.extension().is_some_and(|ending| ending == "fortmod") {
                records.extend(Record::read(&path, &folder));
            }
        }
    }
    records
}
