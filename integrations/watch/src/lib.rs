//! Watch mode: build, learn what the build read, wait until some of that differs, and build again.
//!
//! Events only say when to look. What has changed is decided by comparing contents, so an event
//! that is lost, repeated or made up does no harm, and polling is the same code with a timer.

#![doc(hidden)]

pub mod cmake;
mod events;
mod inputs;
mod job;
pub mod make;
pub mod project;
mod report;
mod rules;
mod tracker;

use events::{Events, Stop};
use fortmod_compile::Journal;
use fortmod_scanner::{
    Diagnostic, Faults,
    files::{self, Stamp},
    paths,
};
use inputs::Inputs;
use job::Job;
pub use job::cannot_run;
pub use report::Show;
use report::{Product, say};
use std::{
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};
use tracker::{Changes, Tracker};

/// How long to wait for the other system calls of one save.
const AFTER_A_SAVE: Duration = Duration::from_millis(10);
/// How long to wait for the next step of a move, a copy, or a save that empties the file first.
const AFTER_A_BURST: Duration = Duration::from_millis(250);
/// The longest wait for a file that is still open, or for a checkout that Git has locked.
const FOR_A_WRITER: Duration = Duration::from_secs(3);

/// How to run the build tool.
#[derive(Clone)]
pub struct BuildOptions {
    pub jobs: Option<std::num::NonZeroUsize>,
    /// Say why each file is compiled.
    pub explain: bool,
    /// Go on after a step has failed.
    pub keep_going: bool,
    /// Show each command in full.
    pub verbose: bool,
    /// For a CMake build folder, as is `config`.
    pub targets: Vec<String>,
    pub config: Option<String>,
    /// The shortcuts named on the command line, as variables for a CMake build.
    pub variables: Vec<(&'static str, std::ffi::OsString)>,
}

/// What runs after each good build, until the next change stops it.
pub struct AfterBuild {
    pub name: String,
    pub command: Command,
}

impl AfterBuild {
    pub fn shell(line: &str) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", "--", line]);
        Self {
            name: line.into(),
            command,
        }
    }
}

/// A fortmod project, a CMake build folder or a Makefile.
pub trait Build {
    fn root(&self) -> &Path;
    fn folder(&self) -> &Path;
    /// The commands of one build. `overlooked` are those of the `changed` inputs that are no newer
    /// than the last build, so that the build tool would miss them.
    fn prepare(
        &mut self,
        changed: &[PathBuf],
        overlooked: &[PathBuf],
    ) -> Result<Vec<Command>, Faults>;
    /// Takes account of files that came or went. Returns whether that changed the project's errors.
    fn reconsider(&mut self) -> bool;
    /// What the build reads. After a failure, also every file whose change could mend it.
    fn inputs(&mut self, failed: bool) -> Inputs;
    fn products(&self) -> Vec<Product>;
}

enum End {
    Stopped(Stop),
    Unable(Diagnostic),
}

impl From<Stop> for End {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl From<Diagnostic> for End {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Unable(diagnostic)
    }
}

struct Session {
    build: Box<dyn Build>,
    show: Show,
    events: Events,
    tracker: Tracker,
    /// The file that Git holds while it rewrites the working tree.
    git_lock: Option<PathBuf>,
    after_build: Option<AfterBuild>,
    /// The process of `after_build`, while it lasts.
    running: Option<Job>,
    failed: bool,
    /// When the last build ended, by the build folder's clock.
    built_at: i64,
}

/// Returns only if it cannot go on. A signal ends the process, after its children.
pub fn run(
    build: Box<dyn Build>,
    after_build: Option<AfterBuild>,
    poll: Option<Duration>,
    show: Show,
) -> Faults {
    let events = match Events::new(poll, show) {
        Ok(events) => events,
        Err(error) => return error.into(),
    };
    let mut session = Session {
        git_lock: paths::git_folder(build.root()).map(|git| git.join("index.lock")),
        tracker: Tracker::new(build.folder()),
        build,
        show,
        events,
        after_build,
        running: None,
        failed: false,
        built_at: 0,
    };
    let Err(end) = session.run();
    drop(session);
    match end {
        End::Stopped(stop) => stop.end_process(),
        End::Unable(error) => error.into(),
    }
}

impl Session {
    fn run(&mut self) -> Result<std::convert::Infallible, End> {
        let mut changes = Changes::default();
        loop {
            self.build_once(&changes)?;
            changes = self.next_changes()?;
            self.running = None;
            say(report::changes(&changes, self.build.root()));
        }
    }

