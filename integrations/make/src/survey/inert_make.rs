//! Runs `make -n -B -p` on inert copies of the makefiles, and serves its questions.
//!
//! That Make starts no command of the user's. Its only shell is a script that asks here what a
//! `$(shell)` printed when the Makefile was really read.

use super::{
    Text,
    expansion::{Environment, folder_printed_by, word_for_call},
    inert::{Copies, PREFIX, inert, inert_makefile, restored},
    scoped_variable::WrittenAssignment,
};
use crate::{
    answers::{Answer, Answers},
    arguments::{Arguments, split_makeflags},
    channel::{Channel, Reply},
    prelude::{self, TARGET_NAME},
    program::Make,
    session::Session,
    signals,
};
use fortmod_scanner::{Diagnostic, Result, files, quote, words};
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    fs::File,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// Starts each line that fortmod's makefiles print. No command holds this character.
pub const MARK: char = '\u{1}';
/// The recipe line that notes the environment which Make gives to recipes.
const NOTE_ENVIRONMENT: &str = "fortmod-note-environment";

/// Gives the answers when the first is needed.
pub type AnswerSource<'a> = &'a dyn Fn() -> Result<Answers>;

#[derive(Clone, Copy)]
pub struct InertMake<'a> {
    pub make: &'a Make,
    pub arguments: &'a Arguments,
    pub environment: &'a Environment,
    pub answers: AnswerSource<'a>,
}

/// A `$(shell)` that Make met while it read the makefiles.
pub struct ShellCall {
    pub command: Text,
    pub answer: Option<Answer>,
    /// The Makefile's own .SHELLFLAGS at that point.
    pub flags: Vec<u8>,
}

#[derive(Default)]
pub struct Outcome {
    pub calls: Vec<ShellCall>,
    pub has_read_all: bool,
    pub makefiles: Vec<PathBuf>,
    pub wildcards: BTreeSet<PathBuf>,
    pub read_files: BTreeSet<PathBuf>,
    pub recipe_calls: BTreeMap<String, Text>,
    pub assignments: Vec<WrittenAssignment>,
    /// The recipes' lines, each after a mark, and then the rules.
    pub listing: Vec<u8>,
    pub recipe_environment: Environment,
    /// The prerequisites that are missing and have no rule.
    pub missing: Vec<OsString>,
    /// Make's last words, if it failed.
    pub failure: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Reading,
    /// Make takes the files in the set to exist.
    Recipes(&'a BTreeSet<OsString>),
}

impl InertMake<'_> {
    pub fn run(self, extent: Extent) -> Result<Outcome> {
        let session = Session::create()?;
        let channel = Channel::create(&session)?;
        let mut copies = Copies::new(&self.arguments.folder, &session.folder);
        let mut command = self.command(&session, &channel, &mut copies, extent)?;
        let [listing, errors] = ["listing", "errors"].map(|name| session.folder.join(name));
        let create = |path| File::create(path).map_err(Diagnostic::io("create", path));
        command.stdout(create(&listing)?).stderr(create(&errors)?);
        tracing::debug!("running Make with {:?}", Vec::from_iter(command.get_args()));

        let (mut outcome, mut flags, mut answers) = (Outcome::default(), Vec::new(), None);
        let status = channel.serve(signals::spawn(&mut command)?, |kind, text| {
            match kind {
                b'I' => {
                    let mut parts = text.splitn(2, |byte| *byte == MARK as u8);
                    let [search, names] = [(); 2].map(|()| parts.next().unwrap_or_default());
                    return copies.include(names, search).map(Reply::Text);
                }
                b'F' => flags = restored(text),
                b'S' => {
                    let answers = match &mut answers {
                        Some(answers) => answers,
                        None => answers.insert((self.answers)()?),
                    };
                    return Ok(outcome.answer(text, &flags, answers, &self.arguments.folder));
                }
                b'E' if matches!(extent, Extent::Reading) => return Ok(Reply::Stop),
                b'E' => outcome.has_read_all = true,
                _ => {}
            }
            Ok(Reply::NOTHING)
        })?;

        let errors = files::read(&errors)?;
        let lines = || errors.trim_ascii().split(|byte| *byte == b'\n');
        let last_words = || copies.restored_message(lines().next_back().unwrap_or_default());
        outcome.failure = (!status.success()).then(last_words);
        outcome.missing = lines().filter_map(file_without_rule).collect();
        outcome.listing = restored(&files::read(&listing)?);
        let variables = files::read(&session.folder.join("environment")).unwrap_or_default();
        let variables = variables.split(|byte| *byte == 0).filter_map(assignment);
        outcome.recipe_environment = variables.collect();
        let names_in = |file: &str| {
            let text = std::fs::read(session.folder.join(file)).unwrap_or_default();
            let names = text
                .split(u8::is_ascii_whitespace)
                .filter(|name| !name.is_empty());
            names.map(|name| OsStr::from_bytes(name).into()).collect()
        };
        (outcome.wildcards, outcome.read_files) = (names_in("wildcards"), names_in("read"));
        (outcome.makefiles, outcome.assignments) = (copies.originals, copies.assignments);
        Ok(outcome)
    }

