//! `fortmod cmake`: CMake's own command line, with the hook added where it configures.

use crate::{Tree, cache, package};
use fortmod_scanner::{Diagnostic, Result, environment::path_without_stand_ins, words};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

/// With one of these first, CMake does something else than configuring.
const OTHER_MODES: &[&str] = &[
    "--build",
    "--install",
    "--open",
    "-E",
    "--find-package",
    "--system-information",
];
/// The same holds for these anywhere, and for any option that starts with `--help` or `--list-presets`.
const OTHER_OPTIONS: &[&str] = &[
    "-P",
    "-N",
    "--version",
    "-version",
    "/V",
    "-h",
    "-H",
    "-help",
    "-usage",
    "/?",
];
/// What the rules of earlier versions run after `fortmod cmake`.
const OLD_STEPS: &[&str] = &[
    "compile",
    "scan",
    "scan-target",
    "first-pass",
    "prepare",
    "modules",
    "variants",
];

const TOOLCHAIN_VARIABLE: &str = "CMAKE_TOOLCHAIN_FILE";
const TOOLCHAIN_FILE: &str = "FortmodToolchain.cmake";

pub enum Action {
    /// `fortmod cmake package`, with which the CMake files of every version begin.
    Done,
    Run(Command),
    /// With the folder that it builds, if the arguments name one.
    Build(Command, Option<PathBuf>),
}

pub fn action(arguments: &[OsString], here: &Path, program: &Path) -> Result<Action> {
    let first = arguments
        .first()
        .and_then(|word| word.to_str())
        .unwrap_or_default();
    let is_step = !here.join(first).join("CMakeLists.txt").exists()
        && !here.join(first).join(cache::FILE_NAME).exists();
    if is_step && arguments.len() == 1 && first == "package" {
        return package::write_into_build(&Tree::at(here)?, program).map(|_| Action::Done);
    } else if is_step
        && OLD_STEPS.contains(&first)
        && let Some(top) = here
            .ancestors()
            .find(|folder| folder.join(cache::FILE_NAME).exists())
    {
        return Err(Tree::at(top)?.outdated());
    }
    let real_path = path_without_stand_ins();
    let found = which::which_in("cmake", Some(&real_path), here).map_err(|_| {
        Diagnostic::unable("`cmake` was not found, or is not executable")
            .help("install CMake 3.25 or later, and put it on PATH")
    })?;
    let mut cmake = Command::new(found);
    cmake.args(arguments);
    let asks = |word: &OsString| {
        OTHER_OPTIONS.iter().any(|option| word == option)
            || ["--help", "--list-presets"]
                .iter()
                .any(|start| words::starts_with(word, start))
    };
    if first == "--build" {
        let folder = arguments
            .get(1)
            .filter(|word| !words::starts_with(word, "-"));
        return Ok(Action::Build(cmake, folder.map(|folder| here.join(folder))));
    } else if first == "--workflow" {
        // It takes no cache entries.
        hook_through_environment(&mut cmake, program)?;
    } else if !(arguments.is_empty() || OTHER_MODES.contains(&first) || arguments.iter().any(asks))
    {
        cmake
            .arg("-C")
            .arg(package::write_for_user(program)?.join("FortmodTopLevel.cmake"));
        // CMake records the tools that it finds, and none may be a stand-in of `fortmod exec`.
        cmake.env("PATH", real_path);
        if std::env::var_os(TOOLCHAIN_VARIABLE)
            .is_some_and(|file| Path::new(&file).ends_with(TOOLCHAIN_FILE))
        {
            cmake.env_remove(TOOLCHAIN_VARIABLE);
        }
    }
    Ok(Action::Run(cmake))
}

/// Reaches each CMake under `command`, also one that is started by its path, as ExternalProject's is.
/// A toolchain file of the user's goes first.
pub fn hook_through_environment(command: &mut Command, program: &Path) -> Result<()> {
    if std::env::var_os(TOOLCHAIN_VARIABLE).is_none() {
        command.env(
            TOOLCHAIN_VARIABLE,
            package::write_to_last(program)?.join(TOOLCHAIN_FILE),
        );
    }
    Ok(())
}
