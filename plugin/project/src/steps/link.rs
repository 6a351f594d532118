//! The commands that archive or link each library and program.

use super::{CStep, FortranStep, with_short_paths};
use crate::project::{Product, ProductKind, Project};
use fortmod_scanner::{
    CompilerArgs, Family, Result, modules::graph::ScopeId, paths::text, toolchain::args::Argument,
};
use fortmod_scanner::{IndexVec, words};
use std::path::{Path, PathBuf};

pub struct LinkStep {
    pub product: ScopeId,
    pub output: PathBuf,
    /// The command is `before`, the objects, then `after`. An archive must be removed first.
    pub before: Vec<String>,
    pub objects: Vec<PathBuf>,
    pub after: Vec<String>,
    /// The libraries and other files that it reads.
    pub libraries: Vec<PathBuf>,
    /// For an archive: the Fortran compiler's flags for a link that uses it.
    pub flags_for_users: Vec<String>,
    pub has_block_data: bool,
}

/// Each after those that it needs.
pub fn steps(project: &Project, fortran: &[FortranStep], c: &[CStep]) -> Result<Vec<LinkStep>> {
    let mut linker = Linker::new(project, fortran, c);
    let mut order: Vec<_> = (0..project.products.len())
        .map(ScopeId::new)
        .filter(|id| !linker.objects[*id].is_empty())
        .collect();
    order.sort_by_key(|id| project.products[*id].uses.len());
    order.into_iter().map(|id| linker.step(id)).collect()
}

struct Linker<'a> {
    project: &'a Project,
    family: Family,
    objects: IndexVec<ScopeId, Vec<PathBuf>>,
    /// No symbol refers to a block data unit, so the linker would leave it in the archive.
    block_data: IndexVec<ScopeId, Vec<PathBuf>>,
    runtime_flags: IndexVec<ScopeId, Vec<Argument>>,
}

impl<'a> Linker<'a> {
    fn new(project: &'a Project, fortran: &[FortranStep], c: &[CStep]) -> Self {
        let count = project.products.len();
        let mut linker = Self {
            project,
            family: project.family,
            objects: vec![Vec::new(); count].into(),
            block_data: vec![Vec::new(); count].into(),
            runtime_flags: vec![Vec::new(); count].into(),
        };
        for (unit, step) in project.graph.units.iter().zip(fortran) {
            linker.objects[unit.scope].push(step.object.clone());
            if unit.scans.iter().any(|scan| scan.has_block_data) {
                linker.block_data[unit.scope].push(step.object.clone());
            }
            for argument in unit
                .context
                .args
                .arguments
                .iter()
                .filter(|argument| argument.needs_runtime())
            {
                if !linker.runtime_flags[unit.scope].contains(argument) {
                    linker.runtime_flags[unit.scope].push(argument.clone());
                }
            }
        }
        c.iter()
            .for_each(|step| linker.objects[step.product].push(step.object.clone()));
        linker
    }

    fn output(&self, id: ScopeId) -> PathBuf {
        let Product { name, kind, .. } = &self.project.products[id];
        self.project.settings.build.join(match kind {
            ProductKind::Static => format!("lib/lib{name}.a"),
            ProductKind::Shared => format!("lib/lib{name}{}", std::env::consts::DLL_SUFFIX),
            ProductKind::Program => format!("bin/{name}"),
        })
    }

    fn step(&mut self, id: ScopeId) -> Result<LinkStep> {
        let (project, product) = (self.project, &self.project.products[id]);
        let (settings, output) = (&project.settings, self.output(id));
        let mut objects = self.objects[id].clone();
        let (leading, trailing) = self.flags(id)?;
        let has_block_data = !self.block_data[id].is_empty();
        if product.kind == ProductKind::Static {
            let flags = leading.into_iter().chain(trailing);
            let before = [
                self.archiver(),
                vec!["qcs".into(), settings.name_of(&output)],
            ]
            .concat();
            return Ok(LinkStep {
                product: id,
                output,
                before,
                objects,
                after: Vec::new(),
                libraries: Vec::new(),
                flags_for_users: words::to_text(flags.flat_map(|argument| argument.words))?,
                has_block_data,
            });
        }
        let used = || {
            product
                .uses
                .iter()
                .copied()
                .filter(|used| !self.objects[*used].is_empty())
        };
        let is_in_shared = |used: &ScopeId| {
            product
                .uses
                .iter()
                .map(|other| &project.products[*other])
                .any(|other| other.kind == ProductKind::Shared && other.uses.contains(used))
        };
        let archives = used().filter(|used| {
            project.products[*used].kind == ProductKind::Static && !is_in_shared(used)
        });
        objects.extend(archives.flat_map(|used| self.block_data[used].clone()));

        let mut before = settings.compiler.clone();
        before.extend(with_short_paths(project, leading.iter())?);
        before.extend(self.shared_library_flags(product, &output));
        before.extend(["-o".into(), settings.name_of(&output)]);
        let mut libraries: Vec<_> = used().map(|used| self.output(used)).collect();
        let mut after: Vec<_> = libraries
            .iter()
            .map(|path| settings.name_of(path))
            .collect();
        after.extend(with_short_paths(project, trailing.iter())?);
        libraries.extend(outside_files(&[leading, trailing].concat()));
        Ok(LinkStep {
            product: id,
            output,
            before,
            objects,
            after,
            libraries,
            flags_for_users: Vec::new(),
            has_block_data,
        })
    }

