//! A CMake build as its generated rules describe it, whichever the generator.

use crate::{
    Tree,
    configuration::{ModulesFirst, PROTOCOL},
    directory::Settings,
    flag_word::{Expander, FlagWord},
    tree::PlanFolder,
};
use fortmod_graph::{Compile, Flags, Library};
use fortmod_probe::Invocation;
use fortmod_scanner::{Diagnostic, Options, Result, files, paths};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    path::PathBuf,
    sync::Arc,
};

const FILE: &str = "description";

#[derive(Default, Serialize, Deserialize)]
pub struct Description {
    pub is_for_ninja: bool,
    pub targets: Vec<Target>,
    pub flag_sets: Vec<FlagSet>,
    /// The targets of one stage wait for the same steps, and so are planned together. For each, the
    /// stages that are planned before it starts.
    pub stages: Vec<BTreeSet<usize>>,
    /// What the build tool's other steps are declared to write.
    #[serde(with = "paths::stored_list")]
    pub generated: BTreeSet<PathBuf>,
    /// Whether CMake's own scanner serves some targets, and has to be told of the others' modules.
    pub has_stock_targets: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    /// `CMakeFiles/NAME.dir`, or under Ninja Multi-Config a folder in it.
    #[serde(with = "paths::stored")]
    pub folder: PathBuf,
    /// Under Make: how the rules spell that folder, with a final slash.
    #[serde(with = "paths::stored")]
    pub make_folder: PathBuf,
    /// The targets that it links, the one whose modules it prefers first.
    pub links: Vec<usize>,
    pub stage: usize,
    pub sources: Vec<Source>,
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    #[serde(with = "paths::stored")]
    pub path: PathBuf,
    #[serde(with = "paths::stored")]
    pub object: PathBuf,
    /// Under Make: how the rules spell the object.
    #[serde(with = "paths::stored")]
    pub make_name: PathBuf,
    /// Indexes `Description::flag_sets`.
    pub flags: usize,
}

#[derive(Serialize, Deserialize)]
pub struct FlagSet {
    /// From the compiler on.
    pub(crate) words: Vec<FlagWord>,
    #[serde(with = "paths::stored")]
    pub folder: PathBuf,
    pub options: Options,
    pub is_hooked: bool,
    pub preprocesses_all: bool,
    pub has_first_pass: bool,
}

impl FlagSet {
    /// `settings` is None for a compile that is left to stock CMake.
    pub(crate) fn new(
        words: Vec<FlagWord>,
        folder: PathBuf,
        settings: Option<Settings>,
        choice: ModulesFirst,
    ) -> Self {
        let is_wanted = match choice {
            ModulesFirst::Never => false,
            ModulesFirst::IfOptimised => is_optimised(words.iter().filter_map(FlagWord::literal)),
            ModulesFirst::Always => true,
        };
        Self {
            has_first_pass: is_wanted && settings.as_ref().is_some_and(|it| it.has_front_end_pass),
            is_hooked: settings.is_some(),
            options: settings.unwrap_or_default().options,
            preprocesses_all: false,
            words,
            folder,
        }
    }
}

/// Without optimisation the front end is most of a compile, and a first pass gains little.
pub fn is_optimised<'a>(flags: impl DoubleEndedIterator<Item = &'a OsStr>) -> bool {
    let is_level = |flag: &&str| flag.starts_with("-O") || *flag == "-fast";
    flags
        .filter_map(OsStr::to_str)
        .rfind(is_level)
        .is_some_and(|level| !["-O0", "-Og"].contains(&level))
}

/// A description in the terms of the graph.
pub struct Imported {
    pub libraries: Vec<Library>,
    pub compiles: Vec<Compile>,
    /// The target and the source of each of those.
    pub places: Vec<(usize, usize)>,
    /// The sources whose command cannot be read.
    pub unreadable: Vec<((usize, usize), Diagnostic)>,
}

impl Description {
    /// Gives the index of the target that has a folder, however that is spelled.
    pub(crate) fn target_numbers(&self) -> impl FnMut(PathBuf) -> Option<usize> + use<> {
        let folders = self.targets.iter().map(|target| target.folder.clone());
        let (numbers, mut resolved) = (
            HashMap::<_, _>::from_iter(folders.zip(0..)),
            paths::RealPaths::default(),
        );
        move |folder| numbers.get(&resolved.of(&folder)).copied()
    }

    pub fn load(folder: &PlanFolder) -> Option<Self> {
        files::load_state(&Self::path(folder), PROTOCOL)
    }

    pub(crate) fn path(folder: &PlanFolder) -> PathBuf {
        folder.file(FILE)
    }

    pub(crate) fn save(&self, folder: &PlanFolder) -> Result<()> {
        files::save_state(&Self::path(folder), PROTOCOL, self)
    }

    /// Runs each substitution in the flags once.
    pub fn import(&self, tree: &Tree) -> Imported {
        self.import_with(&mut Expander::new(tree))
    }

    pub fn libraries(&self) -> Vec<Library> {
        let library = |target: &Target| Library {
            name: target.name.clone(),
            kept_folder: target.folder.clone(),
            links: target.links.clone(),
        };
        self.targets.iter().map(library).collect()
    }

    pub(crate) fn import_with(&self, expander: &mut Expander) -> Imported {
        let mut imported = Imported {
            libraries: self.libraries(),
            compiles: Vec::new(),
            places: Vec::new(),
            unreadable: Vec::new(),
        };
        let mut known = vec![None; self.flag_sets.len()];
        for (index, target) in self.targets.iter().enumerate() {
            for (at, source) in target.sources.iter().enumerate() {
                let set = &self.flag_sets[source.flags];
                let read = known[source.flags].get_or_insert_with(|| {
                    let words = set
                        .words
                        .iter()
                        .map(|word| expander.expand(word, &set.folder, &target.folder));
                    let words = words.collect::<Result<Vec<_>>>()?.concat();
                    Ok(Arc::new(Flags {
                        invocation: Invocation::read(&words, &set.folder, set.options.family)?,
                        options: set.options.clone(),
                        preprocesses_all: set.preprocesses_all,
                    }))
                });
                match read.clone() {
                    Ok(flags) => {
                        imported.places.push((index, at));
                        imported.compiles.push(Compile {
                            source: source.path.clone(),
                            object: source.object.clone(),
                            flags,
                            library: Some(index),
                        });
                    }
                    Err(error) => imported.unreadable.push(((index, at), error)),
                }
            }
        }
        imported
    }
}

impl Target {
    /// `folder` is `CMakeFiles/NAME.dir`, or lies in it.
    pub(crate) fn in_folder(folder: PathBuf) -> Self {
        let own = folder
            .ancestors()
            .find(|folder| folder.extension() == Some("dir".as_ref()));
        Self {
            name: paths::text(
                own.and_then(|folder| folder.file_stem())
                    .unwrap_or_default(),
            ),
            folder,
            ..Self::default()
        }
    }
}
