//! The Ninja generators. After each generation CMake runs `ninja -t restat`, and in Ninja's place it
//! has been given a script that imports the manifests first.

mod compiles;
pub(crate) mod dyndep;
mod edges;
mod stages;

use crate::{Tree, configuration::Configuration, description::Description, tree::PlanFolder};
use fortmod_ninja::reader::Manifest;
use fortmod_scanner::{Result, files, quote};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// Writes the script, and returns its path.
pub fn write_script(tree: &Tree, ninja: &Path, program: &Path) -> Result<PathBuf> {
    let path = tree.state("ninja");
    let script: &[&[u8]] = &[
        b"#!/bin/sh\n# Written by fortmod.\ncase \"$*\" in *' -t recompact'* | *' -t restat'*)\n  (cd ",
        &quote::shell(&tree.top),
        b" && exec ",
        &quote::shell(program),
        b" cmake-step import) || exit\nesac\nexec ",
        &quote::shell(ninja),
        b" \"$@\"\n",
    ];
    files::write_if_changed(&path, &script.concat())?;
    let executable = fs::set_permissions(&path, fs::Permissions::from_mode(0o755));
    executable
        .map_err(fortmod_scanner::Diagnostic::io("write", &path))
        .map(|()| path)
}

pub fn import(
    tree: &Tree,
    configuration: &Configuration,
    program: &Path,
) -> Result<Vec<(PlanFolder, Description)>> {
    let single = [String::new()];
    let names = if configuration.configurations.is_empty() {
        &single[..]
    } else {
        &configuration.configurations
    };
    let import = |name: &String| {
        let path = tree
            .top
            .join(format!("build-{name}.ninja").replace("-.ninja", ".ninja"));
        let manifest = Manifest::read(&tree.top, &path)?;
        let mut found = compiles::find(&manifest, configuration.modules_first)?;
        let stages = stages::assign(&manifest, &mut found);
        let folder = tree.plan_folder(name);
        let rewriting = edges::Rewriting {
            tree,
            manifest: &manifest,
            found: &found,
            stages: &stages,
            configuration: name,
            program,
        };
        rewriting.write()?;
        Ok((folder, found.description))
    };
    names.iter().map(import).collect()
}
