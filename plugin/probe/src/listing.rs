//! Dry runs: what a compiler, and any wrapper around it, would run for a compile.
//!
//! The question is always a compile with `-c`. Spack's wrapper adds nothing to a command that holds
//! `-v`, and only some of its flags to one with `-E`.

mod additions;
mod sample;
mod vendor;

pub use additions::Additions;
pub use sample::Sample;
pub use vendor::{added_flags, macro_name};

use crate::{Invocation, memory, process};
use fortmod_scanner::{
    Digest, Result, paths,
    toolchain::family::Driver,
    words::{self, split_gnu_words},
};
use sample::MARK_MACRO;
use serde::{Deserialize, Serialize};
use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

/// A way to learn the command behind a compile without running it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Question {
    /// A flag of the compiler's driver, which prints its jobs.
    Jobs(String),
    /// `-show`, with which MPI's and HDF5's wrappers print their command.
    Show,
    /// The variable with which Spack's wrapper prints its command, a word on each line.
    SpackDump,
    /// A flag with which a wrapper prints only what it adds.
    Added(String),
}

/// The answer to a `Question`.
pub struct Listing {
    pub succeeded: bool,
    /// Standard output, then standard error.
    pub text: Vec<u8>,
    /// For GCC and LLVM, the words of each job. For other drivers, all words as one.
    pub jobs: Vec<Vec<OsString>>,
}

impl Listing {
    /// `more` follows the arguments of the compile.
    pub fn ask(
        invocation: &Invocation,
        question: &Question,
        sample: &Sample,
        more: &[&OsStr],
    ) -> Result<Self> {
        let driver = invocation.args.family.conventions().driver;
        let mut arguments = sample.compile(&invocation.args)?.followed_by(more)?.words();
        let mut folder = invocation.args.working_folder.as_path();
        if driver == Driver::Opaque {
            // It may ignore the question and compile, and then its files have to land here.
            folder = sample.folder();
        }
        match question {
            Question::Jobs(flag) => arguments.push(flag.into()),
            Question::Show => arguments.insert(0, "-show".into()),
            Question::SpackDump => {}
            Question::Added(flag) => arguments = vec![flag.into()],
        }
        let mut command = process::question(
            &invocation.compiler.with_arguments(&arguments),
            folder,
            Some(sample.folder()),
        );
        if *question == Question::SpackDump {
            command.env("SPACK_TEST_COMMAND", "dump-args");
        }
        let output = process::capture(&mut command)?;
        let text = [output.stdout, output.stderr].concat();
        let lines = || text.split(|byte| *byte == b'\n');
        let jobs = match driver {
            Driver::Gcc => lines()
                .filter(|line| line.starts_with(b" "))
                .map(split_gnu_words)
                .collect(),
            Driver::Llvm => split_listing(&text),
            Driver::Opaque if *question == Question::SpackDump => vec![words::owned(
                lines()
                    .map(std::os::unix::ffi::OsStrExt::from_bytes)
                    .collect::<Vec<&OsStr>>(),
            )],
            // Line by line, so that an apostrophe in a remark does not start a quotation.
            Driver::Opaque => vec![lines().flat_map(split_gnu_words).collect()],
        };
        Ok(Self {
            succeeded: output.status.success(),
            text,
            jobs,
        })
    }

    /// Whether the compiler took the question as it was meant.
    pub fn answers(&self, question: &Question) -> bool {
        let mut words = self.jobs.iter().flatten();
        self.succeeded
            && (matches!(question, Question::Added(_))
                || words.any(|word| word.to_string_lossy().contains(MARK_MACRO)))
    }

    /// The rest of each line that starts with `start`.
    pub fn fields<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        let lines = self.text.split(|byte| *byte == b'\n');
        lines.filter_map(move |line| str::from_utf8(line).ok()?.strip_prefix(start))
    }

    /// The specs files of GCC and the configuration files of LLVM that the driver has read.
    pub fn settings_files(&self, folder: &Path) -> Vec<PathBuf> {
        let named = self
            .fields("Reading specs from ")
            .chain(self.fields("Configuration file: "));
        named.map(|path| paths::absolute(folder, path)).collect()
    }

    /// The first program that the driver would run.
    pub fn first_program(&self) -> Option<PathBuf> {
        Some(self.jobs.first()?.first()?.into())
    }
}

/// What a wrapper does at this moment, in short.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SampleRun {
    /// The first program of the listing: the front end, or the compiler that a wrapper runs.
    pub program: Option<PathBuf>,
    /// Changes with all that is added to the compile.
    pub digest: Digest,
}

impl SampleRun {
    /// Nothing tells which variables and files a wrapper reads, so each process asks it once.
    pub fn take(invocation: &Invocation, question: &Question) -> Result<Self> {
        memory::recent(&(invocation, question), || {
            let (sample, conventions) = (Sample::new()?, invocation.args.family.conventions());
            let is_opaque = conventions.driver == Driver::Opaque;
            // This spares the work of a wrapper that treats the dry run like any compile.
            let more = conventions
                .syntax_only_flag
                .filter(|_| !is_opaque)
                .map(OsStr::new);
            let listing = Listing::ask(invocation, question, &sample, more.as_slice())?;
            let digest = if is_opaque {
                Digest::of_value(&added_flags(
                    &listing.jobs.concat(),
                    question,
                    &sample,
                    &invocation.args,
                )?)
            } else {
                let options = ["COLLECT_GCC_OPTIONS=", "COLLECT_AS_OPTIONS="]
                    .map(|start| listing.fields(start).next());
                let lines = options.into_iter().flatten().map(split_gnu_words);
                Digest::of_value(
                    &sample.stable_words(&[listing.jobs.clone(), lines.collect()].concat()),
                )
            };
            Ok(Self {
                program: listing
                    .first_program()
                    .filter(|path| !sample.owns(path.as_os_str())),
                digest,
            })
        })
    }
}

/// For the driver of LLVM. A job starts with a space and a quote. A line end may be part of a quoted word.
pub fn split_listing(listing: &[u8]) -> Vec<Vec<OsString>> {
    let mut jobs = Vec::new();
    let mut rest = listing;
    while !rest.is_empty() {
        let is_job = rest.starts_with(b" \"");
        let (mut quoted, mut escaped) = (false, false);
        let end = rest.iter().position(|&c| {
            quoted ^= is_job && c == b'"' && !escaped;
            escaped = c == b'\\' && !escaped;
            c == b'\n' && !quoted
        });
        let line;
        (line, rest) = rest.split_at(end.map_or(rest.len(), |at| at + 1));
        if is_job {
            jobs.push(split_gnu_words(line));
        }
    }
    jobs
}
