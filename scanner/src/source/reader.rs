//! One scan of one source for one target: takes each line through the stages.

use super::{
    Exports, MissingInclude, Scanner, SourceScan, Statement,
    conditionals::Conditionals,
    expand::{Ending, Expander},
    files::Text,
    joiner::{Joiner, next_statement},
    lines::{Lines, Place, Words, skip_blanks},
    macros::Macros,
    options::Options,
    reader_state::{Cards, IncludeKind, Inclusions, Recording, Skimmed},
    selection::Selection,
    units::Units,
};
use crate::{
    Diagnostic, Location, Result,
    toolchain::dialect::{FileKind, Form, Preprocessor},
};
use memchr::memchr;
use std::{mem::take, path::Path, sync::Arc};

/// What a scan looked at that may differ between targets.
pub struct Consulted {
    pub macros: Vec<usize>,
    pub search_path: bool,
}

pub struct Reader<'s> {
    pub scanner: &'s Scanner,
    pub target: usize,
    pub options: &'s Options,
    pub kind: FileKind,
    /// Whether the preprocessor is part of the front end, as flang's is.
    pub is_integrated: bool,
    /// The margin of fixed form, which a directive may move.
    pub fixed_length: usize,
    /// The source, then its includes.
    pub files: Vec<Arc<Path>>,
    pub place: Place,
    /// What `#line` adds to `__LINE__`. Locations stay those of the file as it is.
    pub line_shift: u32,
    pub macros: Macros<'s>,
    pub expander: Expander,
    pub inclusions: Inclusions,
    pub recording: Option<Recording>,
    pub missing_includes: Vec<MissingInclude>,
    pub inactive_includes: Vec<String>,
    /// None for a compiler that has no `!DIR$ IF`.
    pub selection: Option<Selection>,
    pub has_directives: bool,
    is_one_line: bool,
    pub cards: Cards,
    pub joiner: Joiner,
    pub units: Units,
    pub records_exports: bool,
    /// Whether statements that cannot matter are skipped.
    pub skims: bool,
    statement: Vec<u8>,
    /// Where statements are collected, in place of being recognised.
    pub statements: Option<Vec<Statement>>,
}

impl<'s> Reader<'s> {
    pub fn new(scanner: &'s Scanner, target: usize, source: &Path) -> Self {
        let options = &scanner.targets[target];
        let kind = options.file_kind(source);
        let initial = kind.preprocessed.then_some((&scanner.macros, target));
        let mut macros = Macros::new(initial, Words::of(options.dialect.preprocessor));
        // In flang, the extension `.CUF` turns CUDA Fortran on without defining its macro.
        let is_integrated = options.dialect.preprocessor == Preprocessor::Integrated;
        if kind.preprocessed && (options.language.cuda || (kind.cuda && !is_integrated)) {
            macros.define(b"_CUDA 1");
        }
        Self {
            scanner,
            target,
            options,
            kind,
            is_integrated,
            fixed_length: options.language.fixed_length,
            files: vec![source.into()],
            place: Place::default(),
            line_shift: 0,
            macros,
            expander: Expander::new(options.dialect.preprocessor),
            inclusions: Inclusions::default(),
            recording: None,
            missing_includes: Vec::new(),
            inactive_includes: Vec::new(),
            selection: options.symbols.as_ref().map(Selection::new),
            has_directives: false,
            is_one_line: false,
            cards: Cards::default(),
            joiner: Joiner::new(options),
            units: Units::new(options.lists_module_uses),
            records_exports: false,
            skims: scanner.skims,
            statement: Vec::new(),
            statements: None,
        }
    }

    /// Preprocesses whatever the flags say, with the compiler's macros or with none.
    pub fn preprocessing(
        scanner: &'s Scanner,
        target: usize,
        source: &Path,
        has_macros: bool,
    ) -> Self {
        let mut reader = Self::new(scanner, target, source);
        reader.kind.preprocessed = true;
        let initial = has_macros.then_some((&scanner.macros, target));
        reader.macros = Macros::new(initial, reader.macros.words);
        reader
    }

    pub fn into_statements(mut self, text: &Text) -> Result<Vec<Statement>> {
        (self.statements, self.skims) = (Some(Vec::new()), false);
        self.read_source(text)?;
        Ok(self.statements.unwrap_or_default())
    }

