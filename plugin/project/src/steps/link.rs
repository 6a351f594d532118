//! The commands that archive or link each library and program.

mod members;

use super::{CStep, FortranStep, with_short_paths};
use crate::project::{Product, ProductKind, Project};
use fortmod_scanner::{
    CompilerArgs, IndexVec, Result,
    modules::graph::ScopeId,
    paths::{self, text},
    toolchain::{args::Argument, family::Driver},
    words,
};
use members::Members;
use std::{
    env::consts::DLL_SUFFIX,
    path::{Path, PathBuf},
};

const IS_APPLE: bool = cfg!(target_os = "macos");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    /// The old output must be removed first.
    Archive,
    Link,
    /// A symbolic link to a program. The command has no objects.
    Alias,
}

pub struct LinkStep {
    pub product: ScopeId,
    pub kind: LinkKind,
    pub output: PathBuf,
    /// The command is `before`, the objects, then `after`.
    pub before: Vec<String>,
    pub objects: Vec<PathBuf>,
    pub after: Vec<String>,
    /// The libraries and other files that it reads.
    pub libraries: Vec<PathBuf>,
    /// For a library: the Fortran compiler's flags for a link that uses it.
    pub flags_for_users: Vec<String>,
    pub has_block_data: bool,
}

/// Each after those that it needs.
pub fn steps(project: &Project, fortran: &[FortranStep], c: &[CStep]) -> Result<Vec<LinkStep>> {
    let linker = Linker::new(project, fortran, c);
    let mut order: Vec<_> = project
        .products
        .indices()
        .filter(|id| linker.members.has_any(*id))
        .collect();
    order.sort_by_key(|id| project.products[*id].uses.len());
    let mut steps = Vec::new();
    for id in order {
        let product = &project.products[id];
        if product.kind == ProductKind::Static || product.is_also_static {
            steps.push(linker.archive(id)?);
        }
        if product.kind != ProductKind::Static {
            steps.push(linker.link(id)?);
        }
        steps.extend(product.alias.as_ref().map(|name| linker.alias(id, name)));
    }
    Ok(steps)
}

struct Linker<'a> {
    project: &'a Project,
    members: Members<'a>,
    /// The flags of each product's compiles that its links need too, such as `-fopenmp`.
    runtime_flags: IndexVec<ScopeId, Vec<&'a Argument>>,
}

impl<'a> Linker<'a> {
    fn new(project: &'a Project, fortran: &'a [FortranStep], c: &'a [CStep]) -> Self {
        let mut runtime_flags =
            IndexVec::<ScopeId, _>::from_vec(vec![Vec::new(); project.products.len()]);
        let mut contexts: Vec<_> = project
            .graph
            .units
            .iter()
            .map(|unit| (unit.scope, &unit.context))
            .collect();
        contexts.dedup_by_key(|(scope, context)| (*scope, std::sync::Arc::as_ptr(context)));
        for (scope, context) in contexts {
            for argument in context
                .args
                .arguments
                .iter()
                .filter(|argument| argument.needs_runtime())
            {
                if !runtime_flags[scope].contains(&argument) {
                    runtime_flags[scope].push(argument);
                }
            }
        }
        Self {
            project,
            members: Members::new(project, fortran, c),
            runtime_flags,
        }
    }

    fn archive_path(&self, id: ScopeId) -> PathBuf {
        let product = &self.project.products[id];
        // What lies in lib/ is whole, and for others to use.
        let folder = match product.is_support()
            || (product.is_incomplete && product.kind == ProductKind::Static)
        {
            true => Path::new("obj").join(product.subfolder()),
            false => "lib".into(),
        };
        self.project
            .settings
            .build
            .join(folder)
            .join(format!("lib{}.a", product.name))
    }

    fn output(&self, id: ScopeId) -> PathBuf {
        let Product { name, kind, .. } = &self.project.products[id];
        let build = &self.project.settings.build;
        match kind {
            ProductKind::Static => self.archive_path(id),
            ProductKind::Shared => build.join(format!("lib/lib{name}{DLL_SUFFIX}")),
            ProductKind::Program => build.join("bin").join(name),
        }
    }

