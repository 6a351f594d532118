//! Per-target modules in a build that CMake generates. The files in `package/` put fortmod's
//! commands into that build, and the modules here carry them out:
//!
//! 1. While CMake configures, `rules` decides how each directory is hooked.
//! 2. Once after each configuration, `prepare` finishes what CMake generated.
//! 3. `ninja` or `make` scans each source, and leaves a `ScanRecord` beside its object.
//! 4. `launch` compiles it as the record says.
//! 5. `install` adds the variants to what the project installs.

#![doc(hidden)]

pub mod cache;
mod command;
mod corrections;
pub mod install;
pub mod launch;
pub mod make;
pub mod ninja;
mod objects;
mod own_modules;
pub mod package;
pub mod prepare;
mod protocol;
mod record;
pub mod rules;
mod scan;
mod settings;
mod shell;
mod tree;
mod writers;

pub use command::HookedCommand;
pub use settings::load_options;
pub use tree::Tree;

/// The version of all that is stored in a CMake build folder.
const VERSION: u32 = 1;
