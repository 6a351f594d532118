//! The compiler launcher: what is done around the compile step, from the plan beside the object.

use crate::{
    Tree,
    cache::Cache,
    configuration::Configuration,
    directory::Settings,
    tree::{StageFiles, first_pass_stamp},
};
use fortmod_compile::{Expected, Outcome, Phase, Shortcuts};
use fortmod_graph::{CompilePlan, Preprocessing};
use fortmod_probe::shell::is_assignment;
use fortmod_scanner::{Diagnostic, Options, Result, environment::working_folder, files, paths};
use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

/// One run of the compile step, with the command that the user would have written.
pub struct Step<'a> {
    pub command: &'a [OsString],
    pub compiler_word: &'a OsStr,
    pub options: Options,
    pub shortcuts: Shortcuts,
    pub phase: Phase,
    pub expected: Option<Expected>,
}

/// Runs a step. None if it is no compile that fortmod can follow.
pub type RunStep<'a> = &'a dyn Fn(Step) -> Result<Option<Outcome>>;

/// The launcher's arguments.
pub struct Launch<'a> {
    pub settings: &'a Path,
    /// CMAKE_Fortran_COMPILER. The words before it are the user's launcher.
    pub compiler: &'a OsStr,
    pub is_first_pass: bool,
    pub words: Vec<OsString>,
    pub run_step: RunStep<'a>,
}

impl Launch<'_> {
    pub fn run(mut self) -> Result<Outcome> {
        let tree = Tree::around(self.settings)?;
        let configuration = Configuration::current(&tree)?;
        let (options, shortcuts) = (
            Settings::load(self.settings)?.options,
            configuration.shortcuts.overruled_by_environment(&tree.top),
        );
        // The user's launcher may be a generator expression that comes to nothing.
        self.words
            .drain(..self.words.iter().take_while(|word| word.is_empty()).count());
        // Behind the launcher, the shell no longer takes `NAME=VALUE` for a variable.
        if self
            .words
            .first()
            .is_some_and(|word| is_assignment(word.as_encoded_bytes()))
        {
            self.words.insert(0, "env".into());
        }
        let object = self
            .words
            .windows(2)
            .rfind(|pair| pair[0] == "-o")
            .ok_or_else(|| tree.outdated())?;
        let object = &paths::absolute(&working_folder()?, &object[1]);
        let step = |words: &[OsString], phase, expected| {
            self.step(words, (&options, &shortcuts), phase, expected)
        };

        if !configuration.is_imported {
            if Cache::read(&tree.top)?.is_for_ninja() {
                return Err(tree.outdated());
            }
            // `make TARGET/fast` straight after CMake has run. The next whole build looks at it again.
            files::remove(&Expected::path(object))?;
        }
        let Some(plan) = CompilePlan::load(&Expected::path(object)) else {
            return step(&self.words, Phase::Whole, None);
        };
        let phase = match (plan.is_split, self.is_first_pass) {
            (true, true) => Phase::Modules,
            (true, false) => Phase::Object,
            (false, false) => Phase::Whole,
            (false, true) => {
                return files::write_atomically(&first_pass_stamp(object), b"")
                    .map(|()| Outcome::default());
            }
        };
        let outcome = match &plan.fault {
            Some(fault) => Ok(Outcome {
                status: 1,
                stderr: format!("{fault}\n").into(),
                ..Outcome::default()
            }),
            None => self.compile(&plan, &|words| {
                step(words, phase, Some(plan.expected.clone()))
            }),
        };
        // What was missing may be there next time.
        if !outcome
            .as_ref()
            .is_ok_and(|outcome| outcome.status == 0 && is_as_planned(outcome, &plan))
        {
            StageFiles(plan.stage.clone()).invalidate()?;
        }
        let outcome = outcome?;
        if outcome.status == 0 {
            let source = self.words.windows(2).rfind(|pair| pair[0] == "-c");
            plan.check_modules(
                &outcome,
                source.map_or(object, |pair| pair[1].as_ref()),
                object,
            )?;
            if self.is_first_pass {
                files::write_atomically(&first_pass_stamp(object), b"")?;
            }
        }
        Ok(outcome)
    }

    /// Stock CMake + Ninja preprocesses every source. One that has no directive and does not
    /// compile like that, as a macro has the name of a variable, still gets its chance without.
    fn compile(
        &self,
        plan: &CompilePlan,
        step: &dyn Fn(&[OsString]) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let Some((flag, need)) = &plan.preprocessing else {
            return step(&self.words);
        };
        let at = self
            .words
            .iter()
            .rposition(|word| word == "-c")
            .unwrap_or(self.words.len());
        let preprocessed = step(&[&self.words[..at], &[flag.into()], &self.words[at..]].concat())?;
        if preprocessed.status == 0 || *need != Preprocessing::AddedUnlessItFails {
            return Ok(preprocessed);
        }
        let mut plain = step(&self.words)?;
        if plain.status != 0 {
            return Ok(preprocessed);
        } else if !self.is_first_pass {
            let source = fortmod_scanner::Location::new(
                self.words.get(at + 1).cloned().unwrap_or_default(),
                0,
            );
            let warning = Diagnostic::warning(
                "this source compiles only if it is not preprocessed, so its macros were not expanded",
            );
            let warning = warning
                .at(source, "")
                .help("set its Fortran_PREPROCESS property to OFF");
            plain.stderr.extend(format!("{warning}\n").into_bytes());
        }
        Ok(plain)
    }

    fn step(
        &self,
        command: &[OsString],
        (options, shortcuts): (&Options, &Shortcuts),
        phase: Phase,
        expected: Option<Expected>,
    ) -> Result<Outcome> {
        let step = Step {
            command,
            compiler_word: self.compiler,
            options: options.clone(),
            shortcuts: shortcuts.clone(),
            phase,
            expected,
        };
        if let Some(outcome) = (self.run_step)(step)? {
            return Ok(outcome);
        }
        tracing::debug!("passing through {command:?}");
        Outcome::of_command(command, &working_folder()?)
    }
}

/// Whether the build tool is going to notice a change to any file that the compile has read.
fn is_as_planned(outcome: &Outcome, plan: &CompilePlan) -> bool {
    let Expected {
        providers, outside, ..
    } = &plan.expected;
    let is_watched =
        |(name, path): &(String, _)| providers.contains_key(name) || outside.contains(path);
    plan.foresaw(outcome) && outcome.modules.iter().all(is_watched)
}