    fn step(&self, id: ScopeId, kind: LinkKind, output: PathBuf) -> LinkStep {
        LinkStep {
            product: id,
            kind,
            output,
            before: Vec::new(),
            objects: Vec::new(),
            after: Vec::new(),
            libraries: Vec::new(),
            flags_for_users: Vec::new(),
            has_block_data: self.members.has_block_data(id),
        }
    }

    fn archive(&self, id: ScopeId) -> Result<LinkStep> {
        let output = self.archive_path(id);
        let (leading, trailing) = self.flags(id)?;
        let name = self.project.settings.name_of(&output);
        Ok(LinkStep {
            before: [self.archiver(), vec!["qcs".into(), name]].concat(),
            objects: self.members.own(id),
            flags_for_users: all_words(&leading, &trailing)?,
            ..self.step(id, LinkKind::Archive, output)
        })
    }

    fn alias(&self, id: ScopeId, name: &str) -> LinkStep {
        let settings = &self.project.settings;
        let (program, output) = (self.output(id), settings.build.join("bin").join(name));
        let way = paths::relative(output.parent().unwrap_or(&output), &program);
        LinkStep {
            before: vec![
                "ln".into(),
                "-sf".into(),
                "--".into(),
                text(way),
                settings.name_of(&output),
            ],
            libraries: vec![program],
            ..self.step(id, LinkKind::Alias, output)
        }
    }

    fn link(&self, id: ScopeId) -> Result<LinkStep> {
        let (project, product) = (self.project, &self.project.products[id]);
        let (settings, output) = (&project.settings, self.output(id));
        let (leading, trailing) = self.flags(id)?;
        let used: Vec<_> = product
            .uses
            .iter()
            .copied()
            .filter(|used| self.members.has_any(*used))
            .collect();

        let mut before = settings.compiler.clone();
        before.extend(with_short_paths(project, leading.iter())?);
        before.extend(self.shared_library_flags(product, &output));
        if product.is_program() && !self.members.has_fortran_main(id) {
            before.extend(project.family.building().foreign_main.map(String::from));
        }
        before.extend(["-o".into(), settings.name_of(&output)]);
        let mut libraries: Vec<_> = used.iter().map(|used| self.output(*used)).collect();
        let mut after: Vec<_> = libraries
            .iter()
            .map(|path| settings.name_of(path))
            .collect();
        // In a group, a library can call a procedure of one that uses it. Apple's linker needs none.
        let takes_group = !IS_APPLE && project.family.conventions().driver != Driver::Opaque;
        if takes_group
            && used
                .split_last()
                .is_some_and(|(_, users)| users.iter().any(|id| self.members.has_procedures(*id)))
        {
            after.insert(0, "-Wl,--start-group".into());
            after.push("-Wl,--end-group".into());
        }
        after.extend(with_short_paths(project, trailing.iter())?);
        libraries.extend(outside_files(&[&leading[..], &trailing].concat()));
        Ok(LinkStep {
            before,
            objects: self.members.linked_directly(id),
            after,
            libraries,
            flags_for_users: all_words(&leading, &trailing)?,
            ..self.step(id, LinkKind::Link, output)
        })
    }

