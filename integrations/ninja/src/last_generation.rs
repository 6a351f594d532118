//! What the manifest was last made from, in a form that is quicker to check than the project is to load.

use crate::{plans, regeneration, syntax::FILE_NAME};
use fortmod_probe::{Compiler, Invocation};
use fortmod_project::{ledger::Ledger, project::Project, settings::Settings};
use fortmod_scanner::{Digest, Options, Result, files, files::Snapshot, words::to_text};
use serde::{Deserialize, Serialize};
use std::{collections::HashSet, path::PathBuf, sync::Arc};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct LastGeneration {
    settings: Digest,
    snapshot: Snapshot,
    compiler: Vec<String>,
    /// Each set of flags, with a digest of what the compiler has said about it.
    answers: Vec<(Vec<String>, Options, Digest)>,
    module_folders: Vec<String>,
}

fn path(settings: &Settings) -> PathBuf {
    settings.state_file("generation.json")
}

fn digest(settings: &Settings) -> Result<Digest> {
    Digest::of_json(&(settings, &settings.build))
}

/// `settings` are as the user gave them. The project's file may have changed `project.settings`.
pub fn save(settings: &Settings, project: &Project, mut snapshot: Snapshot) -> Result<()> {
    // Only loading the project shows such warnings again, or lets Ninja stop regenerating for such dates.
    if !project.standing_warnings.is_empty() || snapshot.dated_ahead().next().is_some() {
        return files::remove(&path(settings));
    }
    let mut written = vec![
        settings.build.join(FILE_NAME),
        settings.compile_commands(),
        Ledger::path(settings),
        plans::folder(settings),
    ];
    written.extend(regeneration::input_dates(settings).outputs());
    written.extend(project.generations.iter().map(|it| it.output.clone()));
    snapshot.complete(written);
    let (mut seen, mut answers) = (HashSet::new(), Vec::new());
    let contexts = project.graph.units.iter().map(|unit| &unit.context);
    for context in contexts.filter(|context| seen.insert(Arc::as_ptr(context))) {
        let flags = to_text(context.args.words())?;
        answers.push((flags, context.options.clone(), context.toolchain.digest()));
    }
    let scopes = project.graph.scopes.iter();
    let last = LastGeneration {
        settings: digest(settings)?,
        snapshot,
        compiler: project.settings.compiler.clone(),
        answers,
        module_folders: scopes
            .map(|it| settings.name_of(&it.module_folder))
            .collect(),
    };
    files::save_state(&path(settings), VERSION, &last)
}

pub fn holds(settings: &Settings) -> bool {
    let Some(last) = files::load_state::<LastGeneration>(&path(settings), VERSION) else {
        return false;
    };
    // A wrapper's answers depend on the environment, and those for `-march=native` on the node.
    let ask = |flags: &[String], options| -> Result<Digest> {
        let compiler = Compiler::locate(&last.compiler, &settings.root)?;
        let invocation =
            Invocation::new(&compiler, flags, &settings.root, settings.options.family)?;
        Ok(invocation.toolchain(options)?.digest())
    };
    digest(settings) == Ok(last.settings)
        && last.snapshot.holds()
        && (last.module_folders.iter()).all(|name| settings.build.join(name).is_dir())
        && (last.answers.iter()).all(|(flags, options, answer)| ask(flags, options) == Ok(*answer))
}
