//! What differs between compilers, as one table per family. `tables` has the values.

pub mod building;
pub mod compiling;
mod dialects;
mod tables;

use crate::{
    Digest, Layout,
    modules::modfile::intel::IntelModule,
    toolchain::{dialect::Dialect, naming::Naming},
};
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    Gfortran,
    Flang,
    Lfortran,
    Nvfortran,
    Ifx,
    ClassicFlang,
    Cray,
    Nag,
}

/// A place in which the compiler looks for module files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchStep {
    WorkingFolder,
    SourceFolder,
    /// The folders that this option names.
    Named(&'static str),
    ModuleFolder,
}

/// How the driver lists the jobs that it would run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// `-###` shows one f951 job, whatever the targets.
    Gcc,
    /// `-###` shows one `-fc1` job for each target.
    Llvm,
    /// fortmod cannot run its jobs. At most it finds macros and folders in a dry run.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleFormat {
    /// Gzipped lists, with a copy of all that the module imports.
    Gfortran,
    /// Fortran text that names the modules that it needs, which its readers open too.
    Flang,
    /// Binary. It only names the modules that it passes on, and its readers open those too.
    Intel,
    /// Taken to name other modules as Intel's does, in a way that fortmod cannot read.
    Unknown,
}

impl ModuleFormat {
    /// Whether a file can stay the same although a module that its readers open has changed.
    pub fn only_names_its_needs(self) -> bool {
        matches!(self, Self::Intel | Self::Unknown)
    }
}

/// How a device comes to have module files of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variants {
    /// It has none: the host's serve it.
    None,
    /// fortmod runs the driver's jobs itself, each with a folder of its target's files.
    Staged,
    /// The driver writes `k.modmic` beside `k.mod`, one for all devices.
    WrittenByDriver,
}

/// How a family's command line is split into arguments, and what those mean to a build.
pub struct Syntax {
    /// Options of this family alone whose value is the next word.
    pub separate_options: &'static [&'static str],
    /// The starts of flags that only look like `-o`, `-l` or `-D` with a value.
    pub lookalike_flags: &'static [&'static str],
    /// Flags that take a value in GCC, but none here.
    pub valueless_flags: &'static [&'static str],
    /// Whether `-x` names a language, and no `-f`, `-g`, `-m`, `-O` or `-W` flag takes the next word.
    pub is_like_gcc: bool,
    /// With one of these the compiler answers a question, or stops before it reads modules.
    pub no_analysis_flags: &'static [&'static str],
    /// An object that was compiled with one of these has to be linked with it. The first turns on OpenMP.
    pub runtime_flags: &'static [&'static str],
}

pub struct Conventions {
    pub name: &'static str,
    /// Text in the output of `version_flag` that identifies the family.
    pub version_marks: &'static [&'static str],
    pub version_flag: &'static str,
    /// A program whose presence in a dry run shows this family, whatever the version line says.
    pub telltale_program: Option<&'static str>,
    pub driver: Driver,
    /// Flags that print what a compile would run. The probe uses the first that works.
    pub dry_run_flags: &'static [&'static str],
    /// Prints the flags that the family's own wrapper adds, and nothing else.
    pub added_flags_query: Option<&'static str>,
    pub syntax: Syntax,
    /// The flags that name the module output folder. The first is the one that fortmod writes.
    pub module_folder_flags: &'static [&'static str],
    /// Flags that a compile needs before it writes module files.
    pub module_writing_flags: &'static [&'static str],
    pub module_search: &'static [SearchStep],
    /// A variable that lists folders to search after those of `-I`, and a flag that turns it off.
    pub search_variable: Option<(&'static str, Option<&'static str>)>,
    /// Whether it reads both `name.mod` and `NAME.mod`.
    pub reads_either_case: bool,
    /// For an opaque driver the probe looks at real files, and this is only the fallback.
    pub naming: Naming,
    /// Whether a submodule reads `ancestor.smod`, which the ancestor writes beside its `.mod`.
    pub ancestor_writes_smod: bool,
    pub preprocess_flag: &'static str,
    pub position_independent_flag: &'static str,
    pub colour_flag: Option<&'static str>,
    /// Stops after the front end, which writes the module files.
    pub syntax_only_flag: Option<&'static str>,
    /// For a family that cannot be asked for its macros.
    pub documented_macros: &'static [&'static str],
    /// The macros that hold the version, given the line in which the compiler prints it.
    pub version_macros: fn(&str) -> Vec<String>,
    pub module_format: ModuleFormat,
    pub variants: Variants,
    /// Whether a submodule's procedure takes `declare target` from its interface.
    pub submodule_inherits_declare_target: bool,
    /// Whether `-MD` lists the module files that were read.
    pub depfile_lists_modules: bool,
    /// Turns off the offloading that the compiler does unasked.
    pub no_offload_flag: Option<&'static str>,
    /// Whether it may run its front end for each device, in jobs that fortmod cannot keep apart.
    pub has_hidden_device_runs: bool,
    /// Make the driver compile a `.cuf` file, which it would otherwise hand to the linker.
    pub cuda_source_flags: &'static [&'static str],
    /// The nearest that it has to `-Os`. None for a compiler without optimisation levels.
    pub small_code_flag: Option<&'static str>,
    pub compiling: &'static compiling::Compiling,
    pub dialect: &'static Dialect,
}

