//! `fortmod ninja` and `fortmod build`

use super::Status;
use crate::{
    arguments::{
        CompilerOptions, ShortcutOptions, program_words, variable, variable_words, working_folder,
    },
    display,
};
use clap::{Args, ValueEnum};
use fortmod_cmake;
use fortmod_ninja::{self, Generated};
use fortmod_project::{
    project::Project,
    settings::{ModulesFirst, Settings},
};
use fortmod_scanner::words::to_text;
use fortmod_scanner::{Diagnostic, Faults, Result, paths};
use fortmod_watch::BuildOptions;
use fortmod_watch::{cannot_run, cmake::CmakeBuild};
use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

#[derive(Args, Clone)]
pub struct ProjectArguments {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    pub folder: PathBuf,
    /// The build folder [default: DIR/build]
    #[arg(short = 'B', long = "build-folder", value_name = "BUILD")]
    pub build: Option<PathBuf>,
    /// A profile of fortmod.toml
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Leave out the files that match
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Only this program, and what it can reach
    #[arg(long = "program", value_name = "STEM")]
    pub programs: Vec<String>,
    /// Write each file's modules in a quick step before its object
    #[arg(long, value_enum, value_name = "WHEN", default_value_t = When::Auto, num_args = 0..=1, require_equals = true, default_missing_value = "always")]
    pub modules_first: When,

    #[command(flatten)]
    pub compiler: CompilerOptions,
    #[command(flatten)]
    pub shortcuts: ShortcutOptions,
    /// The compiler's flags, for compiling and linking
    #[arg(last = true, value_name = "FLAGS")]
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum When {
    Auto,
    Always,
    Never,
}

#[derive(Args, Clone)]
pub struct Arguments {
    /// How many jobs Ninja runs at once
    #[arg(short = 'j', long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Say why each file is recompiled
    #[arg(long)]
    pub explain: bool,
    /// For a CMake build folder: build this target only
    #[arg(long = "target", value_name = "NAME")]
    pub targets: Vec<String>,
    /// For a CMake build folder with Ninja Multi-Config: the configuration to build
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,
    #[command(flatten)]
    pub project: ProjectArguments,
}

impl Arguments {
    pub fn build_options(&self) -> Result<BuildOptions> {
        Ok(BuildOptions {
            jobs: self.jobs,
            explain: self.explain,
            keep_going: false,
            verbose: false,
            targets: self.targets.clone(),
            config: self.config.clone(),
            variables: self.project.shortcuts.variables()?,
        })
    }

    /// None unless CMake has configured the build folder.
    pub fn cmake_build(&self) -> Result<Option<CmakeBuild>> {
        let ProjectArguments { compiler, .. } = &self.project;
        let Some(folder) = self.project.cmake_folder() else {
            return match self.targets.is_empty() && self.config.is_none() {
                true => Ok(None),
                false => Err(Diagnostic::unable(
                    "--target and --config are for CMake build folders",
                )
                .help("name one with -B; a fortmod project takes --program and --profile")),
            };
        };
        let given = [
            ("compiler flags", !self.project.flags.is_empty()),
            ("--compiler", compiler.compiler.is_some()),
            ("--device-flags", !compiler.device_flags.is_empty()),
            ("--target-flags", !compiler.target_flags.is_empty()),
            ("--layout", compiler.layout.is_some()),
            ("--family", compiler.family.is_some()),
            ("--profile", self.project.profile.is_some()),
            ("--exclude", !self.project.exclude.is_empty()),
            ("--program", !self.project.programs.is_empty()),
            (
                "--modules-first",
                !matches!(self.project.modules_first, When::Auto),
            ),
        ];
        match given.iter().find(|(_, is_given)| *is_given) {
            None => CmakeBuild::open(folder, &self.build_options()?).map(Some),
            Some((option, _)) => Err(Diagnostic::unable(format!(
                "{option} would have no effect, as CMake configured {}",
                folder.display()
            ))
            .help("make that choice with CMake, or choose another build folder with -B")),
        }
    }
}

impl ProjectArguments {
    fn cmake_folder(&self) -> Option<PathBuf> {
        let folder = self.build.clone().unwrap_or(self.folder.join("build"));
        let folder = folder.canonicalize().ok()?;
        folder
            .join(fortmod_cmake::cache::FILE_NAME)
            .exists()
            .then_some(folder)
    }

    pub fn new(compiler: CompilerOptions) -> Self {
        let (exclude, programs, flags) = Default::default();
        Self {
            folder: ".".into(),
            build: None,
            profile: None,
            exclude,
            programs,
            modules_first: When::Auto,
            shortcuts: ShortcutOptions::default(),
            compiler,
            flags,
        }
    }

