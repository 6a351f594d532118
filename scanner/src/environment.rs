//! Reads settings from environment variables.

use crate::{Diagnostic, Result, files};
use std::{env, path::PathBuf};

/// An empty variable counts as not set.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// A variable that turns something on or off.
pub fn switch(name: &str) -> Option<bool> {
    variable(name)
        .map(|value| !["0", "false", "no", "off"].contains(&value.to_lowercase().as_str()))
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
