//! compile_commands.json, for editors and other tools.

use fortmod_project::{project::Project, steps::Steps};
use fortmod_scanner::{Diagnostic, Result, files, paths::text};
use serde::Serialize;
use std::{collections::HashMap, path::Path, sync::Arc};

#[derive(Serialize)]
struct Entry<'a> {
    arguments: Vec<&'a String>,
    directory: &'a Path,
    file: &'a Path,
    output: &'a Path,
}

pub fn write(project: &Project, steps: &Steps) -> Result<()> {
    let path = project.settings.compile_commands();
    let mut json = b"[".to_vec();
    let mut add = |file: &Path, output: &Path, arguments: Vec<&String>| {
        json.extend_from_slice(if json.len() == 1 { b"\n" } else { b",\n" });
        let entry = Entry {
            arguments,
            directory: &project.settings.build,
            file,
            output,
        };
        serde_json::to_writer(&mut json, &entry)
            .map_err(|cause| Diagnostic::io("write", &path)(cause.into()))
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
    json.extend_from_slice(b"\n]\n");
    files::write_if_changed(&path, &json).map(drop)
}
