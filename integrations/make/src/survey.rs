//! What one Make process would do from clean: its targets, in the order of a serial build, and the
//! compiles in their recipes.

mod database;
pub(crate) mod dry_run;
pub(crate) mod expansion;
pub(crate) mod inert;
pub(crate) mod inert_make;
pub(crate) mod inheritance;
mod listing;
mod memory;
pub(crate) mod origin;
mod recipes;
mod scoped_variable;
pub(crate) mod tools;

pub use crate::text::{CompilerCommand, Text};
pub(crate) use memory::Memory;

use crate::recipe::is_compiler_output;
use fortmod_graph::c_headers;
use fortmod_scanner::{
    Digest,
    files::modified,
    modules::suffixes::is_module_file,
    paths,
    toolchain::family::{is_c_source, is_fortran_source},
    words,
};
use scoped_variable::ScopedVariable;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::OnceLock,
};

/// Indexes `Survey::targets`.
pub type TargetId = usize;

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    #[serde(with = "paths::stored")]
    pub folder: PathBuf,
    /// Those with a recipe come first, in the order in which `make -j1` would run them.
    pub targets: Vec<Target>,
    /// Those that `-f` names.
    #[serde(with = "paths::stored_list")]
    pub named_makefiles: Vec<PathBuf>,
    /// All that Make reads, or looks for in vain.
    #[serde(with = "paths::stored_list")]
    pub makefiles: Vec<PathBuf>,
    pub scoped_variables: Vec<ScopedVariable>,
    /// The patterns that `$(wildcard)` was given, and the files that `$(file)` read.
    #[serde(with = "paths::stored_list")]
    pub wildcards: BTreeSet<PathBuf>,
    #[serde(with = "paths::stored_list")]
    pub read_files: BTreeSet<PathBuf>,
    /// The folders of VPATH and of each `vpath`.
    #[serde(with = "paths::stored_list")]
    pub vpath: BTreeSet<PathBuf>,
    /// The PATH of the recipes.
    pub search_path: Text,
    /// Their other variables that may steer a build. Only digests, as one may hold a token.
    pub variables: BTreeMap<String, Digest>,
    /// The commands of the `$(shell)` calls in recipes, by the words that stand for what they print.
    pub recipe_calls: BTreeMap<String, Text>,
    /// The commands of those whose words are in no line, as a function such as `$(if)` has taken them.
    pub deciding_calls: Vec<Text>,
    /// SHELL and .SHELLFLAGS, as the makefiles leave them. None if they could not be read to the end.
    pub shell: Option<(Text, Text)>,
    /// The programs in FC and similar variables, with blanks between.
    pub compilers: Text,
    /// Whether the targets of the default goal have been added to those of the goals.
    pub has_default_goal: bool,
    /// What Make said, if the dry run failed.
    pub failure: Option<String>,
    /// The first `$(shell)` outside recipes whose output was not known, and was taken to be empty.
    pub unanswered: Option<Text>,
    /// Some prerequisite is named by a `$(shell)` that runs only once the build has begun.
    pub has_unknown_names: bool,
    /// `$(file)` writes while Make reads the makefiles, or in a recipe that has no command.
    pub writes_files_unseen: bool,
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
    /// Make removes it when it ends.
    #[serde(skip_serializing_if = "is_false")]
    pub is_intermediate: bool,
    /// Those that hold for it in a serial build, outermost first. They index `Survey::scoped_variables`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scoped_variables: Vec<usize>,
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
    /// Its commands that compile, link, archive or generate a source, and what their lines set up.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub command: String,
    /// The compilers, linkers, archivers and preprocessors in `command`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Text>,
    /// The programs and scripts that `command` names by their paths, and a filter's operands.
    #[serde(with = "paths::stored_list", skip_serializing_if = "Vec::is_empty")]
    pub named_files: Vec<PathBuf>,
    /// The objects and libraries that it may link, other than its prerequisites.
    #[serde(with = "paths::stored_list", skip_serializing_if = "Vec::is_empty")]
    pub link_inputs: Vec<PathBuf>,
    /// What gives further words to `command`: each `@FILE`, and each shell command in backquotes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub substitutions: Vec<CompilerCommand>,
    /// The libraries that it may write or copy.
    #[serde(with = "paths::stored_list", skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<PathBuf>,
    /// It names `$?`, and so works only on the prerequisites that are newer than its target.
    #[serde(skip_serializing_if = "is_false")]
    pub takes_newer_prerequisites: bool,
    /// Some words of a compile come from the shell, and are missing in `compiles`.
    #[serde(skip_serializing_if = "is_false")]
    pub has_unknown_words: bool,
    /// False if it only calls `$(shell)`.
    pub has_lines: bool,
    /// Its last line, if that starts with `-`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line_that_may_fail: Option<Digest>,
    /// Its lines that start with `-`, if Make takes the `-e` of `.POSIX` from their shell.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines_without_errexit: Vec<Digest>,
    /// The files that `-include` and `-imacros` name in its other commands.
    #[serde(with = "paths::stored_list", skip_serializing_if = "Vec::is_empty")]
    pub forced_includes: Vec<PathBuf>,
    /// The `-D`, `-U` and `-I` of its other commands, which may preprocess a source. Paths are absolute.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preprocessor_flags: Vec<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sub_makes: Vec<Survey>,
    /// It starts a Make whose folder or arguments only the real build shows.
    #[serde(skip_serializing_if = "is_false")]
    pub has_unknown_sub_make: bool,
    /// It runs a script, which may start a Make.
    #[serde(skip_serializing_if = "is_false")]
    pub runs_script: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub moves_modules: bool,
    /// One of its lines is too long to be passed as a single argument.
    #[serde(skip_serializing_if = "is_false")]
    pub has_huge_line: bool,
    /// A `$(shell)` gives words to a command that neither compiles nor starts a Make or a script.
    #[serde(skip_serializing_if = "is_false")]
    pub has_line_of_unknown_length: bool,
    /// It runs something besides compilers and messages, which may write a source.
    #[serde(skip_serializing_if = "is_false")]
    pub has_other_commands: bool,
    /// It does more than build its target, and so may cost time or data if it runs again.
    #[serde(skip_serializing_if = "is_false")]
    pub has_effects: bool,
    /// It may write other files than its target and that one's modules, as a script or Libtool does.
    #[serde(skip_serializing_if = "is_false")]
    pub has_by_products: bool,
    /// It runs `rm *.mod`, which would take the modules of a compile that runs beside it.
    #[serde(skip_serializing_if = "is_false")]
    pub removes_any_module: bool,
    /// The Makes that are still to be surveyed.
    #[serde(skip)]
    pub make_calls: Vec<MakeCall>,
    #[serde(skip)]
    c_headers: OnceLock<BTreeSet<PathBuf>>,
}

