//! Outside libraries by name: what pkg-config, or MPI's compiler wrappers, say that they need.

use crate::settings::Settings;
use fortmod_probe::process;
use fortmod_scanner::{Diagnostic, Result, paths};
use std::{
    collections::{BTreeSet, HashMap},
    env::consts::DLL_SUFFIX,
    path::{Path, PathBuf},
    process::{Command, Output},
};

/// pkg-config's names for these differ between systems. The first that it knows is taken.
const OTHER_NAMES: &[(&str, &[&str])] = &[
    (
        "blas",
        &["mkl-dynamic-lp64-tbb", "openblas", "blas", "flexiblas"],
    ),
    (
        "hdf5",
        &[
            "hdf5_hl_fortran",
            "hdf5-hl-fortran",
            "hdf5_fortran",
            "hdf5-fortran",
            "hdf5",
            "hdf5-serial",
        ],
    ),
    ("lapack", &["lapack", "openblas", "flexiblas"]),
];
/// What follows the name of HDF5's C library in those that Debian's hdf5.pc leaves out.
const HDF5_PARTS: [&str; 4] = ["_hl_fortran", "hl_fortran", "_fortran", "_hl"];

#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub fortran: Vec<String>,
    pub c: Vec<String>,
    pub link: Vec<String>,
    /// Further link flags for code with C++ in it.
    pub cxx_link: Vec<String>,
}

impl Flags {
    pub fn extend(&mut self, other: &Self) {
        self.fortran.extend_from_slice(&other.fortran);
        self.c.extend_from_slice(&other.c);
        self.link.extend_from_slice(&other.link);
        self.cxx_link.extend_from_slice(&other.cxx_link);
    }
}

pub struct Packages<'a> {
    settings: &'a Settings,
    known: HashMap<String, Flags>,
    /// The folders of the `.pc` files that were read, and those files.
    pub read: BTreeSet<PathBuf>,
}

impl<'a> Packages<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            known: HashMap::new(),
            read: BTreeSet::new(),
        }
    }

    /// `name` may end in a version, as in `netcdf-fortran >= 4.5`.
    pub fn find(&mut self, name: &str) -> Result<&Flags> {
        if !self.known.contains_key(name) {
            let flags = match name {
                "mpi" => self.mpi()?,
                "netcdf" => self.ask(&["netcdf-fortran", "netcdf"])?,
                _ => {
                    let others = OTHER_NAMES.iter().filter(|(usual, _)| *usual == name);
                    let mut others = others.flat_map(|(_, others)| others.iter().copied());
                    let found = others.find(|other| self.pkg_config("--exists", &[other]).is_ok());
                    self.ask(&[found.unwrap_or(name)])?
                }
            };
            tracing::debug!(name, ?flags, "found a package");
            self.known.insert(name.into(), flags);
        }
        Ok(&self.known[name])
    }

    fn ask(&mut self, names: &[&str]) -> Result<Flags> {
        let c = self.pkg_config("--cflags", names)?;
        let libraries = self.pkg_config("--libs", names)?;
        let variable = |name: &str| self.pkg_config(&format!("--variable={name}"), &names[..1]);
        // Fedora keeps module files apart from headers, and names their folder only in this variable.
        let modules = variable("fmoddir")?
            .into_iter()
            .map(|folder| format!("-I{folder}"));
        let fortran = modules.chain(for_fortran(&c)).collect();
        let folder = paths::absolute(
            &self.settings.flags_folder,
            variable("pcfiledir")?.join(" "),
        );
        let stem = names[0]
            .split([' ', '<', '>', '='])
            .next()
            .unwrap_or_default();
        self.read
            .extend([folder.join(format!("{stem}.pc")), folder]);
        let searched = self.settings.pkg_config.get("PKG_CONFIG_PATH");
        self.read
            .extend(searched.into_iter().flat_map(std::env::split_paths));
        let link = with_run_paths(with_hdf5_parts(libraries));
        Ok(Flags {
            fortran,
            c,
            link,
            cxx_link: Vec::new(),
        })
    }

    fn pkg_config(&self, option: &str, names: &[&str]) -> Result<Vec<String>> {
        let variables = &self.settings.pkg_config;
        let mut command = Command::new(
            variables
                .get("PKG_CONFIG")
                .map_or("pkg-config", String::as_str),
        );
        for name in crate::settings::PKG_CONFIG_VARIABLES {
            command.env_remove(name);
        }
        // A Fortran compiler does not look for modules in /usr/include unless it is told to.
        command
            .envs(variables)
            .env("PKG_CONFIG_ALLOW_SYSTEM_CFLAGS", "1");
        command
            .args([option, "--print-errors", "--short-errors", "--"])
            .args(names);
        let not_found = |cause: &str| {
            Diagnostic::fault(format!("the package `{}` was not found: {cause}", names[0]))
        };
        let output = process::capture(command.current_dir(&self.settings.flags_folder));
        let output =
            output.map_err(|error| not_found(&error.message).help("install pkg-config"))?;
        words_of(&output).ok_or_else(|| {
            not_found(String::from_utf8_lossy(&output.stderr).trim())
                .help("install it, load its environment module, or add the folder of its .pc file to PKG_CONFIG_PATH")
        })
    }

    /// MPI's `.pc` files often lack the folder of its modules, so its wrappers are asked instead.
    fn mpi(&self) -> Result<Flags> {
        let compiler = Path::new(&self.settings.compiler[0]);
        let name = paths::text(compiler.file_name().unwrap_or_default());
        // Cray's `ftn` and `cc` add MPI by themselves.
        if name == "ftn" {
            return Ok(Flags::default());
        }
        let own = name.starts_with("mpi").then(|| compiler.to_owned());
        let wrapper = own.or(self.settings.mpi_wrapper.clone());
        let show =
            |wrapper: &Path| words_of(&process::capture(Command::new(wrapper).arg("-show")).ok()?);
        let Some((fortran, wrapper)) = wrapper.and_then(|wrapper| Some((show(&wrapper)?, wrapper)))
        else {
            return Err(Diagnostic::fault("the package `mpi` was not found: neither mpifort nor mpif90 is on PATH and answers to -show")
                .help("install MPI, or load its environment module"));
        };
        // Debian tells its MPIs apart by an ending, as in mpif90.mpich.
        let beside = |name| {
            let path = wrapper
                .with_file_name(name)
                .with_extension(wrapper.extension().unwrap_or_default());
            show(&path).unwrap_or_default()
        };
        let for_link = |words: &[String]| {
            let is_for_link = |word: &&String| {
                ["-L", "-l", "-Wl,", "-pthread"]
                    .iter()
                    .any(|start| word.starts_with(start))
            };
            words.iter().filter(is_for_link).cloned().collect()
        };
        Ok(Flags {
            c: for_fortran(&beside("mpicc")),
            link: for_link(&fortran),
            cxx_link: for_link(&beside("mpicxx")),
            fortran: for_fortran(&fortran),
        })
    }
}

