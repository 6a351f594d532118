//! `fortmod check`

use super::{Status, build::ProjectArguments, visited::Visited};
use crate::display::{self, Format};
use clap::Args;
use fortmod_project::check::{
    check,
    finding::{self, Finding, Verdict},
};
use fortmod_scanner::{ModuleName, Result};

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

pub fn run(arguments: &Arguments) -> Status {
    let visited = Visited::load(&arguments.project);
    let (findings, sources) = match &visited {
        Ok(visited) => (
            findings(visited, arguments).unwrap_or_else(|error| vec![error.into()]),
            visited.graph().units.len(),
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

fn findings(visited: &Visited, arguments: &Arguments) -> Result<Vec<Finding>> {
    let comparison = visited.compare(&Vec::from_iter(visited.graph().units.indices()))?;
    let may_differ = Vec::from_iter(
        arguments
            .may_differ
            .iter()
            .map(|name| ModuleName::new(name)),
    );
    let are_linked_together = |first, second| visited.are_linked_together(first, second);
    let mut findings = check(
        visited.graph(),
        &are_linked_together,
        comparison,
        &may_differ,
    )?;
    findings.extend(visited.remarks().cloned().map(Finding::from));
    Ok(findings)
}
