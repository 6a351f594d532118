//! What differs between compilers, as one table per family.

pub mod compiling;
mod dialects;

use crate::toolchain::dialect::Dialect;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Gfortran,
    Flang,
    Lfortran,
    Nvfortran,
    Ifx,
    Cray,
}

/// A place in which the compiler looks for module files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchStep {
    WorkingFolder,
    SourceFolder,
    IncludeFolders,
    ModuleFolder,
}

/// How the driver lists the jobs that it would run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// `-###` shows one f951 job, whatever the targets.
    Gcc,
    /// `-###` shows one `-fc1` job for each target.
    Llvm,
    /// It cannot be asked, so the family's table stands in for its answers.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleFormat {
    /// Gzipped lists, with a copy of all that the module imports.
    Gfortran,
    /// Fortran text that names the modules that it needs, which its readers open too.
    Flang,
    Unknown,
}

pub struct Conventions {
    pub name: &'static str,
    /// Text in the output of `version_flag` that identifies the family.
    pub version_marks: &'static [&'static str],
    pub version_flag: &'static str,
    /// The flags that name the module output folder. The first is the one that fortmod writes.
    pub module_folder_flags: &'static [&'static str],
    /// Flags that a compile needs before it writes module files.
    pub module_writing_flags: &'static [&'static str],
    pub module_search: &'static [SearchStep],
    /// What stands between ancestor and name in a submodule's file, and that file's extension.
    /// With nothing between them, the ancestor is left out.
    pub submodule_file: (&'static str, &'static str),
    /// Whether a submodule reads `ancestor.smod`, which the ancestor writes beside its `.mod`.
    pub ancestor_writes_smod: bool,
    pub preprocess_flag: &'static str,
    pub position_independent_flag: &'static str,
    pub colour_flag: Option<&'static str>,
    /// Stops after the front end, which writes the module files.
    pub syntax_only_flag: Option<&'static str>,
    /// For a family that cannot be asked for its macros.
    pub documented_macros: &'static [&'static str],
    /// Options of this family alone whose value is the next word.
    pub separate_options: &'static [&'static str],
    /// The starts of flags that only look like `-o`, `-l` or `-D` with a value.
    pub lookalike_flags: &'static [&'static str],
    /// Options that take the next word only if it is one of those listed.
    pub optional_values: &'static [(&'static str, &'static [&'static str])],
    pub driver: Driver,
    pub module_format: ModuleFormat,
    /// The bytes that end a header which differs in every compile, such as one with the time.
    pub module_header_end: Option<&'static [u8]>,
    /// Whether a submodule's compile also writes an empty `NAME.mod`.
    pub submodule_writes_placeholder: bool,
    /// Whether a submodule's procedure takes `declare target` from its interface.
    pub submodule_inherits_declare_target: bool,
    /// Whether `-MD` lists the module files that were read.
    pub depfile_lists_modules: bool,
    /// Turns off the offloading that the compiler does unasked.
    pub no_offload_flag: Option<&'static str>,
    /// Make the driver compile a `.cuf` file, which it would otherwise hand to the linker.
    pub cuda_source_flags: &'static [&'static str],
    /// An archiver beside the compiler that, unlike `ar`, can index its `-flto` objects.
    pub own_archiver: Option<&'static str>,
    /// The nearest that it has to `-Os`. None for a compiler without optimisation levels.
    pub small_code_flag: Option<&'static str>,
    pub compiling: &'static compiling::Compiling,
    pub dialect: &'static Dialect,
}

use SearchStep::*;

const GFORTRAN: Conventions = Conventions {
    name: "gfortran",
    version_marks: &["GNU Fortran"],
    version_flag: "--version",
    module_folder_flags: &["-J"],
    module_writing_flags: &[],
    module_search: &[WorkingFolder, SourceFolder, IncludeFolders, ModuleFolder],
    submodule_file: ("@", "smod"),
    ancestor_writes_smod: true,
    preprocess_flag: "-cpp",
    position_independent_flag: "-fPIC",
    colour_flag: Some("-fdiagnostics-color=always"),
    syntax_only_flag: Some("-fsyntax-only"),
    documented_macros: &[],
    separate_options: &[],
    lookalike_flags: &[],
    optional_values: &[],
    driver: Driver::Gcc,
    module_format: ModuleFormat::Gfortran,
    module_header_end: None,
    submodule_writes_placeholder: false,
    submodule_inherits_declare_target: true,
    depfile_lists_modules: true,
    no_offload_flag: Some("-foffload=disable"),
    cuda_source_flags: &[],
    own_archiver: None,
    small_code_flag: Some("-Os"),
    compiling: &compiling::GFORTRAN,
    dialect: &dialects::GFORTRAN,
};

/// A base for the families that follow.
const GENERIC: Conventions = Conventions {
    driver: Driver::Opaque,
    module_format: ModuleFormat::Unknown,
    depfile_lists_modules: false,
    no_offload_flag: None,
    small_code_flag: Some("-O2"),
    compiling: &compiling::GENERIC,
    ..GFORTRAN
};

const FLANG: Conventions = Conventions {
    name: "flang",
    version_marks: &["flang version", "flang-new version"],
    module_folder_flags: &["-J", "-module-dir"],
    module_search: &[WorkingFolder, IncludeFolders, ModuleFolder],
    submodule_file: ("-", "mod"),
    ancestor_writes_smod: false,
    colour_flag: Some("-fcolor-diagnostics"),
    driver: Driver::Llvm,
    module_format: ModuleFormat::Flang,
    submodule_inherits_declare_target: false,
    cuda_source_flags: &["-x", "f95"],
    own_archiver: Some("llvm-ar"),
    compiling: &compiling::FLANG,
    dialect: &dialects::FLANG,
    ..GENERIC
};

