//! Macro expansion, traditional and standard.

mod substitute;

use super::{
    lines::{is_blank, skip_blanks},
    macros::{Macro, Macros, SEAM},
    quotes::Quotes,
};
use crate::toolchain::dialect::Preprocessor;
use std::{ops::Range, sync::Arc};

const MAX_DEPTH: usize = 1000;
const MAX_ARGUMENT_DEPTH: usize = 200;
const MAX_LINE_MIB: usize = 16;
const MAX_SOURCE_MIB: usize = 256;
/// Each replacement counts as this many bytes more, so that empty ones are limited too.
const REPLACEMENT_COST: usize = 32;
/// GCC lets a traditional function-like macro call itself this deep, as in `F(F(x))`.
const TRADITIONAL_RECURSION: usize = 20;

/// The limit that an expansion went past, in words.
pub type Exceeded = String;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// The text ends with the name of a function-like macro.
    BeforeArguments,
    InArguments,
}

/// Text that is still to be scanned: the input, or a replacement.
struct Frame {
    start: usize,
    unread: Range<usize>,
    replaces: Option<Arc<Macro>>,
}

pub struct Expander {
    preprocessor: Preprocessor,
    /// The text of all frames, one after the other.
    arena: Vec<u8>,
    frames: Vec<Frame>,
    argument_depth: usize,
    line_cost: usize,
    source_cost: usize,
    pub counter: u32,
    in_condition: bool,
    pub line: u32,
    pub include_level: usize,
    pub file: Option<Arc<std::path::Path>>,
}

impl Expander {
    pub fn new(preprocessor: Preprocessor) -> Self {
        Self {
            preprocessor,
            arena: Vec::new(),
            frames: Vec::new(),
            argument_depth: 0,
            line_cost: 0,
            source_cost: 0,
            counter: 0,
            in_condition: false,
            line: 0,
            include_level: 0,
            file: None,
        }
    }

    /// Appends the expansion of `text` to `out`. In a condition, `defined X` becomes 0 or 1.
    pub fn expand(
        &mut self,
        macros: &mut Macros,
        text: &[u8],
        in_condition: bool,
        out: &mut Vec<u8>,
    ) -> Result<Ending, Exceeded> {
        self.line_cost = 0;
        self.in_condition = in_condition;
        self.scan(macros, text, out)
    }

    fn is_traditional(&self) -> bool {
        self.preprocessor == Preprocessor::Traditional
    }

    fn charge(&mut self, bytes: usize) -> Result<(), Exceeded> {
        self.line_cost += bytes;
        self.source_cost += bytes;
        if self.line_cost > MAX_LINE_MIB << 20 {
            Err(format!("{MAX_LINE_MIB} MiB for one line"))
        } else if self.source_cost > MAX_SOURCE_MIB << 20 {
            Err(format!("{MAX_SOURCE_MIB} MiB for one source"))
        } else {
            Ok(())
        }
    }

    fn push(&mut self, text: &[u8], replaces: Option<Arc<Macro>>) -> Result<(), Exceeded> {
        self.charge(text.len() + REPLACEMENT_COST + self.frames.len())?;
        if self.frames.len() > MAX_DEPTH {
            return Err(format!("{MAX_DEPTH} nested macros"));
        }
        let start = self.arena.len();
        self.arena.extend_from_slice(text);
        self.frames.push(Frame {
            start,
            unread: start..self.arena.len(),
            replaces,
        });
        Ok(())
    }

    /// The unread text of the innermost frame that has any, among those from `floor` up.
    fn unread(&mut self, floor: usize) -> Option<Range<usize>> {
        while let Some(frame) = self.frames[floor..].last() {
            if !frame.unread.is_empty() {
                return Some(frame.unread.clone());
            }
            self.arena.truncate(frame.start);
            self.frames.pop();
        }
        None
    }

    fn advance(&mut self, bytes: usize) {
        if let Some(frame) = self.frames.last_mut() {
            frame.unread.start += bytes;
        }
    }

    fn next_byte(&mut self, floor: usize) -> Option<u8> {
        let unread = self.unread(floor)?;
        self.advance(1);
        Some(self.arena[unread.start])
    }

