//! Module files: which ones a source writes, where they lie, who reads them, and what they hold.

pub mod bundle;
mod foreign;
pub mod graph;
pub mod imports;
pub mod layout;
pub mod lookup;
pub mod modfile;
pub mod options;
pub mod pairing;
pub mod prediction;
pub mod sexpr;
pub mod smod;
pub mod suffixes;
pub mod writer;
