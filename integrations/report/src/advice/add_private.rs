//! Modules that pass on all that they use, for lack of `private`.

use super::{Advice, AdviceKind, Adviser, most_promising, reach::Cut, source};
use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use std::collections::BTreeSet;

impl Adviser<'_> {
    pub fn missing_privates(&self) -> Vec<Advice> {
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
}
