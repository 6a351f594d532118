//! The conventions of each family. docs/compilers.md says which were run and which only read.

use super::{
    Conventions, Driver, ModuleFormat,
    SearchStep::{self, *},
    Syntax, Variants, compiling, dialects,
};
use crate::toolchain::naming::{Extension, Naming};

const INCLUDE: SearchStep = Named("-I");

const GCC_SYNTAX: Syntax = Syntax {
    separate_options: &[],
    lookalike_flags: &[],
    valueless_flags: &[],
    is_like_gcc: true,
    no_analysis_flags: &["-M", "-MM", "-dumpversion", "-dumpmachine"],
    runtime_flags: &["-fopenmp"],
};

pub const GFORTRAN: Conventions = Conventions {
    name: "gfortran",
    version_marks: &["GNU Fortran"],
    version_flag: "--version",
    telltale_program: None,
    driver: Driver::Gcc,
    dry_run_flags: &["-###"],
    added_flags_query: None,
    syntax: GCC_SYNTAX,
    module_folder_flags: &["-J"],
    module_writing_flags: &[],
    module_search: &[WorkingFolder, SourceFolder, INCLUDE, ModuleFolder],
    search_variable: None,
    reads_either_case: false,
    naming: Naming {
        ancestor_writes_smod: true,
        ..Naming::with_submodules(Some('@'), Extension::Smod)
    },
    ancestor_writes_smod: true,
    preprocess_flag: "-cpp",
    position_independent_flag: "-fPIC",
    colour_flag: Some("-fdiagnostics-color=always"),
    syntax_only_flag: Some("-fsyntax-only"),
    documented_macros: &[],
    version_macros: |_| Vec::new(),
    module_format: ModuleFormat::Gfortran,
    variants: Variants::None,
    submodule_inherits_declare_target: true,
    depfile_lists_modules: true,
    no_offload_flag: Some("-foffload=disable"),
    has_hidden_device_runs: false,
    cuda_source_flags: &[],
    small_code_flag: Some("-Os"),
    compiling: &compiling::GFORTRAN,
    dialect: &dialects::GFORTRAN,
};

/// A base for the families that follow.
const GENERIC: Conventions = Conventions {
    driver: Driver::Opaque,
    naming: Naming::with_submodules(Some('-'), Extension::Mod),
    ancestor_writes_smod: false,
    colour_flag: None,
    syntax_only_flag: None,
    module_format: ModuleFormat::Unknown,
    depfile_lists_modules: false,
    no_offload_flag: None,
    small_code_flag: Some("-O2"),
    compiling: &compiling::GENERIC,
    ..GFORTRAN
};

const VENDOR_SYNTAX: Syntax = Syntax {
    is_like_gcc: false,
    no_analysis_flags: &[],
    ..GCC_SYNTAX
};

pub const FLANG: Conventions = Conventions {
    name: "flang",
    version_marks: &["flang version", "flang-new version"],
    driver: Driver::Llvm,
    module_folder_flags: &["-J", "-module-dir"],
    module_search: &[WorkingFolder, INCLUDE, ModuleFolder],
    colour_flag: Some("-fcolor-diagnostics"),
    syntax_only_flag: Some("-fsyntax-only"),
    module_format: ModuleFormat::Flang,
    variants: Variants::Staged,
    submodule_inherits_declare_target: false,
    cuda_source_flags: &["-x", "f95"],
    compiling: &compiling::FLANG,
    dialect: &dialects::FLANG,
    ..GENERIC
};

pub const LFORTRAN: Conventions = Conventions {
    name: "lfortran",
    version_marks: &["LFortran version"],
    dry_run_flags: &[],
    syntax: Syntax {
        separate_options: &[
            "--std",
            "--backend",
            "--error-format",
            "--linker",
            "--linker-path",
            "--openmp-lib-dir",
        ],
        runtime_flags: &["--openmp"],
        ..VENDOR_SYNTAX
    },
    module_search: &[ModuleFolder, INCLUDE],
    naming: Naming {
        submodule_writes_placeholder: true,
        ..Naming::with_submodules(Some('@'), Extension::Smod)
    },
    preprocess_flag: "--cpp",
    // `--semantics-only` writes no module files.
    syntax_only_flag: None,
    documented_macros: &[
        "__LFORTRAN__ 1",
        "__SIZEOF_POINTER__ 8",
        "__SIZEOF_SIZE_T__ 8",
        if cfg!(target_os = "macos") {
            "__APPLE__ 1"
        } else {
            "__linux__ 1"
        },
        PROCESSOR_MACRO,
    ],
    version_macros: |line| {
        numbered(
            line,
            &[
                "__LFORTRAN_MAJOR__",
                "__LFORTRAN_MINOR__",
                "__LFORTRAN_PATCHLEVEL__",
            ],
        )
    },
    small_code_flag: None,
    dialect: &dialects::LFORTRAN,
    ..GENERIC
};

