//! Whether gfortran writes `m.smod` for a module, which depends on what the module imports.
//!
//! It does when a separate module procedure is among the module's symbols, hidden ones included.
//! A `use` loads the names that it asks for, all that those refer to, and, whatever its `only`
//! list says, the dispatch table of every derived type, with all that the type refers to.

mod module_file;

use crate::{
    ModuleName,
    source::{
        Exports, Provided,
        exports::{Fact, TYPE_MARK},
    },
};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{hash::Hash, sync::Arc};

/// The names of a module that load a separate module procedure when imported, and so make
/// gfortran write a `.smod` for the importer too.
#[derive(Debug, Default)]
pub struct SmodTriggers {
    pub writes_smod: bool,
    /// Whether a dispatch table refers to one, so that every `use` of the module is a trigger.
    always: bool,
    /// The public triggers, as `SmodPredictor` numbers them. Left empty when `always` holds.
    public: FixedBitSet,
}

/// Numbers the names of one project. A module may pass on thousands, which bit sets make cheap.
#[derive(Default)]
pub struct SmodPredictor(FxHashMap<Box<str>, usize>);

impl SmodTriggers {
    /// If so, the triggers of an importer depend on its declarations.
    pub fn has_names(&self) -> bool {
        !self.public.is_clear()
    }

    fn always() -> Self {
        Self {
            writes_smod: true,
            always: true,
            public: FixedBitSet::new(),
        }
    }
}

impl SmodPredictor {
    /// `imported` answers for each module that `module` uses, earlier ones of its file too.
    /// `exports` is called only if the answer depends on the module's declarations.
    pub fn of_module<'a>(
        &mut self,
        module: &Provided,
        imported: impl Fn(&ModuleName) -> Option<Arc<SmodTriggers>>,
        exports: impl FnOnce() -> Option<&'a Exports>,
    ) -> SmodTriggers {
        let mut may_have_triggers = module.declares_separate_procedure;
        for source in module.uses.iter().filter_map(&imported) {
            if source.always {
                return SmodTriggers::always();
            }
            may_have_triggers |= source.has_names();
        }
        let Some(exports) = may_have_triggers.then(exports).flatten() else {
            return SmodTriggers {
                writes_smod: module.declares_separate_procedure,
                ..SmodTriggers::default()
            };
        };
        let triggers = self.imported_triggers(exports, imported);
        if triggers.is_clear() && !module.declares_separate_procedure {
            return SmodTriggers::default();
        }
        self.with_declarations(exports, triggers)
    }

    fn number(&mut self, name: &str) -> usize {
        let next = self.0.len();
        self.0
            .get(name)
            .copied()
            .unwrap_or_else(|| *self.0.entry(name.into()).or_insert(next))
    }

    fn holds(&self, set: &FixedBitSet, name: &str) -> bool {
        self.0.get(name).is_some_and(|number| set.contains(*number))
    }

    fn remove(&self, set: &mut FixedBitSet, name: &str) {
        if self.holds(set, name) {
            set.remove(self.0[name]);
        }
    }

    /// By the names that they have in the importing module.
    fn imported_triggers(
        &mut self,
        exports: &Exports,
        imported: impl Fn(&ModuleName) -> Option<Arc<SmodTriggers>>,
    ) -> FixedBitSet {
        let mut triggers = FixedBitSet::new();
        let mut facts = exports.facts().peekable();
        while let Some((fact @ (Fact::UseAll | Fact::UseOnly), name)) = facts.next() {
            let source = imported(&ModuleName::new(name)).unwrap_or_default();
            let mut unlisted = if fact == Fact::UseAll {
                source.public.clone()
            } else {
                FixedBitSet::new()
            };
            while let Some((_, remote)) = facts.next_if(|(fact, _)| *fact == Fact::Import) {
                let renamed = facts.next_if(|(fact, _)| *fact == Fact::As);
                if self.holds(&source.public, canonical(remote)) {
                    self.remove(&mut unlisted, canonical(remote));
                    let local = renamed.map_or(remote, |(_, local)| local);
                    triggers.grow_and_insert(self.number(canonical(local)));
                }
            }
            triggers.union_with(&unlisted);
        }
        triggers
    }

    /// Adds the module's own names that are triggers or refer to one, and drops the private names.
    fn with_declarations(&mut self, exports: &Exports, mut public: FixedBitSet) -> SmodTriggers {
        let mut own = FxHashSet::default();
        let mut referrers: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
        let mut access = FxHashMap::default();
        let mut types = Vec::new();
        let mut subject = "";
        for (fact, name) in exports.facts().map(|(fact, name)| (fact, canonical(name))) {
            match fact {
                Fact::Separate => drop(own.insert(name)),
                Fact::Public | Fact::Private => drop(access.insert(name, fact)),
                Fact::Type | Fact::Dispatched => types.push((fact, name)),
                Fact::Subject => subject = name,
                Fact::Refers => referrers.entry(name).or_default().push(subject),
                Fact::UseAll | Fact::UseOnly | Fact::Import | Fact::As => {}
            }
        }
        own.extend(referrers.keys().filter(|name| self.holds(&public, name)));
        spread(&mut own, &referrers);
        // Only a type that is private by name can lack a dispatch table.
        let has_table =
            |fact, name| fact == Fact::Dispatched || access.get(name) != Some(&Fact::Private);
        if (types.iter()).any(|&(fact, name)| {
            own.contains(&*format!("{TYPE_MARK}{name}")) && has_table(fact, name)
        }) {
            return SmodTriggers::always();
        }
        for name in own.into_iter().filter(|name| !name.starts_with(TYPE_MARK)) {
            public.grow_and_insert(self.number(name));
        }
        let named = |wanted| {
            access
                .iter()
                .filter(move |(_, fact)| **fact == wanted)
                .map(|(name, _)| *name)
        };
        if access.get("") == Some(&Fact::Private) {
            let kept = named(Fact::Public).filter(|name| self.holds(&public, name));
            public = kept.map(|name| self.0[name]).collect();
        } else {
            named(Fact::Private).for_each(|name| self.remove(&mut public, name));
        }
        SmodTriggers {
            writes_smod: true,
            always: false,
            public,
        }
    }
}

/// Adds all that refers, directly or not, to a member of `triggers`.
fn spread<T: Copy + Eq + Hash>(triggers: &mut FxHashSet<T>, referrers: &FxHashMap<T, Vec<T>>) {
    let mut pending: Vec<T> = triggers.iter().copied().collect();
    while let Some(name) = pending.pop() {
        let direct = referrers.get(&name).into_iter().flatten();
        pending.extend(direct.filter(|&&referrer| triggers.insert(referrer)));
    }
}

/// In the order of a module file's first section.
#[rustfmt::skip]
const OPERATORS: [&str; 26] = [
    "operator(+)", "operator(-)", "operator(+)", "operator(-)", "operator(*)", "operator(/)",
    "operator(**)", "operator(//)", "operator(.and.)", "operator(.or.)", "operator(.eqv.)",
    "operator(.neqv.)", "operator(==)", "operator(/=)", "operator(>)", "operator(>=)",
    "operator(<)", "operator(<=)", "operator(.eq.)", "operator(.ne.)", "operator(.gt.)",
    "operator(.ge.)", "operator(.lt.)", "operator(.le.)", "operator(.not.)", "assignment(=)",
];

/// A relational operator has two spellings.
fn canonical(name: &str) -> &str {
    if !name.ends_with(".)") {
        return name;
    }
    let (symbols, words) = OPERATORS[12..24].split_at(6);
    words
        .iter()
        .position(|word| *word == name)
        .map_or(name, |index| symbols[index])
}
