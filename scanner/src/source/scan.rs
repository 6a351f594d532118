//! The result of scanning one source for one target.

use crate::{Location, ModuleName};
use serde::{Deserialize, Serialize};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

/// What one source means on one target. Paths are absolute (`paths::absolute`).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceScan {
    /// Modules and submodules, in source order.
    pub provides: Vec<Provided>,
    /// One entry per (module, nature, as_parent), at its first use. Leaves out the file's own
    /// modules, and keeps intrinsic ones: only the graph knows whether a plain `use` means one.
    pub requires: Vec<Required>,
    /// Every file read through `include` or `#include`, once each.
    pub includes: Vec<PathBuf>,
    /// Includes that were not found. Scanning goes on after one, as it may be generated later.
    pub missing_includes: Vec<MissingInclude>,
    /// The names that the source itself includes in branches that are turned off.
    pub inactive_includes: Vec<String>,
    /// The external procedures that the source defines, and their entries, in lower case.
    pub external_procedures: Vec<(String, Location)>,
    /// The labels of the `bind(c)` procedures that the source defines, in their own case.
    pub binding_labels: Vec<(String, Location)>,
    /// Whether the source has statements but no program unit, so that it can only be included.
    pub is_fragment: bool,
    /// Where the main program starts, with or without a `program` statement.
    pub main_program: Option<Location>,
    /// Nothing refers to such a unit, so a linker leaves it in an archive.
    pub has_block_data: bool,
    /// Its lines end in CR alone, so that the compiler takes all of it for one line.
    pub is_one_line: bool,
    /// Whether a program unit here reads a module of this file.
    pub uses_own_modules: bool,
    /// Whether the source has a line that is a preprocessor directive, also if preprocessing is off.
    pub has_directives: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Provided {
    pub name: ModuleName,
    pub at: Location,
    /// Whether the module itself declares a separate module procedure.
    pub declares_separate_procedure: bool,
    /// The modules that it uses outside its procedures, and so may pass on. Empty for a submodule,
    /// and with a compiler whose module files do not depend on that.
    pub uses: Vec<ModuleName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Nature {
    Unspecified,
    Intrinsic,
    NonIntrinsic,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Required {
    pub name: ModuleName,
    pub at: Location,
    pub nature: Nature,
    /// Required as the parent or the ancestor of a submodule, not by `use`.
    pub as_parent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MissingInclude {
    pub name: String,
    pub at: Location,
}

impl SourceScan {
    /// With `new` in each location that has the path `old`.
    pub fn with_path_replaced(mut self, old: &Path, new: &Arc<Path>) -> Self {
        let in_old = self
            .locations()
            .filter(|at| at.path.as_os_str() == old.as_os_str());
        in_old.for_each(|at| at.path = new.clone());
        self
    }

    fn locations(&mut self) -> impl Iterator<Item = &mut Location> {
        let procedures = self
            .external_procedures
            .iter_mut()
            .chain(&mut self.binding_labels);
        (self.provides.iter_mut().map(|provided| &mut provided.at))
            .chain(self.requires.iter_mut().map(|required| &mut required.at))
            .chain(
                self.missing_includes
                    .iter_mut()
                    .map(|missing| &mut missing.at),
            )
            .chain(procedures.map(|(_, at)| at))
            .chain(&mut self.main_program)
    }
}
