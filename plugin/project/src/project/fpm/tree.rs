//! The packages that a build needs: the root, and its dependencies as far as they are called for.

use super::{
    features::Choice,
    git::Repository,
    manifest::{Manifest, Preprocess},
};
use crate::{
    config::{Document, FPM_FILE_NAME, is_plain_name},
    settings::Settings,
};
use fortmod_scanner::{Diagnostic, Family, Location, Result, paths};
use serde::Deserialize;
use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    path::{Path, PathBuf},
};
use toml::{Table, Value};

/// The metapackages that stand for something installed on the machine.
const INSTALLED: [&str; 5] = ["openmp", "mpi", "blas", "hdf5", "netcdf"];
/// The metapackages that stand for a git dependency, with the revision that fpm takes.
const HOSTED: [(&str, &str, &str); 2] = [
    (
        "stdlib",
        "https://github.com/fortran-lang/stdlib",
        "stdlib-fpm",
    ),
    (
        "minpack",
        "https://github.com/fortran-lang/minpack",
        "v2.0.0-rc.1",
    ),
];

/// The first part of the root package that needs something. A later stage never changes the flags
/// of an earlier one, so that building the tests compiles nothing again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Library,
    Programs,
    Tests,
}

pub struct Package {
    pub root: PathBuf,
    pub manifest: Manifest,
    pub stage: Stage,
}

pub struct Metapackage {
    pub name: String,
    pub stage: Stage,
    pub at: Vec<(Location, String)>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Dependency {
    path: Option<String>,
    git: Option<String>,
    branch: Option<String>,
    tag: Option<String>,
    rev: Option<String>,
    profile: Option<String>,
    features: Vec<String>,
    preprocess: BTreeMap<String, Preprocess>,
    /// These two name a package in fpm's registry.
    namespace: Option<String>,
    #[serde(rename = "v")]
    _version: Option<String>,
}

pub struct Tree<'a> {
    settings: &'a Settings,
    family: Family,
    /// The root comes first.
    pub packages: Vec<Package>,
    pub metapackages: Vec<Metapackage>,
    /// By the name that dependents use: an index into `packages`.
    pub loaded: HashMap<String, usize>,
}

impl<'a> Tree<'a> {
    pub fn new(settings: &'a Settings, family: Family, root: &Path, manifest: Manifest) -> Self {
        Self {
            settings,
            family,
            loaded: HashMap::from([(manifest.name.clone(), 0)]),
            packages: vec![Package {
                root: root.into(),
                manifest,
                stage: Stage::Library,
            }],
            metapackages: Vec::new(),
        }
    }

    /// Adds these dependencies of the root, and theirs, level by level. Returns false, and adds
    /// nothing, if one comes from git and `takes_git` is false.
    pub fn add(&mut self, dependencies: &Table, stage: Stage, takes_git: bool) -> Result<bool> {
        let counts = (self.packages.len(), self.metapackages.len());
        let result = self.add_levels(dependencies, stage, takes_git);
        if result != Ok(true) {
            self.packages.truncate(counts.0);
            self.metapackages.truncate(counts.1);
            self.loaded.retain(|_, index| *index < counts.0);
        }
        result
    }

    fn add_levels(&mut self, dependencies: &Table, stage: Stage, takes_git: bool) -> Result<bool> {
        let mut pending =
            VecDeque::from_iter(dependencies.clone().into_iter().map(|entry| (0, entry)));
        while let Some((user, (name, value))) = pending.pop_front() {
            if self.loaded.contains_key(&name) {
                continue;
            }
            // As in fpm, the root's entry for a package overrules those of its dependencies.
            let (user, value) = self
                .declared_by_root(&name)
                .map_or((user, value), |value| (0, value.clone()));
            let Package {
                root: base,
                manifest,
                ..
            } = &self.packages[user];
            let at = || manifest.document.fault(&[], &name, "").places;
            if value.is_str() && INSTALLED.contains(&name.as_str()) {
                self.metapackages.push(Metapackage {
                    at: at(),
                    name,
                    stage,
                });
                continue;
            }
            let dependency = read_dependency(&manifest.document, &name, value)?;
            if dependency.path.is_none() && !takes_git {
                return Ok(false);
            }
            let root = self
                .locate(&name, &dependency, base)
                .map_err(|fault| Diagnostic {
                    places: at(),
                    ..fault
                })?;
            let known = self
                .packages
                .iter()
                .position(|package| package.root == root);
            let index = known.unwrap_or(self.packages.len());
            self.loaded.insert(name, index);
            if known.is_none() {
                let manifest = self.read_manifest(&root, dependency)?;
                pending.extend(
                    manifest
                        .dependencies
                        .clone()
                        .into_iter()
                        .map(|entry| (index, entry)),
                );
                self.packages.push(Package {
                    root,
                    manifest,
                    stage,
                });
            }
        }
        Ok(true)
    }

