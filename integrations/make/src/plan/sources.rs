//! Scans the sources that a survey's recipes compile, each under its own flags.

use super::{links, templates};
use crate::{
    history::{Entry, History},
    state::State,
    survey::{CompilerCommand, Survey, TargetId, origin::Origin},
};
use fortmod_graph::{BuildGraph, Reach, SerialCompile, module_use::ModuleUse, scans::scan_all};
use fortmod_probe::{
    Compiler, Invocation,
    call::{Call, CallReader, ReadOptions},
};
use fortmod_scanner::{
    Diagnostic, Digest, Options, Result,
    files::modified,
    modules::graph::{ScopeId, Unit, UnitId},
    paths,
    toolchain::family::is_fortran_source,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    /// From the very file that is compiled.
    Scanned,
    /// From the last compile, or from the text out of which the source is going to be made.
    Expected,
    /// From that text, although the last compile showed otherwise. It orders, and rebuilds nothing.
    Doubted,
}

pub struct Source {
    /// Its place in `Sources::all`, and in the graph.
    pub id: UnitId,
    /// The target of this Make whose recipe leads to the compile.
    pub target: TargetId,
    pub usage: ModuleUse,
    pub certainty: Certainty,
    /// The Make that compiles it takes care of rebuilding it.
    pub is_in_sub_make: bool,
}

/// What decides a Fortran compile beside its words.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tooling {
    /// The compiler's files, and what a wrapper adds.
    pub programs: Digest,
    pub options: Digest,
}

#[derive(Default)]
pub struct Sources {
    /// In the order of their targets.
    pub all: Vec<Source>,
    /// Has a node for each of those.
    pub graph: BuildGraph,
    /// The needed targets whose recipes move or copy module files.
    pub movers: BTreeSet<TargetId>,
    /// The targets that compile a source of which nothing can be known before it has been made.
    pub unknown: BTreeSet<TargetId>,
    /// The targets whose compile gets words from the shell, and has not been seen to run.
    pub with_guessed_flags: BTreeSet<TargetId>,
    /// For each file that recipes write and then compile, those recipes' targets.
    temporaries: BTreeMap<PathBuf, BTreeSet<TargetId>>,
    /// By the path of each target that compiles, in any Make.
    pub tooling: HashMap<PathBuf, Tooling>,
    /// Why some compiles' commands could not be understood.
    pub unreadable: Vec<Diagnostic>,
}

pub struct Reader<'a> {
    pub calls: CallReader,
    state: &'a State,
    read_options: ReadOptions,
    default_options: Options,
    sources: Sources,
    /// The files to scan, and where each belongs. A unit's scope indexes the second list.
    units: Vec<Unit>,
    places: Vec<Place>,
    /// By the address of a context, which `calls` keeps.
    programs: HashMap<usize, Digest>,
}

/// Where a compile stands in the outermost Make.
#[derive(Clone, Copy)]
struct Place {
    target: TargetId,
    is_in_sub_make: bool,
}

/// A target's need for a file that the Makefile may not know of.
pub struct Need<'a> {
    pub user: &'a Source,
    /// The include, or the host's module file where it is written or found.
    pub file: &'a Path,
    /// The source that writes it, if it is a module of this build.
    pub writer: Option<&'a Source>,
}

impl Sources {
    fn make_graph(&mut self, survey: &Survey) {
        self.all.sort_by_key(|source| source.target);
        (self.all.iter_mut().enumerate()).for_each(|(index, it)| it.id = UnitId::new(index));
        let movers = survey
            .all_recipes()
            .filter(|(.., recipe)| recipe.moves_modules);
        self.movers = (movers.map(|(id, ..)| id))
            .filter(|id| !survey.targets[*id].is_spare)
            .collect();
        let compiles = self.all.iter().map(|source| SerialCompile {
            turn: source.target,
            usage: &source.usage,
            reach: match &survey.targets[source.target] {
                target if target.is_by_product => Reach::Nobody,
                target if target.is_spare => Reach::SearchPath,
                _ => Reach::Anybody,
            },
        });
        self.graph =
            BuildGraph::in_serial_order(&Vec::from_iter(compiles), !self.movers.is_empty());
    }

