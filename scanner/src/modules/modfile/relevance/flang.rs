//! flang's modules are Fortran text that refers to other modules, so the walk crosses files.

use super::{Relevance, finish, ignores_unnamed_entities};
use crate::{
    modules::{
        imports::Imports,
        modfile::flang::{Declaration, FlangModule, Kind, is_name_character, use_parts},
    },
    source::outline::Mentions,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};

struct Module<'a> {
    file: &'a FlangModule,
    declarations: Vec<Declaration<'a>>,
    by_name: HashMap<&'a str, Vec<usize>>,
    /// The import for each module that it needs, but for intrinsic ones.
    needs: HashMap<&'a str, usize>,
}

pub fn relevance(imports: &Imports, index: usize, mentions: &Mentions) -> Option<Relevance> {
    let modules = read_closure(imports, index)?;
    let mut pending = Vec::new();
    for (id, module) in &modules {
        let is_root = |declaration: &Declaration| {
            (*id == index && mentions.has(declaration.name))
                || (applies_unnamed(declaration) && !ignores_unnamed_entities())
        };
        pending.extend(
            (0..module.declarations.len())
                .filter(|at| is_root(&module.declarations[*at]))
                .map(|at| (*id, at)),
        );
    }
    let mut reached = BTreeSet::new();
    while let Some((id, at)) = pending.pop() {
        if !reached.insert((id, at)) {
            continue;
        }
        let module = &modules[&id];
        let mut follow = |id: usize, name: &str| {
            pending.extend(
                modules[&id]
                    .by_name
                    .get(name)
                    .into_iter()
                    .flatten()
                    .map(|at| (id, *at)),
            );
        };
        for line in module.declarations[at].text.lines() {
            // Directives are written in upper case.
            line.to_ascii_lowercase()
                .split(|c| !is_name_character(c))
                .for_each(|word| follow(id, word));
            if let Some((other, _, remote)) = use_parts(line) {
                match module.needs.get(other) {
                    Some(other) => follow(*other, remote),
                    None if module
                        .file
                        .needs
                        .iter()
                        .any(|need| need.name.as_str() == other) => {}
                    None => return None,
                }
            }
        }
    }

    let mut hasher = blake3::Hasher::new();
    for (id, module) in &modules {
        hasher.update(format!("module {}\n", imports.all[*id].name).as_bytes());
        // A new `use ieee_arithmetic` changes how every procedure that sees it is entered.
        for need in &module.file.needs {
            let checksum = if module.needs.contains_key(need.name.as_str()) {
                0
            } else {
                need.checksum
            };
            hasher.update(format!("need {} {checksum}\n", need.name).as_bytes());
        }
        for (_, at) in reached.range((*id, 0)..(*id + 1, 0)) {
            hasher
                .update(module.declarations[*at].text.as_bytes())
                .update(b"\n");
        }
    }
    Some(Relevance {
        to_object: finish(&hasher),
        to_modules: finish(&hasher),
    })
}

/// Binding labels are global names, and directives may act on whole types and programs.
fn applies_unnamed(declaration: &Declaration) -> bool {
    declaration.kind == Kind::Other
        || declaration.name.ends_with("_omp_default_mapper")
        || ["bind(", "!$", "!dir$", "!DIR$", "attributes(", "ieee_"]
            .iter()
            .any(|mark| declaration.text.contains(mark))
}

fn read_closure(imports: &Imports, index: usize) -> Option<BTreeMap<usize, Module<'_>>> {
    let mut modules = BTreeMap::new();
    let mut pending = vec![index];
    while let Some(id) = pending.pop() {
        if modules.contains_key(&id) {
            continue;
        }
        let (import, file) = (&imports.all[id], imports.all[id].flang.as_ref()?);
        let declarations = file.declarations();
        // A hermetic file holds further modules after its own.
        if declarations.iter().any(|declaration| {
            declaration.kind == Kind::Other && declaration.text.starts_with("module ")
        }) {
            return None;
        }
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (at, declaration) in declarations
            .iter()
            .enumerate()
            .filter(|(_, d)| !d.name.is_empty())
        {
            by_name.entry(declaration.name).or_default().push(at);
        }
        let mut needs = HashMap::new();
        for (need, other) in file
            .needs
            .iter()
            .zip(&import.needs)
            .filter(|(need, _)| !need.intrinsic)
        {
            // The compiler refuses a need that is missing or stale, and must get the chance to.
            let other = other.filter(|other| {
                imports.all[*other]
                    .flang
                    .as_ref()
                    .is_some_and(|m| m.checksum == need.checksum)
            })?;
            needs.insert(need.name.as_str(), other);
            pending.push(other);
        }
        modules.insert(
            id,
            Module {
                file,
                declarations,
                by_name,
                needs,
            },
        );
    }
    Some(modules)
}
