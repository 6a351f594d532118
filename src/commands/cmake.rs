//! `fortmod cmake-dir`, and the commands that the CMake files put into a build.

use super::{Status, compile};
use crate::arguments::{CompilerOptions, working_folder};
use clap::Subcommand;
use fortmod_cmake::{Tree, install, launch::Launch, load_options, make, ninja, package, prepare};
use fortmod_compile::{Caller, Phase, Shortcuts};
use fortmod_probe::Invocation;
use fortmod_scanner::{Diagnostic, Result};
use std::{
    ffi::OsString,
    io::Write,
    path::{Path, PathBuf},
};

/// All but `compile` run at the top of the build tree.
#[derive(Subcommand)]
pub enum Command {
    /// Store these options, and print the name of their file
    Options(CompilerOptions),
    /// Fail unless fortmod can work with this compiler
    Check {
        options: PathBuf,
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Finish what CMake generated
    Prepare,
    /// Scan one source, for Ninja
    Scan {
        options: PathBuf,
        source: PathBuf,
        stub: PathBuf,
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Scan the sources of one target, for Make
    ScanTarget { target: String },
    /// Run `fortmod compile` on the real source
    Compile {
        options: PathBuf,
        compiler: String,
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

pub fn print_folder() -> Status {
    print(package::write(&binary()?)?.display());
    Ok(0)
}

pub fn run(command: Command) -> Status {
    let folder = working_folder()?;
    let tree = Tree::at(&folder)?;
    match command {
        Command::Options(options) => print(tree.save_options(&options.options()?)?),
        Command::Check { options, command } => {
            let options = load_options(&options)?;
            Invocation::read(&command, &folder, options.family)?;
        }
        Command::Prepare => prepare::prepare(&tree, &binary()?)?,
        Command::Scan {
            options,
            source,
            stub,
            command,
        } => ninja::scan(&tree, load_options(&options)?, &source, &stub, command)?,
        Command::ScanTarget { target } => make::scan(&tree, &target)?,
        Command::Compile {
            options,
            compiler,
            command,
        } => return launch(&options, &compiler, command, &folder),
        Command::Modules { target, config } => print(install::script(&tree, &target, &config)?),
        Command::Variants { installed } => print(install::complete(&tree, &installed)?),
    }
    Ok(0)
}

fn launch(options: &Path, compiler: &str, command: Vec<OsString>, folder: &Path) -> Status {
    let tree = Tree::around(options)?;
    let launch = Launch::new(&tree, folder, command)?;
    let finished = compile::Launch {
        command: &launch.command,
        compiler_word: Some(compiler.as_ref()),
        options: load_options(options)?,
        shortcuts: Shortcuts::default().overruled_by_environment(folder),
        phase: Phase::Whole,
        caller: Caller::BuildFolder,
        explain: false,
    }
    .run();
    let status = match finished {
        Ok(Some(finished)) => Ok(finished.status),
        Ok(None) => Err(compile::become_command(&launch.command)),
        Err(error) => Err(error),
    };
    launch.finish(matches!(status, Ok(0)))?;
    Ok(status?)
}

fn binary() -> Result<PathBuf> {
    std::env::current_exe().map_err(Diagnostic::io("find", Path::new("fortmod's own file")))
}

fn print(text: impl std::fmt::Display) {
    drop(writeln!(std::io::stdout(), "{text}"));
}
