//! fortmod.toml and its keys.

mod document;
mod placement;

pub use document::Document;
pub use placement::is_plain_name;

use fortmod_probe::Compiler;
use fortmod_scanner::{Diagnostic, Family, Layout, Result};
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub const FILE_NAME: &str = "fortmod.toml";
pub const FPM_FILE_NAME: &str = "fpm.toml";
const VERSION: i64 = 1;

#[derive(Debug, Default)]
pub struct Config {
    pub document: Document,
    pub top: Table,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// There is no such file.
    #[default]
    Absent,
    FortmodToml,
    CargoToml,
}

/// Every table has this shape. `placement` says which keys a table may hold.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Table {
    pub version: Option<i64>,
    pub layout: Option<Layout>,
    pub compiler: Option<String>,
    pub dependency: BTreeMap<String, Dependency>,
    pub library: BTreeMap<String, Table>,
    pub program: BTreeMap<String, Table>,
    pub test: BTreeMap<String, Table>,
    pub profile: BTreeMap<String, Table>,
    pub family: BTreeMap<String, Table>,
    pub files: Vec<Table>,
    pub generate: Vec<Generate>,
    pub kind: Option<LibraryKind>,
    pub uses: Vec<String>,
    pub packages: Vec<String>,
    pub args: Vec<String>,
    pub sources: Vec<String>,
    pub exclude: Vec<String>,
    #[serde(rename = "match")]
    pub matching: Vec<String>,
    pub flags: Vec<String>,
    pub c_flags: Vec<String>,
    pub cxx_flags: Vec<String>,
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

/// Another project, whose libraries are built with this one.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dependency {
    pub path: String,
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

impl Config {
    /// The default where `root` has no fortmod.toml.
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(FILE_NAME);
        if path.symlink_metadata().is_err() {
            let document = Document::new(&path, String::new(), &[]);
            return Ok(Self {
                document,
                ..Self::default()
            });
        }
        let document = Document::read(&path)?;
        let raw = document.parse()?;
        check_version(&document, &raw)?;
        let top = document.parse()?;
        placement::check(&document, &raw)?;
        Ok(Self {
            document,
            top,
            origin: Origin::FortmodToml,
        })
    }

    /// The same keys as the table `raw` of a Cargo.toml, where `version` may be left out.
    pub fn embedded(document: Document, mut raw: toml::Table) -> Result<Self> {
        raw.entry("version").or_insert(VERSION.into());
        check_version(&document, &raw)?;
        let top = document.convert(&[], raw.clone())?;
        placement::check(&document, &raw)?;
        Ok(Self {
            document,
            top,
            origin: Origin::CargoToml,
        })
    }

    /// False where the rule for a bare folder applies.
    pub fn names_products(&self) -> bool {
        let Table {
            library,
            program,
            test,
            ..
        } = &self.top;
        !(library.is_empty() && program.is_empty() && test.is_empty())
    }

    /// The key `compiler`, that of the profile first.
    pub fn compiler_name(&self, profile: Option<&str>) -> Option<&String> {
        let of_profile = profile.and_then(|name| self.top.profile.get(name)?.compiler.as_ref());
        of_profile.or(self.top.compiler.as_ref())
    }

    /// None if the project names no compiler. A relative path starts at `root`.
    pub fn compiler(&self, root: &Path, profile: Option<&str>) -> Result<Option<Compiler>> {
        let Some(name) = self.compiler_name(profile) else {
            return Ok(None);
        };
        let words = shlex::split(name).filter(|_| !root.join(name).is_file());
        let found = Compiler::locate(&words.unwrap_or(vec![name.clone()]), root);
        found.map(Some).map_err(|error| Diagnostic {
            places: self.document.fault(&[], name, "").places,
            ..error
        })
    }
}

/// The fortmod.toml or fpm.toml that makes `folder` the root of a project.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    [FILE_NAME, FPM_FILE_NAME]
        .iter()
        .map(|name| folder.join(name))
        .find(|path| path.is_file())
}

/// Whether its fpm.toml describes the project in `folder`. A broken link counts, and is reported.
pub fn is_fpm_package(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    has(FPM_FILE_NAME) && !has(FILE_NAME)
}

/// The file of the project that the canonical `folder` lies in, unless it is a project itself.
/// The search ends with its git repository, and at another user's folder: such a file runs commands.
pub fn file_above(folder: &Path) -> Option<PathBuf> {
    let owner = |path: &Path| Some(path.metadata().ok()?.uid());
    for above in folder
        .ancestors()
        .take_while(|above| owner(above) == owner(folder))
    {
        if let Some(file) = file_in(above) {
            return Some(file).filter(|file| above != folder && owner(file) == owner(folder));
        } else if above.join(".git").exists() {
            break;
        }
    }
    None
}

/// Comes before the keys, which another version may spell differently.
fn check_version(document: &Document, raw: &toml::Table) -> Result<()> {
    let fault = |message: &str| document.fault(&[], "version", message);
    match raw.get("version") {
        Some(toml::Value::Integer(VERSION)) => Ok(()),
        None => {
            Err(fault("the key `version` is missing").help("start the file with `version = 1`"))
        }
        Some(other) => Err(fault(&format!(
            "this fortmod reads version {VERSION} of the format, not {other}"
        ))
        .help("write `version = 1`, or install a newer fortmod")),
    }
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

    /// The tables directly inside this one.
    pub fn inner(&self) -> impl Iterator<Item = &Table> {
        let maps = [
            &self.library,
            &self.program,
            &self.test,
            &self.profile,
            &self.family,
        ];
        maps.into_iter()
            .flat_map(BTreeMap::values)
            .chain(&self.files)
    }

    pub fn profile_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self
            .profile
            .keys()
            .map(String::as_str)
            .chain(self.inner().flat_map(Table::profile_names))
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}
