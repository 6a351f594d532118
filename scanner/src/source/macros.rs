//! The macros in force: those that a source starts with, on every target, and its own.

mod definition;
mod summary;

pub use definition::{Definitions, Macro, SEAM, initial};

use super::{
    block::{Block, WIDTH},
    lines::{Words, skip_blanks},
};
use definition::Name;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use summary::Summary;

/// A longer word is taken for a macro without a look, which keeps the search linear.
const MAX_NAME: usize = 256;

/// A source that has defined more than this many bytes no longer shares headers with others.
const MAX_HISTORY: usize = 4096;

/// One name's initial definition on each target.
struct Row {
    by_target: Vec<Option<Arc<Macro>>>,
    differs: bool,
}

pub struct MacroTable {
    rows: Vec<Row>,
    index: FxHashMap<Name, usize>,
    summary: Summary,
}

impl MacroTable {
    pub fn new(targets: &[Definitions]) -> Self {
        let mut table = Self {
            rows: Vec::new(),
            index: FxHashMap::default(),
            summary: Summary::EMPTY,
        };
        for name in targets.iter().flat_map(Definitions::keys) {
            if !table.index.contains_key(name) {
                let by_target: Vec<_> = targets.iter().map(|t| t.get(name).cloned()).collect();
                let differs = by_target.iter().any(|other| *other != by_target[0]);
                table.index.insert(name.clone(), table.rows.len());
                for definition in by_target.iter().flatten() {
                    table.summary.insert(name, definition);
                }
                table.rows.push(Row { by_target, differs });
            }
        }
        table
    }

    pub fn agree(&self, a: usize, b: usize, consulted: &[usize]) -> bool {
        let mut rows = consulted.iter().map(|&row| &self.rows[row].by_target);
        rows.all(|by_target| by_target[a] == by_target[b])
    }
}

/// Definitions that scans share, on top of the initial ones.
pub struct Layer {
    definitions: FxHashMap<Name, Option<Arc<Macro>>>,
    summary: Summary,
}

/// The macros in force at one point of one scan.
pub struct Macros<'s> {
    initial: Option<(&'s MacroTable, usize)>,
    shared: Option<Arc<Layer>>,
    /// The directives that led from `shared` to `own`. `None` if they are not all known.
    history: Option<Vec<u8>>,
    /// `None` after `#undef`.
    own: FxHashMap<Name, Option<Arc<Macro>>>,
    /// What `#pragma push_macro` saved.
    saved: Vec<(Name, Option<Arc<Macro>>)>,
    pub words: Words,
    summary: Summary,
    /// The rows of the table that were looked at and that differ between targets.
    pub consulted: Vec<usize>,
}