    /// Creates nothing. `jobs` lowers the count of cores that the build is planned for.
    pub fn settings(&self, jobs: Option<NonZeroUsize>) -> Result<Settings> {
        let here = working_folder()?;
        let root = self
            .folder
            .canonicalize()
            .map_err(Diagnostic::io("open the project folder", &self.folder))?;
        if !root.is_dir() {
            return Err(
                Diagnostic::unable(format!("{} is not a folder", root.display()))
                    .help("name the project's folder, and pick a program with --program"),
            );
        }
        let build = paths::real(
            &self
                .build
                .as_ref()
                .map_or(root.join("build"), |path| paths::absolute(&here, path)),
        );
        if build == root {
            return Err(
                Diagnostic::unable("the build folder is the project's own folder")
                    .help("choose another with -B, or leave -B out"),
            );
        }
        if let Some(path) = [&here, &root, &build]
            .into_iter()
            .find(|path| path.to_str().is_none())
        {
            return Err(
                Diagnostic::unable(format!("the path {} is not UTF-8", path.display()))
                    .help("rename the folder"),
            );
        }
        let (compiler, flags) = self.compiler.compiler_and_flags(&self.flags, &here)?;
        let cores = std::thread::available_parallelism()
            .ok()
            .into_iter()
            .chain(jobs)
            .min();
        Ok(Settings {
            root,
            build,
            compiler: to_text(compiler.words())?,
            options: self.compiler.options()?,
            layout: self.compiler.chosen_layout()?,
            flags,
            link_flags: variable_words("LDFLAGS")?,
            link_libraries: variable_words("LDLIBS")?,
            c_compiler: tool("CC", &["cc"])?,
            c_flags: variable_words("CFLAGS")?,
            archiver: tool("AR", &[])?,
            profile: self.profile.clone(),
            exclude: self.exclude.clone(),
            programs: self.programs.clone(),
            modules_first: match self.modules_first {
                When::Auto => ModulesFirst::Auto,
                When::Always => ModulesFirst::Always,
                When::Never => ModulesFirst::Never,
            },
            cores: cores.map_or(1, NonZeroUsize::get),
            shortcuts: self.shortcuts.shortcuts()?,
            fortmod: std::env::current_exe()
                .map_err(Diagnostic::io("find", Path::new("the fortmod program")))?,
            ninja: tool("NINJA", &["ninja", "ninja-build"])?
                .swap_remove(0)
                .into(),
            flags_folder: here,
        })
    }

    /// The project as a build would see it. Writes nothing but generated sources.
    pub fn load(&self) -> std::result::Result<Project, Faults> {
        let settings = self.settings(None)?;
        fortmod_ninja::load_project(&settings)
    }
}

/// The program that a variable names, else the first of `usual` that is installed, else the first.
fn tool(name: &str, usual: &[&str]) -> Result<Vec<String>> {
    let installed = usual
        .iter()
        .find(|program| which::which(program).is_ok())
        .or(usual.first());
    let Some(text) = variable(name).or(installed.map(|program| program.to_string())) else {
        return Ok(Vec::new());
    };
    let mut words = program_words(name, &text)?;
    let first = words
        .first_mut()
        .ok_or_else(|| Diagnostic::unable(format!("{name} names no program")).help("unset it"))?;
    if let Ok(path) = which::which(&first) {
        *first = paths::absolute(&working_folder()?, path)
            .to_string_lossy()
            .into();
    }
    Ok(words)
}

/// Brings build.ninja up to date, and shows the warnings if it changed.
pub fn generate(settings: &Settings) -> std::result::Result<Generated, Faults> {
    let generated = fortmod_ninja::generate(settings)?;
    display::show(generated.new_warnings());
    Ok(generated)
}

pub fn write_manifest(arguments: &ProjectArguments) -> Status {
    if let Some(folder) = arguments.cmake_folder() {
        let message = format!("{} is a build folder of CMake's", folder.display());
        return Err(Diagnostic::unable(message)
            .help("choose another with -B")
            .into());
    }
    generate(&arguments.settings(None)?).map(|_| 0)
}

pub fn regenerate() -> Status {
    generate(&Settings::load(&working_folder()?)?).map(|_| 0)
}

pub fn run(arguments: &Arguments) -> Status {
    let mut command = match arguments.cmake_build()? {
        Some(cmake) => cmake.command(),
        None => {
            let settings = arguments.project.settings(arguments.jobs)?;
            generate(&settings)?;
            fortmod_ninja::command(&settings, arguments.jobs, arguments.explain)
        }
    };
    let status = command.status();
    let status = status.map_err(|cause| cannot_run(command.get_program().as_ref(), cause))?;
    Ok(u8::from(!status.success()))
}
