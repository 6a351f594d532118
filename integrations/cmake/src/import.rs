//! What has to wait until CMake has generated the build, and comes before any compile.

use crate::{
    Tree, cache::Cache, configuration::Configuration, description::Description, make, ninja, sweep,
};
use fortmod_scanner::Result;
use std::{collections::HashSet, path::Path};

/// Reads the generated rules, and puts fortmod's planning in the place of CMake's scanning.
/// `program` is fortmod's own path.
pub fn run(tree: &Tree, program: &Path) -> Result<()> {
    let Some(mut configuration) = Configuration::load(tree).filter(|it| !it.is_imported) else {
        return Ok(());
    };
    let cache = Cache::read(&tree.top)?;
    let imported = if cache.is_for_ninja() {
        ninja::import(tree, &configuration, program)?
    } else {
        vec![(
            tree.plan_folder(""),
            make::import(tree, &configuration, program)?,
        )]
    };
    let sources = imported
        .iter()
        .flat_map(|(_, it)| &it.targets)
        .flat_map(|target| &target.sources);
    sweep::objects_other_than(
        tree,
        &HashSet::from_iter(sources.map(|source| source.object.as_os_str())),
    )?;
    for (folder, description) in &imported {
        description.save(folder)?;
    }
    configuration.is_imported = true;
    configuration.save(tree)
}

/// The Fortran compiles of a folder that CMake has generated for Make, with the hook or without.
/// Changes nothing.
pub fn describe_makefiles(tree: &Tree) -> Result<Description> {
    Ok(make::read::all(tree, &Configuration::default(), false)?.0)
}
