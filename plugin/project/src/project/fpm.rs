//! An fpm package and its dependencies, as libraries and programs.

mod compiling;
mod features;
mod git;
mod manifest;
mod platform;
mod programs;
mod registry;
mod shell;
mod tree;
mod values;
mod version;

pub use shell::named_variables;

use super::{
    InstallRules, MainPrograms, Product, ProductKind, Role,
    describe::{Describer, FpmRules, link_order},
    member::Member,
};
use crate::{
    config::{Document, FILE_NAME, FPM_FILE_NAME},
    discover::Patterns,
};
use features::{BUILTIN, Choice};
use fortmod_scanner::{Result, diagnostic::Severity, modules::graph::ScopeId, paths};
use manifest::{LibraryKind, Manifest};
use platform::Platform;
use std::path::{Component, Path, PathBuf};
use tree::{Package, Request, Stage, Tree};

impl Package {
    fn source_folder(&self) -> PathBuf {
        let named = self.manifest.library.source_dir.as_deref();
        paths::absolute(&self.root, named.unwrap_or("src"))
    }

    fn include_folders(&self) -> Vec<PathBuf> {
        let named = self.manifest.library.include_dir.clone();
        let folders = named.unwrap_or(vec!["include".into()]).into_iter();
        folders
            .map(|folder| paths::absolute(&self.root, folder))
            .filter(|folder| folder.is_dir())
            .collect()
    }
}

/// For a command that would describe the sources in `root` without the fpm.toml there. Fails if that
/// has a key without which they may give another program.
pub fn refuse_to_drop_manifest(root: &Path, help: &str) -> Result<()> {
    const KEYS: [&[&str]; 4] = [
        &["preprocess"],
        &["features"],
        &["dependencies"],
        &["build", "link"],
    ];
    let path = root.join(FPM_FILE_NAME);
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let document = Document::read_lossy(&path)?;
    let top: toml::Value = document.parse()?;
    let is_given = |keys: &&[&str]| {
        let value = keys.iter().try_fold(&top, |table, key| table.get(key));
        value.is_some_and(|value| !values::strings("", value).is_empty())
    };
    KEYS.into_iter().find(is_given).map_or(Ok(()), |keys| {
        let message = format!("`{}` of {FPM_FILE_NAME} would be lost", keys.join("."));
        Err(document.fault(keys, "", message).help(help))
    })
}

impl<'a> Describer<'a> {
    /// Returns its libraries.
    pub(super) fn add_fpm_package(&mut self, member: &Member) -> Result<Vec<ScopeId>> {
        self.follow_manifest(member).map_err(|fault| {
            if fault.severity != Severity::Fault {
                return fault;
            }
            let way_out = format!(
                "to build it as a bare folder, without the macros and flags of {FPM_FILE_NAME}, write `version = 1` into {}",
                member.root.join(FILE_NAME).display()
            );
            let help = Vec::from_iter(fault.help.iter().chain([&way_out]).cloned());
            fault.help(help.join("\n"))
        })
    }

    fn follow_manifest(&mut self, member: &Member) -> Result<Vec<ScopeId>> {
        let is_built = member.dependency_name.is_none();
        let profile = self.settings.profile.as_deref();
        let choice = Choice {
            profile: profile.filter(|name| is_built || BUILTIN.contains(name)),
            features: if is_built {
                &self.settings.features
            } else {
                &[]
            },
            is_users: true,
        };
        self.out.read_files.push(member.root.join(FPM_FILE_NAME));
        let platform = Platform::new(self.family, &self.settings.compiler);
        let manifest = Manifest::read(member.root, platform, choice)?;
        let requests = Request::all_in(&["dependencies"], &manifest.dependencies);
        let mut tree = Tree::new(self.settings, platform, member.root, manifest);
        tree.add(requests, Stage::Library, true)?;
        tree.tell_stdlib_of_blas();
        let mut rules = FpmRules::default();
        if is_built {
            self.add_dependencies_of_programs(&mut tree, &mut rules)?;
        }
        self.out.read_files.append(&mut tree.read_files);
        self.finder
            .warnings
            .append(&mut tree.packages[0].manifest.warnings);
        for package in &tree.packages {
            self.finder.folders.insert(package.root.clone());
            self.out
                .read_files
                .push(package.manifest.document.path.clone());
            self.out
                .read_files
                .extend(package.manifest.version_file.clone());
            rules
                .external_modules
                .extend(package.manifest.build.external_modules.clone());
        }

        let exclude = Patterns::new(&self.settings.root, &self.settings.exclude)?;
        let counted = self.out.sources.len();
        let libraries = self.add_libraries(member, &tree, &exclude)?;
        if is_built {
            self.add_programs(member, &tree, &libraries, &exclude, &mut rules)?;
            let has_c = self
                .out
                .products
                .iter()
                .any(|product| !product.c_sources.is_empty());
            let root = &tree.packages[0];
            if self.out.sources.len() == counted && !has_c && root.include_folders().is_empty() {
                let fault = root.manifest.document.fault(
                    &[],
                    "source-dir",
                    "there are no sources in app/ or in `library.source-dir`",
                );
                return Err(fault.help("move them into src/, or name their folder in that key"));
            }
            self.out.install = install_rules(&root.manifest)?;
            self.out.fpm = Some(rules);
        }
        Ok(libraries.into_iter().map(|(id, _)| id).collect())
    }

