//! The libraries and programs that fortmod.toml names, or the one library of a bare folder.

mod sources;

use super::{
    MainPrograms, Product, ProductKind, Role,
    describe::{Describer, link_order},
    flags::FlagMaker,
    member::Member,
};
use crate::config::{Config, FILE_NAME, LibraryKind, Origin, Table};
use fortmod_scanner::{Diagnostic, Result, modules::graph::ScopeId, paths};
use std::{collections::HashMap, path::PathBuf};

/// A product, and the tables that describe it.
struct Declared<'a> {
    id: ScopeId,
    /// The keys of its table. There are none for the library of a bare folder.
    keys: Vec<&'a str>,
    /// Those that hold under this family and profile, the top level first.
    tables: Vec<&'a Table>,
    maker: FlagMaker<'a>,
}

/// A project that another depends on.
struct Dependency<'a> {
    name: &'a str,
    root: PathBuf,
    libraries: Vec<ScopeId>,
}

impl<'a> Describer<'a> {
    /// Returns the libraries.
    pub(super) fn add_tables(&mut self, member: &Member) -> Result<Vec<ScopeId>> {
        let has_builtin_profile = self.check_profile(member)?;
        let dependencies = self.add_dependencies(member)?;
        let mut declared = self.declare(member, has_builtin_profile)?;
        self.resolve_uses(member, &declared, &dependencies)?;
        let products = &self.out.products;
        let shared = products
            .iter()
            .filter(|product| product.kind == ProductKind::Shared);
        let in_shared: Vec<_> = shared.flat_map(|library| &library.uses).collect();
        for Declared { id, maker, .. } in &mut declared {
            let product = &products[*id];
            maker.position_independent |=
                product.kind == ProductKind::Shared || in_shared.contains(&&*id);
            let inherited = product
                .uses
                .iter()
                .rev()
                .flat_map(|used| &products[*used].flags_for_users);
            maker.inherited = inherited.cloned().collect();
        }
        for product in &declared {
            self.add_sources(member, product, &dependencies)?;
        }
        self.add_unnamed_sources(member, &declared)?;
        let ids = declared.iter().map(|product| product.id);
        Ok(ids
            .filter(|id| !self.out.products[*id].is_program())
            .collect())
    }

