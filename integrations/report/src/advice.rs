//! Changes to the sources that would save time. Each is given only if it is certain to compile.

mod add_private;
mod exports;
mod reach;
mod source;
mod unused_use;

use crate::{
    history::{self, is_users_own},
    schedule::{Replay, Step, UNLIMITED},
    steps::compiles_alone,
    times::Times,
    uses::Uses,
};
use exports::Exports;
use fixedbitset::FixedBitSet;
use fortmod_audit::Build;
use fortmod_scanner::{Location, ModuleName, paths};
use rayon::prelude::*;
use reach::{Cut, passed_on_by};
use rustc_hash::FxHashMap;
use serde::Serialize;
use source::SourceNames;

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

/// Also returns, for each module, the other units that a new public name in it rebuilds.
pub fn all(
    build: &Build,
    uses: &Uses,
    times: &Times,
    critical_path: &[usize],
    commits_of: &dyn Fn(usize) -> Option<usize>,
) -> (Vec<Advice>, Vec<FixedBitSet>) {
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
    let modules = (0..uses.modules.len()).into_par_iter();
    (
        all,
        modules.map(|id| adviser.reach(id, Cut::Nothing)).collect(),
    )
}

/// The first few by `promise`.
fn most_promising<T>(mut candidates: Vec<T>, promise: impl Fn(&T) -> f64) -> Vec<T> {
    candidates.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
    candidates.truncate(MOST_CANDIDATES);
    candidates
}

impl Adviser<'_> {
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
