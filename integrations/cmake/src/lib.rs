//! Per-target modules in a build that CMake generates. The files in `integrations/cmake` put
//! fortmod's commands into that build, and the modules here carry them out.

#![doc(hidden)]

pub mod cache;
mod claims;
pub mod install;
pub mod launch;
pub mod make;
pub mod ninja;
pub mod package;
pub mod prepare;
mod tree;
mod unit;

pub use tree::{Tree, load_options};

use fortmod_scanner::paths::with_ending as beside;

/// The version of all that is stored in a CMake build folder.
const VERSION: u32 = 1;
