//! One command of the build, which runs only if what it reads or wrote has changed.

use fortmod_compile::Caller;
use fortmod_compile::{self, Outcome, Request};
use fortmod_probe::Invocation;
use fortmod_project::{
    project::{Project, generate::Generation},
    settings::Settings,
    steps::{CStep, FortranStep, LinkStep, Steps},
};
use fortmod_scanner::CompilerArgs;
use fortmod_scanner::Digest;
use fortmod_scanner::{
    Diagnostic, Location, Result,
    files::{self, Stamp},
    paths,
    words::shell_words,
};
use serde::{Deserialize, Serialize};
use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

const VERSION: u32 = 1;

pub struct Task<'a> {
    settings: &'a Settings,
    /// The file by which messages name the task.
    subject: PathBuf,
    command: Vec<String>,
    folder: &'a Path,
    /// Runs in place of the command.
    compile_step: Option<Request>,
    /// Known by their contents, so that an unchanged module spares its users.
    pub inputs: Vec<PathBuf>,
    /// Known by their dates.
    tools: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
    /// Where a C compiler lists the headers that it read.
    depfile: Option<PathBuf>,
}

/// What a task left when it last succeeded.
#[derive(PartialEq, Serialize, Deserialize)]
struct Done {
    inputs: Digest,
    headers: Digest,
    outputs: Vec<Option<Stamp>>,
}

impl<'a> Task<'a> {
    /// Each comes after those whose outputs it reads.
    pub fn all(project: &'a Project, steps: &Steps) -> Result<Vec<Self>> {
        let settings = &project.settings;
        let fortran = project
            .graph
            .order
            .iter()
            .map(|unit| Self::fortran(project, &steps.fortran[*unit]))
            .collect::<Result<Vec<_>>>()?;
        let c = steps.c.iter().map(|step| Self::c(settings, step));
        let links = steps.links.iter().map(|step| Self::link(settings, step));
        Ok(fortran.into_iter().chain(c).chain(links).collect())
    }

    fn new(settings: &'a Settings, subject: &Path, command: Vec<String>, output: &Path) -> Self {
        Self {
            settings,
            subject: subject.into(),
            tools: Vec::from_iter(command.first().and_then(|name| which::which(name).ok())),
            command,
            folder: &settings.build,
            compile_step: None,
            inputs: Vec::new(),
            outputs: vec![output.into()],
            depfile: None,
        }
    }

    pub fn generate(settings: &'a Settings, generation: &Generation) -> Self {
        let Generation {
            command,
            inputs,
            output,
        } = generation;
        Self {
            folder: &settings.root,
            inputs: inputs.clone(),
            ..Self::new(settings, &inputs[0], command.clone(), output)
        }
    }

    fn fortran(project: &'a Project, step: &FortranStep) -> Result<Self> {
        let (settings, unit) = (&project.settings, &project.graph.units[step.unit]);
        // By its absolute path, as messages are read far from the folder in which the compiler runs.
        let mut arguments = step.flags.clone();
        arguments.extend([
            "-c".into(),
            unit.source.to_string_lossy().into(),
            "-o".into(),
            settings.name_of(&step.object),
        ]);
        let command = [&settings.compiler[..], &arguments].concat();
        let mut task = Self::new(settings, &unit.source, command, &step.object);
        task.inputs.push(unit.source.clone());
        task.inputs.extend(
            step.includes
                .iter()
                .cloned()
                .chain(step.modules_read.iter().map(|path| path.to_path_buf())),
        );
        task.outputs.extend(step.modules_written.iter().cloned());
        task.tools = unit.context.toolchain.programs.clone();
        let options = unit.context.options.clone();
        let invocation = Invocation {
            compiler: project.compiler.clone(),
            args: CompilerArgs::parse(project.family, &arguments, &settings.build)?,
        };
        task.compile_step = Some(Request {
            shortcuts: settings.shortcuts.clone(),
            ..Request::new(invocation, options, Caller::OwnRules)
        });
        Ok(task)
    }

