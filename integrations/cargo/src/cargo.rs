//! What Cargo tells a build script, and what the script answers.

use fortmod_scanner::{Diagnostic, Result};
use std::{
    collections::HashSet,
    env,
    fmt::Display,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

pub struct Cargo {
    /// The crate's folder, canonical.
    pub root: PathBuf,
    /// As Cargo names it.
    pub out_folder: PathBuf,
    pub target: String,
    pub jobs: usize,
    pub jobserver: jobserver::Client,
    /// Printed only after success: Cargo shows all that a failed script printed, above its error.
    instructions: Mutex<Vec<String>>,
}

/// A variable that Cargo sets for every build script.
pub fn given(name: &str) -> Result<String> {
    env::var(name).map_err(|cause| {
        Diagnostic::unable(format!("cannot read {name}: {cause}"))
            .help("call fortmod_build::build() from build.rs, in a folder whose path is UTF-8")
    })
}

impl Cargo {
    pub fn from_environment() -> Result<Self> {
        // SAFETY: Cargo leaves the jobserver's descriptors open in a build script, and the client
        // checks that they are pipes and works on copies.
        let inherited = unsafe { jobserver::Client::from_env_ext(true) }.client;
        let root = PathBuf::from(given("CARGO_MANIFEST_DIR")?);
        let jobs = given("NUM_JOBS")?.parse().unwrap_or(1).max(1);
        let jobserver = inherited.or_else(|_| jobserver::Client::new(jobs - 1));
        Ok(Self {
            root: root.canonicalize().map_err(Diagnostic::io("open", &root))?,
            out_folder: given("OUT_DIR")?.into(),
            target: given("TARGET")?,
            jobs,
            jobserver: jobserver.map_err(Diagnostic::io("create", Path::new("a jobserver")))?,
            instructions: Mutex::default(),
        })
    }

    /// The user's `NAME_target`, else `NAME`. The script runs again when either changes.
    pub fn variable(&self, name: &str) -> Option<String> {
        [self.for_target(name), name.into()]
            .iter()
            .find_map(|name| {
                self.instruct("rerun-if-env-changed", name);
                env::var(name).ok().filter(|value| !value.trim().is_empty())
            })
    }

    pub fn for_target(&self, name: &str) -> String {
        format!("{name}_{}", self.target.replace(['-', '.'], "_"))
    }

    /// A variable split as by a shell, unless all of it is the path of a file.
    pub fn words(&self, name: &str) -> Result<Vec<String>> {
        let text = self.variable(name).unwrap_or_default();
        if Path::new(&text).is_file() {
            return Ok(vec![text]);
        }
        shlex::split(&text).ok_or_else(|| {
            Diagnostic::unable(format!("{name} has a quote that is not closed: {text}"))
                .help("quote its words as in a shell")
        })
    }

    /// The entry of `folder` under which Cargo builds, if there is one.
    pub fn target_folder_in(&self, folder: &Path) -> Option<PathBuf> {
        let is_entry = |path: &&Path| {
            path.parent()
                .is_some_and(|parent| fortmod_scanner::paths::same_file(parent, folder))
        };
        Some(folder.join(self.out_folder.ancestors().find(is_entry)?.file_name()?))
    }

    pub fn instruct(&self, key: &str, value: impl Display) {
        let mut instructions = self
            .instructions
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        instructions.push(format!("cargo::{key}={value}"));
    }

    pub fn warn(&self, text: impl Display) {
        let lines: String = text
            .to_string()
            .lines()
            .map(|line| format!("cargo::warning={line}\n"))
            .collect();
        print!("{lines}");
    }

    pub fn print_instructions(&self) -> Result<()> {
        let instructions = self
            .instructions
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(line) = instructions.iter().find(|line| line.contains('\n')) {
            return Err(Diagnostic::fault(format!(
                "Cargo cannot be told a name with a line end: {line:?}"
            ))
            .help("rename the file or folder"));
        }
        let mut seen = HashSet::new();
        let is_new = |line: &&String| {
            line.starts_with("cargo::rustc-link-arg") || seen.insert(line.to_string())
        };
        instructions
            .iter()
            .filter(is_new)
            .for_each(|line| println!("{line}"));
        Ok(())
    }
}
