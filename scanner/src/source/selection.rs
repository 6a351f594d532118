//! Intel's conditional compilation, `!DIR$ IF`. The front end does it, with or without a preprocessor.

use super::{
    condition::{self, Arithmetic},
    conditionals::Conditionals,
    cursor::{Cursor, is_name_byte},
    lines::{is_blank, split_while},
    macros::Definitions,
};
use std::collections::BTreeMap;

/// The value of each symbol, by its name in lower case.
pub type Symbols = BTreeMap<Vec<u8>, i64>;

/// The predefined macros and those of `-D` are symbols too. `#define` makes none.
pub fn initial_symbols(macros: &Definitions) -> Symbols {
    let symbols = macros.iter();
    symbols
        .map(|(name, definition)| (name.to_ascii_lowercase(), integer(&definition.body)))
        .collect()
}

pub struct Selection {
    symbols: Symbols,
    conditionals: Conditionals,
}

impl Selection {
    pub fn new(symbols: &Symbols) -> Self {
        Self {
            symbols: symbols.clone(),
            conditionals: Conditionals::default(),
        }
    }

    /// Whether the compiler reads the current line.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.conditionals.is_active()
    }

    /// Obeys the text after a sentinel, if that is one of the directives of this kind.
    pub fn obey(&mut self, directive: &[u8]) {
        let mut text = split_while(directive, |byte| byte != b'!')
            .0
            .to_ascii_lowercase();
        text.retain(|&byte| !is_blank(byte));
        let text = Cursor::new(&text);
        let symbols = &mut self.symbols;
        if let Some(condition) = text.after("if") {
            let holds = self.conditionals.is_active() && evaluate(condition, symbols);
            self.conditionals.open(holds);
        } else if let Some(rest) = text.after("else") {
            let holds = rest
                .after("if")
                .is_none_or(|condition| evaluate(condition, symbols));
            self.conditionals.next_branch(holds);
        } else if text.after("endif").is_some() {
            self.conditionals.close();
        } else if !self.conditionals.is_active() {
        } else if let Some(mut rest) = text.after("define")
            && let Some(name) = rest.name()
        {
            symbols.insert(
                name.into(),
                rest.after("=").map_or(0, |value| integer(value.rest())),
            );
        } else if let Some(name) = text.after("undefine").and_then(Cursor::last_name) {
            symbols.remove(name.as_bytes());
        }
    }
}

fn integer(text: &[u8]) -> i64 {
    String::from_utf8_lossy(text).parse().unwrap_or(0)
}

/// Puts numbers for the symbols and the logical constants, and leaves the rest to `condition`.
fn evaluate(mut text: Cursor, symbols: &Symbols) -> bool {
    let mut numeric = Vec::new();
    while let [first, rest @ ..] = text.rest() {
        let value = if let Some(mut after) = text.after("defined")
            && let Some(mut inside) = after.group()
        {
            text = after;
            // Anything but a name is what a preprocessor has put for a macro, which is defined.
            i64::from(
                inside
                    .name()
                    .is_none_or(|name| symbols.contains_key(name.as_bytes())),
            )
        } else if text.eat(".true.") {
            1
        } else if text.eat(".false.") {
            0
        } else if is_name_byte(*first) {
            let (word, after) = split_while(text.rest(), is_name_byte);
            text = Cursor::new(after);
            symbols.get(word).copied().unwrap_or_else(|| integer(word))
        } else {
            let operator_rest = rest.iter().position(|&byte| *first == b'.' && byte == b'.');
            let (operator, after) = text.rest().split_at(operator_rest.map_or(1, |at| at + 2));
            numeric.extend_from_slice(operator);
            text = Cursor::new(after);
            continue;
        };
        numeric.extend_from_slice(format!("({value})").as_bytes());
    }
    condition::evaluate(&numeric, Arithmetic::C).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words of `text` that are compiled. Lines that start with `$` are directives.
    fn selected(text: &str) -> String {
        let mut selection = Selection::new(&Symbols::from([(b"linux".to_vec(), 1)]));
        let mut is_compiled = |line: &&str| match line.strip_prefix('$') {
            Some(directive) => {
                selection.obey(directive.as_bytes());
                false
            }
            None => selection.is_active(),
        };
        text.split(';').filter(|line| is_compiled(line)).collect()
    }

    #[test]
    fn the_first_branch_that_holds_is_taken() {
        let text = "$IF DEFINED (_WIN32);a;$ELSE IF defined(LINUX) ! why;b;$ELSE;c;$END IF;d";
        assert_eq!(selected(text), "bd");
        assert_eq!(
            selected("$if (0==1);$if (1==1);a;$else;b;$endif;$else;c;$endif"),
            "c"
        );
    }

    #[test]
    fn symbols_are_defined_only_in_text_that_is_compiled() {
        let text = "$define N = 010;$if (.false.);$undefine n;$endif;$if (n.eq.10);a;$endif;\
            $undefine N;$if defined(n);b;$endif;$ivdep;c";
        assert_eq!(selected(text), "ac");
    }

    #[test]
    fn conditions_are_fortran_expressions() {
        for (condition, holds) in [
            ("(8-2-1 == 5 .AND. 2**3 >= 8)", true),
            ("(.NOT. DEFINED(x) .AND. linux /= 0)", true),
            ("(1.GT.2 .OR. unknown.NE.0)", false),
            ("(.TRUE. .NEQV. 1 < 2)", false),
            ("DEFINED (1)", true),
            ("(1 +", false),
        ] {
            assert_eq!(
                selected(&format!("$IF {condition};a")) == "a",
                holds,
                "{condition}"
            );
        }
    }
}
