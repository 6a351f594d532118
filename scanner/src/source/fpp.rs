//! Intel's fpp, as far as it works line by line. It knows Fortran's comments and continuations,
//! so its macros are expanded later, in the joined statement.

use super::{
    conditionals::Conditionals, fixed_form::Card, lines::Lines, quotes::Quotes, reader::Reader,
};
use crate::{
    Result,
    toolchain::dialect::{Form, Preprocessor},
};
use memchr::memmem;
use std::borrow::Cow;

/// What a `!` outside quotes does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bang {
    /// It starts a comment that the front end gets as it is.
    KeepsRest,
    DropsRest,
    IsOperator,
}

/// How one line is searched for C comments.
struct Reading {
    bang: Bang,
    quotes: Quotes,
    /// No comment starts outside these columns of the first line.
    columns: std::ops::Range<usize>,
    backslash_joins: bool,
}

impl Reader<'_> {
    pub fn fpp_line(
        &mut self,
        line: &[u8],
        lines: &mut Lines,
        conditionals: &mut Conditionals,
    ) -> Result<()> {
        if let Some(directive) = self.indented_directive(line) {
            return self.directive(directive, lines, conditionals);
        }
        let is_comment =
            self.kind.form == Form::Fixed && matches!(line, [b'c' | b'C' | b'*' | b'!', ..]);
        let line = if is_comment || !has_c_syntax(line) {
            line.into()
        } else {
            let reading = self.code_reading(line, conditionals.is_active());
            Cow::Owned(reading.without_c_comments(line, lines))
        };
        if conditionals.is_active() {
            return self.source_line(&line, lines);
        }
        self.inactive_line(&line);
        Ok(())
    }

    fn code_reading(&mut self, line: &[u8], is_active: bool) -> Reading {
        let is_free = self.kind.form == Form::Free;
        let is_continuation = if is_free {
            self.joiner.is_continued
        } else {
            Card::read(line, 0).is_some_and(|card| card.is_continuation)
        };
        let mut quotes = Quotes::new(Preprocessor::Fpp);
        if is_continuation && is_active {
            self.join_cards();
            if let Some(quote) = self.joiner.open_quote() {
                quotes.step(quote);
            }
        }
        // Any sign can mark a continuation in column 6, but `/*` starts a comment even there.
        let skips_mark = is_continuation && matches!(line.get(5), Some(b'!' | b'"' | b'\''));
        Reading {
            bang: Bang::KeepsRest,
            quotes,
            columns: match (is_free, skips_mark) {
                (true, _) => 0..usize::MAX,
                (false, true) => 6..self.fixed_length,
                (false, false) => 0..self.fixed_length,
            },
            backslash_joins: is_free,
        }
    }

    /// What follows `#`, without comments, and with the lines that continue it.
    pub fn fpp_directive<'a>(&self, directive: &'a [u8], lines: &mut Lines) -> Cow<'a, [u8]> {
        let name = directive.trim_ascii_start().get(..6).unwrap_or_default();
        let drops_comment =
            name.eq_ignore_ascii_case(b"define") && !self.options.language.macros_hold_comments;
        let reading = Reading {
            bang: if drops_comment {
                Bang::DropsRest
            } else {
                Bang::IsOperator
            },
            quotes: Quotes::new(Preprocessor::Fpp),
            columns: 0..usize::MAX,
            backslash_joins: true,
        };
        if drops_comment || has_c_syntax(directive) {
            return reading.without_c_comments(directive, lines).into();
        }
        directive.into()
    }
}

fn has_c_syntax(line: &[u8]) -> bool {
    line.ends_with(b"\\") || memmem::find(line, b"/*").is_some()
}

impl Reading {
    /// `line` with a blank for each C comment, and with the lines that a comment or a backslash draws in.
    fn without_c_comments(mut self, line: &[u8], lines: &mut Lines) -> Vec<u8> {
        let mut out = Vec::with_capacity(line.len());
        let mut rest = line;
        loop {
            let mut columns = self.columns.start..self.columns.end.min(rest.len());
            let stop = columns.find(|&at| {
                !self.quotes.step(rest[at])
                    && (rest[at..].starts_with(b"/*")
                        || (rest[at] == b'!' && self.bang != Bang::IsOperator))
            });
            self.columns = 0..usize::MAX;
            let (text, comment) = rest.split_at(stop.unwrap_or(rest.len()));
            out.extend_from_slice(text);
            let next = match comment {
                [b'/', b'*', opened @ ..] => {
                    out.push(b' ');
                    lines.after_c_comment(opened)
                }
                [] if self.backslash_joins && text.ends_with(b"\\") => {
                    out.pop();
                    lines.next()
                }
                _ if self.bang == Bang::KeepsRest => {
                    out.extend_from_slice(comment);
                    None
                }
                _ => None,
            };
            match next {
                Some(next) => rest = next,
                None => return out,
            }
        }
    }
}
