//! Starts one Make process with the prerequisites that its Makefile lacks.

mod attempt;
mod signals;

use crate::{
    arguments::{Arguments, Mode, default_makefile, split_makeflags},
    history::{History, modified},
    plan::{self, Plan, sources::Reader},
    rules,
    session::{Compiled, Fact, Session},
    survey::{
        Memory, Survey,
        dry_run::{CALLERS, DryRun, Make},
        inheritance,
    },
};
use attempt::Attempt;
use fortmod_probe::call::ReadOptions;
use fortmod_scanner::{Diagnostic, Result, environment::working_folder};
use signals::Signals;
use std::{
    collections::{BTreeSet, HashSet},
    env,
    ffi::{OsStr, OsString},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::ExitStatus,
};

/// What the driver needs from the program around it.
#[derive(Clone, Copy)]
pub struct Services {
    pub read_options: ReadOptions,
    pub show: fn(&[Diagnostic]),
}

/// Runs `program` on `words`, with `variables` added to its environment. Returns its exit status.
/// If a signal ends Make, it ends this process too.
pub fn run(
    program: &OsStr,
    words: &[OsString],
    variables: &[(&str, OsString)],
    services: Services,
) -> Result<u8> {
    let make = Make::locate(program)?;
    let (arguments, mut mode) = Arguments::parse(words, &working_folder()?);
    let inherited = env::var_os("MAKEFLAGS").unwrap_or_default();
    if mode == Mode::Build
        && split_makeflags(&inherited)
            .0
            .iter()
            .any(|letter| b"nqt".contains(letter))
    {
        mode = Mode::Pretend;
    }
    let signals = Signals::catch()?;
    let status = {
        let session = Session::create()?;
        let driver = Driver {
            memory: Memory::new(&session.state, &arguments),
            make,
            words,
            variables,
            arguments,
            mode,
            services,
            session,
            signals: &signals,
        };
        driver.run()?
    };
    Ok(signals::exit_status(status))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// The last dry run will do, if nothing speaks against it.
    Remembered,
    New,
}

/// Lets `look` see the Make that `words` would start, and read its sources. Builds nothing.
pub fn inspect<T>(
    words: &[OsString],
    freshness: Freshness,
    read_options: ReadOptions,
    look: impl FnOnce(&Survey, &mut Reader) -> Result<T>,
) -> Result<T> {
    let (make, session) = (Make::locate("make".as_ref())?, Session::create()?);
    let arguments = &Arguments::parse(words, &working_folder()?).0;
    let memory = Memory::new(&session.state, arguments);
    let survey = match (freshness == Freshness::Remembered)
        .then(|| memory.load())
        .flatten()
    {
        Some(survey) => survey,
        None => {
            if let Some(version) = make.unsupported_version()? {
                return Err(
                    Diagnostic::unable(needs_gnu_make(&version)).help("put it first on PATH")
                );
            }
            let survey = DryRun {
                make: &make,
                arguments,
                follows_sub_makes: true,
                questions: &[],
            }
            .run()?;
            memory.save(&survey)?;
            survey
        }
    };
    look(&survey, &mut Reader::new(&session.state, read_options)?)
}

fn needs_gnu_make(version: &str) -> String {
    format!("fortmod needs GNU Make 4 or later, and `make` calls itself \"{version}\"")
}

struct Driver<'a> {
    make: Make,
    words: &'a [OsString],
    variables: &'a [(&'a str, OsString)],
    arguments: Arguments,
    mode: Mode,
    services: Services,
    session: Session,
    memory: Memory,
    signals: &'a Signals,
}

