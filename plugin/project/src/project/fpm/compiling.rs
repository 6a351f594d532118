//! The sources of an fpm package, and their flags.

use super::{
    manifest::SourceForm,
    tree::{Package, Stage, Tree},
};
use crate::{
    config::Table,
    discover::Patterns,
    project::{
        CSource, Language,
        describe::{Describer, Source},
        flags::FlagMaker,
        member::Member,
    },
};
use fortmod_scanner::{
    Diagnostic, Result,
    modules::graph::ScopeId,
    paths,
    toolchain::dialect::{Form, Switch},
};
use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    path::{Path, PathBuf},
    sync::Arc,
};

impl Package {
    /// Whether fpm takes it for a Fortran source.
    fn has_suffix_of(&self, path: &Path) -> bool {
        let named = self
            .manifest
            .cpp()
            .into_iter()
            .flat_map(|cpp| &cpp.suffixes);
        let name = path.file_name().unwrap_or_default().to_ascii_lowercase();
        let mut suffixes = named.map(String::as_str).chain([".f90", ".f"]);
        suffixes.any(|suffix| name.as_encoded_bytes().ends_with(suffix.as_bytes()))
    }
}

impl<'a> Describer<'a> {
    pub(super) fn sources_in(
        &mut self,
        package: &Package,
        folder: &Path,
        is_deep: bool,
        exclude: &Patterns,
    ) -> Result<Vec<PathBuf>> {
        let dialect = self.family.conventions().dialect;
        let is_compiled =
            |path: &Path| dialect.file_kind(path).is_some() || Language::is_c_or_cxx(path);
        let is_source = |path: &Path| is_compiled(path) || package.has_suffix_of(path);
        let found = match is_deep {
            true => self.finder.under(folder, exclude, &is_source)?,
            false => self.finder.directly_in(folder, exclude, &is_source)?,
        };
        if let Some(path) = found.iter().find(|path| !is_compiled(path)) {
            let message = format!(
                "`preprocess.cpp.suffixes` takes in {}, which {} does not compile",
                path.display(),
                self.family.name()
            );
            return Err(package
                .manifest
                .document
                .fault(&[], "suffixes", message)
                .help("rename the file to end in .F90"));
        }
        // fpm ignores files with other suffixes, so their authors may never have compiled them.
        self.out.optional.extend(
            found
                .iter()
                .filter(|path| !package.has_suffix_of(path))
                .cloned(),
        );
        Ok(found)
    }

