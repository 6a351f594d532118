//! The prerequisites that a Makefile lacks.

pub(crate) mod commands;
mod edges;
mod effects;
pub(crate) mod links;
mod order;
mod rebuilds;
mod restats;
pub mod sources;
pub(crate) mod sweep;
mod templates;

use crate::{
    history::History,
    restat::Restat,
    session::{Fact, Facts},
    stamps,
    state::State,
    survey::{Survey, TargetId},
    whole_build::WholeBuild,
};
use commands::{Commands, Outdated};
use edges::Planner;
use fortmod_graph::file_digests::FileDigests;
use fortmod_scanner::{Diagnostic, Result};
use order::Order;
pub(crate) use order::reachable;
use rebuilds::Rebuilds;
use sources::Sources;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

/// A file whose date Make is to look at once the targets in `after` are up to date.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gate {
    pub file: PathBuf,
    pub after: Option<TargetId>,
    /// `file` is a result that `after` goes into. A program that is remade in plain Make's place may differ
    /// for no reason, as ifx's do, so Make stops before it would make that result again.
    pub guards_result: bool,
}

/// What is added to one target.
#[derive(Debug, Default)]
pub struct Added {
    /// Indexes `Plan::gates`.
    pub gates: BTreeSet<usize>,
    pub is_forced: bool,
}

#[derive(Default)]
pub struct Plan {
    pub gates: Vec<Gate>,
    pub added: BTreeMap<TargetId, Added>,
    /// Targets that may now be reached first from another target than in the Makefile alone. They
    /// would inherit that one's target-specific variables.
    pub moved_forward: BTreeSet<TargetId>,
    /// Sources that `$?` has to list, although they are older than its target.
    pub renewed: BTreeSet<TargetId>,
    /// The includes that count by their stamps.
    pub(crate) includes: Vec<PathBuf>,
    pub(crate) outdated: Outdated,
    pub(crate) restats: BTreeMap<TargetId, Restat>,
    pub(crate) facts: Facts,
    pub warnings: Vec<Diagnostic>,
}

/// Whether a needed source uses a module that no target writes, and that is no installed library's.
pub(crate) fn lacks_writer(survey: &Survey, sources: &Sources) -> bool {
    let mut own = sources.all.iter().filter(|user| !user.is_in_sub_make);
    own.any(|user| {
        let is_here = |found: &Path| {
            found.starts_with(&survey.folder) || found.starts_with(&user.usage.module_folder)
        };
        sources
            .unwritten(user)
            .any(|found| found.is_none_or(is_here))
    })
}

impl Plan {
    /// The targets that write a module file in `missing` are compiled again.
    pub(crate) fn new(
        survey: &Survey,
        sources: &Sources,
        history: &History,
        state: &State,
        build: &WholeBuild,
        digests: &FileDigests,
        missing: &BTreeSet<String>,
    ) -> Result<Self> {
        let planner = Planner::new(survey, sources, history, state)?;
        let commands = Commands {
            state,
            sources,
            build,
            digests,
        };
        let outdated = commands.judge(survey)?;
        let forced = outdated.reasons.keys().chain(&outdated.sub_make_starters);
        let mut rebuilds = Rebuilds {
            survey,
            sources,
            history,
            forced: forced.copied().collect(),
            may_keep_date: outdated.may_keep_date.clone(),
        };
        rebuilds.add_missing_files(state, missing);
        rebuilds.add_changed_files();
        rebuilds.add_contested_modules();
        let mut plan = Self {
            renewed: rebuilds.widen_newer_prerequisites(&planner.edges),
            includes: planner.includes,
            warnings: outdated.notes(survey),
            outdated,
            ..Self::default()
        };
        let mut order = Order::new(survey);
        let mut edges = order.accept(planner.edges, &mut plan.warnings);
        let chained = order.chain(&sources.exclusive_groups(survey));
        edges.extend(chained);
        plan.moved_forward = order.moved_forward();
        // Its date never changes, so it only orders.
        let constant = stamps::constant(state)?;
        let mut known = HashMap::new();
        let gate = |file, after, guards_result| Gate {
            file,
            after,
            guards_result,
        };
        let mut gates = Vec::new();
        for edge in edges {
            gates.push((
                edge.user,
                gate(
                    edge.file.unwrap_or_else(|| constant.clone()),
                    edge.after,
                    false,
                ),
            ));
        }
        for (id, input) in effects::results(survey).filter(|_| build.acts) {
            gates.push((id, gate(survey.path(id), Some(input), true)));
        }
        for (user, gate) in gates {
            let index = *known.entry(gate).or_insert_with_key(|gate| {
                plan.gates.push(gate.clone());
                plan.gates.len() - 1
            });
            plan.added.entry(user).or_default().gates.insert(index);
        }
        for id in rebuilds.forced {
            plan.added.entry(id).or_default().is_forced = true;
        }
        plan.added
            .retain(|id, _| order::can_be_named(&survey.targets[*id].name));
        for id in rebuilds.may_keep_date.into_iter().filter(|_| build.acts) {
            let restat = restats::of(id, &plan, survey, sources, state);
            plan.restats.extend(restat.map(|restat| (id, restat)));
        }
        plan.facts = plan.facts_for_steps(survey, sources);
        if sources.movers.is_empty() {
            for path in sources
                .all
                .iter()
                .flat_map(|source| source.usage.written_paths())
            {
                plan.facts.insert(Fact::IsWrittenAt(&path));
            }
        }
        Ok(plan)
    }

    fn facts_for_steps(&self, survey: &Survey, sources: &Sources) -> Facts {
        let mut facts = Facts::default();
        for (id, recipe) in survey.recipes() {
            if survey.may_hide_make(id) {
                facts.insert(Fact::MayHideMake(&survey.targets[id].name));
            }
            for line in &recipe.lines_without_errexit {
                facts.insert(Fact::GoesOnAfterFailure(&survey.targets[id].name, *line));
            }
        }
        for source in &sources.all {
            let target = &survey.targets[source.target].name;
            source
                .usage
                .writes
                .iter()
                .for_each(|file| facts.insert(Fact::IsWritten(file)));
            source
                .usage
                .reads
                .keys()
                .for_each(|file| facts.insert(Fact::IsOrdered(target, file)));
        }
        for id in &sources.unknown {
            let awaited = self.gates_of(*id).filter_map(|gate| gate.after);
            for file in awaited
                .flat_map(|writer| sources.of(writer))
                .flat_map(|source| &source.usage.writes)
            {
                facts.insert(Fact::IsOrdered(&survey.targets[*id].name, file));
            }
        }
        facts
    }

    pub fn gates_of(&self, id: TargetId) -> impl Iterator<Item = &Gate> {
        let added = self.added.get(&id).into_iter();
        added
            .flat_map(|added| &added.gates)
            .map(|index| &self.gates[*index])
    }
}
