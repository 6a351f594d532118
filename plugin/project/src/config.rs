//! fortmod.toml: its keys, and where each may stand.

use fortmod_scanner::{Diagnostic, Family, Layout, Location, Result, files};
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub const FILE_NAME: &str = "fortmod.toml";
const VERSION: i64 = 1;

#[derive(Debug, Default)]
pub struct Config {
    pub path: PathBuf,
    pub top: Table,
    text: String,
}

/// Every table has this shape. `Level::allows` says which keys a table may hold.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Table {
    pub version: Option<i64>,
    pub layout: Option<Layout>,
    pub library: BTreeMap<String, Table>,
    pub program: BTreeMap<String, Table>,
    pub profile: BTreeMap<String, Table>,
    pub family: BTreeMap<String, Table>,
    pub files: Vec<Table>,
    pub generate: Vec<Generate>,
    pub kind: Option<LibraryKind>,
    pub uses: Vec<String>,
    pub sources: Vec<String>,
    pub exclude: Vec<String>,
    #[serde(rename = "match")]
    pub matching: Vec<String>,
    pub flags: Vec<String>,
    pub c_flags: Vec<String>,
    pub defines: Vec<String>,
    pub include_folders: Vec<String>,
    pub module_folders: Vec<String>,
    pub offload: Option<bool>,
    pub device_flags: Vec<String>,
    pub target_flags: BTreeMap<String, Vec<String>>,
    pub link_flags: Vec<String>,
    pub link_folders: Vec<String>,
    pub link_libraries: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LibraryKind {
    Static,
    Shared,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Generate {
    pub inputs: Vec<String>,
    /// fypp's options. Without `command`, fypp is the generator.
    #[serde(default)]
    pub fypp_flags: Vec<String>,
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default = "default_output")]
    pub output: String,
    #[serde(default)]
    pub depends: Vec<String>,
}

fn default_output() -> String {
    "{stem}.f90".into()
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Top,
    Library,
    Program,
    Files,
}

impl Level {
    /// A `profile` or `family` table adds to the table that holds it: it is `conditional`.
    fn allows(self, key: &str, conditional: bool) -> bool {
        let is_product = matches!(self, Self::Library | Self::Program);
        match key {
            "version" | "layout" | "library" | "program" => self == Self::Top && !conditional,
            "kind" => self == Self::Library,
            "sources" | "uses" => is_product,
            "match" => self == Self::Files && !conditional,
            "files" | "generate" | "exclude" | "module-folders" => self != Self::Files,
            _ => self != Self::Files || !key.starts_with("link-"),
        }
    }
}

