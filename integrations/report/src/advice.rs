//! Changes to the sources that would save time. Each is given only if it is certain to compile.

mod exports;
mod source;

use crate::{
    history,
    report::is_users_own,
    schedule::{Replay, Step, UNLIMITED},
    steps::compiles_alone,
    times::Times,
    uses::Uses,
};
use exports::Exports;
use fixedbitset::FixedBitSet;
use fortmod_audit::Build;
use fortmod_scanner::{Location, ModuleName, paths, toolchain::family::ModuleFormat};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use source::SourceNames;
use std::collections::BTreeSet;

/// Working out a saving walks the graph, so only the most promising of each kind are looked at.
const MOST_CANDIDATES: usize = 60;
/// A smaller gain on the critical path is within the error of the estimate.
const SMALLEST_SHARE: f64 = 0.02;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AdviceKind {
    UnusedUse,
    AddPrivate,
    SplitFile,
}

#[derive(Serialize)]
pub struct Advice {
    pub kind: AdviceKind,
    pub source: String,
    /// The `use` statements to remove, or the start of the module to change.
    pub lines: Vec<u32>,
    pub module: ModuleName,
    /// With `add-private`: the names that need a `public` statement then.
    pub public: Vec<String>,
    /// What to do, and what that saves, as sentences.
    pub change: String,
    pub saving: String,
    /// After the change, a new name in this module rebuilds `rebuilds` fewer files.
    pub when_changing: Option<ModuleName>,
    pub rebuilds: usize,
    pub rebuild_seconds: Option<f64>,
    /// By how much the critical path gets shorter.
    pub critical_path_seconds: Option<f64>,
    #[serde(skip)]
    worth: f64,
}

/// What a change takes out of the graph.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Nothing,
    Use { unit: usize, module: usize },
    PassingOn { module: usize },
}

struct Adviser<'a> {
    build: &'a Build,
    uses: &'a Uses,
    times: &'a Times,
    exports: Exports<'a>,
    /// For each module, those that make all of its names public again.
    passed_on_by: Vec<Vec<usize>>,
    /// For each unit: whether it is the only compile that reads its source, and that is the user's own.
    is_editable: Vec<bool>,
    /// For each unit, by its history. They average 1.
    weights: Vec<f64>,
    critical_path: &'a [usize],
    compiles: Vec<Step>,
}

pub fn all(
    build: &Build,
    uses: &Uses,
    times: &Times,
    critical_path: &[usize],
    commits_of: &dyn Fn(usize) -> Option<usize>,
) -> Vec<Advice> {
    let units = &build.graph.units.raw;
    let has_modules = |unit: usize| !uses.used[unit].is_empty() || !uses.provided[unit].is_empty();
    let sources = Vec::from_par_iter(
        units
            .par_iter()
            .enumerate()
            .map(|(id, unit)| has_modules(id).then(|| SourceNames::read(unit)).flatten()),
    );
    tracing::debug!("read the declarations");
    let mut readers = FxHashMap::<_, usize>::default();
    for path in units
        .iter()
        .flat_map(|unit| unit.includes().into_iter().chain([&unit.source]))
    {
        *readers.entry(path.as_os_str()).or_default() += 1;
    }
    let weights = Vec::from_iter((0..units.len()).map(|unit| history::weight(commits_of(unit))));
    let mean = weights.iter().sum::<f64>() / weights.len() as f64;
    let exports = Exports::new(uses, &sources);
    let adviser = Adviser {
        build,
        uses,
        times,
        critical_path,
        passed_on_by: passed_on_by(uses, &exports),
        exports,
        is_editable: units
            .iter()
            .map(|unit| readers[unit.source.as_os_str()] == 1 && is_users_own(build, &unit.source))
            .collect(),
        weights: weights.iter().map(|weight| weight / mean).collect(),
        compiles: compiles_alone(uses, times),
    };
    let mut all = adviser.unused_uses();
    all.extend(adviser.missing_privates());
    all.extend(adviser.splits());
    all.retain(|advice| advice.worth > 0.0);
    all.sort_by(|a, b| b.worth.total_cmp(&a.worth));
    tracing::debug!("worked out the advice");
    all
}

fn passed_on_by(uses: &Uses, exports: &Exports) -> Vec<Vec<usize>> {
    let mut all = vec![Vec::new(); uses.modules.len()];
    for (id, module) in uses.modules.iter().enumerate() {
        let source = exports.sources[module.unit].as_ref();
        let Some((source, (index, _))) =
            source.zip(source.and_then(|it| it.module(module.name.as_str())))
        else {
            uses.used[module.unit]
                .iter()
                .for_each(|used| all[*used].push(id));
            continue;
        };
        for import in source
            .imports
            .iter()
            .filter(|it| it.unit == index && !it.statement.has_only && source.passes_on(it))
        {
            exports
                .imported_module(module.unit, import)
                .into_iter()
                .for_each(|used| all[used].push(id));
        }
    }
    all
}

