//! Runs `make -n -B -p`, and reads the outcome.
//!
//! Even under `-n`, Make runs the lines that start another Make, and the recipes of included
//! makefiles. Here these go to `steps::recursion`, which runs nothing that could change a file.

use super::{Survey, listing};
use crate::{
    arguments::{Arguments, split_makeflags},
    rules,
    session::{COMPILERS, Session, TARGET},
};
use fortmod_probe::process;
use fortmod_scanner::{Diagnostic, Digest, Result, files, paths, words};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, HashMap},
    env,
    ffi::{OsStr, OsString},
    fs::File,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

/// Starts each line that fortmod's makefile prints. No command holds this character.
pub const MARK: char = '\u{1}';
/// Stands for a new line within a printed value.
pub const NEW_LINE: char = '\u{2}';
/// The dry runs that led to this one, as digests. Unset where sub-makes are not followed.
pub const CALLERS: &str = "FORTMOD_MAKE_CALLERS";
const MAX_DEPTH: usize = 8;

/// The `make` program.
#[derive(Clone)]
pub struct Make {
    /// As it was asked for, which is what `$(MAKE)` and Make's messages show.
    pub word: OsString,
    pub path: PathBuf,
}

/// A dry run's note to the one that started it.
#[derive(Serialize, Deserialize)]
pub struct SubMake {
    #[serde(with = "paths::stored")]
    pub target: PathBuf,
    pub survey: Survey,
}

#[derive(Clone, Copy)]
pub struct DryRun<'a> {
    pub make: &'a Make,
    pub arguments: &'a Arguments,
    pub follows_sub_makes: bool,
    /// Further rules, which ask for the values of variables.
    pub questions: &'a [u8],
}

impl Make {
    pub fn locate(word: &OsStr) -> Result<Self> {
        let path = which::which(word).map_err(|_| {
            Diagnostic::unable(format!(
                "`{}` was not found, or is not executable",
                word.display()
            ))
            .help("install GNU Make 4 or later, and put it on PATH")
        })?;
        Ok(Self {
            word: word.into(),
            path: std::path::absolute(&path).unwrap_or(path),
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.word);
        command
    }

    /// None if it is GNU Make 4 or later. Otherwise, what it calls itself.
    pub fn unsupported_version(&self) -> Result<Option<String>> {
        let output = process::capture(self.command().arg("--version").env_remove("MAKEFLAGS"))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let line = text.lines().next().unwrap_or_default();
        let major = line
            .strip_prefix("GNU Make ")
            .and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
        Ok((major < Some(4)).then(|| line.into()))
    }
}

impl DryRun<'_> {
    pub fn run(self) -> Result<Survey> {
        let Arguments { folder, .. } = self.arguments;
        let own = format!("{:.8}", Digest::of_value(self.arguments));
        let callers = env::var(CALLERS).unwrap_or_default();
        let mut survey = Survey {
            folder: folder.clone(),
            has_default_goal: self.arguments.goals.is_empty(),
            ..Survey::default()
        };
        // A Makefile may call itself until a file exists, which in a dry run is never.
        if !folder.is_dir() || callers.contains(&own) || callers.split(' ').count() > MAX_DEPTH {
            return Ok(survey);
        }
        let session = Session::create()?;
        let makefile = session.write("dry-run.mk", self.makefile(&session)?)?;
        // A file and no pipe: that is how a step tells a recipe's line from a `$(shell)`.
        let listing = session.folder.join("listing");
        let mut assumed = BTreeSet::new();
        loop {
            let mut command = self.command(&makefile, &assumed);
            command.stdout(File::create(&listing).map_err(Diagnostic::io("create", &listing))?);
            command.envs(session.variables()).env_remove(CALLERS);
            command.envs(
                self.follows_sub_makes
                    .then(|| (CALLERS, format!("{callers} {own}"))),
            );
            let output = process::capture(&mut command)?;
            // A file that has no rule may be a by-product of an earlier recipe. It must hide nothing.
            let count = assumed.len();
            assumed.extend(files_without_rule(&output.stderr));
            if assumed.len() == count {
                let stderr = String::from_utf8_lossy(&output.stderr);
                survey.failure = (!output.status.success())
                    .then(|| stderr.lines().last().unwrap_or_default().into());
                break;
            }
            session.take_journal::<SubMake>()?;
        }
        listing::read(&files::read(&listing)?, &mut survey);
        let ids: HashMap<_, _> = survey
            .targets
            .iter()
            .map(|target| target.name.clone())
            .zip(0..)
            .collect();
        for sub_make in session.journal::<SubMake>() {
            let recipe = ids
                .get(&sub_make.target)
                .and_then(|id: &usize| survey.targets[*id].recipe.as_mut());
            recipe
                .into_iter()
                .zip([sub_make.survey])
                .for_each(|(recipe, below)| recipe.sub_makes.push(below));
        }
        Ok(survey)
    }

    /// Make takes the files in `assumed` to exist.
    fn command(self, makefile: &Path, assumed: &BTreeSet<OsString>) -> Command {
        let (arguments, mut command) = (self.arguments, self.make.command());
        command
            .current_dir(&arguments.folder)
            .args(["-nBkp", "-j1", "-Onone"]);
        command.args(
            arguments
                .makefiles
                .iter()
                .map(|name| words::joined("--file=", name)),
        );
        command.args(
            assumed
                .iter()
                .map(|name| words::joined("--old-file=", name)),
        );
        command.args(arguments.options_to_append(makefile));
        command
            .args(&arguments.settings)
            .arg("--")
            .args(&arguments.goals);
        // Make thinks that it has remade its makefiles, so `-B` does not apply to them.
        command.env("MAKE_RESTARTS", "1").env("LANGUAGE", "C");
        if let Some(flags) = env::var_os("MAKEFLAGS") {
            let (letters, rest) = split_makeflags(&flags);
            let letters = letters.iter().filter(|letter| !b"qtd".contains(letter));
            command.env(
                "MAKEFLAGS",
                OsStr::from_bytes(&Vec::from_iter(letters.chain(rest).copied())),
            );
        }
        command
    }

    /// Make expands .SHELLFLAGS just before it prints each line of a recipe.
    fn makefile(self, session: &Session) -> Result<Vec<u8>> {
        let before_each_line = format!("$(info {MARK}S$(value *))$(info {MARK}T$({TARGET}))");
        let preamble = rules::preamble(session, "dry-run.mk", "dry-line", &before_each_line)?;
        let lists = format!("$(info {MARK}M$(MAKEFILE_LIST))\n$(info {MARK}C$({COMPILERS}))\n");
        Ok([preamble.as_bytes(), lists.as_bytes(), self.questions].concat())
    }
}

fn files_without_rule(stderr: &[u8]) -> impl Iterator<Item = OsString> {
    stderr.split(|byte| *byte == b'\n').filter_map(|line| {
        let (before, after) = (b"No rule to make target '", b"', needed by '");
        let start = memchr::memmem::find(line, before)? + before.len();
        let length = memchr::memmem::find(&line[start..], after)?;
        Some(OsStr::from_bytes(&line[start..start + length]).into())
    })
}
