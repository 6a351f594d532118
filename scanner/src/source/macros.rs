//! Macro definitions: those that a source starts with, on every target, and its own.

use super::{
    block::{Block, WIDTH},
    lines::{Words, is_blank, skip_blanks, split_while},
    options::Options,
};
use crate::{CompilerArgs, TargetFacts, toolchain::dialect::Preprocessor};
use rustc_hash::FxHashMap;
use std::{collections::BTreeMap, sync::Arc};

/// Stands where a traditional preprocessor removed a comment: it ends a name, and is not output.
pub const SEAM: u8 = 0;

/// A longer word is taken for a macro without a look, which keeps the search linear.
const MAX_NAME: usize = 256;

const MAX_HISTORY: usize = 4096;

pub type Name = Box<[u8]>;

#[derive(Debug, PartialEq, Eq)]
pub struct Macro {
    /// `None` for an object-like macro. That for `...` is `__VA_ARGS__`.
    pub parameters: Option<Vec<Name>>,
    pub is_variadic: bool,
    pub body: Box<[u8]>,
}

impl Macro {
    /// Reads the text after `#define`.
    pub fn parse(text: &[u8], words: Words) -> Option<(&[u8], Self)> {
        let is_space = |byte| is_blank(byte) || byte == SEAM;
        let (name, mut rest) = words.split(split_while(text, is_space).1);
        if !words.starts(*name.first()?) {
            return None;
        }
        let (mut parameters, mut is_variadic) = (None, false);
        if let Some(list) = rest.strip_prefix(b"(") {
            let (list, after) = split_while(list, |byte| byte != b')');
            rest = after.get(1..)?;
            let mut names = Vec::new();
            for parameter in list.split(|&byte| byte == b',') {
                let (name, dots) = words.split(split_while(parameter, is_space).1);
                is_variadic = skip_blanks(dots).starts_with(b"...");
                if !name.is_empty() {
                    names.push(name.into());
                } else if is_variadic {
                    names.push(b"__VA_ARGS__"[..].into());
                }
            }
            parameters = Some(names);
        }
        let body = split_while(rest, is_space).1;
        let end = body.iter().rposition(|&byte| !is_space(byte));
        let definition = Self {
            parameters,
            is_variadic,
            body: body[..end.map_or(0, |last| last + 1)].into(),
        };
        Some((name, definition))
    }
}

pub type Definitions = BTreeMap<Name, Arc<Macro>>;

/// The predefined macros, changed by `-D` and `-U`.
pub fn initial(options: &Options, facts: &TargetFacts, args: &CompilerArgs) -> Definitions {
    let mut definitions = Definitions::new();
    let define = |definitions: &mut Definitions, text: &str| {
        if let Some((name, definition)) =
            Macro::parse(text.as_bytes(), Words::of(options.dialect.preprocessor))
        {
            // In flang the first definition on the command line wins.
            if options.dialect.preprocessor != Preprocessor::Integrated
                || !definitions.contains_key(name)
            {
                definitions.insert(name.into(), Arc::new(definition));
            }
        }
    };
    for (since, text) in options.dialect.unlisted_macros {
        if options.language.version >= *since {
            define(&mut definitions, text);
        }
    }
    for text in &facts.macros {
        define(&mut definitions, text);
    }
    let by_flag = [
        options
            .dialect
            .openmp_macro
            .filter(|_| options.language.openmp()),
        options
            .dialect
            .openacc_macro
            .filter(|_| options.language.openacc),
    ];
    for text in by_flag.into_iter().flatten() {
        define(&mut definitions, text);
    }
    let again = args
        .arguments
        .iter()
        .filter(|argument| argument.option == "-U");
    let again = again.filter(|_| options.language.undefine_flag_wins);
    for argument in args.arguments.iter().chain(again) {
        let value = argument
            .value
            .as_deref()
            .map(|value| value.to_string_lossy());
        match (argument.option.as_str(), value.as_deref()) {
            ("-D", Some(value)) => {
                let (name, body) = value.split_once('=').unwrap_or((value, "1"));
                define(&mut definitions, &format!("{name} {body}"));
            }
            ("-U", Some(name)) => drop(definitions.remove(name.as_bytes())),
            _ => {}
        }
    }
    definitions
}

