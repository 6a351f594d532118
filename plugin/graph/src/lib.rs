//! The graph of a build, whoever schedules it.
//!
//! A door imports its compiles into a `BuildGraph`: with `by_scope` where the build says which library
//! sees which, and with `in_serial_order` for a Makefile. It exports the graph as its build tool's
//! rules, with a `CompilePlan` for each compile.
//!
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

mod build;
mod by_scope;
pub mod c_headers;
mod compile;
pub mod expectations;
pub mod file_digests;
mod graph;
pub mod module_use;
mod plan;
mod preprocessing;
pub mod scans;
mod scopes;
mod serial;

pub use build::{Imported, ResolvedBuild, ScannedBuild};
pub use compile::{Compile, Flags, Library};
pub use graph::{BuildGraph, CompileNode, Read};
pub use plan::CompilePlan;
pub use preprocessing::Preprocessing;
pub use serial::{Reach, SerialCompile};
