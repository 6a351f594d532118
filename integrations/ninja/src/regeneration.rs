//! The edge by which Ninja has fortmod write build.ninja again.

use crate::{
    manifest::{COMPILE_COMMANDS, FILE_NAME, Manifest},
    syntax::Edge,
};
use fortmod_project::project::Project;
use fortmod_scanner::Result;
use std::{collections::BTreeSet, path::PathBuf};

/// The whole text of build.ninja.
pub fn text(project: &Project, manifest: &Manifest, watched: &BTreeSet<PathBuf>) -> Result<String> {
    let settings = &project.settings;
    let generated = project.generations.iter().map(|each| each.output.clone());
    let own = [FILE_NAME, COMPILE_COMMANDS].map(|name| settings.build.join(name));
    let regenerate = Edge {
        rule: "regenerate",
        outputs: own.into_iter().chain(generated).collect(),
        implicit: watched.iter().cloned().collect(),
        ..Edge::default()
    };
    let mut text = format!("{}\n", manifest.header);
    for edge in manifest.edges.iter().chain([&regenerate]) {
        edge.write(settings, &mut text)?;
    }
    // Without an edge of its own, a deleted input would stop Ninja before it could regenerate.
    for path in watched {
        let placeholder = Edge {
            rule: "phony",
            outputs: vec![path.clone()],
            ..Edge::default()
        };
        placeholder.write(settings, &mut text)?;
    }
    Ok(text + "default all\n")
}
