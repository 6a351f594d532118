//! Tells from its first letters whether a statement can matter.

use super::{
    block::{WIDTH, position},
    lines::ByteSet,
};

/// Which statements matter at one point of a source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// `use`, `include`, `entry`, and those that open or close a scope.
    Structure,
    /// As `Structure`, with the declarations in a procedure that may call a function.
    Arguments,
    /// As `Arguments`, with all declarations of derived types.
    ArgumentsAndTypes,
    /// As `Structure`, with access statements and declarations of derived types and procedures.
    ModuleNames,
    /// All but the bindings of a type, as the heading of a procedure can start in many ways.
    Headings,
    Everything,
}

/// The letters of a statement as it is written, in lower case and without blanks.
#[derive(Clone, Copy)]
struct Letters<'a> {
    text: &'a [u8],
    read: usize,
}

impl Letters<'_> {
    /// `None` where the statement may end or go on elsewhere.
    #[inline]
    fn next(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.read)?;
            self.read += 1;
            match byte {
                b'@'.. => return Some(byte | 0x20),
                b'\n' | b';' | b'!' | b'&' | b'/' | b'#' => return None,
                ..=b' ' => {}
                _ => return Some(byte),
            }
        }
    }

    /// `Some` if the letters are sure to differ from `word`.
    #[inline]
    fn differ_from(&mut self, word: &str) -> Option<()> {
        for wanted in word.bytes() {
            if self.next()? != wanted {
                return Some(());
            }
        }
        None
    }

    fn may_spell_any(self, words: &[&str]) -> bool {
        words
            .iter()
            .any(|word| { self }.differ_from(word).is_none())
    }

    /// `Some` if the statement that starts with `first` is none of `Interest::Structure`.
    #[inline(always)]
    fn differ_from_structure(&mut self, first: u8) -> Option<()> {
        match first {
            b'u' => self.differ_from("se"),
            b'c' => self.differ_from("ontains"),
            b'a' => self.differ_from("bstract"),
            b'm' => self.differ_from("odule"),
            b'i' | b'e' if self.next()? != b'n' => Some(()),
            b'i' | b'e' => match (first, self.next()?) {
                (b'i', b't') => self.differ_from("erf"),
                (b'i', b'c') => self.differ_from("lude"),
                (b'e', b't') => self.differ_from("ry"),
                (b'e', b'd') => match self.next()? {
                    b's' => self.differ_from("u"),
                    b'f' | b'm' | b'p' | b'b' | b't' => None,
                    _ => Some(()),
                },
                _ => Some(()),
            },
            _ => Some(()),
        }
    }
}

impl Interest {
    /// The bytes with which a line that matters can start. `#` starts a directive.
    #[inline]
    pub fn first_bytes(self) -> ByteSet {
        match self {
            Self::Structure => const { ByteSet::of(b"#aceimuACEIMU") },
            _ => ByteSet::ALL,
        }
    }

    /// `text` starts a statement, in any case and spacing, and `is_whole` if it is all of it.
    #[inline]
    pub fn wants(self, text: &[u8], is_whole: bool) -> bool {
        let label = text
            .iter()
            .take_while(|&&byte| byte <= b' ' || byte.is_ascii_digit());
        !text.is_empty()
            && self
                .judge(&text[label.count()..], || {
                    !is_whole || may_call_function(text)
                })
                .is_none()
    }

    /// How many bytes show that a free-form statement cannot matter. None if it can.
    /// `text` starts after the label, and may run on past the end of the line.
    #[inline]
    pub fn rules_out(self, text: &[u8]) -> Option<usize> {
        self.judge(text, || may_call_function(text))
    }

    /// `may_call` tells whether the statement, as a declaration, may call a function.
    #[inline]
    fn judge(self, text: &[u8], may_call: impl FnOnce() -> bool) -> Option<usize> {
        let mut letters = Letters { text, read: 0 };
        let first = letters.next()?;
        match self {
            Self::Everything => return None,
            Self::Headings => {
                let is_binding = matches!((first, letters.next()?), (b'p', b'r') | (b'g', b'e'));
                return is_binding.then_some(letters.read);
            }
            Self::Structure => {}
            _ if self.wants_declaration(first, letters, may_call) => return None,
            _ => {}
        }
        letters.differ_from_structure(first).map(|()| letters.read)
    }

    fn wants_declaration(self, first: u8, rest: Letters, may_call: impl FnOnce() -> bool) -> bool {
        let (is_derived, is_intrinsic) = match first {
            b'p' => return rest.may_spell_any(&["rocedure", "ublic", "rivate"]),
            b't' => (rest.may_spell_any(&["ype"]), false),
            b'c' => (
                rest.may_spell_any(&["lass"]),
                rest.may_spell_any(&["haracter", "omplex"]),
            ),
            b'd' => (false, rest.may_spell_any(&["imension", "ouble"])),
            b'i' => (false, rest.may_spell_any(&["nteger"])),
            b'l' => (false, rest.may_spell_any(&["ogical"])),
            b'r' => (false, rest.may_spell_any(&["eal"])),
            _ => return false,
        };
        match self {
            Self::ModuleNames => is_derived,
            Self::ArgumentsAndTypes if is_derived => true,
            _ => (is_derived || is_intrinsic) && may_call(),
        }
    }
}

/// Whether the first line of `text` is continued, or has parentheses inside others, as a function
/// call in a declaration has.
fn may_call_function(text: &[u8]) -> bool {
    let mut is_open = 0;
    let stop = position(text, |block| {
        let opening = block.equal(b'(');
        let others = !(opening | block.equal(b')'));
        // Adding a bit after each `(` carries it on to the next parenthesis.
        let (sum, overflows) = others.overflowing_add(opening << 1 | is_open);
        is_open = u64::from(overflows) | opening >> (WIDTH - 1);
        (sum & opening) | block.any_of(b"&\n")
    });
    text.get(stop).is_some_and(|&byte| byte != b'\n')
}

#[cfg(test)]
mod tests {
    use super::Interest::*;

    #[test]
    fn a_statement_is_wanted_until_its_letters_rule_that_out() {
        for text in [
            "10 USE m",
            "u s e",
            "us&",
            "end",
            "End Subroutine",
            "en/**/d",
            "entry e",
            "include 'a'",
        ] {
            assert!(Structure.wants(text.as_bytes(), true), "{text}");
        }
        for text in [
            "call use",
            "end do",
            "endselect",
            "integer i",
            "10 continue",
            "e = 1",
            "",
        ] {
            assert!(!Structure.wants(text.as_bytes(), true), "{text}");
        }
        assert_eq!(Structure.rules_out(b"end  if\n"), Some(6));
        assert_eq!(Structure.rules_out(b"end\nif\n"), None);
    }

    #[test]
    fn a_declaration_in_a_procedure_is_wanted_if_it_may_call_a_function() {
        assert!(Arguments.rules_out(b"real(8) x(n)\nreal y(f(n))").is_some());
        assert!(Arguments.rules_out(b"real y(f(n))").is_none());
        assert!(Arguments.rules_out(b"real y(&\n").is_none());
        for gap in 0..3 * super::WIDTH {
            for (inner, is_call) in [("(", true), (")(", false)] {
                let text = format!("real{:gap$}({:gap$}{inner}n)", "", "");
                assert_eq!(Arguments.rules_out(text.as_bytes()).is_none(), is_call);
            }
        }
        assert!(ModuleNames.rules_out(b"real y(f(n))").is_some());
    }
}
