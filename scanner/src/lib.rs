//! What Fortran sources mean, and which module files they read and write on every target.
//!
//! Facts about the compiler arrive as data: nothing here starts a process.
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

pub mod depfile;
pub mod diagnostic;
pub mod digest;
pub mod environment;
pub mod files;
pub mod listings;
pub mod modules;
pub mod name;
pub mod paths;
pub mod quote;
pub mod source;
pub mod toolchain;
pub mod words;

pub use diagnostic::{Diagnostic, Faults, Location, Result};
pub use digest::Digest;
pub use index_vec::IndexVec;
pub use modules::{layout::Layout, options::Options};
pub use name::ModuleName;
pub use toolchain::{TargetFacts, Toolchain, args::CompilerArgs, family::Family, target::Target};
