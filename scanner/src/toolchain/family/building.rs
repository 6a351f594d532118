//! The flags by which a project's description is passed to each family.

use super::Family;
use crate::toolchain::dialect::Switch;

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
}

const GENERIC: Building = Building {
    debug: &["-g"],
    release: &["-O3"],
    single_image: None,
    implicit_typing: [None; 2],
    implicit_external: [None; 2],
    foreign_main: None,
    fpm_names: &[],
};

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
                ..GENERIC
            },
            "flang" => &Building {
                implicit_typing: [Some("-fimplicit-none"), None],
                fpm_names: &["flang", "flang-new", "amdflang"],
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
