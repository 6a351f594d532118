//! A project, from fortmod.toml or a bare folder, as a list of steps; and its checks and reports.
//!
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

pub mod check;
pub mod config;
pub mod discover;
pub mod explain;
pub mod init;
pub mod install;
pub mod ledger;
pub mod packages;
pub mod project;
pub mod report;
pub mod settings;
pub mod steps;
pub mod testing;
