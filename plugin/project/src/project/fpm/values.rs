//! Brings the values in fpm.toml, which fpm takes in several forms, into one.

use crate::config::Document;
use fortmod_scanner::{Diagnostic, diagnostic::Severity};
use toml::{Table, Value};

/// Keys that say nothing about the build.
const METADATA: [&str; 9] = [
    "license",
    "author",
    "maintainer",
    "copyright",
    "description",
    "keywords",
    "categories",
    "homepage",
    "extra",
];
/// Keys that take a list, or one string in its place.
const LISTS: [&str; 8] = [
    "link",
    "external-modules",
    "include-dir",
    "type",
    "macros",
    "suffixes",
    "directories",
    "features",
];

/// Leaves out the metadata and what fpm passes over, and puts a list wherever one is allowed.
/// `table` is the top of the file or a feature, and the keys `within` lead to it.
pub fn normalise(
    document: &Document,
    within: &[&str],
    table: &mut Table,
    warnings: &mut Vec<Diagnostic>,
) {
    let mut is_read = |inner: &[&str], key: &str, value: &Value| {
        let Some(wanted) = lenient_type(inner, key).filter(|name| *name != value.type_str()) else {
            return true;
        };
        let within = [within, inner].concat();
        let name = [&within[..], &[key]].concat().join(".");
        let message = format!("`{name}` has no effect, as in fpm: it is no {wanted}");
        let help = match wanted {
            "array" => format!("write [[{name}]], with two pairs of brackets"),
            _ => format!("give it a {wanted}, or remove it"),
        };
        warnings.push(Diagnostic {
            severity: Severity::Warning,
            ..document.fault(&within, key, message).help(help)
        });
        false
    };
    table.retain(|key, value| !METADATA.contains(&key) && is_read(&[], key, value));
    for (key, value) in table.iter_mut() {
        if let Value::Table(inner) = value {
            inner.retain(|inner_key, value| is_read(&[key], inner_key, value));
        }
        make_lists(key, value);
    }
}

/// For a key whose value fpm passes over, without an error, unless it has this type.
fn lenient_type(within: &[&str], key: &str) -> Option<&'static str> {
    match (within, key) {
        ([], "flags" | "c-flags" | "cxx-flags" | "link-time-flags")
        | (["install"], "module-dir") => Some("string"),
        ([], "executable" | "example" | "test") => Some("array"),
        ([], "build" | "install" | "fortran" | "library" | "preprocess")
        | ([], "dependencies" | "dev-dependencies" | "features" | "profiles") => Some("table"),
        (["install"], "library" | "test") => Some("boolean"),
        _ => None,
    }
}

pub fn as_list(value: Value) -> Value {
    if value.is_array() {
        value
    } else {
        Value::Array(vec![value])
    }
}

fn make_lists(key: &str, value: &mut Value) {
    match value {
        Value::String(_) if LISTS.contains(&key) => *value = as_list(value.clone()),
        Value::Array(items) => items.iter_mut().for_each(|item| make_lists("", item)),
        Value::Table(table) => table
            .iter_mut()
            .for_each(|(key, value)| make_lists(key, value)),
        _ => {}
    }
}

/// Each string in `value`, with the innermost key that leads to it.
pub fn strings<'a>(key: &'a str, value: &'a Value) -> Vec<(&'a str, &'a str)> {
    match value {
        Value::String(text) => vec![(key, text)],
        Value::Array(items) => items.iter().flat_map(|item| strings(key, item)).collect(),
        Value::Table(table) => table
            .iter()
            .flat_map(|(key, value)| strings(key, value))
            .collect(),
        _ => Vec::new(),
    }
}
