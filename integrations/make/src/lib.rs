//! GNU Make: `fortmod make` on an unedited Makefile, and the fragment of `scan --format make`.
//!
//! Each Make process of a build, recursive ones too, is started by `driver`:
//!
//! 1. In `reading`, Make reads the makefiles, with all their effects, and then waits.
//! 2. `survey` learns the targets and their compiles from a dry run on inert copies, or remembers them.
//! 3. `plan` scans the sources, and finds the prerequisites that the Makefile lacks.
//! 4. `rules` writes those into a makefile with which Make goes on. It also hands each recipe line to
//!    `steps`, which put the compile step before each Fortran compiler.
//! 5. Each compile notes in the `session` what it really read and wrote. Where the plan was wrong
//!    about that, Make is started again, for the recipes that have not run.
//!
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

mod answers;
pub mod arguments;
mod channel;
pub mod driver;
pub mod exec;
pub mod fragment;
mod hidden_makes;
mod history;
pub mod inspection;
pub mod lacking;
pub mod plan;
mod prelude;
mod program;
mod reading;
mod recipe;
mod restat;
mod rules;
mod scripts;
mod session;
mod shells;
pub mod signals;
mod stamps;
mod state;
pub mod steps;
pub mod survey;
mod text;
mod whole_build;
pub mod wrapper;

pub use recipe::is_compiler_output;