    /// `base` is the root of the package that depends on it.
    fn locate(&self, name: &str, dependency: &Dependency, base: &Path) -> Result<PathBuf> {
        let Dependency {
            path,
            git,
            branch,
            tag,
            rev,
            namespace,
            ..
        } = dependency;
        let revision = rev.as_deref().or(tag.as_deref()).or(branch.as_deref());
        let (root, key) = match (path, git) {
            (Some(path), _) => (paths::real(&paths::absolute(base, path)), "path"),
            (_, Some(url)) => (
                Repository {
                    name,
                    url,
                    revision,
                }
                .working_tree(self.settings)?,
                "git",
            ),
            _ => {
                let what = match namespace {
                    Some(_) => {
                        ".namespace` names a package of fpm's registry, which fortmod does not use"
                    }
                    None => "` says not where the package is",
                };
                return Err(Diagnostic::fault(format!("`dependencies.{name}{what}"))
                    .help("give it a `git` or a `path`"));
            }
        };
        if !root.join(FPM_FILE_NAME).is_file() {
            let message = format!(
                "`dependencies.{name}.{key}` leads to {}, which has no {FPM_FILE_NAME}",
                root.display()
            );
            return Err(Diagnostic::fault(message).help(format!("correct `{key}`")));
        }
        Ok(root)
    }

    fn declared_by_root(&self, name: &str) -> Option<&Value> {
        let manifest = &self.packages[0].manifest;
        let general = [&manifest.dependencies, &manifest.dev_dependencies].into_iter();
        general
            .chain(manifest.programs().map(|program| &program.dependencies))
            .find_map(|table| table.get(name))
    }

    fn read_manifest(&self, root: &Path, dependency: Dependency) -> Result<Manifest> {
        let choice = Choice {
            profile: dependency.profile.as_deref(),
            features: &dependency.features,
            is_users: false,
        };
        let mut manifest = Manifest::read(root, self.family, choice)?;
        let mut added = dependency.preprocess;
        if manifest.name == "stdlib" && self.declared_by_root("blas").is_some_and(Value::is_str) {
            let macros = ["STDLIB_EXTERNAL_BLAS", "STDLIB_EXTERNAL_LAPACK"].map(String::from);
            added.entry("cpp".into()).or_default().macros.extend(macros);
        }
        for (preprocessor, more) in added {
            let own = manifest.preprocess.entry(preprocessor).or_default();
            own.macros.extend(more.macros);
            own.suffixes.extend(more.suffixes);
        }
        Ok(manifest)
    }
}

fn read_dependency(document: &Document, name: &str, value: Value) -> Result<Dependency> {
    let fault = |what: &str| document.fault(&[], name, format!("`dependencies.{name}` {what}"));
    match (value, HOSTED.iter().find(|(hosted, ..)| *hosted == name)) {
        _ if !is_plain_name(name) => {
            Err(fault("is no name for a package").help("use letters, digits, `_` and `-`"))
        }
        (Value::Table(table), _) => document.convert(&["dependencies", name], table),
        (_, Some((_, url, revision))) => Ok(Dependency {
            git: Some(url.to_string()),
            tag: Some(revision.to_string()),
            ..Dependency::default()
        }),
        _ => Err(fault("is no metapackage that fortmod knows")
            .help("give it a table with `git` or `path`")),
    }
}
