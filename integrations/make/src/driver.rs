//! Starts one Make process, and gives it the prerequisites that its Makefile lacks.

mod attempt;
mod restart;

use crate::{
    answers::Answers,
    arguments::{Arguments, Mode, default_makefile, split_makeflags},
    channel::{Channel, Reply},
    hidden_makes::{HiddenMakes, Report},
    history::History,
    plan::{self, Plan, sources::Reader, sweep},
    program::Make,
    reading::Reading,
    rules,
    session::{COMPILERS, Compiled, Fact, Session, TARGET, current_target},
    signals::{self, Signals},
    survey::{Memory, Recipe, Survey, dry_run::DryRun},
    whole_build::{OUTERMOST, WholeBuild},
};
use attempt::Attempt;
use fortmod_probe::call::ReadOptions;
use fortmod_scanner::{
    Diagnostic, Result,
    environment::{turn_for_build, working_folder},
    files::{Lock, modified},
};
use restart::Finished;
use std::{
    cell::RefCell,
    collections::{BTreeSet, HashSet},
    env,
    ffi::{OsStr, OsString},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{Command, ExitStatus},
};

/// What the driver needs from the program around it.
#[derive(Clone, Copy)]
pub struct Services {
    pub read_options: ReadOptions,
    pub show: fn(&[Diagnostic]),
}

