//! Merges the features that are turned on into the top level of an fpm.toml.

use crate::config::Document;
use fortmod_scanner::{Diagnostic, Family, Result, diagnostic::Severity};
use toml::{Table, Value};

/// Profiles and features that every package has.
pub const BUILTIN: [&str; 2] = ["debug", "release"];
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
const LISTS: [&str; 9] = [
    "link",
    "external-modules",
    "include-dir",
    "type",
    "macros",
    "suffixes",
    "directories",
    "features",
    "requires",
];
/// Keys of a feature whose table holds only on that system or with that compiler.
const CONDITIONS: [&str; 23] = [
    "linux",
    "macos",
    "windows",
    "cygwin",
    "solaris",
    "freebsd",
    "openbsd",
    "gfortran",
    "f95",
    "caf",
    "ifort",
    "ifx",
    "nagfor",
    "flang",
    "flang-new",
    "amdflang",
    "f18",
    "xlf90",
    "lfortran",
    "nvfortran",
    "pgfortran",
    "ftn",
    "lf95",
];

/// What turns features on.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub profile: Option<&'a str>,
    pub features: &'a [String],
    /// On the command line, where a wrong name is no fault of the manifest.
    pub is_users: bool,
}

/// Also returns whether one of `BUILTIN` is on that the manifest does not define.
pub fn merged(document: &Document, family: Family, choice: Choice) -> Result<(Table, bool)> {
    let mut table: Table = document.parse()?;
    let mut take = |key| match table.remove(key) {
        Some(Value::Table(table)) => table,
        _ => Table::new(),
    };
    let (defined, profiles) = (take("features"), take("profiles"));
    let mut merger = Merger {
        document,
        family,
        defined,
        profiles,
        package: normalised(table),
        done: Vec::new(),
        has_builtin: false,
    };
    merger.merge_chosen(choice)?;
    // Sources ask with `#ifdef` whether a feature is on, so they are preprocessed also when it is off.
    if merger.defined.values().any(has_cpp) {
        add(&mut merger.package, toml::toml! { [preprocess.cpp] });
    }
    Ok((merger.package, merger.has_builtin))
}

struct Merger<'a> {
    document: &'a Document,
    family: Family,
    defined: Table,
    profiles: Table,
    package: Table,
    done: Vec<String>,
    has_builtin: bool,
}

impl Merger<'_> {
    fn merge_chosen(&mut self, choice: Choice) -> Result<()> {
        let as_chosen = |fault: Diagnostic| match choice.is_users {
            true => Diagnostic {
                severity: Severity::Unable,
                places: Vec::new(),
                ..fault
            },
            false => fault,
        };
        let takes_default =
            choice.features.is_empty() && choice.profile.is_none_or(|name| BUILTIN.contains(&name));
        if takes_default && self.profiles.contains_key("default") {
            self.merge_profile("default")?;
        }
        match choice.profile {
            Some(name) if self.profiles.contains_key(name) => self.merge_profile(name)?,
            Some(name) if BUILTIN.contains(&name) => self.merge(name)?,
            Some(name) => return Err(as_chosen(self.unknown("profile", name, &self.profiles))),
            None => {}
        }
        for name in choice.features {
            if !BUILTIN.contains(&name.as_str()) && !self.defined.contains_key(name) {
                return Err(as_chosen(self.unknown("feature", name, &self.defined)));
            }
            self.merge(name)?;
        }
        Ok(())
    }

    fn unknown(&self, what: &str, name: &str, known: &Table) -> Diagnostic {
        let builtin = BUILTIN
            .into_iter()
            .filter(|name| !known.contains_key(*name));
        let known = Vec::from_iter(known.keys().map(String::as_str).chain(builtin)).join(", ");
        let message = format!("{} has no {what} `{name}`", self.document.path.display());
        self.document
            .fault(&["profiles"], name, message)
            .help(format!("the {what}s are {known}"))
    }

    fn merge_profile(&mut self, name: &str) -> Result<()> {
        let names: Vec<String> = as_list(self.profiles[name].clone())
            .try_into()
            .map_err(|_| {
                let fault = self.document.fault(
                    &["profiles"],
                    name,
                    format!("`profiles.{name}` is no list of features"),
                );
                fault.help("put its flags into a table under `features`, and list that here")
            })?;
        names.iter().try_for_each(|feature| self.merge(feature))
    }

    fn merge(&mut self, name: &str) -> Result<()> {
        if self.done.iter().any(|done| done == name) {
            return Ok(());
        }
        self.done.push(name.into());
        match self.defined.get(name) {
            Some(Value::Table(feature)) => self.merge_table(feature.clone()),
            None if BUILTIN.contains(&name) => {
                self.has_builtin = true;
                Ok(())
            }
            _ => Err(self.unknown("feature", name, &self.defined)),
        }
    }

    fn merge_table(&mut self, feature: Table) -> Result<()> {
        let (conditional, general): (Table, Table) = feature
            .into_iter()
            .partition(|(key, _)| CONDITIONS.contains(&key.as_str()));
        let mut general = normalised(general);
        let required = general
            .remove("requires")
            .and_then(|names| names.try_into::<Vec<String>>().ok());
        required
            .iter()
            .flatten()
            .try_for_each(|name| self.merge(name))?;
        add(&mut self.package, general);
        for (condition, table) in conditional {
            let holds = condition == std::env::consts::OS
                || self
                    .family
                    .building()
                    .fpm_names
                    .contains(&condition.as_str());
            if holds && let Value::Table(table) = table {
                self.merge_table(table)?;
            }
        }
        Ok(())
    }
}

