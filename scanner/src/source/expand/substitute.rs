//! Puts the arguments of a call into a macro's body.

use super::{Exceeded, Expander, MAX_ARGUMENT_DEPTH};
use crate::{
    source::{
        lines::skip_blanks,
        macros::{Macro, Macros, SEAM},
        quotes::Quotes,
        with_stack,
    },
    toolchain::dialect::Preprocessor,
};

impl Expander {
    pub(super) fn substitute(
        &mut self,
        macros: &mut Macros,
        definition: &Macro,
        mut body: &[u8],
        arguments: &[&[u8]],
        out: &mut Vec<u8>,
    ) -> Result<(), Exceeded> {
        let parameters = definition.parameters.as_deref().unwrap_or_default();
        let argument_for = |word: &[u8]| {
            let index = parameters.iter().position(|name| **name == *word)?;
            arguments.get(index).copied()
        };
        if self.is_traditional() {
            // Parameters are replaced inside quotes too, and arguments are not expanded first.
            while !body.is_empty() {
                let (plain, rest) = macros.words.skip_to_word(body);
                let (word, rest) = macros.words.split(rest);
                out.extend(plain.iter().filter(|&&byte| byte != SEAM));
                let text = argument_for(word).unwrap_or(word);
                self.charge(text.len())?;
                out.extend_from_slice(text);
                body = rest;
            }
            return Ok(());
        }
        let mut quotes = Quotes::new(self.preprocessor);
        while !body.is_empty() {
            let (plain, rest) = body.split_at(quotes.before_word(body));
            let (word, mut rest) = macros.words.split(rest);
            let operator = plain.trim_ascii_end();
            let is_pasted = operator.ends_with(b"##") || skip_blanks(rest).starts_with(b"##");
            // In an object-like macro, flang expands both sides of `##` before it pastes them.
            let seam =
                self.preprocessor == Preprocessor::Integrated && definition.parameters.is_none();
            write_pasted(plain, seam, out);
            match argument_for(word) {
                None if word == b"__VA_OPT__" && definition.is_variadic => {
                    let inside;
                    (inside, rest) = split_group(rest);
                    let is_given = |last: &&[u8]| !last.trim_ascii().is_empty();
                    if arguments.last().is_some_and(is_given) {
                        self.nested(|this| {
                            this.substitute(macros, definition, inside, arguments, out)
                        })?;
                    }
                }
                None => out.extend_from_slice(word),
                Some(argument) => {
                    self.charge(argument.len())?;
                    if operator.ends_with(b"#") && !operator.ends_with(b"##") {
                        out.truncate(out.trim_ascii_end().len().saturating_sub(1));
                        write_quoted(argument.trim_ascii(), out);
                    } else if is_pasted {
                        out.extend_from_slice(argument.trim_ascii());
                    } else if self.preprocessor == Preprocessor::Fpp {
                        self.nested(|this| this.scan(macros, argument.trim_ascii(), out))?;
                    } else if self.in_condition {
                        out.extend_from_slice(argument);
                    } else {
                        self.nested(|this| this.scan(macros, argument, out))?;
                    }
                }
            }
            body = rest;
        }
        Ok(())
    }

    fn nested<T>(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<T, Exceeded>,
    ) -> Result<T, Exceeded> {
        if self.argument_depth == MAX_ARGUMENT_DEPTH {
            return Err(format!("{MAX_ARGUMENT_DEPTH} nested macro arguments"));
        }
        self.argument_depth += 1;
        let result = with_stack(|| step(self));
        self.argument_depth -= 1;
        result
    }
}

/// Splits `(inside)rest`.
fn split_group(text: &[u8]) -> (&[u8], &[u8]) {
    let Some(text) = skip_blanks(text).strip_prefix(b"(") else {
        return (b"", text);
    };
    let mut depth = 1;
    let end = text.iter().position(|&byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    end.map_or((text, b""), |end| (&text[..end], &text[end + 1..]))
}

/// Writes `text`, which holds no names, without each `##` and the blanks around it.
fn write_pasted(mut text: &[u8], leaves_seam: bool, out: &mut Vec<u8>) {
    let mut quotes = Quotes::new(Preprocessor::Integrated);
    while let [byte, rest @ ..] = text {
        if !quotes.step(*byte) && text.starts_with(b"##") {
            out.truncate(out.trim_ascii_end().len());
            out.extend(leaves_seam.then_some(SEAM));
            text = skip_blanks(&text[2..]);
        } else {
            out.push(*byte);
            text = rest;
        }
    }
}

fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        if byte == b'"' {
            out.push(byte);
        }
        out.push(byte);
    }
    out.push(b'"');
}
