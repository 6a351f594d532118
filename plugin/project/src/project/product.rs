//! A library or a program.

use fortmod_scanner::{
    modules::graph::{Scope, ScopeId},
    toolchain::family::is_fortran_source,
};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProductKind {
    #[default]
    Static,
    Shared,
    Program,
}

/// What a product is there for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// One of the project's own, which is installed.
    #[default]
    Main,
    Example,
    Test,
    /// A library of another project.
    Dependency,
    /// What the programs of an fpm package share, apart from its library.
    ProgramSupport,
    TestSupport,
}

/// What becomes of a source of a product that turns out to hold a main program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MainPrograms {
    #[default]
    Stay,
    BecomePrograms,
    AreLeftOut,
}

/// A thing that gets linked. It is the module scope with the same index.
#[derive(Clone, Debug, Default)]
pub struct Product {
    pub name: String,
    pub kind: ProductKind,
    pub role: Role,
    /// Every library that it needs, each before those that it needs in turn.
    pub uses: Vec<ScopeId>,
    /// The Fortran compiler's, with absolute paths.
    pub flags: Vec<String>,
    pub link_flags: Vec<String>,
    /// Further link flags for code with C++ in it.
    pub cxx_link_flags: Vec<String>,
    pub c_sources: Vec<CSource>,
    pub mains: MainPrograms,

    /// For a library: its modules lie in `mod` itself, not in a folder with its name.
    pub has_top_module_folder: bool,
    /// For a library: the `-I` flags that its users need, apart from that of its own modules.
    pub flags_for_users: Vec<String>,
    /// For a library: the folders of the project whose headers are installed with it.
    pub header_folders: Vec<PathBuf>,
    /// For a shared library: an archive of the same objects is made too.
    pub is_also_static: bool,
    /// For a static library: `--program` has left out some of its sources.
    pub is_incomplete: bool,

    /// For a program: the source of its main program, where that is known.
    pub main_source: Option<PathBuf>,
    /// For a program: a second name in `bin`.
    pub alias: Option<String>,
    /// For a test: its command-line arguments.
    pub arguments: Vec<String>,
}

/// A source in C or C++.
#[derive(Clone, Debug)]
pub struct CSource {
    pub path: PathBuf,
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Fortran,
    C,
    Cxx,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" => Some(Self::C),
            "cpp" | "cc" | "cxx" => Some(Self::Cxx),
            _ => is_fortran_source(path).then_some(Self::Fortran),
        }
    }

    pub fn is_c_or_cxx(path: &Path) -> bool {
        matches!(Self::of(path), Some(Self::C | Self::Cxx))
    }
}

impl Product {
    pub fn is_program(&self) -> bool {
        self.kind == ProductKind::Program
    }

    pub fn is_support(&self) -> bool {
        matches!(self.role, Role::ProgramSupport | Role::TestSupport)
    }

    pub fn is_for_tests(&self) -> bool {
        matches!(self.role, Role::Test | Role::TestSupport)
    }

    pub fn has_cxx(&self) -> bool {
        let mut sources = self.c_sources.iter();
        sources.any(|source| Language::of(&source.path) == Some(Language::Cxx))
    }

    pub fn title(&self) -> String {
        match self.role {
            Role::ProgramSupport => "the programs' sources".into(),
            Role::TestSupport => "the tests' sources".into(),
            _ if self.is_program() => format!("program `{}`", self.name),
            _ => format!("library `{}`", self.name),
        }
    }

    /// Where its files lie below `obj/` and `gen/`. A library and a program may share a name.
    pub fn subfolder(&self) -> PathBuf {
        let folder = match self.kind {
            _ if self.is_support() => "support",
            ProductKind::Program => "bin",
            _ => "lib",
        };
        Path::new(folder).join(&self.name)
    }

    pub(super) fn scope(&self, build: &Path) -> Scope {
        let module_folder = match self.kind {
            _ if self.is_support() => build.join("obj").join(self.subfolder()).join(".modules"),
            ProductKind::Program => build.join("private").join(&self.name),
            _ if self.has_top_module_folder => build.join("mod"),
            _ => build.join("mod").join(&self.name),
        };
        Scope {
            name: self.title(),
            module_folder,
            sees: self.uses.clone(),
            ..Scope::default()
        }
    }
}
