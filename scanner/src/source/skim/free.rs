//! Skims free form, 64 bytes at a time.
//!
//! Every line is judged as if a statement began there, so continuations and character constants
//! need no following. Only where a line may matter is the start of its statement looked for.

use super::{is_plain, sieve::Sieve};
use crate::source::{
    block::{Block, WIDTH},
    interest::Interest,
    lines::{ByteSet, skip_blanks},
    reader::Reader,
};
use memchr::{memchr, memchr_iter, memmem::Finder, memrchr};
use std::sync::LazyLock;

/// The search for statements runs at most this far ahead of the one for macros.
const WINDOW: usize = 4096;

impl Reader<'_> {
    /// The length of the whole lines at the start of `text` in which nothing that matters begins.
    pub(super) fn dispensable_length(&mut self, text: &[u8], separate_pass: bool) -> usize {
        let (interest, is_preprocessed) = (
            self.units.interest(),
            separate_pass || self.expands_statements(),
        );
        let has_macros = is_preprocessed && !self.macros.is_empty();
        let first_bytes = interest
            .first_bytes()
            .union(self.macros.kinds().first_bytes);
        let sieve = match interest {
            Interest::Structure if !has_macros => &Sieve::STRUCTURE,
            Interest::Structure if self.macros.kinds().all_start_with_capital => &Sieve::LOWER_CASE,
            _ => &Sieve::COMMENTS,
        };
        in_windows(text, |window, after| {
            let length = lines_before(window, sieve, first_bytes, |start| {
                match interest.rules_out(start) {
                    Some(letters) => has_macros && self.macros.starts_within(start, letters),
                    None => true,
                }
            });
            if !is_preprocessed {
                return length;
            }
            let length = lines_before_c_syntax(&window[..length]);
            let next = if length < window.len() {
                &window[length..]
            } else {
                after
            };
            self.lines_before_disruptive_macro(&window[..length], next)
        })
    }

    /// Within a statement that does not matter, a macro counts only if it can end the statement
    /// or draw in the next lines. `after` follows `text` in the file.
    fn lines_before_disruptive_macro(&mut self, text: &[u8], after: &[u8]) -> usize {
        let any_counts = self.records_exports || self.macros.kinds().may_end_statement;
        if !any_counts && !self.macros.kinds().has_parameters {
            return text.len();
        }
        let mut from = 0;
        while let Some(at) = self.macros.first_in(&text[from..]).map(|at| from + at) {
            let (name, rest) = self.macros.words.split(&text[at..]);
            if any_counts || may_leave_call_open(rest, after) {
                return line_start(text, at);
            }
            from = at + name.len();
        }
        text.len()
    }
}

/// In a branch that is turned off, the length of the lines before the next directive or include.
pub fn inactive_length(text: &[u8]) -> usize {
    in_windows(text, |window, _| {
        let length = lines_before(
            window,
            &Sieve::STRUCTURE,
            const { ByteSet::of(b"#iI") },
            |start| Interest::Structure.rules_out(start).is_none(),
        );
        lines_before_c_syntax(&window[..length])
    })
}

/// Adds up what `length` gives for each window of whole lines and the text after it, until that is
/// less than the window.
#[inline]
fn in_windows(text: &[u8], mut length: impl FnMut(&[u8], &[u8]) -> usize) -> usize {
    let mut rest = text;
    while !rest.is_empty() {
        let line_end = rest.get(WINDOW..).and_then(|far| memchr(b'\n', far));
        let (window, after) = rest.split_at(line_end.map_or(rest.len(), |at| WINDOW + at + 1));
        let length = length(window, after);
        rest = &rest[length..];
        if length < window.len() {
            break;
        }
    }
    text.len() - rest.len()
}

/// The length of the lines before the first that has a sentinel, or where `may_matter` holds for
/// what may start a statement: the text after the line's start or a `;`, without label and `&`.
/// It is asked only about text that starts with one of `first_bytes`.
#[inline]
fn lines_before(
    text: &[u8],
    sieve: &Sieve,
    first_bytes: ByteSet,
    mut may_matter: impl FnMut(&[u8]) -> bool,
) -> usize {
    const LEADING: ByteSet = ByteSet::of(b"0123456789& \t\x0c");
    let noticed = first_bytes.union(LEADING).union(ByteSet::of(b"!"));
    let mut stops = |mut start: &[u8]| loop {
        match start {
            [first, rest @ ..] if noticed.contains(*first) => match first {
                b'!' => break !is_plain(rest),
                b'\n' => break false,
                b'0'..=b'9' | b'&' | ..=b' ' => start = rest,
                _ => break may_matter(start),
            },
            _ => break false,
        }
    };
    first_start(text, sieve, &mut stops).map_or(text.len(), |at| line_start(text, at))
}

