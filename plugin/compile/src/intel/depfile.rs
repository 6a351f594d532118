//! Writes the depfile that ifx is asked for, in ifx's form.
//!
//! Its own would name private folders, and under offload flags temporary files in place of the object.

use super::depfile_flags::Depfile;
use crate::{Phase, plan::Plan};
use fortmod_scanner::{Layout, Result, depfile, files, paths};
use std::path::{Path, PathBuf};

impl Depfile {
    pub fn write(&self, plan: &Plan) -> Result<()> {
        let path = match self {
            Self::Printed => return Ok(()),
            Self::NamedAfterSource => named_after_source(plan, "d"),
            Self::Named(path) => path.clone(),
        };
        if plan.request.phase == Phase::Modules {
            return Ok(());
        }
        files::write_atomically(&plan.args.working_folder.join(path), &rules(plan))
    }

    /// What goes to standard output.
    pub fn printed(&self, plan: &Plan) -> Vec<u8> {
        match self {
            Self::Printed if plan.request.phase != Phase::Modules => rules(plan),
            _ => Vec::new(),
        }
    }
}

fn named_after_source(plan: &Plan, extension: &str) -> PathBuf {
    Path::new(plan.source.file_name().unwrap_or_default()).with_extension(extension)
}

fn rules(plan: &Plan) -> Vec<u8> {
    let (mut written, mut read) = (Vec::new(), vec![plan.source_word.clone()]);
    read.extend(plan.texts[1..].iter().map(|text| spelled(plan, &text.path)));
    for target in plan.targets.iter().take(2) {
        let names = plan.predicted_files(target).into_iter();
        let names =
            names.filter_map(|file| Layout::Driver.artifact(&file.name, &target.facts.target));
        written.extend(names.map(|name| spelled(plan, &plan.module_folder.join(name))));
        read.extend(
            target
                .imports
                .all
                .iter()
                .map(|import| spelled(plan, &import.found.path)),
        );
    }
    let object = plan.args.values("-o").last();
    let object = object.map_or_else(|| named_after_source(plan, "o"), PathBuf::from);
    let of_modules = (written.iter()).flat_map(|file| depfile::write(file, [&*plan.source_word]));
    of_modules
        .chain(depfile::write(&object, read.iter().map(PathBuf::as_path)))
        .collect()
}

/// Make tells files apart by their spelling, so a file's folder is spelled as in the command.
fn spelled(plan: &Plan, path: &Path) -> PathBuf {
    let arguments = plan.all_args.arguments.iter();
    let flags = arguments.filter(|a| a.option == "-I" || plan.args.names_module_folder(a));
    let implicit = [Some(Path::new("")), plan.source_word.parent()];
    let mut folders = flags
        .map(|argument| argument.path())
        .chain(implicit)
        .flatten();
    let is_its = |folder: &&Path| {
        Some(&*paths::absolute(&plan.args.working_folder, folder)) == path.parent()
    };
    match folders.find(is_its).zip(path.file_name()) {
        Some((folder, name)) => folder.join(name),
        None => path.into(),
    }
}
