//! What is known of a set of macros without a look at any. It never forgets an undefined one.

use super::Macro;
use crate::source::lines::ByteSet;

#[derive(Clone)]
pub struct Summary {
    /// For each first byte of a name, a bit for each length.
    lengths: [u32; 64],
    pub first_bytes: ByteSet,
    /// Whether every name starts with an upper-case letter or `_`, as is usual.
    pub all_start_with_capital: bool,
    /// Whether any macro is function-like.
    pub has_parameters: bool,
    /// Whether any body can change where the statement that it is put in ends.
    pub may_end_statement: bool,
}

impl Summary {
    pub const EMPTY: Self = Self {
        lengths: [0; 64],
        first_bytes: ByteSet::of(b""),
        all_start_with_capital: true,
        has_parameters: false,
        may_end_statement: false,
    };

    pub fn insert(&mut self, name: &[u8], definition: &Macro) {
        self.lengths[name[0] as usize % 64] |= 1 << (name.len() % 32);
        self.first_bytes = self.first_bytes.union(ByteSet::of(&name[..1]));
        self.all_start_with_capital &= matches!(name[0], b'A'..=b'Z' | b'_');
        self.has_parameters |= definition.parameters.is_some();
        self.may_end_statement |= !is_self_contained(&definition.body);
    }

    #[inline]
    pub fn may_hold(&self, name: &[u8]) -> bool {
        let lengths = name
            .first()
            .map_or(0, |&first| self.lengths[first as usize % 64]);
        lengths & 1 << (name.len() % 32) != 0
    }
}

/// Whether `body` has no `;` or `&`, and closes every parenthesis and quote that it opens.
fn is_self_contained(body: &[u8]) -> bool {
    let (mut depth, mut quote) = (0, None);
    for &byte in body {
        match byte {
            b';' | b'&' | b'\\' => return false,
            _ if quote.is_some() => quote = quote.filter(|&open| open != byte),
            b'"' | b'\'' => quote = Some(byte),
            b'(' => depth += 1,
            b')' if depth == 0 => return false,
            b')' => depth -= 1,
            _ => {}
        }
    }
    depth == 0 && quote.is_none()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_body_that_reaches_beyond_itself_is_noticed() {
        for body in ["", "real(8)", "f(')', \"it's\")"] {
            assert!(super::is_self_contained(body.as_bytes()), "{body}");
        }
        for body in ["1; use m", "a &", "F(", ")(", "'a"] {
            assert!(!super::is_self_contained(body.as_bytes()), "{body}");
        }
    }
}
