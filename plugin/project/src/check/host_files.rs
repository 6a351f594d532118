//! Installed modules that device code reads from the host's file, as their library has no variants.

use super::{
    device_code::Text,
    finding::{Finding, Kind},
};
use fortmod_scanner::{
    Diagnostic, Layout, Result,
    modules::graph::{Edge, Graph, Origin, Unit, UnitId},
};
use rayon::prelude::*;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// A warning for each such file.
pub fn findings(graph: &Graph) -> Result<Vec<Finding>> {
    let mut uses = BTreeMap::<&Path, Vec<(UnitId, &Edge)>>::new();
    for (user, edges) in graph.edges.iter_enumerated() {
        for edge in edges.iter().filter(|edge| edge.target() != 0) {
            if let Origin::Outside(found) = &edge.origin
                && found.layout == Layout::Shared
                && !(graph.units[user].context.toolchain.targets[edge.target()].intrinsic_folders)
                    .contains(&found.folder)
            {
                uses.entry(&found.path).or_default().push((user, edge));
            }
        }
    }
    if uses.is_empty() {
        return Ok(Vec::new());
    }
    let serving = units_that_serve_devices(graph)?;
    uses.values_mut()
        .for_each(|uses| uses.retain(|(user, _)| serving.contains(user)));
    Ok(uses
        .iter()
        .filter_map(|(path, uses)| finding(graph, path, uses))
        .collect())
}

/// Those with device code, and those whose modules they use: a constant is easily passed on.
fn units_that_serve_devices(graph: &Graph) -> Result<BTreeSet<UnitId>> {
    let has_code: Vec<_> = graph
        .units
        .raw
        .par_iter()
        .map(has_device_code)
        .collect::<Result<_>>()?;
    let mut pending: Vec<_> = graph
        .units
        .indices()
        .filter(|id| has_code[id.index()])
        .collect();
    let mut serving = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if serving.insert(id) {
            pending.extend(graph.dependencies(id));
        }
    }
    Ok(serving)
}

fn has_device_code(unit: &Unit) -> Result<bool> {
    for (index, ..) in unit.targets().skip(1) {
        let text = Text::read(unit, index)?;
        if text.has_cuda_code() || text.on_device().contains(&true) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn finding(graph: &Graph, path: &Path, uses: &[(UnitId, &Edge)]) -> Option<Finding> {
    let (user, edge) = uses.first()?;
    let required = graph.required(*user, edge);
    let devices: BTreeSet<_> = uses
        .iter()
        .map(|(user, edge)| graph.target(*user, edge).name.as_str())
        .collect();
    let users: BTreeSet<_> = uses.iter().map(|(user, _)| user).collect();
    let label = match users.len() {
        1 => "used here".into(),
        count => format!("used here, in the first of {count} files"),
    };
    let warning = Diagnostic::warning(format!(
        "installed module `{}` has no variant for {}, so device code reads the host's file {}",
        required.name,
        Vec::from_iter(devices).join(", "),
        path.display()
    ))
    .at(required.at.clone(), label)
    .help("that is right if the module is the same on every target; if not, build its library with fortmod and these offload flags");
    Some(Finding::new(Kind::HostModuleOnDevice, warning).about(&required.name))
}
