//! `fortmod exec`: stand-ins on PATH, through which a script's `make` and `cmake` reach fortmod.

use crate::{
    arguments::Arguments,
    scripts::{prefix, write_script},
};
use fortmod_scanner::{
    Diagnostic, Digest, Result,
    environment::{
        STAND_INS, holds_stand_ins, in_lasting_folder, own_path, path_without_stand_ins,
        program_folders,
    },
    quote,
};
use std::{env, ffi::OsString, fs::File, io::Read, path::PathBuf};

/// How each makefile that CMake generates begins.
const CMAKE_HEADER: &[u8] = b"# CMAKE generated file";

/// PATH, with stand-ins before the build tools that are installed. They outlive the command, as a
/// configure script may note their paths.
pub fn path_with_stand_ins() -> Result<OsString> {
    let real = path_without_stand_ins();
    let make = [b"exec ", &prefix("make")?[..], b"\"${0##*/}\" \"$@\"\n"].concat();
    let cmake = [b"exec ", &quote::shell(own_path()?)[..], b" cmake \"$@\"\n"].concat();
    let mut scripts = vec![("make", &make), ("gmake", &make), ("cmake", &cmake)];
    scripts.retain(|(name, _)| which::which_in(name, Some(&real), ".").is_ok());

    let folder = in_lasting_folder(|root| {
        let folder = root.join(format!("{STAND_INS}{:.12}", Digest::of_value(&scripts)));
        for (name, script) in &scripts {
            write_script(&folder.join(name), script)?;
        }
        Ok(folder)
    })?;
    env::join_paths([folder.clone()].into_iter().chain(env::split_paths(&real))).map_err(|_| {
        Diagnostic::unable(format!("PATH cannot hold {}", folder.display()))
            .help("set XDG_DATA_HOME to a folder without `:` in its path")
    })
}

/// Whether this Make runs rules of CMake's that fortmod reaches through its CMake hook.
pub(crate) fn belongs_to_cmake(arguments: &Arguments) -> bool {
    let is_generated = |name: &PathBuf| {
        let mut start = [0; CMAKE_HEADER.len()];
        let read =
            File::open(arguments.folder.join(name)).and_then(|mut it| it.read_exact(&mut start));
        read.is_ok() && start == CMAKE_HEADER
    };
    let is_hooked = || {
        let top =
            (arguments.folder.ancestors()).find(|folder| folder.join("CMakeCache.txt").exists());
        top.is_some_and(|top| top.join("CMakeFiles/fortmod").exists())
    };
    arguments.makefile_names().first().is_some_and(is_generated)
        && (program_folders()
            .iter()
            .any(|folder| holds_stand_ins(folder))
            || is_hooked())
}
