//! What one Make process would do from clean: its targets, in the order of a serial build, and the
//! compiles in their recipes.

mod database;
pub(crate) mod dry_run;
pub(crate) mod inheritance;
mod listing;
mod memory;
mod recipes;

pub(crate) use memory::Memory;

use crate::recipe::is_compiler_output;
use fortmod_scanner::{paths, toolchain::family::is_fortran_source};
use serde::{Deserialize, Serialize};
use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

/// Indexes `Survey::targets`.
pub type TargetId = usize;

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    #[serde(with = "paths::stored")]
    pub folder: PathBuf,
    /// Those with a recipe come first, in the order in which `make -j1` would run them.
    pub targets: Vec<Target>,
    #[serde(with = "paths::stored_list")]
    pub makefiles: Vec<PathBuf>,
    /// The variables that some target or pattern sets for itself and its prerequisites.
    pub target_variables: Vec<String>,
    /// Whether the targets of the default goal have been added to those of the goals.
    pub has_default_goal: bool,
    /// What Make said, if the dry run failed.
    pub failure: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    /// As Make spells it.
    #[serde(with = "paths::stored")]
    pub name: PathBuf,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prerequisites: Vec<TargetId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub order_only: Vec<TargetId>,
    #[serde(skip_serializing_if = "is_false")]
    pub is_phony: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub is_double_colon: bool,
    /// Only the default goal leads to it, so it is built only if a needed target uses its modules.
    #[serde(skip_serializing_if = "is_false")]
    pub is_spare: bool,
    /// A module file with the same recipe as an object. Its date stays when its module does, so as a
    /// target it may never be up to date.
    #[serde(skip_serializing_if = "is_false")]
    pub is_by_product: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub compiles: Vec<CompilerCommand>,
    /// The value of `$*`.
    pub stem: String,
    /// The `-D`, `-U` and `-I` of its other commands, which may preprocess a source.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preprocessor_flags: Vec<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sub_makes: Vec<Survey>,
    #[serde(skip_serializing_if = "is_false")]
    pub moves_modules: bool,
    /// One of its lines is too long to be passed as a single argument.
    #[serde(skip_serializing_if = "is_false")]
    pub has_huge_line: bool,
    /// It runs something besides compilers and messages, which may write a source.
    #[serde(skip_serializing_if = "is_false")]
    pub has_other_commands: bool,
    /// It runs `rm *.mod`, which would take the modules of a compile that runs beside it.
    #[serde(skip_serializing_if = "is_false")]
    pub removes_any_module: bool,
    /// The values that the dry run was asked for.
    #[serde(skip)]
    pub values: Vec<(String, Vec<u8>)>,
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CompilerCommand {
    /// From the survey's folder.
    #[serde(with = "paths::stored")]
    pub folder: PathBuf,
    pub words: Vec<Text>,
}

/// A word that is stored as a string, or as bytes where it is not UTF-8.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Text(#[serde(with = "paths::stored")] PathBuf);

impl From<OsString> for Text {
    fn from(word: OsString) -> Self {
        Self(word.into())
    }
}

impl AsRef<OsStr> for Text {
    fn as_ref(&self) -> &OsStr {
        self.0.as_os_str()
    }
}

/// A makefile that a compiler rewrites with each object. It holds prerequisites and no commands.
pub fn is_depfile(path: &Path) -> bool {
    ["d", "Po", "Plo"]
        .iter()
        .any(|end| path.extension().is_some_and(|own| own == *end))
}

fn is_false(value: &bool) -> bool {
    !value
}

impl Survey {
    pub fn path(&self, id: TargetId) -> PathBuf {
        paths::absolute(&self.folder, &self.targets[id].name)
    }

    pub fn recipes(&self) -> impl Iterator<Item = (TargetId, &Recipe)> {
        let targets = self.targets.iter().enumerate();
        targets.filter_map(|(id, target)| Some((id, target.recipe.as_ref()?)))
    }

    /// This Make, and each that it starts, directly or not.
    pub fn with_sub_makes(&self) -> Vec<&Self> {
        let below = self.recipes().flat_map(|(_, recipe)| &recipe.sub_makes);
        [self]
            .into_iter()
            .chain(below.flat_map(Self::with_sub_makes))
            .collect()
    }

    /// The files that this Make reads and has no recipe for.
    pub fn leaves(&self) -> impl Iterator<Item = PathBuf> {
        let is_leaf =
            |id: &TargetId| self.targets[*id].recipe.is_none() && !self.targets[*id].is_phony;
        (0..self.targets.len())
            .filter(is_leaf)
            .map(|id| self.path(id))
    }

    /// An object that is made from Fortran by a recipe in which no compiler can be seen.
    pub fn hides_its_compile(&self, id: TargetId) -> bool {
        let target = &self.targets[id];
        let is_source = |id: &TargetId| is_fortran_source(&self.targets[*id].name);
        let is_blank = |recipe: &Recipe| recipe.compiles.is_empty() && recipe.sub_makes.is_empty();
        target.recipe.as_ref().is_some_and(is_blank)
            && is_compiler_output(&target.name)
            && target
                .name
                .extension()
                .is_some_and(|end| end != "mod" && end != "smod")
            && target.prerequisites.first().is_some_and(is_source)
    }

    pub fn ids(&self) -> HashMap<&Path, TargetId> {
        self.targets
            .iter()
            .map(|target| &*target.name)
            .zip(0..)
            .collect()
    }

    /// Adds the targets of the default goal that this survey lacks.
    pub(crate) fn add_default_goal(&mut self, other: Self) {
        let (known, mut next) = (self.ids(), self.targets.len()..);
        let id_here = |target: &Target| known.get(&*target.name).copied().or_else(|| next.next());
        let ids = Vec::from_iter(other.targets.iter().filter_map(id_here));
        for (mut target, id) in other.targets.into_iter().zip(&ids) {
            if *id == self.targets.len() {
                let lists = target
                    .prerequisites
                    .iter_mut()
                    .chain(&mut target.order_only);
                lists.for_each(|id| *id = ids[*id]);
                self.targets.push(Target {
                    is_spare: true,
                    ..target
                });
            }
        }
        self.has_default_goal = true;
    }
}
