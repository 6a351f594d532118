//! What the reader's stages keep from one line to the next.

use super::lines::Place;
use std::{path::Path, sync::Arc};

/// The statement fields of lines that are not joined yet.
#[derive(Default)]
pub struct Cards {
    pub text: Vec<u8>,
    /// Where each field ends in `text`, and how many columns it falls short of the margin.
    pub ends: Vec<(usize, usize)>,
}

/// What a header has done so far. Dropped once it does anything that cannot be replayed.
#[derive(Default)]
pub struct Recording {
    pub includes: Vec<Arc<Path>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IncludeKind {
    Line,
    Quoted,
    Angled,
    /// `#include_next`, which goes on from the folder where the includer was found.
    Next,
}

#[derive(Default)]
pub struct Inclusions {
    /// The includes that are being read, outermost first.
    pub open: Vec<Place>,
    pub count: usize,
    pub bytes: usize,
    pub used_search_path: bool,
    /// The files with `#pragma once`.
    pub read_once: Vec<usize>,
    /// The first step of `Search::angled` after the one that found the current file.
    pub next_step: usize,
    /// The innermost file that an `include` line named, or else the source.
    pub front_end_file: usize,
}

impl Inclusions {
    pub fn depth(&self) -> usize {
        self.open.len()
    }
}

/// A range of one file with no `;` and nothing for a preprocessor to do. Its ends are counted
/// back from the end of the file.
pub struct Quiet {
    pub from: usize,
    pub until: usize,
    /// Where the next byte is that ends the stretch even if no macro does.
    pub bound: usize,
}

impl Quiet {
    pub const UNKNOWN: Self = Self {
        from: usize::MAX,
        until: usize::MAX,
        bound: usize::MAX,
    };
}

/// What skimming has learnt about one file. Places are counted back from its end.
pub struct Skimmed {
    pub quiet: Quiet,
    /// The lines up to and including the one that starts here are left to the other stages.
    pub stopped_at: usize,
}

impl Skimmed {
    pub const NOTHING: Self = Self {
        quiet: Quiet::UNKNOWN,
        stopped_at: usize::MAX,
    };
}
