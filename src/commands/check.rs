//! `fortmod check`, and what `explain` shares with it.

use super::{Status, build::ProjectArguments};
use crate::display::{self, Format};
use clap::Args;
use fortmod_compile::compare_variants;
use fortmod_project::{
    check::{
        check,
        finding::{self, Finding, Verdict},
    },
    discover::pattern_for,
    project::Project,
};
use fortmod_scanner::{
    Faults, ModuleName, Result,
    modules::{
        graph::{Graph, UnitId},
        modfile::difference::Comparison,
    },
};
use std::path::PathBuf;
use tempfile::TempDir;

#[derive(Args)]
pub struct Arguments {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// A module whose variants are meant to differ
    #[arg(long, value_name = "MODULE")]
    may_differ: Vec<String>,
    #[command(flatten)]
    project: ProjectArguments,
}

/// A project that was loaded without touching its build folder.
pub struct Visited {
    pub project: Project,
    /// The folder in which a build would go.
    pub build: PathBuf,
    /// Stands in for that, and holds the generated sources.
    _scratch: TempDir,
}

impl Visited {
    pub fn load(arguments: &ProjectArguments) -> std::result::Result<Self, Faults> {
        let build = arguments.settings(None)?.build;
        let scratch = fortmod_scanner::files::scratch_folder()?;
        let mut arguments = arguments.clone();
        arguments.folders.build = Some(scratch.path().into());
        arguments.folders.fetch_into = Some(build.clone());
        // A build would not look for sources in its own folder.
        if let Ok(inside) = build.strip_prefix(arguments.settings(None)?.root) {
            arguments.exclude.push(pattern_for(inside));
        }
        Ok(Self {
            project: arguments.load()?,
            build,
            _scratch: scratch,
        })
    }
}

/// For a graph that has one compiler.
pub fn compare(
    graph: &Graph,
    compiler: &fortmod_probe::Compiler,
    units: &[UnitId],
) -> Result<Comparison> {
    compare_variants(graph, &vec![compiler; graph.units.len()].into(), units)
}

pub fn run(arguments: &Arguments) -> Status {
    let visited = Visited::load(&arguments.project);
    let (findings, sources) = match &visited {
        Ok(Visited { project, .. }) => (
            findings(project, arguments).unwrap_or_else(|error| vec![error.into()]),
            project.graph.units.len(),
        ),
        Err(faults) => (faults.0.iter().cloned().map(Finding::from).collect(), 0),
    };
    match arguments.format {
        Format::Text => {
            let summary = format!(
                "checked {}: {}",
                display::count(sources, "source"),
                display::tally(&findings)
            );
            display::print_styled(&format!("{}{summary}\n", display::findings(&findings)))
        }
        Format::Json => {
            let mut json = finding::json(&findings);
            json["sources"] = sources.into();
            display::print_json(&json)
        }
    }?;
    Ok(Verdict::of(&findings) as u8)
}

fn findings(project: &Project, arguments: &Arguments) -> Result<Vec<Finding>> {
    let all: Vec<_> = project.graph.units.indices().collect();
    let comparison = compare(&project.graph, &project.compiler, &all)?;
    let may_differ: Vec<_> = arguments
        .may_differ
        .iter()
        .map(|name| ModuleName::new(name))
        .collect();
    let mut findings = check(project, comparison, &may_differ)?;
    let warnings = project
        .warnings
        .iter()
        .filter(|each| each.severity != fortmod_scanner::diagnostic::Severity::Note);
    findings.extend(warnings.cloned().map(Finding::from));
    Ok(findings)
}
