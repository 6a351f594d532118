//! Joins the text of continued lines without its comments, and splits it into statements.

use super::{
    block::{WIDTH, position},
    lines::{Place, is_blank, skip_blanks, split_while, strip_prefix_ignoring_case},
    macros::SEAM,
    options::Options,
};
use crate::toolchain::dialect::{Form, Preprocessor};

/// Why `Joiner::append` stopped.
pub enum Stop<'a> {
    LineEnd,
    Ampersand,
    /// With what follows `/*`.
    CComment(&'a [u8]),
}

#[derive(Default)]
pub struct Joiner {
    /// Case and blanks are as written. A Hollerith constant is put in quotes: `2H"a'"`.
    pub text: Vec<u8>,
    /// How much of `text` has had its macros expanded.
    pub expanded: usize,
    pub start: Place,
    /// That of the directive being joined.
    pub sentinel: Option<&'static str>,
    /// Free form: whether the last line asked for a continuation.
    pub is_continued: bool,
    quote: Option<u8>,
    after_backslash: bool,
    hollerith_left: usize,
    has_slash: bool,
    escaped_quotes: bool,
    is_integrated: bool,
}

impl Joiner {
    pub fn new(options: &Options) -> Self {
        Self {
            escaped_quotes: options.language.escaped_quotes,
            is_integrated: options.dialect.preprocessor == Preprocessor::Integrated,
            ..Self::default()
        }
    }

    pub fn in_constant(&self) -> bool {
        self.quote.is_some() || self.hollerith_left > 0
    }

    pub fn open_quote(&self) -> Option<u8> {
        self.quote
    }

    /// Gives the joined text, and starts afresh.
    pub fn take(&mut self) -> Vec<u8> {
        let fresh = Self {
            escaped_quotes: self.escaped_quotes,
            is_integrated: self.is_integrated,
            ..Self::default()
        };
        std::mem::replace(self, fresh).text
    }

    pub fn recycle(&mut self, mut buffer: Vec<u8>) {
        buffer.clear();
        self.text = buffer;
    }

    pub fn append<'a>(&mut self, mut line: &'a [u8], form: Form) -> Stop<'a> {
        let has_ampersands = form == Form::Free;
        loop {
            if !self.in_constant() {
                let (plain, rest) = line.split_at(plain_length(line, form));
                self.text.extend_from_slice(plain);
                line = rest;
            }
            let [byte, rest @ ..] = line else {
                return Stop::LineEnd;
            };
            line = rest;
            if self.in_constant() {
                if *byte == b'&' && has_ampersands && skip_blanks(rest).is_empty() {
                    return Stop::Ampersand;
                }
                self.push_constant(*byte);
                continue;
            }
            match byte {
                b'!' => return Stop::LineEnd,
                b'&' if has_ampersands || self.is_integrated => {
                    // flang skips any text after `&`, except in the arguments of a macro.
                    match skip_blanks(rest) {
                        [b',' | b')', ..] => {}
                        [] | [b'!', ..] => return Stop::Ampersand,
                        _ if self.is_integrated => return Stop::Ampersand,
                        _ => {}
                    }
                }
                b'/' if self.is_integrated && rest.starts_with(b"*") => {
                    return Stop::CComment(&rest[1..]);
                }
                b'/' => self.has_slash = true,
                b'"' | b'\'' => self.quote = Some(*byte),
                b'h' | b'H' => self.hollerith_left = self.hollerith_length(form),
                _ => {}
            }
            self.text.push(*byte);
            if self.hollerith_left > 0 {
                self.text.push(b'"');
            }
        }
    }

    /// Fixed form: a constant that goes on in the next line holds the blanks up to the margin.
    pub fn pad(&mut self, blanks: usize) {
        for _ in 0..blanks {
            if !self.in_constant() {
                break;
            }
            self.push_constant(b' ');
        }
    }

    fn push_constant(&mut self, byte: u8) {
        self.text.push(byte);
        if self.hollerith_left > 0 {
            if byte == b'"' || (byte == b'\\' && self.escaped_quotes) {
                self.text.push(byte);
            }
            self.hollerith_left -= 1;
            if self.hollerith_left == 0 {
                self.text.push(b'"');
            }
        } else if !std::mem::take(&mut self.after_backslash) {
            self.after_backslash = byte == b'\\' && self.escaped_quotes;
            self.quote = self.quote.filter(|&quote| quote != byte);
        }
    }

    /// The count before an `H` that comes next, if it starts a Hollerith constant, or else 0.
    fn hollerith_length(&self, form: Form) -> usize {
        let is_significant = |byte: &u8| form == Form::Free || !is_blank(*byte);
        let mut before = self
            .text
            .iter()
            .copied()
            .rev()
            .filter(is_significant)
            .peekable();
        let (mut length, mut scale) = (0, 1);
        while let Some(digit) = before.next_if(|byte| byte.is_ascii_digit() && scale < 100_000) {
            length += usize::from(digit - b'0') * scale;
            scale *= 10;
        }
        if length == 0 {
            return 0;
        }
        match before.find(|&byte| !is_blank(byte)) {
            Some(b'(' | b',' | b'/' | b'=' | b'.' | b'+' | b'-' | b'<' | b'>' | b':') => length,
            // `real*8 h` declares h, but `data a /2*1h /` repeats a constant.
            Some(b'*') if self.has_slash => length,
            Some(b'x' | b'X' | b'"' | b'\'' | b')') if self.is_format() => length,
            _ => 0,
        }
    }

    fn is_format(&self) -> bool {
        let text = split_while(&self.text, |byte| byte.is_ascii_digit() || is_blank(byte)).1;
        let rest = strip_prefix_ignoring_case(text, "format");
        rest.is_some_and(|rest| skip_blanks(rest).starts_with(b"("))
    }
}

