//! P1689R5, the dependency format that CMake and others read. As in CMake's own Fortran scanner,
//! a logical name is a file name, and so each variant has its own.

use super::Report;
use fortmod_scanner::modules::graph::{Origin, UnitId};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    io::{self, Write},
};

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"{\"version\": 1, \"revision\": 0, \"rules\": [")?;
    for id in report.graph.units.indices() {
        out.write_all(if id == 0 { b"\n  " } else { b",\n  " })?;
        serde_json::to_writer(&mut *out, &rule(report, id))?;
    }
    out.write_all(b"\n]}\n")
}

fn rule(report: &Report, id: UnitId) -> Value {
    let (graph, unit) = (report.graph, &report.graph.units[id]);
    let source = report.shown(&unit.source);
    let logical_name = |path: &std::path::Path, folder| {
        fortmod_scanner::paths::text(path.strip_prefix(folder).unwrap_or(path))
    };
    let folder = &graph.scopes[unit.scope].module_folder;
    let provided = |path: std::path::PathBuf| json!({"logical-name": logical_name(&path, folder), "compiled-module-path": report.shown(&path), "source-path": source, "is-interface": true});
    let mut requires = BTreeMap::new();
    for edge in &graph.edges[id] {
        let (required, target) = (graph.required(id, edge), graph.target(id, edge));
        let (name, path) = match &edge.origin {
            Origin::Intrinsic => continue,
            Origin::Project {
                provider,
                own_variant,
            } => {
                let path = report
                    .artifacts
                    .file_for(required, *provider, *own_variant, target);
                (
                    logical_name(
                        &path,
                        &graph.scopes[graph.units[*provider].scope].module_folder,
                    ),
                    Some(path),
                )
            }
            Origin::Outside(found) => (
                logical_name(&found.path, &found.folder),
                Some(found.path.clone()),
            ),
            Origin::Missing => {
                let file = required.file(unit.context.toolchain.naming());
                (
                    unit.context
                        .layout()
                        .artifact(&file, target)
                        .unwrap_or(file),
                    None,
                )
            }
        };
        requires.insert(name, path);
    }
    let required = |(name, path): (String, Option<std::path::PathBuf>)| match path {
        Some(path) => json!({"logical-name": name, "compiled-module-path": report.shown(&path)}),
        None => json!({"logical-name": name}),
    };
    json!({
        "primary-output": report.object(id),
        "provides": report.artifacts.outputs(id).into_iter().map(provided).collect::<Vec<_>>(),
        "requires": requires.into_iter().map(required).collect::<Vec<_>>(),
    })
}