    /// The flags of a product's link: those before the objects, and those after them.
    fn flags(&self, id: ScopeId) -> Result<(Vec<Argument>, Vec<Argument>)> {
        let (project, product) = (self.project, &self.project.products[id]);
        let settings = &project.settings;
        let parse = |words: &[String], folder| {
            Ok(CompilerArgs::parse(self.family, words, folder)?
                .with_absolute_paths()
                .arguments)
        };
        let mut arguments: Vec<Argument> = parse(&product.flags, &settings.build)?;
        let linked = product.uses.iter().chain([&id]);
        for argument in linked.flat_map(|id| &self.runtime_flags[*id]) {
            arguments.extend((!arguments.contains(argument)).then(|| argument.clone()));
        }
        // `offload = false` on one file must not take the devices out of the whole link.
        if !settings
            .flags
            .iter()
            .any(|flag| flag == "-foffload=disable")
        {
            arguments.retain(|argument| argument.option != "-foffload=disable");
        }
        arguments.retain(|argument| !argument.is_for_source_text());
        let (mut trailing, mut leading): (Vec<_>, Vec<_>) =
            arguments.into_iter().partition(Argument::is_for_linker);
        for id in [id].iter().chain(&product.uses) {
            trailing.extend(parse(&project.products[*id].link_flags, &settings.build)?);
        }
        trailing.extend(parse(&settings.link_libraries, &settings.flags_folder)?);
        leading.extend(parse(&settings.link_flags, &settings.flags_folder)?);
        Ok((leading, trailing))
    }

    fn shared_library_flags(&self, product: &Product, output: &Path) -> Vec<String> {
        let is_apple = cfg!(target_os = "macos");
        let mut flags = Vec::new();
        if product.kind == ProductKind::Shared {
            let option = if is_apple {
                "-install_name,@rpath/"
            } else {
                "-soname,"
            };
            flags.extend([
                "-shared".into(),
                format!(
                    "-Wl,{option}{}",
                    output.file_name().map(text).unwrap_or_default()
                ),
            ]);
        }
        if product
            .uses
            .iter()
            .any(|used| self.project.products[*used].kind == ProductKind::Shared)
        {
            flags.push(format!(
                "-Wl,-rpath,{}/../lib",
                if is_apple { "@loader_path" } else { "$ORIGIN" }
            ));
        }
        flags
    }

    fn archiver(&self) -> Vec<String> {
        let Project {
            settings, graph, ..
        } = self.project;
        let name = self.family.conventions().own_archiver;
        let programs = graph
            .units
            .first()
            .filter(|_| name.is_some())
            .map(|unit| &unit.context.toolchain.programs);
        let mut beside = programs
            .into_iter()
            .flatten()
            .filter_map(|path| Some(path.canonicalize().ok()?.with_file_name(name?)));
        match settings.archiver.is_empty() {
            true => vec![beside.find(|path| path.is_file()).map_or("ar".into(), text)],
            false => settings.archiver.clone(),
        }
    }
}

/// The files that link flags name, directly or with `-l` in a `-L` folder.
fn outside_files(arguments: &[Argument]) -> Vec<PathBuf> {
    let values = |option| {
        arguments
            .iter()
            .filter(move |a| a.option == option)
            .filter_map(|a| a.value.as_deref())
    };
    let names = values("-l").map(|name| name.display()).flat_map(|name| {
        [
            format!("lib{name}.a"),
            format!("lib{name}{}", std::env::consts::DLL_SUFFIX),
        ]
    });
    let by_name =
        names.flat_map(|name| values("-L").map(move |folder| Path::new(folder).join(&name)));
    let direct = values("")
        .chain(values("-Xoffload-linker"))
        .map(PathBuf::from);
    direct
        .chain(by_name)
        .filter(|path| path.is_absolute() && path.is_file())
        .collect()
}
