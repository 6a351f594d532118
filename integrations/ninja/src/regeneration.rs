//! The edge by which Ninja has fortmod write build.ninja again.

use crate::{
    manifest::{self, Manifest},
    survey::Survey,
    syntax::FILE_NAME,
    syntax::{Edge, write_placeholder},
    watched::{Watched, is_within},
};
use fortmod_project::project::Project;
use fortmod_scanner::{Result, files::Draft};
use std::{
    collections::HashSet,
    io::Write,
    path::{Path, PathBuf},
};

/// Never exists, so that an edge which reads it runs in every build.
const ALWAYS: &str = "always";

/// The files and folders whose change makes Ninja regenerate.
pub fn triggers(project: &Project, watched: Watched, survey: &Survey) -> Vec<PathBuf> {
    let settings = &project.settings;
    let generated: HashSet<_> = project
        .generations
        .iter()
        .map(|each| each.output.as_os_str())
        .collect();
    let holds_project = is_within(&settings.root, &settings.build);
    let is_build_folder = |path: &Path| {
        is_within(path, &settings.build)
            && !(holds_project && is_within(path, &settings.root))
            && path.is_dir()
    };
    let mut triggers = watched.all;
    // Ninja would regenerate for ever over a missing input, or over one that the build changes.
    triggers.retain(|path| {
        survey.get(path).is_some_and(|(_, stamp)| stamp.is_some())
            && !generated.contains(path.as_os_str())
            && !is_build_folder(path)
    });
    triggers
}

/// The whole text of build.ninja.
///
/// Ninja is not told of files that are dated in the future. While there are any it regenerates in
/// every build, and the ledger removes the outputs whose inputs have changed.
pub fn draft(
    project: &Project,
    manifest: &Manifest,
    triggers: &[PathBuf],
    survey: &Survey,
) -> Result<Draft> {
    let settings = &project.settings;
    let has_dates_ahead = survey.has_dates_ahead();
    let always = has_dates_ahead.then(|| settings.state_file(ALWAYS));
    let generated = project.generations.iter().map(|each| each.output.clone());
    let own = [settings.build.join(FILE_NAME), settings.compile_commands()];
    let regenerate = Edge {
        rule: "regenerate",
        outputs: own.into_iter().chain(generated).collect(),
        implicit: triggers.iter().chain(&always).cloned().collect(),
        ..Edge::default()
    };
    let mut draft = manifest::draft(settings)?;
    let mut text = format!("{}\n", manifest.header);
    let is_written = |path: &Path| !(has_dates_ahead && survey.is_dated_ahead(path));
    for edge in manifest.edges.iter().chain([&regenerate]) {
        edge.write_with(settings, &is_written, &mut text)?;
        draft.add(|file| file.write_all(text.as_bytes()))?;
        text.clear();
    }
    // Without an edge of its own, a deleted input would stop Ninja before it could regenerate.
    for path in triggers.iter().chain(&always) {
        write_placeholder(settings, path, &mut text)?;
    }
    draft.add(|file| writeln!(file, "{text}default all"))?;
    Ok(draft)
}