    fn add_dependencies_of_programs(&self, tree: &mut Tree, rules: &mut FpmRules) -> Result<()> {
        let (manifest, picked) = (&tree.packages[0].manifest, &self.settings.programs);
        let takes_all = self.takes_all_dependencies;
        let mut for_programs = Vec::new();
        let mut for_tests = Request::all_in(&["dev-dependencies"], &manifest.dev_dependencies);
        for (within, program) in manifest.programs() {
            let requests = Request::all_in(within, &program.dependencies);
            if within[0] == "test" {
                for_tests.extend(requests);
            } else if picked.is_empty() || picked.contains(&program.name) || takes_all {
                for_programs.extend(requests);
            } else {
                rules.has_skipped_dependencies |= !requests.is_empty();
            }
        }
        tree.add(for_programs, Stage::Programs, true)?;
        let has_all = tree.add(for_tests, Stage::Tests, self.settings.tests || takes_all)?;
        if tree.has_stdlib_metapackage && takes_all {
            tree.add(Request::test_drive(), Stage::Tests, true)?;
        }
        rules.can_build_tests = has_all && !takes_all;
        // Programs do not see the libraries that are there for the tests alone.
        rules.has_skipped_dependencies |= !has_all
            || tree.has_stdlib_metapackage
            || tree.packages.iter().any(|each| each.stage == Stage::Tests);
        Ok(())
    }

    /// One library for all packages, unless the root asks for one each. Users come first.
    fn add_libraries(
        &mut self,
        member: &Member,
        tree: &Tree,
        exclude: &Patterns,
    ) -> Result<Vec<(ScopeId, Stage)>> {
        let kinds = &tree.packages[0].manifest.library.kinds;
        let (is_shared, is_static) = (
            kinds.contains(&LibraryKind::Shared),
            kinds.contains(&LibraryKind::Static),
        );
        let is_one = !is_shared && !is_static;
        let is_built = member.dependency_name.is_none();
        let mut ids = Vec::new();
        for (index, package) in tree.packages.iter().enumerate() {
            if index == 0 || !is_one {
                let stage = if is_one { Stage::Tests } else { package.stage };
                let library = Product {
                    name: package.manifest.name.clone(),
                    kind: if is_shared {
                        ProductKind::Shared
                    } else {
                        ProductKind::Static
                    },
                    is_also_static: is_shared && is_static,
                    role: if index == 0 && is_built {
                        Role::Main
                    } else {
                        Role::Dependency
                    },
                    has_top_module_folder: is_one && is_built,
                    ..self.product_with_flags(member, tree, package.stage, stage)?
                };
                ids.push(self.push(member, library)?);
            }
            let id = ids[ids.len() - 1];
            self.out.products[id]
                .header_folders
                .extend(package.include_folders());
            let folder = package.source_folder();
            if folder.is_dir() {
                // A git dependency lies in the build folder, which `--exclude` may well cover.
                let nothing = Patterns::default();
                let mut sources = self.sources_in(
                    package,
                    &folder,
                    true,
                    if index == 0 { exclude } else { &nothing },
                )?;
                if index == 0 {
                    let mains = programs::declared_mains(package);
                    sources.retain(|path| !mains.contains(path));
                } else if is_one {
                    self.out.optional.extend(sources.iter().cloned());
                }
                self.add_package_sources(member, tree, package, package.stage, id, sources)?;
            }
        }
        if is_one {
            return Ok(vec![(ids[0], Stage::Library)]);
        }
        let needs = |index: usize| {
            let names = tree.packages[index].manifest.dependencies.keys();
            Vec::from_iter(names.filter_map(|name| tree.loaded.get(name)).copied())
        };
        for (index, id) in ids.iter().enumerate() {
            self.out.products[*id].uses = link_order(index, needs)
                .0
                .into_iter()
                .map(|used| ids[used])
                .collect();
        }
        let all = ids.len();
        let (order, _) = link_order(all, |index| {
            if index == all {
                (0..all).collect()
            } else {
                needs(index)
            }
        });
        Ok(order
            .into_iter()
            .map(|index| (ids[index], tree.packages[index].stage))
            .collect())
    }

    /// Its link has what the packages up to `linked` ask for.
    fn product_with_flags(
        &mut self,
        member: &Member,
        tree: &Tree,
        stage: Stage,
        linked: Stage,
    ) -> Result<Product> {
        let (maker, table) = self.fpm_flags(member, tree, stage)?;
        let (link_maker, link_table) = self.fpm_flags(member, tree, linked)?;
        Ok(Product {
            flags: maker.fortran(&[&table])?.flags,
            flags_for_users: maker.flags_for_users(&[&table])?,
            link_flags: link_maker.link_flags(&[&link_table])?,
            cxx_link_flags: link_maker.packages.cxx_link,
            mains: MainPrograms::AreLeftOut,
            ..Product::default()
        })
    }
}

fn install_rules(manifest: &Manifest) -> Result<InstallRules> {
    // fpm puts the prefix before an absolute path too.
    let module_folder = manifest.install.module_dir.as_ref();
    let module_folder = module_folder.map(|path| PathBuf::from(path.trim_start_matches('/')));
    let stays_inside = |folder: &Path| {
        folder
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    if !module_folder.as_deref().is_none_or(stays_inside) {
        let fault = manifest.document.fault(
            &["install"],
            "module-dir",
            "`install.module-dir` leads out of the prefix",
        );
        return Err(fault.help("give a path without `..`"));
    }
    Ok(InstallRules {
        version: manifest.version.clone(),
        omits_libraries: manifest.install.library == Some(false),
        takes_tests: manifest.install.test,
        module_folder,
    })
}
