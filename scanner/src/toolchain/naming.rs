//! The names that a compiler gives to module files.

use super::family::Family;
use crate::ModuleName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Naming {
    family: Family,
}

impl Naming {
    pub fn of(family: Family) -> Self {
        Self { family }
    }

    /// The file that holds a module or submodule, as the compiler names it.
    pub fn module_file(self, module: &ModuleName) -> String {
        let (separator, extension) = self.family.conventions().submodule_file;
        match module.as_submodule() {
            Some((_, name)) if separator.is_empty() => format!("{name}.{extension}"),
            Some((ancestor, name)) => format!("{ancestor}{separator}{name}.{extension}"),
            None => format!("{module}.mod"),
        }
    }

    /// The empty file that LFortran writes beside a submodule's own, and never reads.
    pub fn placeholder_file(self, module: &ModuleName) -> Option<String> {
        let (_, name) = module
            .as_submodule()
            .filter(|_| self.family.conventions().submodule_writes_placeholder)?;
        Some(format!("{name}.mod"))
    }

    /// The file that a submodule reads to learn about its parent.
    pub fn parent_file(self, parent: &ModuleName) -> String {
        if self.family.conventions().ancestor_writes_smod && parent.as_submodule().is_none() {
            format!("{parent}.smod")
        } else {
            self.module_file(parent)
        }
    }
}
