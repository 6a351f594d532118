//! Turns what sources need into edges between Make's targets.

use super::{
    links,
    order::{Edge, Reason},
    sources::{Certainty, Need, Source, Sources},
};
use crate::{
    history::History,
    stamps,
    state::State,
    survey::{Survey, TargetId},
};
use fortmod_scanner::{Result, Target, files::modified};
use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    ffi::OsStr,
    path::{Path, PathBuf},
};

pub struct Planner<'a> {
    survey: &'a Survey,
    history: &'a History,
    state: &'a State,
    /// The targets whose recipes may start a Make that writes modules of which nothing is known.
    opaque: BTreeSet<TargetId>,
    sources: &'a Sources,
    /// The targets that have a recipe, by their absolute paths.
    made: HashMap<PathBuf, TargetId>,
    /// The stamps that have been brought up to date, by their module files and devices.
    refreshed: HashMap<(&'a OsStr, &'a [Target]), PathBuf>,
    /// What is watched for each include that no target makes.
    watched_includes: HashMap<PathBuf, PathBuf>,
    pub includes: Vec<PathBuf>,
    pub edges: Vec<Edge>,
}

impl<'a> Planner<'a> {
    pub fn new(
        survey: &'a Survey,
        sources: &'a Sources,
        history: &'a History,
        state: &'a State,
    ) -> Result<Self> {
        let opaque = survey.recipes().filter(|(id, recipe)| {
            let target = &survey.targets[*id];
            !target.is_spare
                && (recipe.hides_a_sub_make() || (recipe.runs_script && target.is_phony))
        });
        let mut planner = Self {
            survey,
            history,
            opaque: opaque.map(|(id, _)| id).collect(),
            state,
            sources,
            made: survey
                .recipes()
                .map(|(id, _)| (survey.path(id), id))
                .collect(),
            refreshed: HashMap::new(),
            watched_includes: HashMap::new(),
            includes: Vec::new(),
            edges: Vec::new(),
        };
        sources
            .needs()
            .try_for_each(|need| planner.add_need(need))?;
        planner.add_links();
        planner.add_c_headers()?;
        planner.add_missing_includes(sources);
        planner.add_unknown_sources(sources);
        planner.keep_order_of_unknown_sub_makes(sources);
        planner.separate_writers();
        Ok(planner)
    }

    fn wait(&mut self, user: TargetId, after: TargetId) {
        self.edges.push(Edge {
            user,
            after: Some(after),
            file: None,
            reason: Reason::Precaution,
        });
    }

