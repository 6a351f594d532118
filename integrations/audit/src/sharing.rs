//! Finds device code that is compiled against the host's modules or the host's preprocessed text.

use crate::build::{Build, Compile};
use fortmod_project::check::{
    device_code::Text,
    finding::{Finding, Kind},
    variance::Variance,
};
use fortmod_scanner::{
    Diagnostic, Layout, Location, ModuleName, Result, files,
    modules::{
        graph::{Origin, UnitId},
        modfile,
    },
};
use std::collections::{BTreeSet, HashSet};

/// How many of a file's lines are shown.
const MOST_SHOWN: usize = 3;

pub fn findings(build: &Build) -> Result<Vec<Finding>> {
    let graph = &build.graph;
    let compile = |id: UnitId| &build.compiles[id];
    let has_devices = |id: &UnitId| graph.units[*id].context.toolchain.has_devices();
    let offloaded: Vec<_> = graph.units.indices().filter(has_devices).collect();
    // Providers whose modules some device reads from the host's file.
    let mut at_risk = BTreeSet::new();
    let mut findings = Vec::new();
    for &id in &offloaded {
        let mut provided = graph.units[id].scans[1].provides.iter();
        if compile(id).layout() == Layout::Shared
            || compile(id).preprocessed_once
            || provided.any(|provided| has_one_smod(build, id, &provided.name))
        {
            at_risk.insert(id);
        }
        if reads_only_host_files(compile(id)) {
            at_risk.extend(graph.dependencies(id));
            findings.extend(ignored_variants(build, id)?);
        }
    }
    let comparison = build.compare_variants(&Vec::from_iter(at_risk.iter().copied()))?;
    let mut reported = HashSet::new();
    for variance in Variance::all(&comparison) {
        let id = variance.first.providers.1;
        let is_plain_user = |user: &UnitId| {
            reads_only_host_files(compile(*user))
                && graph.dependencies(*user).any(|used| used == id)
        };
        let has_host_text =
            compile(id).preprocessed_once && differing_lines(build, id, false)?.is_some();
        let (consequence, help) = if build.compiles[id].layout() == Layout::Shared {
            let help = match (has_host_text, compile(id).launcher.is_some()) {
                (true, _) => {
                    "the source is preprocessed once, for the host, so device code gets the host's declarations"
                }
                (_, true) => {
                    "device code gets the host's declarations: choose the layout suffix, subdir or bundle"
                }
                _ => {
                    "every target's compile writes that file, so one target gets the other's declarations"
                }
            };
            (", but they share one module file", help)
        } else if has_host_text && compile(id).launcher.is_none() {
            (
                ", but is preprocessed once, for the host",
                "the device's module file gets the host's declarations",
            )
        } else if has_one_smod(build, id, variance.module()) {
            (
                ", but they share one module file",
                "the device's compile writes it last, so the host code of its submodules gets the device's declarations",
            )
        } else if has_host_text {
            (
                ", but is preprocessed once, for the host",
                "as a mere launcher, fortmod is never shown the device's text",
            )
        } else if offloaded.iter().any(is_plain_user) {
            (
                ", but a user reads the host's file for both",
                "compile its users through fortmod too",
            )
        } else {
            continue;
        };
        let mut finding = variance.finding(graph, Kind::SharedModuleFile, consequence);
        finding.diagnostic.help = Some(help.into());
        findings.push(finding);
        reported.insert(id);
    }
    for &id in offloaded
        .iter()
        .filter(|id| compile(**id).preprocessed_once && !reported.contains(id))
    {
        findings.extend(host_text(build, id)?);
    }
    if !comparison.unknown.is_empty() && comparison.failures.is_empty() {
        let mut error = Diagnostic::unable(format!(
            "the variants of the modules in {} files could not be compared",
            comparison.unknown.len()
        ));
        for id in comparison.unknown.iter().take(MOST_SHOWN) {
            error = error.at(Location::new(&graph.units[*id].source, 0), "");
        }
        findings.push(error.help("on some target they need a module that is missing, written twice or part of a cycle").into());
    }
    findings.extend(comparison.failures.into_iter().map(Finding::from));
    Ok(findings)
}