    fn command(
        self,
        session: &Session,
        channel: &Channel,
        copies: &mut Copies,
        extent: Extent,
    ) -> Result<Command> {
        let as_inert = |word: &OsString| OsString::from_vec(inert(word.as_bytes()));
        let mut command = self.make.command();
        command
            .current_dir(&self.arguments.folder)
            .stdin(Stdio::null())
            .env_clear();
        for (name, value) in self.environment {
            command.env(name, as_inert(value));
        }
        command.env("LANGUAGE", "C").env_remove("MAKEFILES");
        command.env("MAKEFLAGS", as_inert(&self.inherited_flags()));
        command.args(["-nBkp", "-j1", "-Onone"]);

        let mut first = first_makefile(session, channel)?.into_bytes();
        for word in &self.arguments.settings {
            // Make would evaluate this text before it has read the first makefile.
            match words::strip_prefix(word, "--eval=") {
                Some(text) => {
                    first.extend([inert_makefile(text.as_bytes()), b"\n".into()].concat())
                }
                None => drop(command.arg(as_inert(word))),
            }
        }
        if let Some(names) = self.environment.get(OsStr::new("MAKEFILES")) {
            first.extend(inert_makefile(&[b"include ", names.as_bytes()].concat()));
            first.extend(b"\n.DEFAULT_GOAL :=\n");
        }
        let mut files = vec![session.write("first.mk", first)?];
        for name in self.arguments.makefile_names() {
            files.extend(copies.add(&name)?);
        }
        files.push(session.write("last.mk", last_makefile(session, channel))?);
        command.args(files.iter().map(|path| words::joined("--file=", path)));
        if let Extent::Recipes(assumed) = extent {
            command.args(assumed.iter().map(|it| words::joined("--old-file=", it)));
        }
        command.arg("--").args(&self.arguments.goals);
        Channel::tie_to_this_process(&mut command);
        Ok(command)
    }

    /// MAKEFLAGS without the options that would keep Make from listing the recipes.
    fn inherited_flags(self) -> OsString {
        let flags = self.environment.get(OsStr::new("MAKEFLAGS"));
        let (letters, rest) = split_makeflags(flags.map_or(OsStr::new(""), |flags| flags));
        let letters = letters.iter().filter(|letter| !b"qtd".contains(letter));
        OsString::from_vec(letters.chain(rest).copied().collect())
    }
}

impl Outcome {
    /// Shell code that does what `command` did.
    fn answer(&mut self, command: &[u8], flags: &[u8], answers: &Answers, folder: &Path) -> Reply {
        let printed = folder_printed_by(command, folder.as_os_str().as_bytes());
        let command = Text::from(OsString::from_vec(restored(command)));
        let earlier = self.calls.iter().map(|call| &call.command);
        let answer = answers.next(&command, earlier).or(answers.last(&command));
        let (output, status) = match answer {
            Some(answer) => (inert(answer.output.as_ref().as_bytes()), answer.status),
            None if self.has_read_all => (
                [
                    printed.unwrap_or(word_for_call(&command).into()),
                    b"\n".into(),
                ]
                .concat(),
                0,
            ),
            // A `$(shell)` may be a line of its own, where a word would be an error.
            None => (Vec::new(), 0),
        };
        if self.has_read_all {
            self.recipe_calls.insert(word_for_call(&command), command);
        } else {
            self.calls.push(ShellCall {
                command,
                answer: answer.cloned(),
                flags: flags.into(),
            });
        }
        let (output, exit) = (
            quote::shell(OsStr::from_bytes(&output)),
            format!("; exit {status}"),
        );
        Reply::Text([b"printf %s ", &output[..], exit.as_bytes()].concat())
    }
}

