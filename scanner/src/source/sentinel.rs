//! Lines that look like comments but that the compiler reads: conditional lines and directives.

use super::{
    fixed_form::Card,
    lines::{Lines, is_blank, skip_blanks, split_while, strip_prefix_ignoring_case},
    options::UNLIMITED,
    reader::Reader,
    selection::Selection,
};
use crate::{Result, toolchain::dialect::Form};
use std::mem::take;

/// The most that the Fortran standard asks for. It keeps the look ahead of each line short.
const MAX_CONTINUATIONS: usize = 255;

impl Reader<'_> {
    /// What follows the sentinel of an active conditional line. `comment` follows the `!`.
    pub fn after_conditional_sentinel<'a>(&self, comment: &'a [u8]) -> Option<&'a [u8]> {
        let language = &self.options.language;
        let after =
            |sentinel, is_on: bool| strip_prefix_ignoring_case(comment, sentinel).filter(|_| is_on);
        match comment.first()? {
            b'$' => after("$", language.has_openmp_lines()),
            b'@' if language.accelerator_lines => {
                after("@acc", language.openacc).or_else(|| after("@cuf", self.kind.cuda))
            }
            _ => None,
        }
    }

    /// The sentinel of an active directive, and what follows it.
    pub fn directive_sentinel<'a>(&self, comment: &'a [u8]) -> Option<(&'static str, &'a [u8])> {
        let language = &self.options.language;
        let by_flag = [
            ("$omp", language.openmp()),
            ("$acc", language.openacc),
            ("$cuf", self.kind.cuda),
        ];
        let by_flag = by_flag
            .into_iter()
            .filter_map(|(s, is_on)| is_on.then_some(s));
        by_flag
            .chain(self.options.dialect.directive_sentinels.iter().copied())
            .find_map(|sentinel| Some((sentinel, strip_prefix_ignoring_case(comment, sentinel)?)))
    }

    /// Whether `!DIR$ IF` lets the compiler see the current line.
    #[inline]
    pub fn is_selected(&self) -> bool {
        self.selection.as_ref().is_none_or(Selection::is_active)
    }

    /// Obeys `line` if it is one of the directives that select text. Says whether it is compiled.
    pub fn select(&mut self, line: &[u8], lines: &Lines) -> Result<bool> {
        // The compiler ignores a directive among the lines of a statement.
        let in_statement = self.joiner.is_continued && self.joiner.sentinel.is_none();
        if !in_statement && let Some(mut directive) = self.whole_directive(line, lines) {
            if self.expands_statements() && self.macros.occur_in(&directive) {
                self.expand(&take(&mut directive), false, &mut directive)?;
            }
            if let Some(selection) = &mut self.selection {
                selection.obey(&directive);
            }
        }
        Ok(self.is_selected())
    }

    /// What follows the sentinel of a directive that needs no flag, up to the margin or a comment.
    fn directive_field<'a>(&self, line: &'a [u8]) -> Option<Card<'a>> {
        let is_fixed = self.kind.form == Form::Fixed;
        let margin = if is_fixed {
            self.fixed_length
        } else {
            UNLIMITED
        };
        let line = &line[..line.len().min(margin)];
        let comment = match (line, skip_blanks(line)) {
            ([b'c' | b'C' | b'*', comment @ ..], _) if is_fixed => comment,
            (_, [b'!', comment @ ..]) => comment,
            _ => return None,
        };
        let mut sentinels = self.options.dialect.directive_sentinels.iter();
        let rest = sentinels.find_map(|sentinel| strip_prefix_ignoring_case(comment, sentinel))?;
        // `cdir$if` is a directive too, so a letter in column 6 is no continuation mark.
        let is_mark = |byte: u8| !is_blank(byte) && !byte.is_ascii_alphabetic() && byte != b'0';
        let is_continuation = is_fixed
            && rest.len() + 5 == line.len()
            && rest.first().is_some_and(|&byte| is_mark(byte));
        let field = split_while(&rest[usize::from(is_continuation)..], |byte| byte != b'!').0;
        Some(Card {
            is_continuation,
            field: field.trim_ascii(),
        })
    }

    /// The directive that starts in `line`, with the lines that continue it.
    fn whole_directive(&self, line: &[u8], lines: &Lines) -> Option<Vec<u8>> {
        let first = self.directive_field(line)?;
        if first.is_continuation {
            return None;
        }
        let mut text = first.field.to_vec();
        let following = lines.clone().take(MAX_CONTINUATIONS);
        for next in following.map_while(|line| self.directive_field(line)) {
            if text.pop_if(|last| *last == b'&').is_none() && !next.is_continuation {
                break;
            }
            text.extend_from_slice(next.field.strip_prefix(b"&").unwrap_or(next.field));
        }
        Some(text)
    }

    /// Obeys the directives that change the source form or its margin. `rest` follows the sentinel.
    pub fn obey_directive(&mut self, sentinel: &str, rest: &[u8]) -> Result<()> {
        let dialect = self.options.dialect;
        let Some((free, fixed)) = dialect.form_directives else {
            return Ok(());
        };
        if !dialect.directive_sentinels.contains(&sentinel) {
            return Ok(());
        }
        let mut text = split_while(rest, |byte| byte != b'!')
            .0
            .to_ascii_lowercase();
        text.retain(|&byte| !is_blank(byte));
        let text = String::from_utf8_lossy(&text);
        if text == free || text == fixed {
            self.end_statement()?;
            self.kind.form = if text == free {
                Form::Free
            } else {
                Form::Fixed
            };
        } else if let Some(word) = dialect.margin_directive
            && let Some(Ok(margin)) = text.strip_prefix(word).map(str::parse)
        {
            self.fixed_length = margin;
        }
        Ok(())
    }
}
