//! `fortmod check`: what is wrong with a project, as far as that shows without a build.

pub mod device_code;
pub mod finding;
pub mod host_files;
mod procedures;
pub mod variance;

use finding::{Finding, Kind};
use fortmod_scanner::{
    ModuleName, Result,
    modules::{
        graph::{Graph, UnitId},
        modfile::difference::Comparison,
    },
};
use variance::Variance;

/// `may_differ` are the modules whose variants are meant to differ. `are_linked_together` is asked
/// about two units of one scope.
pub fn check(
    graph: &Graph,
    are_linked_together: &dyn Fn(UnitId, UnitId) -> bool,
    comparison: Comparison,
    may_differ: &[ModuleName],
) -> Result<Vec<Finding>> {
    let in_graph = graph.faults().into_iter();
    let mut findings: Vec<_> = in_graph.map(|f| Finding::new(Kind::Graph, f)).collect();
    for variance in Variance::all(&comparison) {
        if may_differ.contains(variance.module()) {
            continue;
        }
        let mut finding = variance.finding(graph, Kind::VariantsDiffer, "");
        let otherwise = format!("if that is meant, pass --may-differ {}", variance.module());
        finding.diagnostic.help = Some(match variance.changes_storage() {
            true => format!(
                "data that lies differently in memory is corrupted when it is mapped: give it the \
                 same kinds and extents on every target; {otherwise}"
            ),
            false => {
                format!("each target needs its own module file, as fortmod gives it; {otherwise}")
            }
        });
        findings.push(finding);
    }
    findings.extend(procedures::findings(graph, are_linked_together)?);
    findings.extend(host_files::findings(graph)?);
    findings.extend(comparison.failures.into_iter().map(Finding::from));
    Ok(findings)
}
