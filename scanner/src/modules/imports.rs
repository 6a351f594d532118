//! Every module file that one front-end run reads: those that the source names, and those that
//! they need in turn.

mod host_files;
mod named_needs;

use crate::{
    Diagnostic, Location, ModuleName, Result, TargetFacts, Toolchain,
    modules::{
        foreign::foreign_module,
        lookup::{Found, SearchPath},
        modfile::{difference::Difference, flang::FlangModule},
    },
    source::{Nature, Required},
    toolchain::{family::ModuleFormat, naming::Naming},
};
use std::{
    cell::OnceCell,
    collections::HashMap,
    path::{Path, PathBuf},
};

#[derive(Debug)]
pub struct Import {
    pub name: ModuleName,
    /// The name under which the compiler looks for it.
    pub file: String,
    pub found: Found,
    /// What the compiler is to read. A host file that serves a device has its needs pointed at
    /// the device's variants, so that the device never meets two modules of one name.
    pub contents: Vec<u8>,
    pub flang: Option<FlangModule>,
    /// The imports that serve this one's needs, by the index of the need.
    pub needs: Vec<Option<usize>>,
    /// True if it is listed only as its name occurs in a file of an unknown format.
    pub is_guess: bool,
}

#[derive(Debug, Default)]
pub struct Imports {
    /// Each comes after those that it needs.
    pub all: Vec<Import>,
    /// The import for each requirement. None for an intrinsic or a missing module.
    pub direct: Vec<Option<usize>>,
    pub warnings: Vec<Diagnostic>,
}

impl Required {
    /// The name under which the compiler looks for this module.
    pub fn file(&self, naming: Naming) -> String {
        if self.as_parent {
            naming.parent_file(&self.name)
        } else {
            naming.module_file(&self.name)
        }
    }
}

impl Imports {
    pub fn gather(
        toolchain: &Toolchain,
        facts: &TargetFacts,
        search: &SearchPath,
        requires: &[Required],
    ) -> Result<Self> {
        let mut gatherer = Gatherer {
            toolchain,
            facts,
            search,
            imports: Self::default(),
            by_path: HashMap::new(),
            located: HashMap::new(),
            checksums: HashMap::new(),
            read_ahead: HashMap::new(),
            unlike_host: Vec::new(),
            ancestors: named_needs::ancestors(requires),
            module_files: OnceCell::new(),
        };
        for required in requires {
            let file = required.file(toolchain.naming());
            let found = match required.nature {
                Nature::Intrinsic => None,
                _ => search.find(&file, &facts.target)?,
            };
            let index = found.map(|found| gatherer.add(&required.name, file, found, &required.at));
            let index = index.transpose()?;
            if let Some(index) = index {
                gatherer.imports.all[index].is_guess = false;
            }
            gatherer.imports.direct.push(index);
        }
        Ok(gatherer.imports)
    }

    /// After a failed compile: the host's imports that another compiler wrote.
    pub fn foreign(&self, toolchain: &Toolchain, requires: &[Required]) -> Vec<Diagnostic> {
        let named = requires.iter().zip(&self.direct);
        let fault = |(required, index): (&Required, &Option<usize>)| {
            foreign_module(
                toolchain,
                &required.name,
                &self.all[(*index)?].found.path,
                &required.at,
            )
        };
        named.filter_map(fault).collect()
    }
}

struct Gatherer<'a> {
    toolchain: &'a Toolchain,
    facts: &'a TargetFacts,
    search: &'a SearchPath,
    imports: Imports,
    /// None while a file's needs are being gathered.
    by_path: HashMap<PathBuf, Option<usize>>,
    /// The answers of `locate`. Many modules need the same few.
    located: HashMap<(ModuleName, Option<u64>), Option<Found>>,
    /// Those of the flang files that were read, by path.
    checksums: HashMap<PathBuf, Option<u64>>,
    /// Files that were read for their checksums, and are about to be opened.
    read_ahead: HashMap<PathBuf, Vec<u8>>,
    /// For the first imports: the first module at or below each that is not the same for the host.
    unlike_host: Vec<Option<(ModuleName, Difference)>>,
    /// The modules of which the source has submodules.
    ancestors: Vec<ModuleName>,
    /// The names of all module files on the search path.
    module_files: OnceCell<Vec<String>>,
}

/// A module file that is yet to be read: its module, its name for the compiler, and its place.
type Pending = (ModuleName, String, Found);

