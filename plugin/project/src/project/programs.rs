//! Without named products, each file with a main program becomes a program.

use super::{Product, ProductKind};
use fortmod_scanner::{IndexVec, modules::graph::ScopeId};
use fortmod_scanner::{modules::graph::Unit, paths::text};
use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

/// Moves each main program out of the one library, into a product and a module scope of its own.
pub fn separate(root: &Path, products: &mut IndexVec<ScopeId, Product>, units: &mut [Unit]) {
    let mut mains: Vec<_> = units
        .iter_mut()
        .filter(|unit| unit.scans[0].main_program.is_some())
        .collect();
    let relative = |unit: &&mut Unit| {
        let inside = unit.source.strip_prefix(root).ok();
        inside
            .or(unit.source.file_name().map(Path::new))
            .unwrap_or(&unit.source)
            .to_owned()
    };
    let names = names(&mains.iter().map(relative).collect::<Vec<_>>());
    for (unit, name) in mains.iter_mut().zip(names) {
        unit.scope = products.next_idx();
        let library = products[0].clone();
        products.push(Product {
            name,
            kind: ProductKind::Program,
            uses: vec![ScopeId::new(0)],
            link_flags: Vec::new(),
            ..library
        });
    }
}

/// The stem; where stems collide the path; where those collide, the path with its extension.
pub fn names(paths: &[PathBuf]) -> Vec<String> {
    let mut names: Vec<String> = paths
        .iter()
        .map(|path| path.file_stem().map(text).unwrap_or_default())
        .collect();
    let fallbacks: [fn(&Path) -> String; 2] = [
        |path| text(path.with_extension("")),
        |path| {
            format!(
                "{}_{}",
                text(path.with_extension("")),
                path.extension().map(text).unwrap_or_default()
            )
        },
    ];
    for fallback in fallbacks {
        let mut counts = HashMap::new();
        names
            .iter()
            .for_each(|name| *counts.entry(name.clone()).or_insert(0) += 1);
        let folders: HashSet<_> = names
            .iter()
            .flat_map(|name| Path::new(name).ancestors().skip(1))
            .map(text)
            .collect();
        for (name, path) in names.iter_mut().zip(paths) {
            if counts[name] > 1 || folders.contains(name) {
                *name = fallback(path);
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_never_collide_with_each_other_or_with_a_folder() {
        let paths = ["app/one.f90", "a/x.f90", "b/x.f90", "a.f90", "y.f", "y.f90"].map(Into::into);
        assert_eq!(
            super::names(&paths),
            ["one", "a/x", "b/x", "a_f90", "y_f", "y_f90"]
        );
    }
}