    /// What each module and submodule exports, in the order of `SourceScan::provides`.
    pub fn into_exports(mut self, text: &Text) -> Result<Vec<Exports>> {
        (self.units, self.records_exports) = (Units::recording_exports(), true);
        self.read_source(text)?;
        Ok(self.units.into_exports())
    }

    pub fn read_source(&mut self, text: &Text) -> Result<()> {
        let has_separate_pass = self.kind.preprocessed && !self.expands_statements();
        self.is_one_line = text.ends_lines_with_return() && !has_separate_pass;
        self.read_file(text, self.kind.preprocessed)?;
        self.end_statement()
    }

    pub fn into_scan(self) -> (SourceScan, Consulted) {
        let scan = SourceScan {
            includes: self.files[1..]
                .iter()
                .map(|file| file.to_path_buf())
                .collect(),
            missing_includes: self.missing_includes,
            inactive_includes: self.inactive_includes,
            has_directives: self.has_directives,
            is_one_line: self.is_one_line,
            ..self.units.into_scan()
        };
        let consulted = Consulted {
            macros: self.macros.consulted,
            search_path: self.inclusions.used_search_path,
        };
        (scan, consulted)
    }

    /// Whether macros are expanded in joined statements, as opposed to lines.
    #[inline]
    pub fn expands_statements(&self) -> bool {
        self.is_integrated || (self.kind.preprocessed && self.has_fpp())
    }

    #[inline]
    pub fn has_fpp(&self) -> bool {
        self.options.dialect.preprocessor == Preprocessor::Fpp
    }

    pub fn location(&self, place: Place) -> Location {
        Location {
            path: self.files[place.file].clone(),
            line: place.line,
        }
    }

    /// Reads the file that `self.place` names.
    pub fn read_file(&mut self, text: &Text, preprocessed: bool) -> Result<()> {
        let separate_pass = preprocessed && !self.expands_statements();
        let bytes = text.bytes(separate_pass);
        let mut lines = Lines::new(&bytes);
        let mut conditionals = Conditionals::default();
        let mut skimmed = Skimmed::NOTHING;
        if text.mark_length > 0 && self.options.dialect.mark_takes_columns && !separate_pass {
            self.marked_line(text.mark_length, &mut lines)?;
        }
        loop {
            self.skim(
                &mut lines,
                &mut skimmed,
                conditionals.is_active(),
                separate_pass,
            )?;
            let Some(line) = lines.next() else {
                break;
            };
            self.place.line = lines.number;
            if separate_pass {
                self.preprocess_line(line, &mut lines, &mut conditionals)?;
            } else if preprocessed && self.has_fpp() {
                self.fpp_line(line, &mut lines, &mut conditionals)?;
            } else if !self.is_integrated {
                self.source_line(line, &mut lines)?;
            } else if let Some(directive) = self.indented_directive(line) {
                self.directive(directive, &mut lines, &mut conditionals)?;
            } else if conditionals.is_active() {
                self.source_line(line, &mut lines)?;
            } else {
                self.inactive_line(line);
            }
        }
        Ok(())
    }

    /// Takes a first line of which gfortran reads less, as it counts the byte order mark as columns.
    fn marked_line(&mut self, mark_length: usize, lines: &mut Lines) -> Result<()> {
        let margin = match self.kind.form {
            Form::Fixed => self.fixed_length,
            Form::Free => self.options.language.free_length,
        };
        let line = lines.next().unwrap_or_default();
        self.place.line = lines.number;
        let length = line.len().min(margin.saturating_sub(mark_length));
        self.source_line(&line[..length], lines)
    }

    /// Takes a line as the Fortran front end gets it.
    #[inline]
    pub fn source_line(&mut self, line: &[u8], lines: &mut Lines) -> Result<()> {
        if self.recording.is_some() {
            self.record_line(line);
        }
        // A front end skips the directives that no preprocessor took. Intel's does so in any column.
        let skipped = if self.has_fpp() && !self.joiner.in_constant() {
            self.indented_directive(line)
        } else {
            line.strip_prefix(b"#")
        };
        if let Some(directive) = skipped {
            self.note_directive(directive);
            return Ok(());
        } else if self.selection.is_some() && !self.select(line, lines)? {
            self.inactive_line(line);
            return Ok(());
        }
        match self.kind.form {
            Form::Fixed => self.fixed_line(line),
            Form::Free => self.free_line(line, lines),
        }
    }