impl Family {
    /// In the order in which version lines are matched.
    pub const ALL: [Family; 8] = [
        Self::Gfortran,
        Self::Flang,
        Self::Lfortran,
        Self::Nvfortran,
        Self::Ifx,
        Self::ClassicFlang,
        Self::Cray,
        Self::Nag,
    ];

    pub fn conventions(self) -> &'static Conventions {
        match self {
            Self::Gfortran => &tables::GFORTRAN,
            Self::Flang => &tables::FLANG,
            Self::Lfortran => &tables::LFORTRAN,
            Self::Nvfortran => &tables::NVFORTRAN,
            Self::Ifx => &tables::IFX,
            Self::ClassicFlang => &tables::CLASSIC_FLANG,
            Self::Cray => &tables::CRAY,
            Self::Nag => &tables::NAG,
        }
    }

    pub fn name(self) -> &'static str {
        self.conventions().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|family| family.name() == name)
    }

    /// The layout in force where the user has chosen `chosen`.
    pub fn layout(self, chosen: Layout) -> Layout {
        match self.conventions().variants {
            Variants::WrittenByDriver => Layout::Driver,
            Variants::None | Variants::Staged => chosen,
        }
    }

    /// The layouts in which a library of this family may keep its variants.
    pub fn layouts(self) -> &'static [Layout] {
        match self.conventions().variants {
            Variants::WrittenByDriver => &[Layout::Driver],
            Variants::None | Variants::Staged => &Layout::ALL,
        }
    }

    /// Where the compiler looks for modules before any `-I`. Without `module_folder`, the list ends
    /// where that would come.
    pub fn folders_before_flags<'a>(
        self,
        working_folder: &'a Path,
        source: &'a Path,
        module_folder: Option<&'a Path>,
    ) -> Vec<&'a Path> {
        let folder = |step: &SearchStep| match step {
            SearchStep::Named(_) => None,
            SearchStep::WorkingFolder => Some(working_folder),
            SearchStep::SourceFolder => source.parent(),
            SearchStep::ModuleFolder => module_folder,
        };
        (self.conventions().module_search.iter().map_while(folder)).collect()
    }

    /// The digest of what a module file declares. The time in Intel's header does not count.
    pub fn module_digest(self, file: &[u8]) -> Digest {
        if self.conventions().module_format == ModuleFormat::Intel
            && let Some(module) = IntelModule::parse(file)
        {
            return module.digest();
        }
        Digest::of(file)
    }

    pub fn same_module(self, first: &[u8], second: &[u8]) -> bool {
        first == second || self.module_digest(first) == self.module_digest(second)
    }
}

/// Whether the extension marks a Fortran source that is compiled, as opposed to included.
pub fn is_fortran_source(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    let knows = |family: &Family| {
        let dialect = &family.conventions().dialect;
        extension.is_some_and(|extension| dialect.form(extension).is_some())
    };
    Family::ALL.iter().any(knows)
}

/// A source in C, C++ or CUDA, by its name.
pub fn is_c_source(path: &Path) -> bool {
    let endings = ["c", "cc", "cpp", "cxx", "C", "cu"];
    (path.extension()).is_some_and(|own| endings.iter().any(|end| own == *end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_intels_time_is_left_out_of_a_comparison() {
        use crate::modules::modfile::intel::tests::file;
        let (monday, tuesday) = (file(1, &[(0, "X")]), file(2, &[(0, "X")]));
        assert!(Family::Ifx.same_module(&monday, &tuesday));
        assert!(!Family::Ifx.same_module(&monday, &file(1, &[(0, "Y")])));
        assert!(!Family::Ifx.same_module(b"no header", b"no header either"));
        assert!(!Family::Nvfortran.same_module(&monday, &tuesday));
    }

    #[test]
    fn a_family_is_stored_under_its_name() {
        for family in Family::ALL {
            assert_eq!(serde_json::to_value(family).unwrap(), family.name());
        }
    }
}
