//! A compile command as CMake hands it to the launcher.

use crate::{settings::DirectorySettings, shell::FirstCommand};
use fortmod_probe::Compiler;
use fortmod_scanner::{Diagnostic, Result, paths, toolchain::family::is_fortran_source, words};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

/// What stands between fortmod's own path and the launcher's arguments, in a command of CMake's.
const LAUNCHER: &[u8] = b" cmake compile ";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HookedCommand {
    /// The file of the directory's settings.
    #[serde(with = "paths::stored")]
    pub settings: PathBuf,
    /// CMAKE_Fortran_COMPILER. The words before it are the user's launcher.
    #[serde(with = "paths::stored")]
    pub compiler: PathBuf,
    #[serde(with = "paths::stored")]
    pub folder: PathBuf,
    #[serde(serialize_with = "store_words", deserialize_with = "load_words")]
    pub words: Vec<OsString>,
}

fn store_words<S: Serializer>(words: &[OsString], to: S) -> std::result::Result<S::Ok, S::Error> {
    paths::stored_list::serialize(&Vec::from_iter(words.iter().map(PathBuf::from)), to)
}

fn load_words<'a, D: Deserializer<'a>>(from: D) -> std::result::Result<Vec<OsString>, D::Error> {
    paths::stored_list::deserialize::<_, Vec<_>>(from).map(words::owned)
}

impl HookedCommand {
    /// The launcher's arguments and all that follows them, if this line of a build file runs it.
    pub(crate) fn find_in(line: &[u8]) -> Option<&[u8]> {
        let at = memchr::memmem::find(line, LAUNCHER)?;
        Some(&line[at + LAUNCHER.len()..])
    }

    /// Reads what `find_in` found, as the shell would in `folder`.
    pub(crate) fn parse(arguments: &[u8], folder: &Path) -> Result<Self> {
        Self::from_words(FirstCommand::of(arguments).words(folder)?, folder)
    }

    pub(crate) fn from_words(arguments: Vec<OsString>, folder: &Path) -> Result<Self> {
        match &arguments[..] {
            [settings, compiler, separator, words @ ..] if separator == "--" => Ok(Self {
                settings: settings.into(),
                compiler: compiler.into(),
                folder: folder.into(),
                words: words.into(),
            }),
            _ => Err(Diagnostic::unable(format!(
                "{arguments:?} is no command of fortmod's launcher"
            ))
            .help("run CMake on this build folder again")),
        }
    }

    fn object_position(&self) -> Option<usize> {
        self.words
            .windows(2)
            .rposition(|pair| pair[0] == "-o")
            .map(|at| at + 1)
    }

    pub(crate) fn object(&self) -> Result<PathBuf> {
        let at = self.object_position().ok_or_else(|| {
            Diagnostic::unable("CMake's compile command has no `-o`")
                .help("keep `-o <OBJECT>` in CMAKE_Fortran_COMPILE_OBJECT")
        })?;
        Ok(paths::absolute(&self.folder, &self.words[at]))
    }

    /// CMake names the source by its absolute path, whose ending need not be one of Fortran's.
    pub(crate) fn source(&self) -> Result<PathBuf> {
        let is_source =
            |word: &&OsString| Path::new(word).is_absolute() && is_fortran_source(word.as_ref());
        let after_c = || {
            self.words
                .windows(2)
                .rfind(|pair| pair[0] == "-c")
                .map(|pair| &pair[1])
        };
        let word = self
            .words
            .iter()
            .rfind(is_source)
            .or_else(after_c)
            .ok_or_else(|| {
                Diagnostic::unable("CMake's compile command names no source")
                    .help("keep `-c <SOURCE>` in CMAKE_Fortran_COMPILE_OBJECT")
            })?;
        Ok(self.folder.join(word))
    }

    pub(crate) fn compiler_position(&self) -> usize {
        self.words
            .iter()
            .position(|word| *word == self.compiler)
            .unwrap_or(0)
    }

    /// Applies the settings, and puts `words` in the place of the input file `input`.
    pub(crate) fn replace_input(
        &mut self,
        settings: &DirectorySettings,
        input: &OsStr,
        words: &[OsString],
    ) {
        for flag in &settings.ignored_flags {
            if let Some(at) = self.words.iter().rposition(|word| *word == **flag) {
                self.words.remove(at);
            }
        }
        if let Some(at) = self.words.iter().rposition(|word| word == input) {
            let added = settings.added_flags.iter().map(OsString::from);
            self.words
                .splice(at..=at, added.chain(words.iter().cloned()));
        }
    }

    /// The compiler and its flags: what the compiles of many sources have in common.
    pub(crate) fn without_files(&self, source: &Path) -> Vec<OsString> {
        let mut words = self.words.clone();
        if let Some(at) = self.object_position() {
            words.drain(at - 1..=at);
        }
        words.drain(..self.compiler_position());
        words.retain(|word| word != "-c" && word != source);
        words
    }

    pub(crate) fn locate_compiler(&self) -> Result<Compiler> {
        Ok(Compiler::split(&self.words[self.compiler_position()..], &self.folder)?.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_a_build_file_is_taken_apart() {
        let line = b"cd /b && time /bin/fortmod cmake compile /o env -- ccache env fc \"-Ia b\" -c /s/k.inc -o d/k.o && x";
        let command =
            HookedCommand::parse(HookedCommand::find_in(line).unwrap(), Path::new("/b")).unwrap();
        assert_eq!(command.object().unwrap(), Path::new("/b/d/k.o"));
        assert_eq!(
            command.without_files(&command.source().unwrap()),
            ["env", "fc", "-Ia b"]
        );
    }
}