#[derive(PartialEq)]
pub struct MakeCall {
    /// From the survey's folder.
    pub folder: PathBuf,
    /// The assignments before the program.
    pub variables: Vec<OsString>,
    pub arguments: Vec<OsString>,
}

impl MakeCall {
    fn words(&self) -> impl Iterator<Item = &OsString> {
        self.variables.iter().chain(&self.arguments)
    }
}

impl Recipe {
    /// Whether Make has to start its commands itself. fortmod's step takes a line as one argument.
    pub fn bypasses_the_step(&self) -> bool {
        let needs_the_step = !self.compiles.is_empty()
            || self.starts_make()
            || self.has_unknown_words
            || self.runs_script
            || self.moves_modules;
        self.has_huge_line || (self.has_line_of_unknown_length && !needs_the_step)
    }

    pub fn starts_make(&self) -> bool {
        !self.sub_makes.is_empty() || self.has_unknown_sub_make
    }

    /// Each Make that it starts, directly or not.
    pub fn makes_below(&self) -> impl Iterator<Item = &Survey> {
        self.sub_makes.iter().flat_map(Survey::with_sub_makes)
    }

    /// Whether `sub_makes` may lack some of what the Makes that it starts are going to compile.
    pub fn hides_a_sub_make(&self) -> bool {
        let hides = |make: &Survey| {
            make.gap().is_some() || make.recipes().any(|(_, recipe)| recipe.hides_a_sub_make())
        };
        self.has_unknown_sub_make || self.sub_makes.iter().any(hides)
    }
}

/// A makefile that a compiler rewrites with each object. It holds prerequisites and no commands.
pub fn is_depfile(path: &Path) -> bool {
    ["d", "Po", "Plo"]
        .iter()
        .any(|end| path.extension().is_some_and(|own| own == *end))
}

/// Whether a variable differs between shells or runs, and steers no build.
fn is_incidental(name: &OsStr) -> bool {
    const STARTS: &str =
        "FORTMOD_ MFLAGS MAKE_TERM OLDPWD PWD SHLVL SSH_ TERM TMUX WINDOW XDG_SESSION";
    name == "_"
        || STARTS
            .split(' ')
            .any(|start| words::starts_with(name, start))
}

fn is_false(value: &bool) -> bool {
    !value
}

impl Survey {
    pub fn path(&self, id: TargetId) -> PathBuf {
        paths::absolute(&self.folder, &self.targets[id].name)
    }

    /// For a target such as `libk.a(k.o)`.
    pub fn archive_of(&self, id: TargetId) -> Option<PathBuf> {
        let (archive, _) = self.targets[id]
            .name
            .to_str()?
            .strip_suffix(')')?
            .split_once('(')?;
        Some(paths::absolute(&self.folder, archive))
    }

