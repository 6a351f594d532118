//! Remembers what the steps of a project write, to remove what is stale and nothing else.

use crate::{
    project::Project,
    settings::{ModulesFirst, Settings},
    steps::Steps,
};
use fortmod_compile::Phase;
use fortmod_scanner::{
    Digest, Result, files,
    modules::{graph::UnitId, suffixes::is_module_file},
};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

const VERSION: u32 = 3;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    steps: Vec<StepOutputs>,
    /// Whether `--modules-first=auto` chose to split the compiles.
    pub automatic_choice: Option<bool>,
    /// A digest of the warnings that have been shown.
    pub warnings: Option<Digest>,
    /// Whether it was read from an older version of this file.
    #[serde(skip)]
    pub is_upgraded: bool,
}

/// Paths are relative to the build folder.
#[derive(PartialEq, Serialize, Deserialize)]
struct StepOutputs {
    /// The step is known by the first.
    outputs: Vec<String>,
    /// Its source, or the first object that it links.
    first_input: Option<String>,
}

#[derive(Deserialize)]
struct Version1 {
    outputs: BTreeMap<String, String>,
    automatic_choice: Option<bool>,
}

impl From<Version1> for Ledger {
    fn from(old: Version1) -> Self {
        let step = |name| StepOutputs {
            outputs: vec![name],
            first_input: None,
        };
        Self {
            steps: old.outputs.into_keys().map(step).collect(),
            automatic_choice: old.automatic_choice,
            ..Self::default()
        }
    }
}

impl Ledger {
    pub fn path(settings: &Settings) -> PathBuf {
        settings.state_file("outputs.json")
    }

    pub fn load(settings: &Settings) -> Option<Self> {
        let path = Self::path(settings);
        let upgraded = || {
            let first = || files::load_state::<Version1>(&path, 1).map(Self::from);
            Some(Self {
                is_upgraded: true,
                ..files::load_state(&path, 2).or_else(first)?
            })
        };
        let mut ledger: Self = files::load_state(&path, VERSION).or_else(upgraded)?;
        let is_inside = |name: &String| {
            (Path::new(name).components()).all(|part| matches!(part, Component::Normal(_)))
        };
        (ledger.steps)
            .retain(|step| !step.outputs.is_empty() && step.outputs.iter().all(is_inside));
        Some(ledger)
    }

    pub fn new(project: &Project, steps: &Steps, modules_first: bool) -> Self {
        let (settings, mut all) = (&project.settings, Vec::new());
        let mut add = |outputs: &[&[PathBuf]], first_input: Option<&PathBuf>| {
            all.push(StepOutputs {
                outputs: (outputs
                    .iter()
                    .copied()
                    .flatten()
                    .map(|path| settings.name_of(path)))
                .collect(),
                first_input: first_input.map(|path| settings.name_of(path)),
            })
        };
        for (step, node) in steps.fortran.iter().zip(&steps.graph.nodes) {
            let mut own = vec![step.object.clone(), Phase::Whole.record_path(&step.object)];
            if modules_first && !node.writes.is_empty() {
                own.push(Phase::Modules.record_path(&step.object));
            }
            add(&[&own, &node.writes], Some(&node.source));
        }
        let others = (steps.c.iter().map(|it| (&it.object, Some(&it.source))))
            .chain(
                steps
                    .links
                    .iter()
                    .map(|it| (&it.output, it.objects.first())),
            )
            .chain(
                project
                    .generations
                    .iter()
                    .map(|it| (&it.output, it.inputs.first())),
            );
        others.for_each(|(output, input)| add(&[std::slice::from_ref(output)], input));
        // The lines are left out, as they move with every edit.
        let warnings = project.warnings.iter();
        let warnings = Vec::from_iter(
            warnings.map(|it| (&it.message, it.places.first().map(|(at, _)| &at.path))),
        );
        Self {
            steps: all,
            automatic_choice: (settings.modules_first == ModulesFirst::Auto)
                .then_some(modules_first),
            warnings: (!warnings.is_empty()).then(|| Digest::of_value(&warnings)),
            is_upgraded: false,
        }
    }

    /// Every output, relative to the build folder.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.steps
            .iter()
            .flat_map(|step| &step.outputs)
            .map(String::as_str)
    }

    /// Removes the outputs that only `old` has, makes the module folders, and takes the place of `old`.
    pub fn sweep(mut self, old: &Self, project: &Project) -> Result<()> {
        let kept = self.remove_stale(old, project)?;
        self.steps.extend(kept);
        for scope in &project.graph.scopes {
            files::create_folder(&scope.module_folder)?;
        }
        if self != *old {
            files::save_state(&Self::path(&project.settings), VERSION, &self)?;
        }
        Ok(())
    }

    /// Returns the steps whose outputs a partial build keeps.
    fn remove_stale(&self, old: &Self, project: &Project) -> Result<Vec<StepOutputs>> {
        let (build, declared) = (&project.settings.build, FxHashSet::from_iter(self.names()));
        let from_outside = project.is_partial.then(|| modules_from_outside(project));
        let mut kept = Vec::new();
        for StepOutputs {
            outputs,
            first_input,
        } in &old.steps
        {
            let stale = Vec::from_iter(
                outputs
                    .iter()
                    .filter(|name| !declared.contains(name.as_str()))
                    .cloned(),
            );
            let is_left_out = from_outside.as_ref().is_some_and(|from_outside| {
                let shadows =
                    |name: &String| module_of(name).is_some_and(|it| from_outside.contains(it));
                stale.first() == outputs.first()
                    && first_input.iter().all(|input| build.join(input).exists())
                    && !stale.iter().any(shadows)
            });
            if is_left_out {
                kept.push(StepOutputs {
                    outputs: stale,
                    first_input: first_input.clone(),
                });
                continue;
            }
            for path in stale.into_iter().map(|name| build.join(name)) {
                tracing::debug!("{} is no longer built", path.display());
                files::remove(&path)?;
                let mut emptied = path
                    .ancestors()
                    .skip(1)
                    .take_while(|folder| folder != build);
                emptied.find(|folder| std::fs::remove_dir(folder).is_err());
            }
        }
        Ok(kept)
    }
}

/// Removes what builds have made, also what the last one left out, and returns how many files there
/// were. The rules, the settings and fetched dependencies stay.
pub fn clean(build: &Path) -> Result<usize> {
    let settings = Settings {
        build: build.into(),
        ..Settings::default()
    };
    let (ledger, mut count) = (Ledger::load(&settings).unwrap_or_default(), 0);
    for path in ledger.names().map(|name| build.join(name)) {
        // gfortran may have written a `.smod` that was not predicted.
        let smod = (path.extension() == Some("mod".as_ref())).then(|| path.with_extension("smod"));
        for path in smod.into_iter().chain([path]) {
            count += usize::from(path.symlink_metadata().is_ok());
            files::remove(&path)?;
        }
    }
    Ok(count)
}

/// The modules that sources use, and that no source of this build provides to them.
fn modules_from_outside(project: &Project) -> FxHashSet<&str> {
    let graph = &project.graph;
    let of_unit = |id: UnitId| {
        let edges = graph.edges[id]
            .iter()
            .filter(|edge| edge.origin.provider().is_none());
        edges.map(move |edge| graph.required(id, edge).name.as_str())
    };
    graph.units.indices().flat_map(of_unit).collect()
}

/// The module whose file, or variant of one, has this name.
fn module_of(name: &str) -> Option<&str> {
    let (module, _) = name.rsplit('/').next()?.split_once('.')?;
    is_module_file(name.as_ref()).then_some(module)
}