pub const NVFORTRAN: Conventions = Conventions {
    name: "nvfortran",
    version_marks: &["nvfortran", "pgfortran"],
    dry_run_flags: &["-###", "-dryrun"],
    syntax: Syntax {
        separate_options: &["-tp"],
        lookalike_flags: &["-Bstatic", "-Bdynamic"],
        no_analysis_flags: &["-F", "-M", "-MM", "-dryrun", "-V"],
        runtime_flags: &[
            "-mp", "-acc", "-cuda", "-Mcuda", "-cudalib", "-gpu", "-stdpar", "-ta",
        ],
        ..VENDOR_SYNTAX
    },
    module_folder_flags: &["-module"],
    module_search: &[ModuleFolder, INCLUDE, WorkingFolder],
    preprocess_flag: "-Mpreprocess",
    documented_macros: &["__NVCOMPILER 1", "__PGI 1", "__linux__ 1", PROCESSOR_MACRO],
    version_macros: |line| {
        let own = [
            "__NVCOMPILER_MAJOR__",
            "__NVCOMPILER_MINOR__",
            "__NVCOMPILER_PATCHLEVEL__",
        ];
        let inherited = ["__PGIC__", "__PGIC_MINOR__", "__PGIC_PATCHLEVEL__"];
        [numbered(line, &own), numbered(line, &inherited)].concat()
    },
    dialect: &dialects::NVFORTRAN,
    ..GENERIC
};

#[rustfmt::skip]
pub const IFX: Conventions = Conventions {
    name: "ifx",
    version_marks: &["(IFX)", "(IFORT)"],
    dry_run_flags: &["-###", "-dryrun"],
    syntax: Syntax {
        separate_options: &[
            "-align", "-assume", "-convert", "-diag-disable", "-diag-enable", "-diag-error",
            "-double-size", "-fp-model", "-integer-size", "-names", "-real-size", "-reentrancy",
        ],
        lookalike_flags: &["-openmp", "-onetrip", "-opt-", "-logo", "-list", "-Bstatic", "-Bdynamic", "-x"],
        valueless_flags: &["-u"],
        no_analysis_flags: &["-EP", "-P", "-preprocess-only", "-dryrun"],
        runtime_flags: &["-qopenmp", "-fiopenmp", "-openmp", "-coarray", "-qmkl", "-mkl", "-ipo"],
        ..VENDOR_SYNTAX
    },
    module_folder_flags: &["-module"],
    module_search: &[ModuleFolder, WorkingFolder, SourceFolder, INCLUDE],
    search_variable: Some(("CPATH", Some("-X"))),
    naming: Naming::with_submodules(Some('@'), Extension::Smod),
    preprocess_flag: "-fpp",
    syntax_only_flag: Some("-syntax-only"),
    documented_macros: &[
        "__linux__ 1", "__linux 1", "linux 1", "__gnu_linux__ 1", "__unix__ 1", "__unix 1", "unix 1",
        "__ELF__ 1", "__x86_64__ 1", "__x86_64 1", "__amd64__ 1", "__amd64 1",
    ],
    version_macros: intel_version_macros,
    module_format: ModuleFormat::Intel,
    variants: Variants::WrittenByDriver,
    depfile_lists_modules: true,
    compiling: &compiling::IFX,
    dialect: &dialects::IFX,
    ..GENERIC
};

/// AOCC's flang, and ROCm's before version 7: clang's driver over the front end of PGI.
pub const CLASSIC_FLANG: Conventions = Conventions {
    name: "classic-flang",
    version_marks: &["AOCC_", "flang-classic version", "flang-legacy version"],
    telltale_program: Some("flang1"),
    syntax: Syntax {
        runtime_flags: &["-fopenmp", "-mp"],
        ..GCC_SYNTAX
    },
    module_folder_flags: &["-J", "-module"],
    module_search: NVFORTRAN.module_search,
    preprocess_flag: "-cpp",
    documented_macros: &["__FLANG 1", "__linux__ 1", PROCESSOR_MACRO],
    has_hidden_device_runs: true,
    dialect: &dialects::CLASSIC_FLANG,
    ..GENERIC
};

pub const CRAY: Conventions = Conventions {
    name: "cray",
    version_marks: &["Cray Fortran"],
    version_flag: "-V",
    dry_run_flags: &[],
    added_flags_query: Some("--cray-print-opts=cflags"),
    syntax: Syntax {
        separate_options: &[
            "-d", "-e", "-f", "-G", "-h", "-K", "-m", "-M", "-N", "-O", "-p", "-R", "-s",
        ],
        valueless_flags: &["-T"],
        no_analysis_flags: &["-eP"],
        runtime_flags: &["-homp", "-hacc"],
        ..VENDOR_SYNTAX
    },
    // Not `-ef`, for names in lower case: in CCE 18 and 19 it garbles those of submodules.
    module_writing_flags: &["-em"],
    module_search: &[ModuleFolder, Named("-p"), INCLUDE, WorkingFolder],
    reads_either_case: true,
    naming: Naming::with_submodules(Some('.'), Extension::Smod).in_upper_case(),
    preprocess_flag: "-eT",
    position_independent_flag: "-hPIC",
    documented_macros: &["_CRAYFTN 1", "__linux__ 1"],
    version_macros: |line| {
        numbered(
            line,
            &["_RELEASE_MAJOR", "_RELEASE_MINOR", "_RELEASE_PATCHLEVEL"],
        )
    },
    dialect: &dialects::CRAY,
    ..GENERIC
};

