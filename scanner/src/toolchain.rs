//! Compilers as data: their families, command lines and targets, and what one said about itself.

pub mod args;
pub mod dialect;
pub mod family;
pub mod flags;
pub mod naming;
mod roles;
pub mod target;

use crate::{CompilerArgs, Digest, Family, Result, Target, files::Stamp, modules::writer::Writer};
use naming::Naming;
use serde::{Deserialize, Serialize};
use std::{ffi::OsString, path::PathBuf};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Toolchain {
    pub family: Family,
    /// The line in which the compiler gives its version.
    pub version: String,
    /// The wrapper, the driver, what it runs and its settings files: when one changes, the compiler
    /// has changed.
    pub programs: Vec<PathBuf>,
    /// The targets for which the front end runs. The host comes first.
    pub targets: Vec<TargetFacts>,
    /// Devices without a front-end run that fortmod sees, as in GCC. The host's modules serve them.
    pub late_devices: Vec<Target>,
    /// What the driver and any wrapper add to the user's flags, with `-march=native` resolved.
    /// It is meant for digests.
    pub native: String,
    pub naming: Naming,
    /// What the compiler's own module files look like, if fortmod knows their format.
    pub module_writer: Option<Writer>,
}

/// What the front end knows when it runs for one target.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TargetFacts {
    pub target: Target,
    /// Predefined macros, each as the text after `#define `. The user's `-D` and `-U` come later.
    pub macros: Vec<String>,
    /// Flags that a wrapper such as h5fc puts before the user's.
    pub leading_flags: Vec<OsString>,
    /// Flags that follow the user's: those that a wrapper such as mpif90 adds, then device flags.
    pub flags: Vec<OsString>,
    /// Where the compiler keeps its own modules, and includes such as `omp_lib.h`.
    /// Folders that the user names with `-fintrinsic-modules-path` may be missing here.
    pub intrinsic_folders: Vec<PathBuf>,
    /// Where `#include` looks last.
    pub system_include_folders: Vec<PathBuf>,
}

impl Toolchain {
    /// A compiler of which nothing is known but its family's table and these targets.
    pub fn new(family: Family, targets: Vec<TargetFacts>) -> Self {
        Self {
            family,
            version: String::new(),
            programs: Vec::new(),
            targets,
            late_devices: Vec::new(),
            native: String::new(),
            naming: family.conventions().naming,
            module_writer: None,
        }
    }

    /// Differs for another compiler, and for other flags from a wrapper.
    pub fn digest(&self) -> Digest {
        Digest::of_value(&(self, self.digest_of_programs()))
    }

    /// Differs for another compiler, whatever the flags.
    pub fn digest_of_programs(&self) -> Digest {
        let stamps = self
            .programs
            .iter()
            .map(|path| Stamp::of(path).map(Stamp::size_and_second));
        Digest::of_value(&Vec::from_iter(stamps))
    }

    pub fn naming(&self) -> Naming {
        self.naming
    }

    /// Whether the front end runs for a device as well as for the host.
    pub fn has_devices(&self) -> bool {
        self.targets.len() > 1
    }

    /// Whether fortmod has to run the driver's jobs itself to keep the targets' modules apart.
    pub fn stages_variants(&self) -> bool {
        self.has_devices() && self.family.conventions().variants == family::Variants::Staged
    }
}

impl TargetFacts {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            macros: Vec::new(),
            leading_flags: Vec::new(),
            flags: Vec::new(),
            intrinsic_folders: Vec::new(),
            system_include_folders: Vec::new(),
        }
    }

    /// The user's arguments between those that are added to them: what this front end really gets.
    pub fn complete(&self, args: &CompilerArgs) -> Result<CompilerArgs> {
        let mut all = CompilerArgs::parse(args.family, &self.leading_flags, &args.working_folder)?;
        all.arguments.extend(args.arguments.iter().cloned());
        all.followed_by(&self.flags)
    }

    /// Where the compiler's own module file of this name lies, unless it is built in.
    pub fn intrinsic_file(&self, file: &str) -> Option<PathBuf> {
        self.intrinsic_folders
            .iter()
            .map(|folder| folder.join(file))
            .find(|path| path.is_file())
    }
}