/// Rules out most names without hashing them: per first byte, a bit for each length.
#[derive(Clone)]
struct NameFilter([u32; 64]);

impl NameFilter {
    const EMPTY: Self = Self([0; 64]);

    fn insert(&mut self, name: &[u8]) {
        self.0[name[0] as usize % 64] |= 1 << (name.len() % 32);
    }

    #[inline]
    fn may_hold(&self, name: &[u8]) -> bool {
        let lengths = name.first().map_or(0, |&first| self.0[first as usize % 64]);
        lengths & 1 << (name.len() % 32) != 0
    }
}

/// One name's initial definition on each target.
struct Row {
    by_target: Vec<Option<Arc<Macro>>>,
    differs: bool,
}

pub struct MacroTable {
    rows: Vec<Row>,
    index: FxHashMap<Name, usize>,
    filter: NameFilter,
}

impl MacroTable {
    pub fn new(targets: &[Definitions]) -> Self {
        let mut table = Self {
            rows: Vec::new(),
            index: FxHashMap::default(),
            filter: NameFilter::EMPTY,
        };
        for name in targets.iter().flat_map(Definitions::keys) {
            if !table.index.contains_key(name) {
                let by_target: Vec<_> = targets.iter().map(|t| t.get(name).cloned()).collect();
                let differs = by_target.iter().any(|other| *other != by_target[0]);
                table.index.insert(name.clone(), table.rows.len());
                table.filter.insert(name);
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
    filter: NameFilter,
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
    filter: NameFilter,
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
            filter: initial.map_or(NameFilter::EMPTY, |(table, _)| table.filter.clone()),
            consulted: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.initial.is_none() && self.own.is_empty() && self.shared.is_none()
    }

    /// Equal for two scans of one target only if their macros are.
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

    pub fn freeze(&self) -> Arc<Layer> {
        let mut definitions = self
            .shared
            .as_ref()
            .map(|layer| layer.definitions.clone())
            .unwrap_or_default();
        definitions.extend(self.own.clone());
        Arc::new(Layer {
            definitions,
            filter: self.filter.clone(),
        })
    }

    /// Takes on the macros of another scan that was in the same state, and what that consulted.
    pub fn adopt(&mut self, layer: Arc<Layer>, consulted: &[usize]) {
        self.filter = layer.filter.clone();
        (self.shared, self.history) = (Some(layer), Some(Vec::new()));
        self.own.clear();
        self.consulted.extend_from_slice(consulted);
    }

    /// `text` is what follows `#define`.
    pub fn define(&mut self, text: &[u8]) {
        if let Some((name, definition)) = Macro::parse(text, self.words) {
            self.remember(b'+', text);
            self.filter.insert(name);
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
        if !self.filter.may_hold(name) {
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

    pub fn occur_in(&mut self, text: &[u8]) -> bool {
        self.first_in(text).is_some()
    }

    /// Where the first macro may stand, quoted or not. A letter after a digit counts as a start.
    pub fn first_in(&mut self, text: &[u8]) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        let mut follows_letter = 0;
        for offset in (0..text.len()).step_by(WIDTH) {
            let block = Block::load(&text[offset..]);
            let letters = self.words.letters(&block);
            let words = letters | block.digits();
            let mut starts = letters & !(letters << 1 | follows_letter);
            follows_letter = letters >> (WIDTH - 1);
            while starts != 0 {
                let bit = starts.trailing_zeros() as usize;
                let rest = &text[offset + bit..];
                let name = match (words >> bit).trailing_ones() as usize {
                    length if bit + length < WIDTH => &rest[..length],
                    _ => self.words.split(&rest[..rest.len().min(MAX_NAME)]).0,
                };
                if name.len() == MAX_NAME || self.get(name).is_some() {
                    return Some(offset + bit);
                }
                starts &= starts - 1;
            }
        }
        None
    }
}
