//! The executables, examples and tests of an fpm package, and the sources that they share.

use super::{
    manifest::Program,
    tree::{Package, Stage, Tree},
};
use crate::{
    discover::Patterns,
    project::{
        Product, Role,
        c_symbols::has_c_main,
        describe::{Describer, FpmRules},
        member::Member,
        programs::program_of,
    },
};
use fortmod_scanner::{Result, modules::graph::ScopeId, paths};
use std::{collections::HashSet, path::PathBuf};

/// The executables, the examples or the tests.
struct Group {
    role: Role,
    key: &'static str,
    folder: PathBuf,
    is_discovered: bool,
    /// Each with its main source.
    declared: Vec<(Program, PathBuf)>,
}

fn groups(package: &Package) -> [Group; 3] {
    let Package { root, manifest, .. } = package;
    let build = &manifest.build;
    let groups = [
        (
            Role::Main,
            "executable",
            "app",
            "",
            build.auto_executables,
            &manifest.executable,
        ),
        (
            Role::Example,
            "example",
            "example",
            "-demo",
            build.auto_examples,
            &manifest.example,
        ),
        (
            Role::Test,
            "test",
            "test",
            "-test",
            build.auto_tests,
            &manifest.test,
        ),
    ];
    groups.map(|(role, key, folder, ending, is_discovered, declared)| {
        let with_main = |program: Program| {
            let folder = root.join(program.source_dir.as_deref().unwrap_or(folder));
            let main = paths::absolute(&folder, program.main.as_deref().unwrap_or("main.f90"));
            (program, in_any_case(main))
        };
        let mut declared = Vec::from_iter(declared.iter().cloned().map(with_main));
        let usual = with_main(Program {
            name: format!("{}{ending}", manifest.name),
            ..Program::default()
        });
        // A feature's programs come on top of the usual one, unless they take its name or source.
        if !manifest.own_keys.iter().any(|own| own == key)
            && root.join(folder).join("main.f90").is_file()
            && !declared
                .iter()
                .any(|(other, main)| other.name == usual.0.name || *main == usual.1)
        {
            declared.push(usual);
        }
        Group {
            role,
            key,
            folder: root.join(folder),
            is_discovered: is_discovered.unwrap_or(true),
            declared,
        }
    })
}

/// fpm takes `main.F90` for `main.f90`.
fn in_any_case(path: PathBuf) -> PathBuf {
    let folder = path
        .parent()
        .filter(|_| !path.is_file())
        .and_then(|folder| folder.read_dir().ok());
    let mut beside = folder
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    beside
        .find(|other| other.as_os_str().eq_ignore_ascii_case(&path))
        .unwrap_or(path)
}

pub fn declared_mains(package: &Package) -> HashSet<PathBuf> {
    let declared = groups(package).into_iter().flat_map(|group| group.declared);
    declared.map(|(_, main)| main).collect()
}

impl Describer<'_> {
    /// Main programs that the manifest does not name are found by the scan, through `rules`.
    pub(super) fn add_programs(
        &mut self,
        member: &Member,
        tree: &Tree,
        libraries: &[(ScopeId, Stage)],
        exclude: &Patterns,
        rules: &mut FpmRules,
    ) -> Result<()> {
        let package = &tree.packages[0];
        let mains = declared_mains(package);
        let mut taken: HashSet<_> = self
            .out
            .sources
            .iter()
            .map(|source| source.path.clone())
            .collect();
        taken.extend(
            self.out
                .products
                .iter()
                .flat_map(|product| &product.c_sources)
                .map(|source| source.path.clone()),
        );

        let of_programs = if self.takes_all_dependencies {
            Stage::Tests
        } else {
            Stage::Programs
        };
        let libraries_up_to = |stage| {
            Vec::from_iter(
                libraries
                    .iter()
                    .filter(|(_, first)| *first <= stage)
                    .map(|(id, _)| *id),
            )
        };
        let for_programs = self.add_support(
            member,
            tree,
            Role::ProgramSupport,
            of_programs,
            libraries_up_to(of_programs),
        )?;
        let uses = [vec![for_programs], libraries_up_to(Stage::Tests)].concat();
        let for_tests = self.add_support(member, tree, Role::TestSupport, Stage::Tests, uses)?;

        for group in groups(package) {
            let (support, stage) = match group.role {
                Role::Test => (for_tests, Stage::Tests),
                _ => (for_programs, of_programs),
            };
            let mut found = Vec::new();
            if group.is_discovered && group.folder.is_dir() {
                found.extend(self.sources_in(package, &group.folder, true, exclude)?);
            }
            let mut programs = Vec::new();
            for (program, main) in group
                .declared
                .iter()
                .filter(|(_, main)| !exclude.matches(main))
            {
                if !main.is_file() {
                    let message = format!(
                        "`{}.main` names {}, which does not exist",
                        group.key,
                        main.display()
                    );
                    let fault =
                        package
                            .manifest
                            .document
                            .fault(&[group.key], &program.name, message);
                    return Err(fault.help("correct `source-dir` or `main`"));
                }
                found.extend(self.sources_in(
                    package,
                    main.parent().unwrap_or(main),
                    false,
                    exclude,
                )?);
                programs.push((Some(program), main.clone()));
            }
            found.retain(|path| !mains.contains(path));
            for path in found.iter().filter(|_| group.is_discovered) {
                rules.discovered.entry(path.clone()).or_insert(group.role);
            }
            found.retain(|path| taken.insert(path.clone()));
            let c_mains = found.extract_if(.., |path| has_c_main(path));
            programs.extend(
                c_mains
                    .filter(|_| group.is_discovered)
                    .map(|main| (None, main)),
            );
            self.out.optional.extend(found.iter().cloned());
            self.add_package_sources(member, tree, package, stage, support, found)?;

            for (declared, main) in programs {
                let mut program = program_of(&self.out.products, support, group.role, &main);
                if let Some(declared) = declared {
                    program.name = declared.name.clone();
                    program.link_flags = declared
                        .link
                        .iter()
                        .map(|name| format!("-l{name}"))
                        .collect();
                }
                let id = self.out.products.push(program);
                self.add_package_sources(member, tree, package, stage, id, vec![main])?;
            }
        }
        Ok(())
    }

    fn add_support(
        &mut self,
        member: &Member,
        tree: &Tree,
        role: Role,
        stage: Stage,
        uses: Vec<ScopeId>,
    ) -> Result<ScopeId> {
        let name = if role == Role::TestSupport {
            "tests"
        } else {
            "programs"
        }
        .into();
        self.product_with_flags(member, tree, stage, stage)
            .and_then(|product| {
                self.push(
                    member,
                    Product {
                        name,
                        role,
                        uses,
                        ..product
                    },
                )
            })
    }
}
