//! What all the Make processes under one `fortmod make` have in common.

use crate::{
    arguments::{Arguments, Mode},
    session::Session,
};
use fortmod_scanner::{Diagnostic, Digest, Result, paths, words::starts_with};
use std::{
    collections::HashSet,
    env,
    ffi::OsString,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

/// Names the session's folder of the outermost Make.
pub const OUTERMOST: &str = "FORTMOD_MAKE_OUTERMOST";
/// In that folder: a line for each target whose command some Make has decided.
const REACHED: &str = "reached";
/// In that folder: present if `uses_last_build` holds.
const USES_LAST_BUILD: &str = "uses-last-build";
/// In that folder: present once a Make has set out to remake what plain Make has built.
const TAKES_OVER: &str = "takes-over";

/// The starts of the goals that use a build, and are commonly given without its variables.
const USING_GOALS: &str = "install uninstall check test run";
/// With the names that end in `dir`, the variables that such a goal takes for itself.
const USING_VARIABLES: &str = "prefix exec_prefix v verbose tests args";

pub struct WholeBuild {
    pub folder: PathBuf,
    /// False under `-n`, `-q` and `-t`.
    pub acts: bool,
    /// As for a bare `make install`: only an edit to a makefile makes another command count.
    pub uses_last_build: bool,
    /// By the Makes that started before this one.
    reached: HashSet<String>,
}

impl WholeBuild {
    pub fn join(session: &Session, arguments: &Arguments, mode: Mode) -> Result<Self> {
        let outer = env::var_os(OUTERMOST)
            .map(PathBuf::from)
            .filter(|path| path.is_dir());
        if outer.is_none() && only_uses_a_build(arguments) {
            session.write(USES_LAST_BUILD, "")?;
        }
        let folder = outer.unwrap_or(session.folder.clone());
        let reached = fs::read_to_string(folder.join(REACHED)).unwrap_or_default();
        Ok(Self {
            acts: mode == Mode::Build,
            uses_last_build: folder.join(USES_LAST_BUILD).exists(),
            reached: reached.lines().map(String::from).collect(),
            folder,
        })
    }

    pub fn takeover_mark(&self) -> PathBuf {
        self.folder.join(TAKES_OVER)
    }

    pub fn was_reached(&self, target: &Path) -> bool {
        !self.reached.is_empty() && self.reached.contains(&key(target))
    }

    pub fn note_reached(&self, targets: &[PathBuf]) -> Result<()> {
        let lines = String::from_iter(targets.iter().map(|target| key(target) + "\n"));
        let path = self.folder.join(REACHED);
        let file = fs::File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(lines.as_bytes()))
            .map_err(Diagnostic::io("write", &path))
    }
}

fn key(target: &Path) -> String {
    format!("{:.16}", Digest::of_value(&target))
}

fn only_uses_a_build(
    Arguments {
        goals, settings, ..
    }: &Arguments,
) -> bool {
    let steers_build = |setting: &String| {
        let name = setting
            .split(['=', ':', '+', '?'])
            .next()
            .unwrap_or_default();
        !name.starts_with('-')
            && !name.ends_with("dir")
            && !USING_VARIABLES.split(' ').any(|own| own == name)
    };
    let is_using = |goal: &OsString| {
        Path::new(goal).extension().is_none()
            && USING_GOALS.split(' ').any(|start| starts_with(goal, start))
    };
    !goals.is_empty()
        && goals.iter().all(is_using)
        && !settings
            .iter()
            .any(|word| steers_build(&paths::text(word).to_lowercase()))
}
