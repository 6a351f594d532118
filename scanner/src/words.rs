//! The words of a command. They are bytes, as a path in one need not be UTF-8.

use crate::{Diagnostic, Result};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
};

/// Owned copies of any kind of words.
pub fn owned<S: AsRef<OsStr>>(words: impl IntoIterator<Item = S>) -> Vec<OsString> {
    words.into_iter().map(|word| word.as_ref().into()).collect()
}

/// One word made of two, such as an option and its value.
pub fn joined(start: &str, rest: impl AsRef<OsStr>) -> OsString {
    let mut word = OsString::from(start);
    word.push(rest);
    word
}

pub fn strip_prefix<'a>(word: &'a OsStr, start: &str) -> Option<&'a OsStr> {
    word.as_bytes()
        .strip_prefix(start.as_bytes())
        .map(OsStr::from_bytes)
}

pub fn starts_with(word: &OsStr, start: &str) -> bool {
    strip_prefix(word, start).is_some()
}

/// For a file format that holds only text.
pub fn to_text<S: AsRef<OsStr>>(words: impl IntoIterator<Item = S>) -> Result<Vec<String>> {
    let as_text = |word: S| match word.as_ref().to_str() {
        Some(text) => Ok(text.to_owned()),
        None => Err(
            Diagnostic::unable(format!("the argument {:?} is not UTF-8", word.as_ref()))
                .help("rename that file or folder"),
        ),
    };
    words.into_iter().map(as_text).collect()
}

/// As `quote::shell_line`, for a message or for words that are UTF-8.
pub fn shell_words<S: AsRef<OsStr>>(words: &[S]) -> String {
    String::from_utf8_lossy(&crate::quote::shell_line(words)).into()
}

/// Splits as GCC and LLVM split response files and quote `-###` output. Unlike in a shell, `#`
/// starts no comment, and a backslash escapes inside either kind of quote.
pub fn split_gnu_words(text: impl AsRef<[u8]>) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.as_ref().iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words
        .into_iter()
        .chain(word)
        .map(OsString::from_vec)
        .collect()
}

/// Every run of bytes in `text` that could be a Fortran name, in lower case.
pub fn identifiers(text: &[u8]) -> rustc_hash::FxHashSet<Vec<u8>> {
    let runs = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    let names = runs.filter(|run| !run.is_empty());
    names.map(<[u8]>::to_ascii_lowercase).collect()
}

/// `text` with `new` in the place of each `old`.
pub fn replace(text: &[u8], old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Vec<u8> {
    let (mut result, mut start) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(text, old.as_ref()) {
        result.extend([&text[start..at], new.as_ref()].concat());
        start = at + old.as_ref().len();
    }
    result.extend(&text[start..]);
    result
}

/// The value of `option` if `word` starts with it: the rest of the word, or else the next word.
pub fn option_value<'a>(
    word: &'a OsStr,
    option: &str,
    rest: &mut impl Iterator<Item = &'a OsStr>,
) -> Option<&'a OsStr> {
    match strip_prefix(word, option)? {
        joined if joined.is_empty() => rest.next(),
        joined => Some(joined),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gnu_words_keep_their_bytes() {
        let words = split_gnu_words(b" \"a b\" 'c\\'d' #e \"\" caf\xe9");
        assert_eq!(words[..4], ["a b", "c'd", "#e", ""]);
        assert_eq!(words[4].as_bytes(), b"caf\xe9");
        assert!(to_text(&words).unwrap_err().message.contains("caf\\xE9"));
    }
}
