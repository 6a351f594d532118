//! Readers for the module files that compilers write.

pub mod difference;
pub mod flang;
pub mod relevance;