impl Gatherer<'_> {
    fn format(&self) -> ModuleFormat {
        self.toolchain.family.conventions().module_format
    }

    /// Walks with a stack of its own, as chains of modules can be very deep.
    fn add(
        &mut self,
        name: &ModuleName,
        file: String,
        found: Found,
        at: &Location,
    ) -> Result<usize> {
        if let Some(Some(index)) = self.by_path.get(&found.path) {
            return Ok(*index);
        }
        let mut stack = vec![self.open(name, file, found)?];
        while let Some((import, pending)) = stack.last_mut() {
            if let Some((name, file, found)) = pending.pop() {
                if !self.by_path.contains_key(&found.path) {
                    match self.open(&name, file, found) {
                        // Another compile may be writing a file that is not really needed.
                        Err(_) if self.format() == ModuleFormat::Unknown => {}
                        opened => stack.push(opened?),
                    }
                }
                continue;
            }
            self.link_needs(import)?;
            self.fit_to_device(import, at)?;
            self.by_path
                .insert(import.found.path.clone(), Some(self.imports.all.len()));
            self.imports
                .all
                .extend(stack.pop().map(|(import, _)| import));
        }
        Ok(self.imports.all.len() - 1)
    }

    /// Reads a file, and lists the files to read before it.
    fn open(
        &mut self,
        name: &ModuleName,
        file: String,
        found: Found,
    ) -> Result<(Import, Vec<Pending>)> {
        self.by_path.insert(found.path.clone(), None);
        let read_ahead = self.read_ahead.remove(&found.path);
        let contents = read_ahead.map_or_else(|| found.read(&self.facts.target), Ok)?;
        let flang = (self.format() == ModuleFormat::Flang)
            .then(|| FlangModule::parse(&contents))
            .flatten();
        self.checksums.insert(
            found.path.clone(),
            flang.as_ref().map(|module| module.checksum),
        );
        let mut pending = Vec::new();
        if let Some(module) = &flang {
            let needs = module.needs.iter().filter(|need| !need.intrinsic);
            let needs = needs.map(|need| (need.name.clone(), Some(need.checksum)));
            let unchecked = module
                .parent()
                .into_iter()
                .chain(self.host_copies(module, &found));
            for (name, checksum) in needs.chain(unchecked.map(|name| (name, None))) {
                let file = self.toolchain.naming().module_file(&name);
                pending.extend(
                    self.locate(&name, checksum)?
                        .map(|found| (name, file, found)),
                );
            }
        } else if self.format().only_names_its_needs() {
            pending = self.named_needs(name, &contents)?;
        }
        let (name, needs) = (name.clone(), Vec::new());
        Ok((
            Import {
                name,
                file,
                found,
                contents,
                flang,
                needs,
                is_guess: self.format() == ModuleFormat::Unknown,
            },
            pending,
        ))
    }

    fn locate(&mut self, name: &ModuleName, checksum: Option<u64>) -> Result<Option<Found>> {
        let key = (name.clone(), checksum);
        if !self.located.contains_key(&key) {
            let chosen = self.choose(name, checksum)?;
            self.located.insert(key.clone(), chosen);
        }
        Ok(self.located[&key].clone())
    }

    /// Like flang, picks among files of one name by checksum, and else takes the first.
    fn choose(&mut self, name: &ModuleName, checksum: Option<u64>) -> Result<Option<Found>> {
        let (file, target) = (
            self.toolchain.naming().module_file(name),
            &self.facts.target,
        );
        let mut first = None;
        for found in self.search.candidates(&file, target) {
            let found = found?;
            if !self.checksums.contains_key(&found.path) && checksum.is_some() {
                let contents = found.read(target)?;
                self.checksums.insert(
                    found.path.clone(),
                    FlangModule::parse(&contents).map(|module| module.checksum),
                );
                self.read_ahead.insert(found.path.clone(), contents);
            }
            // A host's file needs its modules by the checksums of their host files.
            if checksum.is_none()
                || self.checksums[&found.path] == checksum
                || self.checksum_of(found.folder.join(&file)) == checksum
            {
                return Ok(Some(found));
            }
            first = first.or(Some(found));
        }
        Ok(first)
    }

    fn link_needs(&mut self, import: &mut Import) -> Result<()> {
        for need in import.flang.iter().flat_map(|module| &module.needs) {
            let found = if need.intrinsic {
                None
            } else {
                self.locate(&need.name, Some(need.checksum))?
            };
            import
                .needs
                .push(found.and_then(|found| *self.by_path.get(&found.path)?));
        }
        Ok(())
    }

    fn checksum_of(&mut self, path: PathBuf) -> Option<u64> {
        *self
            .checksums
            .entry(path)
            .or_insert_with_key(|path| Some(read_flang(path)?.checksum))
    }
}

fn read_flang(path: &Path) -> Option<FlangModule> {
    FlangModule::parse(&std::fs::read(path).ok()?)
}
