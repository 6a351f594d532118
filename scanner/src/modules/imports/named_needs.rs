//! The needs of a module file that only names them.

use super::{Gatherer, Pending};
use crate::{
    ModuleName, Result,
    modules::{modfile::intel::IntelModule, suffixes::may_be_host_file},
    source::Required,
    toolchain::family::ModuleFormat,
    words::identifiers,
};

/// The modules of which the source has submodules.
pub(super) fn ancestors(requires: &[Required]) -> Vec<ModuleName> {
    let parents = requires.iter().filter(|required| required.as_parent);
    let ancestor = |parent: &Required| match parent.name.as_submodule() {
        Some((ancestor, _)) => ModuleName::new(ancestor),
        None => parent.name.clone(),
    };
    parents.map(ancestor).collect()
}

impl Gatherer<'_> {
    pub(super) fn named_needs(&self, name: &ModuleName, contents: &[u8]) -> Result<Vec<Pending>> {
        let names = if self.format() == ModuleFormat::Unknown {
            self.mentioned_files(contents)
        } else {
            let for_submodule = name.as_submodule().is_some() || self.ancestors.contains(name);
            let with_file = |need| {
                let file = self.toolchain.naming().module_file(&need);
                (need, file)
            };
            let module = IntelModule::parse(contents);
            let needs = module.iter().flat_map(|module| module.needs(for_submodule));
            needs.map(with_file).collect()
        };
        let mut pending = Vec::new();
        for (name, file) in names {
            let found = self.search.find(&file, &self.facts.target)?;
            pending.extend(found.map(|found| (name, file, found)));
        }
        Ok(pending)
    }

    /// The worst case for a format that fortmod cannot read: every module file on the search path
    /// whose name occurs in `contents`.
    fn mentioned_files(&self, contents: &[u8]) -> Vec<(ModuleName, String)> {
        let words = identifiers(contents);
        let list = || self.search.names(|name| may_be_host_file(name.as_ref()));
        let mentioned = |file: &String| {
            let (stem, _) = file.rsplit_once('.')?;
            let stem = stem.to_ascii_lowercase().replace(['@', '-', '.'], ":");
            let occurs = stem.split(':').all(|part| words.contains(part.as_bytes()));
            occurs.then(|| (ModuleName::new(&stem), file.clone()))
        };
        self.module_files
            .get_or_init(list)
            .iter()
            .filter_map(mentioned)
            .collect()
    }
}
