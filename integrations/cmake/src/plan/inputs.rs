//! What a stage's plan was made from. While that stays as it is, planning has nothing to do.

use super::{Plan, Planned};
use crate::{
    configuration::PROTOCOL,
    description::Description,
    flag_word::{Expander, FlagWord},
    ninja::ALWAYS,
    tree::StageFiles,
};
use fortmod_compile::Expected;
use fortmod_graph::file_digests::FileDigests;
use fortmod_scanner::{
    Digest, Result, depfile,
    files::{self, Stamp},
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
    /// The files that were read, the folders that hold them, and then what planning has written.
    #[serde(with = "paths::stored_list")]
    paths: Vec<PathBuf>,
    /// Of their stamps and of what the substitutions gave. None if that proves nothing.
    digest: Option<Digest>,
    substitutions: Vec<Substitution>,
    /// Under Make, whose rules cannot name module files.
    writers: Vec<Writer>,
    #[serde(skip)]
    stamps: Vec<Option<Stamp>>,
    #[serde(skip)]
    expansions: Option<Digest>,
    /// How many of `paths` were read.
    #[serde(skip)]
    read: usize,
    #[serde(skip)]
    pub dated_ahead: HashSet<PathBuf>,
    #[serde(skip)]
    pub is_settled: bool,
    #[serde(skip)]
    is_complete: bool,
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
        let stamps = Vec::from_iter(last.paths.iter().map(|path| Stamp::of(path)));
        if last.digest != Some(Digest::of_value(&(stamps, last.expand(expander)))) {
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
        stage: usize,
        sources: &[&Planned],
        digests: &FileDigests,
        expander: &mut Expander,
    ) -> Result<Self> {
        let (description, mut own) = (plan.description, Self::default());
        let (mut read, mut flag_sets) = (BTreeSet::<&OsStr>::new(), HashSet::new());
        for planned in sources {
            read.extend(planned.files.iter().map(|file| file.as_os_str()));
            // Nothing else has such a writer planned first.
            let writers = planned
                .node
                .reads
                .iter()
                .map(|read| plan.writer(read.writer));
            read.extend(
                writers
                    .filter(|it| !plan.is_in_order(it, planned))
                    .map(|it| it.source.path.as_os_str()),
            );
            if flag_sets.insert(planned.source.flags) {
                read.extend(planned.programs.iter().map(|file| file.as_os_str()));
                own.add_substitutions(description, planned);
            }
        }
        // A file that is replaced by an older one shows only in the date of its folder.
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
        let folders = BTreeSet::from_iter(
            read.iter()
                .filter_map(|file| Some(Path::new(file).parent()?.as_os_str())),
        );
        let is_quiet = |folder: &&OsStr| {
            let real = paths::real(folder.as_ref());
            !real.starts_with(&plan.tree.top) && !busy.contains(real.as_os_str())
        };
        own.is_settled = true;
        for path in read
            .iter()
            .copied()
            .chain(folders.into_iter().filter(is_quiet))
            .map(Path::new)
        {
            let stamp = Stamp::of(path);
            own.is_settled &= stamp.is_none_or(|stamp| stamp.changed < digests.started);
            if stamp.is_some_and(|stamp| stamp.modified > digests.started.max(stamp.changed)) {
                own.dated_ahead.insert(path.into());
            }
            own.paths.push(path.into());
            own.stamps.push(stamp);
        }
        own.read = own.paths.len();
        own.is_complete = sources.iter().all(|planned| planned.node.is_complete);
        own.expansions = own.expand(expander);
        // Ninja may have put such a date into its log, and would overlook every edit until then.
        own.dated_ahead.extend(
            sources
                .iter()
                .map(|it| &it.source.path)
                .filter(|path| digests.was_dated_ahead(path))
                .cloned(),
        );
        if !description.is_for_ninja {
            own.add_writers(sources);
        }
        tracing::trace!("stage {stage} has {} inputs", own.read);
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
                .flat_map(|it| [it.file.clone(), planned.kept(&it.file)]);
            self.writers.push(Writer {
                output: planned.writing_step(),
                module_files: files.collect(),
            });
        }
    }

    /// `clean` removes these, and planning then has to write them again.
    pub fn add_outputs(&mut self, outputs: Vec<PathBuf>, sources: &[&Planned]) {
        let plans = sources
            .iter()
            .map(|planned| Expected::path(&planned.source.object));
        for path in outputs.into_iter().chain(plans) {
            self.stamps.push(Stamp::of(&path));
            self.paths.push(path);
        }
    }

    /// Also writes the depfile by which Ninja and `fortmod watch` know when to plan.
    pub fn save(mut self, plan: &Plan, stage: usize) -> Result<()> {
        let (files, tree) = (plan.folder.stage(stage), plan.tree);
        // The build's own steps come in through the manifest. Here they could close a cycle.
        let is_listed = |path: &&Path| {
            !self.dated_ahead.contains(*path) && !plan.description.generated.contains(*path)
        };
        let existing = self.paths[..self.read]
            .iter()
            .zip(&self.stamps)
            .filter(|(_, stamp)| stamp.is_some());
        let always =
            (!self.is_settled || !self.dated_ahead.is_empty()).then_some(Path::new(ALWAYS));
        let listed = existing
            .map(|(path, _)| &**path)
            .filter(is_listed)
            .chain(always);
        files::write_if_changed(
            &files.depfile(),
            &depfile::write(tree.relative(&files.0), listed),
        )?;

        self.paths.push(Description::path(plan.folder));
        self.stamps.push(Stamp::of(&Description::path(plan.folder)));
        let is_proof = self.is_complete && self.is_settled && self.dated_ahead.is_empty();
        self.digest = is_proof.then(|| Digest::of_value(&(&self.stamps, self.expansions)));
        files::save_state_if_changed(&files.inputs(), PROTOCOL, &self)
    }
}
