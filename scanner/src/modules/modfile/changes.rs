//! What an edit has changed in a module file, in words.

use super::flang::Kind;
use crate::{
    Digest,
    modules::sexpr::{self, Sexpr},
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// One phrase for each name, such as "constant k was added to m". Empty if no name accounts for the
/// difference, or if the format cannot be read.
pub fn describe(module: &str, old: &[u8], new: &[u8]) -> Vec<String> {
    let phrase =
        |noun: &str, name: &str, was_there: bool, is_there: bool| match (was_there, is_there) {
            (false, _) => format!("{noun} {name} was added to {module}"),
            (_, false) => format!("{noun} {name} was removed from {module}"),
            _ => format!("{noun} {name} was changed in {module}"),
        };
    if let (Some(old), Some(new)) = (gfortran_names(old), gfortran_names(new)) {
        let gone = old.iter().filter(|(name, _)| !new.contains_key(*name));
        let differing = new
            .iter()
            .filter(|(name, entity)| old.get(*name) != Some(entity))
            .chain(gone);
        return differing
            .map(|(name, (noun, _))| {
                phrase(noun, name, old.contains_key(name), new.contains_key(name))
            })
            .collect();
    }
    let differences = super::differences(old, new).unwrap_or_default();
    let named = differences.iter().filter_map(|difference| {
        let noun = match difference.kind {
            Kind::Use => "imported name",
            Kind::Constant => "constant",
            Kind::Variable => "variable",
            Kind::Type => "type",
            Kind::Procedure | Kind::Generic => "procedure",
            Kind::Attribute | Kind::Other => return None,
        };
        Some(phrase(
            noun,
            &difference.name,
            difference.host.is_some(),
            difference.device.is_some(),
        ))
    });
    named.collect()
}

/// For each public name, what it is, and a digest of its declaration.
fn gfortran_names(bytes: &[u8]) -> Option<BTreeMap<String, (&'static str, Digest)>> {
    let text = sexpr::module_text(bytes)?;
    let [.., symbols, names] = &sexpr::parse(&text)?[..] else {
        return None;
    };
    let bodies = symbols
        .list()?
        .chunks_exact(6)
        .filter_map(|symbol| Some((symbol[0].integer()?, symbol[5].list()?)));
    let bodies = FxHashMap::from_iter(bodies);
    let mut all = BTreeMap::new();
    for entry in names.list()?.chunks_exact(3) {
        let (name, body) = (entry[0].string()?, *bodies.get(&entry[2].integer()?)?);
        let noun = match body.first()?.list()?.first()? {
            _ if name.starts_with(['_', '@']) => continue,
            Sexpr::Atom("PARAMETER") => "constant",
            Sexpr::Atom("VARIABLE") => "variable",
            Sexpr::Atom("DERIVED") => "type",
            Sexpr::Atom("PROCEDURE") => "procedure",
            _ => continue,
        };
        // After the type come a namespace, a common block and the dummy arguments.
        let after_type = body.iter().skip(1).skip_while(|item| {
            !matches!(item.list(), Some([Sexpr::Atom(_), Sexpr::Integer(_), ..]))
        });
        let dummies = after_type.skip(3).take(1).filter_map(Sexpr::list).flatten();
        let dummies = dummies.filter_map(|id| bodies.get(&id.integer()?).copied());
        let mut words = Vec::new();
        [body]
            .into_iter()
            .chain(dummies)
            .for_each(|body| without_ids(body, &mut words));
        // A type is written with a capital, before its constructor of the same name.
        all.entry(name.to_ascii_lowercase())
            .or_insert((noun, Digest::of_value(&words)));
    }
    Some(all)
}

/// Symbols are numbered anew with each edit, so of all integers only the kinds are kept.
fn without_ids<'a>(list: &'a [Sexpr<'a>], words: &mut Vec<&'a Sexpr<'a>>) {
    if let [
        Sexpr::Atom("INTEGER" | "REAL" | "COMPLEX" | "LOGICAL" | "CHARACTER"),
        kind,
        ..,
    ] = list
    {
        words.push(kind);
    }
    for item in list {
        match item {
            Sexpr::List(inner) => without_ids(inner, words),
            Sexpr::Integer(_) => {}
            word => words.push(word),
        }
    }
}
