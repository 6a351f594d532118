//! compile_commands.json, for editors and other tools.

use crate::syntax;
use fortmod_project::{project::Project, steps::Steps};
use fortmod_scanner::{Result, paths::text};
use serde::Serialize;
use std::{collections::HashMap, io::Write, path::Path, sync::Arc};

#[derive(Serialize)]
struct Entry<'a> {
    arguments: Vec<&'a String>,
    directory: &'a Path,
    file: &'a Path,
    output: &'a Path,
}

pub fn write(project: &Project, steps: &Steps) -> Result<()> {
    let settings = &project.settings;
    let mut draft = syntax::draft(settings, &settings.compile_commands())?;
    draft.add(|out| out.write_all(b"["))?;
    let mut separator = "\n";
    let mut add = |file: &Path, output: &Path, arguments: Vec<&String>| {
        let entry = Entry {
            arguments,
            directory: &settings.build,
            file,
            output,
        };
        draft.add(|out| {
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            Ok(serde_json::to_writer(out, &entry)?)
        })
    };
    let mut common_words = HashMap::new();
    for step in &steps.fortran {
        let words = || Vec::from_iter(step.common.invocation.words().into_iter().map(text));
        let common = common_words
            .entry(Arc::as_ptr(&step.common))
            .or_insert_with(words);
        let files = step.files(project);
        add(
            &project.graph.units[step.unit].source,
            &step.object,
            common.iter().chain(&files).collect(),
        )?;
    }
    for step in &steps.c {
        add(&step.source, &step.object, step.command.iter().collect())?;
    }
    draft.add(|out| out.write_all(b"\n]\n"))?;
    draft.publish_if_changed().map(drop)
}