    fn add_need(&mut self, Need { user, file, writer }: Need<'a>) -> Result<()> {
        let after = writer
            .map(|writer| writer.target)
            .or(self.made.get(file).copied());
        let only_orders = self.survey.targets[user.target].is_phony;
        if after == Some(user.target) || (after.is_none() && only_orders) {
            return Ok(());
        }
        let is_module = !user.usage.includes.contains(file);
        let watched = match writer {
            _ if !is_module && after.is_some() => file.into(),
            _ if !is_module => self.watch_include(file)?,
            Some(writer) if self.has_no_stamp(writer, file) => self.survey.path(writer.target),
            _ => {
                let usage = &writer.unwrap_or(user).usage;
                match self.refreshed.entry((file.as_os_str(), &usage.devices)) {
                    Entry::Occupied(known) => known.get().clone(),
                    Entry::Vacant(new) => new
                        .insert(stamps::refresh(self.state, usage, file)?)
                        .clone(),
                }
            }
        };
        let rebuilds = !is_module || user.certainty != Certainty::Doubted;
        let is_sure =
            |source: &Source| source.certainty == Certainty::Scanned && !source.is_in_sub_make;
        let watched =
            (rebuilds && !self.survey.targets[user.target].is_by_product).then_some(watched);
        if is_module && after.is_none() {
            let earlier = self.opaque.range(..user.target);
            self.edges.extend(earlier.map(|id| Edge {
                user: user.target,
                after: Some(*id),
                file: watched.clone(),
                reason: Reason::Precaution,
            }));
        }
        self.edges.push(Edge {
            user: user.target,
            after,
            file: watched,
            reason: match is_sure(user) && writer.is_none_or(is_sure) {
                true => Reason::Reads(file.into()),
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

    /// The include itself, so that Make sees a recipe rewrite it, unless its date misleads.
    fn watch_include(&mut self, file: &Path) -> Result<PathBuf> {
        if let Some(watched) = self.watched_includes.get(file) {
            return Ok(watched.clone());
        }
        let mut watched = stamps::refresh_include(self.state, file)?;
        if modified(&watched) == modified(file) {
            watched = file.into();
        } else {
            self.includes.push(file.into());
        }
        self.watched_includes.insert(file.into(), watched.clone());
        Ok(watched)
    }

    fn add_c_headers(&mut self) -> Result<()> {
        for (user, make, id, recipe) in self.survey.all_recipes() {
            if self.survey.targets[user].is_phony {
                continue;
            }
            for header in make.c_headers(id, recipe) {
                let after = self.made.get(header).copied();
                let file = if after.is_some() {
                    header.clone()
                } else {
                    self.watch_include(header)?
                };
                self.edges.push(Edge {
                    user,
                    after,
                    file: Some(file),
                    reason: Reason::MayRead,
                });
            }
        }
        Ok(())
    }

    fn add_links(&mut self) {
        for need in links::needs(self.survey) {
            let file = need.rebuilds.then_some(need.file);
            let mut makers = Vec::from_iter(need.makers.iter().copied().map(Some));
            if makers.is_empty() {
                makers.push(None);
            }
            for after in makers {
                let (user, file) = (need.user, file.clone());
                self.edges.push(Edge {
                    user,
                    after,
                    file,
                    reason: Reason::MayRead,
                });
                if let Some((listed, maker)) = need.listed_as.zip(after) {
                    self.wait(listed, maker);
                }
            }
        }
    }

    /// Whether only the date of its object shows that `module` may have changed. That is so if its
    /// contents go back and forth between two sources, or if the compile step has not seen its writer.
    fn has_no_stamp(&self, writer: &Source, module: &Path) -> bool {
        let target = &self.survey.targets[writer.target];
        let is_unseen =
            self.survey.hides_its_compile(writer.target) && self.history.of(&target.name).is_none();
        !target.is_phony
            && (is_unseen || self.sources.other_writers(writer, module).next().is_some())
    }

    /// A Make that the dry run could not follow may read any module, and write any that no known
    /// source does. So it keeps the place that it has in a serial build.
    fn keep_order_of_unknown_sub_makes(&mut self, sources: &Sources) {
        if self.opaque.is_empty() {
            return;
        }
        let (mut writers, mut users) = (self.opaque.clone(), BTreeSet::new());
        for source in &sources.all {
            writers.extend((!source.usage.writes.is_empty()).then_some(source.target));
            users.extend(sources.unwritten(source).next().map(|_| source.target));
        }
        for user in users {
            let earlier = Vec::from_iter(self.opaque.range(..user).copied());
            earlier.into_iter().for_each(|id| self.wait(user, id));
        }
        for (user, recipe) in self.survey.recipes() {
            if self.opaque.contains(&user) && recipe.hides_a_sub_make() {
                writers.range(..user).for_each(|id| self.wait(user, *id));
            }
        }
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
        if movers.is_empty() && !self.sources.movers.contains(&writer.target) {
            let mut later = self.sources.movers.range(writer.target..).copied();
            movers.extend(later.next());
            movers.extend(later.take_while(|mover| *mover < user.target));
            // In a serial build, the module is there by the time that they run.
            for mover in &movers {
                self.wait(*mover, writer.target);
            }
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
        let is_unwritten = |user: &Source| sources.unwritten(user).any(|found| found.is_none());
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
    fn separate_writers(&mut self) {
        let sources = self.sources;
        for Need { user, file, writer } in sources.needs() {
            let Some(writer) = writer else { continue };
            for later in sources
                .other_writers(writer, file)
                .map(|other| other.target)
            {
                if later > writer.target && !self.survey.targets[later].is_spare {
                    self.wait(later, user.target);
                }
            }
        }
    }
}
