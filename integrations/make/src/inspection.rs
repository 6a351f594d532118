//! Looks at a Makefile's build, and builds nothing.

use crate::{
    answers::Answers,
    arguments::Arguments,
    plan::sources::Reader,
    program::Make,
    reading::read_once,
    session::Session,
    survey::{Memory, Survey, dry_run::DryRun, expansion::Environment},
};
use fortmod_probe::call::ReadOptions;
use fortmod_scanner::{Result, environment::working_folder};
use std::{cell::RefCell, collections::HashMap, env, ffi::OsString};

/// Where the output of the makefiles' `$(shell)` calls comes from.
#[derive(Clone, Copy)]
pub enum Freshness {
    /// From the last build. No command of the user's runs.
    Remembered,
    /// Make really reads each Makefile that has such a call, once.
    New,
}

/// Lets `look` see the Make that `words` would start, and read its sources.
pub fn inspect<T>(
    words: &[OsString],
    freshness: Freshness,
    read_options: ReadOptions,
    look: impl FnOnce(&Survey, &mut Reader) -> Result<T>,
) -> Result<T> {
    let (make, session) = (&Make::locate("make".as_ref())?, Session::create()?);
    make.check_version()?;
    let (state, here) = (&session.state, working_folder()?);
    let words = crate::arguments::with_saved_pipes(words, &here, state)?;
    let arguments = &Arguments::parse(&words, &here).0;
    let survey =
        match freshness {
            Freshness::Remembered => {
                let answers = Answers::remembered(state, &arguments.folder, &arguments.makefiles);
                match Memory::new(state, make, arguments).load(&answers) {
                    Some(survey) => survey,
                    None => DryRun::with_remembered_answers(make, state, arguments, &|| {
                        Ok(answers.clone())
                    })?,
                }
            }
            Freshness::New => survey_afresh(make, arguments)?,
        };
    look(&survey, &mut Reader::new(state, read_options)?)
}

fn survey_afresh(make: &Make, arguments: &Arguments) -> Result<Survey> {
    let read = RefCell::new(HashMap::new());
    let answers = |arguments: &Arguments, environment: &Environment| {
        let key = (arguments.folder.clone(), arguments.makefile_names());
        let mut read = read.borrow_mut();
        let answers = read.entry(key);
        (answers.or_insert_with(|| read_once(make, arguments, environment))).clone()
    };
    let dry_run = DryRun {
        make,
        sub_make_answers: Some(&answers),
    };
    dry_run.run(arguments, &|| answers(arguments, &env::vars_os().collect()))
}
