//! As much of GNU Make's command line as decides which rules there are.

use crate::state::State;
use fortmod_scanner::{Diagnostic, Digest, Result, files, paths, words};
use std::{
    ffi::{OsStr, OsString},
    io::Read,
    os::unix::{ffi::OsStrExt, fs::FileTypeExt},
    path::{Path, PathBuf},
};

/// In the order in which Make tries them.
pub const MAKEFILE_NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// The names under which `-f` takes a makefile from standard input.
const STANDARD_INPUT: [&str; 2] = ["-", "/dev/stdin"];
const TAKE_A_VALUE: &[u8] = b"CEfIoW";
const LONG_OPTIONS: &[(&str, u8)] = &[
    ("directory", b'C'),
    ("eval", b'E'),
    ("file", b'f'),
    ("makefile", b'f'),
    ("include-dir", b'I'),
    ("old-file", b'o'),
    ("assume-old", b'o'),
    ("new-file", b'W'),
    ("assume-new", b'W'),
    ("what-if", b'W'),
    ("environment-overrides", b'e'),
    ("no-builtin-rules", b'r'),
    ("no-builtin-variables", b'R'),
    ("just-print", b'n'),
    ("dry-run", b'n'),
    ("recon", b'n'),
    ("question", b'q'),
    ("touch", b't'),
    ("help", b'h'),
    ("version", b'v'),
    ("jobs", b'j'),
    ("load-average", b'l'),
    ("max-load", b'l'),
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arguments {
    /// Where Make works, after `-C`.
    pub folder: PathBuf,
    /// Those that `-f` names.
    pub makefiles: Vec<PathBuf>,
    /// The assignments, and the options that change how makefiles are read.
    pub settings: Vec<OsString>,
    pub goals: Vec<OsString>,
}

/// What Make is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Build,
    /// `-n`, `-q` or `-t`: no recipe runs.
    Pretend,
    /// It prints its version, its help or a usage error, and reads no makefile.
    Answer,
}

impl Arguments {
    pub fn parse(words: &[OsString], working_folder: &Path) -> (Self, Mode) {
        let mut arguments = Self {
            folder: working_folder.into(),
            ..Self::default()
        };
        let (mut mode, mut words, mut has_options) = (Mode::Build, words.iter().peekable(), true);
        while let Some(word) = words.next() {
            let (letters, value) = match word.as_bytes() {
                b"--" if has_options => {
                    has_options = false;
                    continue;
                }
                [b'-', b'-', long @ ..] if has_options => long_option(long),
                [b'-', letters @ ..] if has_options => short_options(letters),
                text if text.contains(&b'=') => {
                    arguments.settings.push(word.clone());
                    continue;
                }
                _ => {
                    arguments.goals.push(word.clone());
                    continue;
                }
            };
            for letter in letters {
                let value = match value {
                    None if TAKE_A_VALUE.contains(letter) => match words.next() {
                        Some(next) => next,
                        None => return (arguments, Mode::Answer),
                    },
                    None if b"jl".contains(letter) => {
                        let is_number = |next: &&OsString| {
                            next.to_str()
                                .is_some_and(|next| next.parse::<f64>().is_ok())
                        };
                        words.next_if(is_number);
                        continue;
                    }
                    _ => value.unwrap_or_default(),
                };
                match letter {
                    b'C' => {
                        arguments.folder = paths::real(&paths::absolute(&arguments.folder, value))
                    }
                    b'f' => arguments.makefiles.push(value.into()),
                    b'E' => arguments.settings.push(words::joined("--eval=", value)),
                    b'I' => arguments.settings.push(words::joined("-I", value)),
                    b'e' | b'r' | b'R' => arguments
                        .settings
                        .push(format!("-{}", char::from(*letter)).into()),
                    b'n' | b'q' | b't' => mode = Mode::Pretend,
                    b'h' | b'v' => return (arguments, Mode::Answer),
                    _ => {}
                }
            }
        }
        (arguments, mode)
    }

    /// One that can be read only once, as it is standard input or another pipe.
    pub fn piped_makefile(&self) -> Option<&Path> {
        let is_piped = |name: &&Path| {
            let file = self.folder.join(name).metadata();
            let is_pipe = file.is_ok_and(|file| file.file_type().is_fifo());
            is_pipe || STANDARD_INPUT.iter().any(|own| name.as_os_str() == *own)
        };
        self.makefiles.iter().map(PathBuf::as_path).find(is_piped)
    }

    /// The makefiles that Make reads first.
    pub fn makefile_names(&self) -> Vec<PathBuf> {
        if self.makefiles.is_empty() {
            Vec::from_iter(default_makefile(&self.folder).map(PathBuf::from))
        } else {
            self.makefiles.clone()
        }
    }

