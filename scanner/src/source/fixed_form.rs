//! Lines in fixed source form.
//!
//! Only the next initial line shows that a statement is complete. Until then its lines are kept
//! as written, and most are dropped without being looked at again.

use super::{
    joiner::Stop,
    lines::{is_blank, skip_blanks, split_while},
    options::UNLIMITED,
    reader::Reader,
    reader_state::IncludeKind,
};
use crate::{
    Result,
    toolchain::dialect::{DebugLines, Form},
};
use memchr::{memchr, memmem};
use std::mem::take;

/// A line of code, split into its fields as a punched card was.
pub struct Card<'a> {
    pub is_continuation: bool,
    /// From column 7 on, not yet cut off at the margin.
    pub field: &'a [u8],
}

impl<'a> Card<'a> {
    /// `line` starts in `column`, counted from 0: the columns before it count as blank.
    /// `None` if the label field holds anything but digits.
    #[inline]
    pub fn read(line: &'a [u8], column: usize) -> Option<Self> {
        let card = |is_continuation, field| {
            Some(Self {
                is_continuation,
                field,
            })
        };
        if column == 0
            && let Some(field) = line.strip_prefix(b"      ")
        {
            return card(false, field);
        }
        for (index, &byte) in line.iter().enumerate() {
            let rest = &line[index + 1..];
            match (byte, rest) {
                (b'\t', [b'1'..=b'9', field @ ..]) => return card(true, field),
                (b'\t', _) => return card(false, rest),
                _ if column + index >= 5 => return card(byte != b' ' && byte != b'0', rest),
                (b' ' | b'0'..=b'9', _) => {}
                (b'!', _) => break,
                _ => return None,
            }
        }
        card(false, &[])
    }
}

impl Reader<'_> {
    #[inline]
    pub fn fixed_line(&mut self, line: &[u8]) -> Result<()> {
        match line {
            [] => Ok(()),
            [b'c' | b'C' | b'*' | b'!', comment @ ..] => match comment {
                [b' ', ..] | [] => Ok(()),
                _ => self.fixed_comment(comment),
            },
            [b'd' | b'D', rest @ ..] => match self.options.language.debug_lines {
                DebugLines::Code => self.fixed_code(rest, 1),
                DebugLines::Comments => Ok(()),
            },
            [b'%', ..] => Ok(()),
            _ => self.fixed_code(line, 0),
        }
    }

    fn fixed_comment(&mut self, comment: &[u8]) -> Result<()> {
        if let Some((sentinel, rest)) = self.directive_sentinel(comment) {
            if self.statements.is_some()
                && let Some(card) = Card::read(rest, 5)
                && (!card.is_continuation || self.joiner.sentinel == Some(sentinel))
            {
                self.add_card(card, rest, Some(sentinel))?;
            }
            return self.obey_directive(sentinel, rest);
        }
        let Some(rest) = self.after_conditional_sentinel(comment) else {
            return Ok(());
        };
        let column = 1 + comment.len() - rest.len();
        let is_include = rest.starts_with(b" ") && self.include_line(rest).is_some();
        let is_short =
            self.options.language.short_conditional_lines && matches!(rest, [b' ' | b'\t', ..]);
        let has_tab = self.is_integrated
            && rest
                .iter()
                .take(5usize.saturating_sub(column))
                .any(|&byte| byte == b'\t');
        if is_include || is_short || (!has_tab && Card::read(rest, column).is_some()) {
            self.fixed_code(rest, column)?;
        }
        Ok(())
    }

    fn fixed_code(&mut self, line: &[u8], column: usize) -> Result<()> {
        let card = Card::read(line, column);
        let code = match &card {
            Some(card) if !card.is_continuation => skip_blanks(card.field),
            _ => skip_blanks(line),
        };
        if let Some(name) = self.include_line(code) {
            return self.include(&name, IncludeKind::Line);
        }
        // flang takes `&` in column 1 for a continuation, and other text there for a statement.
        let card = card.unwrap_or(Card {
            is_continuation: line.starts_with(b"&"),
            field: line.strip_prefix(b"&").unwrap_or(line),
        });
        if !card.is_continuation {
            let width = self.field_width(line, &card);
            let is_beyond_margin = card.field.len().saturating_sub(code.len()) >= width;
            if matches!(code, [] | [b'!', ..]) || is_beyond_margin {
                let has_label = line
                    .iter()
                    .take(5)
                    .take_while(|b| !b"!\t".contains(b))
                    .any(u8::is_ascii_digit);
                if !has_label {
                    return Ok(());
                }
            } else if let Some(comment) = self.comment_from_macro(code)? {
                return self.fixed_comment(&comment);
            }
        }
        self.add_card(card, line, None)
    }

    /// flang has no margin in a line with a tab.
    #[inline]
    fn field_width(&self, line: &[u8], card: &Card) -> usize {
        let length = self.fixed_length;
        if length == UNLIMITED || (self.is_integrated && has_tab_in_field(line, length)) {
            return UNLIMITED;
        }
        let before = &line[..line.len().saturating_sub(card.field.len())];
        if self.options.language.narrow_tabs && before.contains(&b'\t') {
            return length.saturating_sub(before.len());
        }
        length.saturating_sub(6)
    }

    fn add_card(&mut self, card: Card, line: &[u8], sentinel: Option<&'static str>) -> Result<()> {
        if !card.is_continuation && self.end_cards()? {
            self.joiner.start = self.place;
            self.joiner.sentinel = sentinel;
        }
        let width = self.field_width(line, &card);
        let field = &card.field[..card.field.len().min(width)];
        let padding = if width > 1000 { 0 } else { width - field.len() };
        self.cards.text.extend_from_slice(field);
        self.cards.ends.push((self.cards.text.len(), padding));
        Ok(())
    }

    /// Ends the statement before an initial line, unless a macro call is still open.
    pub fn end_cards(&mut self) -> Result<bool> {
        let text = take(&mut self.cards.text);
        let is_wanted =
            !self.joiner.text.is_empty() || self.wants(&text) || memchr(b';', &text).is_some();
        self.cards.text = text;
        if !is_wanted {
            self.cards.text.clear();
            self.cards.ends.clear();
        } else if self.expand_joined()?.is_some() {
            self.pass_on_joined()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn join_cards(&mut self) {
        let text = &self.cards.text;
        let mut start = 0;
        let mut may_close = true;
        for (end, padding) in self.cards.ends.drain(..) {
            while start < end
                && let Stop::CComment(opened) = self.joiner.append(&text[start..end], Form::Fixed)
            {
                start = end - opened.len();
                match may_close
                    .then(|| memmem::find(&text[start..], b"*/"))
                    .flatten()
                {
                    Some(length) => start += length + 2,
                    None => {
                        may_close = false;
                        self.joiner.text.extend_from_slice(b"/*");
                    }
                }
            }
            self.joiner.pad(padding);
            start = start.max(end);
        }
        self.cards.text.clear();
    }
}

fn has_tab_in_field(line: &[u8], length: usize) -> bool {
    let code = split_while(line, |byte| is_blank(byte) || byte.is_ascii_digit()).1;
    line.len() + 6 > length && code.iter().take(length).any(|&byte| byte == b'\t')
}
