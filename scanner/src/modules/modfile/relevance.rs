//! Digests of those parts of a module that can affect one user.
//!
//! They cover each entity whose name the user mentions, all that those depend on, and all that is
//! not known to need a mention. A name that is mentioned and absent counts through its absence.

mod flang;
mod gfortran;

pub use gfortran::is_private_by_default;

use crate::{
    Family, modules::imports::Imports, source::outline::Mentions, toolchain::family::ModuleFormat,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relevance {
    /// While this stays, so does what the user's object does.
    pub to_object: String,
    /// While this stays, so do the declarations in the user's own module files, provided that it
    /// imports by `only` lists.
    pub to_modules: String,
}

/// For the import with this index. None where the format is not fully understood.
pub fn relevance(
    family: Family,
    imports: &Imports,
    index: usize,
    mentions: &Mentions,
) -> Option<Relevance> {
    match family.conventions().module_format {
        ModuleFormat::Gfortran => gfortran::relevance(&imports.all[index].contents, mentions),
        ModuleFormat::Flang => flang::relevance(imports, index, mentions),
        _ => None,
    }
}

/// Lets the random-edit test show that it catches a wrong rule. Release builds have no such switch.
fn ignores_unnamed_entities() -> bool {
    cfg!(debug_assertions) && std::env::var_os("FORTMOD_TEST_WRONG_PRUNING").is_some()
}

fn finish(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..32].to_owned()
}
