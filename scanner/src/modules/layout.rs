//! Where each target's variant of a module file is kept.

use crate::Target;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// `k.mod` and `k.TARGET.mod`
    #[default]
    Suffix,
    /// `k.mod` and `TARGET/k.mod`
    Subdir,
    /// `k.mod` and `k.modbundle`
    Bundle,
    /// `k.mod` alone
    Shared,
}

impl Layout {
    pub const ALL: [Layout; 4] = [Self::Suffix, Self::Subdir, Self::Bundle, Self::Shared];

    pub fn name(self) -> &'static str {
        match self {
            Self::Suffix => "suffix",
            Self::Subdir => "subdir",
            Self::Bundle => "bundle",
            Self::Shared => "shared",
        }
    }

    /// The file, relative to the module folder, that holds `target`'s variant of the module file
    /// that the compiler calls `file`. None where the layout keeps no such variant.
    pub fn artifact(self, file: &str, target: &Target) -> Option<String> {
        if target.is_host() {
            return Some(file.to_owned());
        }
        let (stem, extension) = file.rsplit_once('.')?;
        match self {
            Self::Suffix => Some(format!("{stem}.{}.{extension}", target.name)),
            Self::Subdir => Some(format!("{}/{file}", target.name)),
            Self::Bundle => Some(format!("{stem}.modbundle")),
            Self::Shared => None,
        }
    }
}

impl std::str::FromStr for Layout {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let layout = Self::ALL.into_iter().find(|layout| layout.name() == name);
        layout.ok_or_else(|| "the layouts are suffix, subdir, bundle and shared".into())
    }
}