impl<'s> Macros<'s> {
    /// `initial` is a table and the index of a target.
    pub fn new(initial: Option<(&'s MacroTable, usize)>, words: Words) -> Self {
        Self {
            initial,
            words,
            shared: None,
            history: Some(Vec::new()),
            saved: Vec::new(),
            own: FxHashMap::default(),
            summary: initial.map_or(Summary::EMPTY, |(table, _)| table.summary.clone()),
            consulted: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.initial.is_none() && self.own.is_empty() && self.shared.is_none()
    }

    /// A key for the header cache: if it is equal for two scans of one target, so are their macros.
    pub fn identity(&self) -> Option<(usize, Vec<u8>)> {
        let shared = self
            .shared
            .as_ref()
            .map_or(0, |layer| Arc::as_ptr(layer).addr());
        Some((shared, self.history.clone()?))
    }

    fn remember(&mut self, sign: u8, text: &[u8]) {
        self.history.take_if(|history| history.len() > MAX_HISTORY);
        if let Some(history) = &mut self.history {
            history.push(sign);
            history.extend_from_slice(text);
            history.push(b'\n');
        }
    }

    /// The current definitions, for other scans to `adopt`.
    pub fn freeze(&self) -> Arc<Layer> {
        let mut definitions = self
            .shared
            .as_ref()
            .map(|layer| layer.definitions.clone())
            .unwrap_or_default();
        definitions.extend(self.own.clone());
        Arc::new(Layer {
            definitions,
            summary: self.summary.clone(),
        })
    }

    /// Takes on the macros of another scan that was in the same state, and what that consulted.
    pub fn adopt(&mut self, layer: Arc<Layer>, consulted: &[usize]) {
        self.summary = layer.summary.clone();
        (self.shared, self.history) = (Some(layer), Some(Vec::new()));
        self.own.clear();
        self.consulted.extend_from_slice(consulted);
    }

    /// `text` is what follows `#define`.
    pub fn define(&mut self, text: &[u8]) {
        if let Some((name, definition)) = Macro::parse(text, self.words) {
            self.remember(b'+', text);
            self.summary.insert(name, &definition);
            self.own.insert(name.into(), Some(Arc::new(definition)));
        }
    }

    pub fn undefine(&mut self, name: &[u8]) {
        self.remember(b'-', name);
        self.own.insert(name.into(), None);
    }

    pub fn save(&mut self, name: &[u8]) {
        let definition = self.get(name).cloned();
        self.history = None;
        self.saved.push((name.into(), definition));
    }

    pub fn restore(&mut self, name: &[u8]) {
        if let Some(index) = self.saved.iter().rposition(|(saved, _)| **saved == *name) {
            let (name, definition) = self.saved.remove(index);
            self.own.insert(name, definition);
        }
    }

    #[inline]
    pub fn get(&mut self, name: &[u8]) -> Option<&Arc<Macro>> {
        if !self.summary.may_hold(name) {
            return None;
        } else if let Some(own) = self.own.get(name) {
            return own.as_ref();
        } else if let Some(shared) = self
            .shared
            .as_ref()
            .and_then(|layer| layer.definitions.get(name))
        {
            return shared.as_ref();
        }
        let (table, target) = self.initial?;
        let index = *table.index.get(name)?;
        if table.rows[index].differs && !self.consulted.contains(&index) {
            self.consulted.push(index);
        }
        table.rows[index].by_target[target].as_ref()
    }

    /// Whether `text` starts with a macro whose expansion may start with `!`.
    pub fn may_start_comment(&mut self, text: &[u8]) -> bool {
        let words = self.words;
        let Some(definition) = self.get(words.split(text).0).cloned() else {
            return false;
        };
        let (first, rest) = words.split(&definition.body);
        let is_parameter = definition
            .parameters
            .iter()
            .flatten()
            .any(|name| **name == *first);
        first.is_empty()
            || is_parameter
            || skip_blanks(rest).starts_with(b"##")
            || self.get(first).is_some()
    }

    /// What holds of all macros that have been defined, on any target.
    pub fn kinds(&self) -> &Summary {
        &self.summary
    }

    /// Whether a macro may start within the first `length` bytes of `text`.
    #[inline]
    pub fn starts_within(&mut self, text: &[u8], length: usize) -> bool {
        (0..length).any(|at| {
            self.summary.first_bytes.contains(text[at])
                && (at == 0 || !self.words.starts(text[at - 1]))
                && self.get(self.words.split(&text[at..]).0).is_some()
        })
    }

    pub fn occur_in(&mut self, text: &[u8]) -> bool {
        self.first_in(text).is_some()
    }

    /// Where the first macro may stand, quoted or not. A letter after a digit counts as a start.
    pub fn first_in(&mut self, text: &[u8]) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        for offset in (0..text.len()).step_by(WIDTH) {
            let block = Block::load(&text[offset..]);
            let may_start = if self.summary.all_start_with_capital {
                block.capitals()
            } else {
                u64::MAX
            };
            if may_start == 0 {
                continue;
            }
            let follows_letter = text[..offset]
                .last()
                .is_some_and(|&byte| self.words.starts(byte));
            let letters = self.words.letters(&block);
            let words = letters | block.digits();
            let mut starts = may_start & letters & !(letters << 1 | u64::from(follows_letter));
            while starts != 0 {
                let bit = starts.trailing_zeros() as usize;
                let rest = &text[offset + bit..];
                let name = match (words >> bit).trailing_ones() as usize {
                    length if bit + length < WIDTH => &rest[..length],
                    _ => self.words.split(&rest[..rest.len().min(MAX_NAME)]).0,
                };
                if name.len() == MAX_NAME
                    || (self.summary.may_hold(name) && self.get(name).is_some())
                {
                    return Some(offset + bit);
                }
                starts &= starts - 1;
            }
        }
        None
    }
}
