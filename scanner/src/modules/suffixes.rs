//! Tells module files from other files, by name alone.

use std::path::Path;

/// A module file of any compiler, a submodule's, a variant or a bundle.
pub fn is_module_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["mod", "smod", "modbundle", "modmic", "smodmic"]
        .iter()
        .any(|known| extension == *known)
}

/// Whether a compiler may have given this name to the host's file of a module or submodule.
pub(super) fn may_be_host_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["mod", "smod", "sub"]
        .iter()
        .any(|known| extension == *known)
}
