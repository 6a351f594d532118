//! What a caller asks of the compile step.

use crate::{Executor, Expected, Phase, Shortcuts};
use fortmod_cache::Store;
use fortmod_probe::Invocation;
use fortmod_scanner::{Options, files::Lock};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone)]
pub struct Request {
    pub invocation: Invocation,
    /// Words to put before each process that does the compiler's work.
    pub launcher: Vec<OsString>,
    pub options: Options,
    pub shortcuts: Shortcuts,
    /// Asked after the cache folder.
    pub remote_store: Option<Arc<dyn Store>>,
    /// Generates code in place of this machine.
    pub executor: Option<Arc<dyn Executor>>,
    pub phase: Phase,
    pub caller: Caller,
    /// The build's rules come from a scan of this command, so the source may use nothing else.
    pub must_match_scan: bool,
    /// From the graph of the build, if its door has one for the step.
    pub expected: Option<Expected>,
    /// Say why the source is compiled.
    pub explain: bool,
    pub colour: bool,
}

impl Request {
    /// A whole compile with no shortcut.
    pub fn new(invocation: Invocation, options: Options, caller: Caller) -> Self {
        Self {
            invocation,
            launcher: Vec::new(),
            must_match_scan: false,
            options,
            shortcuts: Shortcuts::default(),
            remote_store: None,
            executor: None,
            phase: Phase::Whole,
            caller,
            expected: None,
            explain: false,
            colour: false,
        }
    }

    /// Whether a build tool runs it by rules that came from a graph.
    pub(crate) fn is_scheduled(&self) -> bool {
        self.caller == Caller::OwnRules || self.expected.is_some()
    }
}

/// Who runs the step, which decides what the step may assume and what it may leave behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// fortmod's own rules. They declare every variant, and the module folders hold nothing else.
    OwnRules,
    /// Another generator's rules in a build folder, as under the CMake hook.
    BuildFolder,
    /// Any command line, perhaps in the user's source tree.
    Launcher,
}

impl Request {
    /// Where this compile keeps its own version of the module file at `path`.
    pub(crate) fn kept_file(&self, module_folder: &Path, path: &Path) -> Option<PathBuf> {
        let own = self.expected.as_ref()?.libraries.first()?;
        Some(own.kept_file(path.strip_prefix(module_folder).ok()?))
    }

    /// Waits until the compile may use its contested module files. The compiles of one source also take
    /// turns, as each may write into the real module folder and then take what is there for its own.
    pub(crate) fn take_turn(&self, replaces_one: bool) -> Vec<Lock> {
        let Some(contest) = self.expected.as_ref().and_then(|it| it.contest.as_ref()) else {
            return Vec::new();
        };
        if replaces_one || !contest.has_one_source {
            return vec![Lock::exclusive(&contest.lock)];
        }
        let folder = &self.invocation.args.working_folder;
        let sources = self.invocation.sources().into_iter();
        let sources = sources.map(|(_, word)| Lock::exclusive(&folder.join(word)));
        [Lock::shared(&contest.lock)]
            .into_iter()
            .chain(sources)
            .collect()
    }
}
