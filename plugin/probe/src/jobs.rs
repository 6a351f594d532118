//! The jobs that flang's driver would run, as `-###` prints them.

pub mod intel;
mod targets;

use crate::{
    Compiler,
    listing::{Listing, split_listing},
    process::ask_successfully,
};
use fortmod_scanner::{CompilerArgs, Diagnostic, Options, Result, Target, words};
use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};
use targets::assign_targets;

const HOST_IR: &str = "-fopenmp-host-ir-file-path";
/// With this flag, flang after 22 writes no modules.
const NO_MODULES: &str = "-foffload-device";

#[derive(Clone, Debug)]
pub struct Job {
    pub words: Vec<OsString>,
    /// Set for a job that reads Fortran.
    pub target: Option<Target>,
}

/// The jobs for one source, with the device flags applied. Their temporary files are in `scratch`.
pub fn list(
    compiler: &Compiler,
    args: &CompilerArgs,
    options: &Options,
    scratch: &Path,
) -> Result<Vec<Job>> {
    Ok(list_with_settings(compiler, args, options, scratch)?.0)
}

/// Also returns the configuration files that the driver has read.
pub(crate) fn list_with_settings(
    compiler: &Compiler,
    args: &CompilerArgs,
    options: &Options,
    scratch: &Path,
) -> Result<(Vec<Job>, Vec<PathBuf>)> {
    let ask_driver = |more: &[String]| -> Result<Listing> {
        let words = compiler
            .with_arguments(&[args.words(), words::owned(more), vec!["-###".into()]].concat());
        let (_, text) = ask_successfully(&words, &args.working_folder, Some(scratch))?;
        Ok(Listing {
            succeeded: true,
            jobs: split_listing(&text),
            text,
        })
    };
    let listing = ask_driver(&[])?;
    let settings = listing.settings_files(&args.working_folder);
    let mut jobs = assign_targets(listing.jobs)?;
    let mut translations: Vec<(Vec<String>, Vec<Job>)> = Vec::new();
    for (index, job) in jobs.iter_mut().enumerate() {
        let Some(target) = &job.target else { continue };
        let flags = options.flags_for(target);
        let parsed = CompilerArgs::parse(args.family, &flags, &args.working_folder)?;
        if parsed
            .arguments
            .iter()
            .all(|a| matches!(a.option.as_str(), "-D" | "-U" | "-I"))
        {
            // In two words, as the driver would spell them.
            for argument in &parsed.arguments {
                job.append(&[
                    argument.option.as_ref(),
                    argument.value.as_deref().unwrap_or_default(),
                ]);
            }
            continue;
        }
        // The front end spells other flags differently, and only the driver knows how.
        if !translations.iter().any(|(known, _)| *known == flags) {
            translations.push((flags.clone(), assign_targets(ask_driver(&flags)?.jobs)?));
        }
        let translated = translations.iter().find(|(known, _)| *known == flags);
        let translated = translated.and_then(|(_, jobs)| jobs.get(index));
        let Some(mut translated) = translated
            .filter(|other| other.target == job.target)
            .cloned()
        else {
            return Err(Diagnostic::unable(format!(
                "the device flags for {} change which jobs the compiler runs",
                target.name
            ))
            .help("give flags that choose targets or outputs with the compiler's other flags"));
        };
        for option in ["-o", HOST_IR] {
            job.value(option)
                .inspect(|path| translated.replace(option, path));
        }
        translated.replace_input(job.input());
        *job = translated;
    }
    Ok((jobs, settings))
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

    fn text<'a>(&'a self, option: &'a str) -> Option<&'a str> {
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

    fn replace(&mut self, option: &str, value: &OsStr) {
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
