//! Reads a gfortran module file: a gzipped header line, then S-expressions.

use std::io::Read;

const MAX_TEXT_BYTES: u64 = 1 << 30;
/// Dropping a tree recurses, so its depth is limited.
const MAX_DEPTH: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sexpr<'a> {
    Atom(&'a str),
    Integer(i64),
    /// Without the outer quotes. A quote inside stays doubled.
    String(&'a str),
    List(Vec<Sexpr<'a>>),
}

impl<'a> Sexpr<'a> {
    pub fn list(&self) -> Option<&[Self]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(*value),
            _ => None,
        }
    }

    pub fn string(&self) -> Option<&'a str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }
}

/// The text after the header line, or `None` if `bytes` are no gfortran module file.
pub fn module_text(bytes: &[u8]) -> Option<String> {
    let mut unzipped = Vec::new();
    let mut decoder = flate2::read::GzDecoder::new(bytes).take(MAX_TEXT_BYTES);
    decoder.read_to_end(&mut unzipped).ok()?;
    let header = unzipped.strip_prefix(b"GFORTRAN module version");
    // The header names the source, in any encoding. Elsewhere gfortran escapes what is not ASCII.
    let end = header.and(memchr::memchr(b'\n', &unzipped))?;
    unzipped.drain(..=end);
    String::from_utf8(unzipped).ok()
}

/// The expressions of `text`, or `None` if its parentheses or quotes do not pair up.
pub fn parse(mut text: &str) -> Option<Vec<Sexpr<'_>>> {
    let mut outer = Vec::new();
    let mut items = Vec::new();
    loop {
        text = text.trim_ascii_start();
        let length = match text.as_bytes().first() {
            None => return outer.is_empty().then_some(items),
            Some(b'(') if outer.len() == MAX_DEPTH => return None,
            Some(b'(') => {
                outer.push(std::mem::take(&mut items));
                1
            }
            Some(b')') => {
                let list = std::mem::replace(&mut items, outer.pop()?);
                items.push(Sexpr::List(list));
                1
            }
            Some(b'\'') => {
                let mut end = 0;
                while text[end..].starts_with('\'') {
                    end += text[end + 1..].find('\'')? + 2;
                }
                items.push(Sexpr::String(&text[1..end - 1]));
                end
            }
            Some(_) => {
                let ends_word = |c: char| c.is_ascii_whitespace() || c == '(' || c == ')';
                let word = &text[..text.find(ends_word).unwrap_or(text.len())];
                items.push(word.parse().map_or(Sexpr::Atom(word), Sexpr::Integer));
                word.len()
            }
        };
        text = &text[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::{Sexpr::*, *};

    #[test]
    fn reads_each_kind_of_item() {
        let list = List(vec![
            Integer(-1),
            String("it''s ("),
            String(""),
            List(vec![]),
        ]);
        assert_eq!(
            parse("A-B\n(-1 'it''s (' '' ())"),
            Some(vec![Atom("A-B"), list])
        );
    }

    #[test]
    fn refuses_what_does_not_pair_up() {
        for text in ["(", ")", "('a)", &"(".repeat(100_000)] {
            assert_eq!(parse(text), None);
        }
        assert_eq!(module_text(b"not gzip"), None);
    }
}
