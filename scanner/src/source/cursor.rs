//! Reads the tokens of one statement. Blanks are optional, as fixed form has none.

use super::lines::split_while;

#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self(text.strip_prefix(b" ").unwrap_or(text))
    }

    pub fn rest(self) -> &'a [u8] {
        self.0
    }

    pub fn at_end(self) -> bool {
        self.0.is_empty()
    }

    /// The cursor after `token`, if that comes next.
    #[inline]
    pub fn after(self, token: &str) -> Option<Self> {
        self.0.strip_prefix(token.as_bytes()).map(Self::new)
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        self.after(token).map(|rest| *self = rest).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    pub fn eat_any(&mut self, tokens: &[&str]) -> bool {
        tokens.iter().any(|token| self.eat(token))
    }

    pub fn name(&mut self) -> Option<&'a str> {
        let (name, rest) = split_while(self.0, is_name_byte);
        if name.first()?.is_ascii_digit() {
            return None;
        }
        *self = Self::new(rest);
        str::from_utf8(name).ok()
    }

    /// The name that is all that is left.
    pub fn last_name(mut self) -> Option<&'a str> {
        self.name().filter(|_| self.at_end())
    }

    pub fn skip_digits(&mut self) {
        *self = Self::new(split_while(self.0, |byte| byte.is_ascii_digit()).1);
    }

    /// What the parentheses that come next hold.
    pub fn group(&mut self) -> Option<Self> {
        let inside = self.after("(")?.0;
        let end = top_level(inside, b')')?;
        *self = Self::new(&inside[end + 1..]);
        Some(Self(&inside[..end]))
    }

    /// The text before and after the first `::` outside parentheses.
    pub fn split_at_colons(self) -> Option<(Self, Self)> {
        let (before, rest) = self.0.split_at(top_level(self.0, b':')?);
        Some((Self(before), Self(rest).after("::")?))
    }

    /// The items of a list with commas.
    pub fn items(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let end = top_level(self.0, b',').unwrap_or(self.0.len());
            let item = Some(Self(&self.0[..end])).filter(|_| !self.at_end());
            self = Self::new(self.0.get(end + 1..).unwrap_or_default());
            item
        })
    }
}

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'$' | b'@')
}

/// Where `wanted` first stands outside quotes, parentheses and brackets.
fn top_level(text: &[u8], wanted: u8) -> Option<usize> {
    let (mut depth, mut quote) = (0usize, None);
    text.iter().position(|&byte| {
        match byte {
            _ if quote.is_some() => quote = quote.filter(|&open| open != byte),
            _ if byte == wanted && depth == 0 => return true,
            b'"' | b'\'' => quote = Some(byte),
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        false
    })
}
