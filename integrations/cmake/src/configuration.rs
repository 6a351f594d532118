//! What configuring has settled for the whole build folder.

use crate::{Tree, sweep};
use fortmod_compile::Shortcuts;
use fortmod_scanner::{Result, environment::variable, files};
use serde::{Deserialize, Serialize};

/// The version of all that is stored in a build folder, and of the commands in its rules. Raise it
/// when one of those changes, and old build folders regenerate.
pub(crate) const PROTOCOL: u32 = 4;
const FILE: &str = "configuration";
/// With fewer jobs, the first passes cost more time than they save.
const FEWEST_JOBS: usize = 8;
/// The output of the step that imports Makefiles.
pub(crate) const IMPORTED: &str = "imported";

/// None of it is in the commands, so a change rebuilds nothing by itself.
#[derive(Default, Serialize, Deserialize)]
pub struct Configuration {
    pub shortcuts: Shortcuts,
    pub modules_first: ModulesFirst,
    /// The number of jobs by which `auto` has decided. It stays, as a change of mind on another node
    /// would run every step again.
    pub jobs: Option<usize>,
    /// The configurations of Ninja Multi-Config.
    pub configurations: Vec<String>,
    /// False from the end of configuring until the generated rules have been imported.
    pub is_imported: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum ModulesFirst {
    #[default]
    Never,
    IfOptimised,
    Always,
}

impl Configuration {
    /// None in a folder without the hook.
    pub fn load(tree: &Tree) -> Option<Self> {
        files::load_state(&tree.state(FILE), PROTOCOL)
    }

    /// Decides on modules first, and returns a phrase for the user. `forced` is None for `auto`.
    pub fn choose_passes(
        &mut self,
        tree: &Tree,
        forced: Option<bool>,
        jobs: Option<usize>,
    ) -> String {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let named = jobs.or_else(|| variable("CMAKE_BUILD_PARALLEL_LEVEL")?.parse().ok());
        let jobs = named
            .or_else(|| Self::load(tree)?.jobs)
            .unwrap_or_else(cores);
        let state;
        (self.modules_first, state) = match forced {
            Some(true) => (ModulesFirst::Always, "on".into()),
            Some(false) => (
                ModulesFirst::Never,
                "off (FORTMOD_MODULES_FIRST=never)".into(),
            ),
            None if jobs < FEWEST_JOBS => (
                ModulesFirst::Never,
                format!("off ({jobs} jobs, and it takes {FEWEST_JOBS})"),
            ),
            None => (
                ModulesFirst::IfOptimised,
                format!("on ({jobs} jobs) for optimised sources"),
            ),
        };
        self.jobs = Some(jobs);
        format!("modules first is {state}")
    }

    /// For a step of the build.
    pub(crate) fn current(tree: &Tree) -> Result<Self> {
        Self::load(tree).ok_or_else(|| tree.outdated())
    }

    pub fn save(&self, tree: &Tree) -> Result<()> {
        files::save_state(&tree.state(FILE), PROTOCOL, self)?;
        if self.is_imported {
            files::write_atomically(&tree.state(IMPORTED), b"")
        } else {
            files::remove(&tree.state(IMPORTED))
        }
    }

    /// Removes what the hook has built, so that stock CMake starts from nothing of fortmod's.
    pub fn withdraw(tree: &Tree) -> Result<()> {
        // Earlier versions left a list of their targets.
        if ![FILE, "targets"]
            .iter()
            .any(|name| tree.state(name).exists())
        {
            return Ok(());
        }
        sweep::objects_other_than(tree, &Default::default())?;
        files::remove(&tree.state("targets"))?;
        tree.plan_folders()
            .iter()
            .for_each(|folder| drop(std::fs::remove_dir_all(&folder.0)));
        files::remove(&tree.state(FILE))
    }
}