const LFORTRAN: Conventions = Conventions {
    name: "lfortran",
    version_marks: &["LFortran version"],
    module_search: &[ModuleFolder, IncludeFolders],
    ancestor_writes_smod: false,
    preprocess_flag: "--cpp",
    colour_flag: None,
    syntax_only_flag: Some("--semantics-only"),
    documented_macros: &[
        "__LFORTRAN__ 1",
        "__SIZEOF_POINTER__ 8",
        "__SIZEOF_SIZE_T__ 8",
        if cfg!(target_os = "macos") {
            "__APPLE__ 1"
        } else {
            "__linux__ 1"
        },
        if cfg!(target_arch = "aarch64") {
            "__aarch64__ 1"
        } else {
            "__x86_64__ 1"
        },
    ],
    separate_options: &[
        "--std",
        "--backend",
        "--error-format",
        "--linker",
        "--linker-path",
        "--openmp-lib-dir",
    ],
    submodule_writes_placeholder: true,
    small_code_flag: None,
    dialect: &dialects::LFORTRAN,
    ..GENERIC
};

const NVFORTRAN: Conventions = Conventions {
    name: "nvfortran",
    version_marks: &["nvfortran", "pgfortran"],
    module_folder_flags: &["-module"],
    module_search: &[ModuleFolder, IncludeFolders, WorkingFolder],
    preprocess_flag: "-Mpreprocess",
    colour_flag: None,
    syntax_only_flag: None,
    documented_macros: &["__NVCOMPILER 1", "__PGI 1", "__linux__ 1"],
    separate_options: &["-tp"],
    lookalike_flags: &["-Bstatic", "-Bdynamic"],
    submodule_file: ("-", "mod"),
    ancestor_writes_smod: false,
    dialect: &dialects::NVFORTRAN,
    ..GENERIC
};

const IFX: Conventions = Conventions {
    name: "ifx",
    version_marks: &["(IFX)", "(IFORT)"],
    module_folder_flags: &["-module"],
    module_search: &[SourceFolder, ModuleFolder, IncludeFolders, WorkingFolder],
    ancestor_writes_smod: false,
    preprocess_flag: "-fpp",
    colour_flag: None,
    syntax_only_flag: Some("-syntax-only"),
    // Both stand for the version, which is not asked for: this is the first release for general use.
    documented_macros: &[
        "__INTEL_COMPILER 20230000",
        "__INTEL_LLVM_COMPILER 20230000",
        "__linux__ 1",
        "__x86_64__ 1",
    ],
    separate_options: &[
        "-align",
        "-assume",
        "-check",
        "-convert",
        "-diag-disable",
        "-diag-enable",
        "-diag-error",
        "-double-size",
        "-fp-model",
        "-integer-size",
        "-names",
        "-real-size",
        "-reentrancy",
    ],
    lookalike_flags: &[
        "-openmp",
        "-onetrip",
        "-opt-",
        "-logo",
        "-list",
        "-Bstatic",
        "-Bdynamic",
    ],
    optional_values: &[
        ("-extend-source", &["72", "80", "132"]),
        (
            "-stand",
            &["none", "f90", "f95", "f03", "f08", "f18", "f23"],
        ),
        ("-debug", &["none", "minimal", "full", "all", "extended"]),
        (
            "-warn",
            &[
                "none",
                "all",
                "errors",
                "declarations",
                "interfaces",
                "unused",
            ],
        ),
    ],
    module_header_end: Some(b"\n\0"),
    dialect: &dialects::IFX,
    ..GENERIC
};

const CRAY: Conventions = Conventions {
    name: "cray",
    version_marks: &["Cray Fortran"],
    version_flag: "-V",
    // Without `-ef`, the names of module files are in upper case.
    module_writing_flags: &["-em", "-ef"],
    module_search: &[ModuleFolder, IncludeFolders, WorkingFolder],
    submodule_file: ("", "mod"),
    ancestor_writes_smod: false,
    preprocess_flag: "-eT",
    position_independent_flag: "-hPIC",
    colour_flag: None,
    syntax_only_flag: None,
    documented_macros: &["_CRAYFTN 1", "__linux__ 1"],
    separate_options: &[
        "-d", "-e", "-f", "-h", "-K", "-m", "-M", "-N", "-O", "-p", "-R", "-s",
    ],
    dialect: &dialects::CRAY,
    ..GENERIC
};

impl Family {
    pub const ALL: [Family; 6] = [
        Self::Gfortran,
        Self::Flang,
        Self::Lfortran,
        Self::Nvfortran,
        Self::Ifx,
        Self::Cray,
    ];

    pub fn conventions(self) -> &'static Conventions {
        match self {
            Self::Gfortran => &GFORTRAN,
            Self::Flang => &FLANG,
            Self::Lfortran => &LFORTRAN,
            Self::Nvfortran => &NVFORTRAN,
            Self::Ifx => &IFX,
            Self::Cray => &CRAY,
        }
    }

    pub fn name(self) -> &'static str {
        self.conventions().name
    }

    /// Whether two module files declare the same. A header that holds the time does not count.
    pub fn same_module(self, first: &[u8], second: &[u8]) -> bool {
        let body_start = |file: &[u8]| {
            let end = self.conventions().module_header_end?;
            Some(memchr::memmem::find(file.get(1..)?, end)? + 1)
        };
        first[body_start(first).unwrap_or(0)..] == second[body_start(second).unwrap_or(0)..]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|family| family.name() == name)
    }
}

/// Whether the extension marks a Fortran source that is compiled, as opposed to included.
pub fn is_fortran_source(path: &std::path::Path) -> bool {
    let knows = |family: &Family| family.conventions().dialect.file_kind(path).is_some();
    Family::ALL.iter().any(knows)
}
