//! What a stage's plan was made from. While that stays as it is, planning has nothing to do.

use crate::{
    configuration::PROTOCOL,
    description::Description,
    flag_word::{Expander, FlagWord},
    planned::{Plan, Planned},
    tree::{ALWAYS, StageFiles},
};
use fortmod_compile::Expected;
use fortmod_graph::file_digests::FileDigests;
use fortmod_scanner::{
    Digest, Result, depfile,
    files::{self, Snapshot, Stamp},
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
};

#[derive(Default, Serialize, Deserialize)]
pub struct StageInputs {
    pub snapshot: Snapshot,
    substitutions: Vec<Substitution>,
    /// Of what those gave.
    expansions: Option<Digest>,
    /// Under Make, whose rules cannot name module files.
    writers: Vec<Writer>,
    /// Also the sources that had such a date at the last planning, which Ninja may have logged.
    #[serde(skip)]
    pub dated_ahead: HashSet<PathBuf>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Substitution {
    word: FlagWord,
    #[serde(with = "paths::stored")]
    folder: PathBuf,
    #[serde(with = "paths::stored")]
    target: PathBuf,
}

/// A step that has to run again if one of its module files has gone.
#[derive(Serialize, Deserialize)]
struct Writer {
    #[serde(with = "paths::stored")]
    output: PathBuf,
    #[serde(with = "paths::stored_list")]
    module_files: Vec<PathBuf>,
}

impl StageInputs {
    pub fn hold(stage: &StageFiles, expander: &mut Expander) -> Result<bool> {
        let Some(last) = files::load_state::<Self>(&stage.inputs(), PROTOCOL) else {
            return Ok(false);
        };
        if !last.snapshot.holds() || last.expansions != last.expand(expander) {
            return Ok(false);
        }
        last.repair().map(|()| true)
    }

    fn expand(&self, expander: &mut Expander) -> Option<Digest> {
        let words = self
            .substitutions
            .iter()
            .map(|it| expander.expand(&it.word, &it.folder, &it.target).ok());
        Some(Digest::of_value(&words.collect::<Option<Vec<_>>>()?))
    }

    fn repair(&self) -> Result<()> {
        for Writer {
            output,
            module_files,
        } in &self.writers
        {
            if output.exists() && !module_files.iter().all(|file| file.exists()) {
                files::remove(output)?;
            }
        }
        Ok(())
    }

    pub fn new(
        plan: &Plan,
        sources: &[&Planned],
        digests: &FileDigests,
        expander: &mut Expander,
    ) -> Result<Self> {
        let (description, mut own) = (plan.description, Self::default());
        let (mut read, mut flag_sets) = (BTreeSet::<&OsStr>::new(), HashSet::new());
        for planned in sources {
            read.insert(planned.source.path.as_os_str());
            read.extend(planned.node.leaves().skip(1).map(Path::as_os_str));
            // Nothing else has such a writer planned first.
            let writers = planned.node.built_reads().map(|(_, id)| plan.writer(id));
            read.extend(
                writers
                    .filter(|it| !plan.is_in_order(it, planned))
                    .map(|it| it.source.path.as_os_str()),
            );
            if flag_sets.insert(planned.source.flags) {
                let programs = planned
                    .unit
                    .iter()
                    .flat_map(|id| &plan.build.graph.units[*id].context.toolchain.programs);
                read.extend(programs.map(|file| file.as_os_str()));
                own.add_substitutions(description, planned);
            }
        }
        // A new file beside an input, or on a search path, may take the place of an include or a module.
        let written = plan
            .sources
            .iter()
            .flat_map(|planned| planned.plan.expected.libraries.first());
        let generated = description
            .generated
            .iter()
            .filter_map(|file| file.parent());
        let busy = HashSet::<_>::from_iter(
            written
                .map(|it| &*it.published)
                .chain(generated)
                .map(Path::as_os_str),
        );
        let units = sources.iter().filter_map(|planned| planned.unit);
        let searched = plan.scan_inputs.searched(&plan.build.graph, units)?;
        let beside = read.iter().filter_map(|file| Path::new(file).parent());
        let folders = beside.chain(searched.iter().map(PathBuf::as_path));
        let folders = BTreeSet::from_iter(folders.map(Path::as_os_str));
        let is_quiet = |folder: &&OsStr| {
            let real = paths::real(folder.as_ref());
            !real.starts_with(&plan.tree.top) && !busy.contains(real.as_os_str())
        };
        let all = read
            .iter()
            .copied()
            .chain(folders.into_iter().filter(is_quiet));
        own.snapshot = Snapshot::new(all.map(PathBuf::from).collect(), digests.started);
        own.expansions = own.expand(expander);
        let sources_ahead =
            (sources.iter().map(|it| &*it.source.path)).filter(|it| digests.was_dated_ahead(it));
        own.dated_ahead = own
            .snapshot
            .dated_ahead()
            .chain(sources_ahead)
            .map(PathBuf::from)
            .collect();
        if !description.is_for_ninja {
            own.add_writers(sources);
        }

        own.repair().map(|()| own)
    }

    fn add_substitutions(&mut self, description: &Description, planned: &Planned) {
        let set = &description.flag_sets[planned.source.flags];
        for word in set.words.iter().filter(|word| word.literal().is_none()) {
            let substitution = Substitution {
                word: word.clone(),
                folder: set.folder.clone(),
                target: description.targets[planned.target].folder.clone(),
            };
            if !self.substitutions.contains(&substitution) {
                self.substitutions.push(substitution);
            }
        }
    }

    fn add_writers(&mut self, sources: &[&Planned]) {
        for planned in sources
            .iter()
            .filter(|planned| !planned.node.writes.is_empty())
        {
            let files = planned
                .node
                .writes
                .iter()
                .flat_map(|it| [it.clone(), planned.kept(it)]);
            self.writers.push(Writer {
                output: planned.writing_step(),
                module_files: files.collect(),
            });
        }
    }

    /// The inputs whose dates the build tool is to watch. The build's own steps come in through the
    /// manifest, and here they could close a cycle.
    pub fn dated<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = (&'a Path, Stamp)> {
        self.snapshot.dated_inputs().filter(|(path, _)| {
            !self.dated_ahead.contains(*path) && !plan.description.generated.contains(*path)
        })
    }

    /// Also writes the depfile by which Ninja and `fortmod watch` know when to plan. `written` are the
    /// files of the stage's rules.
    pub fn save(
        mut self,
        plan: &Plan,
        stage: usize,
        sources: &[&Planned],
        mut written: Vec<PathBuf>,
    ) -> Result<()> {
        let files = plan.folder.stage(stage);
        let is_due = !self.snapshot.is_settled() || !self.dated_ahead.is_empty();
        let listed =
            (self.dated(plan).map(|(path, _)| path)).chain(is_due.then_some(ALWAYS.as_ref()));
        files::write_if_changed(
            &files.depfile(),
            &depfile::write(plan.tree.relative(&files.0), listed),
        )?;
        if !is_due && sources.iter().all(|planned| planned.node.is_complete) {
            written.extend(sources.iter().map(|it| Expected::path(&it.source.object)));
            written.push(Description::path(plan.folder));
            self.snapshot.complete(written);
        }
        files::save_state_if_changed(&files.inputs(), PROTOCOL, &self).map(drop)
    }
}
