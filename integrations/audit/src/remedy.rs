//! The one command that turns fortmod on in a build folder.

use fortmod_cmake::cache::Cache;
use fortmod_probe::call::Call;
use fortmod_scanner::words::shell_words;
use serde_json::Value;
use std::{fs, path::Path};

/// None for a build of neither CMake nor Meson, and for a Meson build that has the launcher.
pub fn command(folder: &Path) -> Option<String> {
    cmake(folder).or_else(|| meson(folder))
}

fn cmake(folder: &Path) -> Option<String> {
    let cache = Cache::read(folder).ok()?;
    let entry = |name| cache.entry(name);
    // The user's own file must not be displaced.
    let variable =
        match entry("CMAKE_PROJECT_INCLUDE").filter(|file| !file.ends_with("/FortmodAll.cmake")) {
            Some(_) => format!("-DCMAKE_PROJECT_{}_INCLUDE", entry("CMAKE_PROJECT_NAME")?),
            None => "-DCMAKE_PROJECT_INCLUDE".into(),
        };
    let words = [
        entry("CMAKE_COMMAND").unwrap_or("cmake"),
        folder.to_str()?,
        &variable,
    ];
    Some(format!(
        "{}=\"$(fortmod cmake-dir)/FortmodAll.cmake\"",
        shell_words(&words)
    ))
}

/// Meson takes a new compiler only when it starts afresh. It keeps the options.
fn meson(folder: &Path) -> Option<String> {
    let read = |name| {
        serde_json::from_slice::<Value>(&fs::read(folder.join("meson-info").join(name)).ok()?).ok()
    };
    let (info, compilers) = (read("meson-info.json")?, read("intro-compilers.json")?);
    let compiler = compilers["host"]["fortran"]["exelist"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str);

    let compiler = Vec::from_iter(compiler);
    if Call::split(&compiler)?.fortmod_words().is_some() {
        return None;
    }
    let launched = [&["fortmod", "--"], &compiler[..]].concat();
    let setup = [
        "meson",
        "setup",
        "--wipe",
        folder.to_str()?,
        info["directories"]["source"].as_str()?,
    ];
    Some(format!(
        "FC={} {}",
        shell_words(&[shell_words(&launched)]),
        shell_words(&setup)
    ))
}
