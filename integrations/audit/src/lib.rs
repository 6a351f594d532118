//! `fortmod audit`: judges the module files of a Ninja build that another tool generated, or of a
//! Makefile. It reads the build folder, and writes only elsewhere.

#![doc(hidden)]

mod build;
mod compiles;
mod dyndep;
mod edges;
mod makefile;
mod remedy;
mod sharing;

use build::{Build, Rules};
use fortmod_cmake::cache::Cache;
use fortmod_make::{
    arguments::default_makefile,
    inspection::{Freshness, inspect},
    plan::sources::Reader,
};
use fortmod_ninja::reader::Manifest;
use fortmod_probe::call::{CallReader, ReadOptions};
use fortmod_project::check::{finding::Finding, host_files};
use fortmod_scanner::{Diagnostic, Result, diagnostic::Severity, words::shell_words};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

#[derive(Default)]
pub struct Audit {
    pub findings: Vec<Finding>,
    pub sources: BTreeSet<PathBuf>,
    pub devices: BTreeSet<String>,
    /// Whether every compile goes through fortmod.
    pub uses_fortmod: bool,
    /// The shell command that turns fortmod on, unless it is on.
    pub remedy: Option<String>,
    /// For each Makefile, the lines that give it the prerequisites which it lacks.
    pub lacking_lines: BTreeMap<PathBuf, Vec<String>>,
}

/// `configuration` picks one of a multi-configuration build's. Otherwise each is judged by itself.
pub fn audit(
    folder: &Path,
    configuration: Option<&str>,
    make_arguments: &[OsString],
    read_options: ReadOptions,
) -> Audit {
    let mut audit = Audit {
        uses_fortmod: true,
        ..Audit::default()
    };
    let outcome = folder
        .canonicalize()
        .map_err(Diagnostic::io("open the build folder", folder));
    let outcome = outcome.and_then(|folder| {
        if !make_arguments.is_empty() || (configuration.is_none() && is_for_make(&folder)) {
            let words = [&["-C".into(), folder.into()], make_arguments].concat();
            audit.remedy = Some(format!("fortmod make {}", shell_words(&words)));
            let judge = |survey: &_, reader: &mut Reader| audit.judge_makefile(survey, reader);
            return inspect(&words, Freshness::New, read_options, judge)
                .inspect_err(|_| audit.remedy = None);
        }
        audit.remedy = remedy::command(&folder);
        let manifests = manifests(&folder, configuration)?;
        manifests
            .iter()
            .try_for_each(|path| audit.judge(Manifest::read(&folder, path)?, read_options))
    });
    audit.findings.extend(outcome.err().map(|error| {
        Finding::from(Diagnostic {
            severity: Severity::Unable,
            ..error
        })
    }));
    let mut seen = HashSet::new();
    audit
        .findings
        .retain(|f| seen.insert((f.diagnostic.message.clone(), f.diagnostic.places.clone())));
    audit.uses_fortmod &= !audit.sources.is_empty();
    audit.remedy.take_if(|_| audit.uses_fortmod);
    audit
}

/// CMake's Makefiles learn their modules' order only while they build, so a dry run shows nothing.
fn is_for_make(folder: &Path) -> bool {
    default_makefile(folder).is_some()
        && !folder.join("build.ninja").exists()
        && Cache::read(folder).is_err()
}

fn manifests(folder: &Path, configuration: Option<&str>) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().map_err(Diagnostic::io("list", folder))?;
    let name = |entry: std::fs::DirEntry| {
        let file = entry.file_name().into_string().ok()?;
        Some(
            file.strip_prefix("build-")?
                .strip_suffix(".ninja")?
                .to_owned(),
        )
    };
    // CMake leaves the files of configurations that were dropped, but takes them out of its cache.
    let cache = Cache::read(folder).unwrap_or_default();
    let listed = cache.entry("CMAKE_CONFIGURATION_TYPES");
    let found: BTreeSet<_> = entries.flatten().filter_map(name).collect();
    let is_listed =
        |name: &&String| listed.is_some_and(|list| list.split(';').any(|own| own == *name));
    let mut names: Vec<_> = found.iter().filter(is_listed).map(String::as_str).collect();
    if names.is_empty() && folder.join("CMakeFiles/common.ninja").is_file() {
        names.extend(found.iter().map(String::as_str));
    }
    let path = |name: &str| folder.join(format!("build-{name}.ninja"));
    match configuration {
        Some(name) if found.contains(name) => Ok(vec![path(name)]),
        Some(name) => Err(Diagnostic::unable(format!("this build has no configuration `{name}`")).help(match names.is_empty() {
            true => "leave --config out".into(),
            false => format!("it has {}", names.join(", ")),
        })),
        None if !names.is_empty() => Ok(names.into_iter().map(path).collect()),
        None if folder.join("build.ninja").is_file() => Ok(vec![folder.join("build.ninja")]),
        None => Err(Diagnostic::unable(format!("{} holds no build.ninja", folder.display()))
            .help("name a folder with a Makefile of your own, or one that was configured with `cmake -G Ninja` or `meson setup`")),
    }
}

impl Audit {
    /// What holds whichever tool runs the compiles.
    fn judge_modules(&mut self, build: &Build<impl Rules>) -> Result<()> {
        for (unit, compile) in build.graph.units.iter().zip(&build.compiles) {
            self.sources.insert(unit.source.clone());
            self.devices.extend(
                unit.targets()
                    .skip(1)
                    .map(|(_, target, _)| target.name.clone()),
            );
            // Where CMake preprocesses for the launcher, the hook is still to be turned on.
            self.uses_fortmod &=
                compile.launcher.is_some() && !(compile.preprocessed_once && self.remedy.is_some());
        }
        self.findings.extend(sharing::findings(build)?);
        self.findings.extend(host_files::findings(&build.graph)?);
        self.findings.extend(
            build
                .graph
                .foreign_modules(|_, _| true)
                .into_iter()
                .map(Finding::from),
        );
        self.findings
            .extend(build.graph.cycle_fault().map(Finding::from));
        Ok(())
    }

    fn judge(&mut self, manifest: Manifest, read_options: ReadOptions) -> Result<()> {
        let reader = &mut CallReader::default();
        let (compiles, unclear) = compiles::Finder {
            manifest: &manifest,
            reader,
            read_options,
        }
        .find();
        if compiles.is_empty() && unclear.is_empty() {
            return Err(Diagnostic::unable(format!(
                "{} compiles no Fortran",
                manifest.path.display()
            ))
            .help("if it drives other builds, audit their folders"));
        }
        let mut build = Build::new(manifest, compiles)?;
        self.judge_modules(&build)?;
        let undeclared = dyndep::complete(&mut build)?;
        self.findings.extend(edges::findings(&build, &undeclared));
        self.findings
            .extend(unclear.into_iter().chain(build.unknown).map(Finding::from));
        Ok(())
    }
}
