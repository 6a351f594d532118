//! The names that each module gives its users.

use super::source::{Import, SourceNames};
use crate::uses::Uses;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

/// A module may pass on thousands of names, which bit sets make cheap.
#[derive(Clone, Default)]
pub struct NameSet {
    pub numbers: FixedBitSet,
    /// Whether one is an operator, an assignment or defined I/O, which no statement has to name.
    pub has_operators: bool,
    /// Whether some may not exist.
    pub has_guesses: bool,
    /// Whether there may be others, as from a module outside the build.
    pub is_incomplete: bool,
    /// Whether a directive of this module or of one below it may matter, whatever is imported.
    pub is_opaque: bool,
}

pub struct Exports<'a> {
    uses: &'a Uses,
    /// For each unit.
    pub sources: &'a [Option<SourceNames>],
    /// For each module.
    pub of_module: Vec<NameSet>,
    numbers: FxHashMap<&'a str, usize>,
    /// By number: the name, and how many modules declare it.
    pub names: Vec<(&'a str, usize)>,
}

impl<'a> Exports<'a> {
    pub fn new(uses: &'a Uses, sources: &'a [Option<SourceNames>]) -> Self {
        let mut all = Self {
            uses,
            sources,
            of_module: Vec::new(),
            numbers: FxHashMap::default(),
            names: Vec::new(),
        };
        for source in sources.iter().flatten() {
            let declared = source
                .units
                .iter()
                .flat_map(|unit| &unit.module)
                .flat_map(|module| &module.names);
            let public = source
                .units
                .iter()
                .flat_map(|unit| &unit.module)
                .flat_map(|module| &module.public);
            let listed = source
                .imports
                .iter()
                .flat_map(|import| &import.statement.names);
            for (name, is_new) in declared
                .map(|name| (name, true))
                .chain(public.map(|name| (name, false)))
                .chain(listed.map(|(local, remote)| (local, local != remote)))
            {
                let number = *all.numbers.entry(name).or_insert(all.names.len());
                if number == all.names.len() {
                    all.names.push((name, 0));
                }
                all.names[number].1 += usize::from(is_new);
            }
        }
        for id in 0..uses.modules.len() {
            let exports = all.exported(id).unwrap_or(NameSet {
                is_opaque: true,
                ..NameSet::default()
            });
            all.of_module.push(exports);
        }
        all
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }

    fn insert(&self, set: &mut NameSet, name: &str) {
        set.has_operators |= name.contains('(');
        self.number(name)
            .into_iter()
            .for_each(|number| set.numbers.grow_and_insert(number));
    }

    /// The module that an import of `unit` gets, if the build has it.
    pub fn imported_module(&self, unit: usize, import: &Import) -> Option<usize> {
        let mut visible = self.uses.provided[unit]
            .iter()
            .chain(&self.uses.used[unit])
            .copied();
        visible.find(|id| self.uses.modules[*id].name.as_str() == import.statement.module)
    }

    /// By their local names.
    pub fn imported(&self, unit: usize, import: &Import) -> NameSet {
        let module = self
            .imported_module(unit, import)
            .and_then(|id| self.of_module.get(id));
        let mut set = match module {
            _ if import.statement.has_only => NameSet {
                is_opaque: module.is_some_and(|it| it.is_opaque),
                ..NameSet::default()
            },
            Some(module) => module.clone(),
            None => NameSet {
                is_incomplete: true,
                ..NameSet::default()
            },
        };
        // A name that is renamed is no longer there, unless another statement brings it.
        set.has_guesses |= !import.statement.has_only && !import.statement.names.is_empty();
        import
            .statement
            .names
            .iter()
            .for_each(|(local, _)| self.insert(&mut set, local));
        set
    }

    fn exported(&self, id: usize) -> Option<NameSet> {
        let module = &self.uses.modules[id];
        let source = self.sources[module.unit].as_ref()?;
        let (index, declared) = source.module(module.name.as_str())?;
        let mut set = NameSet {
            is_opaque: declared.is_opaque,
            ..NameSet::default()
        };
        for import in source
            .imports
            .iter()
            .filter(|it| it.unit == index && it.is_at_top)
        {
            let imported = self.imported(module.unit, import);
            set.is_opaque |= imported.is_opaque;
            if !declared.is_private_by_default {
                set.numbers.union_with(&imported.numbers);
                set.has_operators |= imported.has_operators;
                set.has_guesses |= imported.has_guesses;
                set.is_incomplete |= imported.is_incomplete;
            }
        }
        set.has_guesses |= declared.has_guesses && !declared.is_private_by_default;
        let own = declared
            .names
            .difference(&declared.private)
            .filter(|_| !declared.is_private_by_default);
        own.chain(&declared.public)
            .for_each(|name| self.insert(&mut set, name));
        for number in declared.private.iter().filter_map(|name| self.number(name)) {
            if set.numbers.contains(number) {
                set.numbers.remove(number);
            }
        }
        Some(set)
    }

    /// The names that the source of `unit` may mention outside its `use` statements.
    pub fn mentioned(&self, unit: usize) -> Option<FixedBitSet> {
        let mentions = &self.sources[unit].as_ref()?.mentions;
        Some(match mentions.words() {
            Some(words) => words.filter_map(|word| self.number(word)).collect(),
            None => (0..self.names.len())
                .filter(|number| mentions.has(self.names[*number].0))
                .collect(),
        })
    }
}
