//! Finds the sources that a product's tables name, and gives each its flags.

use super::{Declared, Dependency};
use crate::{
    config::{Origin, Table},
    discover::{Patterns, pattern_for},
    project::{
        CSource, Language,
        c_symbols::has_c_main,
        describe::{Describer, Source},
        generate::Planner,
        member::Member,
    },
};
use fortmod_scanner::{Diagnostic, Result, diagnostic::Severity, paths};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

impl Describer<'_> {
    pub(super) fn add_sources(
        &mut self,
        member: &Member,
        declared: &Declared,
        dependencies: &[Dependency],
    ) -> Result<()> {
        let Declared {
            id, keys, tables, ..
        } = declared;
        let is_bare = keys.is_empty();
        let mut excluded: Vec<_> = tables
            .iter()
            .flat_map(|table| table.exclude.clone())
            .collect();
        match member.dependency_name {
            None => excluded.extend(self.settings.exclude.clone()),
            Some(_) => excluded.extend(inner_folder(member.root, &self.settings.root)),
        }
        excluded.extend(
            dependencies
                .iter()
                .filter_map(|other| inner_folder(member.root, &other.root)),
        );
        let exclude = Patterns::new(member.root, &excluded)?;
        let found = self.find_sources(member, declared, &exclude)?;

        let generated_folder = self
            .settings
            .build
            .join("gen")
            .join(self.out.products[*id].subfolder());
        let mut planner = Planner {
            member,
            keys,
            finder: &mut *self.finder,
            tolerant: self.tolerant,
        };
        let generations = planner.plan(tables, &generated_folder, &exclude)?;
        // A generated file is matched by its template's path, as its own is in the build folder.
        let generated = generations
            .iter()
            .filter(|each| Language::of(&each.output).is_some());
        let generated = generated.map(|each| (&each.output, &each.inputs[0]));
        let paths: Vec<_> = found
            .iter()
            .map(|path| (path, path))
            .chain(generated)
            .collect();
        // Files from before C++ was compiled may list a folder with some that was never meant to be.
        let is_cxx = |path: &Path| Language::of(path) == Some(Language::Cxx);
        let names_cxx = |table: &&Table| {
            !table.cxx_flags.is_empty() || table.sources.iter().any(|name| is_cxx(name.as_ref()))
        };
        let is_cxx_meant = tables.iter().any(names_cxx)
            || (!found.is_empty() && found.iter().all(|path| is_cxx(path)))
            || (self.out.products[*id].is_program() && found.iter().any(|path| has_c_main(path)));
        self.out.takes_all_cxx |= is_cxx_meant;
        let is_offered = |(path, named): &(&PathBuf, &PathBuf)| {
            path == named
                && if is_bare {
                    Language::is_c_or_cxx(path)
                } else {
                    is_cxx(path) && !is_cxx_meant
                }
        };
        if paths.iter().all(is_offered) {
            return Err(self.no_sources(member, declared));
        }

        let mut maker = declared.maker.clone();
        if !generations.is_empty() {
            maker
                .inherited
                .insert(0, format!("-I{}", generated_folder.display()));
        }
        let mut per_file = Vec::new();
        for table in tables.iter().flat_map(|table| &table.files) {
            per_file.push((
                Patterns::new(member.root, &table.matching)?,
                self.active(table),
            ));
        }
        self.out.products[*id].flags = maker.fortran(tables)?.flags;
        let mut flag_sets = HashMap::new();
        for (path, named) in paths {
            let matched: Vec<_> = (0..per_file.len())
                .filter(|index| per_file[*index].0.matches(named))
                .collect();
            let all_tables = || {
                let own = matched.iter().flat_map(|index| &per_file[*index].1);
                Vec::from_iter(tables.iter().chain(own).copied())
            };
            if let Some(language @ (Language::C | Language::Cxx)) = Language::of(path) {
                let source = CSource {
                    path: path.clone(),
                    flags: maker.c(language, &all_tables())?,
                };
                match is_offered(&(path, named)) {
                    true => self.out.offered.push((*id, source)),
                    false => self.out.products[*id].c_sources.push(source),
                }
                continue;
            }
            if !flag_sets.contains_key(&matched) {
                flag_sets.insert(matched.clone(), Arc::new(maker.fortran(&all_tables())?));
            }
            self.out.sources.push(Source {
                path: path.clone(),
                product: *id,
                flags: flag_sets[&matched].clone(),
            });
        }
        self.out.generations.extend(generations);
        Ok(())
    }

    fn find_sources(
        &mut self,
        member: &Member,
        declared: &Declared,
        exclude: &Patterns,
    ) -> Result<Vec<PathBuf>> {
        let (family, document) = (self.family, &member.config.document);
        // CUDA Fortran, for one, is no source to gfortran.
        let is_source = |path: &Path| {
            family.conventions().dialect.file_kind(path).is_some() || Language::is_c_or_cxx(path)
        };
        if declared.keys.is_empty() {
            return self.finder.under(member.root, exclude, &is_source);
        }
        let mut paths = Vec::new();
        for pattern in declared.tables.iter().flat_map(|table| &table.sources) {
            let fault = |what: &str| {
                let title = self.out.products[declared.id].title();
                document.fault(
                    &declared.keys,
                    pattern,
                    format!("`{pattern}`, in the sources of {title}, {what}"),
                )
            };
            let literal = paths::absolute(member.root, pattern);
            // The C++ in a crate's folders is often compiled by another build dependency.
            let skips_cxx = member.config.origin == Origin::CargoToml && literal.is_dir();
            let is_wanted = |path: &Path| {
                is_source(path) && !(skips_cxx && Language::of(path) == Some(Language::Cxx))
            };
            let found = self
                .finder
                .matching(member.root, pattern, exclude, &is_wanted);
            let found = found.map_err(|error| Diagnostic {
                places: fault("").places,
                ..error
            })?;
            let found = found.ok_or_else(|| {
                let file = document.path.file_name().unwrap_or_default().display();
                fault("does not exist").help(format!(
                    "correct the path, which starts at the folder of {file}"
                ))
            })?;
            if found.is_empty() && !exclude.matches(&literal) {
                self.finder.warnings.push(Diagnostic {
                    severity: Severity::Warning,
                    ..fault("matches no source")
                });
            } else if !found.iter().all(|path| is_source(path)) {
                return Err(fault(&format!(
                    "is neither C, C++ nor Fortran that {} compiles",
                    family.name()
                ))
                .help("a template goes in a `generate` table; an include needs no mention"));
            }
            if found == [literal.as_path()] {
                self.out.listed.insert(literal);
            }
            paths.extend(found);
        }
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// A new main program is most often put beside an older one, where no `sources` picks it up.
    pub(super) fn add_unnamed_sources(
        &mut self,
        member: &Member,
        declared: &[Declared],
    ) -> Result<()> {
        if member.config.origin != Origin::FortmodToml
            || member.dependency_name.is_some()
            || declared[0].keys.is_empty()
        {
            return Ok(());
        }
        let mut named = self.settings.exclude.clone();
        add_named(&member.config.top, &mut named);
        let named = Patterns::new(member.root, &named)?;
        let out = &mut self.out;
        let taken: HashSet<_> = out.sources.iter().map(|source| &*source.path).collect();
        let of_programs = out
            .sources
            .iter()
            .filter(|source| out.products[source.product].is_program());
        let folders: BTreeMap<_, _> = of_programs
            .filter_map(|source| Some((source.path.parent()?, source)))
            .collect();
        let dialect = self.family.conventions().dialect;
        let is_new = |path: &Path| dialect.file_kind(path).is_some() && !taken.contains(path);
        for (folder, neighbour) in folders {
            if folder.starts_with(member.root) && !folder.starts_with(&self.settings.build) {
                let found = self.finder.directly_in(folder, &named, &is_new)?;
                out.unnamed.extend(found.into_iter().map(|path| Source {
                    path,
                    ..neighbour.clone()
                }));
            }
        }
        Ok(())
    }

    fn no_sources(&self, member: &Member, declared: &Declared) -> Diagnostic {
        let Some((name, above)) = declared.keys.split_last() else {
            let message = format!(
                "there are no Fortran sources under {}",
                member.root.display()
            );
            return Diagnostic::fault(message)
                .help("name the project's folder, as in `fortmod build DIR`");
        };
        let message = format!("{} has no sources", self.out.products[declared.id].title());
        member
            .config
            .document
            .fault(above, name, message)
            .help("give it `sources = [\"FOLDER or GLOB\"]`")
    }
}

/// The pattern for `folder`, if that lies inside `root`.
fn inner_folder(root: &Path, folder: &Path) -> Option<String> {
    folder.strip_prefix(root).ok().map(pattern_for)
}

/// Every file that any table speaks of, whatever the profile.
fn add_named(table: &Table, named: &mut Vec<String>) {
    let files = table
        .sources
        .iter()
        .filter(|pattern| Language::of(pattern.as_ref()).is_some());
    named.extend(files.chain(&table.exclude).cloned());
    table.inner().for_each(|inner| add_named(inner, named));
}
