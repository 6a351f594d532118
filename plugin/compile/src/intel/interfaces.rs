//! Under `-warn interfaces` ifx writes `NAME__genmod.mod` for each external procedure, and reads
//! those of the procedures that a source calls.
//!
//! No build orders those compiles, so such a file may be out of date. It then gives a false error,
//! or wrong code, as the optimiser trusts its `intent`. So code is generated without these files,
//! as in a clean build that comes to the caller first, and a second run checks the calls.

use super::{PrivateFolders, front_end_only};
use crate::{
    JobOutput, Phase,
    plan::Plan,
    workspace::{Products, Workspace},
};
use fortmod_scanner::{
    CompilerArgs, Layout, Result, files,
    modules::{lookup::Found, modfile::intel::IntelModule},
    words::identifiers,
};
use std::{collections::BTreeMap, fs, path::Path};

/// Follows the procedure's name in the names of both files, the module and its source.
const ENDING: &str = "__genmod";

/// Whether the flags make ifx read generated interfaces. The last keyword about them counts.
fn are_read(args: &CompilerArgs) -> bool {
    let warnings = args
        .arguments
        .iter()
        .filter(|argument| argument.option == "-warn");
    let keywords = warnings.flat_map(|argument| argument.text().unwrap_or("all").split(','));
    let turns_on = |keyword: &str| match keyword {
        "all" | "none" => Some(keyword == "all"),
        _ if keyword.starts_with("inter") => Some(true),
        _ => keyword.starts_with("nointer").then_some(false),
    };
    keywords.filter_map(turns_on).next_back() == Some(true)
}

/// Stops the reading, and not the writing.
pub(super) fn unread(plan: &Plan, args: &CompilerArgs) -> Result<CompilerArgs> {
    let args = args.followed_by(&["-warn", "nointerfaces"])?;
    if plan.has_option_starting(&["-nogen-interfaces", "-gen-interfaces"]) {
        return Ok(args);
    }
    args.followed_by(&["-gen-interfaces"])
}

fn file_names(procedure: &str) -> [String; 2] {
    ["mod", "f90"].map(|extension| format!("{procedure}{ENDING}.{extension}"))
}

fn procedure_of(file: &Path) -> Option<&str> {
    file.file_stem()?.to_str()?.strip_suffix(ENDING)
}

pub fn is_generated(file: &Path) -> bool {
    procedure_of(file).is_some()
}

/// Whether the compile may write a generated interface of this name.
pub fn may_write(plan: &Plan, name: &str) -> bool {
    let mut procedures = plan.host().scan.external_procedures.iter();
    plan.layout() == Layout::Driver
        && procedures.any(|(own, _)| file_names(own).iter().any(|file| file == name))
}

/// ifx does not write an interface if it finds an equal one. That still counts as this source's.
pub(super) fn add_unchanged(plan: &Plan, written: &mut BTreeMap<String, Vec<u8>>) {
    if !are_read(&plan.all_args) && !plan.has_option_starting(&["-gen-interfaces"]) {
        return;
    }
    for (procedure, _) in &plan.host().scan.external_procedures {
        let names = file_names(procedure);
        let found = plan.host().search.named(&names[0], Layout::Shared).next();
        if let Some(found) = found.filter(|_| !written.contains_key(&names[0])) {
            let read =
                |name: &String| Some((name.clone(), fs::read(found.folder.join(name)).ok()?));
            written.extend(names.iter().filter_map(read));
        }
    }
}

/// The generated interfaces on the search path, for the names that occur in the source.
pub(super) fn in_reach(plan: &Plan) -> Vec<Found> {
    if plan.layout() != Layout::Driver || !are_read(&plan.all_args) {
        return Vec::new();
    }
    let search = &plan.host().search;
    let mut names = search.names(|name| name.as_encoded_bytes().ends_with(b"__genmod.mod"));
    if !names.is_empty() {
        let texts: Vec<_> = plan
            .texts
            .iter()
            .map(|text| identifiers(&text.contents))
            .collect();
        let occurs = |procedure: &str| {
            texts
                .iter()
                .any(|words| words.contains(procedure.as_bytes()))
        };
        names.retain(|name| procedure_of(name.as_ref()).is_some_and(occurs));
    }
    let first = |name: &String| search.named(name, Layout::Shared).next();
    names.iter().filter_map(first).collect()
}

/// After a successful compile: ifx's messages if a call does not fit an interface that is up to date.
pub fn check_calls(
    plan: &Plan,
    workspace: &Workspace,
    products: &Products,
) -> Result<Option<JobOutput>> {
    let interfaces = in_reach(plan);
    if interfaces.is_empty() || plan.request.phase == Phase::Modules {
        return Ok(None);
    }
    let args = front_end_only(plan, workspace, plan.args.clone())?;
    let folders = PrivateFolders::new(plan, workspace)?;
    let mut of_other_sources = Vec::new();
    for interface in &interfaces {
        let name = interface.path.file_name().unwrap_or_default();
        let staged = folders.host.join(name);
        match name
            .to_str()
            .and_then(|name| products.modules.first()?.get(name))
        {
            Some(own) => files::write_atomically(&staged, own)?,
            // The source may `use` it.
            None if staged.exists() => {}
            None => {
                files::write_atomically(
                    &staged,
                    &files::read(&interface.path).unwrap_or_default(),
                )?;
                of_other_sources.push(interface);
            }
        }
    }
    let output = folders.run(plan, args, &[])?.output;
    if output.status == 0 {
        return Ok(None);
    }
    for interface in of_other_sources {
        if !is_up_to_date(plan, workspace, &interface.path)? {
            tracing::debug!("{} is out of date", interface.path.display());
            return Ok(None);
        }
    }
    Ok(Some(output))
}

/// Whether the source that an interface came from still gives it, under this compile's flags.
fn is_up_to_date(plan: &Plan, workspace: &Workspace, interface: &Path) -> Result<bool> {
    let old = files::read(interface).unwrap_or_default();
    let Some(source) = IntelModule::parse(&old).and_then(|module| module.source()) else {
        return Ok(false);
    };
    let mut args = plan.args.clone();
    args.arguments.retain(|argument| argument.input().is_none());
    let Ok(other) = Plan::new(plan.request, plan.toolchain, args.followed_by(&[source])?) else {
        return Ok(false);
    };
    let args = front_end_only(&other, workspace, unread(&other, &other.args)?)?;
    let products = PrivateFolders::new(&other, workspace)?.run(&other, args, &[])?;
    if products.output.status != 0 {
        return Ok(false);
    }
    let name = interface.file_name().unwrap_or_default().to_string_lossy();
    let new = products.modules[0].get(&*name);
    Ok(new.is_some_and(|new| plan.toolchain.family.same_module(&old, new)))
}