pub const NAG: Conventions = Conventions {
    name: "nag",
    version_marks: &["NAG Fortran Compiler"],
    version_flag: "-V",
    dry_run_flags: &["-dryrun"],
    syntax: Syntax {
        separate_options: &["-Qpath", "-tempdir", "-xldarg"],
        lookalike_flags: &["-openmp", "-otype=", "-Bstatic", "-Bdynamic", "-xs"],
        valueless_flags: &["-u"],
        no_analysis_flags: &["-F", "-dryrun"],
        runtime_flags: &["-openmp", "-coarray", "-thread_safe", "-mtrace"],
        ..VENDOR_SYNTAX
    },
    module_folder_flags: &["-mdir"],
    module_search: &[WorkingFolder, INCLUDE],
    naming: Naming::with_submodules(Some('.'), Extension::Sub),
    preprocess_flag: "-fpp",
    position_independent_flag: "-PIC",
    documented_macros: &["NAGFOR 1"],
    version_macros: |line| {
        let [major, minor, build] = version_numbers(line);
        vec![
            format!("__NAG_COMPILER_RELEASE {major}{minor}"),
            format!("__NAG_COMPILER_BUILD {build}"),
        ]
    },
    dialect: &dialects::NAG,
    ..GENERIC
};

const PROCESSOR_MACRO: &str = if cfg!(target_arch = "aarch64") {
    "__aarch64__ 1"
} else {
    "__x86_64__ 1"
};

/// The first three numbers of a version line, from the first word that has the form `1.2`.
fn version_numbers(line: &str) -> [u64; 3] {
    let is_version =
        |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
    let words = line.split(' ').skip_while(|word| !is_version(word));
    let mut numbers = words
        .flat_map(|word| word.split(|c: char| !c.is_ascii_digit()))
        .flat_map(str::parse::<u32>);
    std::array::from_fn(|_| numbers.next().map_or(0, u64::from))
}

/// Macros for the major version, the minor version and the patch level.
fn numbered(line: &str, names: &[&str; 3]) -> Vec<String> {
    let pairs = names.iter().zip(version_numbers(line));
    pairs
        .map(|(name, number)| format!("{name} {number}"))
        .collect()
}

fn intel_version_macros(line: &str) -> Vec<String> {
    let [major, minor, patch] = version_numbers(line);
    let packed = major * 10_000 + minor * 100 + patch;
    let (version, update) = match major {
        _ if !line.contains("(IFORT)") => {
            return vec![
                format!("__INTEL_COMPILER {packed}"),
                format!("__INTEL_LLVM_COMPILER {packed}"),
            ];
        }
        2021.. => (major, minor),
        _ => (major * 100 + minor * 10, patch),
    };
    vec![
        format!("__INTEL_COMPILER {version}"),
        format!("__INTEL_COMPILER_UPDATE {update}"),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_macros_follow_the_version_line() {
        for (family, line, expected) in [
            (
                &IFX,
                "ifx (IFX) 2025.1.0 20250317",
                "__INTEL_LLVM_COMPILER 20250100",
            ),
            (
                &IFX,
                "ifort (IFORT) 2021.10.0 20230609",
                "__INTEL_COMPILER 2021",
            ),
            (
                &IFX,
                "ifort (IFORT) 19.1.3.304 20200925",
                "__INTEL_COMPILER 1910",
            ),
            (
                &NVFORTRAN,
                "nvfortran 25.3-0 64-bit target on x86-64",
                "__PGIC_MINOR__ 3",
            ),
            (
                &CRAY,
                "Cray Fortran : Version 17.0.1",
                "_RELEASE_PATCHLEVEL 1",
            ),
            (
                &NAG,
                "NAG Fortran Compiler Release 7.1(Hanzomon) Build 7101",
                "__NAG_COMPILER_RELEASE 71",
            ),
            (
                &NAG,
                "NAG Fortran Compiler Release 7.1(Hanzomon) Build 7101",
                "__NAG_COMPILER_BUILD 7101",
            ),
            (&LFORTRAN, "no number", "__LFORTRAN_MAJOR__ 0"),
        ] {
            let macros = (family.version_macros)(line);
            assert!(macros.iter().any(|text| text == expected), "{macros:?}");
        }
    }
}
