//! The process's environment: its variables, and the user's folders that they name.

use crate::{
    Diagnostic, Digest, Result,
    files::{self, Lock},
    paths,
};
use std::{
    env,
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
    process::Command,
};

pub fn variable(name: &str) -> Option<String> {
    as_text(env::var_os(name)?)
}

/// An empty variable counts as not set.
pub fn as_text(value: OsString) -> Option<String> {
    value
        .into_string()
        .ok()
        .filter(|value| !value.trim().is_empty())
}

/// A variable that turns something on or off.
pub fn switch(name: &str) -> Option<bool> {
    variable(name).as_deref().map(is_on)
}

pub fn is_on(value: &str) -> bool {
    !["0", "false", "no", "off"].contains(&value.to_lowercase().as_str())
}

/// The running program.
pub fn own_path() -> Result<PathBuf> {
    env::current_exe().map_err(Diagnostic::io("find", "the fortmod program".as_ref()))
}

pub fn working_folder() -> Result<PathBuf> {
    env::current_dir().map_err(Diagnostic::io("find", "the working folder".as_ref()))
}

/// fortmod's folder in the user's cache, which no other user can enter. None where there can be no
/// such folder. It may be emptied at any time, or be unwritable.
pub fn user_cache_folder() -> Option<PathBuf> {
    let folder = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))?
        .join("fortmod");
    // Checked each time, as the folder may be removed while `fortmod watch` runs.
    if let Err(cause) = files::ensure_private_folder(&folder) {
        tracing::debug!("{} is not used: {cause}", folder.display());
        return None;
    }
    Some(folder)
}

/// Runs `write` on fortmod's folder for the files whose paths build folders keep. The cache, which may
/// be emptied, is only the second choice.
pub fn in_lasting_folder<T>(write: impl Fn(&Path) -> Result<T>) -> Result<T> {
    let data = env::var_os("XDG_DATA_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".local/share")));
    let no_home = || Diagnostic::unable("there is no home folder to keep fortmod's scripts in");
    let in_data = data
        .ok_or_else(no_home)
        .and_then(|data| write(&data.join("fortmod")));
    in_data
        .or_else(|error| write(&user_cache_folder().ok_or(error)?))
        .map_err(|error| error.help("set XDG_DATA_HOME to a folder that you can write in"))
}

/// Starts the name of each folder in which `fortmod exec` keeps stand-ins for build tools.
pub const STAND_INS: &str = "fortmod-exec-";

pub fn holds_stand_ins(folder: &Path) -> bool {
    (folder.file_name()).is_some_and(|name| crate::words::starts_with(name, STAND_INS))
}

/// The folders of PATH.
pub fn program_folders() -> Vec<PathBuf> {
    env::var_os("PATH")
        .iter()
        .flat_map(env::split_paths)
        .collect()
}

/// PATH, on which the build tools are the real ones.
pub fn path_without_stand_ins() -> OsString {
    let real = program_folders()
        .into_iter()
        .filter(|folder| !holds_stand_ins(folder));
    env::join_paths(real).unwrap_or_default()
}

/// A turn for a whole build in `folder`. Builds that `command` starts there in its turn share it.
pub fn turn_for_build(folder: &Path, command: &mut Command, announce: impl FnOnce()) -> Lock {
    const HELD: &str = "FORTMOD_HELD_FOLDERS";
    let (name, held) = (
        Digest::of_value(&paths::real(folder)).to_string(),
        variable(HELD).unwrap_or_default(),
    );
    // The compile step locks module folders, and one may be the build folder. So this file stands for it.
    let path = user_cache_folder().map(|cache| cache.join("turns").join(&name));
    let Some(path) = path.filter(|_| !held.contains(&name)) else {
        return Lock::default();
    };
    command.env(HELD, format!("{held} {name}"));
    if !path.exists() {
        drop(path.parent().map(files::create_folder));
        drop(File::create_new(&path));
    }
    Lock::exclusive_after(&path, announce)
}