    fn scan(
        &mut self,
        macros: &mut Macros,
        text: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<Ending, Exceeded> {
        let floor = self.frames.len();
        self.push(text, None)?;
        let mut quotes = Quotes::new(self.preprocessor);
        let mut ending = Ending::Complete;
        while let Some(unread) = self.unread(floor) {
            let text = &self.arena[unread];
            let (plain, rest) = text.split_at(quotes.before_word(text));
            out.reserve(text.len());
            out.extend(plain.iter().filter(|&&byte| byte != SEAM));
            let word = macros.words.split(rest).0;
            let start = out.len();
            out.extend_from_slice(word);
            self.advance(plain.len() + word.len());
            if self.in_condition && out[start..].eq_ignore_ascii_case(b"defined") {
                out.truncate(start);
                self.answer_defined(macros, floor, out);
            } else if let Some(definition) = macros.get(&out[start..]).cloned() {
                ending = self.replace(macros, definition, floor, start, out)?;
            }
        }
        Ok(ending)
    }

    fn answer_defined(&mut self, macros: &mut Macros, floor: usize, out: &mut Vec<u8>) {
        let Some(unread) = self.unread(floor) else {
            return;
        };
        let text = skip_blanks(&self.arena[unread.clone()]);
        let inside = text.strip_prefix(b"(").map(skip_blanks);
        let (name, mut rest) = macros.words.split(inside.unwrap_or(text));
        if inside.is_some() {
            rest = skip_blanks(rest).strip_prefix(b")").unwrap_or(rest);
        }
        let is_defined = macros.get(name).is_some();
        out.extend_from_slice(if is_defined { b" 1 " } else { b" 0 " });
        self.advance(unread.len() - rest.len());
    }

    /// Replaces the macro whose name is `out[start..]`, or leaves it where it is not called.
    fn replace(
        &mut self,
        macros: &mut Macros,
        definition: Arc<Macro>,
        floor: usize,
        start: usize,
        out: &mut Vec<u8>,
    ) -> Result<Ending, Exceeded> {
        if self.write_dynamic(&definition, start, out) || self.is_recursive(&definition) {
            return Ok(Ending::Complete);
        }
        let mut arguments = Vec::new();
        if let Some(parameters) = &definition.parameters {
            let ending = self.read_arguments(floor, out, &mut arguments);
            let is_empty_list = matches!(&arguments[..], [only] if only.is_empty());
            if is_empty_list && parameters.is_empty() {
                arguments.clear();
            } else if definition.is_variadic && ending == Ending::Complete {
                gather_variadic(&mut arguments, parameters.len());
            }
            let is_called = out.last() == Some(&b')');
            if ending != Ending::Complete || !is_called || arguments.len() != parameters.len() {
                return Ok(ending);
            }
        }
        if definition.parameters.is_none()
            && !definition
                .body
                .iter()
                .any(|byte| matches!(*byte, b'#' | SEAM))
        {
            out.truncate(start);
            self.push(&definition.body, Some(definition.clone()))?;
            return Ok(Ending::Complete);
        }
        let call = out.split_off(start);
        let arguments: Vec<&[u8]> = (arguments.into_iter())
            .map(|range| &call[range.start - start..range.end - start])
            .collect();
        let mut replacement = Vec::with_capacity(definition.body.len());
        self.substitute(
            macros,
            &definition,
            &definition.body,
            &arguments,
            &mut replacement,
        )?;
        self.push(&replacement, Some(definition))?;
        Ok(Ending::Complete)
    }

    /// Macros such as `__LINE__` are defined as themselves.
    fn write_dynamic(&mut self, definition: &Macro, start: usize, out: &mut Vec<u8>) -> bool {
        if *definition.body != out[start..] {
            return false;
        }
        let value = match (&out[start..], &self.file) {
            (b"__LINE__", _) => self.line.to_string(),
            (b"__INCLUDE_LEVEL__", _) => self.include_level.to_string(),
            (b"__FILE__", Some(file)) => format!("\"{}\"", file.display()),
            (b"__COUNTER__", _) => {
                self.counter += 1;
                (self.counter - 1).to_string()
            }
            _ => return false,
        };
        out.truncate(start);
        out.extend_from_slice(value.as_bytes());
        true
    }

    fn is_recursive(&self, definition: &Arc<Macro>) -> bool {
        let is_this = |f: &Frame| {
            f.replaces
                .as_ref()
                .is_some_and(|m| Arc::ptr_eq(m, definition))
        };
        let may_nest = self.is_traditional() && definition.parameters.is_some();
        let allowed = if may_nest { TRADITIONAL_RECURSION } else { 0 };
        let outermost = self.frames.iter().position(is_this);
        outermost.is_some_and(|at| self.frames.len() - at > allowed)
    }

    /// Moves an argument list, if one follows, to `out`, and notes where the arguments lie there.
    fn read_arguments(
        &mut self,
        floor: usize,
        out: &mut Vec<u8>,
        arguments: &mut Vec<Range<usize>>,
    ) -> Ending {
        loop {
            match self.unread(floor).map(|unread| self.arena[unread.start]) {
                None => return Ending::BeforeArguments,
                Some(b'(') => break,
                Some(SEAM) => {}
                Some(byte) if is_blank(byte) => out.push(byte),
                Some(_) => return Ending::Complete,
            }
            self.advance(1);
        }
        let mut quotes = Quotes::new(self.preprocessor);
        let (mut depth, mut start) = (0, out.len() + 1);
        while let Some(byte) = self.next_byte(floor) {
            if byte == SEAM {
                continue;
            }
            out.push(byte);
            match byte {
                _ if quotes.step(byte) => {}
                b'(' => depth += 1,
                b',' | b')' if depth == 1 => {
                    arguments.push(start..out.len() - 1);
                    start = out.len();
                    if byte == b')' {
                        return Ending::Complete;
                    }
                }
                b')' => depth -= 1,
                _ => {}
            }
        }
        Ending::InArguments
    }
}

/// Makes one argument of all that `...` takes, which is the last of `count` parameters.
fn gather_variadic(arguments: &mut Vec<Range<usize>>, count: usize) {
    let Some(end) = arguments.last().map(|last| last.end) else {
        return;
    };
    if arguments.len() + 1 == count {
        arguments.push(end..end);
    } else if arguments.len() > count {
        arguments.truncate(count);
        arguments[count - 1].end = end;
    }
}
