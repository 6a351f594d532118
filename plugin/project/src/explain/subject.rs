//! Finds the module or file that the user names.

use fortmod_scanner::{
    Diagnostic, ModuleName, Result,
    modules::graph::{Graph, UnitId},
    paths,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// What the user asked about.
pub struct Subject {
    /// None for a file.
    pub(super) module: Option<ModuleName>,
    /// Those that provide the module, or that read the file.
    pub units: Vec<UnitId>,
    pub(super) file: Option<PathBuf>,
}

impl Subject {
    /// `word` is a module's name, or a path from one of `folders`.
    pub fn find(graph: &Graph, word: &str, folders: &[&Path]) -> Result<Self> {
        let module = ModuleName::new(word);
        let is_used = |id: UnitId| {
            graph.edges[id]
                .iter()
                .any(|e| graph.required(id, e).name == module)
        };
        if !graph.providers(&module).is_empty() || graph.units.indices().any(is_used) {
            return Ok(Self {
                units: graph.providers(&module).into(),
                module: Some(module),
                file: None,
            });
        }
        let files = folders.iter().map(|folder| paths::absolute(folder, word));
        for file in files.filter(|path| path.is_file()) {
            let reads = |id: &UnitId| {
                let unit = &graph.units[*id];
                let includes = unit.scans.iter().flat_map(|scan| &scan.includes);
                includes
                    .chain([&unit.source])
                    .any(|path| paths::same_file(path, &file))
            };
            let units: Vec<_> = graph.units.indices().filter(reads).collect();
            if !units.is_empty() {
                return Ok(Self {
                    module: None,
                    units,
                    file: Some(file),
                });
            }
        }
        Err(unknown_name(graph, word, "module or source file"))
    }
}

pub(crate) fn unknown_name(graph: &Graph, word: &str, what: &str) -> Diagnostic {
    let lower = word.to_ascii_lowercase();
    let is_near =
        |name: &&str| name.contains(&lower) || strsim::damerau_levenshtein(name, &lower) <= 2;
    let near: BTreeSet<_> = graph
        .modules()
        .map(ModuleName::as_str)
        .filter(is_near)
        .collect();
    let near: Vec<_> = near
        .iter()
        .take(5)
        .map(|name| format!("`{name}`"))
        .collect();
    Diagnostic::unable(format!("the project has no {what} `{word}`")).help(match near.is_empty() {
        true => "`fortmod scan` lists its files and modules".into(),
        false => format!("did you mean {}?", near.join(" or ")),
    })
}
