//! `fortmod report`: where a build's time goes. It is a view of the build's graph.
//!
//! `times` gives each step its duration, `uses` what a module's change reaches, and `schedule` replays
//! the build. `text`, `html` and `trace` show the resulting `Report`.
//!
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

mod advice;
mod history;
pub mod html;
mod last_build;
mod report;
mod schedule;
mod steps;
pub mod text;
mod timeline;
mod times;
pub mod trace;
mod uses;

pub use report::Report;
