//! The systems and compilers for which a feature in fpm.toml may have a table of its own.

use fortmod_scanner::Family;
use std::path::Path;

const SYSTEMS: [&str; 7] = [
    "linux", "macos", "windows", "cygwin", "solaris", "freebsd", "openbsd",
];
/// fpm knows a compiler by a part of its name, in a key as on its command line. These are the
/// parts, each with its compiler. The first that is found counts.
const COMPILERS: [(&str, &str); 15] = [
    ("pgf", "pgfortran"),
    ("gfortran", "gfortran"),
    ("f95", "f95"),
    ("caf", "caf"),
    ("ifort", "ifort"),
    ("ifx", "ifx"),
    ("nvfortran", "nvfortran"),
    ("nagfor", "nagfor"),
    ("flang-classic", "flang-classic"),
    ("flang", "flang"),
    ("f18", "f18"),
    ("xlf90", "xlf90"),
    ("ftn", "crayftn"),
    ("lfc", "lfc"),
    ("lfortran", "lfortran"),
];

#[derive(Clone, Copy)]
pub struct Platform {
    pub family: Family,
    compiler: Option<&'static str>,
}

impl Platform {
    pub fn new(family: Family, command: &[String]) -> Self {
        let programs = command
            .iter()
            .filter_map(|word| Path::new(word).file_name());
        // These run any compiler, whatever their names hold.
        let is_wrapper = |name: &str| name.contains("mpif") || name == "ftn";
        let names = programs.filter_map(|name| name.to_str());
        let mut names = names
            .filter(|name| !is_wrapper(name))
            .chain(family.building().fpm_names.iter().copied());
        Self {
            family,
            compiler: names.find_map(compiler_named),
        }
    }

    /// Whether the table with this key applies. None if the key is no condition.
    pub fn matches(self, key: &str) -> Option<bool> {
        if is_everywhere(key) {
            Some(true)
        } else if SYSTEMS.iter().any(|name| name.eq_ignore_ascii_case(key)) {
            Some(key.eq_ignore_ascii_case(std::env::consts::OS))
        } else {
            compiler_named(key).map(|compiler| Some(compiler) == self.compiler)
        }
    }
}

pub fn is_everywhere(key: &str) -> bool {
    key.eq_ignore_ascii_case("all")
}

fn compiler_named(name: &str) -> Option<&'static str> {
    let known = COMPILERS.iter().find(|(part, _)| name.contains(part));
    known.map(|(_, compiler)| *compiler)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_compiler_has_one_table() {
        let keys = [
            "gfortran",
            "caf",
            "ifx",
            "ifort",
            "nvfortran",
            "pgfortran",
            "crayftn",
            "flang-new",
        ];
        for (family, program, expected) in [
            ("gfortran", "/opt/ifx/gfortran-14", "gfortran"),
            ("gfortran", "mpifort", "gfortran"),
            ("gfortran", "ftn", "gfortran"),
            ("gfortran", "caf", "caf"),
            ("ifx", "ifx", "ifx"),
            ("ifx", "mpif90", "ifx"),
            ("nvfortran", "nvfortran", "nvfortran"),
            ("cray", "ftn", "crayftn"),
            ("flang", "amdflang", "flang-new"),
        ] {
            let platform = Platform::new(Family::from_name(family).unwrap(), &[program.into()]);
            let on = keys
                .into_iter()
                .filter(|key| platform.matches(key).unwrap());
            assert_eq!(Vec::from_iter(on), [expected], "{program}");
        }
    }
}
