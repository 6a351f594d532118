//! Remakes a module file that a crash or a full disk has cut short.
//!
//! Its date is new, so no build tool asks for it again. The compile that fails to read it finds
//! the record of the one that wrote it, and runs that one's front end.

use crate::{
    Caller, Phase, Request, driver,
    plan::Plan,
    publish,
    record::{Record, records_under},
    workspace::Workspace,
};
use fortmod_probe::Invocation;
use fortmod_scanner::{Digest, Result, files, modules::modfile::is_cut_short, paths};

/// Returns whether it remade one of the modules that this compile reads.
pub fn damaged_imports(plan: &Plan) -> bool {
    let format = plan.toolchain.family.conventions().module_format;
    let imports = plan.targets.iter().flat_map(|target| &target.imports.all);
    let damaged: Vec<_> = (imports.filter(|import| is_cut_short(format, &import.contents)))
        .map(|import| paths::real(&import.found.path))
        .collect();
    if damaged.is_empty() || plan.request.caller == Caller::Launcher {
        return false;
    }
    // Under Make, CMake compiles each target in a folder of its own.
    let folder = &plan.request.invocation.args.working_folder;
    let top = folder
        .ancestors()
        .find(|above| above.join("CMakeCache.txt").exists());
    let mut has_remade = false;
    for record in records_under(top.unwrap_or(folder)) {
        if record
            .published
            .iter()
            .any(|file| damaged.contains(&paths::real(&file.path)))
        {
            has_remade |= remake(&record, plan.request.caller).unwrap_or(false);
        }
    }
    has_remade
}

/// Writes only files that come out exactly as they were published.
fn remake(record: &Record, caller: Caller) -> Result<bool> {
    let Some(recipe) = &record.recipe else {
        return Ok(false);
    };
    let invocation = Invocation::read(&recipe.words, &recipe.folder, recipe.options.family)?;
    let toolchain = invocation.toolchain(&recipe.options)?;
    let request = Request {
        phase: Phase::Modules,
        ..Request::new(invocation, recipe.options.clone(), caller)
    };
    let mut plan = Plan::new(&request, &toolchain, request.invocation.args.clone())?;
    if damaged_imports(&plan) {
        plan = Plan::new(&request, &toolchain, request.invocation.args.clone())?;
    }
    let workspace = Workspace::create(&plan)?;
    let products = driver::run(&plan, &workspace, None)?;
    let mut has_remade = false;
    for (path, contents) in publish::arrange(&plan, &products.modules)? {
        if record
            .published
            .iter()
            .any(|file| file.digest == Digest::of(&contents) && paths::same_file(&file.path, &path))
        {
            tracing::debug!("remade {}", path.display());
            files::write_if_changed(&path, &contents)?;
            has_remade = true;
        }
    }
    Ok(has_remade)
}
