//! A short cut for the commonest change: an edit that leaves a source's scan as it was.
//!
//! It looks at the stamp of every input, and scans only the sources that read a changed file.
//! It does not load the project. Where only uses have changed, it hands on to `amendment`.

use crate::{
    amendment::Amendment,
    inputs::{self, Input, Inputs},
    premises::{self, Doubt, Premises, Rescans},
    state,
};
use fortmod_project::settings::Settings;
use fortmod_scanner::{
    Result,
    files::{self, Stamp},
};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

/// A caller that keeps the project in memory has to load it again when a `use` changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MayAmend {
    No,
    Yes,
}

/// Whether the manifest holds, perhaps after an amendment. If so, this has done all that generating
/// it again would do.
pub fn holds(settings: &Settings, may_amend: MayAmend) -> Result<bool> {
    let _turn = state::take_turn(settings);
    let path = premises::path(settings);
    let Some((mut premises, before)) = state::load(&path).zip(inputs::load(settings)) else {
        return Ok(false);
    };
    let (start_time, started) = state::now(settings)?;
    let outcome = compare(settings, &premises, &before, started).and_then(|(after, rescans)| {
        let amendment = match may_amend {
            _ if rescans.changed.is_empty() => None,
            MayAmend::No => return Err("a scan has changed".into()),
            MayAmend::Yes => Some(Amendment::new(settings, &premises, &rescans, &after)?),
        };
        Ok((after, rescans, amendment))
    });
    match outcome {
        Ok((after, _, None)) => {
            tracing::debug!("build.ninja still holds");
            if after != before {
                inputs::save(settings, &after)?;
            }
        }
        Ok((after, rescans, Some(amendment))) => {
            // Without premises, the run after a kill generates everything.
            files::remove(&path)?;
            premises.accept(&rescans, &amendment.declarations);
            amendment.write(settings, start_time)?;
            inputs::save(settings, &after)?;
            premises.save(settings)?;
            tracing::debug!("amended the edges of {} sources", rescans.changed.len());
        }
        Err(doubt) => {
            tracing::debug!("generating, as {doubt}");
            return Ok(false);
        }
    }
    Ok(true)
}

/// Returns the inputs as they are now, and what has become of the scans.
fn compare(
    settings: &Settings,
    premises: &Premises,
    before: &Inputs,
    started: i64,
) -> std::result::Result<(Inputs, Rescans), Doubt> {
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
            now.contents != before.contents,
        );
        let was_ahead = before.is_dated_ahead && now.stamp != before.stamp;
        let is_ahead = has_new_date && now.modified() > Some(started);
        if was_ahead || is_ahead || (has_new_contents && now.modified() <= last_build) {
            return Err(format!("Ninja could be misled by the date of {name}"));
        }
        // A user touches a template or fortmod.toml to have it read again.
        if has_new_contents
            || !before.is_settled
            || (has_new_date && !settings.build.join(name).is_dir())
        {
            changed.insert(name.as_str());
        }
    }
    let rescans = premises.rescan(settings, changed)?;
    Ok((after, rescans))
}

/// Makes the next build, also one by plain `ninja`, load the project again.
pub fn invalidate(settings: &Settings) -> Result<()> {
    files::remove(&premises::path(settings))?;
    let trigger = Settings::path(&settings.build);
    files::write_atomically(&trigger, &files::read(&trigger)?)
}