    /// The options that make Make read `last` after the makefiles that it would read anyway.
    pub fn options_to_append(&self, last: &Path) -> Vec<OsString> {
        let default = default_makefile(&self.folder).filter(|_| self.makefiles.is_empty());
        let files = default.map(Path::new).into_iter().chain([last]);
        files.flat_map(|file| ["-f".into(), file.into()]).collect()
    }
}

/// `words`, with a saved copy in place of each makefile that comes from a pipe, which the dry run
/// could not read a second time.
pub(crate) fn with_saved_pipes(
    words: &[OsString],
    working_folder: &Path,
    state: &State,
) -> Result<Vec<OsString>> {
    let mut words = words.to_vec();
    loop {
        let arguments = Arguments::parse(&words, working_folder).0;
        let Some(name) = arguments.piped_makefile() else {
            return Ok(words);
        };
        let start_of = |word: &OsString| {
            let start = word.as_bytes().strip_suffix(name.as_os_str().as_bytes())?;
            matches!(start, [] | [b'-', .., b'f' | b'='])
                .then(|| OsStr::from_bytes(start).to_owned())
        };
        let mut starts = words.iter().map(start_of).enumerate();
        let Some((at, Some(mut word))) = starts.find(|(_, start)| start.is_some()) else {
            return Ok(words);
        };
        let mut text = Vec::new();
        if name.as_os_str() == "-" {
            let read = std::io::stdin().read_to_end(&mut text);
            read.map_err(Diagnostic::io("read", "the standard input".as_ref()))?;
        } else {
            text = files::read(&arguments.folder.join(name))?;
        }
        let copy = format!("piped-{:.12}.mk", Digest::of(&text));
        let copy = state.file(&arguments.folder, copy);
        files::write_if_changed(&copy, &text)?;
        word.push(&copy);
        words[at] = word;
        words.insert(0, words::joined("--old-file=", copy));
    }
}

pub fn default_makefile(folder: &Path) -> Option<&'static str> {
    MAKEFILE_NAMES
        .into_iter()
        .find(|name| folder.join(name).exists())
}

/// Make takes any start of a long option that fits only one.
fn long_option(text: &[u8]) -> (&[u8], Option<&OsStr>) {
    let mut parts = text.splitn(2, |byte| *byte == b'=');
    let name = parts.next().unwrap_or_default();
    let known = LONG_OPTIONS
        .iter()
        .find(|(long, _)| long.as_bytes().starts_with(name));
    let letter = known.map(|(_, letter)| std::slice::from_ref(letter));
    (
        letter.unwrap_or_default(),
        parts.next().map(OsStr::from_bytes),
    )
}

/// The letters of a cluster such as `-skj4`, and the value that is joined to the last.
fn short_options(text: &[u8]) -> (&[u8], Option<&OsStr>) {
    let last = text
        .iter()
        .position(|letter| TAKE_A_VALUE.contains(letter) || b"jlO".contains(letter));
    let (letters, value) = text.split_at(last.map_or(text.len(), |at| at + 1));
    (
        letters,
        (!value.is_empty()).then(|| OsStr::from_bytes(value)),
    )
}

/// MAKEFLAGS starts with the letters of the options that take no value. Returns those, and the rest.
pub fn split_makeflags(flags: &OsStr) -> (&[u8], &[u8]) {
    let first = flags
        .as_bytes()
        .split(|byte| *byte == b' ')
        .next()
        .unwrap_or_default();
    let letters = if first.iter().all(u8::is_ascii_alphabetic) {
        first.len()
    } else {
        0
    };
    flags.as_bytes().split_at(letters)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> (Arguments, Mode) {
        Arguments::parse(&words::owned(line.split(' ')), Path::new("/no-such"))
    }

    #[test]
    fn options_are_read_in_each_spelling() {
        let (arguments, mode) =
            parse("-skC a --dir=b -j 8 all -fx --file y -rIinc A=1 -W new -Otarget -- -z");
        assert_eq!(mode, Mode::Build);
        assert_eq!(arguments.folder, Path::new("/no-such/a/b"));
        assert_eq!(arguments.makefiles, ["x", "y"].map(PathBuf::from));
        assert_eq!(arguments.settings, ["-r", "-Iinc", "A=1"]);
        assert_eq!(arguments.goals, ["all", "-z"]);
    }

    #[test]
    fn only_a_number_belongs_to_the_option_before_it() {
        assert_eq!(parse("-j test").0.goals, ["test"]);
        assert_eq!(parse("--jobs 2 --dry-run").1, Mode::Pretend);
        assert_eq!(parse("all -C").1, Mode::Answer);
    }
}
