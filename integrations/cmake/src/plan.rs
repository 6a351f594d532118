//! Makes the graph of the whole build, and exports each stage of it for the build tool.

use crate::{
    configuration::Configuration,
    description::Description,
    flag_word::Expander,
    make, ninja,
    planned::Plan,
    stage_inputs::StageInputs,
    sweep,
    tree::{PlanFolder, StageFiles, Tree},
};
use fortmod_compile::Expected;
use fortmod_graph::{BuildGraph, ScannedBuild, file_digests::FileDigests};
use fortmod_scanner::{
    Result,
    files::{self, Lock},
};
use rayon::prelude::*;
use std::{collections::BTreeSet, mem::ManuallyDrop, time::Duration};

/// How often planning starts over because an input was written meanwhile.
const ATTEMPTS: usize = 3;

/// Sees to it that the rules of `stage` are up to date. `loaded` is the digest of those that Make has read.
pub fn run(tree: &Tree, configuration: &str, stage: usize, loaded: Option<&str>) -> Result<()> {
    Configuration::current(tree)?;
    let folder = tree.plan_folder(configuration);
    let _turn = Lock::exclusive(&folder.0);
    files::Draft::remove_abandoned(&folder.0);
    let (own, expander) = (folder.stage(stage), &mut Expander::new(tree));
    if (loaded.is_none() || own.makefile().exists()) && StageInputs::hold(&own, expander)? {
        tracing::debug!("nothing has changed for stage {stage}");
    } else {
        let description = Description::load(&folder).filter(|it| stage < it.stages.len());
        let description = description.ok_or_else(|| tree.outdated())?;
        for attempt in 1..=ATTEMPTS {
            if plan(tree, &folder, &description, stage, expander)? || attempt == ATTEMPTS {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
    match loaded {
        Some(loaded) => make::rules::have_them_read(&own, loaded),
        None => files::write_atomically(&own.0, b""),
    }
}

/// Has the next build plan each stage whose inputs have changed. Ninja itself overlooks a file that was
/// given its old date again, and flags that come from a shell command.
pub fn look_for_changes(tree: &Tree) -> Result<()> {
    let expander = &mut Expander::new(tree);
    for folder in tree.plan_folders() {
        for entry in std::fs::read_dir(&folder.0).into_iter().flatten().flatten() {
            let stage = StageFiles(entry.path().with_extension(""));
            if entry.path() == stage.inputs()
                && stage.dyndep().exists()
                && !StageInputs::hold(&stage, expander)?
            {
                stage.invalidate()?;
            }
        }
    }
    Ok(())
}

/// Returns false if an input of `stage` was written meanwhile.
fn plan(
    tree: &Tree,
    folder: &PlanFolder,
    description: &Description,
    stage: usize,
    expander: &mut Expander,
) -> Result<bool> {
    let digests = FileDigests::load(&folder.file("files"))?;
    let imported = description.import_with(expander);
    let scanned = ScannedBuild::new(
        &imported.libraries,
        &imported.compiles,
        Some(&folder.file("scans")),
    )?;
    tracing::debug!("scanned {} sources", scanned.units.len());

    // The sources of a later stage may be yet to be generated.
    let target_of = |compile: usize| imported.places[compile].0;
    let unscanned = scanned
        .unscanned
        .iter()
        .map(|(compile, _)| target_of(*compile));
    let mut unknown = BTreeSet::from_iter(
        unscanned.chain(imported.unreadable.iter().map(|((target, _), _)| *target)),
    );
    for (unit, origin) in scanned.units.iter().zip(&scanned.imported) {
        if unit
            .scans
            .iter()
            .any(|scan| !scan.missing_includes.is_empty())
        {
            unknown.insert(target_of(origin.compile));
        }
    }
    sweep::modules(description, &scanned, target_of, |target| {
        !unknown.contains(&target)
    })?;

    // Freeing a large graph piece by piece would only delay the build.
    let build = ManuallyDrop::new(scanned.resolve()?);
    let graph = &ManuallyDrop::new(BuildGraph::by_scope(&build.graph));
    let mut plan = ManuallyDrop::new(Plan {
        tree,
        folder,
        description,
        graph,
        build: &build,
        scan_inputs: Default::default(),
        sources: Vec::new(),
    });
    plan.add_sources(&imported, &digests);
    tracing::debug!("made the graph");
    let mut stages = vec![Vec::new(); description.stages.len()];
    plan.sources
        .iter()
        .for_each(|planned| stages[plan.stage_of(planned)].push(planned));
    let mut is_settled = true;
    for (index, sources) in stages.iter().enumerate() {
        // Its own planning comes later, and knows more.
        if index != stage && !sources.iter().all(|planned| planned.node.is_complete) {
            files::remove(&folder.stage(index).inputs())?;
            continue;
        }
        sources.par_iter().try_for_each(|planned| {
            let object = &planned.source.object;
            planned.plan.save(&Expected::path(object), object)
        })?;
        let inputs = StageInputs::new(&plan, sources, &digests, expander)?;
        let outputs = if description.is_for_ninja {
            ninja::dyndep::write(&plan, index, sources, &inputs)?
        } else {
            make::rules::write(&plan, index, sources)?
        };
        is_settled &= index != stage || inputs.snapshot.is_settled();
        inputs.save(&plan, index, sources, outputs)?;
    }
    tracing::debug!("exported the stages");
    digests.save().map(|()| is_settled)
}