/// Without fortmod a device finds a variant only if the compiler's driver knows of such files.
fn reads_only_host_files(compile: &Compile) -> bool {
    compile.launcher.is_none() && compile.layout() != Layout::Driver
}

/// Whether plain ifx writes this submodule for every target into one file, which another source reads.
fn has_one_smod(build: &Build, id: UnitId, module: &ModuleName) -> bool {
    let (compile, units) = (&build.compiles[id], &build.graph.units);
    let mut required = units.iter().flat_map(|unit| &unit.scans[0].requires);
    compile.launcher.is_none()
        && compile.layout() == Layout::Driver
        && module.as_submodule().is_some()
        && required.any(|required| required.name == *module)
}

/// Lines that some target reads and another does not, each with a label.
type Lines = Vec<(Location, String)>;

/// The first device whose text is not the host's, with the lines concerned.
fn differing_lines(
    build: &Build,
    id: UnitId,
    in_device_code: bool,
) -> Result<Option<(&str, Lines)>> {
    let unit = &build.graph.units[id];
    let host = Text::read(unit, 0)?;
    for (index, target, _) in unit.targets().skip(1) {
        let device = Text::read(unit, index)?;
        if host.statements == device.statements {
            continue;
        }
        let mut lines = Vec::new();
        let views = [
            (
                &host,
                &device,
                "the device gets the host's reading of this line".to_owned(),
            ),
            (
                &device,
                &host,
                format!("{} should get this line", target.short_name()),
            ),
        ];
        for (own, other, label) in views {
            let shared: HashSet<_> = other.statements.iter().map(|s| (&s.at, &s.text)).collect();
            for (statement, on_device) in own.statements.iter().zip(own.on_device()) {
                let is_new = !lines.iter().any(|(at, _)| *at == statement.at);
                if (on_device || !in_device_code)
                    && is_new
                    && !shared.contains(&(&statement.at, &statement.text))
                {
                    lines.push((statement.at.clone(), label.clone()));
                }
            }
        }
        if !lines.is_empty() {
            return Ok(Some((&target.name, lines)));
        }
    }
    Ok(None)
}

fn host_text(build: &Build, id: UnitId) -> Result<Option<Finding>> {
    Ok(differing_lines(build, id, true)?.map(|(device, mut lines)| {
        let mut fault = Diagnostic::fault(format!(
            "this device code reads differently for {device}, but is preprocessed once, for the host"
        ));
        lines.truncate(MOST_SHOWN);
        fault.places = lines;
        Finding::new(Kind::HostTextOnDevice, fault.help("each target has to preprocess the source for itself"))
    }))
}

/// A library that was built with fortmod has variants, of which the plain compiler knows nothing.
fn ignored_variants(build: &Build, id: UnitId) -> Result<Vec<Finding>> {
    let (graph, mut findings) = (&build.graph, Vec::new());
    for edge in &graph.edges[id] {
        let Origin::Outside(found) = &edge.origin else {
            continue;
        };
        let (required, target) = (graph.required(id, edge), graph.target(id, edge));
        let host = found
            .folder
            .join(required.file(graph.units[id].context.toolchain.naming()));
        if found.layout == Layout::Shared || !host.is_file() {
            continue;
        }
        let differences = modfile::differences(&files::read(&host)?, &found.read(target)?);
        if let Some(first) = differences.unwrap_or_default().first() {
            let (on_host, on_device) = first.first_lines();
            let fault = Diagnostic::fault(format!(
                "module `{}` has its own variant for {}, but the compiler reads {}",
                required.name,
                target.name,
                host.display()
            ))
            .at(
                required.at.clone(),
                format!("host: {on_host}\n{}: {on_device}", target.short_name()),
            )
            .help("compile this file through fortmod, as that library was");
            findings.push(Finding::new(Kind::SharedModuleFile, fault).about(&required.name));
        }
    }
    Ok(findings)
}
