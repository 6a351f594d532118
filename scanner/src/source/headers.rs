//! Remembers what a header of nothing but directives did, as most sources include the same ones.

use super::{
    files::Included, lines::skip_blanks, macros::Layer, options::Step, reader::Reader,
    reader_state::Recording, skim::is_plain,
};
use crate::{
    Result,
    toolchain::dialect::{FileKind, Form},
};
use rustc_hash::FxHashMap;
use std::{
    mem::take,
    path::Path,
    sync::{Arc, PoisonError, RwLock},
};

/// Bounds the memory where every source defines something of its own before the header.
const MAX_ENTRIES: usize = 256;

/// All that the reading of a header depends on.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    path: Arc<Path>,
    target: usize,
    kind: FileKind,
    next_step: usize,
    macros: (usize, Vec<u8>),
}

struct Effect {
    macros: Arc<Layer>,
    consulted: Vec<usize>,
    used_search_path: bool,
    includes: Vec<Arc<Path>>,
}

/// `None` marks a header that does more than change macros.
#[derive(Default)]
pub struct HeaderCache(RwLock<FxHashMap<Key, Option<Arc<Effect>>>>);

impl Reader<'_> {
    /// Reads a file that `#include` names, which `self.place` is already in.
    pub fn read_header(&mut self, file: &Included) -> Result<()> {
        let may_share = self.skims
            && self.inclusions.depth() == 1
            && self.inclusions.read_once.is_empty()
            && !self.options.search.quoted.contains(&Step::Source);
        let Some(macros) = self.macros.identity().filter(|_| may_share) else {
            return self.read_file(&file.text, true);
        };
        let key = Key {
            path: file.path.clone(),
            target: self.target,
            kind: self.kind,
            next_step: self.inclusions.next_step,
            macros,
        };
        let cache = &self.scanner.headers.0;
        let known = cache.read().unwrap_or_else(PoisonError::into_inner);
        let (entry, is_full) = (known.get(&key).cloned(), known.len() >= MAX_ENTRIES);
        drop(known);
        let entry = match entry {
            Some(None) => return self.read_file(&file.text, true),
            None if is_full => return self.read_file(&file.text, true),
            Some(effect) => effect,
            None => {
                let effect = self.record(file)?.map(Arc::new);
                let mut known = cache.write().unwrap_or_else(PoisonError::into_inner);
                known.entry(key).or_insert(effect).clone()
            }
        };
        if let Some(effect) = entry {
            self.macros.adopt(effect.macros.clone(), &effect.consulted);
            self.inclusions.used_search_path |= effect.used_search_path;
            for path in &effect.includes {
                self.file_index(path);
            }
        }
        Ok(())
    }

    fn record(&mut self, file: &Included) -> Result<Option<Effect>> {
        let consulted_before = take(&mut self.macros.consulted);
        let searched_before = take(&mut self.inclusions.used_search_path);
        let counter = self.expander.counter;
        self.recording = Some(Recording::default());
        self.read_file(&file.text, true)?;
        let consulted = self.macros.consulted.clone();
        self.macros.consulted.extend(consulted_before);
        let used_search_path = self.inclusions.used_search_path;
        self.inclusions.used_search_path |= searched_before;
        let recording = self
            .recording
            .take()
            .filter(|_| counter == self.expander.counter);
        Ok(recording.map(|Recording { includes }| Effect {
            macros: self.macros.freeze(),
            consulted,
            used_search_path,
            includes,
        }))
    }

    /// Ends the recording unless the line is blank or a plain comment.
    pub fn record_line(&mut self, line: &[u8]) {
        let is_comment = match (line, skip_blanks(line)) {
            (_, []) => true,
            ([b'c' | b'C' | b'*' | b'!', comment @ ..], _) if self.kind.form == Form::Fixed => {
                is_plain(comment)
            }
            (_, [b'!', comment @ ..]) => self.kind.form == Form::Free && is_plain(comment),
            _ => false,
        };
        if !is_comment {
            self.recording = None;
        }
    }
}
