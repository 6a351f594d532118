//! The module files and includes of one source's compile, by the names that the compiler uses.

use fortmod_scanner::{
    Layout, Location, Result, Target,
    listings::Listings,
    modules::{graph::Context, imports::Imports, lookup::SearchPath, prediction::predict},
    paths::{self, RealPaths},
    source::{Nature, SourceScan},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

/// Over all the compile's targets. Paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleUse {
    #[serde(with = "paths::stored")]
    pub source: PathBuf,
    #[serde(with = "paths::stored")]
    pub module_folder: PathBuf,
    #[serde(with = "paths::stored_list")]
    pub search_path: Vec<PathBuf>,
    /// The folders of the search path that no flag has put there.
    #[serde(default, with = "paths::stored_list")]
    pub implicit_folders: Vec<PathBuf>,
    pub writes: BTreeSet<String>,
    pub reads: BTreeMap<String, Use>,
    #[serde(with = "paths::stored_list")]
    pub includes: BTreeSet<PathBuf>,
    /// The files that the compiler opens because a module of another folder names them.
    #[serde(default, with = "paths::stored_list")]
    pub passed_on: BTreeSet<PathBuf>,
    pub missing_includes: BTreeSet<String>,
    pub devices: Vec<Target>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Use {
    /// The compiler has a module of this name, for when the search finds none.
    pub is_intrinsic: bool,
    #[serde(skip)]
    pub at: Option<Location>,
}

impl ModuleUse {
    pub fn new(
        context: &Context,
        source: &Path,
        scans: &[Arc<SourceScan>],
        real: &mut RealPaths,
    ) -> Result<Self> {
        let (toolchain, naming) = (&context.toolchain, context.toolchain.naming());
        let mut usage = Self {
            source: source.into(),
            ..Self::default()
        };
        for (target, scan) in scans.iter().enumerate() {
            usage
                .writes
                .extend(predict(naming, scan).into_iter().map(|file| file.name));
            for required in scan
                .requires
                .iter()
                .filter(|required| required.nature != Nature::Intrinsic)
            {
                usage
                    .reads
                    .entry(required.file(naming))
                    .or_insert_with(|| Use {
                        is_intrinsic: context.scanner.is_intrinsic(&required.name, target),
                        at: Some(required.at.clone()),
                    });
            }
            usage.includes.extend(scan.includes.iter().cloned());
            usage.missing_includes.extend(
                scan.missing_includes
                    .iter()
                    .map(|missing| missing.name.clone()),
            );
        }
        if usage.has_modules() {
            let search = SearchPath::new(&context.args, &toolchain.targets[0], source)?;
            usage.search_path = search
                .folders
                .iter()
                .map(|folder| real.of(folder))
                .collect();
            let implicit = [Some(&*context.args.working_folder), source.parent()];
            usage.implicit_folders = implicit
                .into_iter()
                .flatten()
                .map(|folder| real.of(folder))
                .collect();
            usage.module_folder = real.of(&context.args.module_folder());
            usage.devices = toolchain.targets[1..]
                .iter()
                .map(|facts| facts.target.clone())
                .collect();
        }
        if toolchain
            .family
            .conventions()
            .module_format
            .only_names_its_needs()
        {
            usage.add_passed_on(context, &scans[0])?;
        }
        Ok(usage)
    }

    /// A module file that fortmod has compiled changes with those that it names. Another need not.
    fn add_passed_on(&mut self, context: &Context, scan: &SourceScan) -> Result<()> {
        let (toolchain, host) = (&context.toolchain, &context.toolchain.targets[0]);
        let mut required = scan.requires.clone();
        required.retain(|module| {
            let found = self.find(&module.file(toolchain.naming()));
            found.is_some_and(|path| path.parent() != Some(&self.module_folder))
        });
        let search = SearchPath::new(&context.args, host, &self.source)?;
        // Whatever is wrong with a file is for the compile to report.
        let imports = Imports::gather(toolchain, host, &search, &required).unwrap_or_default();
        let indirect = (imports.all.iter()).filter(|import| !self.reads.contains_key(&import.file));
        self.passed_on = indirect
            .map(|import| paths::real(&import.found.path))
            .collect();
        Ok(())
    }

    pub fn searches_unasked(&self, folder: &Path) -> bool {
        self.implicit_folders.iter().any(|own| own == folder)
    }

    pub fn has_modules(&self) -> bool {
        !self.reads.is_empty() || !self.writes.is_empty()
    }

    /// The host's file at `path`, and each device's variant of it, as far as they exist.
    pub fn existing_variants(&self, path: &Path) -> Vec<PathBuf> {
        let name = paths::text(path.file_name().unwrap_or_default());
        let in_each_layout = |device| {
            let layouts = Layout::ALL.into_iter().chain([Layout::Driver]);
            layouts
                .map(|layout| layout.artifact(&name, device))
                .collect::<Vec<_>>()
        };
        let variants = BTreeSet::from_iter(self.devices.iter().flat_map(in_each_layout).flatten());
        let variants = variants
            .into_iter()
            .map(|variant| path.with_file_name(variant));
        [path.to_owned()]
            .into_iter()
            .chain(variants)
            .filter(|path| path.is_file())
            .collect()
    }

    /// The path of the host's file, in the folder where the compiler would find this module now.
    pub fn find(&self, file: &str) -> Option<PathBuf> {
        self.find_with(file, &Listings::default())
    }

    /// As `find`, for many files in a row.
    pub(crate) fn find_with(&self, file: &str, listings: &Listings) -> Option<PathBuf> {
        let may_hold = |folder: &&PathBuf| {
            !self.devices.is_empty() || listings.may_hold(folder, file.as_ref())
        };
        let mut candidates = self
            .search_path
            .iter()
            .filter(may_hold)
            .map(|folder| folder.join(file));
        candidates.find(|path| !self.existing_variants(path).is_empty())
    }

    /// Whether a module or an include is nowhere to be found.
    pub fn lacks_input(&self) -> bool {
        let is_missing =
            |(file, read): (&String, &Use)| !read.is_intrinsic && self.find(file).is_none();
        !self.missing_includes.is_empty() || self.reads.iter().any(is_missing)
    }

    pub fn written_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.writes.iter().map(|file| self.module_folder.join(file))
    }
}
