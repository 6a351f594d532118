//! Which objects write each module file. CMake scans target by target, so only this shows that
//! two targets write the same one, or that a file on the search path is not the build's own.

use crate::{
    VERSION,
    record::{Pass, ScanRecord},
    scan::{ScannedSource, SourceScanner},
    tree::{Tree, configuration, target_name},
};
use fortmod_scanner::{Diagnostic, Digest, Location, Result, files, paths};
use serde::{Deserialize, Serialize};
use std::{
    fs,
    path::{Path, PathBuf},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WrittenFile {
    #[serde(with = "paths::stored")]
    pub folder: PathBuf,
    /// Objects that write this module file. Ninja allows one rule per output, so only the first
    /// declares it.
    #[serde(with = "paths::stored_list")]
    pub objects: Vec<PathBuf>,
}

/// The writers of one configuration: a folder for each file name, with an entry for each module
/// folder. All folders are canonical.
pub struct ModuleWriters<'a> {
    tree: &'a Tree,
    configuration: String,
}

impl<'a> ModuleWriters<'a> {
    pub fn new(tree: &'a Tree, support: &Path) -> Self {
        Self {
            tree,
            configuration: configuration(support),
        }
    }

    /// For a build folder whose sources are all to be scanned again.
    pub fn forget_all(tree: &Tree) {
        drop(fs::remove_dir_all(tree.state("writers")));
    }

    /// Keeps other scans out until the result is dropped. Not every file system locks.
    pub fn lock(&self) -> Option<fs::File> {
        let folder = fs::File::open(self.tree.state("")).ok()?;
        folder.lock().ok().map(|()| folder)
    }

    fn entries(&self, name: &str) -> PathBuf {
        // A name that ends in `.mod` would match the patterns of install rules.
        let name = format!("{}-{}-writers", self.configuration, name.replace('/', "%"));
        self.tree.state("writers").join(name)
    }

    fn entry(&self, folder: &Path, name: &str) -> PathBuf {
        self.entries(name)
            .join(format!("{:.16}", Digest::of_value(folder)))
    }

    /// The objects that write the file of this name in `folder`.
    pub fn of(&self, folder: &Path, name: &str) -> Vec<PathBuf> {
        let file = files::load_state::<WrittenFile>(&self.entry(folder, name), VERSION);
        file.unwrap_or_default().objects
    }

    /// The files of this name, in any folder.
    pub fn everywhere(&self, name: &str) -> Vec<WrittenFile> {
        let entries = fs::read_dir(self.entries(name))
            .into_iter()
            .flatten()
            .flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.retain(|path| {
            !path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        });
        paths.sort();
        paths
            .iter()
            .filter_map(|path| files::load_state(path, VERSION))
            .collect()
    }

    pub fn set(&self, folder: &Path, name: &str, objects: Vec<PathBuf>) -> Result<()> {
        let path = self.entry(folder, name);
        if objects.is_empty() {
            return files::remove(&path);
        }
        let folder = folder.into();
        files::save_state(&path, VERSION, &WrittenFile { folder, objects })
    }

    /// Enters the first writer of a file in one step, which needs no lock. False if there is one.
    fn set_first(&self, folder: &Path, name: &str, object: &Path) -> Result<bool> {
        let path = self.entry(folder, name);
        let draft = path.with_file_name(format!(".{:.16}", Digest::of_value(object)));
        files::save_state(
            &draft,
            VERSION,
            &WrittenFile {
                folder: folder.into(),
                objects: vec![object.into()],
            },
        )?;
        let is_first = fs::hard_link(&draft, &path).is_ok();
        files::remove(&draft).map(|()| is_first)
    }

    /// Returns the first of the file's other writers.
    pub fn remove(&self, folder: &Path, name: &str, object: &Path) -> Result<Option<PathBuf>> {
        let mut objects = self.of(folder, name);
        let count = objects.len();
        objects.retain(|other| other != object);
        let first = objects.first().cloned();
        if objects.len() < count {
            self.set(folder, name, objects)?;
        }
        Ok(first)
    }

    /// Enters `object` as a writer of what `scanned` provides, and of nothing else. Returns the
    /// names of the files that have an earlier writer.
    pub fn enter(
        &self,
        scanner: &SourceScanner,
        scanned: &ScannedSource,
        object: &Path,
    ) -> Result<Vec<String>> {
        let folder = &scanned.record.module_folder;
        let before = ScanRecord::load(object).unwrap_or_default();
        for name in &before.provides {
            if before.module_folder != *folder || !scanned.record.provides.contains(name) {
                self.remove(&before.module_folder, name, object)?;
            }
        }
        let mut shared = Vec::new();
        for (name, at) in scanned.provides() {
            let mut before = self.of(folder, &name);
            if before.is_empty() {
                if self.set_first(folder, &name, object)? {
                    continue;
                }
                before = self.of(folder, &name);
            }
            let mut objects = Vec::new();
            for other in &before {
                if other == object || still_writes(scanner, other, (scanned, object), &name, at)? {
                    objects.push(other.clone());
                }
            }
            if !objects.iter().any(|other| other == object) {
                objects.push(object.into());
            }
            if objects[0] != object {
                tracing::debug!("{} also writes {name}", objects[0].display());
                shared.push(name.clone());
            }
            if objects != before {
                self.set(folder, &name, objects)?;
            }
        }
        Ok(shared)
    }
}

/// The rival's own scan may be yet to come, so its source is asked, not its last result.
fn still_writes(
    scanner: &SourceScanner,
    rival: &Path,
    (scanned, object): (&ScannedSource, &Path),
    name: &str,
    at: &Location,
) -> Result<bool> {
    // With no record, it is being scanned for the first time at this moment.
    let Some(record) = ScanRecord::load(rival) else {
        return Ok(rival.parent().is_some_and(Path::is_dir));
    };
    let is_same_source = paths::same_file(&record.source, &scanned.record.source);
    if record.is_outdated || record.pass.is_second() || record.pass == Pass::Idle {
        return Ok(false);
    }
    let rescan = |command| scanner.scan(command, &record.source).ok();
    let Some(other) = record.command.as_ref().and_then(rescan) else {
        return Ok(false);
    };
    let Some(other_at) = other.provides().remove(name) else {
        return Ok(false);
    };
    if other.record.module_folder != scanned.record.module_folder {
        return Ok(false);
    } else if is_same_source {
        return Ok(true);
    }
    let label = |object| format!("in target {}", target_name(object));
    let file = scanned.record.module_folder.join(name);
    Err(
        Diagnostic::fault(format!("two sources would write {}", file.display()))
            .at(other_at.clone(), label(record.linked_object(rival)))
            .at(at.clone(), label(scanned.record.linked_object(object)))
            .help("rename one module, or give each target a Fortran_MODULE_DIRECTORY of its own"),
    )
}
