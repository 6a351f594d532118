//! The prerequisites that a Makefile lacks.

mod order;
mod rebuilds;
pub mod sources;
mod templates;
mod writers;

use crate::{
    history::History,
    session::{Fact, Facts},
    stamps,
    state::State,
    survey::{Survey, TargetId},
};
use fortmod_scanner::{Diagnostic, Result};
use order::{Edge, Order, Reason};
use rebuilds::Rebuilds;
use sources::{Certainty, Source, Sources};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};
use writers::Writers;

/// A file whose date Make is to look at once the targets in `after` are up to date.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gate {
    pub file: PathBuf,
    pub after: Option<TargetId>,
}

/// What is added to one target.
#[derive(Debug, Default)]
pub struct Added {
    /// Indexes `Plan::gates`.
    pub gates: BTreeSet<usize>,
    pub is_forced: bool,
}

/// A target's need for a file that the Makefile may not know of.
pub struct Need<'a> {
    pub user: &'a Source,
    /// The include, or the host's module file where it is written or found.
    pub file: PathBuf,
    /// The source that writes it, if it is a module of this build.
    pub writer: Option<&'a Source>,
}

#[derive(Default)]
pub struct Plan {
    pub gates: Vec<Gate>,
    pub added: BTreeMap<TargetId, Added>,
    /// Targets that may now be reached first from another target than in the Makefile alone. They
    /// would inherit that one's target-specific variables.
    pub moved_forward: BTreeSet<TargetId>,
    pub(crate) facts: Facts,
    pub warnings: Vec<Diagnostic>,
}

/// Every module and include that `sources` read, where it can be found or is going to be.
pub fn needs<'a>(survey: &Survey, sources: &'a Sources) -> Vec<Need<'a>> {
    let (writers, mut needs) = (Writers::new(survey, &sources.all), Vec::new());
    for user in &sources.all {
        for file in user.usage.reads.keys() {
            let (writer, found) = (writers.for_user(user, file), user.usage.find(file));
            let written = writer.map(|writer| writer.usage.module_folder.join(file));
            // A recipe may have moved or copied the module since it was written.
            let elsewhere = found.filter(|found| Some(found) != written.as_ref());
            needs.extend(written.map(|file| Need { user, file, writer }));
            needs.extend(elsewhere.map(|file| Need {
                user,
                file,
                writer: None,
            }));
        }
        needs.extend(user.usage.includes.iter().map(|file| Need {
            user,
            file: file.clone(),
            writer: None,
        }));
    }
    needs
}

/// Whether a needed source uses a module that no target writes, and that is no installed library's.
pub(crate) fn lacks_writer(survey: &Survey, sources: &Sources) -> bool {
    let writers = Writers::new(survey, &sources.all);
    sources
        .all
        .iter()
        .filter(|user| !user.is_in_sub_make)
        .any(|user| {
            let is_here = |found: PathBuf| {
                found.starts_with(&survey.folder) || found.starts_with(&user.usage.module_folder)
            };
            user.usage.reads.iter().any(|(file, read)| {
                !read.is_intrinsic
                    && writers.for_user(user, file).is_none()
                    && user.usage.find(file).is_none_or(is_here)
            })
        })
}

struct Planner<'a> {
    survey: &'a Survey,
    state: &'a State,
    writers: Writers<'a>,
    /// The targets that have a recipe, by their absolute paths.
    made: HashMap<PathBuf, TargetId>,
    /// The stamps that have been brought up to date.
    refreshed: HashSet<PathBuf>,
    edges: Vec<Edge>,
}

impl Plan {
    /// The targets that write a module file in `missing` are compiled again.
    pub(crate) fn new(
        survey: &Survey,
        sources: &Sources,
        history: &History,
        state: &State,
        missing: &BTreeSet<String>,
    ) -> Result<Self> {
        let mut planner = Planner {
            survey,
            state,
            writers: Writers::new(survey, &sources.all),
            made: survey
                .recipes()
                .map(|(id, _)| (survey.path(id), id))
                .collect(),
            refreshed: HashSet::new(),
            edges: Vec::new(),
        };
        let needs = needs(survey, sources);
        needs.iter().try_for_each(|need| planner.add_need(need))?;
        planner.add_missing_includes(sources);
        planner.add_unknown_sources(sources);
        planner.add_contested_modules(&needs);
        let mut rebuilds = Rebuilds {
            survey,
            sources,
            history,
            forced: BTreeSet::new(),
        };
        rebuilds.add_missing_files(state, missing);
        rebuilds.add_changed_files(&needs);
        for (user, writer) in rebuilds.add_withdrawn_modules(&needs) {
            planner.wait(user, writer);
        }
        rebuilds.add_contested_modules(&planner.writers);

        let mut plan = Self::default();
        let mut order = Order::new(survey);
        let mut edges = order.accept(planner.edges, &mut plan.warnings);
        let chained = order.chain(&sources.exclusive_groups(survey));
        edges.extend(chained);
        plan.moved_forward = order.moved_forward();
        // Its date never changes, so it only orders.
        let constant = stamps::constant(state)?;
        let mut known = HashMap::new();
        for edge in edges {
            let gate = Gate {
                file: edge.file.unwrap_or_else(|| constant.clone()),
                after: edge.after,
            };
            let index = *known.entry(gate).or_insert_with_key(|gate| {
                plan.gates.push(gate.clone());
                plan.gates.len() - 1
            });
            plan.added.entry(edge.user).or_default().gates.insert(index);
        }
        for id in rebuilds.forced {
            plan.added.entry(id).or_default().is_forced = true;
        }
        plan.added
            .retain(|id, _| order::can_be_named(&survey.targets[*id].name));
        plan.facts = plan.facts_for_steps(survey, sources);
        Ok(plan)
    }

