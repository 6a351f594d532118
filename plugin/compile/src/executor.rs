//! A compile as a list of processes, and whoever runs it: this machine or a remote service.

use fortmod_probe::process;
use fortmod_scanner::{Digest, Result};
use std::{
    ffi::OsString,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
};

/// All that another machine needs to generate one object. Paths are absolute, and the words are
/// those of a local run.
#[derive(Clone, Debug, Default)]
pub struct Script {
    pub folder: PathBuf,
    pub jobs: Vec<ScriptJob>,
    pub source: PathBuf,
    /// The source, its includes and the modules, where the jobs open them.
    pub inputs: Vec<PathBuf>,
    /// Folders that have to exist.
    pub folders: Vec<PathBuf>,
    /// The object, then each module file that may be written.
    pub outputs: Vec<PathBuf>,
    /// The compiler's own files. A worker has to have the same.
    pub tools: Vec<(PathBuf, Digest)>,
    /// The front end's flag that keeps a folder's name out of debug information.
    pub debug_prefix_map: Option<&'static str>,
    /// Whether the compiler makes the source's path absolute before it embeds it.
    pub may_embed_worker_path: bool,
}

#[derive(Clone, Debug)]
pub struct ScriptJob {
    pub words: Vec<OsString>,
    pub folder: PathBuf,
    /// Added to the environment.
    pub environment: Vec<(OsString, OsString)>,
}

#[derive(Clone, Debug, Default)]
pub struct JobOutput {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub struct Ran {
    /// Ends with the first job that failed.
    pub jobs: Vec<JobOutput>,
    /// For each of the script's outputs, its contents if it was written.
    pub outputs: Vec<Option<Vec<u8>>>,
}

pub trait Executor: Send + Sync {
    /// None if the script has to run on this machine after all.
    fn run(&self, script: &Script) -> Option<Ran>;

    /// A job failed with these messages, and then succeeded on this machine.
    fn failed_only_there(&self, stderr: &[u8]);

    /// Whether two objects differ only in what `compiler` takes from the machine that it runs on.
    fn is_same_object(&self, local: &[u8], remote: &[u8], compiler: &Path) -> bool;
}

impl ScriptJob {
    pub fn new(words: Vec<OsString>, folder: &Path) -> Self {
        Self {
            words,
            folder: folder.into(),
            environment: Vec::new(),
        }
    }

    /// Runs it on this machine, behind the words of `launcher`.
    pub fn run(&self, launcher: &[OsString]) -> Result<JobOutput> {
        let mut command = process::command(&[launcher, &self.words].concat(), &self.folder);
        let ended = process::capture(command.envs(self.environment.iter().cloned()))?;
        let mut output = JobOutput {
            status: ended.status.code().unwrap_or(1),
            stdout: ended.stdout,
            stderr: ended.stderr,
        };
        if let Some(signal) = ended.status.signal() {
            let program = self.words[0].display();
            let message = format!("fortmod: error: {program} was ended by signal {signal}\n");
            output.status = 128 + signal;
            output.stderr.extend(message.bytes());
        }
        Ok(output)
    }
}