    /// Whether the lines of one statement are worth joining.
    #[inline]
    pub fn wants(&mut self, text: &[u8]) -> bool {
        !self.skims
            || self.units.interest().wants(text, true)
            || (self.expands_statements() && self.macros.occur_in(text))
    }

    pub fn expand(&mut self, text: &[u8], in_condition: bool, out: &mut Vec<u8>) -> Result<Ending> {
        self.expander.line = self.place.line.wrapping_add(self.line_shift);
        self.expander.include_level = self.inclusions.depth();
        let file = &self.files[self.place.file];
        if !self
            .expander
            .file
            .as_ref()
            .is_some_and(|known| Arc::ptr_eq(known, file))
        {
            self.expander.file = Some(file.clone());
        }
        let expanded = (self.expander).expand(&mut self.macros, text, in_condition, out);
        expanded.map_err(|limit| {
            Diagnostic::fault(format!("macro expansion goes past the limit of {limit}"))
                .at(self.location(self.place), "")
                .help("look for macros that expand to each other, or to many copies of another")
        })
    }

    /// Expands what has been joined so far, with the macros as they are now. A call that is
    /// still open is left for later, and gives `None`. Otherwise says whether there was a macro.
    pub fn expand_joined(&mut self) -> Result<Option<bool>> {
        self.join_cards();
        let done = self.joiner.expanded;
        if !self.expands_statements() || !self.macros.occur_in(&self.joiner.text[done..]) {
            return Ok(Some(false));
        }
        let written = self.joiner.text.split_off(done);
        let mut text = take(&mut self.joiner.text);
        let is_open = self.expand(&written, false, &mut text)? == Ending::InArguments;
        if is_open {
            text.truncate(done);
            text.extend_from_slice(&written);
        } else {
            self.joiner.expanded = text.len();
        }
        self.joiner.text = text;
        Ok((!is_open).then_some(true))
    }

    /// Passes on the statements of the joined lines, whether or not they look complete.
    pub fn end_statement(&mut self) -> Result<()> {
        self.expand_joined()?;
        self.pass_on_joined()
    }

    pub fn pass_on_joined(&mut self) -> Result<()> {
        let may_include = self.joiner.expanded > 0 || self.options.language.include_statements;
        let (start, sentinel) = (self.joiner.start, self.joiner.sentinel);
        let text = self.joiner.take();
        if !self.skims || self.units.interest().wants(&text, true) || memchr(b';', &text).is_some()
        {
            self.pass_on(&text, start, sentinel, may_include)?;
        }
        self.joiner.recycle(text);
        Ok(())
    }

    fn pass_on(
        &mut self,
        mut text: &[u8],
        start: Place,
        sentinel: Option<&str>,
        may_include: bool,
    ) -> Result<()> {
        let blanks_removed = self.kind.form == Form::Fixed;
        let escapes = self.options.language.escaped_quotes;
        while !skip_blanks(text).is_empty() {
            text = next_statement(text, blanks_removed, escapes, &mut self.statement);
            if may_include && let Some(name) = self.include_line(&self.statement) {
                let place = std::mem::replace(&mut self.place, start);
                self.include(&name, IncludeKind::Line)?;
                self.place = place;
                self.end_statement()?;
                continue;
            }
            let path = &self.files[start.file];
            let at = || Location {
                path: path.clone(),
                line: start.line,
            };
            if self.statement.is_empty() {
                continue;
            } else if let Some(statements) = &mut self.statements {
                let words = String::from_utf8_lossy(&self.statement);
                let text = match sentinel {
                    Some(sentinel) => format!("!{sentinel} {words}"),
                    None => words.into_owned(),
                };
                statements.push(Statement {
                    at: at(),
                    text,
                    blanks_removed,
                });
            } else {
                self.units.take(&self.statement, &at);
            }
        }
        Ok(())
    }
}
