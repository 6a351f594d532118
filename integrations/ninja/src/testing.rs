//! Runs the tests of a build folder from another process, which can be stopped at any time.

use fortmod_project::settings::Settings;
use std::process::Command;

/// Builds nothing. All tests run if there are no `names`.
pub fn command(settings: &Settings, names: &[String]) -> Command {
    let mut command = Command::new(&settings.fortmod);
    command
        .args(["run-tests", "--"])
        .args(names)
        .current_dir(&settings.build);
    command
}
