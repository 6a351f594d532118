//! Merges the features that are turned on into the top level of an fpm.toml.

use super::{
    platform::{Platform, is_everywhere},
    values::{as_list, normalise},
};
use crate::config::Document;
use fortmod_scanner::{Diagnostic, Result, diagnostic::Severity};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

/// Profiles and features that every package has.
pub const BUILTIN: [&str; 2] = ["debug", "release"];
/// Keys that fpm allows in a feature, and does nothing with.
const IDLE_KEYS: [&str; 5] = ["requires", "platform", "preprocessor", "debug", "release"];

/// What turns features on.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub profile: Option<&'a str>,
    pub features: &'a [String],
    /// On the command line, where a wrong name is no fault of the manifest.
    pub is_users: bool,
}

/// `package` is the top of the file, normalised. Each feature has to fit `Keys`.
pub fn merged<Keys: DeserializeOwned>(
    document: &Document,
    mut package: Table,
    platform: Platform,
    choice: Choice,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Table> {
    let mut take = |key| match package.remove(key) {
        Some(Value::Table(table)) => table,
        _ => Table::new(),
    };
    let features = Features {
        document,
        platform,
        defined: take("features"),
        profiles: take("profiles"),
    };
    for name in features.chosen(choice)? {
        for (within, mut table) in features.tables_of(&name)? {
            normalise(document, &within, &mut table, warnings);
            // Once it is merged, a fault in it could no longer be placed.
            document.convert::<Keys>(&within, table.clone())?;
            add(&mut package, table);
        }
    }
    // Sources ask with `#ifdef` whether a feature is on, so they are preprocessed also when it is off.
    if features.defined.values().any(|each| features.has_cpp(each)) {
        add(&mut package, toml::toml! { [preprocess.cpp] });
    }
    Ok(package)
}

struct Features<'a> {
    document: &'a Document,
    platform: Platform,
    defined: Table,
    profiles: Table,
}

/// A table of a feature without the conditions inside it, and the keys that lead to it.
type Part<'a> = (Vec<&'a str>, Table);

impl Features<'_> {
    /// The names of those that are on, in order.
    fn chosen(&self, choice: Choice) -> Result<Vec<String>> {
        let as_chosen = |fault: Diagnostic| {
            if !choice.is_users {
                return fault;
            }
            Diagnostic {
                severity: Severity::Unable,
                places: Vec::new(),
                ..fault
            }
        };
        let mut names = Vec::new();
        let takes_default =
            choice.features.is_empty() && choice.profile.is_none_or(|name| BUILTIN.contains(&name));
        if takes_default && self.profiles.contains_key("default") {
            names = self.of_profile("default")?;
        }
        match choice.profile {
            Some(name) if self.profiles.contains_key(name) => names.extend(self.of_profile(name)?),
            Some(name) if BUILTIN.contains(&name) => names.push(name.into()),
            Some(name) => return Err(as_chosen(self.unknown("profile", name, &self.profiles))),
            None => {}
        }
        for name in choice.features.iter().map(|name| name.trim()) {
            if !BUILTIN.contains(&name) && !self.defined.contains_key(name) {
                return Err(as_chosen(self.unknown("feature", name, &self.defined)));
            }
            names.push(name.into());
        }
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        Ok(names)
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

    fn of_profile(&self, name: &str) -> Result<Vec<String>> {
        let names = as_list(self.profiles[name].clone()).try_into();
        names.map_err(|_| {
            let message = format!("`profiles.{name}` is no list of features");
            let fault = self.document.fault(&["profiles"], name, message);
            fault.help("put its flags into a table under `features`, and list that here")
        })
    }

    /// Those that apply, in the order in which fpm adds their flags.
    fn tables_of<'s>(&'s self, name: &'s str) -> Result<Vec<Part<'s>>> {
        let within = vec!["features", name];
        match self.defined.get(name) {
            Some(feature) => {
                let mut parts = self.parts(within, feature)?;
                parts.sort_by_key(|(keys, _)| !keys[2..].iter().all(|key| is_everywhere(key)));
                Ok(parts)
            }
            None if BUILTIN.contains(&name) => {
                let building = self.platform.family.building();
                let (flags, of_c) = match name {
                    "debug" => (building.debug.join(" "), "-g"),
                    _ => (building.release.join(" "), "-O3"),
                };
                let table = [("flags", &*flags), ("c-flags", of_c), ("cxx-flags", of_c)];
                let table = table.map(|(key, flags)| (key.to_owned(), flags.into()));
                Ok(vec![(within, Table::from_iter(table))])
            }
            None => Err(self.unknown("feature", name, &self.defined)),
        }
    }

    /// The tables inside one come before it.
    fn parts<'s>(&self, within: Vec<&'s str>, table: &'s Value) -> Result<Vec<Part<'s>>> {
        let Value::Table(table) = table else {
            let name = within.join(".");
            let message = format!("`{name}` is no table");
            let fault = self.document.fault(&within, "", message);
            return Err(fault.help(format!("give it keys, as in `{name}.flags = \"-O2\"`")));
        };
        let (mut parts, mut own) = (Vec::new(), Table::new());
        for (key, value) in table {
            match self.platform.matches(key) {
                // fpm passes over a condition that is no table.
                Some(true) if value.is_table() => {
                    parts.extend(self.parts([&within[..], &[key]].concat(), value)?)
                }
                None if !IDLE_KEYS.contains(&key.as_str()) => {
                    own.insert(key.clone(), value.clone());
                }
                _ => {}
            }
        }
        parts.push((within, own));
        Ok(parts)
    }

    fn has_cpp(&self, feature: &Value) -> bool {
        let mut entries = feature.as_table().into_iter().flatten();
        entries.any(|(key, value)| match self.platform.matches(key) {
            Some(_) => self.has_cpp(value),
            None => key == "preprocess" && value.get("cpp").is_some(),
        })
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
    use fortmod_scanner::Family;

    fn flags(profile: Option<&str>, features: &[String]) -> Result<String> {
        let text = "profiles = { default = 'base', fast = ['o', 'release'] }\n[features]\n\
            base.flags = '-base'\no.requires = 'base'\no.gfortran.flags = '-g'\no.flags = '-own'\n\
            o.gfortran.linux.flags = '-inner'\no.ifx.flags = '-no'\no.ALL.flags = '-all'\n";
        let document = Document::new("fpm.toml".as_ref(), text.into(), &[]);
        let choice = Choice {
            profile,
            features,
            is_users: true,
        };
        let platform = Platform::new(Family::Gfortran, &[]);
        let table = merged::<Table>(
            &document,
            document.parse()?,
            platform,
            choice,
            &mut Vec::new(),
        )?;
        Ok(table["flags"].as_str().unwrap().into())
    }

    #[test]
    fn profiles_and_features_add_up() {
        assert_eq!(flags(None, &[]).unwrap(), "-base");
        assert_eq!(
            flags(Some("release"), &[]).unwrap(),
            "-base -O3 -funroll-loops"
        );
        assert_eq!(flags(None, &["o".into()]).unwrap(), "-all -own -inner -g");
        assert_eq!(
            flags(Some("fast"), &[]).unwrap(),
            "-all -own -inner -g -O3 -funroll-loops"
        );
        assert_eq!(
            flags(None, &["p".into()]).unwrap_err().severity,
            Severity::Unable
        );
    }
}
