//! A scratch folder through which one Make process's steps and its driver talk to each other.

use crate::{state::State, text::CompilerCommand};
use fortmod_graph::module_use::ModuleUse;
use fortmod_scanner::{Diagnostic, Digest, Result, files, paths};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::{BTreeSet, HashSet},
    env,
    ffi::OsStr,
    fs,
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;

/// Names the session's folder.
pub const SESSION: &str = "FORTMOD_MAKE_SESSION";
/// Names the root of the state.
pub const STATE: &str = "FORTMOD_MAKE_STATE";
/// Make sets it to the target whose recipe is running.
pub const TARGET: &str = "FORTMOD_MAKE_TARGET";
/// Make sets it to the programs in FC and similar variables.
pub const COMPILERS: &str = "FORTMOD_MAKE_COMPILERS";
/// Make adds a target's name to this file before each line of its recipe.
pub const STARTED: &str = "started";
/// Holds a locked file for each running compile, with the names of its module files.
const CLAIMS: &str = "claims";

pub struct Session {
    /// Holds no character that Make or a shell would take for syntax.
    pub folder: PathBuf,
    pub state: State,
    /// None in a step, which only joins the session.
    _owned: Option<tempfile::TempDir>,
}

/// A kind of entry that steps add to a file of the session.
pub trait Journal: Serialize + DeserializeOwned {
    const FILE: &str;
}

/// A line of a recipe, which is noted when it starts and when it has succeeded.
#[derive(Serialize, Deserialize)]
pub struct Line {
    #[serde(with = "paths::stored")]
    pub target: PathBuf,
    pub text: Digest,
    pub has_succeeded: bool,
}

impl Journal for Line {
    const FILE: &str = "lines";
}

impl Journal for Compiled {
    const FILE: &str = "compiles";
}

/// One command of a recipe that went through the compile step.
#[derive(Serialize, Deserialize)]
pub struct Compiled {
    #[serde(with = "paths::stored")]
    pub target: PathBuf,
    pub command: CompilerCommand,
    pub sources: Vec<ModuleUse>,
    pub outcome: Outcome,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Succeeded,
    Failed,
    /// It failed, and one of its modules or includes was missing when it started.
    LackedInput,
    /// It did not run, because these module files were still to be made.
    Postponed(Vec<String>),
}

