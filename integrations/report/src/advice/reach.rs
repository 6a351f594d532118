//! How far a new public name in a module spreads, which is the usual change of an interface.

use super::{Adviser, exports::Exports};
use crate::uses::Uses;
use fixedbitset::FixedBitSet;
use fortmod_scanner::toolchain::family::ModuleFormat;

/// What a change takes out of the graph.
#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    Nothing,
    Use { unit: usize, module: usize },
    PassingOn { module: usize },
}

pub fn passed_on_by(uses: &Uses, exports: &Exports) -> Vec<Vec<usize>> {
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

impl Adviser<'_> {
    /// Only gfortran's module files stay the same when a module that they keep private gains a name.
    pub fn hides_private_changes(&self, unit: usize) -> bool {
        self.build.graph.units[unit]
            .context
            .toolchain
            .family
            .conventions()
            .module_format
            == ModuleFormat::Gfortran
    }

    /// The units that a new public name in `changed` rebuilds. gfortran may rewrite a module although it
    /// keeps the name private, so without a `use` only a unit that no other way leads to counts as spared.
    pub fn reach(&self, changed: usize, cut: Cut) -> FixedBitSet {
        let (mut units, mut seen) = (
            FixedBitSet::with_capacity(self.uses.used.len()),
            FixedBitSet::with_capacity(2 * self.uses.modules.len()),
        );
        let assumes_the_worst = matches!(cut, Cut::Use { .. });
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
                    pending.extend(self.uses.provided[unit].iter().map(|next| {
                        (
                            *next,
                            assumes_the_worst || !self.hides_private_changes(unit),
                        )
                    }));
                }
            }
            let further = self.passed_on_by[id]
                .iter()
                .filter(|next| is_public && cut != Cut::PassingOn { module: **next });
            pending.extend(further.map(|next| (*next, true)));
        }
        units
    }
}
