//! `use` statements that nothing needs.

use super::{Advice, AdviceKind, Adviser, most_promising, reach::Cut, source};
use fixedbitset::FixedBitSet;
use fortmod_scanner::Location;
use rayon::prelude::*;

impl Adviser<'_> {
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

    pub fn unused_uses(&self) -> Vec<Advice> {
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
}
