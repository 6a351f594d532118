//! Turns the tables that hold for a source into a compiler's flags, with absolute paths.

use super::Language;
use crate::{
    config::Table,
    packages::{self, run_path_flags},
    settings::Settings,
};
use fortmod_scanner::{
    CompilerArgs, Family, Layout, Options, Result,
    paths::{self, text},
    words,
};
use std::path::Path;

#[derive(PartialEq, Eq, Hash)]
pub struct FortranFlags {
    pub flags: Vec<String>,
    pub options: Options,
}

/// Makes the flags of one product.
#[derive(Clone)]
pub struct FlagMaker<'a> {
    pub family: Family,
    pub settings: &'a Settings,
    pub layout: Layout,
    /// Where the paths in the tables start.
    pub root: &'a Path,
    /// Whether `--profile debug` and `release` get fortmod's own flags.
    pub has_builtin_profile: bool,
    /// The folders of its generated files, and those that the libraries it uses pass on.
    pub inherited: Vec<String>,
    pub packages: packages::Flags,
    pub position_independent: bool,
}

impl FlagMaker<'_> {
    pub fn link_flags(&self, tables: &[&Table]) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        for table in tables {
            flags.extend(self.of_project(&table.link_flags)?);
            for folder in table.link_folders.iter().map(|folder| self.path(folder)) {
                flags.push(format!("-L{folder}"));
                flags.extend(run_path_flags(&folder));
            }
            let is_file =
                |name: &str| name.contains('/') || name.ends_with(".a") || name.ends_with(".so");
            let library = |name: &String| match name.as_str() {
                name if is_file(name) && !name.starts_with(':') => self.path(name),
                name => format!("-l{}", name.strip_prefix("-l").unwrap_or(name)),
            };
            flags.extend(table.link_libraries.iter().map(library));
        }
        flags.extend(self.of_user(&self.packages.link)?);
        Ok(flags)
    }

    /// What a library with these tables passes on to those that use it.
    pub fn flags_for_users(&self, tables: &[&Table]) -> Result<Vec<String>> {
        let mut flags = self.search_flags(tables);
        let of_packages = self.of_user(&self.packages.fortran)?;
        flags.extend(
            of_packages
                .into_iter()
                .filter(|flag| flag.starts_with("-I")),
        );
        Ok(flags)
    }

    pub fn c(&self, language: Language, tables: &[&Table]) -> Result<Vec<String>> {
        let is_cxx = language == Language::Cxx;
        let mut flags = self.shared_by_languages(tables, &self.packages.c)?;
        flags.extend(self.position_independent.then(|| "-fPIC".into()));
        flags.extend(self.builtin_profile(&["-g"], &["-O3"]));
        for table in tables {
            flags.extend(self.of_project(if is_cxx {
                &table.cxx_flags
            } else {
                &table.c_flags
            })?);
        }
        let Settings {
            c_flags, cxx_flags, ..
        } = self.settings;
        flags.extend(self.of_user(if is_cxx { cxx_flags } else { c_flags })?);
        Ok(flags)
    }

    /// The command line's flags follow the project's, and a file's own come last: they are often
    /// there to overrule an optimisation that breaks that file.
    pub fn fortran(&self, tables: &[&Table]) -> Result<FortranFlags> {
        let (conventions, building) = (self.family.conventions(), self.family.building());
        let mut flags = self.shared_by_languages(tables, &self.packages.fortran)?;
        flags.extend(
            self.position_independent
                .then(|| conventions.position_independent_flag.into()),
        );
        flags.extend(self.builtin_profile(building.debug, building.release));
        let given = &self.settings.options;
        let mut options = Options {
            layout: self.layout,
            family: given.family,
            ..Options::default()
        };
        let (general, per_file) =
            tables.split_at(tables.iter().take_while(|t| t.matching.is_empty()).count());
        self.add_tables(general, &mut flags, &mut options)?;
        flags.extend(self.of_user(&self.settings.flags)?);
        options
            .device_flags
            .extend(self.of_user(&given.device_flags)?);
        for (selector, words) in &given.target_flags {
            options
                .target_flags
                .push((selector.clone(), self.of_user(words)?));
        }
        self.add_tables(per_file, &mut flags, &mut options)?;

        let offloads = tables
            .iter()
            .rev()
            .find_map(|table| table.offload)
            .unwrap_or(true);
        let args = CompilerArgs::parse(self.family, &flags, &self.settings.build)?;
        let mut flags = Vec::new();
        let arguments = args.arguments.iter();
        for argument in arguments.filter(|a| a.option != "-c" && (offloads || !a.selects_offload()))
        {
            // The build chooses where modules go. The compiler would also have searched that folder.
            match argument
                .text()
                .filter(|_| args.names_module_folder(argument))
            {
                Some(folder) => {
                    flags.extend(Path::new(folder).is_dir().then(|| format!("-I{folder}")))
                }
                None => flags.extend(words::to_text(&argument.words)?),
            }
        }
        flags.extend(
            conventions
                .no_offload_flag
                .filter(|_| !offloads)
                .map(String::from),
        );
        Ok(FortranFlags { flags, options })
    }

    fn builtin_profile(&self, debug: &[&str], release: &[&str]) -> Vec<String> {
        let flags = match self
            .settings
            .profile
            .as_deref()
            .filter(|_| self.has_builtin_profile)
        {
            Some("debug") => debug,
            Some("release") => release,
            _ => &[],
        };
        flags.iter().map(ToString::to_string).collect()
    }

    fn shared_by_languages(
        &self,
        tables: &[&Table],
        of_packages: &[String],
    ) -> Result<Vec<String>> {
        let mut flags = self.search_flags(tables);
        for flag in &self.inherited {
            flags.extend((!flags.contains(flag)).then(|| flag.clone()));
        }
        flags.extend(self.of_user(of_packages)?);
        let defines = tables.iter().flat_map(|table| &table.defines);
        flags.extend(defines.map(|define| format!("-D{define}")));
        Ok(flags)
    }

    /// The most particular table comes first, as the first folder wins.
    fn search_flags(&self, tables: &[&Table]) -> Vec<String> {
        let tables = tables.iter().rev();
        let folders =
            tables.flat_map(|table| table.include_folders.iter().chain(&table.module_folders));
        folders
            .map(|folder| format!("-I{}", self.path(folder)))
            .collect()
    }

    fn add_tables(
        &self,
        tables: &[&Table],
        flags: &mut Vec<String>,
        options: &mut Options,
    ) -> Result<()> {
        for table in tables {
            flags.extend(self.of_project(&table.flags)?);
            options
                .device_flags
                .extend(self.of_project(&table.device_flags)?);
            for (selector, words) in &table.target_flags {
                options
                    .target_flags
                    .push((selector.clone(), self.of_project(words)?));
            }
        }
        Ok(())
    }

    fn path(&self, path: &str) -> String {
        text(paths::absolute(self.root, path))
    }

    fn of_project(&self, words: &[String]) -> Result<Vec<String>> {
        self.with_absolute_paths(words, self.root)
    }

    fn of_user(&self, words: &[String]) -> Result<Vec<String>> {
        self.with_absolute_paths(words, &self.settings.flags_folder)
    }

    fn with_absolute_paths(&self, words: &[String], folder: &Path) -> Result<Vec<String>> {
        let args = CompilerArgs::parse(self.family, words, folder)?;
        words::to_text(args.with_absolute_paths().words())
    }
}
