//! The keys of fpm.toml.

use super::{
    features::{self, Choice},
    platform::Platform,
    shell, values,
    version::Version,
};
use crate::{
    config::{Document, FPM_FILE_NAME, is_plain_name},
    settings::Settings,
};
use fortmod_scanner::{Diagnostic, Result, files};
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
    /// The keys at the top of the file, before any feature adds to them.
    #[serde(skip)]
    pub own_keys: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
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
    _build_script: Option<Value>,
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
    pub fn read(root: &Path, platform: Platform, choice: Choice) -> Result<Self> {
        let document = Document::read_lossy(&root.join(FPM_FILE_NAME))?;
        let (mut top, mut warnings) = (document.parse()?, Vec::new());
        values::normalise(&document, &[], &mut top, &mut warnings);
        let own_keys = top.keys().cloned().collect();
        let table = features::merged::<Self>(&document, top, platform, choice, &mut warnings)?;
        let mut strings = table
            .iter()
            .flat_map(|(key, value)| values::strings(key, value));
        if let Some((key, text)) = strings.find(|(_, text)| text.contains('\u{fffd}')) {
            let fault = document.fault(&[], text, format!("`{key}` is not UTF-8 text"));
            return Err(fault.help("save the file with the encoding UTF-8"));
        }
        drop(strings);
        let mut manifest: Self = document.convert(&[], table)?;
        let mut names = manifest
            .programs()
            .map(|(_, program)| &program.name)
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
        (manifest.own_keys, manifest.warnings) = (own_keys, warnings);
        manifest.document = document;
        manifest.read_version(root)?;
        Ok(manifest)
    }

    /// The key holds the version, or the name of a file whose first line does.
    fn read_version(&mut self, root: &Path) -> Result<()> {
        let Some(mut text) = self.version.take() else {
            return Ok(());
        };
        let mut what = format!("is `{text}`, which is neither a version nor a file");
        let path = root.join(&text);
        if Version::parse(&text).is_none() && path.is_file() {
            what = format!("names {}, whose first line is no version", path.display());
            let whole = String::from_utf8_lossy(&files::read(&path)?).into_owned();
            let first = whole.trim_start_matches('\u{feff}').lines().next();
            text = first.unwrap_or_default().into();
            self.version_file = Some(path);
        }
        let version = Version::parse(&text).ok_or_else(|| {
            let fault = self
                .document
                .fault(&[], "version", format!("`version` {what}"));
            fault.help("write up to three numbers, as in \"1.2.0\"")
        })?;
        self.version = Some(version.to_string());
        Ok(())
    }

    /// fpm ignores the table of any other preprocessor.
    pub fn cpp(&self) -> Option<&Preprocess> {
        self.preprocess.get("cpp")
    }

    /// Each with the keys that lead to its dependencies.
    pub fn programs(&self) -> impl Iterator<Item = (&'static [&'static str], &Program)> {
        let groups: [(&[&str], _); 3] = [
            (&["executable", "dependencies"], &self.executable),
            (&["example", "dependencies"], &self.example),
            (&["test", "dependencies"], &self.test),
        ];
        let groups = groups.into_iter();
        groups.flat_map(|(within, programs)| programs.iter().map(move |each| (within, each)))
    }

    /// One of the keys that hold flags, split as by a shell.
    pub fn words(&self, key: &str, text: &str, settings: &Settings) -> Result<Vec<String>> {
        shlex::split(&self.expanded(key, text, settings)?).ok_or_else(|| {
            self.document
                .fault(&[], key, format!("`{key}` has a quote that is not closed"))
                .help("quote its words as in a shell")
        })
    }

    /// `preprocess.cpp.macros`, as a compiler gets them from fpm through a shell.
    pub fn macro_flags(&self, settings: &Settings) -> Result<Vec<String>> {
        let version = self.version.as_deref().unwrap_or("0");
        let is_version = |value: &str| {
            value.starts_with('{') && value.ends_with('}') && value.contains("version")
        };
        let mut flags = Vec::new();
        for text in self.cpp().into_iter().flat_map(|cpp| &cpp.macros) {
            let flag = match text.trim().split_once('=') {
                Some((name, value)) if is_version(value) => format!("-D{name}={version}"),
                None if text.trim().is_empty() => continue,
                _ => self.expanded("macros", &format!("-D{}", text.trim()), settings)?,
            };
            match shlex::split(&flag) {
                Some(words) if words.iter().all(|word| word.starts_with('-')) => {
                    flags.extend(words)
                }
                _ => flags.push(flag),
            }
        }
        Ok(flags)
    }

    fn expanded(&self, key: &str, text: &str, settings: &Settings) -> Result<String> {
        let value_of = |name: &str| settings.fpm.variables.get(name).map(String::as_str);
        shell::expand(text, value_of).ok_or_else(|| {
            let message = format!("`{key}` holds `{text}`, which only a shell can expand");
            self.document.fault(&[], key, message).help(
                "write out the value; only `$NAME` in the built package's own manifest is expanded, \
                as the last `fortmod build` found it",
            )
        })
    }
}
