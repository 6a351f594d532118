//! Opens any build for the tools that look at one, and judges its module files for `fortmod audit`.
//! It reads the build folder, and writes only elsewhere.

#![doc(hidden)]

mod build;
mod compiles;
mod dyndep;
mod edges;
mod makefile;
mod open;
mod remedy;
mod sharing;

pub use build::{Build, Compile};
pub use open::{BuildFolder, holds_build};
pub use remedy::command as command_that_hooks;

use build::View;
use fortmod_project::check::{finding::Finding, host_files};
use fortmod_scanner::{Diagnostic, Result, diagnostic::Severity, words::shell_words};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::PathBuf,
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
    /// The first makefile of each Make, if the build is by the user's own.
    pub makefiles: BTreeSet<PathBuf>,
    /// How many of their targets lack a prerequisite.
    pub unsafe_targets: usize,
    /// For each Makefile, the lines that give it the prerequisites which it lacks.
    pub lacking_lines: BTreeMap<PathBuf, Vec<String>>,
}

/// Each configuration of a multi-configuration build is judged by itself.
pub fn audit(named: &BuildFolder) -> Audit {
    let mut audit = Audit {
        uses_fortmod: true,
        ..Audit::default()
    };
    let outcome = named.canonical().and_then(|folder| {
        let builds = named.open_as(View::Steps, |survey, reader| {
            audit.judge_makefile(survey, reader)
        })?;
        audit.remedy = match named.make_words(&folder) {
            Some(words) => Some(format!("fortmod make {}", shell_words(&words))),
            None => remedy::command(&folder),
        };
        let is_makefile = named.make_words(&folder).is_some();
        builds.into_iter().try_for_each(|build| {
            audit.judge_modules(&build)?;
            // A Makefile's rules have been judged while Make showed them.
            if is_makefile {
                Ok(())
            } else {
                audit.judge_generated_rules(build)
            }
        })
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

impl Audit {
    /// What holds whichever tool runs the compiles.
    fn judge_modules(&mut self, build: &Build) -> Result<()> {
        self.uses_fortmod &= !build.compiles.is_empty();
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

    fn judge_generated_rules(&mut self, mut build: Build) -> Result<()> {
        build.unknown.extend(build.unresolved());
        if build.manifest.is_none() {
            self.findings.extend(edges::under_make(&build));
            self.findings
                .extend(build.unknown.into_iter().map(Finding::from));
        } else if let Some(mut build) = build.into_ninja() {
            let undeclared = dyndep::complete(&mut build)?;
            self.findings.extend(edges::findings(&build, &undeclared));
            self.findings
                .extend(build.unknown.into_iter().map(Finding::from));
        }
        Ok(())
    }
}
