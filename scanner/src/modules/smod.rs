//! Whether gfortran writes `m.smod` for a module, which depends on what the module imports.
//!
//! It does when a separate module procedure is among the module's symbols, hidden ones included.
//! A `use` loads the names that it asks for, all that those refer to, and, whatever its `only`
//! list says, the dispatch table of every derived type, with all that the type refers to.

use crate::{
    ModuleName,
    modules::sexpr::{self, Sexpr},
    source::{
        Provided,
        exports::{Fact, TYPE_MARK},
    },
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{hash::Hash, sync::Arc};

/// Which of a module's names bring a separate module procedure along when imported.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Carriers {
    writes_smod: bool,
    /// Whether a dispatch table carries one, and with it every `use` of the module.
    always: bool,
    /// Left empty when `always` holds.
    public: FxHashSet<Box<str>>,
}

impl Carriers {
    /// `imported` answers for each module that `module` uses, earlier ones of its file too.
    pub fn of_module(
        module: &Provided,
        imported: &mut dyn FnMut(&ModuleName) -> Option<Arc<Carriers>>,
    ) -> Self {
        let mut uses = Vec::new();
        let mut facts = module.exports.facts().peekable();
        while let Some((fact @ (Fact::UseAll | Fact::UseOnly), name)) = facts.next() {
            let mut list = Vec::new();
            while let Some((_, remote)) = facts.next_if(|(fact, _)| *fact == Fact::Import) {
                let local = facts.next_if(|(fact, _)| *fact == Fact::As);
                list.push((local.map_or(remote, |(_, local)| local), remote));
            }
            match imported(&ModuleName::new(name)) {
                Some(source) if source.always => return Self::always(),
                Some(source) if !source.public.is_empty() => uses.push((source, fact, list)),
                _ => {}
            }
        }
        let mut carrying = FxHashSet::default();
        for (source, fact, list) in &uses {
            let listed = list
                .iter()
                .filter(|(_, remote)| source.public.contains(canonical(remote)));
            carrying.extend(listed.map(|(local, _)| canonical(local)));
            if *fact == Fact::UseAll {
                let renamed: FxHashSet<_> = list.iter().map(|(_, remote)| *remote).collect();
                let names = source.public.iter().map(|name| &**name);
                carrying.extend(names.filter(|name| !renamed.contains(name)));
            }
        }
        if carrying.is_empty() && !module.declares_separate_procedure {
            return Self::default();
        }
        Self::from_declarations(module, carrying)
    }

    fn always() -> Self {
        Self {
            writes_smod: true,
            always: true,
            public: FxHashSet::default(),
        }
    }

