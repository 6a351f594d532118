//! An fpm package and its dependencies, as libraries and programs.

mod compiling;
mod features;
mod git;
mod manifest;
mod programs;
mod tree;

use super::{
    InstallRules, MainPrograms, Product, ProductKind, Role,
    describe::{Describer, FpmRules, Member, link_order},
};
use crate::{config::FPM_FILE_NAME, discover::Patterns};
use features::{BUILTIN, Choice};
use fortmod_scanner::{Diagnostic, Result, diagnostic::Severity, modules::graph::ScopeId, paths};
use manifest::{LibraryKind, Manifest};
use std::path::{Component, Path, PathBuf};
use tree::{Package, Stage, Tree};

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

impl<'a> Describer<'a> {
    /// Returns its libraries. A `Severity::Fault` means that the manifest cannot be followed.
    pub(super) fn add_fpm_package(&mut self, member: &Member) -> Result<Vec<ScopeId>> {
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
        let manifest = Manifest::read(member.root, self.family, choice)?;
        let dependencies = manifest.dependencies.clone();
        let mut tree = Tree::new(self.settings, self.family, member.root, manifest);
        tree.add(&dependencies, Stage::Library, true)?;
        let mut rules = FpmRules::default();
        if is_built {
            self.add_dependencies_of_programs(&mut tree, &mut rules)?;
        }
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
        let (mut for_programs, mut for_tests) =
            (toml::Table::new(), manifest.dev_dependencies.clone());
        for program in manifest.executable.iter().chain(&manifest.example) {
            match picked.is_empty() || picked.contains(&program.name) || self.takes_all_dependencies
            {
                true => for_programs.extend(program.dependencies.clone()),
                false => rules.has_skipped_dependencies |= !program.dependencies.is_empty(),
            }
        }
        manifest
            .test
            .iter()
            .for_each(|test| for_tests.extend(test.dependencies.clone()));
        tree.add(&for_programs, Stage::Programs, true)?;
        let has_all = match self.settings.tests || self.takes_all_dependencies {
            // Building the folder as a bare one would not give the tests what they lack.
            true => tree
                .add(&for_tests, Stage::Tests, true)
                .map_err(|fault| Diagnostic {
                    severity: Severity::Unable,
                    ..fault
                })?,
            false => tree.add(&for_tests, Stage::Tests, false).unwrap_or(false),
        };
        rules.can_build_tests = has_all && !self.takes_all_dependencies;
        rules.has_skipped_dependencies |= !has_all;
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
    let module_folder = manifest.install.module_dir.as_ref().map(PathBuf::from);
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
        return Err(fault.help("give a relative path without `..`"));
    }
    Ok(InstallRules {
        version: manifest.version.clone(),
        omits_libraries: manifest.install.library == Some(false),
        takes_tests: manifest.install.test,
        module_folder,
    })
}
