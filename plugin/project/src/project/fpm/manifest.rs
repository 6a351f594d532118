//! The keys of fpm.toml.

use super::features::{self, Choice};
use crate::config::{Document, FPM_FILE_NAME, is_plain_name};
use fortmod_scanner::{Family, Result, files};
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use toml::{Table, Value};

/// With the features that are turned on merged into it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Manifest {
    pub name: String,
    pub version: Option<String>,
    pub build: Build,
    pub library: Library,
    pub install: Install,
    pub fortran: Fortran,
    pub preprocess: BTreeMap<String, Preprocess>,
    pub executable: Vec<Program>,
    pub example: Vec<Program>,
    pub test: Vec<Program>,
    pub dependencies: Table,
    pub dev_dependencies: Table,
    pub flags: String,
    pub c_flags: String,
    pub cxx_flags: String,
    pub link_time_flags: String,
    /// Whether `--profile debug` or `release` was asked for, and the manifest does not define it.
    #[serde(skip)]
    pub has_builtin_profile: bool,
    #[serde(skip)]
    pub version_file: Option<PathBuf>,
    #[serde(skip)]
    pub document: Document,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Build {
    pub auto_executables: Option<bool>,
    pub auto_examples: Option<bool>,
    pub auto_tests: Option<bool>,
    pub link: Vec<String>,
    pub external_modules: Vec<String>,
    /// A rule for names, which changes nothing that is built.
    #[serde(rename = "module-naming")]
    _module_naming: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Library {
    pub source_dir: Option<String>,
    pub include_dir: Option<Vec<String>>,
    #[serde(rename = "type")]
    pub kinds: Vec<LibraryKind>,
    /// fpm accepts this key, and never runs the script.
    #[serde(rename = "build-script")]
    _build_script: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LibraryKind {
    Monolithic,
    Static,
    Shared,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Install {
    pub library: Option<bool>,
    pub test: bool,
    pub module_dir: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Fortran {
    pub implicit_typing: Option<bool>,
    pub implicit_external: Option<bool>,
    pub source_form: Option<SourceForm>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceForm {
    Free,
    Fixed,
    Default,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preprocess {
    pub macros: Vec<String>,
    pub suffixes: Vec<String>,
    /// fpm preprocesses every folder, whatever this says.
    #[serde(rename = "directories")]
    _directories: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Program {
    pub name: String,
    pub source_dir: Option<String>,
    pub main: Option<String>,
    pub dependencies: Table,
    pub link: Vec<String>,
}

impl Manifest {
    pub fn read(root: &Path, family: Family, choice: Choice) -> Result<Self> {
        let document = Document::read(&root.join(FPM_FILE_NAME))?;
        let (table, has_builtin_profile) = features::merged(&document, family, choice)?;
        let mut manifest: Self = document.convert(&[], table)?;
        let mut names = manifest
            .programs()
            .map(|program| &program.name)
            .chain([&manifest.name]);
        if let Some(name) = names.find(|name| !is_plain_name(name)) {
            let fault = document.fault(
                &[],
                name,
                format!("the key `name` is missing, or `{name}` is no name for a file"),
            );
            return Err(fault.help("use letters, digits, `_` and `-`"));
        }
        drop(names);
        manifest.version_file = manifest
            .version
            .as_ref()
            .map(|name| root.join(name))
            .filter(|path| path.is_file());
        if let Some(path) = &manifest.version_file {
            let text = String::from_utf8_lossy(&files::read(path)?).into_owned();
            manifest.version = text
                .trim_start_matches('\u{feff}')
                .lines()
                .next()
                .map(|line| line.trim().into());
        }
        Ok(Self {
            has_builtin_profile,
            document,
            ..manifest
        })
    }

    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.executable
            .iter()
            .chain(&self.example)
            .chain(&self.test)
    }

    /// One of the keys that hold flags, split as by a shell.
    pub fn words(&self, key: &str, text: &str) -> Result<Vec<String>> {
        shlex::split(text).ok_or_else(|| {
            self.document
                .fault(&[], key, format!("`{key}` has a quote that is not closed"))
                .help("quote its words as in a shell")
        })
    }
}
