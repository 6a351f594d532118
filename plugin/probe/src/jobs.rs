//! The jobs that flang's driver would run, as `-###` prints them.

use crate::{Compiler, listing::Listing, process::ask_successfully};
use fortmod_scanner::words;
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Options, Result, Target, toolchain::target::is_gpu_triple,
    words::split_gnu_words,
};
use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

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

/// A job starts with a space and a quote. A line end may be part of a quoted word.
pub(crate) fn split_listing(listing: &[u8]) -> Vec<Vec<OsString>> {
    let mut jobs = Vec::new();
    let mut rest = listing;
    while !rest.is_empty() {
        let is_job = rest.starts_with(b" \"");
        let (mut quoted, mut escaped) = (false, false);
        let end = rest.iter().position(|&c| {
            quoted ^= is_job && c == b'"' && !escaped;
            escaped = c == b'\\' && !escaped;
            c == b'\n' && !quoted
        });
        let line;
        (line, rest) = rest.split_at(end.map_or(rest.len(), |at| at + 1));
        if is_job {
            jobs.push(split_gnu_words(line));
        }
    }
    jobs
}

/// An error unless each job that reads Fortran has a target, and each target one such job.
fn assign_targets(jobs: Vec<Vec<OsString>>) -> Result<Vec<Job>> {
    let mut jobs: Vec<_> = jobs
        .into_iter()
        .map(|words| Job {
            words,
            target: None,
        })
        .collect();
    let has_cpu_job = jobs.iter().any(|job| {
        job.reads_source()
            && job
                .text("-triple")
                .is_some_and(|triple| !is_gpu_triple(triple))
    });
    let mut analysed: Vec<Target> = Vec::new();
    for job in jobs.iter_mut().filter(|job| job.reads_source()) {
        let Some(target) = job.front_end_target(has_cpu_job) else {
            return Err(
                job.unassignable("it names no triple, or a language that fortmod does not know")
            );
        };
        job.target = Some(target.clone());
        if !job.analyses() {
            continue;
        }
        match analysed.iter().find(|other| other.name == target.name) {
            Some(other) if other.is_host() => {
                return Err(job.unassignable(
                    "the host has a job already, and nothing marks this one as a device's",
                ));
            }
            Some(other) => {
                return Err(Diagnostic::unable(format!(
                    "two offload jobs are both for {}",
                    other.name
                ))
                .help("name each architecture once"));
            }
            None => analysed.push(target),
        }
    }
    Ok(jobs)
}

impl Job {
    /// Later stages of the front end read `-x ir` or MLIR.
    fn reads_source(&self) -> bool {
        self.has("-fc1")
            && !self
                .text("-x")
                .is_some_and(|language| language.ends_with("ir"))
    }

    /// `has_cpu_job` tells a GPU that is a device from one that `--target` made the host.
    fn front_end_target(&self, has_cpu_job: bool) -> Option<Target> {
        let (triple, language) = (self.text("-triple")?, self.text("-x")?);
        if !language.starts_with("f95") && !language.starts_with("cuda") {
            return None;
        }
        let is_gpu = is_gpu_triple(triple);
        // In flang 22 nothing marks a device job of CUDA Fortran.
        let is_device = self.has("-fopenmp-is-target-device")
            || self.has(NO_MODULES)
            || (is_gpu && (has_cpu_job || language.starts_with("cuda")));
        if !is_device {
            return Some(Target::host(triple));
        }
        let in_target_id = |feature: &&str| matches!(feature.get(1..), Some("xnack" | "sramecc"));
        let features = self
            .values("-target-feature")
            .filter_map(OsStr::to_str)
            .filter(in_target_id);
        // A CPU device runs on whatever the host has: its name must not follow `-march`.
        let arch = self.text("-target-cpu").filter(|_| is_gpu);
        Some(Target::device(triple, arch, &Vec::from_iter(features)))
    }

    fn unassignable(&self, cause: &str) -> Diagnostic {
        Diagnostic::fault(format!(
            "fortmod cannot tell which target a front-end job is for: {cause}\n  {}",
            words::shell_words(&self.words)
        ))
        .help("use a fortmod that is as recent as the compiler, or report the output of `fortmod doctor` with these flags")
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(jobs: &[&str]) -> Result<Vec<String>> {
        let jobs = assign_targets(jobs.iter().map(split_gnu_words).collect())?;
        Ok(jobs
            .into_iter()
            .filter_map(|job| Some(job.target?.name))
            .collect())
    }

    const HOST: &str = "flang -fc1 -triple x86_64-pc-linux-gnu -x f95 a.f90";

    #[test]
    fn a_gpu_is_a_device_unless_it_is_the_only_target() {
        let cuda = "flang -fc1 -triple nvptx64-nvidia-cuda -target-cpu sm_80 -x cuda a.f90";
        let embed = "flang -fc1 -triple x86_64-pc-linux-gnu -x ir a.bc";
        assert_eq!(
            targets(&[cuda, "ptxas a.s", HOST, embed]).unwrap(),
            ["nvptx64-nvidia-cuda-sm_80", "host"]
        );
        let amd = "flang -fc1 -triple amdgpu9.0a-amd-amdhsa -target-cpu gfx90a -x f95 a.f90";
        assert_eq!(
            targets(&[HOST, amd]).unwrap(),
            ["host", "amdgcn-amd-amdhsa-gfx90a"]
        );
        assert_eq!(targets(&[amd]).unwrap(), ["host"]);
    }

    #[test]
    fn a_job_without_a_target_is_an_error() {
        for job in [
            "-triple riscv64-new-accelerator -x f95",
            "-triple amdgcn-amd-amdhsa -x hip",
            "-x f95",
        ] {
            let fault = targets(&[HOST, &format!("flang -fc1 {job} a.f90")]).unwrap_err();
            assert!(
                fault.message.contains("cannot tell which target") && fault.message.contains(job)
            );
        }
    }
}
