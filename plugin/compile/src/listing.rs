//! The jobs that the driver would run for this very compile, with all that a wrapper adds.

use crate::{ScriptJob, plan::Plan, workspace::Workspace};
use fortmod_probe::{
    jobs::{self, Job},
    process::ask_successfully,
};
use fortmod_scanner::{Diagnostic, Result, toolchain::family::Driver, words::split_gnu_words};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// GCC's driver sets this for the front end, whose code depends on it.
const OFFLOAD_TARGETS: &str = "OFFLOAD_TARGET_NAMES";

pub struct Listing {
    pub jobs: Vec<Job>,
    pub environment: Vec<(OsString, OsString)>,
    /// Holds the files that pass from one job to the next.
    pub temporary: PathBuf,
}

impl Listing {
    pub fn ask(plan: &Plan, workspace: &Workspace) -> Result<Self> {
        let mut listing = Self {
            jobs: Vec::new(),
            environment: Vec::new(),
            temporary: workspace.subfolder("temporary")?,
        };
        let (compiler, args) = (&plan.request.invocation.compiler, workspace.args(plan)?);
        match args.family.conventions().driver {
            Driver::Llvm => {
                listing.jobs =
                    jobs::list(compiler, &args, &plan.request.options, &listing.temporary)?;
            }
            Driver::Gcc => {
                let words = compiler.with_arguments(&args.followed_by(&["-###"])?.words());
                let (_, text) =
                    ask_successfully(&words, &args.working_folder, Some(&listing.temporary))?;
                listing.read_gcc_jobs(plan, &text);
            }
            Driver::Opaque if plan.compiling().lists_its_jobs => {
                let devices = &plan.toolchain.targets[1..];
                let mut more = jobs::intel::device_words(devices, &plan.request.options, None)?;
                more.push("-###".into());
                let words = compiler.with_arguments(&[args.words(), more].concat());
                let texts =
                    ask_successfully(&words, &args.working_folder, Some(&listing.temporary))?;
                listing.jobs = jobs::intel::read(&[texts.0, texts.1].concat());
            }
            Driver::Opaque => {
                return Err(Diagnostic::unable("this compiler does not list its jobs"));
            }
        }
        Ok(listing)
    }

    fn read_gcc_jobs(&mut self, plan: &Plan, text: &[u8]) {
        for line in text.split(|byte| *byte == b'\n') {
            if let Some(names) = line.strip_prefix(format!("{OFFLOAD_TARGETS}=").as_bytes()) {
                (self.environment).push((OFFLOAD_TARGETS.into(), OsStr::from_bytes(names).into()));
            } else if line.starts_with(b" ") {
                let mut words = split_gnu_words(line);
                // With `-pipe` a job's line ends in `|`.
                words.pop_if(|word| word == "|");
                if let Some(program) = words.first() {
                    let is_front_end = Path::new(program).ends_with("f951");
                    let target = is_front_end.then(|| plan.host().facts.target.clone());
                    self.jobs.push(Job { words, target });
                }
            }
        }
    }

    pub fn script_job(&self, words: Vec<OsString>, folder: &Path) -> ScriptJob {
        ScriptJob {
            environment: self.environment.clone(),
            ..ScriptJob::new(words, folder)
        }
    }
}
