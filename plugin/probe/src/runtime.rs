//! The libraries that the Fortran compiler would link, for a link that another driver does.

use crate::{Compiler, process::ask_successfully};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Result, paths,
    toolchain::family::Driver,
    words::{split_gnu_words, to_text},
};
use std::{
    env::consts::DLL_SUFFIX,
    path::{Path, PathBuf},
};

/// Every C compiler links these, and knows best which of their forms a program needs.
const OF_THE_C_COMPILER: &[&str] = &["c", "gcc", "gcc_s", "gcc_eh", "System"];
/// Stands for the objects of the link.
const MARK: &str = "fortmod-objects";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Library {
    /// As after `-l`. No `-L` folder has it, so it is left to the linker's own search.
    Named(String),
    Framework(String),
    /// An archive, a shared library or an object, by its absolute path.
    File(PathBuf),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Runtime {
    /// In link order.
    pub libraries: Vec<Library>,
    /// Where the program is to look for shared libraries when it starts.
    pub run_paths: Vec<String>,
}

/// Reads the link that the compiler would run with `args`. That covers the libraries named there,
/// those of OpenMP and the like, those that a wrapper such as mpif90 adds, and Fortran's own.
pub fn ask(compiler: &Compiler, args: &CompilerArgs) -> Result<Runtime> {
    let cannot_tell = || {
        Diagnostic::unable(format!(
            "`{compiler}` does not say which libraries its programs need"
        ))
    };
    if args.family.conventions().driver == Driver::Opaque {
        return Err(cannot_tell());
    }
    let words = [
        vec!["-###".into(), format!("-l{MARK}").into()],
        args.words(),
    ]
    .concat();
    let (_, listing) =
        ask_successfully(&compiler.with_arguments(&words), &args.working_folder, None)?;
    let listing = String::from_utf8_lossy(&listing);
    let mut jobs = listing.lines().filter(|line| line.starts_with(' '));
    let link = jobs
        .rfind(|line| line.contains(MARK))
        .ok_or_else(cannot_tell)?;
    Ok(read_link(&to_text(split_gnu_words(link))?, args))
}

fn read_link(words: &[String], args: &CompilerArgs) -> Runtime {
    let absolute = |path: &str| paths::absolute(&args.working_folder, path);
    let mut runtime = Runtime::default();
    let mut folders = Vec::new();
    // A `-L` counts for the names before it too, so they are looked up last.
    let mut wanted = Vec::new();
    let mut only_archives = false;
    let mut words = words.iter().map(String::as_str).skip(1);
    let is_users = |word| args.values("").any(|input| input == word);
    while let Some(word) = words.next() {
        let mut value = |joined: &str| match joined {
            "" => words.next().unwrap_or_default().to_owned(),
            joined => joined.to_owned(),
        };
        if let Some(folder) = word.strip_prefix("-L") {
            folders.push(absolute(&value(folder)));
        } else if let Some(name) = word.strip_prefix("-l").filter(|_| word != "-lto_library") {
            wanted.push((Library::Named(value(name)), only_archives));
        } else if word == "-rpath" || word.starts_with("-rpath=") {
            runtime
                .run_paths
                .push(value(word.get(7..).unwrap_or_default()));
        } else if word == "-framework" {
            wanted.push((Library::Framework(value("")), false));
        } else if ["-plugin", "-dynamic-linker", "-lto_library", "-o"].contains(&word) {
            value("");
        } else if ["-Bstatic", "-static", "-Bdynamic"].contains(&word) {
            only_archives = word != "-Bdynamic";
        } else if !word.starts_with('-')
            && (is_users(word) || word.ends_with(".a") || word.ends_with(DLL_SUFFIX))
        {
            wanted.push((Library::File(absolute(word)), false));
        }
    }
    for (library, only_archives) in wanted {
        let library = match &library {
            Library::Named(name) if name == MARK || OF_THE_C_COMPILER.contains(&&**name) => {
                continue;
            }
            Library::Named(name) => {
                find(name, only_archives, &folders).map_or(library, Library::File)
            }
            _ => library,
        };
        // An archive serves only what comes before it, so the last mention counts.
        runtime.libraries.retain(|other| *other != library);
        runtime.libraries.push(library);
    }
    runtime
}

fn find(name: &str, only_archives: bool, folders: &[PathBuf]) -> Option<PathBuf> {
    let files = match name.strip_prefix(':') {
        Some(file) => vec![file.to_owned()],
        None if only_archives => vec![format!("lib{name}.a")],
        None => vec![format!("lib{name}{DLL_SUFFIX}"), format!("lib{name}.a")],
    };
    folders
        .iter()
        .flat_map(|folder| files.iter().map(|file| folder.join(file)))
        .find(|path| Path::is_file(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use fortmod_scanner::Family;

    fn files(compiler: &str, family: Family, flags: &str) -> Vec<String> {
        let folder = Path::new("/");
        let args = CompilerArgs::parse(family, &split_gnu_words(flags), folder).unwrap();
        let runtime = ask(&Compiler::locate(&[compiler], folder).unwrap(), &args).unwrap();
        let name = |library| match library {
            Library::File(path) => path.file_name().unwrap().to_str().unwrap().to_owned(),
            Library::Named(name) | Library::Framework(name) => name,
        };
        let names = runtime.libraries.into_iter().map(name);
        names.chain(runtime.run_paths).collect()
    }

    #[test]
    fn the_runtime_follows_the_flags() {
        let has = |files: &[String], file: &str| files.iter().any(|own| own == file);
        let plain = files("gfortran", Family::Gfortran, "");
        assert!(
            has(&plain, "libgfortran.so") && !has(&plain, "libgomp.so"),
            "{plain:?}"
        );
        assert!(
            !plain
                .iter()
                .any(|file| file.contains("gcc") || file.contains("lto")),
            "{plain:?}"
        );

        let flags = "-fopenmp -static-libgfortran -lnowhere -Wl,-rpath,/opt/x";
        let more = files("gfortran", Family::Gfortran, flags);
        assert_eq!(more[..2], ["nowhere", "libgfortran.a"]);
        assert!(has(&more, "libgomp.so") && has(&more, "/opt/x"), "{more:?}");

        let flang = files("flang-22", Family::Flang, "-fopenmp");
        assert!(
            has(&flang, "libflang_rt.runtime.a") && has(&flang, "libomp.so"),
            "{flang:?}"
        );
    }
}
