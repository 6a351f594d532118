//! The folder of CMake files. They travel inside the binary, however it was installed.

use fortmod_scanner::Digest;
use fortmod_scanner::{Diagnostic, Result, files};
use std::{
    env,
    path::{Path, PathBuf},
};

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../package/", $name)))),*] };
}

const FILES: [(&str, &str); 6] = embedded![
    "FortmodAll.cmake",
    "FortmodConfig.cmake",
    "FortmodConfigVersion.cmake",
    "FortmodEnable.cmake",
    "FortmodInstall.cmake",
    "FortmodTargets.cmake"
];

/// Writes the files for this binary into the user's cache folder, and returns their folder.
/// Its name outlasts an upgrade, as build folders remember it.
pub fn write(binary: &Path) -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .ok_or_else(|| {
            Diagnostic::unable("there is no cache folder for the CMake files")
                .help("set XDG_CACHE_HOME or HOME")
        })?;
    let folder = cache
        .join("fortmod/cmake")
        .join(Digest::of_json(&binary)?.to_string());
    for (name, text) in FILES {
        let text = text
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
            .replace(
                "@EXECUTABLE@",
                &escape(&fortmod_scanner::paths::text(binary)),
            );
        files::write_if_changed(&folder.join(name), text.as_bytes())
            .map_err(|error| error.help("set XDG_CACHE_HOME to a folder that you can write"))?;
    }
    Ok(folder)
}

/// Text for the inside of a quoted CMake argument.
pub(super) fn escape(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('$', "\\$")
}
