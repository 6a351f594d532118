//! Asks a compiler for its targets, macros and own folders, and remembers the answer.

mod flang;
mod gfortran;
mod vendor;

use crate::{
    Invocation,
    identity::Identity,
    listing::{Sample, SampleRun, macro_name},
    memory::{self, Slot},
    relevant::relevant,
};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Options, Result, Toolchain,
    toolchain::{args::Argument, family::Driver, flags::Property},
};
use std::{ffi::OsString, path::PathBuf};

/// One probe's inputs, and its findings so far.
struct Probe<'a> {
    /// With only the arguments that can change the findings.
    invocation: &'a Invocation,
    options: &'a Options,
    sample: Sample,
    toolchain: Toolchain,
    /// Where a new settings file would change the findings.
    settings_folders: Vec<PathBuf>,
    /// False if a part failed, perhaps only for want of a licence, so that it has to be tried again.
    is_complete: bool,
}

pub(crate) fn probe(invocation: &Invocation, options: &Options) -> Result<Toolchain> {
    let (compiler, args) = (&invocation.compiler, &invocation.args);
    let identity = Identity::current(
        compiler,
        &args.words(),
        options.family,
        &args.working_folder,
    )?;
    let invocation = invocation.with_args(relevant(args));
    let args = &invocation.args;
    let names_settings = args.arguments.iter().any(|a| {
        Property::NamesSettings
            .flags()
            .iter()
            .any(|start| a.option.starts_with(start))
    });
    let question = identity
        .question
        .as_ref()
        .filter(|_| !identity.is_driver || names_settings);
    let sample_run = question
        .map(|question| SampleRun::take(&invocation, question))
        .transpose()?;
    // `native` means something else on each machine that shares the home folder.
    let machine = args
        .words()
        .iter()
        .any(|word| word.as_encoded_bytes().ends_with(b"=native"))
        .then(this_machine);
    let flags = (args.words(), &options.device_flags, &options.target_flags);
    let key = (
        compiler,
        args.family,
        &identity.version,
        sample_run,
        flags,
        machine,
    );
    memory::recent(&key, || {
        let slot = Slot::new(&key);
        if let Some(toolchain) = slot.load() {
            tracing::trace!("remembered the probe of {compiler}");
            return Ok(toolchain);
        }
        tracing::debug!("probing {compiler} with {:?}", args.words());
        let toolchain = Toolchain {
            version: identity.version.clone(),
            programs: compiler.programs(),
            ..Toolchain::new(args.family, Vec::new())
        };
        let mut probe = Probe {
            invocation: &invocation,
            options,
            sample: Sample::new()?,
            toolchain,
            settings_folders: Vec::new(),
            is_complete: true,
        };
        match args.family.conventions().driver {
            Driver::Gcc => gfortran::probe(&mut probe)?,
            Driver::Llvm => flang::probe(&mut probe)?,
            Driver::Opaque => vendor::probe(&mut probe, identity.question.as_ref())?,
        }
        let Probe {
            mut toolchain,
            settings_folders,
            is_complete,
            ..
        } = probe;
        toolchain.programs.sort();
        toolchain.programs.dedup();
        if is_complete {
            slot.save(
                [toolchain.programs.clone(), settings_folders].concat(),
                || Ok(&toolchain),
            )?;
        }
        Ok(toolchain)
    })
}

impl Probe<'_> {
    /// Sets `Toolchain::native`. The user's words are blanked, as they may hold a checkout's path.
    fn note_jobs(&mut self, jobs: &[Vec<OsString>]) {
        let users = self.invocation.args.words();
        let words = self.sample.stable_words(jobs);
        let shown = words.iter().map(|word| {
            if users.contains(word) {
                "_".into()
            } else {
                word.as_encoded_bytes().escape_ascii().to_string()
            }
        });
        self.toolchain.native = Vec::from_iter(shown).join(" ");
    }

    /// fortmod has to choose the module folder, and the compilers accept only one.
    fn refuse_added_module_folder(&self, job: &CompilerArgs) -> Result<()> {
        let is_added = |argument: &&Argument| {
            job.names_module_folder(argument) && !self.sample.is_mark(argument)
        };
        match job.arguments.iter().find(is_added).and_then(Argument::path) {
            Some(folder) => Err(Diagnostic::unable(format!("`{}` sends every module file to {}", self.invocation.compiler, folder.display()))
                .help("take that flag out of the wrapper or its settings, and give it with the other flags")),
            None => Ok(()),
        }
    }
}

/// The definitions in the output of `-E -dM`, but for those that change by themselves.
fn stable_macros(listing: &[u8]) -> Vec<String> {
    let listing = String::from_utf8_lossy(listing);
    let volatile = [
        "__DATE__",
        "__TIME__",
        "__TIMESTAMP__",
        "__FILE__",
        "__LINE__",
        "__COUNTER__",
    ];
    let definitions = listing
        .lines()
        .filter_map(|line| line.strip_prefix("#define "));
    let is_stable = |text: &&str| !volatile.contains(&macro_name(text));
    let mut macros: Vec<_> = definitions.filter(is_stable).map(String::from).collect();
    macros.sort();
    macros
}

/// Where Linux offers no identity, no answer about `native` is reused.
fn this_machine() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .unwrap_or_else(|_| format!("{:?}", std::time::SystemTime::now()))
}
