//! What is done around the compile step, from the notes that the object's scan left.

use crate::{
    VERSION, beside,
    claims::Claims,
    ninja,
    tree::{Tree, support_folder, visible_folders},
    unit::Unit,
};
use fortmod_compile::Phase;
use fortmod_scanner::Digest;
use fortmod_scanner::{Diagnostic, Location, Result, files, paths};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Notes {
    pub source: PathBuf,
    pub added_flag: Option<String>,
    pub module_folder: PathBuf,
    pub search_folders: Vec<PathBuf>,
    pub provides: BTreeSet<String>,
    pub requires: BTreeSet<String>,
    /// Those of `provides` that need a stand-in: see `stand_in`.
    pub stand_ins: BTreeSet<String>,
    /// The modules whose marks it keeps: see `ninja::mark`.
    pub marks: BTreeSet<String>,
}

impl Notes {
    pub fn new(unit: &Unit) -> Result<Self> {
        Ok(Self {
            source: unit.compile.source.clone(),
            added_flag: unit.added_flag.clone(),
            module_folder: unit.module_folder.clone(),
            search_folders: unit.search_folders()?,
            provides: unit.provides().into_keys().collect(),
            requires: unit.requires(),
            ..Self::default()
        })
    }

    pub fn load(object: &Path) -> Option<Self> {
        files::load_state(&beside(object, ".fortmod-scan"), VERSION)
    }

    pub fn save(&self, object: &Path) -> Result<()> {
        if Self::load(object).as_ref() == Some(self) {
            return Ok(());
        }
        files::save_state(&beside(object, ".fortmod-scan"), VERSION, self)
    }
}

/// The flag that the hook puts on the compile of this object, to have its source preprocessed.
pub fn added_flag(object: &Path) -> Option<String> {
    Notes::load(object)?.added_flag
}

/// A file that changes when this object's version of a module file does. Users depend on it where
/// another target writes that module file too.
pub(super) fn stand_in(object: &Path, name: &str) -> Result<PathBuf> {
    let digest = Digest::of_json(&(object.file_name(), name))?;
    Ok(object.with_file_name(format!("{digest}.digest")))
}

/// The digest of each module file that the object's last compile published.
pub(super) fn published(object: &Path) -> BTreeMap<PathBuf, Digest> {
    let place = |path: &Path| {
        paths::real(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default())
    };
    let files = fortmod_compile::published_modules(object, Phase::Whole).into_iter();
    files.map(|(path, digest)| (place(&path), digest)).collect()
}

pub struct Launch<'a> {
    tree: &'a Tree,
    /// The command that the user would have written.
    pub command: Vec<OsString>,
    object: PathBuf,
    notes: Notes,
    /// What Ninja gave in place of the source.
    stub: Option<PathBuf>,
}

impl<'a> Launch<'a> {
    pub fn new(tree: &'a Tree, folder: &Path, mut command: Vec<OsString>) -> Result<Self> {
        // The user's launcher may be a generator expression that comes to nothing.
        command.drain(..command.iter().take_while(|word| word.is_empty()).count());
        let named = command.windows(2).rfind(|pair| pair[0] == "-o");
        let object = named.map(|pair| paths::absolute(folder, &pair[1]));
        let object = object.ok_or_else(|| {
            Diagnostic::unable("CMake's compile command has no `-o`")
                .help("keep `-o <OBJECT>` in CMAKE_Fortran_COMPILE_OBJECT")
        })?;
        let notes = Notes::load(&object);
        let mut stub = None;
        if tree.is_ninja() {
            let is_stub = |word: &OsString| {
                ninja::object_for(&paths::absolute(folder, word)).as_ref() == Some(&object)
            };
            let (Some(at), Some(notes)) = (command.iter().position(is_stub), &notes) else {
                return Err(unscanned(tree, &object));
            };
            stub = Some(folder.join(&command[at]));
            let flag = notes.added_flag.iter().map(OsString::from);
            let source = flag.chain([notes.source.clone().into()]);
            command.splice(at..=at, source);
        }
        Ok(Self {
            tree,
            command,
            object,
            notes: notes.unwrap_or_default(),
            stub,
        })
    }

    /// To be called whatever became of the compile.
    pub fn finish(&self, succeeded: bool) -> Result<()> {
        let verdict = self.check_shared_modules();
        if !succeeded || verdict.is_err() {
            // An include or a module may have been missing, so the scan has to look again.
            let depfile = self.stub.iter().map(|stub| beside(stub, ".d"));
            let object = verdict.is_err().then(|| self.object.clone());
            for path in depfile.chain(object) {
                files::remove(&path)?;
            }
            return verdict;
        }
        for name in &self.notes.stand_ins {
            let digest = published(&self.object).remove(&self.notes.module_folder.join(name));
            let path = stand_in(&self.object, name)?;
            files::write_if_changed(
                &path,
                digest
                    .map(|digest| digest.to_string())
                    .unwrap_or_default()
                    .as_bytes(),
            )?;
        }
        ninja::write_marks(&self.object, &self.notes)
    }

    /// Two targets may compile one source, with different flags, to different modules. Then the
    /// folder holds only one of them.
    fn check_shared_modules(&self) -> Result<()> {
        let support = support_folder(&self.object)?;
        let claims = Claims::new(self.tree, support);
        if !claims.any_shared() {
            return Ok(());
        }
        let visible = visible_folders(support);
        for name in &self.notes.requires {
            let mut folders = self.notes.search_folders.iter();
            let Some(folder) = folders.find(|folder| folder.join(name).is_file()) else {
                continue;
            };
            let (writers, file) = (claims.of(folder, name), paths::real(folder).join(name));
            let in_target = |target: &PathBuf| writers.iter().find(|o| o.starts_with(target));
            let Some(meant) = visible.iter().find_map(in_target) else {
                continue;
            };
            let on_disk = Digest::of(&files::read(&file)?);
            let differs = |object: &Path| published(object).get(&file).map(|d| *d != on_disk);
            let other = writers.iter().find(|object| *object != meant);
            if let (Some(other), Some(true)) = (other, differs(meant)) {
                let (meant, other) = (claims.target_name(meant)?, claims.target_name(other)?);
                return Err(Diagnostic::fault(format!(
                    "targets {meant} and {other} compile one source to different versions of {}",
                    file.display()
                ))
                .at(
                    Location::new(&self.notes.source, 0),
                    format!("needs the version of {meant}"),
                )
                .help("give each target a Fortran_MODULE_DIRECTORY of its own"));
            }
        }
        Ok(())
    }
}

fn unscanned(tree: &Tree, object: &Path) -> Diagnostic {
    Diagnostic::unable(format!(
        "fortmod has not scanned the source of {}",
        tree.name_of(object)
    ))
    .help(
        "if the source has Fortran_PREPROCESS OFF, name it plainly among its target's sources; \
         else build the target `clean`, and build again",
    )
}
