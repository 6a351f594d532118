//! Remembers what the last manifest declared, to remove what is stale and nothing else.

use crate::{
    manifest::{COMPILE_COMMANDS, FILE_NAME},
    syntax::{Edge, HEADING},
};
use fortmod_project::{
    project::Project,
    settings::{ModulesFirst, Settings},
};
use fortmod_scanner::Digest;
use fortmod_scanner::{
    Diagnostic, Result,
    files::{self, Stamp},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::Read,
    path::{Component, Path},
};

const VERSION: u32 = 1;
const FILE: &str = "outputs.json";

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// Each output, relative to the build folder. An edge's first has a digest of the edge's inputs.
    outputs: BTreeMap<String, String>,
    /// Whether `--modules-first=auto` chose to split the compiles.
    pub automatic_choice: Option<bool>,
}

fn not_ours(path: &Path) -> Diagnostic {
    Diagnostic::unable(format!(
        "{} exists, and fortmod did not make it",
        path.display()
    ))
    .help("choose another build folder with -B, or move that file away")
}

pub fn refuse_foreign_manifest(settings: &Settings) -> Result<()> {
    let (manifest, commands) = (
        settings.build.join(FILE_NAME),
        settings.build.join(COMPILE_COMMANDS),
    );
    let mut start = [0; HEADING.len()];
    match std::fs::File::open(&manifest).map(|mut file| file.read_exact(&mut start)) {
        Ok(_) if start != HEADING.as_bytes() => Err(not_ours(&manifest)),
        Err(_) if commands.exists() && !settings.state_file(FILE).exists() => {
            Err(not_ours(&commands))
        }
        _ => Ok(()),
    }
}

impl Ledger {
    pub fn load(settings: &Settings) -> Option<Self> {
        let mut ledger: Self = files::load_state(&settings.state_file(FILE), VERSION)?;
        ledger.outputs.retain(|name, _| {
            Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        });
        Some(ledger)
    }

    /// Every recorded output, relative to the build folder.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.outputs.keys().map(String::as_str)
    }

    /// Brings the build folder in line with the edges of a new manifest.
    pub fn update(
        project: &Project,
        old: Option<Self>,
        edges: &[Edge],
        modules_first: bool,
    ) -> Result<()> {
        let settings = &project.settings;
        // With our manifest but no ledger, the files are ours and only the list of them is lost.
        let knows_all = old.is_some() || !settings.build.join(FILE_NAME).exists();
        let old = old.unwrap_or_default();
        let automatic_choice =
            (settings.modules_first == ModulesFirst::Auto).then_some(modules_first);
        let mut new = Self {
            outputs: BTreeMap::new(),
            automatic_choice,
        };
        let edges = || edges.iter().filter(|edge| edge.rule != "phony");
        let built: HashSet<&Path> = edges()
            .flat_map(|edge| &edge.outputs)
            .map(AsRef::as_ref)
            .collect();
        let mut stamps = HashMap::new();
        let mut overlooked = Vec::new();
        for edge in edges() {
            for output in &edge.outputs {
                let name = settings.name_of(output);
                if knows_all
                    && !old.outputs.contains_key(&name)
                    && output.is_file()
                    && !is_module_of_ours(settings, &old, output)
                {
                    return Err(not_ours(output));
                }
                new.outputs.insert(name, String::new());
            }
            let inputs = || edge.dated_inputs();
            let mut stamp = |path: &'_ Path| {
                *stamps
                    .entry(path.to_owned())
                    .or_insert_with(|| Stamp::of(path))
            };
            let identities = inputs()
                .chain(edge.tools.iter().map(AsRef::as_ref))
                .map(|path| {
                    let outside = (!built.contains(path)).then(|| stamp(path)).flatten();
                    (
                        settings.name_of(path),
                        outside.map(|stamp| (stamp.modified, stamp.size, stamp.inode)),
                    )
                });
            let digest = Digest::of_json(&identities.collect::<Vec<_>>())?.to_string();
            let name = settings.name_of(&edge.outputs[0]);
            // Ninja only sees inputs that are newer than the output, not those that are merely other.
            if old.outputs.get(&name) != Some(&digest)
                && let Some(built_at) = edge
                    .outputs
                    .iter()
                    .filter_map(|path| Some(Stamp::of(path)?.modified))
                    .max()
                && inputs()
                    .filter_map(|path| stamp(path))
                    .all(|input| input.modified <= built_at)
            {
                overlooked.push(&edge.outputs[0]);
            }
            new.outputs.insert(name, digest);
        }
        let generated = project
            .generations
            .iter()
            .map(|generation| (settings.name_of(&generation.output), String::new()));
        new.outputs.extend(generated);
        overlooked
            .into_iter()
            .try_for_each(|path| files::remove(path))?;
        for stale in old.names().filter(|name| !new.outputs.contains_key(*name)) {
            let path = settings.build.join(stale);
            files::remove(&path)?;
            let mut emptied = path
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != settings.build);
            emptied.find(|folder| std::fs::remove_dir(folder).is_err());
        }
        if new == old {
            Ok(())
        } else {
            files::save_state(&settings.state_file(FILE), VERSION, &new)
        }
    }
}

/// gfortran may have written a `.smod` that was not predicted, beside a module that was.
fn is_module_of_ours(settings: &Settings, old: &Ledger, path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "smod")
        && old
            .outputs
            .contains_key(&settings.name_of(&path.with_extension("mod")))
}