    fn build_once(&mut self, changes: &Changes) -> Result<(), End> {
        let (timer, started) = (Instant::now(), self.now()?);
        self.tracker.set_clock(started);
        self.tracker.accept_all();
        // Ninja and Make compare dates. A save during a compile is older than the object.
        let is_overlooked =
            |path: &&PathBuf| Stamp::of(path).is_some_and(|stamp| stamp.modified <= self.built_at);
        let changed: Vec<_> = changes.paths().cloned().collect();
        let overlooked: Vec<_> = changed.iter().filter(is_overlooked).cloned().collect();
        let journal = Journal::start();
        self.failed = match self.build.prepare(&changed, &overlooked) {
            Ok(commands) => !self.run_all(commands, journal.as_ref())?,
            Err(faults) => {
                (self.show)(&faults.0);
                true
            }
        };
        let took = timer.elapsed();
        self.built_at = self.now()?;

        self.tracker.follow(self.build.inputs(self.failed), started);
        self.events.try_events_again();
        self.look();
        (self.show)(&self.tracker.note_writes_during_build());
        journal.and_then(Journal::finish).into_iter().for_each(say);
        say(match self.failed {
            true => report::failure(took),
            false => report::success(&self.build.products(), started, took),
        });
        if self.tracker.calls_for_build() {
            return Ok(());
        }
        say(report::waiting(
            self.tracker.file_count(),
            self.events.polls(),
        ));
        if let Some(AfterBuild { name, command }) =
            self.after_build.as_mut().filter(|_| !self.failed)
        {
            say(format_args!("running {name}"));
            self.running = Some(Job::start(command, &self.events)?);
        }
        Ok(())
    }

    fn run_all(&mut self, commands: Vec<Command>, journal: Option<&Journal>) -> Result<bool, End> {
        for mut command in commands {
            command.envs(journal.map(|journal| (Journal::VARIABLE, journal.path())));
            let job = Job::start(&mut command, &self.events)?;
            while !job.has_ended() {
                self.events.wait(None)?;
            }
            if !job.finish()?.success() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn next_changes(&mut self) -> Result<Changes, End> {
        loop {
            if !self.tracker.calls_for_build() && !self.tracker.has_changed_listings() {
                self.idle()?;
            }
            self.settle()?;
            let mut changes = self.tracker.changes();
            let mut is_due = self.tracker.calls_for_build();
            if self.tracker.has_changed_listings() {
                // Only the build knows whether a new file matters to it.
                let (listed, started) = (self.tracker.accept_listings(), self.now()?);
                let faults_changed = self.build.reconsider();
                let learnt = self.tracker.follow(self.build.inputs(self.failed), started);
                self.look();
                is_due |= changes.add_new_inputs(&learnt, &listed) || faults_changed;
                changes.merge(self.tracker.changes());
                if faults_changed && changes.is_empty() {
                    changes = listed;
                }
            }
            if is_due {
                return Ok(changes);
            }
        }
    }

    /// Sleeps until there is reason to look.
    fn idle(&mut self) -> Result<(), End> {
        loop {
            if let Some(job) = self.running.take_if(|job| job.has_ended()) {
                say(report::command_ended(job.finish()?));
            }
            if self.events.take_wake_up() {
                return Ok(());
            }
            self.events.wait(self.events.poll_interval())?;
            if self.events.polls() {
                return Ok(());
            }
        }
    }

    /// Waits until whoever is writing seems to have finished, then looks.
    fn settle(&mut self) -> Result<(), End> {
        let began = Instant::now();
        let (mut last_input, mut last_other) = (began, began);
        let mut pause = AFTER_A_SAVE;
        loop {
            let activity = self.events.gather(pause)?;
            if activity.on_inputs {
                last_input = Instant::now();
                pause = AFTER_A_SAVE;
                continue;
            }
            self.events.take_wake_up();
            let moved = self.look();
            if moved.files && self.events.polls() {
                last_input = Instant::now();
            }
            // A program that keeps making files beside the sources must not hold back every build.
            if (activity.on_others || moved.listings) && began.elapsed() < FOR_A_WRITER {
                last_other = Instant::now();
            }
            let differs = self.tracker.calls_for_build() || self.tracker.has_changed_listings();
            let is_locked = self.git_lock.as_ref().is_some_and(|lock| lock.exists());
            let (since, needed) = if !differs {
                return Ok(());
            } else if is_locked || self.events.has_open_inputs() {
                (last_input, FOR_A_WRITER)
            } else if self.tracker.is_plain_save() && !self.events.polls() {
                return Ok(());
            } else {
                (last_input.max(last_other), AFTER_A_BURST)
            };
            if since.elapsed() >= needed {
                self.events.forget_open_inputs();
                return Ok(());
            }
            pause = AFTER_A_BURST / 4;
        }
    }

    /// The watches come first, so that no change falls between them and the look.
    fn look(&mut self) -> tracker::Differences {
        self.events.cover(&self.tracker, self.build.root());
        self.tracker.look(self.events.polls())
    }

    /// By the clock that dates the build's files.
    fn now(&self) -> Result<i64, Diagnostic> {
        files::now_beside(&self.build.folder().join("clock"))
    }
}
