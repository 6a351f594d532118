//! Makes a program of each source with a main program, where no file names the programs.

use super::{MainPrograms, Product, ProductKind, Role, describe::Description};
use fortmod_scanner::{
    Diagnostic, IndexVec,
    modules::graph::{ScopeId, Unit},
    paths::text,
};
use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

/// Moves each such source out of its library, into a product and a module scope of its own.
pub(super) fn separate(
    root: &Path,
    description: &mut Description,
    units: &mut Vec<Unit>,
    warnings: &mut Vec<Diagnostic>,
) {
    let Description { products, fpm, .. } = description;
    let known = products.len();
    units.retain_mut(|unit| {
        let Some(start) = &unit.scans[0].main_program else {
            return true;
        };
        let holder = &products[unit.scope];
        let discovered = fpm
            .as_ref()
            .and_then(|fpm| fpm.discovered.get(&unit.source));
        let role = match (holder.mains, discovered) {
            (MainPrograms::Stay, _) => return true,
            (MainPrograms::BecomePrograms, _) => role_by_folder(&inside(root, &unit.source)),
            (MainPrograms::AreLeftOut, Some(role)) => *role,
            (MainPrograms::AreLeftOut, None) => {
                if holder.role == Role::Main
                    && unit.source.starts_with(root)
                    && !description.optional.contains(&unit.source)
                {
                    warnings.push(
                        Diagnostic::warning(
                            "this main program is not built, as fpm would not build it",
                        )
                        .at(start.clone(), "")
                        .help("move it to app/, or give it an [[executable]] table in fpm.toml"),
                    );
                }
                return false;
            }
        };
        unit.scope = products.push(program_of(products, unit.scope, role, &unit.source));
        true
    });
    if fpm.is_some() {
        name_as_fpm_does(root, products);
    } else {
        let added = &mut products.raw[known..];
        for (name, program) in names_by_source(root, added.iter()).into_iter().zip(added) {
            program.name = name;
        }
    }
}

/// A program with the flags of the library `holder`, named by the stem of its source.
pub(super) fn program_of(
    products: &IndexVec<ScopeId, Product>,
    holder: ScopeId,
    role: Role,
    main: &Path,
) -> Product {
    Product {
        name: main.file_stem().map(text).unwrap_or_default(),
        kind: ProductKind::Program,
        role,
        uses: [&[holder][..], &products[holder].uses].concat(),
        flags: products[holder].flags.clone(),
        main_source: Some(main.into()),
        ..Product::default()
    }
}

/// `path` is relative to the project's root.
pub fn role_by_folder(path: &Path) -> Role {
    let is_in = |names: [&str; 2]| {
        path.iter()
            .any(|folder| names.iter().any(|name| folder == *name))
    };
    if is_in(["test", "tests"]) {
        Role::Test
    } else if is_in(["example", "examples"]) {
        Role::Example
    } else {
        Role::Main
    }
}

fn inside(root: &Path, source: &Path) -> PathBuf {
    let inside = source.strip_prefix(root).ok();
    inside
        .or(source.file_name().map(Path::new))
        .unwrap_or(source)
        .into()
}

fn names_by_source<'a>(root: &Path, programs: impl Iterator<Item = &'a Product>) -> Vec<String> {
    let sources = programs.flat_map(|program| &program.main_source);
    names(
        &sources
            .map(|source| inside(root, source))
            .collect::<Vec<_>>(),
    )
}

/// fpm has a folder each for executables, examples and tests, where all are in `bin` here. Each
/// program also keeps the name that it would have in a bare folder, if that is free.
fn name_as_fpm_does(root: &Path, products: &mut IndexVec<ScopeId, Product>) {
    let mut programs: Vec<_> = products
        .iter_mut()
        .filter(|product| product.is_program())
        .collect();
    programs.sort_by_key(|program| program.role);
    let bare_names = names_by_source(root, programs.iter().map(|program| &**program));
    let mut taken = Vec::<PathBuf>::new();
    let mut take = |name: &String| {
        let is_free = !taken
            .iter()
            .any(|other| other.starts_with(name) || Path::new(name).starts_with(other));
        taken.extend(is_free.then(|| name.into()));
        is_free
    };
    for (program, bare_name) in programs.iter_mut().zip(&bare_names) {
        let folder = match program.role {
            Role::Example => "example",
            Role::Test => "test",
            _ => "app",
        };
        let name = &program.name;
        let usual = [name.clone(), format!("{folder}/{name}"), bare_name.clone()];
        let mut choices = usual
            .into_iter()
            .chain((2..).map(|count| format!("{name}_{count}")));
        program.name = choices.find(&mut take).unwrap_or_default();
    }
    for (program, bare_name) in programs.into_iter().zip(bare_names) {
        program.alias = Some(bare_name).filter(&mut take);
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