    fn active<'t>(&self, table: &'t Table) -> Vec<&'t Table> {
        table.active(self.family, self.settings.profile.as_deref())
    }

    /// Returns whether the project leaves the profile's meaning to fortmod.
    fn check_profile(&self, member: &Member) -> Result<bool> {
        let mut known = member.config.top.profile_names();
        let Some(name) = self
            .settings
            .profile
            .as_deref()
            .filter(|name| !known.contains(name))
        else {
            return Ok(false);
        };
        if ["debug", "release"].contains(&name) || member.dependency_name.is_some() {
            return Ok(true);
        }
        known.extend(["debug", "release"]);
        known.sort_unstable();
        known.dedup();
        let message = match member.config.origin {
            Origin::Absent => format!("there is no profile `{name}`"),
            _ => format!(
                "{} has no profile `{name}`",
                member.config.document.path.display()
            ),
        };
        Err(Diagnostic::unable(message).help(format!("the profiles are {}", known.join(", "))))
    }

    fn add_dependencies<'m>(&mut self, member: &Member<'m>) -> Result<Vec<Dependency<'m>>> {
        let top = &member.config.top;
        let mut kinds = top.library.values().flat_map(|table| self.active(table));
        let has_shared = kinds.any(|table| table.kind == Some(LibraryKind::Shared));
        // rustc links position-independent programs.
        let position_independent =
            member.position_independent || has_shared || member.config.origin == Origin::CargoToml;
        let mut dependencies = Vec::new();
        for (name, dependency) in &top.dependency {
            let fault = |what: &str| {
                let message = format!("the dependency `{name}` {what}");
                member
                    .config
                    .document
                    .fault(&["dependency", name], "path", message)
            };
            let root = paths::real(&paths::absolute(member.root, &dependency.path));
            let libraries = match self.members.get(&root) {
                Some(Some(libraries)) => libraries.clone(),
                Some(None) => {
                    return Err(fault("depends on this project in turn")
                        .help("remove one of the two dependencies"));
                }
                None if !root.is_dir() => {
                    return Err(
                        fault(&format!("is not in {}", root.display())).help(format!(
                            "correct the path, which starts at the folder of {FILE_NAME}"
                        )),
                    );
                }
                None => self.add(&Member {
                    root: &root,
                    config: &Config::load(&root)?,
                    dependency_name: Some(name),
                    position_independent,
                })?,
            };
            dependencies.push(Dependency {
                name,
                root,
                libraries,
            });
        }
        Ok(dependencies)
    }

    /// Adds the products, without their sources. Of a dependency only the libraries count.
    fn declare<'m>(
        &mut self,
        member: &Member<'m>,
        has_builtin_profile: bool,
    ) -> Result<Vec<Declared<'m>>>
    where
        'a: 'm,
    {
        let config = member.config;
        let top = self.active(&config.top);
        let library_role = member
            .dependency_name
            .map_or(Role::Main, |_| Role::Dependency);
        let mut products = Vec::new();
        if !config.names_products() {
            products.push((
                Vec::new(),
                top.clone(),
                Product {
                    role: library_role,
                    ..bare_library(member)
                },
            ));
        } else if top.iter().any(|table| !table.generate.is_empty()) {
            let fault = config.document.fault(
                &[],
                "generate",
                "it is not clear which library this `generate` table is for",
            );
            return Err(fault.help("write [[library.NAME.generate]] or [[program.NAME.generate]]"));
        }
        let groups = [
            ("library", &config.top.library, library_role),
            ("program", &config.top.program, Role::Main),
            ("test", &config.top.test, Role::Test),
        ];
        let wanted = |key: &str| key == "library" || member.dependency_name.is_none();
        for (key, group, role) in groups.into_iter().filter(|(key, ..)| wanted(key)) {
            for (name, table) in group {
                let tables = [top.clone(), self.active(table)].concat();
                let kind = match tables.iter().rev().find_map(|table| table.kind) {
                    _ if key != "library" => ProductKind::Program,
                    Some(LibraryKind::Shared) => ProductKind::Shared,
                    _ => ProductKind::Static,
                };
                let arguments = tables.iter().flat_map(|table| table.args.clone()).collect();
                let product = Product {
                    name: name.clone(),
                    kind,
                    role,
                    arguments,
                    ..Product::default()
                };
                products.push((vec![key, name.as_str()], tables, product));
            }
        }
        let mut declared = Vec::new();
        for (keys, tables, mut product) in products {
            let mut maker = self.flag_maker(member, has_builtin_profile);
            for name in tables.iter().flat_map(|table| &table.packages) {
                maker
                    .packages
                    .extend(self.packages.find(name).map_err(|fault| {
                        let within = if top.iter().any(|table| table.packages.contains(name)) {
                            &[]
                        } else {
                            &keys[..]
                        };
                        Diagnostic {
                            places: config.document.fault(within, name, "").places,
                            ..fault
                        }
                    })?);
            }
            product.flags_for_users = maker.flags_for_users(&tables)?;
            product.link_flags = maker.link_flags(&tables)?;
            product.cxx_link_flags = maker.packages.cxx_link.clone();
            let folders = tables.iter().flat_map(|table| &table.include_folders);
            let folders = folders.map(|folder| paths::absolute(member.root, folder));
            product.header_folders = folders
                .filter(|folder| folder.starts_with(member.root))
                .collect();
            declared.push(Declared {
                id: self.push(member, product)?,
                keys,
                tables,
                maker,
            });
        }
        Ok(declared)
    }

    fn resolve_uses(
        &mut self,
        member: &Member,
        declared: &[Declared],
        dependencies: &[Dependency],
    ) -> Result<()> {
        let products = &mut self.out.products;
        let of_dependencies = || {
            dependencies
                .iter()
                .flat_map(|dependency| dependency.libraries.iter().copied())
        };
        // A dependency's name stands for all its libraries, unless a library has that name.
        let mut by_name: HashMap<&str, Vec<ScopeId>> = dependencies
            .iter()
            .map(|each| (each.name, each.libraries.clone()))
            .collect();
        let own = declared
            .iter()
            .map(|product| product.id)
            .filter(|id| !products[*id].is_program());
        by_name.extend(
            own.chain(of_dependencies())
                .map(|id| (products[id].name.as_str(), vec![id])),
        );
        let mut direct = HashMap::new();
        for Declared {
            id, keys, tables, ..
        } in declared
        {
            let mut used = Vec::from_iter(of_dependencies().filter(|_| keys.is_empty()));
            for name in tables.iter().flat_map(|table| &table.uses) {
                used.extend(by_name.get(name.as_str()).ok_or_else(|| {
                    let mut known = Vec::from_iter(by_name.keys().copied());
                    known.sort_unstable();
                    let message = format!("{} uses `{name}`, which is no library of this project", products[*id].title());
                    member.config.document.fault(keys, name, message).help(format!(
                        "the libraries are: {}; an outside one goes in `packages` or `link-libraries`",
                        known.join(", ")
                    ))
                })?);
            }
            direct.insert(*id, used);
        }
        for Declared { id, .. } in declared {
            let (order, cycle) = link_order(*id, |id| {
                direct.get(&id).unwrap_or(&products[id].uses).clone()
            });
            let names: Vec<_> = cycle
                .iter()
                .chain(cycle.first())
                .map(|id| products[*id].name.as_str())
                .collect();
            if let [.., user, used] = names[..] {
                let message = format!("library cycle: {}", names.join(" -> "));
                let fault = member
                    .config
                    .document
                    .fault(&["library", user, "uses"], used, message);
                return Err(fault.help("merge these libraries, or remove one from `uses`"));
            }
            products[*id].uses = order;
        }
        Ok(())
    }
}

fn bare_library(member: &Member) -> Product {
    let folder = member
        .root
        .file_name()
        .map_or("fortran".into(), paths::text);
    let folder = folder.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "_");
    Product {
        name: member.dependency_name.map_or(folder, String::from),
        has_top_module_folder: member.dependency_name.is_none(),
        mains: member
            .dependency_name
            .map_or(MainPrograms::BecomePrograms, |_| MainPrograms::AreLeftOut),
        ..Product::default()
    }
}