    /// Empty unless the target is an object of a C or C++ file.
    pub fn c_headers<'a>(&self, id: TargetId, recipe: &'a Recipe) -> &'a BTreeSet<PathBuf> {
        let target = &self.targets[id];
        let is_compiled = !recipe.tools.is_empty() && is_compiler_output(&target.name);
        let sources = (target.prerequisites.iter())
            .filter(|input| is_compiled && is_c_source(&self.targets[**input].name));
        let sources = sources.map(|source| self.path(*source));
        (recipe.c_headers)
            .get_or_init(|| c_headers::of(sources, &recipe.preprocessor_flags, &self.folder))
    }

    /// For each target, those that have it as a prerequisite. Order-only ones do not count.
    pub fn dependents(&self) -> Vec<Vec<TargetId>> {
        let mut dependents = vec![Vec::new(); self.targets.len()];
        for (id, target) in self.targets.iter().enumerate() {
            (target.prerequisites.iter()).for_each(|before| dependents[*before].push(id));
        }
        dependents
    }

    /// Whether a compiled, linked or generated file of this Make is older than one of its prerequisites.
    /// Those in `ignored` do not count.
    pub fn has_stale_product(&self, ignored: &HashSet<PathBuf>) -> bool {
        let dates = Vec::from_iter((0..self.targets.len()).map(|id| {
            if self.targets[id].is_phony {
                None
            } else {
                modified(&self.path(id))
            }
        }));
        let is_stale = |id: TargetId| {
            let (mut pending, mut seen) = (self.targets[id].prerequisites.clone(), BTreeSet::new());
            while let Some(input) = pending.pop() {
                if dates[input] > dates[id] {
                    return true;
                } else if dates[input].is_none() && seen.insert(input) {
                    pending.extend(&self.targets[input].prerequisites);
                }
            }
            false
        };
        self.recipes().any(|(id, recipe)| {
            !recipe.command.is_empty()
                && dates[id].is_some()
                && !is_module_file(&self.targets[id].name)
                && is_stale(id)
                && !ignored.contains(&self.path(id))
        })
    }

    /// What kept the dry run from seeing all rules.
    pub fn gap(&self) -> Option<String> {
        if let Some(command) = &self.unanswered {
            let command = command.as_ref().display();
            Some(format!("the output of `$(shell {command})` is not known"))
        } else if self.has_unknown_names {
            Some("a `$(shell)` in a second expansion names some prerequisites".into())
        } else {
            self.failure.clone()
        }
    }

    pub fn recipes(&self) -> impl Iterator<Item = (TargetId, &Recipe)> {
        let targets = self.targets.iter().enumerate();
        targets.filter_map(|(id, target)| Some((id, target.recipe.as_ref()?)))
    }

    /// Each recipe of this Make and of those below it, after the target of this Make that leads to it.
    pub fn all_recipes(&self) -> impl Iterator<Item = (TargetId, &Self, TargetId, &Recipe)> {
        self.recipes().flat_map(move |(outer, recipe)| {
            let below = recipe.makes_below().flat_map(move |make| {
                make.recipes()
                    .map(move |(id, recipe)| (outer, make, id, recipe))
            });
            std::iter::once((outer, self, outer, recipe)).chain(below)
        })
    }

    /// This Make, and each that it starts, directly or not.
    pub fn with_sub_makes(&self) -> Vec<&Self> {
        let below = self.recipes().flat_map(|(_, recipe)| &recipe.sub_makes);
        [self]
            .into_iter()
            .chain(below.flat_map(Self::with_sub_makes))
            .collect()
    }

    /// Its makefiles, but for those that a compiler rewrites.
    pub fn makefiles_with_commands(&self) -> impl Iterator<Item = &PathBuf> {
        self.makefiles.iter().filter(|path| !is_depfile(path))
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

    /// Whether the recipe of this file may start a Make that the dry run cannot follow.
    pub fn may_hide_make(&self, id: TargetId) -> bool {
        let hides = |recipe: &Recipe| {
            recipe.has_unknown_sub_make
                || recipe.runs_script
                || recipe.sub_makes.iter().any(|make| make.gap().is_some())
        };
        !self.targets[id].is_phony && self.targets[id].recipe.as_ref().is_some_and(hides)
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
                let variables = target.scoped_variables.iter_mut();
                variables.for_each(|index| *index += self.scoped_variables.len());
                self.targets.push(Target {
                    is_spare: true,
                    ..target
                });
            }
        }
        self.scoped_variables.extend(other.scoped_variables);
        self.wildcards.extend(other.wildcards);
        self.read_files.extend(other.read_files);
        self.recipe_calls.extend(other.recipe_calls);
        self.deciding_calls.extend(other.deciding_calls);
        self.has_default_goal = true;
    }
}