/// The first few by `promise`.
fn most_promising<T>(mut candidates: Vec<T>, promise: impl Fn(&T) -> f64) -> Vec<T> {
    candidates.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
    candidates.truncate(MOST_CANDIDATES);
    candidates
}

impl Adviser<'_> {
    /// Only gfortran's module files stay the same when a module that they keep private gains a name.
    fn hides_private_changes(&self, unit: usize) -> bool {
        self.build.graph.units[unit]
            .context
            .toolchain
            .family
            .conventions()
            .module_format
            == ModuleFormat::Gfortran
    }

    /// The units that a new public name in `changed` rebuilds.
    fn reach(&self, changed: usize, cut: Cut) -> FixedBitSet {
        let (mut units, mut seen) = (
            FixedBitSet::with_capacity(self.uses.used.len()),
            FixedBitSet::with_capacity(2 * self.uses.modules.len()),
        );
        // With whether the change shows to its users, or only to its submodules.
        let mut pending = vec![(changed, true)];
        while let Some((id, is_public)) = pending.pop() {
            if seen.put(2 * id + usize::from(is_public)) {
                continue;
            }
            let module = &self.uses.modules[id];
            let readers = if is_public {
                &module.users
            } else {
                &module.children
            };
            for &unit in readers.iter().filter(|unit| {
                cut != Cut::Use {
                    unit: **unit,
                    module: id,
                }
            }) {
                if !units.put(unit) {
                    pending.extend(
                        self.uses.provided[unit]
                            .iter()
                            .map(|next| (*next, !self.hides_private_changes(unit))),
                    );
                }
            }
            let further = self.passed_on_by[id]
                .iter()
                .filter(|next| is_public && cut != Cut::PassingOn { module: **next });
            pending.extend(further.map(|next| (*next, true)));
        }
        units
    }

    /// By how much the critical path gets shorter, with the compiles changed so.
    fn shortening(&self, change: impl FnOnce(&mut Vec<Step>)) -> f64 {
        let mut steps = self.compiles.clone();
        change(&mut steps);
        let before = self.times.cost_of(self.critical_path.iter().copied());
        let gain = before - Replay::new(&steps).wall_time(UNLIMITED);
        if gain > before * SMALLEST_SHARE {
            gain
        } else {
            0.0
        }
    }

    /// `changed` is the module whose edits get cheaper by `cut`.
    fn advice(
        &self,
        (kind, module, places): (AdviceKind, usize, &[&Location]),
        change: String,
        changed: Option<(usize, Cut)>,
        shortening: f64,
    ) -> Advice {
        let spared = changed
            .map(|(id, cut)| {
                Vec::from_iter(
                    self.reach(id, Cut::Nothing)
                        .difference(&self.reach(id, cut)),
                )
            })
            .unwrap_or_default();
        let changed = changed
            .map(|(id, _)| &self.uses.modules[id])
            .filter(|_| !spared.is_empty());
        let cost = self.times.cost_of(spared.iter().copied());
        let amount = |cost: f64| self.times.shown(cost).map(crate::text::duration);
        let of_rebuilds = changed.map(|module| {
            let time = amount(cost)
                .map(|time| format!(" ({time})"))
                .unwrap_or_default();
            format!(
                "{}{time} fewer for a new name in {}",
                crate::text::count(spared.len(), "compile"),
                module.name
            )
        });
        let of_path = (shortening > 0.0).then(|| {
            format!(
                "{} off the critical path",
                amount(shortening)
                    .unwrap_or_else(|| crate::text::count(shortening.ceil() as usize, "file"))
            )
        });
        Advice {
            kind,
            source: paths::text(&places[0].path),
            lines: places.iter().map(|at| at.line).collect(),
            module: self.uses.modules[module].name.clone(),
            public: Vec::new(),
            change,
            saving: Vec::from_iter(of_rebuilds.into_iter().chain(of_path)).join("; "),
            when_changing: changed.map(|module| module.name.clone()),
            rebuilds: spared.len(),
            rebuild_seconds: self.times.shown(cost),
            critical_path_seconds: self.times.shown(shortening),
            worth: shortening + changed.map_or(0.0, |module| cost * self.weights[module.unit]),
        }
    }

    /// The modules of which a unit needs nothing, each with the statements that name it.
    fn unused_in(&self, unit: usize) -> Option<Vec<(usize, usize, Vec<&Location>)>> {
        let source = self.exports.sources[unit]
            .as_ref()
            .filter(|_| self.is_editable[unit])?;
        // A submodule sees all that its ancestors import.
        let (mut mentioned, mut pending) = (FixedBitSet::new(), vec![unit]);
        while let Some(unit) = pending.pop() {
            mentioned.union_with(&self.exports.mentioned(unit)?);
            pending.extend(
                self.uses.provided[unit]
                    .iter()
                    .flat_map(|id| &self.uses.modules[*id].children),
            );
        }
        let unused = self.uses.used[unit].iter().filter_map(|&id| {
            let module = &self.uses.modules[id];
            let imports = Vec::from_iter(
                source
                    .imports
                    .iter()
                    .filter(|it| it.statement.module == module.name.as_str()),
            );
            let is_unused = |import: &&source::Import| {
                let names = self.exports.imported(unit, import);
                *import.at.path == *self.build.graph.units[unit].source
                    && !(source.passes_on(import)
                        || names.has_operators
                        || names.is_incomplete
                        || names.is_opaque)
                    && names.numbers.is_disjoint(&mentioned)
            };
            (!imports.is_empty()
                && !module.children.contains(&unit)
                && imports.iter().all(is_unused))
            .then(|| (unit, id, imports.iter().map(|import| &import.at).collect()))
        });
        Some(unused.collect())
    }

    fn unused_uses(&self) -> Vec<Advice> {
        let found = (0..self.uses.used.len())
            .into_par_iter()
            .filter_map(|unit| self.unused_in(unit));
        let is_critical = |unit: usize, id: usize| {
            self.critical_path
                .windows(2)
                .any(|pair| pair == [self.uses.modules[id].unit, unit])
        };
        let promise = |(unit, id, _): &(usize, usize, _)| {
            if is_critical(*unit, *id) {
                f64::MAX
            } else {
                self.times.costs[*unit] * self.weights[self.uses.modules[*id].unit]
            }
        };
        let candidates = Vec::from_par_iter(
            found
                .flatten()
                .map(|candidate| (promise(&candidate), candidate)),
        );
        let advise = |(_, (unit, module, places)): (f64, (usize, usize, Vec<&Location>))| {
            let others = self.uses.used[unit]
                .iter()
                .filter(|id| **id != module)
                .map(|id| self.uses.modules[*id].unit);
            let shortening = if is_critical(unit, module) {
                self.shortening(|steps| steps[unit].needs = others.collect())
            } else {
                0.0
            };
            let change = format!(
                "remove `use {}`, which nothing needs",
                self.uses.modules[module].name
            );
            self.advice(
                (AdviceKind::UnusedUse, module, &places),
                change,
                Some((module, Cut::Use { unit, module })),
                shortening,
            )
        };
        most_promising(candidates, |(promise, _)| *promise)
            .into_par_iter()
            .map(advise)
            .collect()
    }

    fn missing_privates(&self) -> Vec<Advice> {
        let mut passed = vec![Vec::new(); self.uses.modules.len()];
        for (used, all) in self.passed_on_by.iter().enumerate() {
            all.iter().for_each(|id| passed[*id].push(used));
        }
        let is_candidate = |id: &usize| {
            let (unit, names) = (self.uses.modules[*id].unit, &self.exports.of_module[*id]);
            !passed[*id].is_empty()
                && self.is_editable[unit]
                && self.hides_private_changes(unit)
                && !(names.has_guesses || names.is_incomplete || names.is_opaque)
        };
        let candidates = (0..passed.len()).filter(is_candidate);
        let candidates = Vec::from_iter(candidates.map(|id| {
            (
                self.times
                    .cost_of(self.uses.modules[id].users.iter().copied()),
                id,
            )
        }));
        let candidates = most_promising(candidates, |(cost, _)| *cost);
        let mentioned = Vec::from_iter(self.uses.used.iter().map(|_| std::sync::OnceLock::new()));
        let advise = |(_, id): (f64, usize)| {
            let module = &self.uses.modules[id];
            let source = self.exports.sources[module.unit].as_ref()?;
            let (index, declared) = source.module(module.name.as_str())?;
            let mut wanted = FixedBitSet::new();
            let has_siblings = source.units.len() > 1;
            for unit in self
                .reach(id, Cut::Nothing)
                .ones()
                .chain(has_siblings.then_some(module.unit))
            {
                wanted.union_with(
                    mentioned[unit]
                        .get_or_init(|| self.names_wanted_by(unit))
                        .as_ref()?,
                );
            }
            let public = self.names_to_keep(id, declared, wanted)?;
            let places = [&source.units[index].at];
            let change = format!(
                "make module {} `private`, with `public` for {}",
                module.name,
                crate::text::some_of(&public)
            );
            let of_used = |used: &usize| {
                self.advice(
                    (AdviceKind::AddPrivate, id, &places),
                    change.clone(),
                    Some((*used, Cut::PassingOn { module: id })),
                    0.0,
                )
            };
            let best = passed[id]
                .iter()
                .take(8)
                .map(of_used)
                .max_by(|a, b| a.worth.total_cmp(&b.worth))?;
            Some(Advice { public, ..best })
        };
        candidates.into_par_iter().filter_map(advise).collect()
    }

    /// What a unit mentions, also in its `use` statements.
    fn names_wanted_by(&self, unit: usize) -> Option<FixedBitSet> {
        let mut names = self.exports.mentioned(unit)?;
        let listed = self.exports.sources[unit]
            .as_ref()?
            .imports
            .iter()
            .flat_map(|it| &it.statement.names);
        names.extend(listed.filter_map(|(_, remote)| self.exports.number(remote)));
        Some(names)
    }

    /// A module's own names, and those that it passes on to a unit that wants them. None if a `public`
    /// statement for these might not compile.
    fn names_to_keep(
        &self,
        id: usize,
        declared: &source::Declarations,
        mut wanted: FixedBitSet,
    ) -> Option<Vec<String>> {
        let (unit, exported) = (self.uses.modules[id].unit, &self.exports.of_module[id]);
        // Other flags may declare other names, and an operator has several spellings.
        let scan = &self.build.graph.units[unit].scans[0];
        if exported.has_operators || scan.has_directives || !scan.includes.is_empty() {
            return None;
        }
        wanted.intersect_with(&exported.numbers);
        let mut names = BTreeSet::from_iter(declared.names.iter().map(String::as_str));
        for (name, declarations) in wanted.ones().map(|number| self.exports.names[number]) {
            // Two modules may give it one name, which is right only while nothing refers to that.
            if names.insert(name) && declarations > 1 {
                return None;
            }
        }
        names.retain(|name| !declared.public.contains(*name) && !declared.private.contains(*name));
        Some(names.into_iter().map(String::from).collect())
    }

    /// A module on the critical path that shares its file makes its users wait for all of that.
    fn splits(&self) -> Vec<Advice> {
        let may_split = |unit: &usize| {
            let scan = &self.build.graph.units[*unit].scans[0];
            self.is_editable[*unit]
                && !scan.has_directives
                && scan.includes.is_empty()
                && self.exports.sources[*unit]
                    .as_ref()
                    .is_some_and(|source| source.units.len() > 1)
        };
        let candidates = self.critical_path.iter().copied().filter(may_split);
        let candidates =
            Vec::from_iter(candidates.flat_map(|unit| self.uses.provided[unit].iter().copied()));
        let advise = |id: usize| {
            let module = &self.uses.modules[id];
            let (unit, source) = (module.unit, self.exports.sources[module.unit].as_ref()?);
            let (index, _) = source.module(module.name.as_str())?;
            let imports = source.imports.iter().filter(|import| import.unit == index);
            let needs = Vec::from_iter(imports.filter_map(|import| {
                Some(self.uses.modules[self.exports.imported_module(unit, import)?].unit)
            }));
            if needs.contains(&unit) {
                return None;
            }
            let statements: usize = source.units.iter().map(|it| it.statements).sum();
            let seconds =
                self.times.costs[unit] * source.units[index].statements as f64 / statements as f64;
            let shortening = self.shortening(|steps| {
                let moved = steps.len();
                steps.push(Step {
                    seconds,
                    needs,
                    rank: 0,
                });
                steps[unit].seconds -= seconds;
                steps[unit].needs.extend(
                    source
                        .imports
                        .iter()
                        .any(|it| it.statement.module == module.name.as_str())
                        .then_some(moved),
                );
                for &user in &module.users {
                    let provider = |used: &usize| {
                        if *used == id {
                            moved
                        } else {
                            self.uses.modules[*used].unit
                        }
                    };
                    steps[user].needs = self.uses.used[user].iter().map(provider).collect();
                }
            });
            let change = format!("move module {} into a file of its own", module.name);
            Some(self.advice(
                (AdviceKind::SplitFile, id, &[&source.units[index].at]),
                change,
                None,
                shortening,
            ))
        };
        most_promising(candidates, |id| {
            self.times.costs[self.uses.modules[*id].unit]
        })
        .into_par_iter()
        .filter_map(advise)
        .collect()
    }
}
