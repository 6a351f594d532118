//! Lines in free source form.

use super::{
    joiner::Stop,
    lines::{Lines, is_blank, skip_blanks},
    macros::SEAM,
    reader::Reader,
    reader_state::IncludeKind,
};
use crate::{Result, toolchain::dialect::Form};
use memchr::{memchr2, memchr3};

impl Reader<'_> {
    pub fn free_line(&mut self, line: &[u8], lines: &mut Lines) -> Result<()> {
        let line = &line[..line.len().min(self.options.language.free_length)];
        match skip_blanks(line) {
            [] => Ok(()),
            [b'!', comment @ ..] => self.free_comment(comment, lines),
            code => match self.comment_from_macro(code)? {
                Some(comment) => self.free_comment(&comment, lines),
                None => self.free_code(line, lines),
            },
        }
    }

    /// A macro at the start of a line can make it a comment or a directive.
    pub fn comment_from_macro(&mut self, code: &[u8]) -> Result<Option<Vec<u8>>> {
        let may_expand = self.expands_statements() && !self.macros.is_empty();
        if !may_expand || !self.macros.may_start_comment(code) {
            return Ok(None);
        }
        let mut expanded = Vec::new();
        self.expand(code, false, &mut expanded)?;
        Ok(skip_blanks(&expanded).strip_prefix(b"!").map(Vec::from))
    }

    fn free_comment(&mut self, comment: &[u8], lines: &mut Lines) -> Result<()> {
        let in_statement = self.joiner.is_continued && self.joiner.sentinel.is_none();
        if let Some((sentinel, rest)) = self.directive_sentinel(comment) {
            if self.statements.is_some() && !in_statement {
                self.joiner.sentinel = Some(sentinel);
                self.join_free(rest, lines)?;
            }
            return self.obey_directive(sentinel, rest);
        }
        match self.after_conditional_sentinel(comment) {
            Some(rest) if in_statement || rest.first().is_some_and(|&byte| is_blank(byte)) => {
                match skip_blanks(rest) {
                    [] | [b'!', ..] => Ok(()),
                    _ => self.free_code(rest, lines),
                }
            }
            _ => Ok(()),
        }
    }

    fn free_code(&mut self, line: &[u8], lines: &mut Lines) -> Result<()> {
        let code = skip_blanks(line);
        let may_include = !(self.is_integrated && self.joiner.is_continued);
        if may_include && let Some(name) = self.include_line(code) {
            return self.include(&name, IncludeKind::Line);
        } else if self.joiner.sentinel.is_some() {
            self.end_statement()?;
        }
        if !self.joiner.is_continued && !self.may_span_statements(code) && !self.wants(code) {
            return Ok(());
        }
        self.join_free(line, lines)
    }

    /// Whether the line may be anything but one whole statement.
    fn may_span_statements(&self, code: &[u8]) -> bool {
        if self.is_integrated {
            memchr3(b';', b'&', b'/', code).is_some() || code.ends_with(b"\\")
        } else {
            memchr2(b';', b'&', code).is_some()
        }
    }

    /// What a continuation line puts between the text before it and its own.
    fn separator(&self, line: &[u8]) -> Option<u8> {
        match skip_blanks(line) {
            _ if self.joiner.in_constant() => None,
            // flang pastes names that continuation lines hold alone, after expanding each.
            [b'&', rest @ ..] => {
                let is_alone = matches!(rest, [first, ..] if self.macros.words.starts(*first))
                    && matches!(self.macros.words.split(rest).1, [] | [b'&']);
                (self.is_integrated && is_alone).then_some(SEAM)
            }
            code if self.is_integrated && code.len() == line.len() => Some(SEAM),
            _ => Some(b' '),
        }
    }

    fn join_free(&mut self, line: &[u8], lines: &mut Lines) -> Result<()> {
        let mut code = skip_blanks(line);
        if self.joiner.is_continued {
            self.joiner.text.extend(self.separator(line));
        } else {
            self.joiner.start = self.place;
        }
        code = code.strip_prefix(b"&").unwrap_or(code);
        let is_continued = loop {
            match self.joiner.append(code, Form::Free) {
                Stop::Ampersand => break true,
                Stop::CComment(opened) => match lines.after_c_comment(opened) {
                    Some(rest) => {
                        self.joiner.text.push(SEAM);
                        code = rest;
                    }
                    None => {
                        self.joiner.text.extend_from_slice(b"/*");
                        code = opened;
                    }
                },
                Stop::LineEnd if self.ends_with_splice(code) => {
                    self.joiner.text.pop();
                    code = lines.next().unwrap_or_default();
                }
                Stop::LineEnd => break false,
            }
        };
        self.joiner.is_continued = is_continued
            || match self.expand_joined()? {
                None => true,
                Some(has_macros) => has_macros && self.drop_expanded_ampersand(),
            };
        if self.joiner.is_continued {
            return Ok(());
        }
        self.pass_on_joined()
    }

    /// With preprocessing on, flang joins the next line to code that ends with a backslash.
    fn ends_with_splice(&self, code: &[u8]) -> bool {
        self.is_integrated
            && self.kind.preprocessed
            && code.ends_with(b"\\")
            && self.joiner.text[self.joiner.expanded..].ends_with(b"\\")
    }

    fn drop_expanded_ampersand(&mut self) -> bool {
        let Some(kept) = self.joiner.text.trim_ascii_end().strip_suffix(b"&") else {
            return false;
        };
        self.joiner.expanded = kept.len();
        self.joiner.text.truncate(self.joiner.expanded);
        true
    }
}
