//! Names of modules and submodules.

use arcstr::ArcStr;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Deserializer, Serialize};
use std::{cell::RefCell, fmt};

/// A module `m` or a submodule `ancestor:name`, in lower case. It is one pointer wide, as a large
/// project holds millions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct ModuleName(ArcStr);

impl ModuleName {
    pub fn new(name: &str) -> Self {
        // A large project names each module dozens of times, and keeps it once for each thread.
        thread_local!(static KNOWN: RefCell<FxHashSet<ArcStr>> = RefCell::default());
        if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return Self::new(&name.to_ascii_lowercase());
        }
        Self(KNOWN.with_borrow_mut(|known| {
            known.get(name).cloned().unwrap_or_else(|| {
                let name = ArcStr::from(name);
                known.insert(name.clone());
                name
            })
        }))
    }

    pub fn submodule(ancestor: &str, name: &str) -> Self {
        Self::new(&format!("{ancestor}:{name}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The ancestor and the own name, if this is a submodule.
    pub fn as_submodule(&self) -> Option<(&str, &str)> {
        self.0.split_once(':')
    }
}

impl fmt::Display for ModuleName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<'a> Deserialize<'a> for ModuleName {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from).map(|name| Self::new(&name))
    }
}
