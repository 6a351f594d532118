//! The compile that a dry run asks about.

use fortmod_scanner::{CompilerArgs, Diagnostic, Result, files, toolchain::args::Argument, words};
use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

/// Stands where the user's `-D` flags would be, as the scratch folder does for `-I`.
pub const MARK_MACRO: &str = "FORTMOD_PROBE";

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
