//! Rules for GNU Make.
//!
//! This crate is a part of `fortmod`, and its items are not an interface for other programs.
#![doc(hidden)]

pub mod fragment;
