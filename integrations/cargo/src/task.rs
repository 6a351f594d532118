//! One step of the build, which runs only if what it reads or wrote has changed.

use fortmod_compile::{Outcome, Request};
use fortmod_graph::{CompileNode, file_digests::FileDigests};
use fortmod_project::{
    project::{Project, generate::Generation},
    settings::Settings,
    steps::{CStep, FortranStep, LinkStep, Steps},
};
use fortmod_scanner::{
    Diagnostic, Digest, Location, Result, Toolchain, depfile,
    files::{self, Snapshot},
    paths,
    words::{self, shell_words},
};
use serde::{Deserialize, Serialize};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

const VERSION: u32 = 2;

pub struct Task<'a> {
    settings: &'a Settings,
    /// The file by which messages name the task.
    subject: PathBuf,
    work: Work,
    folder: &'a Path,
    /// Compared by contents, so that a module file which is written again unchanged rebuilds nothing.
    pub inputs: Vec<PathBuf>,

    tools: Vec<PathBuf>,
    /// The object, archive, program or generated source comes first.
    pub outputs: Vec<PathBuf>,
    /// Where a C compiler lists the headers that it read.
    depfile: Option<PathBuf>,
}

enum Work {
    Compile(Box<Request>, Arc<Toolchain>),
    Command(Vec<OsString>),
}

/// What a task's last success has read and written.
#[derive(Serialize, Deserialize)]
struct Done {
    inputs: Digest,
    outputs: Snapshot,
}

impl<'a> Task<'a> {
    /// Each comes after those whose outputs it reads.
    pub fn all(project: &'a Project, steps: &Steps) -> Result<Vec<Self>> {
        let settings = &project.settings;
        let units = project.graph.order.iter();
        let fortran = units
            .map(|unit| Self::fortran(project, &steps.fortran[*unit], &steps.graph.nodes[*unit]));
        let mut tasks = fortran.collect::<Result<Vec<_>>>()?;
        tasks.extend(steps.c.iter().map(|step| Self::c(settings, step)));
        tasks.extend(steps.links.iter().map(|step| Self::link(settings, step)));
        Ok(tasks)
    }

    fn command(settings: &'a Settings, subject: &Path, command: &[String], output: &Path) -> Self {
        Self {
            settings,
            subject: subject.into(),
            work: Work::Command(words::owned(command)),
            folder: &settings.build,
            inputs: Vec::new(),
            tools: Vec::from_iter(command.first().and_then(|name| which::which(name).ok())),
            outputs: vec![output.into()],
            depfile: None,
        }
    }

    pub fn generate(settings: &'a Settings, step: &'a Generation) -> Self {
        Self {
            folder: &step.folder,
            inputs: step.inputs.clone(),
            ..Self::command(settings, &step.inputs[0], &step.command, &step.output)
        }
    }

    fn fortran(project: &'a Project, step: &FortranStep, node: &CompileNode) -> Result<Self> {
        let unit = &project.graph.units[step.unit];
        let mut files = step.files(project);
        // Cargo shows the compiler's messages without the folder in which it ran.
        files[1] = paths::text(&unit.source);
        let outputs = [&step.object].into_iter().chain(&node.writes);
        Ok(Self {
            settings: &project.settings,
            subject: unit.source.clone(),
            work: Work::Compile(
                Box::new(step.request(&files)?),
                unit.context.toolchain.clone(),
            ),
            folder: &project.settings.build,
            inputs: node.inputs().map(PathBuf::from).collect(),
            tools: unit.context.toolchain.programs.clone(),
            outputs: outputs.cloned().collect(),
            depfile: None,
        })
    }

    fn c(settings: &'a Settings, step: &CStep) -> Self {
        Self {
            inputs: vec![step.source.clone()],
            depfile: Some(paths::with_ending(&step.object, ".d")),
            ..Self::command(settings, &step.source, &step.command, &step.object)
        }
    }

    fn link(settings: &'a Settings, step: &LinkStep) -> Self {
        let objects = Vec::from_iter(step.objects.iter().map(|path| settings.name_of(path)));
        let command = [&step.before[..], &objects, &step.after].concat();
        Self {
            inputs: [&step.objects[..], &step.libraries].concat(),
            ..Self::command(settings, &step.output, &command, &step.output)
        }
    }

    /// Complete once the task has run.
    pub fn files_read(&self) -> Vec<PathBuf> {
        [&self.inputs[..], &self.tools, &self.headers()].concat()
    }

    /// Returns the command's warnings.
    pub fn bring_up_to_date(&self, digests: &FileDigests) -> Result<String> {
        let name = Digest::of_value(&self.outputs[0]).to_string();
        let record = self.settings.state_file("done").join(name);
        let inputs = self.digest(digests);
        if files::load_state::<Done>(&record, VERSION)
            .is_some_and(|last| last.inputs == inputs && last.outputs.holds())
        {
            return Ok(String::new());
        }
        files::remove(&record)?;
        files::create_folder(self.outputs[0].parent().unwrap_or(self.folder))?;
        let Outcome {
            status,
            stdout,
            stderr,
            ..
        } = self.execute()?;
        let messages = String::from_utf8_lossy(&[stdout, stderr].concat())
            .trim_end()
            .to_owned();
        if status != 0 {
            return Err(self.failure("failed", &messages));
        } else if !self.outputs[0].exists() {
            let what = format!("did not write {}", self.outputs[0].display());
            return Err(self.failure(&what, &messages));
        }
        // If an input was saved while the command ran, the output may be of the old text.
        if !self
            .files_read()
            .iter()
            .any(|file| digests.is_outdated(file))
        {
            let mut done = Done {
                inputs: self.digest(digests),
                outputs: Snapshot::default(),
            };
            done.outputs.complete(self.outputs.clone());
            files::save_state(&record, VERSION, &done)?;
        }
        Ok(messages)
    }

    fn words(&self) -> Vec<OsString> {
        match &self.work {
            Work::Compile(request, _) => request.invocation.words(),
            Work::Command(words) => words.clone(),
        }
    }

    fn execute(&self) -> Result<Outcome> {
        match &self.work {
            Work::Compile(request, _) => {
                if let Some(outcome) = fortmod_compile::compile(request)? {
                    return Ok(outcome);
                }
            }
            // `ar` would add to an old archive, and a generator may fail to write anything.
            Work::Command(_) => files::remove(&self.outputs[0])?,
        }
        Outcome::of_command(&self.words(), self.folder)
    }

    fn failure(&self, what: &str, messages: &str) -> Diagnostic {
        let (words, folder) = (self.words(), self.folder.display());
        Diagnostic::fault(format!("{} {what}\n{messages}", words[0].display()))
            .at(Location::new(&self.subject, 0), "")
            .help(format!(
                "in {folder}, the command was {}",
                shell_words(&words)
            ))
    }

    fn digest(&self, digests: &FileDigests) -> Digest {
        let options = match &self.work {
            Work::Compile(request, toolchain) => Some((&request.options, toolchain.digest())),
            Work::Command(_) => None,
        };
        let files = self.files_read();
        let contents = digests.of_all(files.iter().map(PathBuf::as_path));
        Digest::of_value(&(self.words(), options, files, contents))
    }

    fn headers(&self) -> Vec<PathBuf> {
        let text = self
            .depfile
            .as_ref()
            .and_then(|path| std::fs::read_to_string(path).ok());
        let rules = depfile::rules(&text.unwrap_or_default());
        let names = rules.iter().flat_map(|(_, prerequisites)| prerequisites);
        names
            .map(|name| paths::absolute(self.folder, name))
            .collect()
    }
}
