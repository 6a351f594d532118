//! The commands that build a project, with their inputs and outputs. All run in the build folder.

mod fortran;
mod link;

pub use fortran::FortranStep;
pub use link::{LinkKind, LinkStep};

use crate::project::{CSource, Language, Product, Project};
use fortmod_graph::{BuildGraph, c_headers};
use fortmod_scanner::{
    Digest, IndexVec, Result,
    modules::graph::{ScopeId, UnitId},
    toolchain::args::Argument,
    words,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// Paths in fields are absolute. Those in commands are as `Settings::name_of` gives them.
pub struct Steps {
    pub fortran: IndexVec<UnitId, FortranStep>,
    pub c: Vec<CStep>,
    /// Each after those that it needs.
    pub links: Vec<LinkStep>,
    pub graph: BuildGraph,
}

/// The compile of a source in C or C++.
pub struct CStep {
    pub product: ScopeId,
    pub source: PathBuf,
    pub headers: BTreeSet<PathBuf>,
    pub object: PathBuf,
    /// Also writes `OBJECT.d`.
    pub command: Vec<String>,
}

impl CStep {
    /// The source, the compiler and the headers.
    pub fn leaves(&self) -> impl Iterator<Item = &Path> {
        let headers = self.headers.iter().map(PathBuf::as_path);
        [&*self.source, self.command[0].as_ref()]
            .into_iter()
            .chain(headers)
    }
}

impl Steps {
    pub fn new(project: &Project) -> Result<Self> {
        let fortran = fortran::steps(project)?;
        let mut c = Vec::new();
        for (id, product) in project.products.iter_enumerated() {
            c.extend(
                product
                    .c_sources
                    .iter()
                    .map(|source| c_step(project, id, source)),
            );
        }
        let links = link::steps(project, &fortran.raw, &c)?;
        Ok(Self {
            fortran,
            c,
            links,
            graph: BuildGraph::by_scope(&project.graph),
        })
    }

    /// Each program, and its file.
    pub fn programs<'a>(
        &'a self,
        project: &'a Project,
    ) -> impl Iterator<Item = (&'a Product, &'a Path)> {
        let links = self.links.iter().filter(|link| link.kind == LinkKind::Link);
        links
            .map(|link| (&project.products[link.product], &*link.output))
            .filter(|(product, _)| product.is_program())
    }
}

fn object_path(project: &Project, product: &Product, source: &Path) -> PathBuf {
    let settings = &project.settings;
    let inside = source.strip_prefix(&settings.root).map(PathBuf::from);
    let mut name = inside.unwrap_or_else(|_| {
        let folder = Digest::of(
            settings
                .name_of(source.parent().unwrap_or(source))
                .as_bytes(),
        );
        Path::new(&format!("{folder:.12}")).join(source.file_name().unwrap_or_default())
    });
    name.as_mut_os_string().push(".o");
    settings
        .build
        .join("obj")
        .join(product.subfolder())
        .join(name)
}

fn with_short_paths<'a>(
    project: &Project,
    arguments: impl Iterator<Item = &'a Argument>,
) -> Result<Vec<String>> {
    let shorten = |argument: &Argument| match argument.path() {
        Some(path)
            if path.is_absolute() && ["-I", "-L", ""].contains(&argument.option.as_str()) =>
        {
            argument.with_value(project.settings.name_of(path)).words
        }
        _ => argument.words.clone(),
    };
    words::to_text(arguments.flat_map(shorten))
}

fn c_step(project: &Project, product: ScopeId, source: &CSource) -> CStep {
    let CSource {
        path: source,
        flags,
    } = source;
    let settings = &project.settings;
    let object = object_path(project, &project.products[product], source);
    let name = settings.name_of(&object);
    let files = [
        "-MD".into(),
        "-MF".into(),
        format!("{name}.d"),
        "-c".into(),
        settings.name_of(source),
        "-o".into(),
        name,
    ];
    let compiler = match Language::of(source) {
        Some(Language::Cxx) => &settings.cxx_compiler,
        _ => &settings.c_compiler,
    };
    CStep {
        product,
        source: source.into(),
        headers: c_headers::of([source.clone()], flags, &settings.build),
        object,
        command: [&compiler[..], flags, &files].concat(),
    }
}
