//! Why the build tool asked for a compile, as far as the last one's record shows.

use crate::{Phase, inputs::ModuleInput, plan::Plan, record::Record, workspace::Modules};
use fortmod_scanner::{modules::modfile::changes, paths};
use std::path::Path;

pub fn reason(plan: &Plan, record: Option<&Record>) -> String {
    let Some((record, old)) = record.and_then(|record| Some((record, record.inputs.as_ref()?)))
    else {
        return "not built before".into();
    };
    let new = &plan.inputs;
    let shown = |path: &Path| {
        paths::text(paths::relative(
            &plan.request.invocation.args.working_folder,
            path,
        ))
    };
    let mut reasons = Vec::new();
    if old.command != new.command {
        reasons.push("the command changed".to_owned());
    } else if old.compiler != new.compiler {
        reasons.push("the compiler changed".to_owned());
    }
    let changed_texts = new.texts.iter().filter(|text| !old.texts.contains(text));
    reasons.extend(changed_texts.map(|text| format!("{} changed", shown(&text.0))));

    // A change shows in the files that the source names, unless those only name their needs.
    let is_telling = |module: &ModuleInput| {
        let mut requires = plan.targets.iter().flat_map(|target| &target.scan.requires);
        plan.toolchain
            .family
            .conventions()
            .module_format
            .only_names_its_needs()
            || requires.any(|required| required.file(plan.toolchain.naming()) == module.file)
    };
    let has_changed = |module: &ModuleInput| {
        !old.modules.contains(module)
            && (old.modules.iter()).any(|m| m.file == module.file && m.target == module.target)
    };
    for module in new
        .modules
        .iter()
        .filter(|m| has_changed(m) && is_telling(m))
    {
        reasons.push(match plan.toolchain.has_devices() {
            true => format!("{} changed for {}", module.file, module.target),
            false => format!("{} changed", module.file),
        });
    }
    let published = record.published.iter().map(|file| &file.path);
    let missing = published.chain(&plan.object).filter(|path| !path.exists());
    reasons.extend(missing.map(|path| format!("{} is missing", shown(path))));
    if reasons.is_empty() {
        return "an input is newer than the object".into();
    }
    reasons.join("; ")
}

/// The files that differ from what the last compile read.
pub fn changed_files(plan: &Plan, record: Option<&Record>) -> Vec<std::path::PathBuf> {
    let Some(old) = record.and_then(|record| record.inputs.as_ref()) else {
        return Vec::new();
    };
    let texts = plan
        .inputs
        .texts
        .iter()
        .filter(|text| !old.texts.contains(text));
    let has_changed = |file: &String| {
        plan.inputs
            .modules
            .iter()
            .any(|new| new.file == *file && !old.modules.contains(new))
    };
    let modules = plan
        .host()
        .imports
        .all
        .iter()
        .filter(|import| has_changed(&import.file));
    texts
        .map(|text| text.0.clone())
        .chain(modules.map(|import| import.found.path.clone()))
        .collect()
}

/// How the host's new modules differ from those in place, if the source or an include is among `changed`.
pub fn interface_changes(
    plan: &Plan,
    changed: &[std::path::PathBuf],
    modules: &Modules,
) -> Vec<String> {
    if !plan
        .inputs
        .texts
        .iter()
        .any(|text| changed.contains(&text.0))
    {
        return Vec::new();
    } else if plan.request.phase == Phase::Object {
        return Record::load(plan, Phase::Modules)
            .unwrap_or_default()
            .interface_changes;
    }
    let of_module = |(file, new): (&String, &Vec<u8>)| {
        let old = std::fs::read(plan.module_folder.join(file))
            .ok()
            .filter(|old| old != new)?;
        Some(changes::describe(file.strip_suffix(".mod")?, &old, new))
    };
    modules
        .iter()
        .take(1)
        .flatten()
        .filter_map(of_module)
        .flatten()
        .collect()
}