/// The first place after a line's start or a `;`, and after blanks and `&`, where `stops` holds.
/// Nearly every byte of a source passes through here, and inlining would leave it too few registers.
#[inline(never)]
fn first_start(text: &[u8], sieve: &Sieve, stops: &mut dyn FnMut(&[u8]) -> bool) -> Option<usize> {
    let (mut rest, mut carry) = (text, 1);
    while !rest.is_empty() {
        let block = Block::load(rest);
        let (ends, blanks) = (block.any_of(b"\n;"), block.any_of(b" &"));
        // Adding a bit at the start of a run of blanks or `&` carries it to the first byte after the run.
        let (sum, overflows) = blanks.overflowing_add(ends << 1 | carry);
        let mut firsts = sum & !(blanks | ends);
        carry = u64::from(overflows) | ends >> (WIDTH - 1);
        while firsts != 0 {
            let start = rest
                .get(firsts.trailing_zeros() as usize..)
                .unwrap_or_default();
            firsts &= firsts - 1;
            if !sieve.dismisses(start) && stops(start) {
                return Some(text.len() - start.len());
            }
        }
        rest = rest.get(WIDTH..).unwrap_or_default();
    }
    None
}

/// A C comment or a backslash may join lines.
fn lines_before_c_syntax(text: &[u8]) -> usize {
    static COMMENT: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"/*"));
    let ends_line = |&at: &usize| {
        let mut after = text[at + 1..].iter();
        after
            .find(|&&byte| byte == b'\n' || !byte.is_ascii_whitespace())
            .is_none_or(|&byte| byte == b'\n')
    };
    let backslash = memchr_iter(b'\\', text).find(ends_line);
    let first = COMMENT
        .find(&text[..backslash.unwrap_or(text.len())])
        .or(backslash);
    first.map_or(text.len(), |at| line_start(text, at))
}

/// Whether the arguments of a macro, which `rest` follows, may go on in another line.
fn may_leave_call_open(rest: &[u8], after: &[u8]) -> bool {
    let mut depth = 0;
    for (at, &byte) in rest.iter().enumerate() {
        match byte {
            b'(' => depth += 1,
            b'\n' | b'"' | b'\'' | b'!' | b'&' | b'\\' if depth > 0 => return true,
            b')' if depth > 0 => depth -= 1,
            b'\n' => {
                let next = Some(rest[at..].trim_ascii_start()).filter(|next| !next.is_empty());
                return next
                    .unwrap_or(after.trim_ascii_start())
                    .first()
                    .is_none_or(|&first| first == b'(');
            }
            b'&' => return true,
            _ if depth > 0 || byte <= b' ' => {}
            _ => return false,
        }
    }
    true
}

/// Where the statement starts that the line after the whole lines of `text` may be part of.
/// No statement is open at the start of `text`.
pub fn statement_start(text: &[u8]) -> usize {
    let (mut start, mut end) = (text.len(), text.len());
    while end > 0 {
        let line = &text[line_start(text, end - 1)..end];
        end -= line.len();
        match skip_blanks(line) {
            [] | [b'\n' | b'!', ..] => {}
            // The first byte can only continue the line before.
            [_, rest @ ..] if memchr(b'&', rest).is_some() => start = end,
            _ => break,
        }
    }
    start
}

#[inline]
fn line_start(text: &[u8], at: usize) -> usize {
    memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_start_is_seen_wherever_the_blocks_end() {
        for indent in 0..3 * WIDTH {
            for lead in ["", "x = 1; ", "10 ", "& ", "\t"] {
                let text = format!("a\n{:indent$}{lead}{:indent$}u\nb\n", "", "");
                assert_eq!(
                    lines_before(
                        text.as_bytes(),
                        &Sieve::STRUCTURE,
                        ByteSet::of(b"u"),
                        |_| true
                    ),
                    2,
                    "{text:?}"
                );
                assert_eq!(
                    lines_before(text.as_bytes(), &Sieve::COMMENTS, ByteSet::of(b"="), |_| {
                        true
                    }),
                    text.len()
                );
            }
        }
    }

    #[test]
    fn a_statement_starts_before_its_continued_lines_and_their_comments() {
        assert_eq!(statement_start(b"&\n! c\n\n"), 7);
        assert_eq!(statement_start(b"a\n! c\nb &\n! c\n&c &\n\n"), 6);
    }

    #[test]
    fn a_call_is_closed_only_if_its_line_shows_it() {
        for (rest, is_open) in [
            (" + 1\n", false),
            ("(a, (b)) ! it's\n", false),
            ("\nx\n", false),
            ("(a,\nb)\n", true),
            ("(')'\n", true),
            ("\n (a)\n", true),
        ] {
            assert_eq!(
                may_leave_call_open(rest.as_bytes(), b"y"),
                is_open,
                "{rest:?}"
            );
        }
    }
}
