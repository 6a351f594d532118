//! A build as an importer finds it.

use fortmod_probe::Invocation;
use fortmod_scanner::Options;
use std::{path::PathBuf, sync::Arc};

/// One run of the compiler on one source. Paths are absolute.
pub struct Compile {
    pub source: PathBuf,
    pub object: PathBuf,
    pub flags: Arc<Flags>,
    /// Indexes the build's libraries. None if the build system does not say.
    pub library: Option<usize>,
}

/// What the commands of many sources have in common.
#[derive(PartialEq, Eq, Hash)]
pub struct Flags {
    /// Without inputs and outputs.
    pub invocation: Invocation,
    pub options: Options,
    /// Whether the build preprocesses a source whatever its name, as CMake does under Ninja.
    pub preprocesses_all: bool,
}

/// A library or a program.
pub struct Library {
    pub name: String,
    /// Where its compiles keep their own versions of their module files.
    pub kept_folder: PathBuf,
    /// The libraries whose modules it may use, the preferred one first.
    pub links: Vec<usize>,
}
