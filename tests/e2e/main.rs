//! End-to-end tests: the real binary, with real compilers, Ninja, CMake and Make.

mod audit;
mod cache;
mod cargo;
mod check;
mod cmake;
mod compilers;
mod configuration;
mod faults;
mod incremental;
mod init;
mod install;
mod launcher;
mod layouts;
mod make;
mod manual;
mod matrix;
mod meson;
mod modules_first;
mod newer_flang;
mod offload;
mod ownership;
mod privacy;
mod programs;
mod projects;
mod prune;
mod random_edits;
mod real_edits;
mod regeneration;
#[cfg(feature = "remote")]
mod remote;
mod report;
mod scan;
mod shortcuts;
mod space;
mod stored;
mod watch;