impl Driver<'_> {
    fn run(&self) -> Result<ExitStatus> {
        let Arguments {
            folder,
            makefiles,
            goals,
            ..
        } = &self.arguments;
        let has_rules =
            !makefiles.is_empty() || !goals.is_empty() || default_makefile(folder).is_some();
        if self.mode == Mode::Answer || !has_rules || !folder.is_dir() {
            return self.start(&[]);
        }
        let remembered = self.memory.load();
        if let Some(reason) = self.obstacle(remembered.is_some())? {
            let warning = Diagnostic::warning(format!("{reason}, so this is a plain run of Make"));
            (self.services.show)(&[
                warning.help("modules are not ordered, and devices get no modules of their own")
            ]);
            return self.start(&[]);
        }
        if self.mode == Mode::Build {
            History::load(&self.session.state, folder)
                .remove_orphans(&self.session.state, folder)?;
        }
        let mut attempt = self.prepare(remembered, &BTreeSet::new())?;
        (self.services.show)(&[&attempt.sources.warnings[..], &attempt.plan.warnings].concat());
        // Each new start needs a reason that no earlier one had, so there is an end to them.
        let (mut postponed, mut tried, mut retried) = (
            BTreeSet::<(PathBuf, String)>::new(),
            HashSet::new(),
            HashSet::new(),
        );
        loop {
            tried.extend(attempt.orderings());
            for (target, file) in &postponed {
                attempt.plan.facts.insert(Fact::WasPostponed(target, file));
            }
            let (status, journal, overtaken) = self.build(&attempt)?;
            if status.signal().is_some()
                || (overtaken.is_empty() && !attempt.is_surprised_by(&journal))
            {
                return Ok(status);
            }
            let known_reasons = postponed.len() + retried.len();
            let mut missing = BTreeSet::new();
            for compiled in &journal {
                for file in compiled.awaited_files() {
                    postponed.insert((compiled.target.clone(), file.clone()));
                    let is_found = compiled
                        .sources
                        .iter()
                        .any(|usage| usage.find(file).is_some());
                    if !is_found && !journal.iter().any(|other| other.wrote(file)) {
                        missing.insert(file.clone());
                    }
                }
            }
            attempt = self.prepare(None, &missing)?;
            retried.extend(overtaken.into_iter().chain(attempt.supplied(&journal)));
            if postponed.len() + retried.len() == known_reasons && !attempt.has_news(&tried) {
                return Ok(status);
            }
            let note = "the compiles showed an order of modules that could not be known before, so Make starts again";
            (self.services.show)(&[Diagnostic::warning(note)]);
        }
    }

    /// Why nothing can be added to this run.
    fn obstacle(&self, has_worked: bool) -> Result<Option<String>> {
        if self.arguments.makefiles.iter().any(|name| {
            name == "-"
                || self
                    .arguments
                    .folder
                    .join(name)
                    .metadata()
                    .is_ok_and(|file| !file.is_file())
        }) {
            return Ok(Some("a makefile from a pipe cannot be read twice".into()));
        }
        match has_worked {
            true => Ok(None),
            false => Ok(self
                .make
                .unsupported_version()?
                .map(|version| needs_gnu_make(&version))),
        }
    }

    fn dry_run(
        &self,
        arguments: &Arguments,
        follows_sub_makes: bool,
        questions: &[u8],
    ) -> Result<Survey> {
        DryRun {
            make: &self.make,
            arguments,
            follows_sub_makes,
            questions,
        }
        .run()
    }

    /// `make b.o` does not lead to the objects whose modules b.f90 uses, but `make` does.
    fn add_default_goal(&self, survey: &mut Survey, questions: &[u8]) -> Result<()> {
        let arguments = Arguments {
            goals: Vec::new(),
            ..self.arguments.clone()
        };
        survey.add_default_goal(self.dry_run(&arguments, false, questions)?);
        Ok(())
    }

    /// These are never remembered, as a value may come from a command such as `git describe`.
    fn fixed_variables(&self, Attempt { survey, plan, .. }: &Attempt) -> Result<Vec<u8>> {
        if survey.target_variables.is_empty() || plan.moved_forward.is_empty() {
            return Ok(Vec::new());
        }
        let questions = inheritance::questions(survey, &plan.moved_forward);
        let mut answers = self.dry_run(&self.arguments, false, &questions)?;
        if plan
            .moved_forward
            .iter()
            .any(|id| survey.targets[*id].is_spare)
        {
            self.add_default_goal(&mut answers, &questions)?;
        }
        if let Some(failure) = answers
            .failure
            .as_ref()
            .filter(|_| survey.failure.is_none())
        {
            let message = format!(
                "an object that is built earlier may inherit another target's variables: {failure}"
            );
            (self.services.show)(&[
                Diagnostic::warning(message).help("declare those variables `private`")
            ]);
        }
        Ok(inheritance::assignments(&answers))
    }

    fn prepare(&self, remembered: Option<Survey>, missing: &BTreeSet<String>) -> Result<Attempt> {
        let state = &self.session.state;
        let mut is_new = remembered.is_none();
        tracing::debug!(
            "in {}: {}",
            self.arguments.folder.display(),
            if is_new {
                "a dry run is needed"
            } else {
                "the last dry run holds"
            }
        );
        let mut survey = remembered.map_or_else(|| self.dry_run(&self.arguments, true, &[]), Ok)?;
        let mut reader = Reader::new(state, self.services.read_options)?;
        let mut sources = reader.read(&survey, Some(&self.memory.scans()))?;
        if !survey.has_default_goal && plan::lacks_writer(&survey, &sources) {
            self.add_default_goal(&mut survey, &[])?;
            (sources, is_new) = (reader.read(&survey, Some(&self.memory.scans()))?, true);
        }
        if is_new && !self.signals.has_caught() {
            self.memory.save(&survey)?;
            state.forget_removed_folders();
        }
        let history = History::load(state, &survey.folder);
        let plan = Plan::new(&survey, &sources, &history, state, missing)?;
        Ok(Attempt {
            survey,
            sources,
            plan,
        })
    }

    /// Returns Make's status, the compiles, and the objects that it has left stale.
    fn build(&self, attempt: &Attempt) -> Result<(ExitStatus, Vec<Compiled>, Vec<PathBuf>)> {
        let Attempt { survey, plan, .. } = attempt;
        let makefile = rules::write(&self.session, survey, plan, &self.fixed_variables(attempt)?)?;
        self.session.publish(&plan.facts)?;
        let started = modified(&makefile);
        let status = self.start(&self.arguments.options_to_append(&makefile))?;
        let mut journal = self.session.take_journal()?;
        attempt.credit_objects(&mut journal);
        if !journal.is_empty() {
            History::add(&self.session.state, &survey.folder, &journal)?;
        }
        if self.mode == Mode::Build {
            (self.services.show)(&attempt.shortcomings(&journal, started, status));
        }
        let overtaken = match status.success() && self.mode == Mode::Build {
            true => attempt.overtaken(&self.session.state.root, started),
            false => Vec::new(),
        };
        Ok((status, journal, overtaken))
    }

    fn start(&self, options: &[OsString]) -> Result<ExitStatus> {
        let end_of_options = self.words.iter().position(|word| word == "--");
        let (before, after) = self
            .words
            .split_at(end_of_options.unwrap_or(self.words.len()));
        let mut command = self.make.command();
        command
            .args(before)
            .args(options)
            .args(after)
            .env_remove(CALLERS);
        command
            .envs(self.variables.iter().cloned())
            .envs(self.session.variables());
        tracing::debug!("running {command:?}");
        self.signals
            .run(&mut command)
            .map_err(Diagnostic::io("run", &self.make.path))
    }
}
