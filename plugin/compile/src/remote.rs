//! Hands a compile to an executor, and takes its outputs back into the workspace.

use crate::{
    Executor, Phase, Script,
    action::Action,
    inputs::intrinsic_modules,
    listing::Listing,
    plan::Plan,
    staging::{StagedJobs, merge},
    workspace::{Modules, Products, Workspace},
};
use fortmod_scanner::{Diagnostic, Digest, Result, paths};
use std::path::PathBuf;

/// None where the executor declines.
pub fn run(
    plan: &Plan,
    workspace: &Workspace,
    (listing, action): (&Listing, &Action),
    executor: &dyn Executor,
) -> Result<Option<Products>> {
    let Some(object) = &workspace.object else {
        return Ok(None);
    };
    let folder = &plan.args.working_folder;
    let staged = match plan.toolchain.has_devices() {
        true => StagedJobs::new(plan, workspace, listing, Phase::Whole)?,
        // The worker's own copy of the module folder is private enough.
        false => StagedJobs {
            jobs: (listing.jobs.iter().map(|job| (job.clone(), folder.clone()))).collect(),
            module_folders: vec![plan.module_folder.clone()],
            staged_files: Vec::new(),
            originals: Vec::new(),
            published_folder: plan.module_folder.clone(),
        },
    };
    let mut script = Script {
        folder: folder.clone(),
        source: plan.source.clone(),
        inputs: staged.staged_files.clone(),
        folders: staged.module_folders.clone(),
        outputs: vec![object.clone()],
        tools: action.tool_files.clone(),
        debug_prefix_map: plan.compiling().debug_prefix_map,
        may_embed_worker_path: plan.compiling().embeds_absolute_path,
        ..Script::default()
    };
    for (job, folder) in &staged.jobs {
        let mut words = job.words.clone();
        words[0] = crate::action::locate(&words[0], folder)?.into();
        let mut script_job = listing.script_job(words, folder);
        script_job
            .environment
            .extend(crate::base_folder::environment(plan));
        script.jobs.push(script_job);
        script.folders.push(folder.clone());
        script
            .folders
            .extend(job.values("-I").map(|path| paths::absolute(folder, path)));
    }
    script
        .folders
        .extend([listing.temporary.clone(), workspace.folder.join("out")]);
    script.folders.extend(plan.all_args.paths("-I"));
    script.folders.sort();
    script.folders.dedup();
    script.folders.retain(|folder| folder.is_dir());
    add_inputs(plan, &mut script)?;

    let mut predicted = Vec::new();
    for (index, target) in plan.targets.iter().enumerate() {
        for file in plan.predicted_files(target) {
            script
                .outputs
                .push(staged.module_folders[index].join(&file.name));
            predicted.push((index, file));
        }
    }
    let Some(ran) = executor.run(&script) else {
        return Ok(None);
    };
    let mut output = merge(staged.jobs.iter().map(|(job, _)| job), &ran.jobs);
    let mut modules: Modules = vec![Default::default(); plan.targets.len()];
    let mut outputs = ran.outputs.into_iter();
    let mut missing = None;
    match outputs.next().flatten() {
        Some(code) => std::fs::write(object, code).map_err(Diagnostic::io("write", object))?,
        None => missing = Some("the object".to_owned()),
    }
    for ((index, file), contents) in predicted.into_iter().zip(outputs) {
        match contents {
            Some(contents) => drop(modules[index].insert(file.name, contents)),
            None if file.is_certain => missing = Some(file.name),
            None => {}
        }
    }
    // This counts as a failure there, so that a local compile shows whose fault it is.
    if let (Some(name), 0) = (missing, output.status) {
        output.status = 1;
        output.stderr = format!("its result lacks {name}").into();
    }
    Ok(Some(Products { modules, output }))
}

/// The compiler's own includes and modules are checked on the worker, and not sent.
fn add_inputs(plan: &Plan, script: &mut Script) -> Result<()> {
    let host = plan.host();
    let named_folders = plan.args.paths("-fintrinsic-modules-path");
    let is_compilers = |path: &PathBuf| {
        let mut folders = plan.targets.iter().flat_map(|t| &t.facts.intrinsic_folders);
        folders.any(|folder| path.starts_with(folder) && !named_folders.contains(folder))
    };
    let texts = plan.texts.iter().map(|text| text.path.clone());
    let imports = host
        .imports
        .all
        .iter()
        .map(|import| import.found.path.clone());
    let intrinsic = (plan.targets.iter())
        .flat_map(|target| intrinsic_modules(plan.toolchain, target))
        .filter_map(|(_, path)| path);
    for path in texts.chain(imports).chain(intrinsic) {
        if is_compilers(&path) {
            script.tools.push((path.clone(), Digest::of_file(&path)?));
        } else {
            script.inputs.push(path);
        }
    }
    script.tools.sort();
    script.tools.dedup();
    Ok(())
}
