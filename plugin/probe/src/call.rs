//! Finds the Fortran compiler among the words of a command that a build tool runs.

use crate::{
    Compiler, Invocation,
    shell::{is_assignment, program_name},
};
use fortmod_scanner::{
    CompilerArgs, Options, Result,
    modules::graph::Context,
    toolchain::{args::Argument, family::is_fortran_source, flags::Property},
    words,
};
use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
};

/// Compilers and their wrappers, without the digits that follow in `mpif90` or `pgf77`.
const COMPILER_NAMES: &str = "gfortran flang amdflang armflang ifx ifort ftn crayftn nvfortran \
    pgfortran pgf nagfor lfortran xlf frt caf mpif mpifort mpifc mpiifort mpiifx h5fc h5pfc";
const GENERIC_COMPILER_NAMES: &[&str] = &["f77", "f90", "f95", "g77", "g95"];

/// Also with a prefix or a version: `x86_64-linux-gnu-gfortran-12`, `mpif90.mpich`.
pub fn has_compiler_name(word: &OsStr) -> bool {
    let stem = program_name(word).split('.').next().unwrap_or_default();
    stem.split('-').any(|part| {
        let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
        GENERIC_COMPILER_NAMES.contains(&part)
            || COMPILER_NAMES.split(' ').any(|name| name == letters)
    })
}

/// A command, split where its compiler starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// Assignments and launchers, such as `A=1 ccache` or `fortmod compile --`.
    pub launcher: Vec<OsString>,
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

impl Call {
    /// The program is the first word that has a compiler's name, or else the last word before the
    /// arguments. Whether that is a compiler is for the caller to decide.
    pub fn split(command: &[impl AsRef<OsStr>]) -> Option<Self> {
        let mut launcher = words::owned(command);
        let is_for_compiler = |word: &OsString| word == "-c" || is_fortran_source(word.as_ref());
        let limit = launcher.iter().position(is_for_compiler);
        let limit = limit.unwrap_or(launcher.len());
        let after_launcher = launcher[..limit].iter().rposition(|word| word == "--");
        let candidates = after_launcher.map_or(0, |at| at + 1)..limit;
        let is_option = |at: &usize| {
            ["-", "@"]
                .iter()
                .any(|s| words::starts_with(&launcher[*at], s))
        };
        let is_named = |at: &usize| {
            let word = &launcher[*at];
            !is_option(at) && !is_assignment(word.as_encoded_bytes()) && has_compiler_name(word)
        };
        let at = match candidates.clone().find(is_named) {
            Some(at) => at,
            None => {
                // `cmake -E env` and `cmake -E time` start another program.
                let is_cmake = |at: &usize| {
                    launcher[*at] == "-E"
                        && *at + 2 < limit
                        && ["env", "time"].iter().any(|tool| launcher[at + 1] == *tool)
                };
                let end = candidates.clone().find(|at| is_option(at) && !is_cmake(at));
                end.unwrap_or(limit)
                    .checked_sub(1)
                    .filter(|at| *at >= candidates.start)?
            }
        };
        let arguments = launcher.split_off(at + 1);
        Some(Self {
            program: launcher.pop()?,
            launcher,
            arguments,
        })
    }

    /// The words after `fortmod`, where that is a launcher.
    pub fn fortmod_words(&self) -> Option<&[OsString]> {
        let mut words = self.launcher.iter();
        words.find(|word| program_name(word) == "fortmod")?;
        Some(words.as_slice())
    }

    /// The program with the variables that are set for it, which may steer a wrapper.
    fn compiler_words(&self) -> Vec<OsString> {
        let variables = self.launcher.iter();
        let mut words =
            words::owned(variables.filter(|word| is_assignment(word.as_encoded_bytes())));
        if !words.is_empty() {
            words.insert(0, "env".into());
        }
        words.push(self.program.clone());
        words
    }
}

/// Reads fortmod's options from the words that follow `fortmod` in a launcher.
pub type ReadOptions = fn(&[OsString]) -> Result<Options>;

/// Reads the many calls of one build, and asks each compiler and each set of flags only once.
#[derive(Default)]
pub struct CallReader {
    compilers: HashMap<(Vec<OsString>, PathBuf, Options), Result<Invocation>>,
    contexts: HashMap<(Invocation, Options), Result<Arc<Context>>>,
}

impl CallReader {
    pub fn invocation(
        &mut self,
        call: &Call,
        folder: &Path,
        options: &Options,
    ) -> Result<Invocation> {
        let key = (call.compiler_words(), folder.into(), options.clone());
        let bare = self.compilers.entry(key).or_insert_with_key(|(words, ..)| {
            Invocation::new(
                &Compiler::locate(words, folder)?,
                &words[..0],
                folder,
                options.family,
            )
        });
        let bare = bare.as_ref().map_err(Clone::clone)?;
        Ok(bare.with_args(bare.args.followed_by(&call.arguments)?))
    }

    /// Shared by all invocations that differ only in their inputs and outputs.
    pub fn context(&mut self, invocation: &Invocation, options: &Options) -> Result<Arc<Context>> {
        let flags = invocation.with_args(without_files(&invocation.args));
        let context = self.contexts.entry((flags, options.clone()));
        context
            .or_insert_with_key(|(flags, options)| flags.context(options).map(Arc::new))
            .clone()
    }
}

/// The arguments that decide how a source is read.
pub fn without_files(args: &CompilerArgs) -> CompilerArgs {
    let is_flag = |argument: &Argument| {
        !argument.is_for_linker() && !Property::Output.flags().contains(&argument.option.as_str())
    };
    let mut flags = args.clone();
    flags.arguments.retain(is_flag);
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compiler_is_found_behind_launchers() {
        for (line, program) in [
            ("gfortran -c a.f90", "gfortran"),
            (
                "FC=ifx nice -n 5 ccache /opt/mpif90.mpich a.F",
                "/opt/mpif90.mpich",
            ),
            (
                "sh libtool --tag=FC --mode=compile flang-22 -c a.f",
                "flang-22",
            ),
            ("fortmod compile --compiler ifx -- ./mine -O2 a.f", "./mine"),
            ("cmake -E env A=1 ./mine -c a.f", "./mine"),
            ("python gen.f90.py a.f90 gfortran", "gen.f90.py"),
        ] {
            let call = Call::split(&Vec::from_iter(line.split(' '))).unwrap();
            assert_eq!(call.program, program, "{line}");
            assert_eq!(call.fortmod_words().is_some(), line.starts_with("fortmod"));
        }
        assert_eq!(Call::split(&["-c", "a.f"]), None);
        assert!(!has_compiler_name("libgfortran.a".as_ref()));
    }
}
