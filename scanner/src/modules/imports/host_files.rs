//! What happens when a device has no variant of a module, and has to read the host's file.

use super::{Gatherer, Import, read_flang};
use crate::{
    Diagnostic, Layout, Location, ModuleName, Result,
    modules::{
        lookup::Found,
        modfile::{difference::differences, flang::FlangModule},
    },
};

impl Gatherer<'_> {
    /// The modules of which a host's hermetic file holds copies, if a device is to read that file.
    pub(super) fn host_copies(&self, module: &FlangModule, found: &Found) -> Vec<ModuleName> {
        if self.facts.target.is_host() || found.layout != Layout::Shared {
            return Vec::new();
        }
        copied_modules(&module.body)
    }

    /// Compares variants with their host files. Only a host file above them makes that worthwhile.
    fn compare_with_host(&mut self) {
        for import in &self.imports.all[self.unlike_host.len()..] {
            let variant = import
                .flang
                .as_ref()
                .filter(|_| import.found.layout != Layout::Shared);
            let own = variant.and_then(|variant| {
                let host = read_flang(&import.found.folder.join(&import.file))?;
                Some((
                    import.name.clone(),
                    differences(&host, variant).into_iter().next()?,
                ))
            });
            let below = import
                .needs
                .iter()
                .flatten()
                .find_map(|need| self.unlike_host[*need].clone());
            self.unlike_host.push(own.or(below));
        }
    }

    /// Makes a host's file fit for a device that has no variant of it, or refuses to.
    pub(super) fn fit_to_device(&mut self, import: &mut Import, at: &Location) -> Result<()> {
        let facts = self.facts;
        let target = &facts.target;
        let is_hosts_file_on_device = !target.is_host() && import.found.layout == Layout::Shared;
        let Some(module) = import.flang.as_mut().filter(|_| is_hosts_file_on_device) else {
            return Ok(());
        };
        let mut needed: Vec<usize> = import.needs.iter().flatten().copied().collect();
        for name in self.host_copies(module, &import.found) {
            let found = self.locate(&name, None)?;
            needed.extend(found.and_then(|found| *self.by_path.get(&found.path)?));
        }
        if !needed.is_empty() {
            self.compare_with_host();
        }
        let below = needed
            .iter()
            .find_map(|need| self.unlike_host[*need].clone());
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
