//! Skims fixed form, line by line.

use super::is_plain;
use crate::{
    Result,
    source::{
        block::position,
        fixed_form::Card,
        lines::{Lines, skip_blanks},
        reader::Reader,
        reader_state::Quiet,
    },
};
use memchr::memchr2;

impl Reader<'_> {
    pub(super) fn skim_fixed(
        &mut self,
        lines: &mut Lines,
        quiet: &mut Quiet,
        separate_pass: bool,
    ) -> Result<()> {
        let margin = self.fixed_length;
        let mut statement_start = None;
        let mut next = lines.clone();
        *lines = loop {
            let before = next.clone();
            let Some(line) = next.next() else {
                break statement_start.unwrap_or(before);
            };
            let is_comment = match line {
                [b'*' | b'c' | b'C' | b'!', comment @ ..] => is_plain(comment),
                _ => line.is_empty(),
            };
            if is_comment && !separate_pass {
                // Most runs of comments are either one line or long.
                if let [b'*' | b'c' | b'C' | b'!', ..] = next.rest() {
                    next.skip_comments();
                }
                continue;
            } else if !self.is_quiet(before.rest(), line.len(), quiet, separate_pass) {
                break statement_start.unwrap_or(before);
            } else if is_comment {
                continue;
            }
            let card = Card::read(&line[..line.len().min(margin)], 0).filter(|_| line[0] != b'\t');
            match card.map(|card| (card.is_continuation, skip_blanks(card.field))) {
                // `include` may start in column 6.
                Some((true, _))
                    if statement_start.is_some()
                        && !matches!(skip_blanks(line), [b'i' | b'I', ..]) => {}
                // An included file may go on with the statement before.
                Some((false, code @ [b'A'..=b'Z' | b'a'..=b'z', ..]))
                    if self
                        .include_line(&line[line.len().min(margin) - code.len()..])
                        .is_none() =>
                {
                    let is_between_statements = statement_start.is_some() || self.end_cards()?;
                    if !is_between_statements || self.units.interest().wants(code, false) {
                        break before;
                    }
                    statement_start = Some(before);
                }
                _ => break statement_start.unwrap_or(before),
            }
        };
        Ok(())
    }

    /// Whether the line that `rest` starts with, which is `length` long, lies in a quiet stretch.
    #[inline]
    fn is_quiet(
        &mut self,
        rest: &[u8],
        length: usize,
        quiet: &mut Quiet,
        separate_pass: bool,
    ) -> bool {
        if rest.len() < quiet.until {
            self.find_quiet(rest, quiet, separate_pass);
        }
        rest.len() <= quiet.from && rest.len() - length >= quiet.until
    }

    fn find_quiet(&mut self, rest: &[u8], quiet: &mut Quiet, separate_pass: bool) {
        let is_preprocessed = separate_pass || self.expands_statements();
        if rest.len() < quiet.bound {
            let length = match is_preprocessed {
                false => memchr2(b';', b'#', rest).unwrap_or(rest.len()),
                // A `/` that ends a block counts as the start of a C comment.
                true => position(rest, |block| {
                    let comments = block.equal(b'/') & (block.equal(b'*') >> 1 | 1 << 63);
                    block.equal(b';') | block.equal(b'#') | block.equal(b'\\') | comments
                }),
            };
            quiet.bound = rest.len() - length;
        }
        let bounded = &rest[..rest.len() - quiet.bound];
        let first_macro = is_preprocessed
            .then(|| self.macros.first_in(bounded))
            .flatten();
        quiet.from = rest.len();
        quiet.until = rest.len() - first_macro.unwrap_or(bounded.len());
    }
}
