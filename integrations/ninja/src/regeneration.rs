//! The edge by which Ninja has fortmod write build.ninja again.

use crate::{
    input_dates::{self, InputDates},
    manifest::Manifest,
    syntax::{self, Edge, FILE_NAME, write_placeholder},
};
use fortmod_project::{project::Project, settings::Settings};
use fortmod_scanner::{
    Result,
    files::{self, Draft, Snapshot},
};
use std::{
    collections::HashSet,
    io::Write,
    path::{Path, PathBuf},
};

/// Never exists, so that an edge which reads it runs in every build.
const ALWAYS: &str = "always";

pub fn input_dates(settings: &Settings) -> InputDates {
    InputDates {
        top: settings.build.clone(),
        folder: settings.state_file("dates"),
    }
}

/// The whole text of build.ninja.
///
/// Ninja is not told of files that are dated in the future. While there are any it regenerates in
/// every build, and the plans show which steps have to run.
pub fn draft(project: &Project, manifest: Manifest, snapshot: &Snapshot) -> Result<Draft> {
    let (settings, dates) = (&project.settings, input_dates(&project.settings));
    let ahead = HashSet::<_>::from_iter(snapshot.dated_ahead().map(Path::as_os_str));
    let mut triggers = Vec::from_iter(snapshot.dated_inputs().map(|(path, _)| PathBuf::from(path)));
    triggers.extend((!ahead.is_empty()).then(|| settings.state_file(ALWAYS)));
    let generated = project.generations.iter().map(|each| each.output.clone());
    let own = [settings.build.join(FILE_NAME), settings.compile_commands()];
    let regenerate = Edge {
        rule: "regenerate",
        outputs: own.into_iter().chain(generated).collect(),
        implicit: triggers.iter().cloned().chain([dates.target()]).collect(),
        ..Edge::default()
    };
    let mut draft = syntax::draft(settings, &settings.build.join(FILE_NAME))?;
    let mut text = format!("{}{}\n", manifest.header, input_dates::RULE);
    let is_written = |path: &Path| ahead.is_empty() || !ahead.contains(path.as_os_str());
    for edge in manifest.edges.iter().chain([&regenerate]) {
        edge.write_with(settings, &is_written, &mut text)?;
        draft.add(|file| file.write_all(text.as_bytes()))?;
        text.clear();
    }
    // Without an edge of its own, a deleted input would stop Ninja before it could regenerate.
    for path in &triggers {
        write_placeholder(settings, path, &mut text)?;
    }
    draft.add(|file| {
        file.write_all(&[text.as_bytes(), &dates.include(), b"default all\n"].concat())
    })?;
    Ok(draft)
}

/// Returns whether the manifest has changed. `started` is the time before anything was read.
pub fn publish(
    settings: &Settings,
    draft: Draft,
    snapshot: &Snapshot,
    started: i64,
) -> Result<bool> {
    let dates = input_dates(settings);
    dates.create()?;
    let has_changed = draft.publish_if_changed()?;
    if has_changed {
        // A source that was saved during the scan must count as newer than the manifest.
        files::set_modified(&settings.build.join(FILE_NAME), started)?;
    }
    dates.write(snapshot.dated_inputs()).map(|()| has_changed)
}
