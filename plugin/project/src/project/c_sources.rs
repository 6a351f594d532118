//! Which of the C and C++ files that lie among a folder's Fortran sources belong to its programs.

use super::{
    Language, OutsideSymbols, c_symbols::CSymbols, describe::Description, warnings::defined_twice,
};
use crate::settings::Settings;
use fortmod_scanner::{
    Diagnostic, Location, modules::graph::Unit, paths, source::outline::Mentions,
};
use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

const MOST_NAMED: usize = 5;

/// For each of `sources`: whether it defines a function that nothing else does, and that `units` or
/// `compiled` call, directly or through other C. C++ is taken whole, as its names cannot be followed.
pub fn needed_c_sources(
    sources: &[&Path],
    compiled: &[&Path],
    takes_all_cxx: bool,
    units: &[Unit],
    outside: &OutsideSymbols,
) -> Vec<bool> {
    let all = [sources, compiled].concat();
    let c: Vec<_> = all.par_iter().map(|path| CSymbols::of(path)).collect();
    let scans = || units.iter().map(|unit| &unit.scans[0]);
    let mut defined: HashSet<_> = scans()
        .flat_map(|scan| &scan.binding_labels)
        .map(|(label, _)| label.clone())
        .collect();
    defined.extend(
        scans()
            .flat_map(|scan| &scan.external_procedures)
            .map(|(name, _)| format!("{name}_")),
    );
    let offers = |index: usize| {
        let has_main = c[index].has_main();
        let defined = &defined;
        c[index].functions.iter().filter(move |name| {
            !has_main && !defined.contains(*name) && !outside.defined.contains(*name)
        })
    };
    let called = units.par_iter().flat_map_iter(|unit| {
        let mut statements = unit
            .context
            .scanner
            .statements(&unit.source, 0)
            .unwrap_or_default();
        let anywhere = Mentions::new(&statements);
        statements.retain(|statement| statement.text.contains("bind"));
        let bound = Mentions::new(&statements);
        let is_called = |name: &String| {
            bound.has(&name.to_ascii_lowercase())
                || (name.ends_with('_') && anywhere.has(name.trim_end_matches('_')))
        };
        Vec::from_iter((0..c.len()).filter(|index| offers(*index).any(is_called)))
    });
    let mut pending: Vec<_> = called.collect();
    let is_cxx = |index: &usize| Language::of(all[*index]) == Some(Language::Cxx);
    let mut cxx: Vec<_> = (0..sources.len())
        .filter(|index| is_cxx(index) && !c[*index].has_main())
        .collect();
    pending.extend(sources.len()..all.len());
    if takes_all_cxx {
        pending.append(&mut cxx);
    }
    let mut is_needed = vec![false; c.len()];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut is_needed[index], true) {
            if is_cxx(&index) {
                pending.append(&mut cxx);
            }
            let is_called =
                |name: &String| c[index].names.contains(name) && !c[index].functions.contains(name);
            pending.extend(
                (0..c.len()).filter(|other| !is_needed[*other] && offers(*other).any(is_called)),
            );
        }
    }
    is_needed.truncate(sources.len());
    is_needed
}

/// Moves the needed ones into their library, and names the others.
pub(super) fn take_needed(
    settings: &Settings,
    description: &mut Description,
    units: &[Unit],
    outside: &OutsideSymbols,
    standing_warnings: &mut Vec<Diagnostic>,
) -> Option<Diagnostic> {
    // A source among the flags is compiled by the link.
    let in_flags: HashSet<_> = settings
        .flags
        .iter()
        .map(|word| paths::absolute(&settings.flags_folder, word))
        .collect();
    let offered: Vec<_> = description
        .offered
        .iter()
        .filter(|(_, source)| !in_flags.contains(&source.path))
        .collect();
    let sources: Vec<_> = offered.iter().map(|(_, source)| &*source.path).collect();
    let compiled = description
        .products
        .iter()
        .flat_map(|product| &product.c_sources);
    let compiled: Vec<_> = compiled.map(|source| &*source.path).collect();
    let is_needed = needed_c_sources(
        &sources,
        &compiled,
        description.takes_all_cxx,
        units,
        outside,
    );
    let taken = sources
        .iter()
        .zip(&is_needed)
        .filter(|(_, is_needed)| **is_needed);
    standing_warnings.extend(duplicate_function(taken.map(|(path, _)| *path)));
    let mut left_out = Vec::new();
    for ((product, source), is_needed) in offered.iter().zip(is_needed) {
        match is_needed {
            true => description.products[*product]
                .c_sources
                .push(source.clone()),
            false => left_out.push(paths::text(paths::relative(&settings.root, &source.path))),
        }
    }
    let first = settings.root.join(left_out.first()?);
    if left_out.len() > MOST_NAMED {
        let more = format!("and {} more", left_out.len() - MOST_NAMED);
        left_out.splice(MOST_NAMED.., [more]);
    }
    let message = format!(
        "not compiled, as no Fortran source needs a function from there: {}",
        left_out.join(", ")
    );
    Some(Diagnostic::note(message).at(Location::new(first, 0), "").help(
        "to compile such a file, name it in the `sources` of a library, which `fortmod init` writes; to silence this, exclude it",
    ))
}

/// Not for C++, which may overload a name.
fn duplicate_function<'a>(sources: impl Iterator<Item = &'a Path>) -> Option<Diagnostic> {
    let mut definers = HashMap::new();
    let mut in_c = sources.filter(|path| Language::of(path) == Some(Language::C));
    in_c.find_map(|path| {
        CSymbols::of(path).functions.into_iter().find_map(|name| {
            let first = *definers.entry(name.clone()).or_insert(path);
            (first != path)
                .then(|| defined_twice(&name, Location::new(first, 0), Location::new(path, 0)))
        })
    })
}
