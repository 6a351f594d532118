//! Reads a compiler's command line, and asks the compiler what it does with it.
//!
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

pub mod call;
mod compiler;
mod identity;
mod invocation;
pub mod jobs;
mod listing;
mod memory;
mod probe;
pub mod process;
mod relevant;
pub mod runtime;
pub mod shell;

pub use compiler::Compiler;
pub use invocation::{Invocation, unknown_offload_warning};
pub use memory::Slot;
