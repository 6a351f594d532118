//! Exports a stage of the plan as a dyndep file, which declares every module file of every target.

use crate::{
    cache::Cache,
    planned::{Plan, Planned},
    stage_inputs::StageInputs,
    tree::{ALWAYS, StageFiles, first_pass_stamp},
};
use fortmod_scanner::{Result, files, paths, quote};
use serde_json::{Map, json};
use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

/// From this file CMake's collators learn the modules of a linked target.
pub const MODULE_LIST: &str = "FortranModules.json";

/// Ninja loads a dyndep file when it comes to an edge that names it. Until then it takes the module
/// files in it for sources. So each later stage first leads Ninja to this phony edge.
pub fn loaded_marker(stage: &StageFiles) -> PathBuf {
    paths::with_ending(&stage.0, ".loaded")
}

/// Ninja Multi-Config cleans only what its goals depend on. This phony edge depends on every module file.
pub fn modules_marker(stage: &StageFiles) -> PathBuf {
    paths::with_ending(&stage.0, ".modules")
}

/// Returns the files that it has written.
pub fn write(
    plan: &Plan,
    stage: usize,
    sources: &[&Planned],
    stage_inputs: &StageInputs,
) -> Result<Vec<PathBuf>> {
    let (own, mut text) = (
        plan.folder.stage(stage),
        b"ninja_dyndep_version = 1\n".to_vec(),
    );
    let mut edge = |output: &Path, outputs: &[PathBuf], inputs: &[PathBuf]| {
        let list = |paths: &[PathBuf]| {
            let names = paths
                .iter()
                .flat_map(|path| [b" ".into(), quote::ninja(plan.tree.relative(path))]);
            [
                &b" |"[..paths.len().min(1) * 2],
                &Vec::from_iter(names).concat(),
            ]
            .concat()
        };
        let output = quote::ninja(plan.tree.relative(output));
        text.extend(
            [
                &b"build "[..],
                &output,
                &list(outputs),
                b": dyndep",
                &list(inputs),
                b"\n",
            ]
            .concat(),
        );
    };
    edge(&loaded_marker(&own), &[], &[]);
    let is_cleaned = |planned: &&&Planned| {
        plan.folder
            .is_for(&plan.description.targets[planned.target].folder)
    };
    let cleaned = sources
        .iter()
        .filter(is_cleaned)
        .flat_map(|planned| outputs(plan, planned));
    edge(&modules_marker(&own), &[], &Vec::from_iter(cleaned));
    let mut declared = HashSet::new();
    for planned in sources {
        let (object, mut outputs, mut inputs) = (
            &planned.source.object,
            outputs(plan, planned),
            inputs(plan, planned),
        );
        // Two writers in one target are a fault, which their compiles explain better than Ninja.
        outputs.retain(|file| declared.insert(file.clone()));
        inputs.extend(
            stage_inputs
                .dated_ahead
                .contains(&planned.source.path)
                .then(|| ALWAYS.into()),
        );
        if planned.plan.is_split {
            edge(&first_pass_stamp(object), &outputs, &inputs);
            edge(object, &[], &inputs);
            continue;
        } else if plan.description.flag_sets[planned.source.flags].has_first_pass {
            edge(&first_pass_stamp(object), &[], &[]);
        }
        edge(object, &outputs, &inputs);
    }
    files::write_if_changed(&own.dyndep(), &text)?;
    let dates = plan.tree.input_dates(&own);
    dates.write(stage_inputs.dated(plan))?;
    let mut written = [&[own.dyndep()][..], &dates.outputs()].concat();
    if plan.description.has_stock_targets {
        written.extend(write_module_lists(plan, sources)?);
    }

    Ok(written)
}

/// Ninja allows one edge for each output. So each writer of a contested file declares its own link to it.
fn outputs(plan: &Plan, planned: &Planned) -> Vec<PathBuf> {
    let mut outputs = Vec::new();
    for file in &planned.node.writes {
        let is_taken = plan.description.generated.contains(file);
        let is_first = std::ptr::eq(plan.writer(plan.graph.writers(file)[0]), planned);
        outputs.extend((is_first && !is_taken).then(|| file.clone()));
        outputs
            .extend((is_taken || plan.graph.has_several_writers(file)).then(|| planned.kept(file)));
    }
    outputs
}

fn inputs(plan: &Plan, planned: &Planned) -> Vec<PathBuf> {
    let generated = &plan.description.generated;
    let module = |(file, writer): (&Path, _)| {
        let writer = plan.writer(writer);
        if !plan.is_in_order(writer, planned) {
            writer.writing_step()
        } else if plan.graph.has_several_writers(file) || generated.contains(file) {
            writer.kept(file)
        } else {
            file.into()
        }
    };
    let others = (planned.node.leaves().skip(1)).filter(|file| generated.contains(*file));
    planned
        .node
        .built_reads()
        .map(module)
        .chain(others.map(PathBuf::from))
        .collect()
}

fn write_module_lists(plan: &Plan, sources: &[&Planned]) -> Result<Vec<PathBuf>> {
    let is_old = Cache::read(&plan.tree.top)?.version() < (3, 27);
    let mut lists = BTreeMap::<_, Map<_, _>>::new();
    for planned in sources {
        let list = lists
            .entry(
                plan.description.targets[planned.target]
                    .folder
                    .join(MODULE_LIST),
            )
            .or_default();
        for written in &planned.node.writes {
            let path = paths::text(plan.tree.relative(written));
            let value = if is_old {
                json!(path)
            } else {
                json!({"bmi": path, "is-private": false})
            };
            list.insert(paths::text(planned.name_of(written)), value);
        }
    }
    for (path, modules) in &lists {
        let list = json!({"modules": modules});
        files::write_if_changed(path, list.to_string().as_bytes())?;
    }
    Ok(lists.into_keys().collect())
}
