//! Tells module files from other files, by name alone.

use std::path::Path;

/// A module file of any compiler, a submodule's, a variant or a bundle.
pub fn is_module_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["mod", "smod", "modbundle"]
        .iter()
        .any(|known| extension == *known)
}
