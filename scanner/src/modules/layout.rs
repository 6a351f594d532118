//! Where each target's variant of a module file is kept.

use crate::{Target, toolchain::target::is_gpu_triple};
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
    /// `k.mod` and `k.modmic`, as ifx writes them. It is never chosen: see `Family::layout`.
    /// ifx has no name for a submodule's variant, so fortmod calls it `m@s.smodmic`.
    Driver,
}

/// Follows the name of the host's file in the layout `Driver`.
const DRIVER_ENDING: &str = "mic";

impl Layout {
    pub const VARIABLE: &str = "FORTMOD_LAYOUT";

    pub fn from_variable(value: Option<String>) -> crate::Result<Option<Self>> {
        let parse = |name: String| {
            let message = format!("{} holds `{name}`, which is no layout", Self::VARIABLE);
            name.parse()
                .map_err(|help| crate::Diagnostic::unable(message).help(help))
        };
        value.map(parse).transpose()
    }

    /// Those that a user can choose.
    pub const ALL: [Layout; 4] = [Self::Suffix, Self::Subdir, Self::Bundle, Self::Shared];

    pub fn name(self) -> &'static str {
        match self {
            Self::Suffix => "suffix",
            Self::Subdir => "subdir",
            Self::Bundle => "bundle",
            Self::Shared => "shared",
            Self::Driver => "driver",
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
            Self::Driver => Some(Self::driver_variant(file)),
        }
    }

    /// `artifact` for the layout `Driver`, in which all devices share one file.
    pub fn driver_variant(file: &str) -> String {
        format!("{file}{DRIVER_ENDING}")
    }

    /// The inverse of `artifact`: the layout in which a path, relative to the module folder, is a
    /// device's variant, and the name of the host's file. None for any other path.
    pub fn of_variant(path: &str) -> Option<(Self, String)> {
        if let Some((folder, file)) = path.split_once('/') {
            return is_target_name(folder).then(|| (Self::Subdir, file.into()));
        }
        let (stem, extension) = path.rsplit_once('.')?;
        if extension == "modbundle" {
            return Some((Self::Bundle, format!("{stem}.mod")));
        } else if let Some(own @ ("mod" | "smod")) = extension.strip_suffix(DRIVER_ENDING) {
            return Some((Self::Driver, format!("{stem}.{own}")));
        }
        let (stem, target) = stem.split_once('.')?;
        is_target_name(target).then(|| (Self::Suffix, format!("{stem}.{extension}")))
    }
}

/// The name of a device of flang starts with a triple.
pub fn is_target_name(name: &str) -> bool {
    let processors = [
        "x86_64-",
        "aarch64-",
        "ppc64",
        "powerpc64",
        "s390x-",
        "riscv64-",
        "loongarch64-",
    ];
    let is_cpu = processors
        .iter()
        .any(|processor| name.starts_with(processor));
    (is_gpu_triple(name) || is_cpu) && name.matches('-').count() >= 2
}

impl std::str::FromStr for Layout {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let layout = Self::ALL.into_iter().find(|layout| layout.name() == name);
        layout.ok_or_else(|| "the layouts are suffix, subdir, bundle and shared".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variants_name_leads_back_to_the_hosts_file() {
        let device = Target::device("amdgcn-amd-amdhsa", Some("gfx90a"), &[]);
        for layout in [
            Layout::Suffix,
            Layout::Subdir,
            Layout::Bundle,
            Layout::Driver,
        ] {
            let variant = layout.artifact("m-s.mod", &device).unwrap();
            assert_eq!(
                Layout::of_variant(&variant),
                Some((layout, "m-s.mod".into()))
            );
        }
        assert_eq!(
            Layout::of_variant("m@s.smodmic"),
            Some((Layout::Driver, "m@s.smod".into()))
        );
        for other in ["k.mod", "m-s.mod", "M.S.smod", "sub/k.mod", "k.mic", "k"] {
            assert_eq!(Layout::of_variant(other), None, "{other}");
        }
    }
}
