//! Copies a built project into a prefix, which can be moved afterwards.

mod module_list;
mod package_files;

use crate::{
    discover::{Finder, Patterns},
    project::{Product, ProductKind, Project, Role},
    steps::{LinkKind, LinkStep, Steps},
};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Digest, Result, files,
    modules::graph::ScopeId,
    paths::{self, text},
    words::to_text,
};
use package_files::Package;
use std::{
    collections::BTreeMap,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

const HEADER_EXTENSIONS: [&str; 7] = ["h", "hh", "hpp", "inc", "fh", "fi", "H"];

/// The module files of one library.
struct LibraryModules {
    name: String,
    /// Where each was built, by its path below a folder of modules.
    files: BTreeMap<PathBuf, PathBuf>,
}

enum Contents {
    CopyOf(PathBuf),
    Program(PathBuf),
    Text(String),
}

pub struct Plan {
    /// By their paths below the prefix.
    files: BTreeMap<PathBuf, Contents>,
    modules: Vec<LibraryModules>,
    /// Gets a second copy of every module.
    shared_module_folder: Option<PathBuf>,
    /// What has to be built first.
    pub outputs: Vec<PathBuf>,
}

impl Plan {
    /// `prefix` is absolute.
    pub fn new(project: &Project, steps: &Steps, prefix: &Path) -> Result<Self> {
        let mut plan = Self {
            files: BTreeMap::new(),
            modules: Vec::new(),
            shared_module_folder: project.install.module_folder.clone(),
            outputs: Vec::new(),
        };
        let rules = &project.install;
        let is_wanted = |product: &Product| match product.kind {
            ProductKind::Program => {
                product.role == Role::Main || (product.role == Role::Test && rules.takes_tests)
            }
            // The programs need it to start.
            ProductKind::Shared => true,
            ProductKind::Static => {
                !product.is_support() && !product.is_incomplete && !rules.omits_libraries
            }
        };
        let links = steps.links.iter().filter(|link| {
            link.kind != LinkKind::Alias && is_wanted(&project.products[link.product])
        });
        let links: Vec<_> = links.collect();
        for LinkStep { output, kind, .. } in &links {
            let contents = if *kind == LinkKind::Link {
                Contents::Program
            } else {
                Contents::CopyOf
            };
            plan.files.insert(
                paths::relative(&project.settings.build, output),
                contents(output.clone()),
            );
            plan.outputs.push(output.clone());
        }
        // A shared library's step comes after that of its archive.
        let link_of = |id: ScopeId| links.iter().rev().find(|link| link.product == id).copied();
        let is_packaged = |id: &ScopeId| {
            let product = &project.products[*id];
            let has_contents = link_of(*id).is_some()
                || !product.header_folders.is_empty()
                || product.uses.iter().any(|used| link_of(*used).is_some());
            !product.is_program() && is_wanted(product) && !rules.omits_libraries && has_contents
        };
        for id in project.products.indices().filter(is_packaged) {
            let uses = project.products[id]
                .uses
                .iter()
                .filter(|used| is_packaged(used));
            let requires = uses
                .map(|used| project.products[*used].name.as_str())
                .collect();
            plan.add_library(project, steps, id, link_of(id), requires, prefix)?;
        }
        if plan.files.is_empty() {
            return Err(Diagnostic::fault("there is nothing to install").help("tests and examples are not installed, nor a library whose fpm.toml says `install.library = false`"));
        }
        Ok(plan)
    }

    fn add_library(
        &mut self,
        project: &Project,
        steps: &Steps,
        id: ScopeId,
        link: Option<&LinkStep>,
        requires: Vec<&str>,
        prefix: &Path,
    ) -> Result<()> {
        let (product, graph) = (&project.products[id], &project.graph);
        let name = &product.name;
        let include = include_folder(name);
        let compiles = || {
            steps
                .fortran
                .iter()
                .filter(|step| graph.units[step.unit].scope == id)
        };
        let mut modules = BTreeMap::new();
        for module in compiles().flat_map(|step| &steps.graph.nodes[step.unit].writes) {
            let file = paths::relative(&graph.scopes[id].module_folder, module);
            for folder in [&include].into_iter().chain(&self.shared_module_folder) {
                self.files
                    .insert(folder.join(&file), Contents::CopyOf(module.clone()));
            }
            modules.insert(file, module.clone());
        }
        self.modules.push(LibraryModules {
            name: name.clone(),
            files: modules,
        });
        let mut finder = Finder {
            build: project.settings.build.clone(),
            ..Finder::default()
        };
        for folder in product
            .header_folders
            .iter()
            .rev()
            .filter(|folder| folder.is_dir())
        {
            let is_header = |path: &Path| {
                let has_extension = HEADER_EXTENSIONS
                    .iter()
                    .any(|extension| path.extension().is_some_and(|own| own == *extension));
                (has_extension || folder.ends_with("include"))
                    && (folder.starts_with(prefix) || !path.starts_with(prefix.join(&include)))
            };
            for header in finder.under(folder, &Patterns::default(), &is_header)? {
                self.files.insert(
                    include.join(paths::relative(folder, &header)),
                    Contents::CopyOf(header),
                );
            }
        }
        // No symbol refers to block data, so a linker may leave it in the archive.
        let mut objects = Vec::new();
        let block_data = compiles().filter(|step| {
            product.kind == ProductKind::Static && graph.units[step.unit].scans[0].has_block_data
        });
        for (index, step) in block_data.enumerate() {
            let path = format!("lib/{name}/block-data-{index}.o");
            self.files
                .insert(path.clone().into(), Contents::CopyOf(step.object.clone()));
            objects.push(path);
        }

        let is_installed = |folder: &&str| {
            project.products.iter().any(|other| {
                other
                    .header_folders
                    .iter()
                    .any(|own| own == Path::new(folder))
            })
        };
        let folders = product
            .flags_for_users
            .iter()
            .filter_map(|flag| flag.strip_prefix("-I"));
        let package = Package {
            name,
            version: project.install.version.as_deref().unwrap_or("0"),
            prefix: &text(prefix),
            file: link.and_then(|link| link.output.file_name()).map(text),
            is_shared: product.kind == ProductKind::Shared,
            objects,
            requires,
            include_folders: folders.filter(|folder| !is_installed(folder)).collect(),
            link_flags: link_flags(
                project,
                link.map_or(&product.link_flags, |link| &link.flags_for_users),
            )?,
        };
        self.files.extend(
            package
                .files()
                .into_iter()
                .map(|(path, text)| (path.into(), Contents::Text(text))),
        );
        Ok(())
    }

    /// `root` is the prefix, below DESTDIR if there is one. Returns the number of files.
    pub fn write(&self, root: &Path) -> Result<usize> {
        let shared = (self.shared_module_folder.as_ref()).map(|folder| root.join(folder));
        for LibraryModules { name, files } in &self.modules {
            let digests = files
                .iter()
                .map(|(file, built)| Ok((file.clone(), Digest::of_file(built)?)))
                .collect::<Result<_>>()?;
            let own = root.join(include_folder(name));
            module_list::update(name, &digests, &own, shared.as_deref())?;
        }
        for (path, contents) in &self.files {
            let (bytes, mode) = match contents {
                Contents::CopyOf(source) => (files::read(source)?, 0o644),
                Contents::Program(source) => (files::read(source)?, 0o755),
                Contents::Text(text) => (text.clone().into_bytes(), 0o644),
            };
            let path = root.join(path);
            // An equal file keeps its date, so that its users are not built again.
            if files::write_if_changed(&path, &bytes)? {
                tracing::debug!(?path, "installed");
                std::fs::set_permissions(&path, Permissions::from_mode(mode))
                    .map_err(Diagnostic::io("set the mode of", &path))?;
            }
        }
        Ok(self.files.len())
    }
}

fn include_folder(library: &str) -> PathBuf {
    Path::new("include").join(library)
}

/// Those that a user's link needs, each as one word: pkg-config and CMake both drop a repeated one.
fn link_flags(project: &Project, words: &[String]) -> Result<Vec<String>> {
    let args = CompilerArgs::parse(project.family, words, &project.settings.build)?;
    let mut flags = Vec::<String>::new();
    let mut follows_xlinker = false;
    for argument in args
        .arguments
        .iter()
        .filter(|argument| argument.is_for_linker() || argument.needs_runtime())
    {
        let value = argument
            .text()
            .filter(|value| argument.option == "-Xlinker" && !value.contains(','));
        match (value, flags.last_mut()) {
            (Some(value), Some(last)) if follows_xlinker => *last += &format!(",{value}"),
            (Some(value), _) => flags.push(format!("-Wl,{value}")),
            (None, _) => flags.extend(to_text(&argument.words)?),
        }
        follows_xlinker = value.is_some();
    }
    Ok(flags)
}
