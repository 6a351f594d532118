//! Turns the tables that hold for a source into a compiler's flags, with absolute paths.

use crate::{
    config::{Config, Table},
    settings::Settings,
};
use fortmod_scanner::words;
use fortmod_scanner::{
    CompilerArgs, Family, Options, Result,
    paths::{self, text},
};
use std::path::Path;

/// How a Fortran source is compiled.
pub type Compile = (Vec<String>, Options);

pub struct FlagMaker<'a> {
    pub family: Family,
    pub settings: &'a Settings,
    pub config: &'a Config,
}

pub struct ProductFlags<'a> {
    maker: &'a FlagMaker<'a>,
    /// For Fortran and C alike.
    common: Vec<String>,
    position_independent: bool,
}

impl<'a> FlagMaker<'a> {
    /// `inherited` are the tables of the libraries that the product uses.
    pub fn for_product(
        &'a self,
        inherited: &[&Table],
        generated: Option<&Path>,
        position_independent: bool,
    ) -> ProductFlags<'a> {
        let generated = generated.map(|folder| format!("-I{}", folder.display()));
        let common = generated
            .into_iter()
            .chain(self.search_flags(inherited))
            .collect();
        ProductFlags {
            maker: self,
            common,
            position_independent,
        }
    }

    pub fn link_flags(&self, tables: &[&Table]) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        for table in tables {
            flags.extend(self.of_project(&table.link_flags)?);
            for folder in table.link_folders.iter().map(|folder| self.path(folder)) {
                flags.extend([
                    format!("-L{folder}"),
                    "-Xlinker".into(),
                    "-rpath".into(),
                    "-Xlinker".into(),
                    folder,
                ]);
            }
            let is_file =
                |name: &str| name.contains('/') || name.ends_with(".a") || name.ends_with(".so");
            let library = |name: &String| match name.as_str() {
                name if is_file(name) => self.path(name),
                name => format!("-l{}", name.strip_prefix("-l").unwrap_or(name)),
            };
            flags.extend(table.link_libraries.iter().map(library));
        }
        Ok(flags)
    }

    fn path(&self, path: &str) -> String {
        text(paths::absolute(&self.settings.root, path))
    }

    /// The most particular table comes first, as the first folder wins.
    fn search_flags(&self, tables: &[&Table]) -> Vec<String> {
        let folders = tables
            .iter()
            .rev()
            .flat_map(|table| table.include_folders.iter().chain(&table.module_folders));
        folders
            .map(|folder| format!("-I{}", self.path(folder)))
            .collect()
    }

    fn of_project(&self, words: &[String]) -> Result<Vec<String>> {
        words::to_text(
            CompilerArgs::parse(self.family, words, &self.settings.root)?
                .with_absolute_paths()
                .words(),
        )
    }

    fn of_user(&self, words: &[String]) -> Result<Vec<String>> {
        words::to_text(
            CompilerArgs::parse(self.family, words, &self.settings.flags_folder)?
                .with_absolute_paths()
                .words(),
        )
    }
}

impl ProductFlags<'_> {
    fn shared_by_languages(&self, tables: &[&Table]) -> Vec<String> {
        let mut flags = self.maker.search_flags(tables);
        flags.extend(self.common.iter().cloned());
        flags.extend(
            tables
                .iter()
                .flat_map(|table| &table.defines)
                .map(|define| format!("-D{define}")),
        );
        flags
    }

    pub fn c(&self, tables: &[&Table]) -> Result<Vec<String>> {
        let mut flags = self.shared_by_languages(tables);
        flags.extend(self.position_independent.then(|| "-fPIC".into()));
        for table in tables {
            flags.extend(self.maker.of_project(&table.c_flags)?);
        }
        flags.extend(self.maker.of_user(&self.maker.settings.c_flags)?);
        Ok(flags)
    }

    /// The command line's flags follow the project's, and a file's own come last: they are often
    /// there to overrule an optimisation that breaks that file.
    pub fn fortran(&self, tables: &[&Table]) -> Result<Compile> {
        let FlagMaker {
            family,
            settings,
            config,
        } = *self.maker;
        let mut flags = self.shared_by_languages(tables);
        flags.extend(
            self.position_independent
                .then(|| family.conventions().position_independent_flag.into()),
        );
        let layout = settings.layout.or(config.top.layout).unwrap_or_default();
        let mut options = Options {
            layout,
            family: settings.options.family,
            ..Options::default()
        };
        let (general, per_file) =
            tables.split_at(tables.iter().take_while(|t| t.matching.is_empty()).count());
        self.add_tables(general, &mut flags, &mut options)?;
        flags.extend(self.maker.of_user(&settings.flags)?);
        options
            .device_flags
            .extend(self.maker.of_user(&settings.options.device_flags)?);
        for (selector, words) in &settings.options.target_flags {
            options
                .target_flags
                .push((selector.clone(), self.maker.of_user(words)?));
        }
        self.add_tables(per_file, &mut flags, &mut options)?;

        let offloads = tables
            .iter()
            .rev()
            .find_map(|table| table.offload)
            .unwrap_or(true);
        let args = CompilerArgs::parse(family, &flags, &settings.build)?;
        let mut flags = Vec::new();
        for argument in args
            .arguments
            .iter()
            .filter(|a| a.option != "-c" && (offloads || !a.selects_offload()))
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
            family
                .conventions()
                .no_offload_flag
                .filter(|_| !offloads)
                .map(String::from),
        );
        Ok((flags, options))
    }

    fn add_tables(
        &self,
        tables: &[&Table],
        flags: &mut Vec<String>,
        options: &mut Options,
    ) -> Result<()> {
        for table in tables {
            flags.extend(self.maker.of_project(&table.flags)?);
            options
                .device_flags
                .extend(self.maker.of_project(&table.device_flags)?);
            for (selector, words) in &table.target_flags {
                options
                    .target_flags
                    .push((selector.clone(), self.maker.of_project(words)?));
            }
        }
        Ok(())
    }
}
