//! From a build's compiles to its graph.

use crate::{
    Compile, Flags, Library, Preprocessing, preprocessing,
    scans::scan_remembering,
    scopes::{self, Place},
};
use fortmod_scanner::{
    Diagnostic, IndexVec, Result,
    modules::{
        graph::{Context, Graph, Scope, ScopeId, Unit, UnitId},
        lookup::SearchPath,
    },
    paths::RealPaths,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

/// Where a unit of the graph came from.
pub struct Imported {
    /// Indexes the build's compiles.
    pub compile: usize,
    pub preprocessing: Preprocessing,
}

/// What each source provides and requires. No module file has been looked for yet.
pub struct ScannedBuild {
    pub scopes: Vec<Scope>,
    pub units: Vec<Unit>,
    pub imported: IndexVec<UnitId, Imported>,
    /// The compiles whose compiler cannot be asked, or whose source cannot be read.
    pub unscanned: Vec<(usize, Diagnostic)>,
}

pub struct ResolvedBuild {
    pub graph: Graph,
    pub imported: IndexVec<UnitId, Imported>,
    pub unscanned: Vec<(usize, Diagnostic)>,
}

/// The contexts of one set of flags.
struct Contexts<'a> {
    flags: &'a Flags,
    plain: Result<Arc<Context>>,
    preprocessing: OnceLock<Result<Arc<Context>>>,
}

impl<'a> Contexts<'a> {
    fn new(flags: &'a Flags) -> Self {
        Self {
            flags,
            plain: flags.invocation.context(&flags.options).map(Arc::new),
            preprocessing: OnceLock::new(),
        }
    }

    fn preprocessing(&self) -> Result<Arc<Context>> {
        let Flags {
            invocation,
            options,
            ..
        } = self.flags;
        let ask = || {
            let flag = invocation.args.family.conventions().preprocess_flag;
            let invocation = invocation.with_args(invocation.args.followed_by(&[flag])?);
            invocation.context(options).map(Arc::new)
        };
        self.preprocessing.get_or_init(ask).clone()
    }

    /// Also returns the index of each compile's.
    fn of_all(compiles: &'a [Compile]) -> (Vec<Self>, Vec<usize>) {
        let (mut by_address, mut by_value, mut distinct) =
            (FxHashMap::default(), FxHashMap::default(), Vec::new());
        let index = |compile: &'a Compile| {
            *by_address
                .entry(Arc::as_ptr(&compile.flags))
                .or_insert_with(|| {
                    *by_value.entry(&*compile.flags).or_insert_with(|| {
                        distinct.push(&*compile.flags);
                        distinct.len() - 1
                    })
                })
        };
        let indexes = compiles.iter().map(index).collect();
        // The first probes the compiler, and most of the others can take its answer.
        let mut all = Vec::from_iter(distinct.first().map(|flags| Self::new(flags)));
        all.par_extend(distinct.par_iter().skip(1).map(|flags| Self::new(flags)));
        (all, indexes)
    }
}

impl ScannedBuild {
    /// `memory` is the file in which scans are kept between runs.
    pub fn new(libraries: &[Library], compiles: &[Compile], memory: Option<&Path>) -> Result<Self> {
        let (contexts, indexes) = Contexts::of_all(compiles);
        let (mut units, mut asked, mut unscanned) = (Vec::new(), Vec::new(), Vec::new());
        for (index, compile) in compiles.iter().enumerate() {
            match &contexts[indexes[index]].plain {
                Ok(context) => {
                    asked.push(index);
                    units.push(Unit {
                        source: compile.source.clone(),
                        scope: ScopeId::new(0),
                        context: context.clone(),
                        scans: Vec::new(),
                    });
                }
                Err(error) => unscanned.push((index, error.clone())),
            }
        }
        let results = scan_remembering(&units, memory, &|at, unit| {
            let own = &contexts[indexes[asked[at]]];
            if own.flags.preprocesses_all {
                preprocessing::scan(&unit.context, &unit.source, || own.preprocessing())
            } else {
                Ok((
                    unit.context.scanner.scan(&unit.source)?,
                    Preprocessing::AsGiven,
                ))
            }
        });
        let mut build = Self {
            scopes: Vec::new(),
            units: Vec::new(),
            imported: IndexVec::new(),
            unscanned,
        };
        for ((mut unit, compile), result) in units.into_iter().zip(asked).zip(results) {
            let preprocessing;
            (unit.scans, preprocessing) = match result {
                Ok(scanned) => scanned,
                Err(error) => {
                    build.unscanned.push((compile, error));
                    continue;
                }
            };
            if preprocessing != Preprocessing::AsGiven {
                unit.context = contexts[indexes[compile]].preprocessing()?;
            }
            build.units.push(unit);
            build.imported.push(Imported {
                compile,
                preprocessing,
            });
        }
        build.add_scopes(libraries, compiles)?;
        Ok(build)
    }

    fn add_scopes(&mut self, libraries: &[Library], compiles: &[Compile]) -> Result<()> {
        let mut real = RealPaths::default();
        let (mut numbers, mut places, mut of_units) =
            (FxHashMap::default(), Vec::new(), Vec::new());
        for (unit, imported) in self.units.iter().zip(&self.imported) {
            let library = compiles[imported.compile].library;
            let number = *numbers
                .entry((library, unit.search_key(0)))
                .or_insert(places.len());
            if number == places.len() {
                let Context {
                    args, toolchain, ..
                } = &*unit.context;
                let search = SearchPath::new(args, &toolchain.targets[0], &unit.source)?;
                places.push(Place {
                    library,
                    module_folder: real.of(&args.module_folder()),
                    search_path: search
                        .folders
                        .iter()
                        .map(|folder| real.of(folder))
                        .collect(),
                });
            }
            of_units.push(number);
        }
        let of_places;
        (self.scopes, of_places) = scopes::group(libraries, &places);
        for (unit, place) in self.units.iter_mut().zip(of_units) {
            unit.scope = of_places[place];
        }
        Ok(())
    }

    pub fn resolve(self) -> Result<ResolvedBuild> {
        Ok(ResolvedBuild {
            graph: Graph::new(self.scopes, self.units)?,
            imported: self.imported,
            unscanned: self.unscanned,
        })
    }
}