/// Defines what stands in for Make's shell and its functions.
fn first_makefile(session: &Session, channel: &Channel) -> Result<String> {
    let scratch = session.folder.display();
    let script = format!(
        "[ \"$1\" != {NOTE_ENVIRONMENT} ] || {{ command -p env -0 >{scratch}/environment; exit; }}\n{}",
        channel.ask_from_shell("\"S$1\"")
    );
    let script = session.write("inert.sh", script)?;
    let (script, common) = (script.display(), prelude::common(session));
    let ask_for_copies = channel.ask_from_make(&format!("I$(.INCLUDE_DIRS){MARK}$1"));
    let tell_flags = channel.ask_from_make(&format!("F$({PREFIX}.SHELLFLAGS)"));
    // .POSIX sets SCCSGETFLAGS, and changes the default of .SHELLFLAGS.
    Ok(format!(
        "\
{common}
override SHELL := /bin/sh
override .SHELLFLAGS = {tell_flags}{script}
{PREFIX}SHELL := /bin/sh
{PREFIX}.SHELLFLAGS = $(if $(filter default,$(origin SCCSGETFLAGS)),-ec,-c)
{PREFIX}include = {ask_for_copies}
{PREFIX}file = $(if $(filter <%,$(firstword $1)),$(file >>{scratch}/read,$(subst <,,$1))$(file $(strip $1)),$(info {MARK}W$(value @)))
{PREFIX}wildcard = $(file >>{scratch}/wildcards,$1)$(wildcard $1$(if $2,$(.fortmod.comma)$2)$(if $3,$(.fortmod.comma)$3))
.fortmod.comma := ,
{PREFIX}error = $(if $(value @),,$(info {MARK}E$(strip $1)))
$(foreach name,load guile warning info,$(eval {PREFIX}$(name) :=))
unexport $(addprefix {PREFIX},SHELL include file wildcard error load guile warning info)
"
    ))
}

/// Make expands .SHELLFLAGS just before it prints each line of a recipe. It remakes makefiles even
/// under `-n`, and this one's recipe shows the environment. The copies are not to be remade.
/// The mark `P` says that the flags are Make's own, and that it drops their `-e` for a line with `-`.
fn last_makefile(session: &Session, channel: &Channel) -> String {
    let scratch = session.folder.display();
    let (end_of_reading, own_rules) = (channel.ask_from_make("E"), prelude::own_rules(session));
    format!(
        "\
{own_rules}
$(info {MARK}G$(.DEFAULT_GOAL))
$(info {MARK}H$({PREFIX}SHELL))
$(info {MARK}F$({PREFIX}.SHELLFLAGS))
$(if $(findstring SCCSGETFLAGS,$(value {PREFIX}.SHELLFLAGS)),$(if $(filter 4.2% 4.3% 4.4,$(MAKE_VERSION)),,$(info {MARK}P)))
{end_of_reading}
$(info {MARK}C$(foreach name,FC F77 F90 F95 F90C FORTRAN,$(firstword $($(name)))))
override .SHELLFLAGS = $(if $(filter {scratch}/%,$(value @)),,$(info {MARK}T{TARGET_NAME})){scratch}/inert.sh
.NOTPARALLEL:
$(wildcard {scratch}/[0-9]*.mk) {scratch}/first.mk: ;
{scratch}/last.mk: ; +@{NOTE_ENVIRONMENT}
.DEFAULT_GOAL := $(.fortmod.goal)
"
    )
}

/// The name and the value of `NAME=value`.
pub fn assignment(word: &[u8]) -> Option<(OsString, OsString)> {
    let (name, rest) = word.split_at(memchr::memchr(b'=', word)?);
    Some(
        [name, &rest[1..]]
            .map(|part| OsStr::from_bytes(part).into())
            .into(),
    )
}

fn file_without_rule(line: &[u8]) -> Option<OsString> {
    let (before, after) = (b"No rule to make target '", b"', needed by '");
    let start = memchr::memmem::find(line, before)? + before.len();
    let length = memchr::memmem::find(&line[start..], after)?;
    Some(OsStr::from_bytes(&line[start..start + length]).into())
}