/// Runs `program` on `words`, with `variables` added to its environment.
pub fn run(
    program: &OsStr,
    words: &[OsString],
    variables: &[(&str, OsString)],
    services: Services,
) -> Result<ExitStatus> {
    let (make, here) = (Make::locate(program)?, working_folder()?);
    let signals = Signals::catch()?;
    let session = Session::create()?;
    let words = &crate::arguments::with_saved_pipes(words, &here, &session.state)?;
    let (arguments, mut mode) = Arguments::parse(words, &here);
    let inherited = env::var_os("MAKEFLAGS").unwrap_or_default();
    let mut letters = split_makeflags(&inherited).0.iter();
    if mode == Mode::Build && letters.any(|letter| b"nqt".contains(letter)) {
        mode = Mode::Pretend;
    }
    let driver = Driver {
        memory: Memory::new(&session.state, &make, &arguments),
        build: WholeBuild::join(&session, &arguments, mode)?,
        turn: RefCell::default(),
        make,
        words,
        variables,
        arguments,
        mode,
        services,
        session,
        signals: &signals,
    };
    driver.run()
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
    build: WholeBuild,
    /// Keeps other sub-makes out of the folder.
    turn: RefCell<Option<Lock>>,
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
        if self.mode == Mode::Answer
            || !has_rules
            || !folder.is_dir()
            || crate::exec::belongs_to_cmake(&self.arguments)
        {
            return self.signals.run(&mut self.command(&[], &[]), signals::wait);
        }
        self.make.check_version()?;
        let environment = &env::vars_os().collect();
        let reading = Reading::new(&self.make, &self.arguments, environment, &self.session)?;
        // Each new start needs a reason that no earlier one had, so there is an end to them.
        let (mut postponed, mut tried, mut retried) = (
            BTreeSet::<(PathBuf, String)>::new(),
            HashSet::new(),
            HashSet::new(),
        );
        let (mut finished, mut next, mut options) = (Finished::default(), None, Vec::new());
        loop {
            let (status, attempt) = self.start(&reading, next, &options)?;
            let Some(attempt) = attempt else {
                return Ok(status);
            };
            tried.extend(attempt.orderings());
            let (journal, overtaken) = self.review(&attempt, status)?;
            if status.signal().is_some()
                || (overtaken.is_empty() && !attempt.is_surprised_by(&journal))
            {
                return Ok(status);
            }
            let known_reasons = postponed.len() + retried.len();
            for compiled in &journal {
                let files = compiled.awaited_files().iter();
                postponed.extend(files.map(|file| (compiled.target.clone(), file.clone())));
            }
            let mut again = self.prepare(attempt.answers, None, &missing_modules(&journal))?;
            let reordered = again.stale_by_new_order(&tried);
            retried.extend(overtaken.iter().cloned().chain(again.supplied(&journal)));
            if postponed.len() + retried.len() == known_reasons && reordered.is_empty() {
                again.check_that_it_knows(&journal)?;
                return Ok(status);
            }
            finished.add(&again, &self.session, &journal, status.success())?;
            options = finished.options(&again, &[overtaken, reordered].concat())?;
            again.answers.replay_in(&self.session)?;
            for (target, file) in &postponed {
                again.plan.facts.insert(Fact::WasPostponed(target, file));
            }
            next = Some(again);
            let note = "the compiles showed an order of modules that could not be known before, so Make starts again";
            (self.services.show)(&[Diagnostic::warning(note)]);
        }
    }

    /// Runs Make once. There is no attempt if it fails before it has read its makefiles.
    fn start(
        &self,
        reading: &Reading,
        mut prepared: Option<Attempt>,
        options: &[OsString],
    ) -> Result<(ExitStatus, Option<Attempt>)> {
        let ([before, after], mut last) = (&reading.options, None::<Attempt>);
        let mut command = self.command(before, &[after, options].concat());
        Channel::tie_to_this_process(&mut command);
        if self.build.acts && self.build.folder != self.session.folder {
            self.turn.take();
            self.turn.replace(Some(turn_for_build(
                &self.arguments.folder,
                &mut command,
                || (),
            )));
        }
        let give_rules = |answers: Answers| {
            // Make has remade a makefile, and starts over.
            if let Some(last) = last.as_ref().filter(|_| self.build.acts) {
                last.plan
                    .outdated
                    .note_outcome(false, &self.memory.digests()?);
            }
            let mut attempt = match prepared.take() {
                Some(attempt) => attempt,
                None => {
                    let attempt = self.prepare_first(answers)?;
                    let mut warnings = attempt.plan.warnings.clone();
                    warnings.retain(|it| last.iter().all(|last| !last.plan.warnings.contains(it)));
                    (self.services.show)(&warnings);
                    attempt
                }
            };
            // Two Makes that each start one in the other's folder would wait for ever.
            let may_start_make =
                |(_, recipe): (_, &Recipe)| recipe.starts_make() || recipe.runs_script;
            if attempt.survey.recipes().any(may_start_make) {
                self.turn.take();
            }
            let makefile =
                rules::write(&self.session, &attempt.survey, &attempt.plan, &self.build)?;
            self.session.publish(&attempt.plan.facts)?;
            attempt.started = (last.as_ref()).map_or(modified(&makefile), |last| last.started);
            last = Some(attempt);
            Ok(Reply::NOTHING)
        };
        let status = (self.signals).run(&mut command, |make| reading.follow(make, give_rules))?;
        Ok((status, last))
    }

    fn prepare_first(&self, answers: Answers) -> Result<Attempt> {
        let Arguments {
            folder, makefiles, ..
        } = &self.arguments;
        answers.remember(&self.session.state, folder, makefiles)?;
        let (remembered, none) = (self.memory.load(&answers), &BTreeSet::new());
        self.prepare(answers, remembered, none)
    }

    /// The targets that write a module file in `missing` are compiled again.
    fn prepare(
        &self,
        answers: Answers,
        remembered: Option<Survey>,
        missing: &BTreeSet<String>,
    ) -> Result<Attempt> {
        let (state, folder) = (&self.session.state, &self.arguments.folder);
        let (given, digests) = (&|| Ok(answers.clone()), self.memory.digests()?);
        let mut is_new = remembered.is_none();
        tracing::debug!(needs_dry_run = is_new, "in {}", folder.display());
        let mut survey = match remembered {
            Some(survey) => survey,
            None => DryRun::with_remembered_answers(&self.make, state, &self.arguments, given)?,
        };
        let history = History::load(state, folder);
        let mut reader = Reader::new(state, self.services.read_options)?;
        let mut sources = reader.read(&survey, Some(&self.memory.scans()))?;
        let has_orphans = self.mode == Mode::Build && history.has_deleted_source();
        // `make b.o` does not lead to the objects whose modules b.f90 uses, but `make` does.
        if !survey.has_default_goal && (has_orphans || plan::lacks_writer(&survey, &sources)) {
            let arguments = Arguments {
                goals: Vec::new(),
                ..self.arguments.clone()
            };
            let dry_run = DryRun {
                make: &self.make,
                sub_make_answers: None,
            };
            survey.add_default_goal(dry_run.run(&arguments, given)?);
            (sources, is_new) = (reader.read(&survey, Some(&self.memory.scans()))?, true);
        }
        if is_new && !self.signals.has_caught() {
            self.memory.save(&survey, &answers, digests.started)?;
            state.prune(folder);
        }
        if self.mode == Mode::Build {
            sweep::stale_modules(&history, state, &survey, &sources, has_orphans)?;
        }
        let plan = Plan::new(
            &survey,
            &sources,
            &history,
            state,
            &self.build,
            &digests,
            missing,
        )?;
        digests.save()?;
        Ok(Attempt {
            plan,
            survey,
            sources,
            answers,
            started: None,
        })
    }

    /// Returns the compiles of a Make that has ended, and the objects that it has left stale.
    fn review(
        &self,
        attempt: &Attempt,
        status: ExitStatus,
    ) -> Result<(Vec<Compiled>, Vec<PathBuf>)> {
        let state = &self.session.state;
        let mut journal = self.session.take_journal()?;
        attempt.credit_objects(&mut journal);
        if !journal.is_empty() {
            History::add(state, &attempt.survey, &journal, attempt.started)?;
        }
        let mut overtaken = Vec::new();
        if self.mode == Mode::Build {
            (self.services.show)(attempt.compiles_not_caught(&journal).as_slice());
            let (survey, digests) = (&attempt.survey, &self.memory.digests()?);
            attempt
                .plan
                .outdated
                .note_outcome(status.success(), digests);
            HiddenMakes::learn(
                &self.session,
                survey,
                digests,
                attempt.started,
                status.success(),
            )?;
            let target = &current_target();
            if let Some(above) =
                Session::join().filter(|it| it.facts().contains(Fact::MayHideMake(target)))
            {
                above.note(&Report::new(target, survey, &attempt.sources, state))?;
            }
            attempt.outlast_archive_dates();
            if status.success() {
                for include in &attempt.plan.includes {
                    crate::stamps::refresh_include(state, include)?;
                }
                overtaken = attempt.overtaken(&state.root);
            }
        }
        Ok((journal, overtaken))
    }

    fn command(&self, first: &[OsString], last: &[OsString]) -> Command {
        let end_of_options = self.words.iter().position(|word| word == "--");
        let (options, rest) = self
            .words
            .split_at(end_of_options.unwrap_or(self.words.len()));
        let mut command = self.make.command();
        command.args(first).args(options).args(last).args(rest);
        command
            .env_remove(TARGET)
            .env_remove(COMPILERS)
            .env(OUTERMOST, &self.build.folder);
        command
            .envs(self.variables.iter().cloned())
            .envs(self.session.variables());
        // The environment stays out of the log, as it may hold a token.
        tracing::debug!("running Make with {:?}", Vec::from_iter(command.get_args()));
        command
    }
}

/// The module files that a compile has waited for, and that neither exist nor have been written.
fn missing_modules(journal: &[Compiled]) -> BTreeSet<String> {
    let mut missing = BTreeSet::new();
    for compiled in journal {
        for file in compiled.awaited_files() {
            let is_found = (compiled.sources.iter()).any(|usage| usage.find(file).is_some());
            if !is_found && !journal.iter().any(|other| other.wrote(file)) {
                missing.insert(file.clone());
            }
        }
    }
    missing
}
