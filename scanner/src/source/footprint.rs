//! The part of a source's scans that a build tool's rules are made from.

use super::{Nature, SourceScan};
use crate::{ModuleName, paths};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, path::PathBuf};

/// What a compile writes and reads, over all its targets. An integration compares the footprint
/// that it declared with the one that the compile step reports.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Footprint {
    pub provides: BTreeSet<ModuleName>,
    pub requires: BTreeSet<ModuleName>,
    #[serde(with = "paths::stored_list")]
    pub includes: BTreeSet<PathBuf>,
}

impl Footprint {
    pub fn of<'a>(scans: impl IntoIterator<Item = &'a SourceScan>) -> Self {
        let mut footprint = Self::default();
        for scan in scans {
            let required = scan
                .requires
                .iter()
                .filter(|required| required.nature != Nature::Intrinsic);
            footprint
                .requires
                .extend(required.map(|required| required.name.clone()));
            footprint
                .provides
                .extend(scan.provides.iter().map(|provided| provided.name.clone()));
            footprint.includes.extend(scan.includes.iter().cloned());
        }
        footprint
    }

    /// What this compile does that `declared` lacks, as phrases such as "uses module `m`".
    pub fn beyond(&self, declared: &Self) -> Vec<String> {
        let provides = self.provides.difference(&declared.provides);
        let requires = self.requires.difference(&declared.requires);
        let is_declared = |path: &&PathBuf| {
            declared
                .includes
                .iter()
                .any(|other| paths::same_file(other, path))
        };
        let includes = self
            .includes
            .difference(&declared.includes)
            .filter(|path| !is_declared(path));
        (provides.map(|name| format!("provides module `{name}`")))
            .chain(requires.map(|name| format!("uses module `{name}`")))
            .chain(includes.map(|path| format!("includes {}", path.display())))
            .collect()
    }
}
