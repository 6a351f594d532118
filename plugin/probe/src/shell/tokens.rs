//! Splits a line of shell into words and operators, by the rules of POSIX.

use std::{
    ffi::{OsStr, OsString},
    ops::Range,
    os::unix::ffi::OsStringExt,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// Without its quotes. What the shell would expand stays as it is written.
    pub value: OsString,
    /// Where it stands in the line, quotes included.
    pub span: Range<usize>,
    /// False if it holds a variable, a command substitution, a wildcard or a leading `~`.
    pub is_literal: bool,
}

impl AsRef<OsStr> for Word {
    fn as_ref(&self) -> &OsStr {
        &self.value
    }
}

pub enum Token {
    Word(Word),
    /// The file after `>` or `>>`.
    Output(Word),
    /// `;`, `&`, `|` or a new line. `&&` and `||` count as two.
    End,
    /// `;;`
    EndOfCase,
    Open,
    Close,
}

pub struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
    has_here_document: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            text,
            at: 0,
            has_here_document: false,
        }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let count = rest.iter().take_while(|byte| skips(**byte)).count();
        self.at += count;
        &rest[..count]
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.rest() {
                [b' ' | b'\t', ..] => self.at += 1,
                [b'\\', b'\n', ..] => self.at += 2,
                _ => return,
            }
        }
    }

    /// The file that a redirection writes, if it writes one.
    fn redirection(&mut self) -> Option<Word> {
        self.skip_while(|byte| byte.is_ascii_digit());
        let operator = self.skip_while(|byte| b"<>&|".contains(&byte));
        self.has_here_document |= operator == b"<<";
        self.skip_blanks();
        let file = self.word();
        let is_descriptor = |name: &str| name == "-" || name.parse::<u8>().is_ok();
        let copies = operator.ends_with(b"&") && file.value.to_str().is_some_and(is_descriptor);
        (operator.contains(&b'>') && !copies).then_some(file)
    }

    fn word(&mut self) -> Word {
        let start = self.at;
        let (mut value, mut is_quoted) = (Vec::new(), false);
        let mut is_literal = !self.rest().starts_with(b"~");
        loop {
            match self.rest() {
                [] => break,
                [b'\\', b'\n', ..] => self.at += 2,
                [b'\\', byte, ..] if !is_quoted || b"$`\"\\".contains(byte) => {
                    value.push(*byte);
                    self.at += 2;
                }
                [b'"', ..] => {
                    is_quoted = !is_quoted;
                    self.at += 1;
                }
                [b'$' | b'`', ..] => {
                    let from = self.at;
                    self.skip_expansion();
                    value.extend(&self.text[from..self.at]);
                    is_literal = false;
                }
                [b'\'', ..] if !is_quoted => value.extend(self.single_quoted()),
                [byte, ..] if !is_quoted && b" \t\n;&|()<>".contains(byte) => break,
                [byte, ..] => {
                    is_literal &= is_quoted || !b"*?[".contains(byte);
                    value.push(*byte);
                    self.at += 1;
                }
            }
        }
        Word {
            value: OsString::from_vec(value),
            span: start..self.at,
            is_literal,
        }
    }

    fn single_quoted(&mut self) -> &'a [u8] {
        self.at += 1;
        let inside = self.skip_while(|byte| byte != b'\'');
        self.at = self.text.len().min(self.at + 1);
        inside
    }

    /// Moves past `$`, `${...}`, `$(...)` or a pair of backquotes.
    fn skip_expansion(&mut self) {
        let (length, closer) = match self.rest() {
            [b'`', ..] => (1, b'`'),
            [_, b'(', ..] => (2, b')'),
            [_, b'{', ..] => (2, b'}'),
            _ => return self.at += 1,
        };
        self.at += length;
        let mut closers = vec![closer];
        while let (Some(&awaited), [byte, after @ ..]) = (closers.last(), self.rest()) {
            match byte {
                b'\\' => self.at += usize::from(!after.is_empty()),
                _ if *byte == awaited => drop(closers.pop()),
                _ if awaited == b'`' => {}
                b'\'' if awaited != b'"' => {
                    self.single_quoted();
                    continue;
                }
                b'"' | b'`' => closers.push(*byte),
                b'(' if awaited != b'"' => closers.push(b')'),
                b'{' if awaited == b'}' => closers.push(b'}'),
                _ => {}
            }
            self.at += 1;
        }
    }
}

impl Iterator for Tokens<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        loop {
            self.skip_blanks();
            let rest = self.rest();
            let after_number = rest.iter().find(|byte| !byte.is_ascii_digit());
            let (length, token) = match rest {
                [] => return None,
                [b'\n', ..] if self.has_here_document => return None,
                [b'#', ..] => {
                    self.skip_while(|byte| byte != b'\n');
                    continue;
                }
                _ if matches!(after_number, Some(b'<' | b'>')) || rest.starts_with(b"&>") => {
                    match self.redirection() {
                        Some(file) => return Some(Token::Output(file)),
                        None => continue,
                    }
                }
                [b';', b';', ..] => (2, Token::EndOfCase),
                [b';' | b'&' | b'|' | b'\n', ..] => (1, Token::End),
                [b'(', ..] => (1, Token::Open),
                [b')', ..] => (1, Token::Close),
                _ => return Some(Token::Word(self.word())),
            };
            self.at += length;
            return Some(token);
        }
    }
}
