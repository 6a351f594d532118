//! Removes what an earlier build made and this one does not. The build folder holds nothing else.

use fortmod_project::{
    project::{Project, generate::Generation},
    settings::Settings,
    steps::Steps,
};
use fortmod_scanner::{Result, files};
use std::{collections::HashSet, path::Path};

pub fn remove_generated(settings: &Settings, generations: &[Generation]) -> Result<()> {
    let wanted: HashSet<_> = generations
        .iter()
        .map(|generation| &*generation.output)
        .collect();
    remove_under(&settings.build.join("gen"), &|path| wanted.contains(path))
}

/// Old objects may stay, as links name theirs one by one.
pub fn remove_outputs(project: &Project, steps: &Steps) -> Result<()> {
    let modules = steps.fortran.iter().flat_map(|step| &step.modules_written);
    let linked = steps.links.iter().map(|link| &link.output);
    let wanted: HashSet<&Path> = modules.chain(linked).map(AsRef::as_ref).collect();
    // A `.smod` beside a module is left to the compile step, which knows if it wrote one.
    let is_wanted = |path: &Path| {
        wanted.contains(path)
            || (path.extension() == Some("smod".as_ref())
                && wanted.contains(&*path.with_extension("mod")))
    };
    for folder in ["mod", "private", "lib", "bin"] {
        remove_under(&project.settings.build.join(folder), &is_wanted)?;
    }
    project
        .graph
        .scopes
        .iter()
        .try_for_each(|scope| files::create_folder(&scope.module_folder))
}

fn remove_under(folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove_under(&path, is_wanted)?;
        } else if !is_wanted(&path) {
            files::remove(&path)?;
        }
    }
    Ok(())
}
