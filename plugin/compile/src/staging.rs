//! Rewrites flang's jobs so that each front end reads and writes the modules of its own target.

use crate::{
    JobOutput, Phase, ScriptJob,
    inputs::TargetPlan,
    listing::Listing,
    plan::Plan,
    workspace::{Products, Workspace, read_folder},
};
use fortmod_probe::jobs::Job;
use fortmod_scanner::{Diagnostic, Result, files, paths, toolchain::flags::Property};
use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

/// flang after 22 gives it to each front end under `-MD`.
const DEPFILE: &str = "-dependency-file";

pub struct StagedJobs {
    /// Each with the folder in which it runs.
    pub jobs: Vec<(Job, PathBuf)>,
    /// Where each target's front end writes its modules.
    pub module_folders: Vec<PathBuf>,
    /// The copies of the variants that the devices read.
    pub staged_files: Vec<PathBuf>,
    /// Where each of those came from.
    pub originals: Vec<PathBuf>,
    pub published_folder: PathBuf,
}

impl StagedJobs {
    pub fn new(
        plan: &Plan,
        workspace: &Workspace,
        listing: &Listing,
        phase: Phase,
    ) -> Result<Self> {
        let module_folders = (0..plan.targets.len())
            .map(|index| workspace.subfolder(&format!("modules-{index}")))
            .collect::<Result<_>>()?;
        let mut staged = Self {
            jobs: Vec::new(),
            module_folders,
            staged_files: Vec::new(),
            originals: Vec::new(),
            published_folder: plan.module_folder.clone(),
        };
        for job in &listing.jobs {
            staged.add(plan, workspace, job.clone(), phase)?;
        }
        Ok(staged)
    }

    fn add(
        &mut self,
        plan: &Plan,
        workspace: &Workspace,
        mut job: Job,
        phase: Phase,
    ) -> Result<()> {
        let mut folder = plan.args.working_folder.clone();
        let Some(target) = job.target.clone().filter(|_| job.analyses()) else {
            // A job that only preprocesses feeds a front end, so the modules phase needs it too.
            if phase != Phase::Modules || job.target.is_some() {
                self.jobs.push((job, folder));
            }
            return Ok(());
        };
        let index = (plan.targets.iter()).position(|own| own.facts.target.name == target.name);
        let index = index.ok_or_else(|| {
            Diagnostic::unable(format!("the compiler now has a job for {}, which it did not have when asked", target.name))
                .help("name the architectures in the flags; or remove fortmod/probes from your cache folder")
        })?;
        job.remove("-module-dir");
        job.append(&[Path::new("-module-dir"), &self.module_folders[index]]);
        if plan.names_module_folder() {
            job.append(&[Path::new("-I"), &plan.module_folder]);
        }
        if !target.is_host() {
            let stage = workspace.subfolder(&format!("stage-{index}"))?;
            folder = self.stage(plan, &plan.targets[index], &mut job, &stage)?;
        }
        let provides = !plan.targets[index].scan.provides.is_empty();
        if phase == Phase::Modules || (provides && !job.writes_modules()) {
            self.jobs.push((job.only_writing_modules(), folder.clone()));
        }
        if phase != Phase::Modules {
            self.jobs.push((job, folder));
        }
        Ok(())
    }

    /// Puts the device's variants first on the job's search path. Returns the folder to run it in.
    fn stage(
        &mut self,
        plan: &Plan,
        device: &TargetPlan,
        job: &mut Job,
        stage: &Path,
    ) -> Result<PathBuf> {
        let (working_folder, imports) = (&plan.args.working_folder, &device.imports);
        // Files of one name go into successive layers, the one that the source names first.
        let mut order: Vec<usize> = (0..imports.all.len()).collect();
        order.sort_by_key(|index| !imports.direct.contains(&Some(*index)));
        let mut layers: Vec<PathBuf> = Vec::new();
        for (position, index) in order.iter().enumerate() {
            let import = &imports.all[*index];
            let earlier = order[..position].iter();
            let depth = earlier
                .filter(|other| imports.all[**other].file == import.file)
                .count();
            if depth == layers.len() {
                layers.push(stage.join(depth.to_string()));
                files::create_folder(&layers[depth])?;
            }
            let path = layers[depth].join(&import.file);
            std::fs::write(&path, &import.contents).map_err(Diagnostic::io("write", &path))?;
            self.staged_files.push(path);
            self.originals.push(import.found.path.clone());
        }
        // flang looks in its working folder first, whatever the flags say.
        let holds_host_modules =
            (imports.all.iter()).any(|i| device.search.is_file_in(working_folder, i.file.as_ref()));
        if holds_host_modules {
            let absolute = |path: &OsStr| paths::absolute(working_folder, path).into_os_string();
            for option in Property::FlangPath.flags() {
                job.map_values(option, absolute);
            }
            job.replace_input(&absolute(job.input()));
            layers.push(working_folder.clone());
        }
        let flags = layers.iter().flat_map(|layer| [Path::new("-I"), layer]);
        job.prepend(&flags.collect::<Vec<_>>());
        Ok(if holds_host_modules {
            stage
        } else {
            working_folder
        }
        .into())
    }

    pub fn script_jobs(&self) -> Vec<ScriptJob> {
        let job = |(job, folder): &(Job, PathBuf)| ScriptJob::new(job.words.clone(), folder);
        self.jobs.iter().map(job).collect()
    }

    /// The private files are gone by the time that a message or a depfile is read.
    fn with_real_paths(&self, mut text: Vec<u8>) -> Vec<u8> {
        let folders = (self.module_folders.iter()).map(|folder| (folder, &self.published_folder));
        for (private, real) in self.staged_files.iter().zip(&self.originals).chain(folders) {
            let [private, real] = [private, real].map(|path| path.as_os_str().as_encoded_bytes());
            text = fortmod_scanner::words::replace(&text, private, real);
        }
        text
    }

    pub fn run(&self, launcher: &[OsString]) -> Result<Products> {
        let mut outputs = Vec::new();
        for job in self.script_jobs() {
            outputs.push(job.run(launcher)?);
            if outputs.last().is_some_and(|output| output.status != 0) {
                break;
            }
        }
        let mut output = merge(self.jobs.iter().map(|(job, _)| job), &outputs);
        output.stderr = self.with_real_paths(output.stderr);
        for (job, folder) in &self.jobs {
            let depfile = job.value(DEPFILE).map(|name| folder.join(name));
            if let Some(path) = depfile.filter(|path| path.is_file()) {
                files::write_if_changed(&path, &self.with_real_paths(files::read(&path)?))?;
            }
        }
        Ok(Products {
            modules: (self.module_folders.iter().map(|f| read_folder(f))).collect::<Result<_>>()?,
            output,
        })
    }
}

/// The messages of all jobs as one compile's. Most warnings are the same for every target.
pub fn merge<'a>(jobs: impl IntoIterator<Item = &'a Job>, outputs: &[JobOutput]) -> JobOutput {
    let mut merged = JobOutput::default();
    for (index, (job, output)) in jobs.into_iter().zip(outputs).enumerate() {
        merged.status = output.status;
        merged.stdout.extend(&output.stdout);
        let is_repeated = outputs[..index]
            .iter()
            .any(|earlier| earlier.stderr == output.stderr);
        if output.stderr.is_empty() || (is_repeated && output.status == 0) {
            continue;
        }
        merged.stderr.extend(&output.stderr);
        if let Some(device) = job.target.as_ref().filter(|target| !target.is_host()) {
            let note = format!("fortmod: note: that was the compile for {}\n", device.name);
            merged.stderr.extend(note.bytes());
        }
    }
    merged
}
