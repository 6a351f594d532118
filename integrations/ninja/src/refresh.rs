//! A short cut for the commonest change: an edit that leaves a source's scan as it was.

use crate::{
    Generated,
    ledger::Ledger,
    manifest::{COMPILE_COMMANDS, FILE_NAME},
};
use fortmod_project::{project::Project, settings::Settings};
use fortmod_scanner::{Result, files::Stamp};
use std::path::{Path, PathBuf};

/// The stamps of what generating writes, which a clean or another run of fortmod would change.
pub fn own_stamps(project: &Project) -> Vec<Option<Stamp>> {
    let build = &project.settings.build;
    let sources = project.generations.iter().map(|each| each.output.clone());
    [FILE_NAME, COMPILE_COMMANDS]
        .into_iter()
        .map(|name| build.join(name))
        .chain([Settings::path(build)])
        .chain(sources)
        .map(|path| Stamp::of(&path))
        .collect()
}

impl Generated {
    /// Does what `generate` would after an edit of `changed` and of no other input, if the manifest
    /// still holds. Returns whether it does.
    pub fn refresh(&self, changed: &[PathBuf]) -> Result<bool> {
        let project = &self.project;
        // What `--program` reaches depends on calls too, which a scan leaves out.
        let holds = project.settings.programs.is_empty()
            && changed.iter().all(|path| scans_as_before(project, path))
            && own_stamps(project) == self.own_stamps;
        if holds {
            let old = Ledger::load(&project.settings);
            Ledger::update(project, old, &self.edges, self.modules_first)?;
        }
        Ok(holds)
    }
}

fn scans_as_before(project: &Project, path: &Path) -> bool {
    let units = project.graph.units.iter();
    let units: Vec<_> = units.filter(|unit| unit.source == path).collect();
    let mut generator_inputs = project.generations.iter().flat_map(|each| &each.inputs);
    !units.is_empty()
        && generator_inputs.all(|input| input != path)
        && units.iter().all(|unit| {
            let scans = unit.context.scanner.scan(path);
            scans.is_ok_and(|scans| scans == unit.scans)
        })
}
