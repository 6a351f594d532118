//! The flags by which a project's description is passed to each family.

use super::Family;
use crate::toolchain::dialect::Switch;
use std::path::{Path, PathBuf};

pub struct Building {
    /// For `--profile debug` and `--profile release`, where the project has no such profile.
    pub debug: &'static [&'static str],
    pub release: &'static [&'static str],
    /// Lets a program with coarrays run as one image, where the compiler does not by default.
    pub single_image: Option<&'static str>,
    /// The flags that forbid and that allow implicit typing.
    pub implicit_typing: [Option<&'static str>; 2],
    /// The flags that forbid and that allow calls without an interface.
    pub implicit_external: [Option<&'static str>; 2],
    /// Keeps the link from adding a `main`, as one written in C needs.
    pub foreign_main: Option<&'static str>,
    /// What the keys of a feature in fpm.toml call it.
    pub fpm_names: &'static [&'static str],
    pub own_archiver: Option<OwnArchiver>,
}

/// An archiver that comes with the compiler. Unlike the system's `ar`, it is sure to index the
/// objects of link-time optimisation.
pub struct OwnArchiver {
    /// Where it may lie, given one of `Toolchain::programs` with its links resolved.
    pub candidates: fn(&Path) -> Option<Vec<PathBuf>>,
    /// The start of a flag without which `ar` is the safer choice.
    pub only_with: Option<&'static str>,
}

const GENERIC: Building = Building {
    debug: &["-g"],
    release: &["-O3"],
    single_image: None,
    implicit_typing: [None; 2],
    implicit_external: [None; 2],
    foreign_main: None,
    fpm_names: &[],
    own_archiver: None,
};

/// A wrapper can have any name and place, but the front end is PREFIX/libexec/gcc/TRIPLE/VERSION/f951.
fn gcc_archivers(program: &Path) -> Option<Vec<PathBuf>> {
    // Apple's `ar` takes no plugin, and GCC needs none there.
    if cfg!(target_os = "macos") || !program.ends_with("f951") {
        return None;
    }
    let folder_name = |up| program.ancestors().nth(up)?.file_name()?.to_str();
    let (major, triple) = (folder_name(1)?.split('.').next()?, folder_name(2)?);
    let bin = program.ancestors().nth(5)?.join("bin");
    let names = [
        format!("{triple}-gcc-ar-{major}"),
        format!("gcc-ar-{major}"),
        format!("{triple}-gcc-ar"),
        "gcc-ar".into(),
    ];
    Some(names.map(|name| bin.join(name)).into())
}

/// Beside an MPI wrapper may lie the `llvm-ar` of another version.
fn flang_archivers(program: &Path) -> Option<Vec<PathBuf>> {
    let is_flang = program.file_name()?.to_str()?.contains("flang");
    is_flang.then(|| vec![program.with_file_name("llvm-ar")])
}

impl Family {
    pub fn building(self) -> &'static Building {
        match self.name() {
            "gfortran" => &Building {
                debug: &["-g", "-fcheck=bounds", "-fbacktrace"],
                release: &["-O3", "-funroll-loops"],
                single_image: Some("-fcoarray=single"),
                implicit_typing: [Some("-fimplicit-none"), None],
                implicit_external: [Some("-Werror=implicit-interface"), None],
                fpm_names: &["gfortran"],
                // gcc-ar is installed even where it cannot work, as in a GCC without the LTO plugin.
                own_archiver: Some(OwnArchiver {
                    candidates: gcc_archivers,
                    only_with: Some("-flto"),
                }),
                ..GENERIC
            },
            "flang" => &Building {
                implicit_typing: [Some("-fimplicit-none"), None],
                fpm_names: &["flang", "flang-new", "amdflang"],
                own_archiver: Some(OwnArchiver {
                    candidates: flang_archivers,
                    only_with: None,
                }),
                ..GENERIC
            },
            "lfortran" => &Building {
                debug: &[],
                release: &["--fast"],
                implicit_typing: [None, Some("--implicit-typing")],
                implicit_external: [None, Some("--implicit-interface")],
                fpm_names: &["lfortran"],
                ..GENERIC
            },
            "nvfortran" => &Building {
                debug: &["-g", "-Mbounds", "-traceback"],
                foreign_main: Some("-Mnomain"),
                fpm_names: &["nvfortran", "pgfortran"],
                ..GENERIC
            },
            "ifx" => &Building {
                debug: &["-O0", "-g", "-check", "bounds", "-traceback"],
                foreign_main: Some("-nofor-main"),
                fpm_names: &["ifx", "ifort"],
                own_archiver: Some(OwnArchiver {
                    candidates: |program| Some(vec![program.with_file_name("compiler/llvm-ar")]),
                    only_with: None,
                }),
                ..GENERIC
            },
            "cray" => &Building {
                fpm_names: &["ftn"],
                ..GENERIC
            },
            _ => &GENERIC,
        }
    }

    /// The first flag that has this effect on how source text is read.
    pub fn flag_for(self, wanted: Switch) -> Option<&'static str> {
        let mut switches = self.conventions().dialect.switches.iter();
        switches
            .find(|(_, switch)| *switch == wanted)
            .map(|(flag, _)| *flag)
    }
}
