//! Remembers what the last manifest declared, to remove what is stale and nothing else.

mod outdated;

use crate::{
    ownership::not_ours,
    survey::Survey,
    syntax::FILE_NAME,
    syntax::{Edge, name},
};
use fortmod_compile::{Phase, published_modules};
use fortmod_project::{
    project::Project,
    settings::{ModulesFirst, Settings},
    steps::Steps,
};
use fortmod_scanner::{Digest, Result, files, listings::Listings, modules::graph::UnitId};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    path::{Component, Path},
    sync::Arc,
};

const VERSION: u32 = 2;
pub const FILE: &str = "outputs.json";

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// A new ledger shares with the old one the steps that have not changed.
    steps: Vec<Arc<Step>>,
    /// Whether `--modules-first=auto` chose to split the compiles.
    pub automatic_choice: Option<bool>,
    /// A digest of the warnings that have been shown.
    warnings: Option<Digest>,
}

/// An edge of the manifest, or a generated source. Paths are relative to the build folder.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Step {
    /// The step is known by the first.
    outputs: Vec<String>,
    /// Its source, or the first object that it links.
    first_input: Option<String>,
    inputs: InputsDigest,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum InputsDigest {
    None,
    /// Of the names of the inputs, and of `Edge::added_flags`.
    Names(Digest),
    /// As `Names`, for a step that a partial build left out, and whose inputs nobody followed.
    NamesWhenLeftOut(Digest),
    /// From version 1 of this file, which took the inputs' dates, sizes and inodes too.
    NamesAndStamps(Digest),
}

#[derive(Deserialize)]
struct Version1 {
    /// The first output of each edge has a digest, and the others an empty text.
    outputs: BTreeMap<String, String>,
    automatic_choice: Option<bool>,
}

impl From<Version1> for Ledger {
    fn from(old: Version1) -> Self {
        let step = |(name, digest): (String, String)| Step {
            outputs: vec![name],
            first_input: None,
            inputs: digest
                .parse()
                .map_or(InputsDigest::None, InputsDigest::NamesAndStamps),
        };
        Self {
            steps: old.outputs.into_iter().map(step).map(Arc::new).collect(),
            automatic_choice: old.automatic_choice,
            warnings: None,
        }
    }
}

impl Ledger {
    pub fn load(settings: &Settings) -> Option<Self> {
        let path = settings.state_file(FILE);
        let upgraded = || files::load_state::<Version1>(&path, 1).map(Self::from);
        let mut ledger: Self = files::load_state(&path, VERSION).or_else(upgraded)?;
        let is_inside = |name: &String| {
            Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        ledger
            .steps
            .retain(|step| !step.outputs.is_empty() && step.outputs.iter().all(is_inside));
        Some(ledger)
    }

    /// Every recorded output, relative to the build folder.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.steps
            .iter()
            .flat_map(|step| &step.outputs)
            .map(String::as_str)
    }

    pub fn has_warnings_of(&self, project: &Project) -> bool {
        self.warnings == digest_of_warnings(project)
    }

    /// Brings the build folder in line with the edges of a new manifest, and records those.
    pub fn update(
        project: &Project,
        steps: &Steps,
        old: Option<Self>,
        edges: &[Edge],
        survey: &Survey,
        modules_first: bool,
    ) -> Result<()> {
        let settings = &project.settings;
        let edges: Vec<_> = edges.iter().filter(|edge| edge.rule != "phony").collect();
        // With our manifest but no ledger, the files are ours and only the list of them is lost.
        let is_lost = old.is_none() && settings.build.join(FILE_NAME).exists();
        let old = old.unwrap_or_default();
        if !is_lost {
            old.refuse_foreign_outputs(&edges, settings, steps)?;
        }
        let before = old.steps.iter().map(|step| (&step.outputs[0], step));
        let before: FxHashMap<_, _> = before.collect();
        let renew = |edge: &&Edge| {
            let step = Step::of(edge, settings, survey);
            let known = before.get(&step.outputs[0]).copied();
            if is_lost || !before.is_empty() {
                let inputs = known.map_or(InputsDigest::None, |known| known.inputs);
                remove_if_overlooked(edge, inputs, &step, settings, survey)?;
            }
            let same = known.filter(|known| ***known == step);
            Ok(same.cloned().unwrap_or_else(|| step.into()))
        };
        let mut new = Self {
            steps: edges.par_iter().map(renew).collect::<Result<_>>()?,
            automatic_choice: (settings.modules_first == ModulesFirst::Auto)
                .then_some(modules_first),
            warnings: digest_of_warnings(project),
        };
        let generated = project.generations.iter().map(|generation| Step {
            outputs: vec![settings.name_of(&generation.output)],
            first_input: generation.inputs.first().map(|path| settings.name_of(path)),
            inputs: InputsDigest::None,
        });
        new.steps.extend(generated.map(Arc::new));
        let kept = old.remove_stale(&new, project)?;
        new.steps.extend(kept.into_iter().map(Arc::new));
        if new == old {
            return Ok(());
        }
        files::save_state(&settings.state_file(FILE), VERSION, &new)
    }

