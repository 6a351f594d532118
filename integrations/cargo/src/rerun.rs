//! Tells Cargo which files call for running the build script again.

use crate::{cargo::Cargo, task::Task};
use fortmod_graph::scans::ScanInputs;
use fortmod_project::{
    config::{Config, Table},
    project::Project,
};
use fortmod_scanner::{Diagnostic, Location, paths};
use std::path::Path;

pub fn instruct(cargo: &Cargo, project: &Project, config: &Config, tasks: &[Task]) {
    let (root, build) = (&project.settings.root, &project.settings.build);
    let mut watched = project.described_by.clone();
    watched.extend(tasks.iter().flat_map(Task::files_read));
    watched.extend(
        project
            .generations
            .iter()
            .flat_map(|generation| generation.inputs.clone()),
    );
    let scan_inputs = ScanInputs::default();
    // Only the crate's own include folders are watched: Cargo would walk the system's in every build.
    let scanned = project
        .graph
        .units
        .iter()
        .flat_map(|unit| scan_inputs.of(unit));
    watched.extend(scanned.filter(|path| path.starts_with(root)));

    // Cargo takes a folder for changed if anything below it is, and a missing file too.
    let searches_root = searches(&config.top, root);
    for path in watched
        .iter()
        .filter(|path| path.exists() && !path.starts_with(build))
    {
        let holds_target = path.is_dir() && cargo.target_folder_in(path).is_some();
        if (holds_target || root.starts_with(path)) && !(path == root && searches_root) {
            continue;
        } else if holds_target {
            cargo.warn(
                Diagnostic::warning("this crate is rebuilt every time, as its sources are looked for in the folder that holds Cargo's output")
                    .at(Location::new(&config.document.path, 0), "")
                    .help("move them into a subfolder, or name each file in `sources`"),
            );
        }
        cargo.instruct("rerun-if-changed", path.display());
    }
}

/// Whether a file that appears directly in `root` could be a source or a template.
fn searches(table: &Table, root: &Path) -> bool {
    let templates = table
        .generate
        .iter()
        .flat_map(|rule| rule.inputs.iter().chain(&rule.depends));
    let starts_at_root = |pattern: &String| {
        let fixed = pattern
            .split('/')
            .take_while(|part| !part.contains(['*', '?', '[', '{', '\\']));
        root.starts_with(paths::absolute(root, fixed.collect::<Vec<_>>().join("/")))
    };
    table.sources.iter().chain(templates).any(starts_at_root)
        || table.inner().any(|table| searches(table, root))
}
