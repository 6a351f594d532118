//! The packages that a build needs: the root, and its dependencies as far as they are called for.

use super::{
    features::Choice,
    git::Repository,
    manifest::{Manifest, Preprocess},
    platform::Platform,
    registry,
    version::Version,
};
use crate::{
    config::{Document, FPM_FILE_NAME, is_plain_name},
    settings::Settings,
};
use fortmod_scanner::{Diagnostic, Location, Result, diagnostic::Severity, paths};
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
    v: Option<String>,
}

/// One entry in a manifest's tables of dependencies.
#[derive(Clone)]
pub struct Request {
    /// The keys that lead to its table.
    within: &'static [&'static str],
    name: String,
    value: Value,
}

impl Request {
    pub fn all_in(within: &'static [&'static str], table: &Table) -> Vec<Self> {
        let request = |(name, value)| Self {
            within,
            name,
            value,
        };
        table.clone().into_iter().map(request).collect()
    }

    /// fpm lets every user of the metapackage `stdlib` use this too.
    pub fn test_drive() -> Vec<Self> {
        let table = toml::toml! {
            test-drive = { git = "https://github.com/fortran-lang/test-drive", branch = "v0.4.0" }
        };
        Self::all_in(&["dev-dependencies"], &table)
    }

    /// `what` goes on from the key.
    fn fault(&self, document: &Document, what: &str) -> Diagnostic {
        let message = format!("`{}.{}` {what}", self.within.join("."), self.name);
        document.fault(self.within, &self.name, message)
    }

    fn read(&self, document: &Document) -> Result<Dependency> {
        let fault = |what: &str, help: &str| Err(self.fault(document, what).help(help));
        let hosted = HOSTED.iter().find(|(name, ..)| *name == self.name);
        let table = match (&self.value, hosted) {
            _ if !is_plain_name(&self.name) => {
                return fault(
                    "is no name for a package",
                    "use letters, digits, `_` and `-`",
                );
            }
            (Value::Table(table), _) => table,
            (value, Some((_, url, revision))) if is_any_version(value) => {
                return Ok(Dependency {
                    git: Some(url.to_string()),
                    tag: Some(revision.to_string()),
                    ..Dependency::default()
                });
            }
            _ if hosted.is_some() || INSTALLED.contains(&self.name.as_str()) => {
                return fault(
                    "is a metapackage, which has no versions",
                    "write \"*\" as its value",
                );
            }
            _ => {
                return fault(
                    "is none of fpm's metapackages",
                    "give it a table with `git` or `path`",
                );
            }
        };
        let exclusive: [&[&str]; 2] = [&["path", "git", "v"], &["path", "branch", "tag", "rev"]];
        for keys in exclusive {
            let mut given = keys.iter().filter(|key| table.contains_key(**key));
            if let (Some(one), Some(other)) = (given.next(), given.next()) {
                return fault(
                    &format!("has both `{one}` and `{other}`"),
                    "remove one of them",
                );
            }
        }
        document.convert(&[self.within, &[&self.name]].concat(), table.clone())
    }
}

fn is_any_version(value: &Value) -> bool {
    value.as_str() == Some("*")
}

pub struct Tree<'a> {
    settings: &'a Settings,
    platform: Platform,
    /// The root comes first.
    pub packages: Vec<Package>,
    pub metapackages: Vec<Metapackage>,
    /// By the name that dependents use: an index into `packages`.
    pub loaded: HashMap<String, usize>,
    /// What was read to find the packages of fpm's registry.
    pub read_files: Vec<PathBuf>,
    pub has_stdlib_metapackage: bool,
}

