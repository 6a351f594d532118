//! Surveys a Make, and each that its recipes would start, without acting.

use super::{
    MakeCall, Survey,
    expansion::Environment,
    inert_make::{AnswerSource, Extent, InertMake, assignment},
    listing,
};
use crate::{
    answers::Answers,
    arguments::{Arguments, Mode},
    program::Make,
    state::State,
};
use fortmod_scanner::{Result, paths};
use std::{collections::BTreeSet, os::unix::ffi::OsStrExt};

const MAX_DEPTH: usize = 8;

/// Gives the answers for a sub-make, which has not been started.
pub type SubMakeAnswers<'a> = &'a dyn Fn(&Arguments, &Environment) -> Result<Answers>;

#[derive(Clone, Copy)]
pub struct DryRun<'a> {
    pub make: &'a Make,
    /// None if sub-makes are not to be followed.
    pub sub_make_answers: Option<SubMakeAnswers<'a>>,
}

impl DryRun<'_> {
    /// Each sub-make gets the answers of the last time that it ran.
    pub fn with_remembered_answers(
        make: &Make,
        state: &State,
        arguments: &Arguments,
        answers: AnswerSource,
    ) -> Result<Survey> {
        let remembered = |below: &Arguments, _: &Environment| {
            Ok(Answers::remembered(state, &below.folder, &below.makefiles))
        };
        let dry_run = DryRun {
            make,
            sub_make_answers: Some(&remembered),
        };
        dry_run.run(arguments, answers)
    }

    pub fn run(self, arguments: &Arguments, answers: AnswerSource) -> Result<Survey> {
        self.survey(&[arguments], &std::env::vars_os().collect(), answers)
    }

    /// `chain` holds the arguments of the Makes that lead to this one, and then its own.
    fn survey(
        self,
        chain: &[&Arguments],
        environment: &Environment,
        answers: AnswerSource,
    ) -> Result<Survey> {
        let arguments = chain[chain.len() - 1];
        let make = InertMake {
            make: self.make,
            arguments,
            environment,
            answers,
        };
        let mut assumed = BTreeSet::new();
        let outcome = loop {
            let mut outcome = make.run(Extent::Recipes(&assumed))?;
            // A file that has no rule may be a by-product of an earlier recipe. It must hide nothing.
            let count = assumed.len();
            assumed.extend(outcome.missing.drain(..));
            if assumed.len() == count {
                break outcome;
            }
        };
        let mut survey = listing::read(&outcome, arguments);
        let Some(sub_make_answers) = self.sub_make_answers else {
            return Ok(survey);
        };
        let recipes = survey.targets.iter_mut();
        for recipe in recipes.filter_map(|target| target.recipe.as_mut()) {
            for call in std::mem::take(&mut recipe.make_calls) {
                let MakeCall {
                    folder, variables, ..
                } = &call;
                let folder = paths::real(&paths::absolute(&arguments.folder, folder));
                let (below, mode) = &Arguments::parse(&call.arguments, &folder);
                // A Makefile may call itself until a file exists, which in a dry run is never.
                if *mode != Mode::Build || chain.contains(&below) {
                    continue;
                }
                if chain.len() > MAX_DEPTH
                    || !below.folder.is_dir()
                    || below.piped_makefile().is_some()
                {
                    recipe.has_unknown_sub_make = true;
                    continue;
                }
                let mut environment = outcome.recipe_environment.clone();
                let variables = variables.iter();
                environment.extend(variables.filter_map(|word| assignment(word.as_bytes())));
                environment.insert("PWD".into(), folder.into());
                let answers = || sub_make_answers(below, &environment);
                let below = self.survey(&[chain, &[below]].concat(), &environment, &answers)?;
                recipe.sub_makes.push(below);
            }
        }
        Ok(survey)
    }
}
