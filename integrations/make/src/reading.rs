//! Follows the one Make that really reads the user's makefiles.
//!
//! It reads them as plain Make would, with all their effects, and the step `shell` notes what each
//! `$(shell)` prints. When it has read them, it waits for fortmod's rules.

use crate::{
    answers::{Answer, Answers},
    arguments::Arguments,
    channel::{Channel, Reply},
    prelude,
    program::Make,
    rules,
    session::Session,
    shells, signals,
    survey::{
        expansion::Environment,
        inert_make::{Extent, InertMake, ShellCall},
    },
};
use fortmod_scanner::Result;
use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    process::{Child, ExitStatus, Stdio},
};

pub struct Reading<'a> {
    make: &'a Make,
    arguments: &'a Arguments,
    environment: &'a Environment,
    session: &'a Session,
    channel: Channel,
    /// The options that go before the user's, and those that go after them.
    pub options: [Vec<OsString>; 2],
}

/// Finds the .SHELLFLAGS that the makefiles have set by the time of each `$(shell)`. The real Make
/// cannot tell, as fortmod's own value overrides theirs, so an inert one reads ahead.
#[derive(Default)]
struct ShellFlags {
    searched: HashSet<Vec<u8>>,
    are_set: bool,
    predicted: Option<Vec<ShellCall>>,
}

impl<'a> Reading<'a> {
    pub fn new(
        make: &'a Make,
        arguments: &'a Arguments,
        environment: &'a Environment,
        session: &'a Session,
    ) -> Result<Self> {
        let channel = Channel::create(session)?;
        let (common, to_step) = (
            prelude::common(session),
            shells::flags_for(session, "shell")?,
        );
        let flags = channel.ask_from_make("F$(MAKEFILE_LIST)");
        let first = format!(
            "{common}.fortmod.flags := $(.SHELLFLAGS)\n\
             override .SHELLFLAGS = {to_step}$(or {flags},$(.fortmod.flags))\n"
        );
        let (end, rules) = (channel.ask_from_make("E"), rules::path(session));
        let last = format!("{end}\ninclude {}\n", rules.display());
        let before = vec!["-f".into(), session.write("first.mk", first)?.into()];
        let after = arguments.options_to_append(&session.write("last.mk", last)?);
        Ok(Self {
            make,
            arguments,
            environment,
            session,
            channel,
            options: [before, after],
        })
    }

    /// Calls `at_end` each time that `make` has read its makefiles, as it starts over if it remakes one.
    pub fn follow(
        &self,
        make: Child,
        mut at_end: impl FnMut(Answers) -> Result<Reply>,
    ) -> Result<ExitStatus> {
        let mut flags = ShellFlags::default();
        self.channel.serve(make, |kind, text| match kind {
            b'F' => flags.for_next_call(self, text).map(Reply::Text),
            b'E' => {
                flags = ShellFlags::default();
                let calls = self.session.take_journal()?;
                at_end(Answers { calls })
            }
            _ => Ok(Reply::NOTHING),
        })
    }
}

/// Lets Make read the makefiles once, and do nothing else.
pub fn read_once(make: &Make, arguments: &Arguments, environment: &Environment) -> Result<Answers> {
    let session = &Session::create()?;
    let reading = Reading::new(make, arguments, environment, session)?;
    let ([before, after], mut command) = (&reading.options, make.command());
    command.current_dir(&arguments.folder).env_clear();
    command.envs(environment).envs(session.variables());
    command.args(before).args(&arguments.settings);
    for name in &arguments.makefiles {
        command.arg("-f").arg(name);
    }
    command.args(after).arg("--").args(&arguments.goals);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Channel::tie_to_this_process(&mut command);
    let mut all = None;
    reading.follow(signals::spawn(&mut command)?, |answers| {
        all = Some(answers);
        Ok(Reply::Stop)
    })?;
    // After an error, the answers that led to it let the dry run name it.
    Ok(all.unwrap_or_else(|| Answers {
        calls: session.journal(),
    }))
}

impl ShellFlags {
    /// Empty while the makefiles that have been read leave them alone.
    fn for_next_call(&mut self, reading: &Reading, makefiles: &[u8]) -> Result<Vec<u8>> {
        let Arguments { folder, .. } = reading.arguments;
        let names = makefiles.split(u8::is_ascii_whitespace);
        for name in names.filter(|name| !name.is_empty()) {
            if !self.are_set && self.searched.insert(name.into()) {
                let text = std::fs::read(folder.join(OsStr::from_bytes(name))).ok();
                let holds = |word: &&str| {
                    (text.as_ref())
                        .is_none_or(|it| memchr::memmem::find(it, word.as_bytes()).is_some())
                };
                self.are_set = ["SHELLFLAGS", ".POSIX"].iter().any(holds);
            }
        }
        if !self.are_set {
            return Ok(Vec::new());
        }
        let given: Vec<Answer> = reading.session.journal();
        let foresaw_them = |calls: &Vec<ShellCall>| {
            let assumed = calls
                .iter()
                .take(given.len())
                .map(|call| call.answer.as_ref());
            assumed.eq(given.iter().map(Some))
        };
        let calls = match self.predicted.take().filter(foresaw_them) {
            Some(calls) => calls,
            None => Self::predict(reading, given.clone())?,
        };
        // The commands so far may have changed which calls a new reading meets, so a count will not do.
        let mut rest = &calls[..];
        for answer in &given {
            let at = rest.iter().position(|call| call.command == answer.command);
            rest = &rest[at.map_or(0, |at| at + 1)..];
        }
        let flags = rest.first().or(calls.last()).map(|call| call.flags.clone());
        self.predicted = Some(calls);
        Ok(flags.unwrap_or_default())
    }

    /// The calls after those that are `given` most likely print what they did last time.
    fn predict(reading: &Reading, mut given: Vec<Answer>) -> Result<Vec<ShellCall>> {
        let Arguments {
            folder, makefiles, ..
        } = reading.arguments;
        let last_time = Answers::remembered(&reading.session.state, folder, makefiles);
        given.extend(last_time.calls.into_iter().skip(given.len()));
        let answers = Answers { calls: given };
        let make = InertMake {
            make: reading.make,
            arguments: reading.arguments,
            environment: reading.environment,
            answers: &|| Ok(answers.clone()),
        };
        Ok(make.run(Extent::Reading)?.calls)
    }
}