/// What a step may ask about the plan.
#[derive(Hash)]
pub enum Fact<'a> {
    /// Some target writes a module file of this name.
    IsWritten(&'a str),
    /// Some target writes a module file at this path, and no recipe moves it.
    IsWrittenAt(&'a Path),
    /// The plan has ordered this target for its use of this module file.
    IsOrdered(&'a Path, &'a str),
    /// This target has been postponed for this module file once, and must not be again.
    WasPostponed(&'a Path, &'a str),
    /// The recipe of this target may start a Make that the dry run cannot follow.
    MayHideMake(&'a Path),
    /// This line of this target is one of its `lines_without_errexit`.
    GoesOnAfterFailure(&'a Path, Digest),
}

/// A set of facts, in a form that a step can search without parsing a large project's plan.
#[derive(Default)]
pub struct Facts(Vec<u8>);

impl Facts {
    pub fn insert(&mut self, fact: Fact) {
        self.0.extend(Self::key(fact).bytes());
    }

    pub fn contains(&self, fact: Fact) -> bool {
        memchr::memmem::find(&self.0, Self::key(fact).as_bytes()).is_some()
    }

    fn key(fact: Fact) -> String {
        format!("{:.16}\n", Digest::of_value(&fact))
    }
}

impl Session {
    pub fn create() -> Result<Self> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
        let mut owned = files::scratch_folder()?;
        if !owned
            .path()
            .as_os_str()
            .as_encoded_bytes()
            .iter()
            .all(is_plain)
        {
            owned = files::scratch_folder_in("/tmp".as_ref())?;
        }
        Ok(Self {
            folder: owned.path().into(),
            state: State::open(owned.path()),
            _owned: Some(owned),
        })
    }

    /// The session of the Make that started this process. None outside one, or after its end.
    pub fn join() -> Option<Self> {
        Some(Self {
            folder: env::var_os(SESSION)
                .map(PathBuf::from)
                .filter(|path| path.is_dir())?,
            state: State {
                root: env::var_os(STATE)?.into(),
            },
            _owned: None,
        })
    }

    /// The environment in which `join` finds this session.
    pub fn variables(&self) -> [(&str, &Path); 2] {
        [(SESSION, &self.folder), (STATE, &self.state.root)]
    }

    /// The folder of every added prerequisite. It is emptied for each start of Make.
    pub fn links(&self) -> PathBuf {
        self.folder.join("prerequisites")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, contents).map_err(Diagnostic::io("write", &path))?;
        Ok(path)
    }

    pub fn publish(&self, facts: &Facts) -> Result<()> {
        self.write("facts", &facts.0).map(drop)
    }

    pub fn facts(&self) -> Facts {
        Facts(fs::read(self.folder.join("facts")).unwrap_or_default())
    }

    /// Marks the module files of these sources as being written, for as long as the result lives.
    pub fn claim(&self, sources: &[ModuleUse]) -> Result<Option<NamedTempFile>> {
        let files = sources.iter().flat_map(|usage| &usage.writes);
        let names = String::from_iter(files.map(|file| format!("{file}\n")));
        if names.is_empty() {
            return Ok(None);
        }
        let folder = self.folder.join(CLAIMS);
        let claim = || {
            fs::create_dir_all(&folder)?;
            let mut claim = NamedTempFile::new_in(&folder)?;
            // Where the file system cannot lock, an early move costs a compile of the users.
            drop(claim.as_file().lock());
            claim.write_all(names.as_bytes()).map(|()| Some(claim))
        };
        claim().map_err(Diagnostic::io("write in", &folder))
    }

    /// Waits for the running compiles that write a module file of one of these names.
    pub fn await_writers(&self, names: &HashSet<&str>) {
        let claims = fs::read_dir(self.folder.join(CLAIMS)).into_iter().flatten();
        for claim in claims.flat_map(|entry| fs::File::open(entry?.path())) {
            let claimed = io::read_to_string(&claim).unwrap_or_default();
            if claimed.lines().any(|name| names.contains(name)) {
                drop(claim.lock_shared());
            }
        }
    }

    /// The journal knows only the module files of this session's compiles.
    pub fn note_move(&self, module_file: &str) -> Result<()> {
        self.write(&format!("moved-{module_file}"), "").map(drop)
    }

    pub fn was_moved(&self, module_file: &str) -> bool {
        self.folder.join(format!("moved-{module_file}")).exists()
    }

    /// Adds to the journal in a single write, so that steps which run at once do not mix.
    pub fn note<T: Journal>(&self, entry: &T) -> Result<()> {
        let path = self.folder.join(T::FILE);
        let append = || {
            let line = [serde_json::to_vec(entry)?, b"\n".into()].concat();
            fs::File::options()
                .create(true)
                .append(true)
                .open(&path)?
                .write_all(&line)
        };
        append().map_err(Diagnostic::io("write", &path))
    }

    pub fn journal<T: Journal>(&self) -> Vec<T> {
        let text = fs::read(self.folder.join(T::FILE)).unwrap_or_default();
        let lines = text.split(|byte| *byte == b'\n');
        lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    pub fn take_journal<T: Journal>(&self) -> Result<Vec<T>> {
        let entries = self.journal();
        files::remove(&self.folder.join(T::FILE)).map(|()| entries)
    }

    /// The user's targets for which Make has started a line or a `$(shell)`.
    pub fn take_started_targets(&self) -> Result<BTreeSet<PathBuf>> {
        let path = self.folder.join(STARTED);
        let text = fs::read(&path).unwrap_or_default();
        let names = text
            .split(|byte| *byte == b'\n')
            .filter(|name| !name.is_empty());
        let names = names.map(|name| PathBuf::from(OsStr::from_bytes(name)));
        let names = names.filter(|name| !name.starts_with(&self.folder));
        files::remove(&path).map(|()| names.collect())
    }
}

pub fn current_target() -> PathBuf {
    env::var_os(TARGET).unwrap_or_default().into()
}

impl Compiled {
    pub fn awaited_files(&self) -> &[String] {
        match &self.outcome {
            Outcome::Postponed(files) => files,
            _ => &[],
        }
    }

    pub fn wrote(&self, file: &str) -> bool {
        self.outcome == Outcome::Succeeded
            && self
                .sources
                .iter()
                .any(|source| source.writes.contains(file))
    }
}
