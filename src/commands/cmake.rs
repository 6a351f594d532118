//! `fortmod cmake-dir`, and the commands that the CMake files put into a build.

use super::{Status, compile};
use crate::arguments::{CompilerOptions, ShortcutOptions, variable, working_folder};
use clap::{Args, Subcommand};
use fortmod_cmake::{HookedCommand, Tree, install, launch, make, ninja, package, prepare, rules};
use fortmod_compile::{Caller, Shortcuts};
use fortmod_scanner::{Diagnostic, Result, paths};
use std::{
    ffi::OsString,
    io::Write,
    path::{Path, PathBuf},
};

#[derive(Args)]
pub struct FolderArguments {
    /// Write the files to PREFIX/share/cmake/Fortmod, where find_package(Fortmod) looks
    #[arg(long)]
    prefix: Option<PathBuf>,
}

/// All but `compile` run at the top of the build tree.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Copy the CMake files into the build folder
    Package,
    /// Print the CMake code that hooks a directory. Its rules come from the environment
    Rules {
        #[command(flatten)]
        options: CompilerOptions,
        #[arg(long)]
        ninja: bool,
        #[arg(long)]
        object_ending: Option<String>,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// End a configuration, and store these shortcuts
    Configured(ShortcutOptions),
    /// Print the number of usable cores
    Cores,
    /// Finish what CMake generated
    Prepare {
        /// The build tool does not know of its outputs
        #[arg(long)]
        undeclared: bool,
    },
    /// Remove what was built with the hook
    Withdraw,
    /// Scan one source, for Ninja
    Scan {
        options: PathBuf,
        source: PathBuf,
        stub: PathBuf,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Scan the sources of one target, for Make
    ScanTarget {
        #[arg(long)]
        state: PathBuf,
    },
    /// Write the module files of one object, for Make
    FirstPass { object: PathBuf },
    /// Run `fortmod compile` on the real source
    Compile {
        options: PathBuf,
        compiler: PathBuf,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Print the CMake code that installs a target's modules
    Modules {
        target: String,
        #[arg(long, default_value = "")]
        config: String,
    },
    /// Print the CMake code that installs the variants that these installed files lack
    Variants { installed: Vec<PathBuf> },
}

pub fn print_folder(arguments: &FolderArguments) -> Status {
    let folder = match &arguments.prefix {
        Some(prefix) => {
            package::write_under_prefix(&paths::absolute(&working_folder()?, prefix), &binary()?)?
        }
        None => package::write_for_user(&binary()?)?,
    };
    print(folder.as_os_str().as_encoded_bytes());
    Ok(0)
}

pub fn run(command: Command) -> Status {
    // The working folder has no links in its path.
    let tree = Tree {
        top: working_folder()?,
    };
    match command {
        Command::Package => drop(package::write_into_build(&tree, &binary()?)?),
        Command::Rules {
            options,
            ninja,
            object_ending,
            command,
        } => {
            let directory = rules::Directory {
                options: options.options()?,
                compiler: command,
                compile_rule: variable("FORTMOD_COMPILE_RULE").unwrap_or_default(),
                preprocess_rule: ninja
                    .then(|| variable("FORTMOD_PREPROCESS_RULE").unwrap_or_default()),
                object_ending,
            };
            print(rules::hook(&tree, directory, &binary()?)?);
        }
        Command::Configured(options) => {
            tree.save_shortcuts(&options.over(Shortcuts::default())?)?;
            prepare::end_configuration(&tree)?;
        }
        Command::Cores => print(
            std::thread::available_parallelism()
                .map_or(1, usize::from)
                .to_string(),
        ),
        Command::Prepare { undeclared } => prepare::prepare(&tree, &binary()?, !undeclared)?,
        Command::Withdraw => prepare::withdraw(&tree)?,
        Command::Scan {
            options,
            source,
            stub,
            command,
        } => ninja::scan(&tree, &options, &source, &stub, &command)?,
        Command::ScanTarget { state } => make::scan(&tree, &state, &binary()?)?,
        Command::Compile {
            options,
            compiler,
            command,
        } => {
            let command = HookedCommand {
                settings: options,
                compiler,
                folder: tree.top,
                words: command,
            };
            return Ok(compile::show(&launch::run(command, &run_step)?));
        }
        Command::FirstPass { object } => {
            return Ok(compile::show(&launch::first_pass(
                &tree, &object, &run_step,
            )?));
        }
        Command::Modules { target, config } => print(install::script(&tree, &target, &config)?),
        Command::Variants { installed } => print(install::complete(&tree, &installed)?),
    }
    Ok(0)
}

fn run_step(step: launch::Step) -> Result<Option<fortmod_compile::Outcome>> {
    let launch = compile::Launch {
        command: step.command,
        compiler_word: Some(step.compiler_word),
        options: step.options,
        shortcuts: step.shortcuts,
        phase: step.phase,
        caller: Caller::BuildFolder,
        explain: false,
    };
    launch.outcome()
}

fn binary() -> Result<PathBuf> {
    std::env::current_exe().map_err(Diagnostic::io("find", Path::new("fortmod's own file")))
}

fn print(text: impl AsRef<[u8]>) {
    drop(std::io::stdout().write_all(&[text.as_ref(), b"\n"].concat()));
}
