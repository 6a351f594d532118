//! The graph of a build, whoever schedules it.
//!
//! A door imports the build's compiles as they will run. `ScannedBuild` scans them, `BuildGraph` says
//! who provides what to whom, and `nodes` gives what a door exports: for each compile the files that
//! it writes and reads, and what the compile step is to expect.
//!
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

mod build;
mod compile;
pub mod file_digests;
pub mod nodes;
mod preprocessing;
pub mod scans;
mod scopes;

pub use build::{BuildGraph, Imported, ScannedBuild};
pub use compile::{Compile, Flags, Library};
pub use preprocessing::Preprocessing;
