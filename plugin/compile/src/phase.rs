//! The two halves into which a compile can be split.

use fortmod_scanner::paths;
use std::path::{Path, PathBuf};

/// Which of a source's outputs a compile step is to make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Whole,
    /// The module files alone, so that their users need not wait for code generation.
    Modules,
    /// The object alone, after `Modules`.
    Object,
}

impl Phase {
    /// The file beside the object in which the step keeps what it read and wrote.
    pub fn record_path(self, object: &Path) -> PathBuf {
        paths::with_ending(
            object,
            if self == Self::Modules {
                ".modules.fortmod"
            } else {
                ".fortmod"
            },
        )
    }
}
