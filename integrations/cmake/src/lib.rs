//! CMake as a door: its generated rules are imported, and fortmod's own take their place.
//!
//! 1. While CMake configures, the files in `package/` put the launcher on each target's compiles.
//! 2. After each generation, `import` reads the Ninja files or the Makefiles into a `Description`,
//!    and replaces CMake's Fortran scanning by the step `plan`.
//! 3. `plan` makes the build's graph, and exports it as dyndep files or makefiles, with a
//!    `CompilePlan` beside each object.
//! 4. `launch` compiles a source as its plan says.
//! 5. `install` adds the variants to what the project installs.
#![doc(hidden)]

pub mod cache;
mod command;
pub mod configuration;
pub mod description;
pub mod directory;
mod flag_word;
pub mod front;
pub mod import;
pub mod install;
pub mod launch;
mod make;
mod ninja;
pub mod package;
pub mod plan;
mod planned;
mod stage_inputs;
mod sweep;
mod tree;

pub use ninja::write_script as write_ninja_script;
pub use tree::{PlanFolder, Tree};
