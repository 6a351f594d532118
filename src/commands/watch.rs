//! `fortmod watch`

use super::{Status, build, project_arguments::ProjectArguments};
use crate::arguments::launcher_options;
use clap::Args;
use fortmod_make::arguments::default_makefile;
use fortmod_project::{config, settings::Settings};
use fortmod_scanner::Diagnostic;
use fortmod_watch::{self, AfterBuild, Build, make::MakeBuild, project::ProjectBuild};
use std::{path::Path, time::Duration};

#[derive(Args)]
#[group(id = "watch")]
pub struct Arguments {
    /// A shell command to run after each good build. The next change stops it
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,
    /// Run the tests after each good build, or only those with this name
    #[arg(long = "test", value_name = "NAME", num_args = 0..=1, require_equals = true, conflicts_with_all = ["run", "make"])]
    tests: Option<Vec<String>>,
    /// Look at the files this often, for file systems that send no events, such as NFS and Lustre
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "1", value_parser = interval)]
    poll: Option<Duration>,
    /// Follow the Makefile, and give it the words after `--` [default: where DIR has one, and no other build]
    #[arg(long)]
    make: bool,
    #[command(flatten)]
    build: build::Arguments,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.01..=3600.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds from 0.01 to 3600")
}

pub fn run(arguments: &Arguments) -> Status {
    let options = &arguments.build;
    let mut after_build = arguments.run.as_deref().map(AfterBuild::shell);
    let build: Box<dyn Build> = if let Some(names) = &arguments.tests {
        let settings = Settings {
            tests: true,
            ..options.settings()?
        };
        after_build = Some(AfterBuild {
            name: "the tests".into(),
            command: fortmod_ninja::testing::command(&settings, names),
        });
        Box::new(ProjectBuild::new(settings, options.build_options()?, show))
    } else if arguments.make || has_only_a_makefile(&options.project) {
        Box::new(make_build(options)?)
    } else if let Some(cmake) = options.cmake_build()? {
        Box::new(cmake)
    } else {
        let settings = options.project.settings(options.jobs)?;
        Box::new(ProjectBuild::new(settings, options.build_options()?, show))
    };
    Err(fortmod_watch::run(build, after_build, arguments.poll, show))
}

fn named_folder(project: &ProjectArguments) -> &Path {
    project.folders.project.as_deref().unwrap_or(".".as_ref())
}

fn has_only_a_makefile(project: &ProjectArguments) -> bool {
    let other_builds = [
        "fortmod.toml",
        "fpm.toml",
        "build/build.ninja",
        "build/CMakeCache.txt",
        "CMakeCache.txt",
    ];
    let folder = named_folder(project);
    default_makefile(folder).is_some()
        && project.flags.is_empty()
        && project.folders.build.is_none()
        && project.own_build_option().is_none()
        && folder
            .canonicalize()
            .is_ok_and(|folder| config::file_above(&folder).is_none())
        && !other_builds.iter().any(|name| folder.join(name).exists())
}

fn make_build(arguments: &build::Arguments) -> fortmod_scanner::Result<MakeBuild> {
    let project = &arguments.project;
    let for_cmake = arguments.config.as_ref().map(|_| "--config").or(project
        .folders
        .build
        .as_ref()
        .map(|_| "-B"));
    if let Some(option) = project.own_build_option().or(for_cmake) {
        return Err(
            Diagnostic::unable(format!("{option} would have no effect on a Makefile"))
                .help("set one of its variables after `--`, as in `-- FC=flang`"),
        );
    }
    let folder = named_folder(project);
    let root = folder
        .canonicalize()
        .map_err(Diagnostic::io("open the project folder", folder))?;
    Ok(MakeBuild::new(
        root,
        &project.flags,
        arguments.build_options()?,
        launcher_options,
    ))
}

fn show(diagnostics: &[Diagnostic]) {
    crate::display::show(diagnostics);
}