pub fn mpi_wrapper() -> Option<PathBuf> {
    ["mpifort", "mpif90"]
        .iter()
        .find_map(|name| which::which(name).ok())
}

fn words_of(output: &Output) -> Option<Vec<String>> {
    shlex::split(
        str::from_utf8(&output.stdout)
            .ok()
            .filter(|_| output.status.success())?,
    )
}

/// Those of a C compiler's flags that a Fortran compiler takes too.
fn for_fortran(flags: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        if flag == "-I" || flag == "-isystem" {
            kept.extend(flags.next().map(|folder| format!("-I{folder}")));
        } else if flag.starts_with("-I") || flag.starts_with("-D") || flag == "-fopenmp" {
            kept.push(flag.clone());
        }
    }
    kept
}

fn folders(flags: &[String]) -> impl Iterator<Item = &Path> {
    flags
        .iter()
        .filter_map(|flag| flag.strip_prefix("-L"))
        .map(Path::new)
}

fn has_library(flags: &[String], name: &str, suffix: &str) -> bool {
    folders(flags).any(|folder| folder.join(format!("lib{name}{suffix}")).exists())
}

fn with_hdf5_parts(flags: Vec<String>) -> Vec<String> {
    let Some(at) = flags.iter().position(|flag| flag == "-lhdf5") else {
        return flags;
    };
    let parts = HDF5_PARTS.iter().map(|part| format!("hdf5{part}"));
    let parts = parts.filter(|name| {
        [DLL_SUFFIX, ".a"]
            .iter()
            .any(|suffix| has_library(&flags, name, suffix))
    });
    let parts: Vec<_> = parts.map(|name| format!("-l{name}")).collect();
    [&flags[..at], &parts, &flags[at..]].concat()
}

/// A shared library that is found by `-L` must also be found when the program starts.
fn with_run_paths(flags: Vec<String>) -> Vec<String> {
    let mut run_paths = Vec::new();
    for folder in folders(&flags).filter(|folder| folder.is_absolute()) {
        let mut names = flags.iter().filter_map(|flag| flag.strip_prefix("-l"));
        if names.any(|name| folder.join(format!("lib{name}{DLL_SUFFIX}")).exists()) {
            run_paths.extend(run_path_flags(&paths::text(folder)));
        }
    }
    [flags, run_paths].concat()
}

/// Unlike `-Wl,`, these pass a folder with a comma in its name.
pub fn run_path_flags(folder: &str) -> [String; 4] {
    ["-Xlinker", "-rpath", "-Xlinker", folder].map(String::from)
}

#[cfg(test)]
mod tests {
    #[test]
    fn fortran_gets_no_flag_that_only_c_knows() {
        let flags = ["-isystem", "/a", "-std=c99", "-I/b", "-DX=1", "-Wformat"].map(String::from);
        assert_eq!(super::for_fortran(&flags), ["-I/a", "-I/b", "-DX=1"]);
    }
}