    /// The flags of a product's link: those before the objects, and those after them.
    fn flags(&self, id: ScopeId) -> Result<(Vec<Argument>, Vec<Argument>)> {
        let (project, product) = (self.project, &self.project.products[id]);
        let settings = &project.settings;
        let parse = |words: &[String], folder| match words {
            [] => Ok(Vec::new()),
            _ => CompilerArgs::parse(project.family, words, folder)
                .map(|args| args.with_absolute_paths().arguments),
        };
        let mut arguments = parse(&product.flags, &settings.build)?;
        for argument in product
            .uses
            .iter()
            .chain([&id])
            .flat_map(|id| &self.runtime_flags[*id])
        {
            arguments.extend((!arguments.contains(argument)).then(|| (*argument).clone()));
        }
        // `offload = false` on one file must not take the devices out of the whole link.
        let no_offload = project.family.conventions().no_offload_flag;
        if let Some(flag) =
            no_offload.filter(|flag| !settings.flags.iter().any(|given| given == flag))
        {
            arguments.retain(|argument| argument.option != flag);
        }
        arguments.retain(|argument| !argument.is_for_source_text());
        let (mut trailing, mut leading): (Vec<_>, Vec<_>) =
            arguments.into_iter().partition(Argument::is_for_linker);
        let linked = || {
            [&id]
                .into_iter()
                .chain(&product.uses)
                .map(|id| &project.products[*id])
        };
        let mut lists: Vec<_> = linked().map(|product| &product.link_flags).collect();
        lists.dedup();
        for words in lists {
            trailing.extend(parse(words, &settings.build)?);
        }
        if linked().any(Product::has_cxx) {
            let mut words: Vec<_> = linked()
                .flat_map(|product| product.cxx_link_flags.clone())
                .collect();
            let is_llvms = IS_APPLE
                || settings
                    .cxx_flags
                    .iter()
                    .any(|flag| flag == "-stdlib=libc++");
            words.push(if is_llvms { "-lc++" } else { "-lstdc++" }.into());
            trailing.extend(parse(&words, &settings.build)?);
        }
        trailing.extend(parse(&settings.link_libraries, &settings.flags_folder)?);
        leading.extend(parse(&settings.link_flags, &settings.flags_folder)?);
        Ok((leading, trailing))
    }

    fn shared_library_flags(&self, product: &Product, output: &Path) -> Vec<String> {
        let mut flags = Vec::new();
        if product.kind == ProductKind::Shared {
            let option = if IS_APPLE {
                "-install_name,@rpath/"
            } else {
                "-soname,"
            };
            let file = output.file_name().map(text).unwrap_or_default();
            flags.extend(["-shared".into(), format!("-Wl,{option}{file}")]);
        }
        // Relative, so that it holds in the build folder and in any prefix.
        if product
            .uses
            .iter()
            .any(|used| self.project.products[*used].kind == ProductKind::Shared)
        {
            let origin = if IS_APPLE { "@loader_path" } else { "$ORIGIN" };
            let up = "/..".repeat(Path::new(&product.name).components().count());
            flags.push(format!("-Wl,-rpath,{origin}{up}/lib"));
        }
        flags
    }

    fn archiver(&self) -> Vec<String> {
        let named = &self.project.settings.archiver;
        if !named.is_empty() {
            return named.clone();
        }
        vec![self.own_archiver().map_or("ar".into(), text)]
    }

    fn own_archiver(&self) -> Option<PathBuf> {
        let archiver = self.project.family.building().own_archiver.as_ref()?;
        let toolchain = &self.project.graph.units.first()?.context.toolchain;
        if let Some(flag) = archiver.only_with {
            let given = self
                .runtime_flags
                .iter()
                .flatten()
                .flat_map(|argument| &argument.words);
            let host = toolchain.targets.first()?;
            let mut all = given.chain(&host.leading_flags).chain(&host.flags);
            all.find(|word| words::starts_with(word, flag))?;
        }
        let programs = toolchain.programs.iter();
        programs
            .filter_map(|program| (archiver.candidates)(&program.canonicalize().ok()?))
            .flatten()
            .find(|path| path.is_file())
    }
}

fn all_words(leading: &[Argument], trailing: &[Argument]) -> Result<Vec<String>> {
    words::to_text(
        leading
            .iter()
            .chain(trailing)
            .flat_map(|argument| &argument.words),
    )
}

/// The files that link flags name, directly or with `-l` in a `-L` folder.
fn outside_files(arguments: &[Argument]) -> Vec<PathBuf> {
    let values = |option| {
        arguments
            .iter()
            .filter(move |a| a.option == option)
            .filter_map(|a| a.value.as_deref())
    };
    let names = values("-l").map(|name| name.display());
    let names = names.flat_map(|name| [format!("lib{name}.a"), format!("lib{name}{DLL_SUFFIX}")]);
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
