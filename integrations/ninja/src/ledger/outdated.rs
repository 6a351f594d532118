//! Finds the outputs that are out of date although Ninja will take them for current.
//!
//! Ninja sees only inputs that are newer than the output, and not those that are merely other.

use super::InputsDigest;
use crate::{
    survey::{Change, Survey},
    syntax::Edge,
};
use fortmod_project::settings::Settings;
use fortmod_scanner::{Digest, files::Stamp};
use std::{cell::LazyCell, path::Path};

pub fn is_overlooked(
    edge: &Edge,
    before: InputsDigest,
    now: InputsDigest,
    settings: &Settings,
    survey: &Survey,
) -> bool {
    let built_at = LazyCell::new(|| {
        edge.outputs
            .iter()
            .filter_map(|path| Some(Stamp::of(path)?.modified))
            .max()
    });
    let stamp = |path: &Path| survey.get(path).and_then(|(_, stamp)| stamp);
    // For an input whose contents were not recorded. Nothing can set this date back.
    let by_status_date =
        |path: &Path| match stamp(path).is_some_and(|stamp| Some(stamp.changed) > *built_at) {
            true => Change::Contents,
            false => Change::None,
        };
    let change = match before {
        InputsDigest::Names(_) => {
            let changes = edge
                .all_inputs()
                .map(|path| survey.change(path).unwrap_or_else(|| by_status_date(path)));
            changes
                .chain((before != now).then_some(Change::Contents))
                .max()
        }
        InputsDigest::NamesWhenLeftOut(digest) if InputsDigest::Names(digest) == now => {
            edge.all_inputs().map(by_status_date).max()
        }
        InputsDigest::NamesAndStamps(digest)
            if Some(digest) == names_and_stamps(edge, settings, survey) =>
        {
            None
        }
        _ => Some(Change::Contents),
    };
    let is_seen_as_newer = |path: &Path| {
        !survey.is_dated_ahead(path)
            && stamp(path)
                .or_else(|| Stamp::of(path))
                .map(|stamp| stamp.modified)
                > *built_at
    };
    match change.unwrap_or(Change::None) {
        Change::None => false,
        Change::Contents => built_at.is_some() && !edge.dated_inputs().any(is_seen_as_newer),
        Change::ContentsAfterFutureDate => true,
    }
}

fn names_and_stamps(edge: &Edge, settings: &Settings, survey: &Survey) -> Option<Digest> {
    let identities = edge.all_inputs().map(|path| {
        let stamp = survey.get(path).and_then(|(_, stamp)| stamp);
        (
            settings.name_of(path),
            stamp.map(|stamp| (stamp.modified, stamp.size, stamp.inode)),
        )
    });
    Digest::of_json(&identities.collect::<Vec<_>>()).ok()
}
