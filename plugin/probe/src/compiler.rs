//! The command that starts a compiler, and which family answers to it.

use crate::identity::Identity;
use fortmod_scanner::{Diagnostic, Result, paths, toolchain::family::is_fortran_source, words};
use std::{
    ffi::{OsStr, OsString},
    fmt,
    path::{Path, PathBuf},
};

/// A program by its absolute path, and the words that belong to it, as in `ccache gfortran`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compiler {
    words: Vec<OsString>,
}

impl Compiler {
    /// Looks the first word up on PATH. Links stay unresolved: wrappers act on their own name.
    pub fn locate(words: &[impl AsRef<OsStr>], folder: &Path) -> Result<Self> {
        let mut words = words::owned(words);
        let name = words.first().cloned().unwrap_or_default();
        let program = which::which_in(&name, std::env::var_os("PATH"), folder).map_err(|_| {
            Diagnostic::unable(format!(
                "the compiler `{}` was not found, or is not executable",
                name.display()
            ))
            .help("install it, or name another with --compiler or FC")
        })?;
        words[0] = paths::absolute(folder, program).into();
        // As in `nice ./fc`. The command is also run in other folders.
        for word in words
            .iter_mut()
            .skip(1)
            .filter(|word| word.as_encoded_bytes().contains(&b'/'))
        {
            if let Ok(program) = which::which_in(&*word, None::<&OsStr>, folder) {
                *word = paths::absolute(folder, program).into();
            }
        }
        Ok(Self { words })
    }

    /// Splits a command into the compiler and its arguments. More than one word makes up the compiler
    /// in `ccache gfortran`, `env A=1 flang` and `nice -n1 gfortran`.
    pub fn split<'a, S: AsRef<OsStr>>(command: &'a [S], folder: &Path) -> Result<(Self, &'a [S])> {
        let word = |at: usize| command[at].as_ref();
        let is_plain =
            |at: usize| !words::starts_with(word(at), "-") && !words::starts_with(word(at), "@");
        let is_program = |at: usize| {
            is_plain(at) && which::which_in(word(at), std::env::var_os("PATH"), folder).is_ok()
        };
        let is_assignment = |at: usize| is_plain(at) && word(at).as_encoded_bytes().contains(&b'=');
        let ends_search = |at: &usize| {
            is_fortran_source(word(*at).as_ref()) || word(*at) == "-c" || word(*at) == "-o"
        };
        let limit = (1..command.len())
            .find(ends_search)
            .unwrap_or(command.len());
        let shortest = (1..limit)
            .find(|at| !is_program(*at) && !is_assignment(*at))
            .unwrap_or(limit);
        let ending_at = |end: usize| Ok((Self::locate(&command[..end], folder)?, &command[end..]));
        let is_known = |compiler: &Self| {
            Identity::remembered(compiler, None, folder).is_ok_and(|known| known.family.is_some())
        };
        let first: (Self, _) = ending_at(shortest)?;
        if shortest == limit || is_known(&first.0) {
            return Ok(first);
        }
        // A wrapper has flags of its own, so the compiler is a later word.
        for at in (shortest..limit).filter(|at| is_program(*at)) {
            let longer = ending_at(at + 1)?;
            if is_known(&longer.0) {
                return Ok(longer);
            }
        }
        Ok(first)
    }

    /// The first installed compiler that suits these flags.
    pub fn default_for(flags: &[String], folder: &Path) -> Result<Self> {
        let versioned = (18..40).rev().map(|major| format!("flang-{major}"));
        let flangs = ["flang".to_owned(), "flang-new".to_owned()]
            .into_iter()
            .chain(versioned);
        let needs_flang = flags
            .iter()
            .any(|flag| flag.starts_with("--offload-arch") || flag.starts_with("-fopenmp-targets"));
        let names = (!needs_flang)
            .then(|| "gfortran".to_owned())
            .into_iter()
            .chain(flangs);
        names
            .into_iter()
            .find_map(|name| Self::locate(&[name], folder).ok())
            .ok_or_else(|| {
                let wanted = if needs_flang {
                    "flang, which these offload flags need,"
                } else {
                    "gfortran or flang"
                };
                Diagnostic::unable(format!("{wanted} was not found on PATH"))
                    .help("install it, or name a compiler with --compiler or FC")
            })
    }

    pub fn words(&self) -> &[OsString] {
        &self.words
    }

    /// Each of the words that names a program.
    pub(crate) fn programs(&self) -> Vec<PathBuf> {
        self.words
            .iter()
            .filter_map(|word| which::which(word).ok())
            .collect()
    }

    pub fn with_arguments(&self, arguments: &[impl AsRef<OsStr>]) -> Vec<OsString> {
        [self.words.clone(), words::owned(arguments)].concat()
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.words.join(" ".as_ref()).display().fmt(f)
    }
}
