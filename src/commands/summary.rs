//! The line that ends a build.

use crate::display;
use fortmod_compile::Journal;
use fortmod_make::signals::exit_status;
use fortmod_scanner::Result;
use std::{ffi::OsString, process::ExitStatus};

/// `build` gets a variable for its environment, unless an outer command sums up. If a signal ends the
/// build, it ends this process too.
pub fn with_summary(
    build: impl FnOnce(Option<(&'static str, OsString)>) -> Result<ExitStatus>,
) -> Result<u8> {
    let journal = Journal::start();
    let status = build((journal.as_ref()).map(|it| (Journal::VARIABLE, it.path().into())))?;
    if let Some(summary) = journal.and_then(Journal::finish) {
        if let Some(folder) = &summary.cache {
            display::note(format_args!(
                "the compile cache is in {folder}; FORTMOD_CACHE=0 turns it off"
            ));
        }
        display::note(summary);
    }
    Ok(exit_status(status))
}
