//! The commands that build a project, with their inputs and outputs. All run in the build folder.

mod link;

pub use link::LinkStep;

use crate::project::{Product, Project};
use fortmod_scanner::Digest;
use fortmod_scanner::{
    IndexVec, Result,
    modules::graph::{ScopeId, UnitId, artifacts::Artifacts},
    toolchain::args::Argument,
    words,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Paths in fields are absolute. Those in commands are as `Settings::name_of` gives them.
pub struct Steps {
    pub fortran: IndexVec<UnitId, FortranStep>,
    pub c: Vec<CStep>,
    /// Each after those that it needs.
    pub links: Vec<LinkStep>,
}

pub struct FortranStep {
    pub unit: UnitId,
    pub object: PathBuf,
    /// The compiler's arguments, up to `-c SOURCE -o OBJECT`.
    pub flags: Vec<String>,
    pub includes: BTreeSet<PathBuf>,
    pub modules_read: Vec<Arc<Path>>,
    pub modules_written: BTreeSet<PathBuf>,
}

pub struct CStep {
    pub product: ScopeId,
    pub source: PathBuf,
    pub object: PathBuf,
    /// Also writes `OBJECT.d`.
    pub command: Vec<String>,
}

impl Steps {
    pub fn new(project: &Project) -> Result<Self> {
        let artifacts = Artifacts::predict(&project.graph);
        let fortran = project
            .graph
            .units
            .indices()
            .map(|unit| fortran_step(project, &artifacts, unit));
        let fortran = fortran.collect::<Result<IndexVec<_, _>>>()?;
        let mut c = Vec::new();
        for (id, product) in project.products.iter_enumerated() {
            c.extend(
                product
                    .c_sources
                    .iter()
                    .map(|(source, flags)| c_step(project, id, source, flags)),
            );
        }
        let links = link::steps(project, &fortran.raw, &c)?;
        Ok(Self { fortran, c, links })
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

fn fortran_step(project: &Project, artifacts: &Artifacts, id: UnitId) -> Result<FortranStep> {
    let (graph, unit) = (&project.graph, &project.graph.units[id]);
    let conventions = unit.context.toolchain.family.conventions();
    let folder = |scope: &ScopeId| {
        project
            .settings
            .name_of(&graph.scopes[*scope].module_folder)
    };
    // The build's own folders come first, so that no installed copy of a module is ever preferred.
    let own = [unit.scope]
        .into_iter()
        .chain(graph.scopes[unit.scope].sees.iter().copied());
    let mut flags: Vec<_> = own.map(|scope| format!("-I{}", folder(&scope))).collect();
    flags.extend(with_short_paths(
        project,
        unit.context
            .args
            .arguments
            .iter()
            .filter(|a| !a.is_for_linker()),
    )?);
    // flang's front end reads CUDA Fortran, but its driver takes such a file for the linker's.
    if conventions
        .dialect
        .file_kind(&unit.source)
        .is_some_and(|kind| kind.cuda)
    {
        flags.extend(
            conventions
                .cuda_source_flags
                .iter()
                .map(|flag| flag.to_string()),
        );
    }
    flags.extend(
        conventions
            .module_writing_flags
            .iter()
            .map(|flag| flag.to_string()),
    );
    flags.extend([
        conventions.module_folder_flags[0].into(),
        folder(&unit.scope),
    ]);
    Ok(FortranStep {
        unit: id,
        object: object_path(project, &project.products[unit.scope], &unit.source),
        flags,
        includes: unit
            .scans
            .iter()
            .flat_map(|scan| &scan.includes)
            .filter(|path| **path != unit.source)
            .cloned()
            .collect(),
        modules_read: artifacts.inputs(id)?,
        modules_written: artifacts.outputs(id),
    })
}

impl FortranStep {
    /// The arguments that follow `flags`.
    pub fn files(&self, project: &Project) -> [String; 4] {
        let name = |path| project.settings.name_of(path);
        [
            "-c".into(),
            name(&project.graph.units[self.unit].source),
            "-o".into(),
            name(&self.object),
        ]
    }
}

fn c_step(project: &Project, product: ScopeId, source: &Path, flags: &[String]) -> CStep {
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
    CStep {
        product,
        source: source.into(),
        object,
        command: [&settings.c_compiler, flags, &files].concat(),
    }
}
