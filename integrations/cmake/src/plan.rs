//! Makes the graph of the whole build, and exports each stage of it for the build tool.

mod inputs;

use crate::{
    Tree,
    compile_plan::{CompilePlan, first_pass_stamp},
    configuration::Configuration,
    description::{Description, Imported, Source},
    flag_word::Expander,
    make, ninja, sweep,
    tree::{PlanFolder, StageFiles},
};
use fortmod_compile::Expected;
use fortmod_graph::{
    BuildGraph, Preprocessing, ScannedBuild,
    file_digests::FileDigests,
    nodes::{self, Node},
};
use fortmod_scanner::{
    Digest, Result,
    files::{self, Lock},
    modules::graph::{Context, UnitId},
    source::Footprint,
};
use inputs::StageInputs;
use rayon::prelude::*;
use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

/// How often planning starts over because an input was written meanwhile.
const ATTEMPTS: usize = 3;

/// One source's part of the graph, by the description's numbers.
pub(crate) struct Planned<'a> {
    pub target: usize,
    pub source: &'a Source,
    /// Empty for a source that could not be scanned.
    pub node: Node,
    /// The source, its includes, and the modules from outside the build.
    pub files: BTreeSet<PathBuf>,
    pub is_split: bool,
    programs: Arc<[PathBuf]>,
    plan: CompilePlan,
}

/// The whole build, as planned.
pub(crate) struct Plan<'a> {
    pub tree: &'a Tree,
    pub folder: &'a PlanFolder,
    pub description: &'a Description,
    /// The graph's units come first, in their order.
    pub sources: Vec<Planned<'a>>,
}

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
/// written in place and given an older date.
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

    let plan = Plan::new(
        tree,
        folder,
        description,
        &imported,
        scanned.resolve()?,
        &digests,
    );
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
        sources
            .par_iter()
            .try_for_each(|planned| planned.plan.save(&planned.source.object))?;
        let mut inputs = StageInputs::new(&plan, index, sources, &digests, expander)?;
        let outputs = if description.is_for_ninja {
            ninja::dyndep::write(&plan, index, sources, &inputs.dated_ahead)?
        } else {
            make::rules::write(&plan, index, sources)?
        };
        inputs.add_outputs(outputs, sources);
        is_settled &= index != stage || inputs.is_settled;
        inputs.save(&plan, index)?;
    }
    tracing::debug!("exported the stages");
    digests.save().map(|()| is_settled)
}

impl<'a> Plan<'a> {
    fn new(
        tree: &'a Tree,
        folder: &'a PlanFolder,
        description: &'a Description,
        imported: &Imported,
        build: BuildGraph,
        digests: &FileDigests,
    ) -> Self {
        let unplanned = |(target, at): (usize, usize)| {
            let source = &description.targets[target].sources[at];
            let plan = CompilePlan {
                inputs: digests.of(&source.path),
                stage: folder.stage(description.targets[target].stage).0,
                ..CompilePlan::default()
            };
            let (files, programs) = (BTreeSet::from([source.path.clone()]), Arc::default());
            Planned {
                target,
                source,
                node: Node::default(),
                files,
                is_split: false,
                programs,
                plan,
            }
        };
        let mut compilers = HashMap::new();
        for unit in &build.graph.units {
            let Context {
                toolchain,
                args,
                options,
                ..
            } = &*unit.context;
            let identify = || {
                (
                    Digest::of_value(&(toolchain.digest(), args, options)),
                    Arc::from(&*toolchain.programs),
                )
            };
            compilers
                .entry(Arc::as_ptr(&unit.context).addr())
                .or_insert_with(identify);
        }
        let nodes = nodes::all(
            &build,
            &imported.libraries,
            &imported.compiles,
            &Description::path(folder),
        );
        let planned = |(index, mut node): (usize, Node)| {
            let (unit, origin) = (&build.graph.units[index], &build.imported[index]);
            let mut planned = unplanned(imported.places[origin.compile]);
            let footprint = Footprint::of(unit.scans.iter().map(|scan| &**scan));
            planned.files.extend(
                footprint
                    .includes
                    .iter()
                    .chain(&node.expected.outside)
                    .cloned(),
            );
            let (compiler, programs) = compilers[&Arc::as_ptr(&unit.context).addr()].clone();
            let contents = Vec::from_iter(planned.files.iter().map(|file| digests.of(file)));
            let flag = unit.context.toolchain.family.conventions().preprocess_flag;
            planned.is_split = description.flag_sets[planned.source.flags].has_first_pass
                && !node.writes.is_empty();
            planned.plan = CompilePlan {
                expected: Expected {
                    has_restat: description.is_for_ninja,
                    ..std::mem::take(&mut node.expected)
                },
                inputs: Some(Digest::of_value(&(compiler, contents))),
                footprint: Some(footprint),
                preprocessing: (origin.preprocessing != Preprocessing::AsGiven)
                    .then(|| (flag.into(), origin.preprocessing)),
                is_split: planned.is_split,
                fault: node.fault.as_ref().map(ToString::to_string),
                ..planned.plan
            };
            Planned {
                node,
                programs,
                ..planned
            }
        };
        let mut sources: Vec<_> = nodes.raw.into_par_iter().enumerate().map(planned).collect();

        // The compile step runs into the same obstacle, and reports it if that source is built.
        let unscanned = build
            .unscanned
            .iter()
            .map(|(compile, _)| imported.places[*compile]);
        sources.extend(
            unscanned
                .chain(imported.unreadable.iter().map(|(place, _)| *place))
                .map(unplanned),
        );
        // Freeing a large graph piece by piece would only delay the build.
        std::mem::forget(build);
        Self {
            tree,
            folder,
            description,
            sources,
        }
    }

    pub fn writer(&self, unit: UnitId) -> &Planned<'a> {
        &self.sources[unit.index()]
    }

    pub fn stage_of(&self, planned: &Planned) -> usize {
        self.description.targets[planned.target].stage
    }

    /// Whether `writer` is planned with `user`, or before its stage starts.
    pub fn is_in_order(&self, writer: &Planned, user: &Planned) -> bool {
        let (first, second) = (self.stage_of(writer), self.stage_of(user));
        first == second || self.description.stages[second].contains(&first)
    }
}

impl Planned<'_> {
    /// The output by which the build tool knows the step that writes the module files.
    pub fn writing_step(&self) -> PathBuf {
        if self.is_split {
            first_pass_stamp(&self.source.object)
        } else {
            self.source.object.clone()
        }
    }

    /// The name in the module folder of a file that it writes.
    pub fn name_of<'p>(&self, file: &'p Path) -> &'p Path {
        let own = self.plan.expected.libraries.first();
        own.and_then(|own| file.strip_prefix(&own.published).ok())
            .unwrap_or(file)
    }

    /// Its own link to a file that it writes.
    pub fn kept(&self, file: &Path) -> PathBuf {
        let own = self.plan.expected.libraries.first();
        own.map_or(file.into(), |own| own.kept_file(self.name_of(file)))
    }
}
