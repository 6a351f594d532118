//! What the sub-makes that a dry run cannot follow have read, as when a script starts them.
//!
//! Each reports that to the Make above it. When any of it changes, the recipe that led there is due.

use crate::{
    plan::sources::Sources,
    session::{Journal, Session},
    state::State,
    survey::{Survey, TargetId},
    text::pattern,
};
use fortmod_graph::file_digests::FileDigests;
use fortmod_scanner::{
    Digest, Result,
    files::{self, modified},
    modules::suffixes::is_module_file,
    paths,
};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::LazyLock,
};

const VERSION: u32 = 1;
/// Make's own rules read these, and the variables whose names end in `FLAGS`.
const IMPLICIT_VARIABLES: [&str; 5] = ["FC", "F77", "CC", "CXX", "LDLIBS"];

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// Of the Make above, as that spells it.
    #[serde(with = "paths::stored")]
    target: PathBuf,
    #[serde(with = "paths::stored_list")]
    makefiles: BTreeSet<PathBuf>,
    /// With the makefiles.
    #[serde(with = "paths::stored_list")]
    inputs: BTreeSet<PathBuf>,
}

impl Journal for Report {
    const FILE: &str = "hidden-makes";
}

/// All the Makes of one recipe, as of its last run.
#[derive(Serialize, Deserialize)]
pub struct HiddenMakes {
    report: Report,
    /// For each input. None for one that was written after the target.
    contents: Vec<Option<Digest>>,
    /// Of the recipe's variables that the makefiles may read.
    variables: Digest,
}

fn place(state: &State, survey: &Survey, id: TargetId) -> PathBuf {
    let name = Digest::of_value(&survey.targets[id].name);
    state.file(&survey.folder, format!("hidden-makes-{name:.16}.json"))
}

impl Report {
    /// For a Make that has ended, and that the recipe of `target` has started.
    pub fn new(target: &Path, survey: &Survey, sources: &Sources, state: &State) -> Self {
        let mut report = Self {
            target: target.into(),
            ..Self::default()
        };
        let mut made = HashSet::new();
        for make in survey.with_sub_makes() {
            report
                .makefiles
                .extend(make.makefiles_with_commands().cloned());
            report.inputs.extend(make.leaves());
            for (id, recipe) in make.recipes() {
                made.insert(make.path(id));
                report
                    .inputs
                    .extend(make.c_headers(id, recipe).iter().cloned());
                HiddenMakes::load(state, make, id)
                    .into_iter()
                    .for_each(|below| report.add(below.report));
            }
        }
        let read = sources.graph.nodes.iter().flat_map(|node| node.leaves());
        report
            .inputs
            .extend(read.map(PathBuf::from).chain(report.makefiles.clone()));
        report
            .inputs
            .retain(|path| !made.contains(path) && !is_module_file(path) && path.is_file());
        report
    }

    fn add(&mut self, other: Self) {
        self.makefiles.extend(other.makefiles);
        self.inputs.extend(other.inputs);
    }

    fn variables(&self, survey: &Survey) -> Digest {
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));
        let texts = Vec::from_iter(self.makefiles.iter().flat_map(|path| files::read(path)));
        let names = HashSet::<_>::from_iter(
            texts
                .iter()
                .flat_map(|text| NAME.find_iter(text))
                .map(|name| name.as_bytes()),
        );
        let is_read = |(name, _): &(&String, _)| {
            names.contains(name.as_bytes())
                || name.ends_with("FLAGS")
                || IMPLICIT_VARIABLES.contains(&name.as_str())
        };
        Digest::of_value(&Vec::from_iter(survey.variables.iter().filter(is_read)))
    }
}

impl HiddenMakes {
    pub fn load(state: &State, survey: &Survey, id: TargetId) -> Option<Self> {
        survey
            .may_hide_make(id)
            .then(|| files::load_state(&place(state, survey, id), VERSION))?
    }

    /// Stores the reports that a Make has got since `started`. After a failure, a target that has not been
    /// written may still lack what its Makes have built.
    pub fn learn(
        session: &Session,
        survey: &Survey,
        digests: &FileDigests,
        started: Option<i64>,
        has_succeeded: bool,
    ) -> Result<()> {
        let mut reports = BTreeMap::<_, Report>::new();
        for report in session.take_journal::<Report>()? {
            reports
                .entry(report.target.clone())
                .or_default()
                .add(report);
        }
        for (id, _) in survey.recipes() {
            if let Some(report) = reports.remove(&survey.targets[id].name)
                && let date = modified(&survey.path(id))
                && (has_succeeded || date >= started)
            {
                // An input that was saved during this build may have been read before that.
                let is_late = |path: &Path| modified(path) > date.max(started);
                let contents = report
                    .inputs
                    .iter()
                    .map(|path| digests.of(path).filter(|_| !is_late(path)))
                    .collect();
                let learnt = Self {
                    contents,
                    variables: report.variables(survey),
                    report,
                };
                files::save_state(&place(&session.state, survey, id), VERSION, &learnt)?;
            }
        }
        Ok(())
    }

    /// What has been tidied away does not count.
    pub fn has_changed_input(&self, digests: &FileDigests) -> bool {
        let mut inputs = self.report.inputs.iter().zip(&self.contents);
        inputs.any(|(path, old)| digests.of(path).is_some_and(|new| Some(new) != *old))
    }

    pub fn has_other_variables(&self, survey: &Survey) -> bool {
        self.report.makefiles.iter().any(|path| path.exists())
            && self.report.variables(survey) != self.variables
    }
}
