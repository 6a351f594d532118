//! Holds a compile against its plan, and each device's modules against the host's.

use crate::{inputs::TargetPlan, intel, plan::Plan, tie, workspace::Modules};
use fortmod_scanner::{
    Diagnostic, Layout, Result,
    modules::{
        graph::faults::stray_fault,
        modfile::{self, difference::Difference, flang::Kind},
    },
    paths,
    source::Provided,
};

/// Returns warnings about what is going to be read.
pub fn before(plan: &Plan) -> Result<Vec<Diagnostic>> {
    tie::check_imports(plan)?;
    intel::check_devices(plan)?;
    let mut warnings = Vec::new();
    if plan.toolchain.has_devices() {
        let unmatched = plan.request.options.unmatched_selectors(plan.toolchain);
        warnings.extend(unmatched.map(|name| {
            Diagnostic::warning(format!(
                "there are target flags for `{name}`, which is none of this compile's devices"
            ))
        }));
    }
    // A project says this once, when it is loaded.
    if plan.request.caller != crate::Caller::OwnRules {
        warnings.extend(plan.request.options.unreachable_flags(plan.toolchain));
    }
    for planned in &plan.targets {
        warnings.extend(planned.imports.warnings.iter().cloned());
        warnings.extend(shadowed(plan, planned)?);
    }
    warnings.dedup();
    Ok(warnings)
}

/// Finds a module that is read from an implicit folder although a named one has it too.
fn shadowed(plan: &Plan, planned: &TargetPlan) -> Result<Option<Diagnostic>> {
    let target = &planned.facts.target;
    let named_folders = plan.args.paths("-I");
    for (required, index) in planned.scan.requires.iter().zip(&planned.imports.direct) {
        let Some(import) = index.map(|index| &planned.imports.all[index]) else {
            continue;
        };
        let folder = &import.found.folder;
        let is_implicit =
            *folder == plan.args.working_folder || Some(folder.as_path()) == plan.source.parent();
        // `SearchPath::find` has chosen among the driver's variants, by their host files.
        if !is_implicit
            || import.found.layout == Layout::Driver
            || paths::same_file(folder, &plan.module_folder)
        {
            continue;
        }
        let Some(other) = planned
            .search
            .candidates(&import.file, target)
            .nth(1)
            .transpose()?
        else {
            continue;
        };
        if (plan.toolchain.family).same_module(&other.read(target)?, &import.found.read(target)?) {
            continue;
        }
        let mut fault = stray_fault(&import.found.path, &required.at);
        if plan.request.caller == crate::Caller::OwnRules
            && other.folder.starts_with(&plan.args.working_folder)
        {
            return Err(fault);
        } else if !named_folders.contains(folder) {
            fault.severity = fortmod_scanner::diagnostic::Severity::Warning;
            return Ok(Some(fault));
        }
    }
    Ok(None)
}

/// Returns warnings about what was written.
pub fn after(plan: &Plan, modules: &Modules) -> Result<Vec<Diagnostic>> {
    let mut warnings = Vec::new();
    for (planned, written) in plan.targets.iter().zip(modules) {
        let target = &planned.facts.target;
        let mut predicted = plan.predicted_files(planned).into_iter();
        if let Some(missing) =
            predicted.find(|file| file.is_certain && !written.contains_key(&file.name))
        {
            return Err(Diagnostic::fault(format!(
                "the compiler did not write {} for {}, which fortmod predicted",
                missing.name, target.name
            ))
            .at(missing.provided.at.clone(), "expected from this line")
            .help("look for a flag or a wrapper that renames, moves or suppresses module files"));
        }
        for provided in planned.scan.provides.iter().filter(|_| !target.is_host()) {
            let file = plan.toolchain.naming().module_file(&provided.name);
            let both = modules[0].get(&file).zip(written.get(&file));
            let found = both.and_then(|(host, device)| modfile::differences(host, device));
            let found = found.unwrap_or_default();
            if plan.layout() == Layout::Shared {
                warnings.extend(
                    found
                        .first()
                        .map(|first| lost_variant(provided, &target.name, first)),
                );
            }
            let in_storage = found
                .iter()
                .filter(|difference| difference.changes_storage());
            warnings.extend(
                in_storage.map(|difference| unsafe_to_map(provided, &target.name, difference)),
            );
        }
    }
    Ok(warnings)
}

fn side_by_side(device: &str, difference: &Difference) -> String {
    let (on_host, on_device) = difference.first_lines();
    format!("\n  host: {on_host}\n  {device}: {on_device}")
}

fn lost_variant(provided: &Provided, device: &str, first: &Difference) -> Diagnostic {
    let (module, lines) = (&provided.name, side_by_side(device, first));
    Diagnostic::warning(format!("module `{module}` differs for {device}, but the `shared` layout keeps only the host's{lines}"))
        .at(provided.at.clone(), "device code in other files gets the host's declarations")
        .help("choose the layout suffix, subdir or bundle")
}

fn unsafe_to_map(provided: &Provided, device: &str, difference: &Difference) -> Diagnostic {
    let what = if difference.kind == Kind::Type {
        "derived type"
    } else {
        "variable"
    };
    let (name, module, lines) = (
        &difference.name,
        &provided.name,
        side_by_side(device, difference),
    );
    Diagnostic::warning(format!(
        "{what} `{name}` of module `{module}` differs between the host and {device}{lines}"
    ))
    .at(
        provided.at.clone(),
        "mapping it to the device corrupts data",
    )
    .help("give it the same kinds and extents on every target, or never map it")
}