impl<'a> Tree<'a> {
    pub fn new(
        settings: &'a Settings,
        platform: Platform,
        root: &Path,
        manifest: Manifest,
    ) -> Self {
        Self {
            settings,
            platform,
            read_files: Vec::new(),
            has_stdlib_metapackage: false,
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
    /// nothing, if one has no `path` and `takes_git` is false.
    pub fn add(&mut self, requests: Vec<Request>, stage: Stage, takes_git: bool) -> Result<bool> {
        let counts = (self.packages.len(), self.metapackages.len());
        let result = self.add_levels(requests, stage, takes_git);
        if result != Ok(true) {
            self.packages.truncate(counts.0);
            self.metapackages.truncate(counts.1);
            self.loaded.retain(|_, index| *index < counts.0);
        }
        result
    }

    fn add_levels(
        &mut self,
        requests: Vec<Request>,
        stage: Stage,
        takes_git: bool,
    ) -> Result<bool> {
        let mut pending = VecDeque::from_iter(requests.into_iter().map(|request| (0, request)));
        while let Some((user, request)) = pending.pop_front() {
            if is_any_version(&request.value) && INSTALLED.contains(&request.name.as_str()) {
                self.add_installed(user, request, stage);
                continue;
            } else if self.loaded.contains_key(&request.name) {
                continue;
            }
            self.has_stdlib_metapackage |= request.name == "stdlib" && request.value.is_str();
            // As in fpm, the root's entry for a package overrules those of its dependencies.
            let (user, request) = self
                .declared_by_root(&request.name)
                .map_or((user, request), |own| (0, own));
            let dependency = request.read(&self.packages[user].manifest.document)?;
            if dependency.path.is_none() && !takes_git {
                return Ok(false);
            }
            let root = self
                .locate(user, &request.name, &dependency)
                .map_err(|fault| {
                    // A fault with a place is in another file.
                    if !fault.places.is_empty() {
                        return fault;
                    }
                    Diagnostic {
                        help: fault.help,
                        ..request.fault(&self.packages[user].manifest.document, &fault.message)
                    }
                })?;
            let known = self
                .packages
                .iter()
                .position(|package| package.root == root);
            let index = known.unwrap_or(self.packages.len());
            self.loaded.insert(request.name, index);
            if known.is_none() {
                let manifest = self.read_manifest(&root, dependency)?;
                let requests = Request::all_in(&["dependencies"], &manifest.dependencies);
                pending.extend(requests.into_iter().map(|request| (index, request)));
                self.packages.push(Package {
                    root,
                    manifest,
                    stage,
                });
            }
        }
        Ok(true)
    }

    /// With the metapackages `stdlib` and `blas`, fpm gives these macros to stdlib and to the root.
    pub fn tell_stdlib_of_blas(&mut self) {
        if self.has_stdlib_metapackage && self.metapackages.iter().any(|each| each.name == "blas") {
            for index in self.loaded.get("stdlib").into_iter().chain(&[0]) {
                let preprocess = &mut self.packages[*index].manifest.preprocess;
                let macros = ["STDLIB_EXTERNAL_BLAS", "STDLIB_EXTERNAL_LAPACK"].map(String::from);
                preprocess
                    .entry("cpp".into())
                    .or_default()
                    .macros
                    .extend(macros);
            }
        }
    }

    fn add_installed(&mut self, user: usize, request: Request, stage: Stage) {
        let manifest = &mut self.packages[user].manifest;
        let fault = request.fault(&manifest.document, "has no effect, as in fpm");
        if request.within == ["dependencies"] {
            self.metapackages.push(Metapackage {
                at: fault.places,
                name: request.name,
                stage,
            });
        } else {
            manifest.warnings.push(Diagnostic {
                severity: Severity::Warning,
                ..fault.help("move it to [dependencies]")
            });
        }
    }

    /// `user` is the package that depends on it. A fault's message goes on from the key.
    fn locate(&mut self, user: usize, name: &str, dependency: &Dependency) -> Result<PathBuf> {
        let Dependency {
            path,
            git,
            branch,
            tag,
            rev,
            namespace,
            v,
            ..
        } = dependency;
        let revision = rev.as_deref().or(tag.as_deref()).or(branch.as_deref());
        let (root, key) = if let Some(path) = path {
            (paths::absolute(&self.packages[user].root, path), "path")
        } else if let Some(url) = git {
            let repository = Repository {
                name,
                url,
                revision,
            };
            (repository.working_tree(self.settings)?, "git")
        } else if let Some(namespace) = namespace {
            let parse = |text| {
                let fault = Diagnostic::fault(format!("asks for `{text}`, which is no version"));
                Version::parse(text).ok_or(fault.help("write up to three numbers in `v`"))
            };
            let version = v.as_deref().map(parse).transpose()?;
            (
                registry::find(namespace, name, version, &mut self.read_files)?,
                "namespace",
            )
        } else {
            return Err(Diagnostic::fault("does not say where the package is")
                .help("give it a `git` or a `path`"));
        };
        if !root.join(FPM_FILE_NAME).is_file() {
            let message = format!("leads to {}, which has no {FPM_FILE_NAME}", root.display());
            return Err(Diagnostic::fault(message).help(format!("correct its `{key}`")));
        }
        Ok(paths::real(&root))
    }

    fn declared_by_root(&self, name: &str) -> Option<Request> {
        let manifest = &self.packages[0].manifest;
        let mut requests = Request::all_in(&["dependencies"], &manifest.dependencies);
        requests.extend(Request::all_in(
            &["dev-dependencies"],
            &manifest.dev_dependencies,
        ));
        for (within, program) in manifest.programs() {
            requests.extend(Request::all_in(within, &program.dependencies));
        }
        requests.into_iter().find(|request| request.name == name)
    }

    fn read_manifest(&self, root: &Path, dependency: Dependency) -> Result<Manifest> {
        let choice = Choice {
            profile: dependency.profile.as_deref(),
            features: &dependency.features,
            is_users: false,
        };
        let mut manifest = Manifest::read(root, self.platform, choice)?;
        for (preprocessor, more) in dependency.preprocess {
            let own = manifest.preprocess.entry(preprocessor).or_default();
            own.macros.extend(more.macros);
            own.suffixes.extend(more.suffixes);
        }
        Ok(manifest)
    }
}
