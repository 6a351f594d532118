//! Meson's Fortran rule reads `OBJECT.d`, but asks no compiler to write it. fortmod does.

use crate::{Caller, plan::Plan, record::Published};
use fortmod_scanner::{Layout, Result, depfile, files, paths};
use std::path::{Path, PathBuf};

pub fn write_depfile(plan: &Plan, published: &[Published]) -> Result<()> {
    let args = &plan.request.invocation.args;
    let folder = &args.working_folder;
    let is_meson = plan.request.caller == Caller::Launcher
        && !plan.has_option_starting(&["-MD", "-MMD"])
        && folder.join("meson-private").is_dir();
    let (true, Some(object), Some(name)) = (is_meson, &plan.object, args.values("-o").last())
    else {
        return Ok(());
    };
    let mut inputs: Vec<&PathBuf> = plan.texts.iter().map(|text| &text.path).collect();
    for target in &plan.targets {
        for (index, import) in target.imports.all.iter().enumerate() {
            // Meson orders compiles by the `use` lines that it sees. Ninja reads last build's
            // depfile too, so naming those modules would make a cycle of a `use` that turns round.
            let mut uses = target.scan.requires.iter().zip(&target.imports.direct);
            let is_hidden =
                uses.any(|(required, at)| *at == Some(index) && *required.at.path != *plan.source);
            if is_hidden
                || import.found.layout != Layout::Shared
                || !import.found.path.starts_with(folder)
            {
                inputs.push(&import.found.path);
            }
        }
    }
    // Meson does not know that this compile writes variants. As inputs, lost ones are made again.
    let is_variant = |path: &&PathBuf| {
        let name = path
            .strip_prefix(&plan.module_folder)
            .ok()
            .and_then(Path::to_str);
        name.and_then(Layout::of_variant).is_some()
    };
    let variants: Vec<_> = published
        .iter()
        .map(|file| &file.path)
        .filter(is_variant)
        .collect();

    let inputs = inputs
        .into_iter()
        .chain(variants)
        .map(|path| path.strip_prefix(folder).unwrap_or(path));
    files::write_atomically(
        &paths::with_ending(object, ".d"),
        &depfile::write(Path::new(name), inputs),
    )
}