    fn facts_for_steps(&self, survey: &Survey, sources: &Sources) -> Facts {
        let mut facts = Facts::default();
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

impl Planner<'_> {
    fn wait(&mut self, user: TargetId, after: TargetId) {
        self.edges.push(Edge {
            user,
            after: Some(after),
            file: None,
            reason: Reason::Precaution,
        });
    }

    fn add_need(&mut self, need: &Need) -> Result<()> {
        let Need { user, file, writer } = need;
        let after = writer
            .map(|writer| writer.target)
            .or(self.made.get(file).copied());
        let only_orders = user.is_in_sub_make || self.survey.targets[user.target].is_phony;
        if after == Some(user.target) || (after.is_none() && only_orders) {
            return Ok(());
        }
        let is_module = !user.usage.includes.contains(file);
        let watched = match writer {
            _ if !is_module => file.clone(),
            // Its contents go back and forth between the sources that write it.
            Some(writer)
                if self.writers.rivals(writer, file).next().is_some()
                    && !self.survey.targets[writer.target].is_phony =>
            {
                self.survey.path(writer.target)
            }
            _ => {
                let usage = &writer.unwrap_or(user).usage;
                let stamp = stamps::path(self.state, usage, file);
                if self.refreshed.insert(stamp.clone()) {
                    stamps::refresh(self.state, usage, file)?;
                }
                stamp
            }
        };
        let rebuilds = !is_module || user.certainty != Certainty::Doubted;
        let is_sure =
            |source: &Source| source.certainty == Certainty::Scanned && !source.is_in_sub_make;
        self.edges.push(Edge {
            user: user.target,
            after,
            file: (rebuilds && !self.survey.targets[user.target].is_by_product).then_some(watched),
            reason: match is_sure(user) && writer.is_none_or(is_sure) {
                true => Reason::Reads(file.clone()),
                false => Reason::MayRead,
            },
        });
        if let Some(writer) =
            writer.filter(|writer| !user.usage.search_path.contains(&writer.usage.module_folder))
        {
            self.wait_for_movers(user, writer, file);
        }
        Ok(())
    }

    /// The module reaches its user only when some recipe has copied it.
    fn wait_for_movers(&mut self, user: &Source, writer: &Source, module: &Path) {
        let name = module.file_name().unwrap_or_default();
        let copies = user
            .usage
            .search_path
            .iter()
            .filter_map(|folder| self.made.get(&folder.join(name)));
        let mut movers = Vec::from_iter(copies.copied());
        if movers.is_empty() && !self.writers.movers.contains(&writer.target) {
            let mut later = self.writers.movers.range(writer.target..).copied();
            movers.extend(later.next());
            movers.extend(later.take_while(|mover| *mover < user.target));
        }
        movers
            .into_iter()
            .for_each(|mover| self.wait(user.target, mover));
    }

    /// An include that is not there yet may be a target.
    fn add_missing_includes(&mut self, sources: &Sources) {
        for user in &sources.all {
            for name in &user.usage.missing_includes {
                let name = Path::new(name).file_name();
                let makers = Vec::from_iter(
                    self.made
                        .iter()
                        .filter(|(path, _)| path.file_name() == name),
                );
                self.edges.extend(makers.into_iter().map(|(path, id)| Edge {
                    user: user.target,
                    after: Some(*id),
                    file: Some(path.clone()),
                    reason: Reason::MayRead,
                }));
            }
        }
    }

    /// A source that is still to be generated may provide any module that is missing, and one of
    /// which nothing is known may use any module.
    fn add_unknown_sources(&mut self, sources: &Sources) {
        let is_unwritten = |user: &Source| {
            let mut reads = user.usage.reads.iter();
            reads.any(|(file, read)| {
                !read.is_intrinsic
                    && self.writers.for_user(user, file).is_none()
                    && user.usage.find(file).is_none()
            })
        };
        let doubtful = sources
            .all
            .iter()
            .filter(|source| source.certainty != Certainty::Scanned);
        let doubtful = BTreeSet::from_iter(
            doubtful
                .map(|source| source.target)
                .chain(sources.unknown.iter().copied()),
        );
        if doubtful.is_empty() {
            return;
        }
        let needed = |id: &&TargetId| !self.survey.targets[**id].is_spare;
        let users = BTreeSet::from_iter(
            sources
                .all
                .iter()
                .filter(|user| is_unwritten(user))
                .map(|user| user.target),
        );
        let providers = sources
            .all
            .iter()
            .filter(|source| !source.usage.writes.is_empty());
        let providers = BTreeSet::from_iter(providers.map(|source| source.target));
        for (waiting, awaited, reason) in [
            (&users, &doubtful, Reason::MayRead),
            (&sources.unknown, &providers, Reason::Precaution),
        ] {
            let awaited = Vec::from_iter(awaited.iter().filter(needed));

            for user in waiting {
                self.edges.extend(awaited.iter().map(|after| Edge {
                    user: *user,
                    after: Some(**after),
                    file: None,
                    reason: reason.clone(),
                }));
            }
        }
    }

    /// Where two sources write one module file, the second waits until the first has been used.
    fn add_contested_modules(&mut self, needs: &[Need]) {
        for need in needs {
            let Some(writer) = need.writer else { continue };
            let rivals = self.writers.rivals(writer, &need.file);
            for rival in Vec::from_iter(
                rivals
                    .map(|rival| rival.target)
                    .filter(|rival| *rival > writer.target),
            ) {
                if !self.survey.targets[rival].is_spare {
                    self.wait(rival, need.user.target);
                }
            }
        }
    }
}
