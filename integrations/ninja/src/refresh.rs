//! A short cut for the commonest change: an edit that leaves a source's scan as it was.
//!
//! It looks at the stamp of every input, and scans only the sources that read a changed file.
//! It does not load the project.

use crate::{
    inputs::{self, Input, Inputs},
    premises::{self, Doubt, Premises},
    state,
};
use fortmod_project::settings::Settings;
use fortmod_scanner::{
    Result,
    files::{self, Stamp},
};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

/// Whether the manifest holds. If so, this has done all that generating it again would do.
pub fn holds(settings: &Settings) -> Result<bool> {
    let _turn = state::take_turn(settings);
    let Some((premises, before)) =
        state::load(&premises::path(settings)).zip(inputs::load(settings))
    else {
        return Ok(false);
    };
    match compare(settings, &premises, &before, state::now(settings)?.1) {
        Ok(after) => {
            tracing::debug!("build.ninja still holds");
            if after != before {
                inputs::save(settings, &after)?;
            }
            Ok(true)
        }
        Err(reason) => {
            tracing::debug!("generating, as {reason}");
            Ok(false)
        }
    }
}

/// Returns the inputs as they are now.
fn compare(
    settings: &Settings,
    premises: &Premises,
    before: &Inputs,
    started: i64,
) -> std::result::Result<Inputs, Doubt> {
    premises.check_build_folder(settings)?;
    let look = |(name, before): &(String, Input)| {
        (
            name.clone(),
            Input::look(&settings.build.join(name), Some(before), settings, started),
        )
    };
    let after: Inputs = before.par_iter().map(look).collect();
    // Ninja rebuilds from an input that is newer than all it has logged. For others, the ledger helps.
    let last_build = Stamp::of(&settings.build.join(".ninja_log")).map(|stamp| stamp.modified);
    let mut changed = FxHashSet::default();
    for ((name, before), (_, now)) in before
        .iter()
        .zip(&after)
        .filter(|(before, now)| before.1 != now.1)
    {
        let (has_new_date, has_new_contents) = (
            now.modified() != before.modified(),
            now.state.contents != before.state.contents,
        );
        let was_ahead = before.is_dated_ahead && now.state.stamp != before.state.stamp;
        let is_ahead = has_new_date && now.modified() > Some(started);
        if was_ahead || is_ahead || (has_new_contents && now.modified() <= last_build) {
            return Err(format!("Ninja could be misled by the date of {name}"));
        }
        // A user touches a template or fortmod.toml to have it read again.
        if has_new_contents
            || !before.state.is_settled
            || (has_new_date && !settings.build.join(name).is_dir())
        {
            changed.insert(name.as_str());
        }
    }
    premises.rescan(settings, changed).map(|()| after)
}

/// Makes the next build, also one by plain `ninja`, load the project again.
pub fn invalidate(settings: &Settings) -> Result<()> {
    files::remove(&premises::path(settings))?;
    let trigger = Settings::path(&settings.build);
    files::write_atomically(&trigger, &files::read(&trigger)?)
}