    /// Every module and include that is read, where it can be found or is going to be.
    pub fn needs(&self) -> impl Iterator<Item = Need<'_>> {
        self.all
            .iter()
            .zip(&self.graph.nodes)
            .flat_map(move |(user, node)| {
                let modules = node.reads.iter().map(|read| (&*read.file, read.writer));
                let all = modules.chain(node.includes.iter().map(|file| (&**file, None)));
                all.map(move |(file, writer)| Need {
                    user,
                    file,
                    writer: writer.map(|id| &self.all[id.index()]),
                })
            })
    }

    /// The modules of `user` that no source is known to write, each with its file if there is one.
    pub fn unwritten<'a>(&'a self, user: &'a Source) -> impl Iterator<Item = Option<&'a Path>> {
        let reads = &self.graph.nodes[user.id].reads;
        let names = user.usage.reads.iter().filter(|(_, it)| !it.is_intrinsic);
        names.filter_map(|(name, _)| {
            // One that a source writes comes first.
            let first = reads
                .iter()
                .find(|read| read.file.file_name() == Some(name.as_ref()));
            (first.is_none_or(|read| read.writer.is_none())).then(|| first.map(|read| &*read.file))
        })
    }

    /// The other sources, of other targets, that write a module file of `writer`'s.
    pub fn other_writers<'a>(
        &'a self,
        writer: &'a Source,
        file: &Path,
    ) -> impl Iterator<Item = &'a Source> {
        let all = self
            .graph
            .writers(file)
            .iter()
            .map(|id| &self.all[id.index()]);
        all.filter(|other| {
            other.target != writer.target && other.usage.source != writer.usage.source
        })
    }

    pub fn of(&self, target: TargetId) -> &[Source] {
        let start = self.all.partition_point(|source| source.target < target);
        &self.all[start..self.all.partition_point(|source| source.target <= target)]
    }

    pub fn temporary_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.temporaries.keys()
    }

    /// Sets of targets whose recipes would spoil each other's files if they ran at once.
    pub fn exclusive_groups(&self, survey: &Survey) -> Vec<BTreeSet<TargetId>> {
        let is_needed = |id: &TargetId| !survey.targets[*id].is_spare;
        let sweepers = survey
            .recipes()
            .filter(|(_, recipe)| recipe.removes_any_module && !recipe.compiles.is_empty());
        let mut in_unknown_makes = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, recipe) in survey.recipes() {
            for make in recipe.makes_below().filter(|make| make.gap().is_some()) {
                in_unknown_makes.entry(&make.folder).or_default().insert(id);
            }
        }
        let groups = (self.temporaries.values().cloned())
            .chain([sweepers.map(|(id, _)| id).collect()])
            .chain(links::makers(survey).into_values().map(|makers| makers.all))
            .chain(in_unknown_makes.into_values());
        let groups = groups.map(|group| BTreeSet::from_iter(group.into_iter().filter(is_needed)));
        BTreeSet::from_iter(groups.filter(|group| group.len() > 1))
            .into_iter()
            .collect()
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn new(state: &'a State, read_options: ReadOptions) -> Result<Self> {
        Ok(Self {
            calls: CallReader::default(),
            state,
            read_options,
            default_options: read_options(&[])?,
            sources: Sources::default(),
            units: Vec::new(),
            places: Vec::new(),
            programs: HashMap::new(),
        })
    }

    /// `memory` is the file in which scans are kept between runs.
    pub fn read(&mut self, survey: &Survey, memory: Option<&Path>) -> Result<Sources> {
        self.add_make(survey, None)?;
        let (units, places) = (
            std::mem::take(&mut self.units),
            std::mem::take(&mut self.places),
        );
        let memory = memory.filter(|_| !units.is_empty());
        let mut real = paths::RealPaths::default();
        // A source that cannot be scanned is left to the compiler, which says best what is wrong.
        for unit in scan_all(units, memory, &|_| false).0 {
            let usage = ModuleUse::new(&unit.context, &unit.source, &unit.scans, &mut real)?;
            self.add(places[unit.scope.index()], usage, Certainty::Scanned);
        }
        self.sources.make_graph(survey);
        Ok(std::mem::take(&mut self.sources))
    }

    /// The command's invocation, and fortmod's options for it.
    pub fn invocation(
        &mut self,
        survey: &Survey,
        command: &CompilerCommand,
    ) -> Result<Option<(Call, Invocation, Options)>> {
        let Some(call) = Call::split(&command.words) else {
            return Ok(None);
        };
        let options = match call.fortmod_words() {
            Some(words) => (self.read_options)(words)?,
            None => self.default_options.clone(),
        };
        let invocation = self.calls.invocation(
            &call,
            &paths::absolute(&survey.folder, &command.folder),
            &options,
        )?;
        Ok(invocation.analyses().then_some((call, invocation, options)))
    }

    fn add(
        &mut self,
        Place {
            target,
            is_in_sub_make,
        }: Place,
        usage: ModuleUse,
        certainty: Certainty,
    ) {
        self.sources.all.push(Source {
            id: UnitId::new(0),
            target,
            usage,
            certainty,
            is_in_sub_make,
        });
    }

    /// `outer` is the outermost Make's target that starts this one.
    fn add_make(&mut self, survey: &Survey, outer: Option<TargetId>) -> Result<()> {
        let history = std::cell::LazyCell::new(|| History::load(self.state, &survey.folder));
        for (id, recipe) in survey.recipes() {
            let place = Place {
                target: outer.unwrap_or(id),
                is_in_sub_make: outer.is_some(),
            };
            let last = || history.of(&survey.targets[id].name);
            let really_run = recipe.has_unknown_words.then(last).flatten();
            let really_run = really_run
                .map(|last| &last.commands)
                .filter(|it| !it.is_empty());
            let is_hidden = really_run.is_none() && survey.hides_its_compile(id);
            if recipe.has_unknown_words && really_run.is_none() && !is_hidden && outer.is_none() {
                self.sources.with_guessed_flags.insert(id);
            }
            let mut guesses = is_hidden.then(|| self.guess_hidden(survey, id));
            for command in really_run.unwrap_or(&recipe.compiles) {
                match self.add_command(survey, id, command, place) {
                    Ok(None) => {}
                    Ok(Some(more)) => guesses.get_or_insert_default().extend(more),
                    // If the cause is still there when the compile is due, the compile step reports it.
                    Err(error) => {
                        tracing::debug!("{error}");
                        if outer.is_none() && !survey.targets[id].is_spare {
                            guesses
                                .get_or_insert_default()
                                .extend(self.guess_hidden(survey, id));
                            self.sources.unreadable.push(error);
                        }
                    }
                }
            }
            if let Some(guesses) = guesses {
                self.add_guesses(place, guesses, last());
            }
            recipe
                .sub_makes
                .iter()
                .try_for_each(|below| self.add_make(below, Some(place.target)))?;
        }
        Ok(())
    }

    /// None if each of its sources can be scanned. Otherwise, guesses at the others.
    fn add_command(
        &mut self,
        survey: &Survey,
        id: TargetId,
        command: &CompilerCommand,
        place: Place,
    ) -> Result<Option<Vec<ModuleUse>>> {
        let Some((_, invocation, options)) = self.invocation(survey, command)? else {
            return Ok(None);
        };
        let sources = invocation.sources();
        if !sources.is_empty() {
            let context = self.calls.context(&invocation, &options)?;
            let recipe = survey.targets[id].recipe.as_ref();
            // What the compiler answers depends on the flags, and these may be a guess this time.
            let programs = if recipe.is_some_and(|recipe| recipe.has_unknown_words) {
                context.toolchain.digest_of_programs()
            } else {
                *(self.programs.entry(Arc::as_ptr(&context).addr()))
                    .or_insert_with(|| context.toolchain.digest())
            };
            let tooling = Tooling {
                programs,
                options: Digest::of_value(&options),
            };
            self.sources
                .tooling
                .entry(survey.path(id))
                .or_insert(tooling);
        }
        // A loop's variable may stand for the sources.
        let mut guesses = (sources.is_empty() && !invocation.links()).then(Vec::new);
        for (_, word) in sources {
            let source = paths::absolute(&invocation.args.working_folder, word);
            let origin = Origin::of(survey, id, &source);
            if origin.is_temporary && !place.is_in_sub_make {
                self.sources
                    .temporaries
                    .entry(source.clone())
                    .or_default()
                    .insert(id);
            }
            let is_current = origin.is_current(&source);
            if is_current {
                let (scope, context) = (
                    ScopeId::new(self.places.len()),
                    self.calls.context(&invocation, &options)?,
                );
                self.units.push(Unit {
                    source: source.clone(),
                    scope,
                    context,
                    scans: Vec::new(),
                });
                self.places.push(place);
            }
            let mut guessed = Vec::new();
            if !origin.templates.is_empty() {
                let flags = invocation.with_args(invocation.args.followed_by(&origin.flags)?);
                let context = self.calls.context(&flags, &options)?;
                guessed.extend(origin.templates.iter().filter_map(|template| {
                    templates::scan(&context, template, &source, &origin.forced_includes)
                }));
            }
            // What the preprocessor includes has to remake the source, and not only its object.
            if let Some(generator) = origin.generator {
                let includes = guessed
                    .iter_mut()
                    .flat_map(|usage| std::mem::take(&mut usage.includes))
                    .collect();
                let usage = ModuleUse {
                    source,
                    includes,
                    ..ModuleUse::default()
                };
                self.add(
                    Place {
                        target: if place.is_in_sub_make {
                            place.target
                        } else {
                            generator
                        },
                        ..place
                    },
                    usage,
                    Certainty::Scanned,
                );
            }
            if !is_current {
                guesses.get_or_insert_default().extend(guessed);
            }
        }
        Ok(guesses)
    }

    /// A script compiles this target, so its source is read as the usual compiler would.
    fn guess_hidden(&mut self, survey: &Survey, id: TargetId) -> Vec<ModuleUse> {
        let target = &survey.targets[id];
        let flags = target
            .recipe
            .iter()
            .flat_map(|recipe| &recipe.preprocessor_flags);
        let mut guess = || {
            let compiler = Compiler::default_for(&[], &survey.folder).ok()?;
            let invocation = Invocation::new(
                &compiler,
                &Vec::from_iter(flags.clone()),
                &survey.folder,
                None,
            )
            .ok()?;
            let context = self
                .calls
                .context(&invocation, &self.default_options)
                .ok()?;
            let source = survey.path(*target.prerequisites.first()?);
            is_fortran_source(&source).then_some(())?;
            templates::scan(&context, &source, &source, &[])
        };
        Vec::from_iter(guess())
    }

    fn add_guesses(&mut self, place: Place, guesses: Vec<ModuleUse>, last: Option<&Entry>) {
        let says_something = guesses.iter().any(ModuleUse::has_modules);
        let is_edited =
            |usage: &ModuleUse| modified(&usage.source) > last.and_then(|last| last.modified);
        // A compile that was postponed has no date, and has only just seen the real source.
        let last = last.filter(|last| {
            last.modified.is_none() || !says_something || !guesses.iter().any(is_edited)
        });
        if last.is_none() && !says_something {
            self.sources.unknown.insert(place.target);
        }
        for usage in last.iter().flat_map(|last| &last.sources) {
            let mut usage = usage.clone();
            usage.includes.retain(|path| path.exists());
            self.add(place, usage, Certainty::Expected);
        }
        for mut usage in guesses {
            if last.is_some_and(|last| last.modified.is_some()) {
                usage.writes.clear();
            }
            self.add(
                place,
                usage,
                if last.is_some() {
                    Certainty::Doubted
                } else {
                    Certainty::Expected
                },
            );
        }
    }
}
