//! The folder of CMake files. They travel inside the binary, however it was installed.

use crate::tree::Tree;
use fortmod_scanner::{Diagnostic, Digest, Result, environment, files, quote};
use std::path::{Path, PathBuf};

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../package/", $name)))),*] };
}

const FILES: [(&str, &str); 9] = embedded![
    "FortmodAll.cmake",
    "FortmodConfig.cmake",
    "FortmodConfigVersion.cmake",
    "FortmodEnable.cmake",
    "FortmodGenerator.cmake",
    "FortmodInstall.cmake",
    "FortmodTargets.cmake",
    "FortmodToolchain.cmake",
    "FortmodTopLevel.cmake"
];

fn write(folder: PathBuf, binary: &Path) -> Result<PathBuf> {
    for (name, text) in FILES {
        files::write_if_changed(&folder.join(name), text.as_bytes())?;
    }
    let program = [
        b"set(Fortmod_EXECUTABLE ",
        &quote::cmake(binary)[..],
        b")\n",
    ]
    .concat();
    files::write_if_changed(&folder.join("FortmodProgram.cmake"), &program).map(|_| folder)
}

/// Writes the files into the user's cache folder, under a name that outlasts an upgrade. CMake needs
/// them only until it has configured once, so without such a folder a temporary one serves.
pub fn write_for_user(binary: &Path) -> Result<PathBuf> {
    let name = Digest::of_json(&binary).unwrap_or_else(|_| Digest::of_value(binary));
    let cached =
        environment::user_cache_folder().map(|cache| cache.join("cmake").join(name.to_string()));
    match cached.map(|folder| write(folder, binary)) {
        Some(Ok(folder)) => Ok(folder),
        _ => write(files::scratch_folder()?.keep(), binary),
    }
}

/// For the toolchain file, which CMake reads again each time that it configures.
pub fn write_to_last(binary: &Path) -> Result<PathBuf> {
    let name = format!(
        "cmake/{:.12}",
        Digest::of(binary.as_os_str().as_encoded_bytes())
    );
    environment::in_lasting_folder(|root| {
        files::create_folder(root)?;
        let folder = root.join("cmake");
        files::ensure_private_folder(&folder).map_err(Diagnostic::io("create", &folder))?;
        write(root.join(&name), binary)
    })
}

/// Writes the files where `find_package(Fortmod)` looks under this prefix.
pub fn write_under_prefix(prefix: &Path, binary: &Path) -> Result<PathBuf> {
    write(prefix.join("share/cmake/Fortmod"), binary)
}

pub fn write_into_build(tree: &Tree, binary: &Path) -> Result<PathBuf> {
    write(tree.state("package"), binary)
}