/// The length of the start of `code` that has no comment, continuation or constant.
#[inline]
fn plain_length(code: &[u8], form: Form) -> usize {
    position(code, |block| {
        // An `h` may start a Hollerith constant after a digit, which fixed form may put blanks behind.
        let counts = if form == Form::Free {
            block.digits() << 1 | 1
        } else {
            u64::MAX
        };
        block.any_of(b"!&/\"'") | (block.equal_letter(b'h') & counts)
    })
}

/// Writes the first statement of joined `text` to `out`, without its label, in lower case and
/// with single blanks or none outside character constants. Gives the text after it.
pub fn next_statement<'a>(
    text: &'a [u8],
    remove_blanks: bool,
    escaped_quotes: bool,
    out: &mut Vec<u8>,
) -> &'a [u8] {
    out.clear();
    let is_label = |byte: u8| byte.is_ascii_digit() || is_blank(byte) || byte == SEAM;
    let mut bytes = split_while(text, is_label).1.iter();
    loop {
        let plain = push_plain(bytes.as_slice(), remove_blanks, out);
        bytes = bytes.as_slice()[plain..].iter();
        match bytes.next() {
            None | Some(b';') => break,
            // Only a macro can have left a comment here.
            Some(b'!') => bytes = [].iter(),
            Some(&quote @ (b'"' | b'\'')) => {
                out.push(quote);
                while let Some(&inner) = bytes.next() {
                    out.push(inner);
                    if inner == b'\\' && escaped_quotes {
                        out.extend(bytes.next());
                    } else if inner == quote {
                        break;
                    }
                }
            }
            Some(&SEAM) => {}
            Some(&byte) if !is_blank(byte) => out.push(byte),
            _ if remove_blanks || out.last() == Some(&b' ') => {}
            _ => out.push(b' '),
        }
    }
    out.pop_if(|last| *last == b' ');
    bytes.as_slice()
}

/// Appends, in lower case, the start of `text` that needs nothing else done. Gives its length.
#[inline]
fn push_plain(text: &[u8], remove_blanks: bool, out: &mut Vec<u8>) -> usize {
    let (start, mut follows_blank) = (out.len(), u64::from(out.last() == Some(&b' ')));
    let length = position(text, |block| {
        out.extend_from_slice(block.to_lowercase().as_flattened());
        let blanks = block.equal(b' ');
        let surplus = if remove_blanks {
            blanks
        } else {
            blanks & (blanks << 1 | follows_blank)
        };
        follows_blank = blanks >> (WIDTH - 1);
        surplus | (block.up_to(b'"') & !blanks) | block.any_of(b";'")
    });
    out.truncate(start + length);
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_loses_its_label_case_and_surplus_blanks() {
        let long = format!("{}  Y", "X".repeat(WIDTH - 1));
        for (text, remove_blanks, first, rest) in [
            (
                " 10 CALL \t S('A  ;b', \"'\") ; Z",
                false,
                "call s('A  ;b', \"'\")",
                " Z",
            ),
            ("U S E m ! Why", true, "usem", ""),
            (&long, false, &long.to_lowercase().replace("  ", " "), ""),
        ] {
            let mut out = Vec::new();
            let after = next_statement(text.as_bytes(), remove_blanks, false, &mut out);
            assert_eq!((&out[..], after), (first.as_bytes(), rest.as_bytes()));
        }
    }
}
