//! Which keys may stand in which table of fortmod.toml.

use super::Document;
use fortmod_scanner::{Family, Result};
use toml::{Table, Value};

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Top,
    Library,
    Program,
    Test,
    Files,
}

/// A table's level, and the tables that it is inside of.
#[derive(Clone, Copy)]
struct Place {
    level: Level,
    in_profile: bool,
    in_family: bool,
}

impl Place {
    fn of(level: Level) -> Self {
        Self {
            level,
            in_profile: false,
            in_family: false,
        }
    }

    fn is_conditional(self) -> bool {
        self.in_profile || self.in_family
    }

    fn allows(self, key: &str) -> bool {
        let level = self.level;
        match key {
            "version" | "layout" | "library" | "program" | "test" | "dependency" => {
                level == Level::Top && !self.is_conditional()
            }
            "compiler" => level == Level::Top && !self.in_family,
            "kind" => level == Level::Library,
            "args" => level == Level::Test,
            "sources" | "uses" => matches!(level, Level::Library | Level::Program | Level::Test),
            "match" => level == Level::Files && !self.is_conditional(),
            "files" | "generate" | "exclude" | "module-folders" | "packages" => {
                level != Level::Files
            }
            _ => level != Level::Files || !key.starts_with("link-"),
        }
    }

    /// The place of the tables under `key`, if it holds any with keys of their own.
    fn inside(self, key: &str) -> Option<Self> {
        Some(match key {
            "library" => Self::of(Level::Library),
            "program" => Self::of(Level::Program),
            "test" => Self::of(Level::Test),
            "files" => Self::of(Level::Files),
            "profile" => Self {
                in_profile: true,
                ..self
            },
            "family" => Self {
                in_family: true,
                ..self
            },
            _ => return None,
        })
    }
}

pub fn check(document: &Document, top: &Table) -> Result<()> {
    let dependencies = top.get("dependency").and_then(Value::as_table);
    for name in dependencies.into_iter().flat_map(Table::keys) {
        check_name(document, &[], "dependency", name)?;
    }
    check_table(document, top, Place::of(Level::Top), &[], "the top level")
}

fn check_table(
    document: &Document,
    table: &Table,
    place: Place,
    keys: &[&str],
    title: &str,
) -> Result<()> {
    if place.allows("match") && !table.contains_key("match") {
        let fault = document.fault(keys, "match", format!("{title} has no `match`"));
        return Err(fault.help("add `match = [\"GLOB\"]`"));
    }
    for (key, value) in table {
        if !place.allows(key) {
            let fault = document.fault(
                keys,
                key,
                format!("the key `{key}` cannot stand in {title}"),
            );
            return Err(fault.help("move it: a key belongs to the last [table] above it"));
        }
        let Some(place) = place.inside(key) else {
            continue;
        };
        let check_inner = |name: &str, inner: &Value, title: String| match inner.as_table() {
            Some(inner) => check_table(
                document,
                inner,
                place,
                &[keys, &[key, name]].concat(),
                &title,
            ),
            None => Ok(()),
        };
        for (name, inner) in value.as_table().into_iter().flatten() {
            check_name(document, keys, key, name)?;
            check_inner(name, inner, format!("the table `{key}.{name}`"))?;
        }
        for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
            check_inner(&index.to_string(), inner, format!("a `{key}` table"))?;
        }
    }
    Ok(())
}

/// Whether a library or program of this name is one plain file, which no tool takes for an option.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.+".contains(c);
    !name.is_empty() && !name.starts_with(['.', '-']) && name.chars().all(is_plain)
}

fn check_name(document: &Document, keys: &[&str], key: &str, name: &str) -> Result<()> {
    let fault = |message: String| document.fault(&[keys, &[key]].concat(), name, message);
    if key == "family" && Family::from_name(name).is_none() {
        let known = Family::ALL.map(Family::name).join(", ");
        Err(fault(format!("unknown compiler family `{name}`"))
            .help(format!("the families are {known}")))
    } else if !is_plain_name(name) {
        Err(fault(format!("`{name}` cannot name a {key}")).help(
            "use letters, digits and `_`, and after the first character also `-`, `.` and `+`",
        ))
    } else {
        Ok(())
    }
}
