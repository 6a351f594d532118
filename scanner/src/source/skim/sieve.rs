//! Dismisses most starts of free-form statements by their first two bytes, without a branch.

/// For each first byte, the kind of second byte that calls for a closer look.
pub struct Sieve([u8; 256]);

const ANY: u8 = 1;
const BEFORE_N: u8 = 2;
const BEFORE_O: u8 = 4;
const COMMENT: u8 = 8;

const SECOND: [u8; 256] = {
    let mut kinds = [0; 256];
    let mut index = 0;
    while index < 256 {
        kinds[index] = ANY
            | match (index as u8).to_ascii_lowercase() {
                b'n' => BEFORE_N,
                b'o' => BEFORE_O,
                b'a'..=b'z' => 0,
                b'$' | b'@' => BEFORE_N | BEFORE_O | COMMENT,
                _ => BEFORE_N | BEFORE_O,
            };
        index += 1;
    }
    kinds
};

impl Sieve {
    /// Dismisses only plain comments and empty lines.
    pub const COMMENTS: Self = Self::keeping(b'A', b'z');
    /// Also dismisses letters that `Interest::Structure` rules out.
    pub const STRUCTURE: Self = Self::keeping(0, 0);
    /// As `STRUCTURE`, but not for capitals, with which the names of macros mostly start.
    pub const LOWER_CASE: Self = Self::keeping(b'A', b'Z');

    const fn keeping(lowest: u8, highest: u8) -> Self {
        let mut kinds = [0; 256];
        let mut index = 0;
        while index < 256 {
            let byte = index as u8;
            kinds[index] = match byte.to_ascii_lowercase() {
                _ if lowest <= byte && byte <= highest => ANY,
                b'e' | b'i' => BEFORE_N,
                b'c' | b'm' => BEFORE_O,
                b'u' | b'a' => ANY,
                b'b'..=b'z' | b'\n' => 0,
                b'!' => COMMENT,
                _ => ANY,
            };
            index += 1;
        }
        Self(kinds)
    }

    #[inline(always)]
    pub fn dismisses(&self, start: &[u8]) -> bool {
        let [first, second, _, fourth, fifth, ..] = *start else {
            return false;
        };
        let long_sentinel = u8::from((fourth == b'$') | (fifth == b'$')) * COMMENT;
        self.0[first as usize] & (SECOND[second as usize] | long_sentinel) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::{interest::Interest, skim::is_plain};

    #[test]
    fn nothing_that_is_wanted_is_dismissed() {
        for [first, second] in (0..=u16::MAX).map(u16::to_le_bytes) {
            for rest in ["d\n\n", "e m", "ir$", "ntains", "dule m", "stract", "clude"] {
                let text = [&[first, second], rest.as_bytes()].concat();
                let is_empty = first == b'\n' || (first == b'!' && is_plain(&text[1..]));
                let is_ruled_out =
                    first.is_ascii_alphabetic() && Interest::Structure.rules_out(&text).is_some();
                assert_eq!(Sieve::COMMENTS.dismisses(&text), is_empty, "{text:?}");
                assert!(
                    !Sieve::STRUCTURE.dismisses(&text) || is_empty || is_ruled_out,
                    "{text:?}"
                );
                assert!(!Sieve::LOWER_CASE.dismisses(&text) || !first.is_ascii_uppercase());
            }
        }
    }
}
