//! Physical lines, and the classes of bytes in them.

use super::block::{Block, WIDTH, position};
use crate::toolchain::dialect::Preprocessor;
use memchr::{memchr_iter, memmem};

#[derive(Clone)]
pub struct Lines<'a> {
    rest: &'a [u8],
    /// That of the line last given, counted from 1.
    pub number: u32,
    /// Spares the search for `*/` once it has failed.
    has_no_comment_end: bool,
}

impl<'a> Lines<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            number: 0,
            has_no_comment_end: false,
        }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    fn take_line(&mut self, length: usize) -> &'a [u8] {
        let line = &self.rest[..length];
        self.rest = self.rest.get(length + 1..).unwrap_or_default();
        self.number += 1;
        line
    }

    /// Skips the whole lines that make up the first `length` bytes.
    pub fn advance(&mut self, length: usize) {
        let (skipped, rest) = self.rest.split_at(length);
        self.number += memchr_iter(b'\n', skipped).count() as u32;
        self.rest = rest;
    }

    /// Skips fixed-form comments, up to the first line that may be code or hold a sentinel.
    #[inline]
    pub fn skip_comments(&mut self) {
        // The last bytes of a block only show whether a line that starts before them has a sentinel.
        const STRIDE: usize = WIDTH - 4;
        let (mut offset, mut starts_line) = (0, 1);
        while offset < self.rest.len() {
            let block = Block::load(&self.rest[offset..]);
            let ends = block.equal(b'\n') & ((1 << STRIDE) - 1);
            let dollars = block.equal(b'$');
            let sentinels = (dollars | block.equal(b'@')) >> 1 | dollars >> 3 | dollars >> 4;
            let marks = block.equal(b'*') | block.equal(b'!') | block.equal_letter(b'c');
            let stops = (ends << 1 | starts_line) & (!marks | sentinels) & ((1 << STRIDE) - 1);
            if stops != 0 {
                self.number += (ends & (stops - 1) & !stops).count_ones();
                offset += stops.trailing_zeros() as usize;
                break;
            }
            self.number += ends.count_ones();
            (offset, starts_line) = (offset + STRIDE, ends >> (STRIDE - 1));
        }
        self.rest = self.rest.get(offset..).unwrap_or_default();
    }

    /// What follows a C comment on the line where it ends. `opened` is the current line after `/*`.
    pub fn after_c_comment<'b>(&mut self, opened: &'b [u8]) -> Option<&'b [u8]>
    where
        'a: 'b,
    {
        if let Some(end) = opened.windows(2).position(|pair| pair == b"*/") {
            return Some(&opened[end + 2..]);
        } else if self.has_no_comment_end {
            return None;
        }
        let Some(end) = memmem::find(self.rest, b"*/") else {
            self.has_no_comment_end = true;
            return None;
        };
        self.number += memchr_iter(b'\n', &self.rest[..end]).count() as u32;
        self.rest = &self.rest[end + 2..];
        Some(self.next().unwrap_or_default())
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        if self.rest.is_empty() {
            return None;
        }
        Some(self.take_line(position(self.rest, |block| block.equal(b'\n'))))
    }
}

#[inline]
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\x0c')
}

#[inline]
pub fn is_word_start(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

#[inline]
pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[inline]
pub fn split_while(text: &[u8], keep: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|&b| !keep(b)).unwrap_or(text.len()))
}

#[inline]
pub fn skip_blanks(text: &[u8]) -> &[u8] {
    split_while(text, is_blank).1
}

pub fn strip_prefix_ignoring_case<'a>(text: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

#[derive(Clone, Copy)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub const ALL: Self = Self([u64::MAX; 4]);

    pub const fn of(mut bytes: &[u8]) -> Self {
        let mut bits = [0; 4];
        while let [byte, rest @ ..] = bytes {
            bits[*byte as usize / 64] |= 1 << (*byte % 64);
            bytes = rest;
        }
        Self(bits)
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self([0, 1, 2, 3].map(|index| self.0[index] | other.0[index]))
    }

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[byte as usize / 64] & 1 << (byte % 64) != 0
    }
}

/// Which bytes make up the names of macros. `$` is a letter to flang and fpp, and `@` to flang.
#[derive(Clone, Copy)]
pub struct Words(&'static [Class; 256]);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Other,
    Digit,
    Letter,
}

impl Words {
    pub fn of(preprocessor: Preprocessor) -> Self {
        const fn classes(has_dollar: bool, has_at: bool) -> [Class; 256] {
            let mut table = [Class::Other; 256];
            let mut byte = 0u8;
            while byte < 128 {
                table[byte as usize] = match byte {
                    b'0'..=b'9' => Class::Digit,
                    b'a'..=b'z' | b'A'..=b'Z' | b'_' => Class::Letter,
                    b'$' if has_dollar => Class::Letter,
                    b'@' if has_at => Class::Letter,
                    _ => Class::Other,
                };
                byte += 1;
            }
            table
        }
        match preprocessor {
            Preprocessor::Integrated => Self(&const { classes(true, true) }),
            Preprocessor::Fpp => Self(&const { classes(true, false) }),
            _ => Self(&const { classes(false, false) }),
        }
    }

    #[inline]
    pub fn starts(self, byte: u8) -> bool {
        self.0[byte as usize] == Class::Letter
    }

    #[inline]
    pub fn continues(self, byte: u8) -> bool {
        self.0[byte as usize] != Class::Other
    }

    /// The bits of the bytes that can start a name.
    #[inline]
    pub fn letters(self, block: &Block) -> u64 {
        let mut letters = block.letters();
        for sign in [b'$', b'@'] {
            if self.starts(sign) {
                letters |= block.equal(sign);
            }
        }
        letters
    }

    /// The word that `text` starts with, and the rest.
    #[inline]
    pub fn split(self, text: &[u8]) -> (&[u8], &[u8]) {
        split_while(text, |byte| self.continues(byte))
    }

    /// The text before the first name, and the rest.
    #[inline]
    pub fn skip_to_word(self, text: &[u8]) -> (&[u8], &[u8]) {
        split_while(text, |byte| !self.starts(byte))
    }
}

/// A line of one of `Reader::files`. Cheaper to copy than a `Location`.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub file: usize,
    pub line: u32,
}
