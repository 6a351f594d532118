//! `fortmod cmake`, `fortmod cmake-dir`, and the steps that the CMake files put into a build.

use super::{Status, build, compile, project_arguments::When};
use crate::arguments::{CompilerOptions, ShortcutOptions, variable, working_folder};
use clap::{Args, Subcommand};
use fortmod_cmake::{
    Tree,
    configuration::Configuration,
    directory::Directory,
    front::{self, Action},
    import, install, launch, package, plan,
};
use fortmod_compile::{Caller, Shortcuts};
use fortmod_scanner::{Diagnostic, Result, environment::own_path, paths};
use std::{ffi::OsString, io::Write, os::unix::process::CommandExt, path::PathBuf};

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// All go to CMake
    #[arg(
        value_name = "CMAKE-ARGUMENTS",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<OsString>,
}

#[derive(Args)]
pub struct FolderArguments {
    /// Write the files to PREFIX/share/cmake/Fortmod, where find_package(Fortmod) looks
    #[arg(long)]
    prefix: Option<PathBuf>,
}

/// All but `compile` run at the top of the build tree.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Step {
    /// Write the script that CMake takes for Ninja, and print its path
    NinjaScript { ninja: PathBuf },
    /// Print the CMake code that hooks a directory. Its rules come from the environment
    Directory {
        #[command(flatten)]
        options: CompilerOptions,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// End a configuration, and print what was decided
    Configured {
        /// No target is hooked
        #[arg(long)]
        withdraw: bool,
        #[arg(long, value_enum, default_value_t = When::Auto)]
        modules_first: When,
        #[arg(long)]
        jobs: Option<usize>,
        #[arg(long = "config")]
        configurations: Vec<String>,
        #[command(flatten)]
        shortcuts: ShortcutOptions,
    },
    /// Read what CMake has generated, and put fortmod's rules in
    Import,
    /// Bring the rules of one stage up to date
    Plan {
        stage: usize,
        #[arg(long, default_value = "")]
        config: String,
        #[arg(long)]
        loaded: Option<String>,
    },
    /// Run `fortmod compile` as the plan says
    Compile {
        #[arg(long)]
        first_pass: bool,
        settings: PathBuf,
        compiler: OsString,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Print the CMake code that installs a target's modules, or the variants that installed files lack
    Install {
        #[arg(long)]
        config: String,
        #[arg(long)]
        target: Option<String>,
        installed: Vec<PathBuf>,
    },
}

pub fn run(arguments: &Arguments) -> Status {
    match front::action(&arguments.words, &working_folder()?, &own_path()?)? {
        Action::Done => Ok(0),
        Action::Run(mut cmake) => Err(Diagnostic::io("run", "cmake".as_ref())(cmake.exec()).into()),
        Action::Build(mut cmake, folder) => build::run_build_tool(&mut cmake, folder.as_deref()),
    }
}

pub fn print_folder(arguments: &FolderArguments) -> Status {
    let folder = match &arguments.prefix {
        Some(prefix) => {
            package::write_under_prefix(&paths::absolute(&working_folder()?, prefix), &own_path()?)?
        }
        None => package::write_for_user(&own_path()?)?,
    };
    print(folder.as_os_str().as_encoded_bytes());
    Ok(0)
}

pub fn run_step(step: Step) -> Status {
    // The working folder has no links in its path.
    let tree = &Tree {
        top: working_folder()?,
    };
    match step {
        Step::NinjaScript { ninja } => {
            print(
                fortmod_cmake::write_ninja_script(tree, &ninja, &own_path()?)?
                    .as_os_str()
                    .as_encoded_bytes(),
            );
        }
        Step::Directory { options, command } => {
            let directory = Directory {
                options: options.options()?,
                compiler: command,
                compile_rule: variable("FORTMOD_COMPILE_RULE").unwrap_or_default(),
                preprocess_rule: std::env::var("FORTMOD_PREPROCESS_RULE").ok(),
            };
            print(directory.hook(tree)?);
        }
        Step::Configured { withdraw: true, .. } => Configuration::withdraw(tree)?,
        Step::Configured {
            modules_first,
            jobs,
            configurations,
            shortcuts,
            ..
        } => {
            let mut configuration = Configuration {
                shortcuts: shortcuts.over(Shortcuts::default())?,
                configurations,
                ..Configuration::default()
            };
            print(configuration.choose_passes(tree, modules_first.forced(), jobs));
            print(match configuration.shortcuts.cache()? {
                Some(cache) => format!(
                    "the compile cache is in {}; FORTMOD_CACHE=0 turns it off",
                    cache.root.display()
                ),
                None => "the compile cache is off".into(),
            });
            configuration.save(tree)?;
        }
        Step::Import => import::run(tree, &own_path()?)?,
        Step::Plan {
            stage,
            config,
            loaded,
        } => {
            // From outside the pool, each of the many short parallel steps would have to wake it.
            rayon::scope(|_| plan::run(tree, &config, stage, loaded.as_deref()))?;
        }
        Step::Compile {
            first_pass,
            settings,
            compiler,
            command,
        } => {
            let launch = launch::Launch {
                settings: &settings,
                compiler: &compiler,
                is_first_pass: first_pass,
                words: command,
                run_step: &run_compile_step,
            };
            return Ok(compile::show(&launch.run()?));
        }
        Step::Install {
            config,
            target: Some(target),
            ..
        } => print(install::script(tree, &target, &config)?),
        Step::Install {
            config, installed, ..
        } => print(install::complete(tree, &config, &installed)?),
    }
    Ok(0)
}

fn run_compile_step(step: launch::Step) -> Result<Option<fortmod_compile::Outcome>> {
    let launch = compile::Launch {
        command: step.command,
        compiler_word: Some(step.compiler_word),
        options: step.options,
        shortcuts: step.shortcuts,
        phase: step.phase,
        caller: Caller::BuildFolder,
        must_match_scan: false,
        expected: step.expected,
        explain: false,
    };
    launch.outcome()
}

fn print(text: impl AsRef<[u8]>) {
    drop(std::io::stdout().write_all(&[text.as_ref(), b"\n"].concat()));
}
