//! Every module file that one front-end run reads: those that the source names, and for flang
//! those that they need in turn.

use crate::{
    Diagnostic, Layout, Location, ModuleName, Result, TargetFacts, Toolchain,
    modules::{
        lookup::{Found, SearchPath},
        modfile::{
            difference::{Difference, differences},
            flang::FlangModule,
        },
        writer::foreign_module,
    },
    source::{Nature, Required},
    toolchain::{family::ModuleFormat, naming::Naming},
};
use std::{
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
    /// The first module at or below this one that is not the same for the host.
    unlike_host: Option<(ModuleName, Difference)>,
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
        };
        for required in requires {
            let file = required.file(toolchain.naming());
            let found = match required.nature {
                Nature::Intrinsic => None,
                _ => search.find(&file, &facts.target)?,
            };
            let index = found.map(|found| gatherer.add(&required.name, file, found, &required.at));
            gatherer.imports.direct.push(index.transpose()?);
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
}

impl Gatherer<'_> {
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
            if let Some((name, found)) = pending.pop() {
                if !self.by_path.contains_key(&found.path) {
                    stack.push(self.open(
                        &name,
                        self.toolchain.naming().module_file(&name),
                        found,
                    )?);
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
    ) -> Result<(Import, Vec<(ModuleName, Found)>)> {
        self.by_path.insert(found.path.clone(), None);
        let contents = found.read(&self.facts.target)?;
        let flang = (self.toolchain.family.conventions().module_format == ModuleFormat::Flang)
            .then(|| FlangModule::parse(&contents))
            .flatten();
        let mut pending = Vec::new();
        if let Some(module) = &flang {
            let needs = module.needs.iter().filter(|need| !need.intrinsic);
            let needs = needs.map(|need| (need.name.clone(), Some(need.checksum)));
            let unchecked = module
                .parent()
                .into_iter()
                .chain(self.host_copies(module, &found));
            for (name, checksum) in needs.chain(unchecked.map(|name| (name, None))) {
                pending.extend(self.locate(&name, checksum)?.map(|found| (name, found)));
            }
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
                unlike_host: None,
            },
            pending,
        ))
    }

    /// The modules of which a host's hermetic file holds copies, if a device is to read that file.
    fn host_copies(&self, module: &FlangModule, found: &Found) -> Vec<ModuleName> {
        if self.facts.target.is_host() || found.layout != Layout::Shared {
            return Vec::new();
        }
        copied_modules(&module.body)
    }

    fn locate(&mut self, name: &ModuleName, checksum: Option<u64>) -> Result<Option<Found>> {
        let key = (name.clone(), checksum);
        if !self.located.contains_key(&key) {
            self.located
                .insert(key.clone(), self.choose(name, checksum)?);
        }
        Ok(self.located[&key].clone())
    }

    /// Like flang, picks among files of one name by checksum, and else takes the first.
    fn choose(&self, name: &ModuleName, checksum: Option<u64>) -> Result<Option<Found>> {
        let (file, target) = (
            self.toolchain.naming().module_file(name),
            &self.facts.target,
        );
        let mut candidates = self
            .search
            .candidates(&file, target)
            .collect::<Result<Vec<_>>>()?;
        let has_checksum = |bytes: Option<Vec<u8>>| {
            bytes
                .and_then(|bytes| FlangModule::parse(&bytes))
                .map(|m| m.checksum)
                == checksum
        };
        let matches = |found: &Found| {
            has_checksum(found.read(target).ok())
                || has_checksum(std::fs::read(found.folder.join(&file)).ok())
        };
        Ok(match candidates.len() {
            0 | 1 => candidates.pop(),
            _ => Some(candidates.swap_remove(candidates.iter().position(matches).unwrap_or(0))),
        })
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

    fn fit_to_device(&mut self, import: &mut Import, at: &Location) -> Result<()> {
        let facts = self.facts;
        let target = &facts.target;
        let Some(module) = import.flang.as_mut().filter(|_| !target.is_host()) else {
            return Ok(());
        };
        let host_path = import.found.folder.join(&import.file);
        let mut needed = import.needs.clone();
        for name in self.host_copies(module, &import.found) {
            let found = self.locate(&name, None)?;
            needed.push(found.and_then(|found| *self.by_path.get(&found.path)?));
        }
        let below = needed
            .iter()
            .flatten()
            .find_map(|need| self.imports.all[*need].unlike_host.clone());
        if import.found.layout != Layout::Shared {
            let host = read_flang(&host_path);
            self.checksums
                .insert(host_path, host.as_ref().map(|host| host.checksum));
            let own = host.and_then(|host| differences(&host, module).into_iter().next());
            import.unlike_host = own
                .map(|difference| (import.name.clone(), difference))
                .or(below);
            return Ok(());
        }
        self.checksums.insert(host_path, Some(module.checksum));
        if let Some((differing, difference)) = below {
            let (name, path, device) = (&import.name, import.found.path.display(), &target.name);
            let (on_host, on_device) = difference.first_lines();
            return Err(Diagnostic::fault(format!(
                "module `{name}` has no variant for {device}, and its host file {path} would carry \
                 host values of module `{differing}` into device code\n  \
                 host: {on_host}\n  {device}: {on_device}"
            ))
            .at(at.clone(), "imported here")
            .help(format!(
                "build `{name}` with offload for {device}, or use it in host-only files"
            )));
        }
        for (need, index) in module.needs.iter_mut().zip(&import.needs) {
            let file = self.toolchain.naming().module_file(&need.name);
            let checksum = match index.map(|index| &self.imports.all[index]) {
                Some(other) => {
                    let on_device = other.flang.as_ref().map(|variant| variant.checksum);
                    // A checksum that fits no host file marks a stale module: the compiler will say so.
                    let fits =
                        self.checksum_of(other.found.folder.join(&file)) == Some(need.checksum);
                    on_device.filter(|_| fits)
                }
                None => facts
                    .intrinsic_folders
                    .iter()
                    .find_map(|folder| self.checksum_of(folder.join(&file))),
            };
            need.checksum = checksum.unwrap_or(need.checksum);
        }
        import.contents = module.seal();
        self.warn_if_other_devices_differ(import, at)
    }

    fn warn_if_other_devices_differ(&mut self, import: &Import, at: &Location) -> Result<()> {
        let variants = self
            .search
            .device_variants_in(&import.found.folder, &import.file)?;
        let differs = |bytes: &[u8]| match (&import.flang, FlangModule::parse(bytes)) {
            (Some(host), Some(other)) => !differences(host, &other).is_empty(),
            _ => false,
        };
        if let Some((other, _)) = variants.iter().find(|(_, bytes)| differs(bytes)) {
            let (name, device) = (&import.name, &self.facts.target.name);
            self.imports.warnings.push(
                Diagnostic::warning(format!(
                    "module `{name}` has no variant for {device}, so the host's is read, \
                     although its variant for {other} differs from the host's"
                ))
                .at(at.clone(), "imported here")
                .help(format!(
                    "build the library in {} for {device} too",
                    import.found.folder.display()
                )),
            );
        }
        Ok(())
    }
}

fn read_flang(path: &Path) -> Option<FlangModule> {
    FlangModule::parse(&std::fs::read(path).ok()?)
}

/// Under `-fhermetic-module-files` a file has no `!need$` lines. Instead the text of each module
/// that it needs, directly or not, follows its own.
fn copied_modules(body: &str) -> Vec<ModuleName> {
    let headings = body
        .split("\nend\nmodule ")
        .skip(1)
        .filter_map(|rest| rest.lines().next());
    // `module subroutine s()` also follows an `end`.
    let names = headings.filter(|heading| !heading.contains([' ', '(']));
    names.map(ModuleName::new).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_are_told_from_separate_procedures() {
        let body = "module relay\ncontains\nsubroutine a()\nend\nmodule subroutine b()\nend\nend\n\
                    module width\nend\nmodule kinds\nend\n";
        assert_eq!(
            copied_modules(body),
            ["width", "kinds"].map(ModuleName::new)
        );
    }
}
