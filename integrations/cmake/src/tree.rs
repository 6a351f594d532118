//! The places in a CMake build folder.

use crate::cache;
use fortmod_ninja::input_dates::InputDates;
use fortmod_scanner::{Diagnostic, Result, files, paths};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Never exists, so that an edge of Ninja's which reads it runs in every build.
pub const ALWAYS: &str = "CMakeFiles/fortmod/always";

pub struct Tree {
    /// The top of the build tree. Canonical.
    pub top: PathBuf,
}

/// The state of the planning for one of the build tool's manifests.
pub struct PlanFolder(pub PathBuf);

impl Tree {
    pub fn at(top: &Path) -> Result<Self> {
        let top = top.canonicalize().map_err(Diagnostic::io("find", top))?;
        Ok(Self { top })
    }

    /// The tree that holds this file of a directory's settings.
    pub fn around(settings: &Path) -> Result<Self> {
        Self::at(&settings.with_file_name("../.."))
    }

    pub(crate) fn state(&self, name: impl AsRef<Path>) -> PathBuf {
        self.top.join("CMakeFiles/fortmod").join(name)
    }

    /// A path as the build tool knows it.
    pub(crate) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.top).unwrap_or(path)
    }

    /// `configuration` is empty but under Ninja Multi-Config.
    pub fn plan_folder(&self, configuration: &str) -> PlanFolder {
        PlanFolder(self.state(format!("plan-{configuration}").trim_end_matches('-')))
    }

    pub fn plan_folders(&self) -> Vec<PlanFolder> {
        let entries = fs::read_dir(self.state("")).into_iter().flatten().flatten();
        let plans =
            entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"plan"));
        plans.map(|entry| PlanFolder(entry.path())).collect()
    }

    /// It lies outside the plan's folder, as Ninja needs it until CMake has dropped the hook.
    pub(crate) fn input_dates(&self, stage: &StageFiles) -> InputDates {
        let name = stage.0.strip_prefix(self.state("")).unwrap_or(&stage.0);
        InputDates {
            top: self.top.clone(),
            folder: self.state("dates").join(name),
        }
    }

    /// Has the next build run CMake first. Returns the error with which this one stops.
    pub fn outdated(&self) -> Diagnostic {
        drop(files::touch(&self.top.join(cache::FILE_NAME)));
        let message = format!(
            "the rules in {} are unfinished, or from another version of fortmod",
            self.top.display()
        );
        Diagnostic::unable(message).help("build again, which runs CMake first")
    }
}

impl PlanFolder {
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Whether this is for one configuration of Ninja Multi-Config, and a target's folder is for the same.
    pub(crate) fn is_for(&self, target_folder: &Path) -> bool {
        let name = target_folder.file_name().unwrap_or_default();
        self.0
            .ends_with(fortmod_scanner::words::joined("plan-", name))
    }

    pub(crate) fn stage(&self, stage: usize) -> StageFiles {
        StageFiles(self.0.join(format!("stage-{stage}")))
    }
}

/// The files of one stage, by the path of its stamp. That is renewed by each run of its planning.
pub struct StageFiles(pub PathBuf);

impl StageFiles {
    pub fn dyndep(&self) -> PathBuf {
        paths::with_ending(&self.0, ".dd")
    }

    pub fn depfile(&self) -> PathBuf {
        paths::with_ending(&self.0, ".d")
    }

    pub fn makefile(&self) -> PathBuf {
        paths::with_ending(&self.0, ".make")
    }

    /// What its last plan was made from.
    pub fn inputs(&self) -> PathBuf {
        paths::with_ending(&self.0, ".inputs")
    }

    /// Has the next build plan it again.
    pub fn invalidate(&self) -> Result<()> {
        files::remove(&self.inputs()).and(files::remove(&self.0))
    }
}

/// Follows an object's name in that of the output of its first pass.
pub const FIRST_PASS: &str = ".fortmod-first";

pub fn first_pass_stamp(object: &Path) -> PathBuf {
    paths::with_ending(object, FIRST_PASS)
}
