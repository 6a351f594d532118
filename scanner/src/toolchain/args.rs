//! A compiler's command line, split into options with their values, and inputs.

mod splitting;

use crate::{
    Diagnostic, Family, Result, paths,
    words::{self, split_gnu_words},
};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Response files may name other response files, this deep.
const MAX_RESPONSE_DEPTH: usize = 64;

/// Options whose value is a path.
const PATH_VALUED: &[&str] = &[
    "-I",
    "-L",
    "-B",
    "-T",
    "-isystem",
    "-idirafter",
    "-iquote",
    "-include",
    "-imacros",
    "-isysroot",
    "--sysroot",
    "-fintrinsic-modules-path",
    "-resource-dir",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    /// The option without its value: `-I`, `-O2`. Empty for an input file. It serves to recognise
    /// the argument; only `words` has its exact bytes.
    pub option: String,
    /// The option's value, or the input's path.
    pub value: Option<OsString>,
    /// The one or two words as they were written.
    pub words: Vec<OsString>,
    /// The family whose command line it is part of.
    pub family: Family,
}

impl Argument {
    pub fn input(&self) -> Option<&Path> {
        self.path().filter(|_| self.option.is_empty())
    }

    pub fn path(&self) -> Option<&Path> {
        self.value.as_deref().map(Path::new)
    }

    /// The value of an option that takes a keyword or a number.
    pub fn text(&self) -> Option<&str> {
        self.value.as_deref()?.to_str()
    }

    /// The same option, written in the same way, with another value.
    pub fn with_value(&self, value: impl AsRef<OsStr>) -> Self {
        let mut words = self.words.clone();
        if let (Some(last), Some(old)) = (words.last_mut(), &self.value) {
            *last = OsStr::from_bytes(&last.as_bytes()[..last.len() - old.len()]).into();
            last.push(&value);
        }
        Self {
            value: Some(value.as_ref().into()),
            words,
            ..self.clone()
        }
    }
}

/// The arguments after the compiler's name, with response files expanded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CompilerArgs {
    pub family: Family,
    /// The absolute folder in which the compiler runs.
    pub working_folder: PathBuf,
    pub arguments: Vec<Argument>,
}

impl CompilerArgs {
    pub fn parse(
        family: Family,
        words: &[impl AsRef<OsStr>],
        working_folder: &Path,
    ) -> Result<Self> {
        let mut expanded = Vec::new();
        expand_response_files(words, working_folder, 0, &mut expanded)?;
        let arguments = splitting::split(family, expanded, working_folder);
        Ok(Self {
            family,
            working_folder: working_folder.into(),
            arguments,
        })
    }

    /// These arguments with more words after them.
    pub fn followed_by(&self, words: &[impl AsRef<OsStr>]) -> Result<Self> {
        let mut joined = self.clone();
        joined
            .arguments
            .extend(Self::parse(self.family, words, &self.working_folder)?.arguments);
        Ok(joined)
    }

    /// The options that reach the front end: those behind `-Wp,`, `-Xpreprocessor` and `-Xflang`
    /// are unwrapped, and follow the others.
    pub fn for_front_end(&self) -> Result<Self> {
        let mut passed = Vec::new();
        for argument in &self.arguments {
            if let Some(list) = words::strip_prefix(&argument.words[0], "-Wp,") {
                let parts = list.as_bytes().split(|byte| *byte == b',');
                passed.extend(words::owned(parts.map(OsStr::from_bytes)));
            } else if matches!(argument.option.as_str(), "-Xpreprocessor" | "-Xflang") {
                passed.extend(argument.value.clone());
            }
        }
        self.followed_by(&passed)
    }

    pub fn words(&self) -> Vec<OsString> {
        self.words_where(|_| true)
    }

    pub fn words_where(&self, keep: impl Fn(&Argument) -> bool) -> Vec<OsString> {
        let kept = self.arguments.iter().filter(|argument| keep(argument));
        kept.flat_map(|argument| argument.words.iter().cloned())
            .collect()
    }

    pub fn has(&self, option: &str) -> bool {
        self.arguments
            .iter()
            .any(|argument| argument.option == option)
    }

    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a OsStr> {
        let matching = self
            .arguments
            .iter()
            .filter(move |argument| argument.option == option);
        matching.filter_map(|argument| argument.value.as_deref())
    }

    /// The values of a path-valued option, made absolute.
    pub fn paths(&self, option: &str) -> Vec<PathBuf> {
        self.values(option)
            .map(|value| paths::absolute(&self.working_folder, value))
            .collect()
    }

    pub fn names_module_folder(&self, argument: &Argument) -> bool {
        self.family
            .conventions()
            .module_folder_flags
            .contains(&argument.option.as_str())
    }

    /// The absolute folder into which the compiler writes module files.
    pub fn module_folder(&self) -> PathBuf {
        let named = self
            .arguments
            .iter()
            .rfind(|argument| self.names_module_folder(argument));
        let folder = named.and_then(|argument| argument.path());
        paths::absolute(&self.working_folder, folder.unwrap_or(".".as_ref()))
    }

    /// The same arguments with absolute paths, which hold in any working folder.
    pub fn with_absolute_paths(&self) -> Self {
        let rebase = |argument: &Argument| {
            let value = argument.value.as_deref()?;
            let path = paths::absolute(&self.working_folder, value);
            let names_path = PATH_VALUED.contains(&argument.option.as_str())
                || self.names_module_folder(argument);
            let may_be_file = argument.option.is_empty()
                || argument.option.contains("linker")
                || splitting::has_guessed_value(argument);
            let passes_file = may_be_file && path.is_file();
            (names_path || passes_file).then(|| argument.with_value(&path))
        };
        let arguments = self
            .arguments
            .iter()
            .map(|a| rebase(a).unwrap_or_else(|| a.clone()));
        Self {
            arguments: arguments.collect(),
            ..self.clone()
        }
    }
}

fn expand_response_files(
    words: &[impl AsRef<OsStr>],
    folder: &Path,
    depth: usize,
    expanded: &mut Vec<OsString>,
) -> Result<()> {
    for word in words.iter().map(AsRef::as_ref) {
        // As in GCC and LLVM, `@name` is an ordinary word when there is no such file.
        match words::strip_prefix(word, "@")
            .map(|name| folder.join(name))
            .filter(|path| path.is_file())
        {
            None => expanded.push(word.into()),
            Some(path) if depth == MAX_RESPONSE_DEPTH => {
                let message = format!(
                    "response files nest more than {depth} deep at {}",
                    path.display()
                );
                return Err(Diagnostic::fault(message).help("remove the `@` that closes the loop"));
            }
            Some(path) => {
                let text = crate::files::read(&path)?;
                let inner =
                    split_gnu_words(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
                expand_response_files(&inner, folder, depth + 1, expanded)?;
            }
        }
    }
    Ok(())
}
