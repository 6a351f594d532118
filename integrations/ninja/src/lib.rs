//! Keeps a build folder's build.ninja in step with the project.

#![doc(hidden)]

mod clean;
mod generators;
mod ledger;
mod manifest;
mod modules_first;
pub mod reader;
mod refresh;
mod regeneration;
mod syntax;
pub mod testing;

pub use clean::clean;

use fortmod_project::{
    config::Config,
    discover::nearest_folder,
    project::{Project, Services, scans::scan_inputs},
    settings::Settings,
    steps::Steps,
};
use fortmod_scanner::{Diagnostic, Faults, Result, files, modules::graph::Origin};
use ledger::Ledger;
use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};
use std::{num::NonZeroUsize, process::Command};

pub struct Generated {
    pub project: Project,
    pub steps: Steps,
    /// The files and folders whose change calls for generating again.
    pub watched: BTreeSet<PathBuf>,
    pub manifest_changed: bool,
    edges: Vec<syntax::Edge>,
    modules_first: bool,
    own_stamps: Vec<Option<files::Stamp>>,
}

/// Loads the project as a build in `settings.build` would see it, running its generators.
pub fn load_project(settings: &Settings) -> std::result::Result<Project, Faults> {
    let generate = |generations: &[_]| generators::run(settings, generations);
    let scan_memory = Some(settings.state_file("scans.json"))
        .filter(|_| Settings::path(&settings.build).exists());
    Project::load(
        settings,
        &Config::load(&settings.root)?,
        &Services {
            observe: &|_| (),
            generate: &generate,
            scan_memory,
            tolerant: false,
        },
    )
}

/// Writes build.ninja and compile_commands.json if they change, and removes stale outputs.
pub fn generate(settings: &Settings) -> std::result::Result<Generated, Faults> {
    let manifest_path = settings.build.join(manifest::FILE_NAME);
    ledger::refuse_foreign_manifest(settings)?;
    settings.save()?;
    let (started, _) = files::now_beside(&Settings::path(&settings.build))?;
    let project = load_project(settings)?;
    // A warning may be what explains a fault.
    Faults::if_any(project.graph.faults())
        .map_err(|faults| Faults([faults.0, project.warnings.clone()].concat()))?;
    let steps = Steps::new(&project)?;
    let watched = watched(&project, &steps)?;

    let old = Ledger::load(settings);
    let split = modules_first::choose(
        &project,
        old.as_ref().and_then(|ledger| ledger.automatic_choice),
    );
    let manifest = manifest::describe(&project, &steps, split)?;
    let text = regeneration::text(&project, &manifest, &watched)?;
    Ledger::update(&project, old, &manifest.edges, split)?;
    for scope in &project.graph.scopes {
        files::create_folder(&scope.module_folder)?;
    }
    files::write_if_changed(
        &settings.build.join(manifest::COMPILE_COMMANDS),
        &compile_commands(&project, &steps),
    )?;
    let manifest_changed = files::write_if_changed(&manifest_path, text.as_bytes())?;
    if manifest_changed {
        // A source that was saved during the scan must count as newer than the manifest.
        let backdate =
            std::fs::File::open(&manifest_path).and_then(|file| file.set_modified(started));
        backdate.map_err(Diagnostic::io("set the date of", &manifest_path))?;
    }
    Ok(Generated {
        own_stamps: refresh::own_stamps(&project),
        edges: manifest.edges,
        modules_first: split,
        project,
        steps,
        watched,
        manifest_changed,
    })
}

