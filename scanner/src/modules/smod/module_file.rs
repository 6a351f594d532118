//! The triggers of a module that only its gfortran `.mod` file describes.

use super::{OPERATORS, SmodPredictor, SmodTriggers, canonical, spread};
use crate::modules::sexpr::{self, Sexpr};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

impl SmodPredictor {
    /// A file that cannot be read has no triggers.
    pub fn of_module_file(&mut self, bytes: &[u8]) -> SmodTriggers {
        let text = sexpr::module_text(bytes).unwrap_or_default();
        let sections = sexpr::parse(&text).unwrap_or_default();
        self.of_sections(&sections).unwrap_or_default()
    }

    fn of_sections(&mut self, sections: &[Sexpr]) -> Option<SmodTriggers> {
        let [operators, user_operators, generics, .., symbols, names] = sections else {
            return None;
        };
        let mut triggers = FxHashSet::default();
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
                triggers.insert(id);
            }
            for other in references(body) {
                referrers.entry(other).or_default().push(id);
            }
        }
        let writes_smod = !triggers.is_empty();
        spread(&mut triggers, &referrers);
        let any_triggers = |items: &[Sexpr]| {
            let mut ids = items.iter().filter_map(Sexpr::integer);
            ids.any(|id| triggers.contains(&id))
        };
        let mut public = FixedBitSet::new();
        for entry in names
            .list()?
            .chunks_exact(3)
            .filter(|entry| any_triggers(&entry[2..]))
        {
            let name = entry[0].string()?;
            if name.starts_with("__vtab_") || name.starts_with("__vtype_") {
                return Some(SmodTriggers::always());
            }
            public.grow_and_insert(self.number(&name.to_ascii_lowercase()));
        }
        for (section, before, after) in [(generics, "", ""), (user_operators, "operator(.", ".)")] {
            let entries = section.list()?.iter().filter_map(Sexpr::list);
            for entry in entries.filter(|entry| any_triggers(entry)) {
                let name = format!("{before}{}{after}", entry.first()?.string()?);
                public.grow_and_insert(self.number(&name));
            }
        }
        for (specifics, name) in operators.list()?.iter().zip(OPERATORS) {
            if any_triggers(specifics.list()?) {
                public.grow_and_insert(self.number(canonical(name)));
            }
        }
        Some(SmodTriggers {
            writes_smod,
            always: false,
            public,
        })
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
