//! Groups the targets by the steps that their sources wait for. A source can be planned only once
//! those have run, as they may generate it, its includes or its modules.

use super::compiles::{Found, is_fortran_compile};
use fortmod_ninja::reader::{EdgeId, Manifest};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

/// What calls for planning a stage again, besides the files that the last plan has read.
#[derive(Default)]
pub struct Stage<'a> {
    /// As the manifest names them.
    pub inputs: BTreeSet<&'a Path>,
    /// It waits for a custom target, which runs in every build and may write anything.
    pub is_always_due: bool,
}

/// Fills in the stages of the description.
pub fn assign<'a>(manifest: &'a Manifest, found: &mut Found) -> Vec<Stage<'a>> {
    let hooked =
        HashSet::<_>::from_iter(found.compiles.iter().flatten().map(|edges| edges.compile));
    let is_awaited_library = |edge: EdgeId| {
        let has_command = |name| !matches!(&*manifest.variable(edge, name), "" | ":");
        // Such a command may copy module files. Stock CMake before 3.27 waits for it.
        (manifest.edges[edge].rule.contains("_LINKER__")
            && ["PRE_LINK", "POST_BUILD"].into_iter().any(has_command))
            || (is_fortran_compile(manifest, edge) && !hooked.contains(&edge))
    };
    let libraries =
        HashSet::<_>::from_iter((0..manifest.edges.len()).filter(|edge| is_awaited_library(*edge)));
    let mut stock_compiles = HashMap::<_, Vec<_>>::new();
    for edge in libraries
        .iter()
        .filter(|edge| is_fortran_compile(manifest, **edge))
    {
        let collators = manifest.edges[*edge]
            .order_only
            .iter()
            .filter(|path| path.ends_with("Fortran.dd"));
        collators
            .filter_map(|path| manifest.producer(path))
            .for_each(|it| stock_compiles.entry(it).or_default().push(*edge));
    }

    let (mut numbers, mut awaited_sets) = (HashMap::new(), Vec::new());
    for (index, target) in found.description.targets.iter_mut().enumerate() {
        let mut awaited = steps_before(
            manifest,
            found.compiles[index].iter().map(|edges| edges.scan),
        );
        if !libraries.is_empty() {
            for edge in manifest.prerequisites(found.collators[index], &mut HashSet::new()) {
                awaited.extend(
                    libraries
                        .get(&edge)
                        .into_iter()
                        .chain(stock_compiles.get(&edge).into_iter().flatten()),
                );
            }
        }
        target.stage = *numbers.entry(awaited).or_insert_with_key(|awaited| {
            awaited_sets.push(awaited.clone());
            awaited_sets.len() - 1
        });
    }
    let earlier = |own: &BTreeSet<_>| {
        let is_earlier = |other: &usize| {
            awaited_sets[*other].len() < own.len() && awaited_sets[*other].is_subset(own)
        };
        (0..awaited_sets.len()).filter(is_earlier).collect()
    };
    found.description.stages = awaited_sets.iter().map(earlier).collect();
    awaited_sets
        .iter()
        .map(|awaited| Stage::new(manifest, awaited))
        .collect()
}

/// The nearest edges before `starts` that are not phony.
fn steps_before(manifest: &Manifest, starts: impl Iterator<Item = EdgeId>) -> BTreeSet<EdgeId> {
    let (mut pending, mut seen, mut steps) =
        (Vec::from_iter(starts), HashSet::new(), BTreeSet::new());
    while let Some(edge) = pending.pop() {
        let inputs = manifest.edges[edge]
            .inputs
            .iter()
            .chain(&manifest.edges[edge].order_only);
        for before in inputs
            .filter_map(|path| manifest.producer(path))
            .filter(|it| seen.insert(*it))
        {
            if manifest.edges[before].rule == "phony" {
                pending.push(before);
            } else {
                steps.insert(before);
            }
        }
    }
    steps
}

impl<'a> Stage<'a> {
    /// Planning has to be due whenever it has to wait. Otherwise Ninja takes the stage for finished
    /// before it has loaded its dyndep file, and links too early.
    fn new(manifest: &'a Manifest, awaited: &BTreeSet<EdgeId>) -> Self {
        let (mut stage, mut seen) = (Self::default(), HashSet::new());
        for id in awaited
            .iter()
            .flat_map(|edge| manifest.prerequisites(*edge, &mut seen))
        {
            let edge = &manifest.edges[id];
            let is_command = edge.rule == "CUSTOM_COMMAND";
            if is_command || awaited.contains(&id) || edge.rule.contains("_LINKER__") {
                stage.inputs.insert(&edge.output_words[0]);
            }
            // It may write headers or modules that it does not declare, and leave its outputs as they are.
            if is_command {
                stage
                    .inputs
                    .extend(edge.input_words.iter().map(|word| &**word));
                // A custom target's output never exists. ExternalProject has a stamp there that does.
                stage.is_always_due |= edge.outputs[0]
                    .parent()
                    .is_some_and(|folder| folder.ends_with("CMakeFiles"))
                    && !edge.outputs[0].to_string_lossy().ends_with("-complete");
            }
        }
        stage
    }
}