    /// What all packages up to `stage` have in common. As in fpm, that includes the root's flags,
    /// and every package's include folders, libraries and preprocessor.
    pub(super) fn fpm_flags<'m>(
        &mut self,
        member: &Member<'m>,
        tree: &Tree,
        stage: Stage,
    ) -> Result<(FlagMaker<'m>, Table)>
    where
        'a: 'm,
    {
        let root = &tree.packages[0].manifest;
        let packages = || {
            tree.packages
                .iter()
                .filter(|package| package.stage <= stage)
        };
        let (settings, mut maker) = (self.settings, self.flag_maker(member, false));
        // As in fpm, the manifest's flags overrule those of its variables.
        let flags = |of_variable: &[String], key, text| {
            Ok::<_, Diagnostic>([of_variable, &root.words(key, text, settings)?].concat())
        };
        maker.position_independent = true;
        let mut table = Table {
            include_folders: packages()
                .flat_map(Package::include_folders)
                .map(paths::text)
                .collect(),
            link_flags: flags(&[], "link-time-flags", &root.link_time_flags)?,
            c_flags: flags(&settings.fpm.c_flags, "c-flags", &root.c_flags)?,
            cxx_flags: flags(&settings.fpm.cxx_flags, "cxx-flags", &root.cxx_flags)?,
            ..Table::default()
        };
        // A static library serves only those before it, so the last mention of each counts.
        for name in packages().flat_map(|package| &package.manifest.build.link) {
            table.link_libraries.retain(|other| other != name);
            table.link_libraries.push(name.clone());
        }
        // OpenCoarrays' wrapper chooses the kind of coarrays itself.
        let is_caf = Path::new(&self.settings.compiler[0])
            .file_stem()
            .is_some_and(|name| name == "caf");
        table.flags.extend(
            self.family
                .building()
                .single_image
                .filter(|_| !is_caf)
                .map(String::from),
        );
        if packages().any(|package| package.manifest.cpp().is_some()) {
            table
                .flags
                .push(self.family.conventions().preprocess_flag.into());
        }
        let mut seen = HashSet::new();
        for metapackage in tree
            .metapackages
            .iter()
            .filter(|each| each.stage <= stage && seen.insert(&each.name))
        {
            match metapackage.name.as_str() {
                "openmp" => {
                    table
                        .flags
                        .extend(self.family.flag_for(Switch::OpenMp(true)).map(String::from));
                    maker.packages.c.push("-fopenmp".into());
                }
                name => maker
                    .packages
                    .extend(self.packages.find(name).map_err(|fault| Diagnostic {
                        message: format!("`dependencies.{name}`: {}", fault.message),
                        places: metapackage.at.clone(),
                        ..fault
                    })?),
            }
            // The metapackage promises LAPACK too, which the reference BLAS lacks.
            if metapackage.name == "blas"
                && maker.packages.link.iter().any(|flag| flag == "-lblas")
                && let Ok(lapack) = self.packages.find("lapack")
            {
                maker.packages.link.splice(..0, lapack.link.iter().cloned());
            }
        }
        table
            .flags
            .extend(flags(&settings.fpm.flags, "flags", &root.flags)?);
        Ok((maker, table))
    }

    pub(super) fn add_package_sources(
        &mut self,
        member: &Member,
        tree: &Tree,
        package: &Package,
        stage: Stage,
        product: ScopeId,
        sources: Vec<PathBuf>,
    ) -> Result<()> {
        let (maker, mut table) = self.fpm_flags(member, tree, stage)?;
        let (fortran, building) = (&package.manifest.fortran, self.family.building());
        let macros = package.manifest.macro_flags(self.settings)?;
        for flags in [&mut table.flags, &mut table.c_flags, &mut table.cxx_flags] {
            flags.extend_from_slice(&macros);
        }
        // fpm also forbids these where the key is absent, which can only make a build fail.
        let rules = [
            (fortran.implicit_typing, building.implicit_typing),
            (fortran.implicit_external, building.implicit_external),
        ];
        let flags = rules
            .into_iter()
            .filter_map(|(is_allowed, flags)| flags[usize::from(is_allowed?)]);
        table.flags.extend(flags.map(String::from));
        let mut flag_sets = HashMap::new();
        for path in sources {
            let Some(kind) = self.family.conventions().dialect.file_kind(&path) else {
                let flags = maker.c(Language::of(&path).unwrap_or(Language::C), &[&table])?;
                self.out.products[product]
                    .c_sources
                    .push(CSource { path, flags });
                continue;
            };
            let form = match fortran.source_form {
                Some(SourceForm::Fixed) => Form::Fixed,
                Some(SourceForm::Default) => kind.form,
                None if kind.form == Form::Fixed
                    && looks_fixed(&std::fs::read(&path).unwrap_or_default()) =>
                {
                    Form::Fixed
                }
                Some(SourceForm::Free) | None => Form::Free,
            };
            let flag = self
                .family
                .flag_for(Switch::SourceForm(form))
                .filter(|_| form != kind.form);
            let flags = match flag_sets.entry(flag) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let form = Table {
                        flags: Vec::from_iter(flag.map(String::from)),
                        ..Table::default()
                    };
                    new.insert(Arc::new(maker.fortran(&[&table, &form])?))
                }
            };
            self.out.sources.push(Source {
                path,
                product,
                flags: Arc::clone(flags),
            });
        }
        Ok(())
    }
}

/// fpm reads a `.f` file in free form unless it is told otherwise. This finds one for which that
/// cannot be right: it has a comment or a continuation line that only fixed form knows.
fn looks_fixed(text: &[u8]) -> bool {
    let mut is_continued = false;
    text.split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii_end)
        .any(|line| {
            let code = line
                .split(|byte| *byte == b'!')
                .next()
                .unwrap_or_default()
                .trim_ascii();
            if code.is_empty() || std::mem::replace(&mut is_continued, code.ends_with(b"&")) {
                return false;
            }
            match line {
                [b'*', ..] | [b'c' | b'C'] => true,
                [b'c' | b'C', second, ..] => {
                    !second.is_ascii_alphanumeric()
                        && !b"_(%".contains(second)
                        && !line[1..].trim_ascii_start().starts_with(b"=")
                }
                [b' ', b' ', b' ', b' ', b' ', mark, ..] => {
                    !b" #".contains(mark) && !mark.is_ascii_alphabetic()
                }
                _ => false,
            }
        })
}

#[cfg(test)]
mod tests {
    use super::looks_fixed;

    #[test]
    fn only_what_free_form_forbids_marks_fixed_form() {
        for fixed in [
            "C comment\n      end",
            "* x",
            "      x = 1 +\n     &  2",
            "      x =\n     1 2",
            "c-----",
        ] {
            assert!(looks_fixed(fixed.as_bytes()), "{fixed}");
        }
        for free in [
            "contains\ncall x\nc = 1\nc(1) = 2",
            "x = 1 &\n* 2 &\n! note\n     & + 3",
            "     x = 1",
        ] {
            assert!(!looks_fixed(free.as_bytes()), "{free}");
        }
    }
}
