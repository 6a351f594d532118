//! A line of CMake's rules that compiles a Fortran source.

use fortmod_probe::{
    call::Call,
    shell::{self, Word},
};
use fortmod_scanner::words;
use std::{ffi::OsStr, ops::Range, os::unix::ffi::OsStrExt, path::Path};

/// What stands between fortmod's own path and the launcher's arguments.
pub const LAUNCHER: &str = " cmake-step compile ";
/// Takes the place of `LAUNCHER` in the command that writes the module files first.
const FIRST_PASS: &str = " cmake-step compile --first-pass ";

pub struct CompileLine<'a> {
    text: &'a [u8],
    /// Those of the simple command that compiles.
    words: Vec<Word>,
    /// The index of fortmod's path, if that is the launcher.
    launcher: Option<usize>,
    compiler: usize,
    object: usize,
}

pub fn is_hooked(line: &[u8]) -> bool {
    memchr::memmem::find(line, LAUNCHER.as_bytes()).is_some()
}

impl<'a> CompileLine<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let has_output = |words: &Vec<Word>| words.iter().any(|word| word.value == "-o");
        let words = shell::parse(text)
            .commands
            .into_iter()
            .map(|command| command.words)
            .find(has_output)?;
        let is_launcher =
            |five: &[Word]| five[1].value == "cmake-step" && five[2].value == "compile";
        let launcher = words.windows(6).position(is_launcher);
        let compiler = match launcher {
            // The user's own launcher stands before it.
            Some(at) => (at + 6..words.len())
                .find(|index| words[*index].value == words[at + 4].value)
                .unwrap_or(at + 6),
            None => Call::split(&words)?.launcher.len(),
        };
        let object = words.windows(2).rposition(|pair| pair[0].value == "-o")? + 1;
        Some(Self {
            text,
            words,
            launcher,
            compiler,
            object,
        })
    }

    /// The file of the directory's settings, if fortmod is the launcher.
    pub fn settings(&self) -> Option<&OsStr> {
        Some(&self.words[self.launcher? + 3].value)
    }

    pub fn object(&self) -> &OsStr {
        &self.words[self.object].value
    }

    /// CMake names the source by its absolute path, whose ending need not be one of Fortran's.
    fn source_position(&self) -> Option<usize> {
        let after_c = self
            .words
            .windows(2)
            .rposition(|pair| pair[0].value == "-c" && Path::new(&pair[1].value).is_absolute());
        let is_source = |word: &Word| {
            fortmod_scanner::toolchain::family::is_fortran_source(word.value.as_ref())
        };
        after_c
            .map(|at| at + 1)
            .or_else(|| self.words.iter().rposition(is_source))
    }

    pub fn source(&self) -> Option<&OsStr> {
        Some(&self.words[self.source_position()?].value)
    }

    /// The text of the compiler and its flags: what the compiles of many sources have in common.
    pub fn flags(&self) -> Vec<u8> {
        let files = [
            self.source_position(),
            Some(self.object - 1),
            Some(self.object),
        ];
        let is_flag = |at: &usize| !files.contains(&Some(*at)) && self.words[*at].value != "-c";
        let flags = (self.compiler..self.words.len()).filter(is_flag);
        Vec::from_iter(flags.map(|at| &self.text[self.words[at].span.clone()])).join(&b' ')
    }

    /// The `-D`, `-U` and `-I` words, as they are written.
    pub fn preprocessor_flags(&self) -> Vec<&'a [u8]> {
        let is_one = |word: &&Word| {
            word.value.len() > 2
                && ["-D", "-U", "-I"]
                    .iter()
                    .any(|start| words::starts_with(&word.value, start))
        };
        self.words
            .iter()
            .filter(is_one)
            .map(|word| &self.text[word.span.clone()])
            .collect()
    }

    /// The line without the last occurrence of each of these words.
    pub fn without(&self, unwanted: &[Vec<u8>]) -> Vec<u8> {
        let last = |text: &Vec<u8>| {
            self.words
                .iter()
                .rfind(|word| self.text[word.span.clone()] == text[..])
        };
        let mut spans = Vec::<Range<usize>>::from_iter(
            unwanted
                .iter()
                .filter_map(last)
                .map(|word| word.span.clone()),
        );
        spans.sort_by_key(|span| std::cmp::Reverse(span.start));
        let mut text = self.text.to_vec();
        spans.into_iter().for_each(|span| drop(text.drain(span)));
        text
    }

    /// The command of the first pass. It keeps a leading `cd`, and leaves out what follows the compile.
    pub fn first_pass(&self) -> Vec<u8> {
        let (start, end) = (
            self.words[0].span.start,
            self.words[self.words.len() - 1].span.end,
        );
        let own = &self.text[self.words[self.launcher.unwrap_or(0)].span.start..end];
        [
            &self.text[..start],
            &words::replace(own, LAUNCHER, FIRST_PASS),
        ]
        .concat()
    }
}

/// A word's value with Make's `$$` undone.
pub fn from_make(word: &OsStr) -> std::path::PathBuf {
    OsStr::from_bytes(&words::replace(word.as_bytes(), "$$", "$")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hooked_line_is_taken_apart() {
        let text = b"cd sub && time /f cmake-step compile /s /fc -- env A=1 /fc -DA '-Ia b' -c /k.x -o k.o && touch k";
        let line = CompileLine::parse(text).unwrap();
        assert_eq!(
            (
                line.settings().unwrap(),
                line.source().unwrap(),
                line.object()
            ),
            ("/s".as_ref(), "/k.x".as_ref(), "k.o".as_ref())
        );
        assert_eq!(line.flags(), b"/fc -DA '-Ia b'");
        assert_eq!(line.first_pass(), b"cd sub && /f cmake-step compile --first-pass /s /fc -- env A=1 /fc -DA '-Ia b' -c /k.x -o k.o");
    }
}
