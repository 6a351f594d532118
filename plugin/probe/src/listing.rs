//! Dry runs: what a compiler, and any wrapper around it, would run for a compile.
//!
//! The question is always a compile with `-c`. Spack's wrapper adds nothing to a command that holds
//! `-v`, and only some of its flags to one with `-E`.

use crate::{Invocation, jobs, memory, process};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Digest, Result, files, paths,
    toolchain::{args::Argument, family::Driver},
    words::{self, split_gnu_words},
};
use serde::{Deserialize, Serialize};
use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

/// Stands where the user's `-D` flags would be, as the scratch folder does for `-I`.
pub const MARK_MACRO: &str = "FORTMOD_PROBE";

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

/// A folder with sources to ask about. The compiler's temporary files go there too.
pub struct Sample(tempfile::TempDir);

impl Sample {
    pub fn new() -> Result<Self> {
        let sample = Self(files::scratch_folder()?);
        // h5fc takes an empty or missing file for no source.
        sample.write(&sample.source(), "      end\n")?;
        Ok(sample)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// Its extension asks for preprocessing. Without that, gfortran shows no `-D`.
    pub fn source(&self) -> PathBuf {
        self.folder().join("probe.F90")
    }

    pub fn write(&self, path: &Path, text: &str) -> Result<()> {
        std::fs::write(path, text).map_err(Diagnostic::io("write", path))
    }

    /// A compile of `source` under `args`, with marks in place of the user's `-I`, `-D` and module folder.
    pub fn compile(&self, args: &CompilerArgs) -> Result<CompilerArgs> {
        let conventions = args.family.conventions();
        let mut words = vec![
            words::joined("-I", self.folder()),
            format!("-D{MARK_MACRO}").into(),
        ];
        words.extend(words::owned(conventions.module_writing_flags));
        words.extend([
            conventions.module_folder_flags[0].into(),
            self.folder().into(),
            "-c".into(),
        ]);
        args.followed_by(&words)?.followed_by(&[self.source()])
    }

    /// Whether a word names something in this folder.
    pub fn owns(&self, word: &OsStr) -> bool {
        let name = self
            .folder()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        word.to_string_lossy().contains(&*name)
    }

    pub fn is_mark(&self, argument: &Argument) -> bool {
        argument
            .value
            .as_deref()
            .is_some_and(|value| self.owns(value) || words::starts_with(value, MARK_MACRO))
    }

    /// The words of `jobs`, without the names of temporary files, which differ in every run.
    pub fn stable_words(&self, jobs: &[Vec<OsString>]) -> Vec<OsString> {
        let pairs = jobs.iter().flat_map(|job| job.windows(2));
        let outputs: Vec<_> = pairs
            .filter(|pair| pair[0] == "-o")
            .map(|pair| pair[1].to_string_lossy())
            .collect();
        // A wrapper may set a TMPDIR of its own.
        let is_temporary = |word: &OsStr| {
            self.owns(word)
                || words::starts_with(word, "-cpp=")
                || outputs
                    .iter()
                    .any(|output| word.to_string_lossy().contains(&**output))
        };
        jobs.iter()
            .flatten()
            .filter(|word| !is_temporary(word))
            .cloned()
            .collect()
    }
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
            Driver::Llvm => jobs::split_listing(&text),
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
pub struct Snapshot {
    /// The first program of the listing: the front end, or the compiler that a wrapper runs.
    pub program: Option<PathBuf>,
    /// Changes with all that is added to the compile.
    pub digest: Digest,
}

impl Snapshot {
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
                Digest::of_value(&crate::probe::vendor::added_flags(
                    &listing,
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

/// The flags that are added before and after the user's.
#[derive(Debug, Default, PartialEq, Hash)]
pub struct Additions {
    pub leading: Vec<OsString>,
    pub trailing: Vec<OsString>,
}

impl Additions {
    /// `job` has the arguments that reach the front end, in order, of a compile under `args` and the marks.
    pub fn find<'a>(
        job: impl IntoIterator<Item = &'a Argument>,
        args: &CompilerArgs,
        is_mark: impl Fn(&Argument) -> bool,
    ) -> Self {
        let job: Vec<_> = job.into_iter().collect();
        let mark = |option| {
            job.iter()
                .position(|argument| argument.option == option && is_mark(argument))
        };
        let (folder_mark, macro_mark) = (mark("-I"), mark("-D"));
        let mut users: Vec<_> = args.arguments.iter().collect();
        let mut additions = Self::default();
        let mut has_added_switch = false;
        for (at, argument) in job
            .iter()
            .enumerate()
            .filter(|(_, argument)| !is_mark(argument))
        {
            let is_before = |mark: Option<usize>| mark.is_some_and(|mark| at < mark);
            let user = users
                .iter()
                .position(|own| (&own.option, &own.value) == (&argument.option, &argument.value));
            let is_users = user.map(|index| users.remove(index)).is_some();
            let is_switch = argument.option.starts_with("-f")
                && !argument.option.contains('/')
                && argument.value.is_none();
            let list = match argument.option.as_str() {
                // The last switch wins, so the user's are repeated where they follow an added one.
                _ if is_users && !(is_switch && has_added_switch) => continue,
                "-I" if is_before(folder_mark) => &mut additions.leading,
                "-D" | "-U" if is_before(macro_mark) => &mut additions.leading,
                _ => &mut additions.trailing,
            };
            list.extend(argument.words.iter().cloned());
            has_added_switch |= is_switch;
        }
        additions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fortmod_scanner::Family;

    fn additions(user: &str, job: &str) -> [OsString; 2] {
        let parse = |line| {
            CompilerArgs::parse(Family::Gfortran, &split_gnu_words(line), "/".as_ref()).unwrap()
        };
        let found = Additions::find(&parse(job).arguments, &parse(user), |argument| {
            argument.text() == Some("MARK")
        });
        [found.leading, found.trailing].map(|words| words.join(" ".as_ref()))
    }

    #[test]
    fn added_folders_and_macros_keep_their_side_of_the_users() {
        assert_eq!(
            additions("-O2", "-Ia -IMARK -Ib -DA -DMARK -UB -O2"),
            ["-Ia -DA", "-Ib -UB"]
        );
    }

    #[test]
    fn the_switch_that_comes_last_in_the_job_comes_last_here() {
        assert_eq!(
            additions("-fopenmp -ffree-form", "-fopenmp -ffixed-form -ffree-form"),
            ["", "-ffixed-form -ffree-form"]
        );
        assert_eq!(
            additions("-ffile-prefix-map=/a=.", "-fdec -ffile-prefix-map=/a=."),
            ["", "-fdec"]
        );
    }
}
