//! GNU Make: `fortmod make` on an unedited Makefile, and the fragment of `scan --format make`.
//!
//! Each Make process of a build, recursive ones too, is started by `driver`:
//!
//! 1. `survey` learns the targets and their compiles from a dry run, or remembers them.
//! 2. `plan` scans the sources, and finds the prerequisites that the Makefile lacks.
//! 3. `rules` writes those into a makefile that Make reads last. It also hands each recipe line to
//!    `steps`, which put the compile step before each Fortran compiler.
//! 4. Each compile notes in the `session` what it really read and wrote. Where the plan was wrong
//!    about that, Make is started again.
//!
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

pub mod arguments;
pub mod driver;
pub mod fragment;
mod history;
pub mod lacking;
pub mod module_use;
pub mod plan;
mod recipe;
mod rules;
mod session;
mod stamps;
mod state;
pub mod steps;
pub mod survey;
pub mod wrapper;

pub use recipe::is_compiler_output;
