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
    // Only plain digits count as a number here.
    let value = |body: &[u8]| integer(body).unwrap_or(0).max(0);
    let symbols = macros.iter();
    symbols
        .map(|(name, definition)| (name.to_ascii_lowercase(), value(&definition.body)))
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
    /// The compiler ignores one with a syntax error, even in text that it leaves out.
    pub fn obey(&mut self, directive: &[u8]) {
        let mut text = directive.to_ascii_lowercase();
        text.retain(|&byte| !is_blank(byte));
        let text = Cursor::new(&text);
        let symbols = &mut self.symbols;
        if let Some(condition) = text.after("if") {
            if let Some(holds) = evaluate(condition, symbols) {
                self.conditionals.open(holds);
            }
        } else if let Some(condition) = text.after("elseif") {
            if let Some(holds) = evaluate(condition, symbols) {
                self.conditionals.next_branch(holds);
            }
        } else if text.rest() == b"else" {
            self.conditionals.next_branch(true);
        } else if text.rest() == b"endif" {
            self.conditionals.close();
        } else if !self.conditionals.is_active() {
        } else if let Some(mut rest) = text.after("define")
            && let Some(name) = rest.name()
        {
            let value = match rest.rest() {
                [] => Some(1),
                [b'=', value @ ..] => symbols.get(value).copied().or_else(|| integer(value)),
                _ => None,
            };
            symbols.extend(value.map(|value| (name.into(), value)));
        } else if let Some(name) = text.after("undefine").and_then(Cursor::last_name) {
            symbols.remove(name.as_bytes());
        }
    }
}

fn integer(text: &[u8]) -> Option<i64> {
    String::from_utf8_lossy(text).parse().ok()
}

/// Puts numbers for the symbols, and leaves the rest to `condition`. `None` after a syntax error.
fn evaluate(mut text: Cursor, symbols: &Symbols) -> Option<bool> {
    let mut numeric = b"(".to_vec();
    while let [first, rest @ ..] = text.rest() {
        let value = if let Some(mut after) = text.after("defined")
            && let Some(inside) = after.group()
        {
            text = after;
            // Under fpp, `-DA` turns `defined(A)` into `defined(1)`, which is such an error.
            i64::from(symbols.contains_key(inside.last_name()?.as_bytes()))
        } else if is_name_byte(*first) {
            let (word, after) = split_while(text.rest(), is_name_byte);
            text = Cursor::new(after);
            symbols
                .get(word)
                .copied()
                .or_else(|| integer(word))
                .unwrap_or(0)
        } else {
            let operator_rest = rest.iter().position(|&byte| *first == b'.' && byte == b'.');
            let (operator, after) = text.rest().split_at(operator_rest.map_or(1, |at| at + 2));
            numeric.extend_from_slice(operator);
            text = Cursor::new(after);
            continue;
        };
        numeric.extend_from_slice(format!("({value})").as_bytes());
    }
    numeric.push(b')');
    condition::evaluate(&numeric, Arithmetic::C).ok()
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
        let text = "$IF DEFINED (_WIN32);a;$ELSE IF defined(LINUX);b;$ELSE;c;$END IF;d";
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
        ] {
            assert_eq!(
                selected(&format!("$IF {condition};a")) == "a",
                holds,
                "{condition}"
            );
        }
    }
}
