//! Follows quotes as a preprocessor does.

use super::lines::Words;
use crate::toolchain::dialect::Preprocessor;

pub struct Quotes {
    preprocessor: Preprocessor,
    open: Option<u8>,
    after_backslash: bool,
}

impl Quotes {
    pub fn new(preprocessor: Preprocessor) -> Self {
        Self {
            preprocessor,
            open: None,
            after_backslash: false,
        }
    }

    /// Takes the next byte, and says whether it lies inside quotes.
    #[inline]
    pub fn step(&mut self, byte: u8) -> bool {
        let is_escaped = std::mem::take(&mut self.after_backslash);
        match byte {
            b'\\' | b'"' | b'\'' if is_escaped => {}
            b'\\' => self.after_backslash = self.preprocessor == Preprocessor::Traditional,
            b'"' | b'\'' if self.open.is_none() => self.open = Some(byte),
            _ if self.open == Some(byte) => self.open = None,
            _ => {}
        }
        self.open.is_some()
    }

    /// Takes the bytes before the first name outside quotes, and counts them.
    pub fn before_word(&mut self, text: &[u8]) -> usize {
        let words = Words::of(self.preprocessor);
        let mut in_number = false;
        let first = text.iter().position(|&byte| {
            // `1X` holds the name `X` for a traditional preprocessor. For fpp, so does `1.0_X`.
            let goes_on = match self.preprocessor {
                Preprocessor::Traditional => false,
                Preprocessor::Fpp => byte == b'_',
                Preprocessor::Separate | Preprocessor::Integrated => words.continues(byte),
            };
            in_number = byte.is_ascii_digit() || (in_number && goes_on);
            !self.step(byte) && words.starts(byte) && !in_number
        });
        first.unwrap_or(text.len())
    }
}