fn has_cpp(feature: &Value) -> bool {
    feature
        .get("preprocess")
        .is_some_and(|table| table.get("cpp").is_some())
        || CONDITIONS
            .iter()
            .filter_map(|key| feature.get(key))
            .any(has_cpp)
}

fn as_list(value: Value) -> Value {
    if value.is_array() {
        value
    } else {
        Value::Array(vec![value])
    }
}

/// Without metadata, and with a list wherever one is allowed.
fn normalised(mut table: Table) -> Table {
    table.retain(|key, _| !METADATA.contains(&key));
    for (key, value) in table.iter_mut() {
        if ["executable", "example", "test"].contains(&key.as_str()) {
            *value = as_list(value.clone());
        }
        make_lists(key, value);
    }
    table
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

/// Lists and flags add up. Any other value replaces the earlier one.
fn add(table: &mut Table, more: Table) {
    for (key, value) in more {
        match (table.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) => add(old, new),
            (Some(Value::Array(old)), Value::Array(new)) if key != "type" => old.extend(new),
            (Some(Value::String(old)), Value::String(new)) if key.ends_with("flags") => {
                *old += &format!(" {new}")
            }
            (_, value) => drop(table.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(profile: Option<&str>, features: &[String]) -> Result<(Table, bool)> {
        let text = "profiles = { default = 'base', fast = ['o'] }\n[features]\n\
            base.macros = 'BASE'\no.requires = 'base'\no.flags = '-O2'\n\
            o.gfortran.flags = '-g'\no.ifx.flags = '-no'\no.macros = ['O']\n";
        let document = Document::new("fpm.toml".as_ref(), text.into(), &[]);
        merged(
            &document,
            Family::Gfortran,
            Choice {
                profile,
                features,
                is_users: true,
            },
        )
    }

    #[test]
    fn profiles_and_features_add_up() {
        let table = |text: &str| text.parse::<Table>().unwrap();
        assert_eq!(read(None, &[]), Ok((table("macros = ['BASE']"), false)));
        assert_eq!(
            read(Some("release"), &[]),
            Ok((table("macros = ['BASE']"), true))
        );
        let fast = Ok((table("macros = ['BASE', 'O']\nflags = '-O2 -g'"), false));
        assert_eq!(read(Some("fast"), &[]), fast);
        assert_eq!(read(None, &["o".into()]), fast);
        assert_eq!(
            read(None, &["p".into()]).unwrap_err().severity,
            Severity::Unable
        );
    }
}
