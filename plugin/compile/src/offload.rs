//! Runs flang's jobs one by one, giving each front end the modules of its own target.

use crate::{
    Outcome, Phase,
    plan::{Front, Plan},
    run::{Products, Workspace, execute, read_folder},
};
use fortmod_probe::jobs::{self, Job};
use fortmod_scanner::{CompilerArgs, Diagnostic, Result, files, paths};
use std::path::{Path, PathBuf};

/// The front end's options that take a path, which may be relative.
const PATH_OPTIONS: &[&str] = &[
    "-I",
    "-o",
    "-fintrinsic-modules-path",
    "-fopenmp-host-ir-file-path",
    "-mlink-builtin-bitcode",
    "-resource-dir",
    "-opt-record-file",
];

pub fn run(
    plan: &Plan,
    args: &CompilerArgs,
    workspace: &Workspace,
    phase: Phase,
) -> Result<Products> {
    let request = plan.request;
    let jobs = jobs::list(
        &request.invocation.compiler,
        args,
        &request.options,
        &workspace.subfolder("temporary")?,
    )?;
    let mut products = Products {
        modules: vec![Default::default(); plan.fronts.len()],
        said: Outcome::default(),
    };
    let mut heard: Vec<Vec<u8>> = Vec::new();
    for mut job in jobs {
        let mut folder = request.invocation.args.working_folder.clone();
        let mut front = None;
        if let Some(target) = job.target.clone().filter(|_| job.analyses()) {
            let index = plan
                .fronts
                .iter()
                .position(|front| front.facts.target.name == target.name);
            let index = index.ok_or_else(|| {
                Diagnostic::unable(format!("the compiler now has a job for {}, which it did not have when asked", target.name))
                    .help("name the architectures in the flags; or remove fortmod/probes from your cache folder")
            })?;
            let written = workspace.subfolder(&format!("modules-{index}"))?;
            job.remove("-module-dir");
            job.append(&[
                "-module-dir".as_ref(),
                written.as_path(),
                "-I".as_ref(),
                &plan.module_folder,
            ]);
            if !target.is_host() {
                folder = stage(
                    plan,
                    &plan.fronts[index],
                    &mut job,
                    &workspace.subfolder(&format!("stage-{index}"))?,
                )?;
            }
            front = Some((index, written));
        }
        let provides = front
            .as_ref()
            .is_some_and(|(index, _)| !plan.fronts[*index].scan.provides.is_empty());
        let runs = match phase {
            Phase::Modules if job.analyses() => vec![job.only_writing_modules()],
            Phase::Modules if job.target.is_none() => Vec::new(),
            _ if provides && !job.writes_modules() => vec![job.only_writing_modules(), job.clone()],
            _ => vec![job.clone()],
        };
        for run in runs {
            let mut said = execute(request, &run.words, &folder)?;
            // Most warnings are the same for every target.
            if heard.contains(&said.stderr) && said.status == 0 {
                said.stderr.clear();
            }
            heard.push(said.stderr.clone());
            products.said.append(&said);
            if let Some(device) = job
                .target
                .as_ref()
                .filter(|t| !t.is_host() && !said.stderr.is_empty())
            {
                products.said.say(format_args!(
                    "fortmod: note: that was the compile for {}",
                    device.name
                ));
            }
            if said.status != 0 {
                return Ok(products);
            }
        }
        if let Some((index, written)) = front {
            products.modules[index] = read_folder(&written)?;
        }
    }
    Ok(products)
}

/// Puts the device's variants first on the job's search path. Returns the folder to run it in.
fn stage(plan: &Plan, front: &Front, job: &mut Job, stage: &Path) -> Result<PathBuf> {
    let working_folder = &plan.request.invocation.args.working_folder;
    // Files of one name go into successive layers, the one that the source names first.
    let named = front.imports.direct.iter().flatten().copied();
    let mut order: Vec<usize> = named.clone().collect();
    order.sort_unstable();
    order.dedup();
    order.extend(
        (0..front.imports.all.len()).filter(|index| !named.clone().any(|own| own == *index)),
    );
    let mut layers: Vec<PathBuf> = Vec::new();
    for import in order.into_iter().map(|index| &front.imports.all[index]) {
        let depth = layers
            .iter()
            .take_while(|layer| layer.join(&import.file).exists())
            .count();
        if depth == layers.len() {
            layers.push(stage.join(depth.to_string()));
            files::create_folder(&layers[depth])?;
        }
        let path = layers[depth].join(&import.file);
        std::fs::write(&path, &import.contents).map_err(Diagnostic::io("write", &path))?;
    }
    // flang looks in its working folder first, whatever the flags say.
    let holds_host_modules = front
        .imports
        .all
        .iter()
        .any(|import| working_folder.join(&import.file).exists());
    if holds_host_modules {
        let absolute =
            |path: &std::ffi::OsStr| paths::absolute(working_folder, path).into_os_string();
        PATH_OPTIONS
            .iter()
            .for_each(|option| job.map_values(option, absolute));
        job.replace_input(&absolute(job.input()));
        layers.push(working_folder.clone());
    }
    job.prepend(
        &layers
            .iter()
            .flat_map(|layer| ["-I".as_ref(), layer.as_path()])
            .collect::<Vec<_>>(),
    );
    Ok(if holds_host_modules {
        stage.into()
    } else {
        working_folder.clone()
    })
}
