//! One command of a driver's dry run.

use fortmod_scanner::{Target, words};
use std::ffi::{OsStr, OsString};

pub(super) const HOST_IR: &str = "-fopenmp-host-ir-file-path";

/// With this flag, flang after 22 writes no modules.
pub(super) const NO_MODULES: &str = "-foffload-device";

#[derive(Clone, Debug)]
pub struct Job {
    pub words: Vec<OsString>,
    /// Set for a job that reads Fortran.
    pub target: Option<Target>,
}

impl Job {
    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a OsStr> {
        self.words
            .windows(2)
            .filter(move |pair| pair[0] == option)
            .map(|pair| pair[1].as_os_str())
    }

    pub fn value<'a>(&'a self, option: &'a str) -> Option<&'a OsStr> {
        self.values(option).last()
    }

    pub(super) fn text<'a>(&'a self, option: &'a str) -> Option<&'a str> {
        self.value(option)?.to_str()
    }

    pub fn input(&self) -> &OsStr {
        self.words
            .last()
            .map_or(OsStr::new(""), OsString::as_os_str)
    }

    pub fn replace_input(&mut self, input: &OsStr) {
        self.words.pop();
        self.words.push(input.into());
    }

    /// Changes each value of `option`.
    pub fn map_values(&mut self, option: &str, change: impl Fn(&OsStr) -> OsString) {
        for at in 1..self.words.len() {
            if self.words[at - 1] == option {
                self.words[at] = change(&self.words[at]);
            }
        }
    }

    pub(super) fn replace(&mut self, option: &str, value: &OsStr) {
        self.map_values(option, |_| value.into());
    }

    /// Removes an option that has a separate value.
    pub fn remove(&mut self, option: &str) {
        while let Some(at) = self.words.windows(2).position(|pair| pair[0] == option) {
            self.words.drain(at..at + 2);
        }
    }

    /// Adds words before every other option.
    pub fn prepend(&mut self, words: &[impl AsRef<OsStr>]) {
        let at = self
            .words
            .iter()
            .position(|word| word == "-fc1")
            .map_or(1, |at| at + 1);
        self.words.splice(at..at, words::owned(words));
    }

    /// Adds words after every other option.
    pub fn append(&mut self, words: &[impl AsRef<OsStr>]) {
        let at = self.words.len().saturating_sub(1);
        self.words.splice(at..at, words::owned(words));
    }

    /// Whether it goes past preprocessing, and so reads modules.
    pub fn analyses(&self) -> bool {
        self.target.is_some() && !self.has("-E")
    }

    pub fn writes_modules(&self) -> bool {
        self.analyses() && !self.has(NO_MODULES)
    }

    /// The same front-end run, doing `action` in place of generating code.
    pub fn doing(&self, action: &[&str]) -> Self {
        let mut job = self.clone();
        job.remove("-o");
        job.remove(HOST_IR);
        let is_action = |word: &OsStr| {
            words::starts_with(word, "-emit-")
                || matches!(word.to_str(), Some("-S" | "-E" | "-fsyntax-only"))
        };
        job.words.retain(|word| !is_action(word));
        job.append(action);
        job
    }

    /// The same front-end run, writing its modules and nothing else.
    pub fn only_writing_modules(&self) -> Self {
        let mut job = self.doing(&["-fsyntax-only"]);
        job.words.retain(|word| word != NO_MODULES);
        job
    }
}