    fn from_declarations<'a>(module: &'a Provided, mut carrying: FxHashSet<&'a str>) -> Self {
        let mut referrers: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
        let mut access = FxHashMap::default();
        let mut types = Vec::new();
        let mut subject = "";
        for (fact, name) in module
            .exports
            .facts()
            .map(|(fact, name)| (fact, canonical(name)))
        {
            match fact {
                Fact::Separate => drop(carrying.insert(name)),
                Fact::Public | Fact::Private => drop(access.insert(name, fact)),
                Fact::Type | Fact::Dispatched => types.push((fact, name)),
                Fact::Subject => subject = name,
                Fact::Refers => referrers.entry(name).or_default().push(subject),
                Fact::UseAll | Fact::UseOnly | Fact::Import | Fact::As => {}
            }
        }
        spread(&mut carrying, &referrers);
        // Only a type that is private by name can lack a dispatch table.
        let has_table =
            |fact, name| fact == Fact::Dispatched || access.get(name) != Some(&Fact::Private);
        if types.iter().any(|&(fact, name)| {
            carrying.contains(&*format!("{TYPE_MARK}{name}")) && has_table(fact, name)
        }) {
            return Self::always();
        }
        carrying.retain(|name| {
            !name.starts_with(TYPE_MARK)
                && access.get(name).or(access.get("")) != Some(&Fact::Private)
        });
        Self {
            writes_smod: true,
            always: false,
            public: carrying.into_iter().map(Box::from).collect(),
        }
    }

    /// From the bytes of a gfortran `.mod` file. One that cannot be read carries nothing.
    pub fn of_module_file(bytes: &[u8]) -> Self {
        let text = sexpr::module_text(bytes).unwrap_or_default();
        let sections = sexpr::parse(&text).unwrap_or_default();
        Self::from_sections(&sections).unwrap_or_default()
    }

    fn from_sections(sections: &[Sexpr]) -> Option<Self> {
        let [operators, user_operators, generics, .., symbols, names] = sections else {
            return None;
        };
        let mut carrying = FxHashSet::default();
        let mut referrers: FxHashMap<i64, Vec<i64>> = FxHashMap::default();
        for symbol in symbols.list()?.chunks_exact(6) {
            let (id, body) = (symbol[0].integer()?, symbol[5].list()?);
            // Namespace 1 is the module's own: what a procedure imports does not count.
            if symbol[4] == Sexpr::Integer(1)
                && body
                    .first()?
                    .list()?
                    .contains(&Sexpr::Atom("MODULE_PROCEDURE"))
            {
                carrying.insert(id);
            }
            for other in references(body) {
                referrers.entry(other).or_default().push(id);
            }
        }
        let writes_smod = !carrying.is_empty();
        spread(&mut carrying, &referrers);
        let carries = |items: &[Sexpr]| {
            let mut ids = items.iter().filter_map(Sexpr::integer);
            ids.any(|id| carrying.contains(&id))
        };
        let mut public = FxHashSet::<Box<str>>::default();
        for entry in names
            .list()?
            .chunks_exact(3)
            .filter(|entry| carries(&entry[2..]))
        {
            let name = entry[0].string()?;
            if name.starts_with("__vtab_") || name.starts_with("__vtype_") {
                return Some(Self::always());
            }
            public.insert(name.to_ascii_lowercase().into());
        }
        for (section, before, after) in [(generics, "", ""), (user_operators, "operator(.", ".)")] {
            let entries = section.list()?.iter().filter_map(Sexpr::list);
            for entry in entries.filter(|entry| carries(entry)) {
                public.insert(format!("{before}{}{after}", entry.first()?.string()?).into());
            }
        }
        for (specifics, name) in operators.list()?.iter().zip(OPERATORS) {
            if carries(specifics.list()?) {
                public.insert(canonical(name).into());
            }
        }
        Some(Self {
            writes_smod,
            always: false,
            public,
        })
    }

    pub fn writes_smod(&self) -> bool {
        self.writes_smod
    }
}

/// Adds all that refers, directly or not, to a member of `carrying`.
fn spread<T: Copy + Eq + Hash>(carrying: &mut FxHashSet<T>, referrers: &FxHashMap<T, Vec<T>>) {
    let mut pending: Vec<T> = carrying.iter().copied().collect();
    while let Some(name) = pending.pop() {
        let direct = referrers.get(&name).into_iter().flatten();
        pending.extend(direct.filter(|&&referrer| carrying.insert(referrer)));
    }
}

/// The symbols that the body of a symbol refers to. Ids are plain integers, known by their place.
fn references(body: &[Sexpr]) -> Vec<i64> {
    use Sexpr::{Atom, Integer, List, String};
    let mut ids = Vec::new();
    // After the type come a namespace, a common block, the dummies, one or two lists, the result,
    // and for a derived type a list that starts with its finalizers.
    let is_type = |item: &Sexpr| matches!(item.list(), Some([Atom(_), Integer(_), ..]));
    if let Some(at) = body.iter().position(is_type)
        && let [_, _, _, List(dummies), rest @ ..] = &body[at..]
    {
        ids.extend(dummies.iter().filter_map(Sexpr::integer));
        let mut from_result = rest.iter().skip_while(|item| item.integer().is_none());
        ids.extend(from_result.next().and_then(Sexpr::integer));
        if let Some([List(finalizers), ..]) = from_result.next().and_then(Sexpr::list) {
            ids.extend(finalizers.iter().filter_map(Sexpr::integer));
        }
    }
    let mut pending: Vec<&[Sexpr]> = body.iter().filter_map(Sexpr::list).collect();
    while let Some(list) = pending.pop() {
        match list {
            [
                Atom("DERIVED" | "CLASS" | "UNION"),
                Integer(id),
                Integer(interface),
                ..,
            ] => {
                ids.extend([id, interface]);
            }
            [Atom(_), Integer(_), Integer(id), ..]
            | [
                Atom("VARIABLE" | "FUNCTION"),
                List(_),
                Integer(_),
                Integer(id),
                ..,
            ]
            | [.., Atom("NO_PPC"), String(_), Integer(_), Integer(id)] => ids.push(*id),
            _ => {}
        }
        pending.extend(list.iter().filter_map(Sexpr::list));
    }
    ids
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
    let (symbols, words) = OPERATORS[12..24].split_at(6);
    words
        .iter()
        .position(|word| *word == name)
        .map_or(name, |index| symbols[index])
}