impl Config {
    /// The default where `root` has no fortmod.toml.
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(FILE_NAME);
        if path.symlink_metadata().is_err() {
            return Ok(Self {
                path,
                ..Self::default()
            });
        }
        let text = String::from_utf8(files::read(&path)?).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            Diagnostic::fault(format!("{FILE_NAME} is not UTF-8 text"))
                .at(Location::new(&path, line), "")
                .help("save it with the encoding UTF-8")
        })?;
        Self::parse(path, text)
    }

    pub fn parse(path: PathBuf, text: String) -> Result<Self> {
        let mut config = Self {
            path,
            text,
            top: Table::default(),
        };
        let raw: toml::Table = toml::from_str(&config.text).map_err(|e| config.syntax_fault(&e))?;
        config.check_version(&raw)?;
        config.top = toml::from_str(&config.text).map_err(|e| config.syntax_fault(&e))?;
        config.check_keys(&raw, Level::Top, false, "the top level")?;
        Ok(config)
    }

    /// The same keys as a table of the file at `path`, whose `text` only serves to place faults.
    /// There `version` may be left out.
    pub fn embedded(path: PathBuf, text: String, mut raw: toml::Table) -> Result<Self> {
        let mut config = Self {
            path,
            text,
            top: Table::default(),
        };
        raw.entry("version").or_insert(VERSION.into());
        config.check_version(&raw)?;
        config.top = raw.clone().try_into().map_err(|error: toml::de::Error| {
            // Without a span, the key is named in the message or as the end of "in `a.b`".
            let whole = error.to_string();
            let key = match error.message().strip_prefix("unknown field `") {
                Some(rest) => rest.split('`').next(),
                None => whole.rsplit(['`', '.']).nth(1),
            };
            Diagnostic {
                places: config.fault(key.unwrap_or_default(), "").places,
                ..config.syntax_fault(&error)
            }
        })?;
        config.check_keys(&raw, Level::Top, false, "the top level")?;
        Ok(config)
    }

    /// Comes before the keys, which another version may spell differently.
    fn check_version(&self, raw: &toml::Table) -> Result<()> {
        match raw.get("version") {
            Some(toml::Value::Integer(VERSION)) => Ok(()),
            None => Err(self
                .fault("", "the key `version` is missing")
                .help("start the file with `version = 1`")),
            Some(other) => {
                let message =
                    format!("this fortmod reads version {VERSION} of the format, not {other}");
                Err(self
                    .fault("version", message)
                    .help("write `version = 1`, or install a newer fortmod"))
            }
        }
    }

    /// A fault at the first line that holds `needle`, outside comments.
    pub fn fault(&self, needle: &str, message: impl Into<String>) -> Diagnostic {
        let holds = |needle: &str| {
            self.text
                .lines()
                .position(|l| !l.trim_start().starts_with('#') && l.contains(needle))
        };
        let line = holds(&format!("\"{needle}\"")).or_else(|| holds(needle));
        Diagnostic::fault(message).at(
            Location::new(&self.path, line.map_or(0, |index| index as u32 + 1)),
            "",
        )
    }

    fn syntax_fault(&self, error: &toml::de::Error) -> Diagnostic {
        let line = error
            .span()
            .map_or(0, |span| line_at(self.text.as_bytes(), span.start));
        let (message, help) = match error.message().split_once(", expected one of ") {
            Some((cause, known)) => (
                cause.replace("unknown field", "unknown key"),
                format!("expected one of {known}"),
            ),
            None => (
                error
                    .message()
                    .replace("a sequence", "a list in square brackets"),
                self.look_alike(line).unwrap_or("correct this line".into()),
            ),
        };
        Diagnostic::fault(message)
            .at(Location::new(&self.path, line), "")
            .help(help)
    }

    /// Word processors and web pages put these where TOML wants a plain space or quote.
    fn look_alike(&self, line: u32) -> Option<String> {
        let text = self.text.lines().nth((line as usize).checked_sub(1)?)?;
        let is_odd = |c: &char| (c.is_whitespace() && !c.is_ascii()) || "‘’“”\u{200b}".contains(*c);
        let code = u32::from(text.chars().find(is_odd)?);
        Some(format!(
            "this line holds the character U+{code:04X}: type a plain space or quote in its place"
        ))
    }

    fn check_keys(
        &self,
        table: &toml::Table,
        level: Level,
        conditional: bool,
        title: &str,
    ) -> Result<()> {
        if level == Level::Files && !conditional && !table.contains_key("match") {
            return Err(self
                .fault("files", format!("{title} has no `match`"))
                .help("add `match = [\"GLOB\"]`"));
        }
        for (key, value) in table {
            if !level.allows(key, conditional) {
                return Err(self
                    .fault(key, format!("the key `{key}` cannot stand in {title}"))
                    .help("move it: a key belongs to the last [table] above it"));
            }
            let inner = match key.as_str() {
                "library" => (Level::Library, false),
                "program" => (Level::Program, false),
                "files" => (Level::Files, false),
                "profile" | "family" => (level, true),
                _ => continue,
            };
            let named = value
                .as_table()
                .into_iter()
                .flatten()
                .map(|(name, table)| (Some(name), table));
            for (name, table) in named.chain(
                value
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|table| (None, table)),
            ) {
                name.map_or(Ok(()), |name| self.check_name(key, name))?;
                let title = name.map_or(format!("a `{key}` table"), |name| {
                    format!("the table `{key}.{name}`")
                });
                table.as_table().map_or(Ok(()), |table| {
                    self.check_keys(table, inner.0, inner.1, &title)
                })?;
            }
        }
        Ok(())
    }

    fn check_name(&self, key: &str, name: &str) -> Result<()> {
        let is_plain = |c: char| c.is_alphanumeric() || "_-.+".contains(c);
        if key == "family" && Family::from_name(name).is_none() {
            let known = Family::ALL.map(Family::name).join(", ");
            Err(self
                .fault(name, format!("unknown compiler family `{name}`"))
                .help(format!("the families are {known}")))
        } else if name.is_empty() || name.starts_with(['.', '-']) || !name.chars().all(is_plain) {
            Err(self.fault(name, format!("`{name}` cannot name a {key}"))
                .help("use letters, digits and `_`, and after the first character also `-`, `.` and `+`"))
        } else {
            Ok(())
        }
    }
}

fn line_at(text: &[u8], offset: usize) -> u32 {
    text.iter()
        .take(offset)
        .filter(|byte| **byte == b'\n')
        .count() as u32
        + 1
}

impl Table {
    /// This table, then those inside it that hold for this family and profile.
    pub fn active<'a>(&'a self, family: Family, profile: Option<&str>) -> Vec<&'a Table> {
        let inner = self
            .family
            .get(family.name())
            .into_iter()
            .chain(profile.and_then(|name| self.profile.get(name)));
        [self]
            .into_iter()
            .chain(inner.flat_map(|table| table.active(family, profile)))
            .collect()
    }

    pub fn profile_names(&self) -> Vec<&str> {
        let maps = [&self.library, &self.program, &self.profile, &self.family];
        let inner = maps
            .into_iter()
            .flat_map(BTreeMap::values)
            .chain(&self.files);
        let mut names: Vec<_> = self
            .profile
            .keys()
            .map(String::as_str)
            .chain(inner.flat_map(Table::profile_names))
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}
