//! The names that a compiler gives to module files.

use crate::ModuleName;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Case {
    Lower,
    Upper,
    /// `sUB`, which Cray's compiler 18 and 19 make of a submodule's name under `-ef`.
    UpperAfterFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Extension {
    Mod,
    Smod,
    Sub,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Naming {
    pub module_case: Case,
    /// The cases of the ancestor's name and the submodule's own, in a submodule's file.
    pub submodule_case: (Case, Case),
    /// What stands between those two names. None if the ancestor is left out.
    pub separator: Option<char>,
    pub submodule_extension: Extension,
    /// Whether a submodule reads `ancestor.smod`, and not `ancestor.mod`.
    pub ancestor_writes_smod: bool,
    /// Whether a submodule's compile also writes an empty `NAME.mod`.
    pub submodule_writes_placeholder: bool,
}

impl Case {
    fn apply(self, name: &str) -> String {
        let kept = match self {
            Self::Lower => name.len(),
            Self::Upper => 0,
            Self::UpperAfterFirst => 1,
        };
        let mut name = name.to_owned();
        if let Some(rest) = name.get_mut(kept..) {
            rest.make_ascii_uppercase();
        }
        name
    }
}

impl Naming {
    pub(super) const fn with_submodules(separator: Option<char>, extension: Extension) -> Self {
        Self {
            module_case: Case::Lower,
            submodule_case: (Case::Lower, Case::Lower),
            separator,
            submodule_extension: extension,
            ancestor_writes_smod: false,
            submodule_writes_placeholder: false,
        }
    }

    pub(super) const fn in_upper_case(self) -> Self {
        Self {
            module_case: Case::Upper,
            submodule_case: (Case::Upper, Case::Upper),
            ..self
        }
    }

    /// The file that holds a module or submodule, as the compiler names it.
    pub fn module_file(self, module: &ModuleName) -> String {
        let Some((ancestor, name)) = module.as_submodule() else {
            return self.module_case.apply(module.as_str()) + ".mod";
        };
        let extension = match self.submodule_extension {
            Extension::Mod => "mod",
            Extension::Smod => "smod",
            Extension::Sub => "sub",
        };
        let (ancestor, name) = (
            self.submodule_case.0.apply(ancestor),
            self.submodule_case.1.apply(name),
        );
        match self.separator {
            Some(separator) => format!("{ancestor}{separator}{name}.{extension}"),
            None => format!("{name}.{extension}"),
        }
    }

    /// The empty file that LFortran writes beside a submodule's own, and never reads.
    pub fn placeholder_file(self, module: &ModuleName) -> Option<String> {
        let (_, name) = module.as_submodule()?;
        self.submodule_writes_placeholder
            .then(|| format!("{name}.mod"))
    }

    /// The file that a submodule reads to learn about its parent.
    pub fn parent_file(self, parent: &ModuleName) -> String {
        if self.ancestor_writes_smod && parent.as_submodule().is_none() {
            format!("{parent}.smod")
        } else {
            self.module_file(parent)
        }
    }

    /// The naming that explains the files which a compile of a submodule and its ancestor wrote.
    /// What the files do not show stays as it is.
    pub fn fitted_to(mut self, submodule: &ModuleName, written: &[String]) -> Self {
        use Case::*;
        use Extension::*;
        let explains = |naming: &Self, name| written.contains(&naming.module_file(name));
        let ancestor = ModuleName::new(submodule.as_submodule().unwrap_or_default().0);
        let cases = [Lower, Upper].map(|module_case| Self {
            module_case,
            ..self
        });
        if let Some(naming) = cases.into_iter().find(|naming| explains(naming, &ancestor)) {
            self.module_case = naming.module_case;
            self.submodule_case = (naming.module_case, naming.module_case);
        }
        for separator in [
            self.separator,
            Some('@'),
            Some('-'),
            Some('.'),
            Some('_'),
            None,
        ] {
            for submodule_extension in [self.submodule_extension, Smod, Mod, Sub] {
                for submodule_case in [
                    self.submodule_case,
                    (Lower, Lower),
                    (Upper, Upper),
                    (Lower, Upper),
                    (Upper, Lower),
                    (Lower, UpperAfterFirst),
                ] {
                    let naming = Self {
                        separator,
                        submodule_extension,
                        submodule_case,
                        ..self
                    };
                    if explains(&naming, submodule) {
                        return naming;
                    }
                }
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Family;

    #[test]
    fn a_naming_is_learned_from_the_files_of_one_compile() {
        for (written, expected) in [
            (["OUTER.mod", "INNER.mod"], ["M.mod", "PART.mod"]),
            (["outer.mod", "outer.inner.smod"], ["m.mod", "m.part.smod"]),
            (["outer.mod", "outer.iNNER.smod"], ["m.mod", "m.pART.smod"]),
            (["outer.mod", "unexplained"], ["m.mod", "m.part.smod"]),
            (["", ""], ["M.mod", "M.PART.smod"]),
        ] {
            let naming = Family::Cray
                .conventions()
                .naming
                .fitted_to(&ModuleName::new("outer:inner"), &written.map(String::from));
            assert_eq!(
                ["m", "m:part"].map(|name| naming.module_file(&ModuleName::new(name))),
                expected
            );
        }
    }
}
