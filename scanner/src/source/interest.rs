//! Tells from its first letters whether a statement can matter.

/// Which statements matter at one point of a source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// `use`, `include`, and those that open or close a scope.
    Structure,
    /// Also the declarations of a procedure's arguments that may name another procedure.
    Arguments,
    /// As `Arguments`, and all declarations with derived types.
    ArgumentsAndTypes,
    /// As `Structure`, with access statements and declarations of derived types and procedures.
    ModuleNames,
    Everything,
}

/// The letters of a statement as it is written, in lower case.
#[derive(Clone)]
struct Letters<'a>(std::slice::Iter<'a, u8>);

impl Letters<'_> {
    /// `None` where the statement may go on elsewhere: at the end, a comment or a continuation.
    #[inline]
    fn next(&mut self) -> Option<u8> {
        let byte = *self.0.find(|&&byte| byte > b' ')?;
        (!matches!(byte, b'!' | b'&' | b'/')).then_some(byte | 0x20)
    }

    #[inline]
    fn may_spell(&self, rest: &str) -> bool {
        let mut letters = self.clone();
        let differing = rest
            .bytes()
            .map_while(|wanted| Some(letters.next()? != wanted));
        !{ differing }.any(|differs| differs)
    }
}

impl Interest {
    /// `text` starts a statement, in any case and spacing, and `is_whole` if it is all of it.
    #[inline]
    pub fn wants(self, text: &[u8], is_whole: bool) -> bool {
        if self == Self::Everything {
            return true;
        }
        let mut rest = Letters(text.iter());
        let first = loop {
            match rest.next() {
                Some(b'0'..=b'9') => {}
                Some(letter) => break letter,
                None => return !text.is_empty(),
            }
        };
        let is_structure = match first {
            b'u' => rest.may_spell("se"),
            b'e' => {
                rest.may_spell("ntry")
                    || rest.may_spell("nd") && {
                        let mut rest = rest.clone();
                        let third = rest
                            .next()
                            .and_then(|_| rest.next())
                            .and_then(|_| rest.next());
                        matches!(third, None | Some(b's' | b'f' | b'm' | b'p' | b'b' | b't'))
                    }
            }
            b'c' => rest.may_spell("ontains"),
            b'i' => rest.may_spell("nterf") || rest.may_spell("nclude"),
            b'a' => rest.may_spell("bstract"),
            b'm' => rest.may_spell("odule"),
            _ => false,
        };
        is_structure
            || (self != Self::Structure && self.wants_declaration(first, &rest, text, is_whole))
    }

    fn wants_declaration(self, first: u8, rest: &Letters, text: &[u8], is_whole: bool) -> bool {
        let is_any = |words: &[&str]| words.iter().any(|word| rest.may_spell(word));
        let (names_something, is_declaration) = match first {
            b'p' => return is_any(&["rocedure", "ublic", "rivate"]),
            b't' => (is_any(&["ype"]), false),
            b'c' => (is_any(&["lass"]), is_any(&["haracter", "omplex"])),
            b'd' => (false, is_any(&["imension", "ouble"])),
            b'i' => (false, is_any(&["nteger"])),
            b'l' => (false, is_any(&["ogical"])),
            b'r' => (false, is_any(&["eal"])),
            _ => return false,
        };
        match self {
            Self::ModuleNames => names_something,
            Self::ArgumentsAndTypes if names_something => true,
            _ => (names_something || is_declaration) && (!is_whole || has_nested_parentheses(text)),
        }
    }
}

/// A function call in a declaration stands inside other parentheses.
fn has_nested_parentheses(text: &[u8]) -> bool {
    let mut is_open = false;
    memchr::memchr2_iter(b'(', b')', text).any(|at| {
        let opens = text[at] == b'(';
        std::mem::replace(&mut is_open, opens) && opens
    })
}
