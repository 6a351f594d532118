//! Keeps users' text as text in the languages that fortmod writes. It works on bytes, as a path need not
//! be UTF-8.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

/// `escape` gives what goes before each byte that is special.
fn escaped(text: &[u8], escape: impl Fn(u8) -> Option<u8>) -> Vec<u8> {
    let each = text
        .iter()
        .map(|byte| escape(*byte).into_iter().chain([*byte]));
    each.flatten().collect()
}

/// One word for a shell.
pub fn shell(word: impl AsRef<OsStr>) -> Vec<u8> {
    // Only a NUL makes quoting fail, and no program can receive one in an argument.
    let quoter = shlex::bytes::Quoter::new().allow_nul(true);
    let quoted = quoter.quote(word.as_ref().as_bytes());
    quoted.unwrap_or_default().into()
}

/// A line that a shell splits into exactly these words.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    Vec::from_iter(words.into_iter().map(shell)).join(&b' ')
}

/// Shell text, for a recipe of Make's or a variable of Ninja's.
pub fn command(text: &[u8]) -> Vec<u8> {
    escaped(text, |byte| (byte == b'$').then_some(b'$'))
}

/// A target or a prerequisite of Make's. It holds none of `NOT_FOR_MAKE`.
pub fn make(name: impl AsRef<OsStr>) -> Vec<u8> {
    escaped(name.as_ref().as_bytes(), |byte| match byte {
        b'$' => Some(b'$'),
        b' ' | b'#' | b':' => Some(b'\\'),
        _ => None,
    })
}

/// The characters that a rule of Make's cannot have in a name.
pub const NOT_FOR_MAKE: &[u8] = b"\n\r\t;=%|*?[\\";

/// A path in an edge of Ninja's. It holds no `|` and no line end.
pub fn ninja(path: impl AsRef<OsStr>) -> Vec<u8> {
    escaped(path.as_ref().as_bytes(), |byte| {
        b"$ :".contains(&byte).then_some(b'$')
    })
}

/// A quoted argument of CMake's.
pub fn cmake(text: impl AsRef<OsStr>) -> Vec<u8> {
    let inside = escaped(text.as_ref().as_bytes(), |byte| {
        b"\\\"$".contains(&byte).then_some(b'\\')
    });
    [b"\"", &inside[..], b"\""].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_stays_text() {
        assert_eq!(super::cmake(r#"/a "${b}\"#), br#""/a \"\${b}\\""#);
        assert_eq!(super::ninja("a $:#"), b"a$ $$$:#");
        assert_eq!(super::make("a $:#"), br"a\ $$\:\#");
    }
}