fn watched(project: &Project, steps: &Steps) -> Result<BTreeSet<PathBuf>> {
    let Project {
        settings, graph, ..
    } = project;
    let mut watched = project.described_by.clone();
    let mut searched = BTreeSet::new();
    let mut contexts = HashSet::new();
    for ((unit, edges), step) in graph.units.iter().zip(&graph.edges).zip(&steps.fortran) {
        watched.extend(scan_inputs(unit, &unit.scans));
        watched.extend(
            step.modules_read
                .iter()
                .filter(|path| !path.starts_with(&settings.build))
                .map(|path| path.to_path_buf()),
        );
        if contexts.insert(std::sync::Arc::as_ptr(&unit.context)) {
            watched.extend(
                unit.context
                    .toolchain
                    .programs
                    .iter()
                    .flat_map(|program| with_link_folders(program)),
            );
        }
        // A module file that appears earlier on the search path takes over.
        for edge in edges.iter().filter(|edge| edge.origin.provider().is_none()) {
            let folders = graph.outside_search_path(unit, edge.target)?.folders;
            if let Origin::Outside(found) = &edge.origin {
                watched.insert(found.path.clone());
                searched.extend(
                    folders
                        .iter()
                        .map(|folder| folder.join(&graph.target(step.unit, edge).name)),
                );
            }
            searched.extend(folders);
        }
    }
    watched.extend(searched.iter().filter_map(|folder| nearest_folder(folder)));
    watched.extend(
        project
            .generations
            .iter()
            .flat_map(|generation| generation.inputs.clone()),
    );
    watched.extend(steps.c.iter().map(|step| step.source.clone()));
    watched.extend(
        steps
            .links
            .iter()
            .flat_map(|link| &link.libraries)
            .filter(|path| !path.starts_with(&settings.build))
            .cloned(),
    );
    watched.extend(
        settings
            .c_compiler
            .first()
            .filter(|_| !steps.c.is_empty())
            .map(PathBuf::from),
    );
    watched.extend([settings.fortmod.clone(), Settings::path(&settings.build)]);
    // Ninja would regenerate for ever over a missing input, or over one that the build changes.
    let generated: HashSet<_> = project
        .generations
        .iter()
        .map(|generation| &generation.output)
        .collect();
    let is_built = |path: &Path| {
        path.starts_with(&settings.build) && !path.starts_with(&settings.root)
            || *path == *settings.build
    };
    let is_in_build = |path: &Path| {
        is_built(path)
            || (settings.build.starts_with(&settings.root) && path.starts_with(&settings.build))
    };
    watched.retain(|path| {
        path.is_absolute()
            && path.exists()
            && !generated.contains(path)
            && !(is_in_build(path) && path.is_dir())
    });
    Ok(watched)
}

/// A package manager or a changed link can put an older file in a program's place. The date of
/// the folder shows that, where the date of the file does not.
fn with_link_folders(program: &Path) -> Vec<PathBuf> {
    let follow = |path: &PathBuf| {
        Some(fortmod_scanner::paths::absolute(
            path.parent()?,
            path.read_link().ok()?,
        ))
    };
    let hops = std::iter::successors(Some(program.to_owned()), follow).take(40);
    hops.filter_map(|path| Some(path.parent()?.to_owned()))
        .chain([program.into()])
        .collect()
}

fn compile_commands(project: &Project, steps: &Steps) -> Vec<u8> {
    let entry = |source: &Path, object: &Path, arguments: Vec<String>| {
        let (directory, output) = (
            fortmod_scanner::paths::text(&project.settings.build),
            fortmod_scanner::paths::text(object),
        );
        serde_json::json!({"directory": directory, "file": fortmod_scanner::paths::text(source), "output": output, "arguments": arguments})
    };
    let fortran = steps.fortran.iter().map(|step| {
        let flags = step
            .common
            .invocation
            .words()
            .into_iter()
            .map(fortmod_scanner::paths::text);
        let arguments = flags.chain(step.files(project)).collect();
        entry(
            &project.graph.units[step.unit].source,
            &step.object,
            arguments,
        )
    });
    let c = steps
        .c
        .iter()
        .map(|step| entry(&step.source, &step.object, step.command.clone()));
    let entries: Vec<_> = fortran.chain(c).map(|entry| entry.to_string()).collect();
    format!("[\n{}\n]\n", entries.join(",\n")).into_bytes()
}

impl Generated {
    /// The project's warnings, unless the last generation has shown them.
    pub fn new_warnings(&self) -> &[Diagnostic] {
        if self.manifest_changed {
            &self.project.warnings
        } else {
            &[]
        }
    }
}

/// The command that builds the folder.
pub fn command(settings: &Settings, jobs: Option<NonZeroUsize>, explain: bool) -> Command {
    let mut ninja = Command::new(&settings.ninja);
    // With -C Ninja names the folder, which editors need to follow the paths in messages.
    ninja
        .arg("-C")
        .arg(&settings.build)
        .args(jobs.map(|jobs| format!("-j{jobs}")));
    // A variable would overrule the record, and so the option that overruled the variable.
    ninja.envs(settings.shortcuts.variables());
    ninja.envs(explain.then_some(("FORTMOD_EXPLAIN", "1")));
    ninja
}