    fn c(settings: &'a Settings, step: &CStep) -> Self {
        Self {
            inputs: vec![step.source.clone()],
            depfile: Some(step.object.with_extension("o.d")),
            ..Self::new(settings, &step.source, step.command.clone(), &step.object)
        }
    }

    fn link(settings: &'a Settings, step: &LinkStep) -> Self {
        let objects: Vec<_> = step
            .objects
            .iter()
            .map(|path| settings.name_of(path))
            .collect();
        let command = [&step.before[..], &objects, &step.after].concat();
        Self {
            inputs: [&step.objects[..], &step.libraries].concat(),
            ..Self::new(settings, &step.output, command, &step.output)
        }
    }

    /// Complete once the task has run.
    pub fn files_read(&self) -> Vec<PathBuf> {
        [&self.inputs[..], &self.tools, &self.headers()].concat()
    }

    /// Returns the command's warnings.
    pub fn bring_up_to_date(&self) -> Result<String> {
        let record = self
            .settings
            .state_file("done")
            .join(Digest::of_value(&self.outputs[0]).to_string());
        let before = self.state();
        if files::load_state::<Done>(&record, VERSION).is_some_and(|done| done == before) {
            return Ok(String::new());
        }
        files::remove(&record)?;
        // `ar` would add to an old archive, and a generator may fail to write anything.
        if self.compile_step.is_none() {
            files::remove(&self.outputs[0])?;
        }
        files::create_folder(self.outputs[0].parent().unwrap_or(self.folder))?;
        let Outcome {
            status,
            stdout,
            stderr,
            ..
        } = self.execute()?;
        let said = String::from_utf8_lossy(&[stdout, stderr].concat())
            .trim_end()
            .to_owned();
        if status != 0 || !self.outputs[0].exists() {
            let what = match status {
                0 => format!("did not write {}", self.outputs[0].display()),
                _ => "failed".into(),
            };
            return Err(
                Diagnostic::fault(format!("{} {what}\n{said}", self.command[0]))
                    .at(Location::new(&self.subject, 0), "")
                    .help(format!(
                        "in {}, the command was {}",
                        self.folder.display(),
                        shell_words(&self.command)
                    )),
            );
        }
        // After a save during the command nobody knows which text it read.
        let after = self.state();
        if after.inputs == before.inputs {
            files::save_state(&record, VERSION, &after)?;
        }
        Ok(said)
    }

    fn execute(&self) -> Result<Outcome> {
        if let Some(outcome) = self
            .compile_step
            .as_ref()
            .map(fortmod_compile::compile)
            .transpose()?
            .flatten()
        {
            return Ok(outcome);
        }
        let output = Command::new(&self.command[0])
            .args(&self.command[1..])
            .current_dir(self.folder)
            .stdin(Stdio::null())
            .output()
            .map_err(Diagnostic::io("run", Path::new(&self.command[0])))?;
        Ok(Outcome {
            status: output.status.code().unwrap_or(1),
            stdout: output.stdout,
            stderr: output.stderr,
            footprint: None,
        })
    }

    fn state(&self) -> Done {
        let contents = |paths: &[PathBuf]| {
            let digest = |path| {
                (
                    path,
                    std::fs::read(path).ok().map(|bytes| Digest::of(&bytes)),
                )
            };
            Digest::of_value(&paths.iter().map(digest).collect::<Vec<_>>())
        };
        let stamps =
            |paths: &[PathBuf]| paths.iter().map(|path| Stamp::of(path)).collect::<Vec<_>>();
        let options = self.compile_step.as_ref().map(|request| &request.options);
        Done {
            inputs: Digest::of_value(&(
                &self.command,
                options,
                stamps(&self.tools),
                contents(&self.inputs),
            )),
            headers: contents(&self.headers()),
            outputs: stamps(&self.outputs),
        }
    }

    fn headers(&self) -> Vec<PathBuf> {
        let text = self
            .depfile
            .as_ref()
            .and_then(|path| std::fs::read_to_string(path).ok());
        let rules = fortmod_scanner::depfile::rules(&text.unwrap_or_default());
        rules
            .iter()
            .flat_map(|(_, prerequisites)| prerequisites)
            .map(|name| paths::absolute(self.folder, name))
            .collect()
    }
}