    fn refuse_foreign_outputs(
        &self,
        edges: &[&Edge],
        settings: &Settings,
        steps: &Steps,
    ) -> Result<()> {
        let (known, listings): (FxHashSet<_>, _) = (self.names().collect(), Listings::default());
        let is_known = |path: &Path| known.contains(&*name(settings, path));
        let exists = |path: &Path| {
            path.parent()
                .zip(path.file_name())
                .is_some_and(|(folder, file)| listings.is_file(folder, file.as_ref()))
        };
        // A compile may write more than was declared, if its source changed after the scan.
        let was_published = |path: &Path| {
            let writers = steps
                .fortran
                .iter()
                .filter(|step| step.modules_written.iter().any(|own| own == path));
            let mut records = writers.flat_map(|step| {
                [Phase::Whole, Phase::Modules].map(|phase| published_modules(&step.object, phase))
            });
            records.any(|files| files.iter().any(|(file, _)| file == path))
        };
        let is_extra_smod = |path: &Path| {
            path.extension() == Some("smod".as_ref()) && is_known(&path.with_extension("mod"))
        };
        let mut outputs = edges.iter().flat_map(|edge| &edge.outputs);
        let foreign = outputs.find(|path| {
            !is_known(path) && exists(path) && !is_extra_smod(path) && !was_published(path)
        });
        foreign.map_or(Ok(()), |path| Err(not_ours(path)))
    }

    /// Removes the outputs that `new` lacks. Returns the steps of those that a partial build keeps.
    fn remove_stale(&self, new: &Self, project: &Project) -> Result<Vec<Step>> {
        let build = &project.settings.build;
        let declared: FxHashSet<_> = new.names().collect();
        let from_outside = project.is_partial.then(|| modules_from_outside(project));
        let mut kept = Vec::new();
        for step in &self.steps {
            let stale: Vec<_> = step
                .outputs
                .iter()
                .filter(|name| !declared.contains(name.as_str()))
                .collect();
            let is_left_out = from_outside.as_ref().is_some_and(|from_outside| {
                let shadows = |name: &&String| {
                    module_of(name).is_some_and(|module| from_outside.contains(module))
                };
                stale.first() == step.outputs.first().as_ref()
                    && step
                        .first_input
                        .as_ref()
                        .is_none_or(|input| build.join(input).exists())
                    && !stale.iter().any(shadows)
            });
            if is_left_out {
                kept.push(step.left_out_with(stale));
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

impl Step {
    fn of(edge: &Edge, settings: &Settings, survey: &Survey) -> Self {
        let name_of = |path| {
            survey
                .get(path)
                .map_or_else(|| name(settings, path), |(name, _)| name.into())
        };
        let added_flags = edge.added_flags.map(|digest| digest.to_string().into());
        let names = Vec::from_iter(edge.all_inputs().map(name_of).chain(added_flags));
        Self {
            outputs: edge
                .outputs
                .iter()
                .map(|path| name(settings, path).into())
                .collect(),
            first_input: edge.inputs.first().map(|path| name_of(path).into()),
            inputs: InputsDigest::Names(Digest::of(names.join("\0").as_bytes())),
        }
    }

    fn left_out_with(&self, outputs: Vec<&String>) -> Self {
        Self {
            outputs: outputs.into_iter().cloned().collect(),
            first_input: self.first_input.clone(),
            inputs: match self.inputs {
                InputsDigest::Names(digest) => InputsDigest::NamesWhenLeftOut(digest),
                other => other,
            },
        }
    }
}

fn remove_if_overlooked(
    edge: &Edge,
    before: InputsDigest,
    step: &Step,
    settings: &Settings,
    survey: &Survey,
) -> Result<()> {
    if !outdated::is_overlooked(edge, before, step.inputs, settings, survey) {
        return Ok(());
    }
    tracing::debug!(
        "{} is out of date, which Ninja would not see",
        step.outputs[0]
    );
    files::remove(&edge.outputs[0])
}

/// Leaves out the lines, which move with every edit.
fn digest_of_warnings(project: &Project) -> Option<Digest> {
    let warnings = project.warnings.iter().map(|warning| {
        (
            &warning.message,
            warning.places.first().map(|(at, _)| &at.path),
        )
    });
    (!project.warnings.is_empty()).then(|| Digest::of_value(&Vec::from_iter(warnings)))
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
    fortmod_scanner::modules::suffixes::is_module_file(name.as_ref()).then_some(module)
}
