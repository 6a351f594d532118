//! Compilers as data: their families, command lines and targets, and what one said about itself.

pub mod args;
pub mod dialect;
pub mod family;
pub mod naming;
mod roles;
pub mod target;

use crate::{Family, Target};
use serde::{Deserialize, Serialize};
use std::{ffi::OsString, path::PathBuf};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Toolchain {
    pub family: Family,
    /// The line in which the compiler gives its version.
    pub version: String,
    /// The wrapper, the driver and what it runs: when one changes, the compiler has changed.
    pub programs: Vec<PathBuf>,
    /// The targets for which the front end runs. The host comes first.
    pub targets: Vec<TargetFacts>,
    /// Devices that are split off after the front end, as in GCC. The host's modules serve them.
    pub late_devices: Vec<Target>,
    /// The processor and features that the flags select, with `native` resolved.
    pub native: String,
}

/// What the front end knows when it runs for one target.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TargetFacts {
    pub target: Target,
    /// Predefined macros, each as the text after `#define `. The user's `-D` and `-U` come later.
    pub macros: Vec<String>,
    /// Flags that follow the user's: those that a wrapper such as mpif90 adds, then device flags.
    pub flags: Vec<OsString>,
    /// Where the compiler keeps its own modules, and includes such as `omp_lib.h`.
    /// Folders that the user names with `-fintrinsic-modules-path` may be missing here.
    pub intrinsic_folders: Vec<PathBuf>,
    /// Where `#include` looks last.
    pub system_include_folders: Vec<PathBuf>,
}

impl Toolchain {
    pub fn naming(&self) -> naming::Naming {
        naming::Naming::of(self.family)
    }

    pub fn has_devices(&self) -> bool {
        self.targets.len() > 1
    }
}

impl TargetFacts {
    /// Where the compiler's own module file of this name lies, unless it is built in.
    pub fn intrinsic_file(&self, file: &str) -> Option<PathBuf> {
        self.intrinsic_folders
            .iter()
            .map(|folder| folder.join(file))
            .find(|path| path.is_file())
    }
}
