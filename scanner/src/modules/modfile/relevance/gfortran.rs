//! gfortran's modules are self-contained tables, whose entries refer to each other by number.
//!
//! A new entity renumbers the rest, so references are hashed by the order in which the walk meets
//! them. An integer in a place that is not known is both hashed as it stands and followed: that
//! can only cost a compile.

use super::{Relevance, finish, ignores_unnamed_entities};
use crate::{
    modules::sexpr::{self, Sexpr},
    source::outline::Mentions,
};
use std::{
    collections::{HashMap, VecDeque},
    io::Read,
};

/// gfortran 5 to 14 write version 15. Version 16 adds a corank to each expression.
const HEADERS: [&[u8]; 2] = [
    b"GFORTRAN module version '15'",
    b"GFORTRAN module version '16'",
];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Value,
    Reference,
    Unknown,
}

/// name, module, binding label, namespace, body
struct Symbol<'a>(&'a [Sexpr<'a>]);

struct Walk<'a> {
    symbols: HashMap<i64, Symbol<'a>>,
    /// The entries of the name table that the compiler made for a derived type, by that type.
    made_for: HashMap<i64, Vec<&'a [Sexpr<'a>]>>,
    numbers: HashMap<i64, usize>,
    pending: VecDeque<i64>,
    text: Vec<u8>,
}

pub fn relevance(bytes: &[u8], mentions: &Mentions) -> Option<Relevance> {
    let mut header = [0; HEADERS[0].len()];
    flate2::read::GzDecoder::new(bytes)
        .read_exact(&mut header)
        .ok()
        .filter(|()| HEADERS.contains(&&header[..]))?;
    let text = sexpr::module_text(bytes)?;
    let sections = sexpr::parse(&text)?;
    let [
        operators,
        user_operators,
        generics,
        commons,
        equivalences,
        reductions,
        symbols,
        names,
    ] = &sections[..]
    else {
        return None;
    };
    let symbol = |entry| {
        let entry: &[Sexpr] = entry;
        Some((entry[0].integer()?, Symbol(entry.get(1..6)?)))
    };
    let symbols = symbols
        .list()?
        .chunks(6)
        .map(symbol)
        .collect::<Option<_>>()?;
    let mut walk = Walk {
        symbols,
        made_for: HashMap::new(),
        numbers: HashMap::new(),
        pending: VecDeque::new(),
        text: Vec::new(),
    };
    let (roots, made) = walk.sort_names(names.list()?, mentions)?;

    if !ignores_unnamed_entities() {
        walk.node(operators, Role::Reference);
        walk.node(user_operators, Role::Reference);
        for common in commons.list()? {
            walk.items(common.list()?, |at| {
                if at == 1 {
                    Role::Reference
                } else {
                    Role::Value
                }
            });
        }
        walk.node(equivalences, Role::Unknown);
        walk.node(reductions, Role::Unknown);
    }
    for generic in generics.list()? {
        if mentions.has(generic.list()?.first()?.string()?) {
            walk.node(generic, Role::Reference);
        }
    }
    roots.into_iter().for_each(|entry| walk.name_entry(entry));
    let mut hasher = blake3::Hasher::new();
    let to_object = finish(hasher.update(&walk.drain()?));
    // An `only` list does not keep the tables of other types out of the user's own module file.
    made.into_iter().for_each(|entry| walk.name_entry(entry));
    Some(Relevance {
        to_object,
        to_modules: finish(hasher.update(&walk.drain()?)),
    })
}

/// A module that is private by default leaves its own name out of its name table.
pub fn is_private_by_default(bytes: &[u8], module: &str) -> Option<bool> {
    let text = sexpr::module_text(bytes)?;
    let sections = sexpr::parse(&text)?;
    Some(
        sections
            .last()?
            .list()?
            .iter()
            .all(|item| item.string() != Some(module)),
    )
}

impl<'a> Symbol<'a> {
    fn field(&self, at: usize) -> &'a str {
        self.0[at].string().unwrap_or_default()
    }

    fn attributes(&self) -> impl Iterator<Item = &'a str> {
        let list = self.0[4]
            .list()
            .and_then(|body| body.first()?.list())
            .unwrap_or_default();
        list.iter().filter_map(atom)
    }

    /// Whether it is known to affect only the code that names it.
    fn needs_a_mention(&self) -> bool {
        let is_global = |attribute: &str| {
            ["OMP", "OACC", "CRAY", "IN_COMMON", "IS_BIND_C"]
                .iter()
                .any(|start| attribute.starts_with(start))
        };
        matches!(
            self.attributes().next(),
            Some("PARAMETER" | "VARIABLE" | "PROCEDURE" | "DERIVED" | "NAMELIST")
        ) && self.field(2).is_empty()
            && !self.field(1).contains("ieee_")
            && !self.attributes().any(is_global)
    }
}

fn atom<'a>(item: &Sexpr<'a>) -> Option<&'a str> {
    if let Sexpr::Atom(text) = item {
        Some(text)
    } else {
        None
    }
}

type NameEntries<'a> = Vec<&'a [Sexpr<'a>]>;

impl<'a> Walk<'a> {
    /// Of the name table's entries (name, ambiguous, symbol): those that count in any case, and
    /// those, such as `__vtab_m_T`, that count once their type does.
    fn sort_names(
        &mut self,
        names: &'a [Sexpr<'a>],
        mentions: &Mentions,
    ) -> Option<(NameEntries<'a>, NameEntries<'a>)> {
        let derived = self
            .symbols
            .iter()
            .filter(|(_, symbol)| symbol.attributes().next() == Some("DERIVED"));
        let mut types = HashMap::<_, Vec<_>>::new();
        derived.for_each(|(id, symbol)| {
            types
                .entry(format!("{}_{}", symbol.field(1), symbol.field(0)))
                .or_default()
                .push(*id)
        });
        let (mut roots, mut made) = (Vec::new(), Vec::new());
        for entry in names.chunks(3) {
            let (name, symbol) = (
                entry[0].string()?,
                self.symbols.get(&entry.get(2)?.integer()?)?,
            );
            let about = ["__vtab_", "__vtype_", "__def_init_", "__class_"]
                .iter()
                .find_map(|start| name.strip_prefix(start));
            let ends = about.into_iter().flat_map(|about| {
                about
                    .match_indices('_')
                    .map(|(at, _)| &about[..at])
                    .chain([about])
            });
            let owners: Vec<i64> = ends
                .filter_map(|key| types.get(key))
                .flatten()
                .copied()
                .collect();
            if !owners.is_empty() {
                owners
                    .iter()
                    .for_each(|owner| self.made_for.entry(*owner).or_default().push(entry));
                made.push(entry);
            } else if mentions.has(&name.to_ascii_lowercase())
                || !(ignores_unnamed_entities()
                    || name.starts_with(char::is_alphabetic) && symbol.needs_a_mention())
            {
                roots.push(entry);
            }
        }
        Some((roots, made))
    }

    fn name_entry(&mut self, entry: &[Sexpr]) {
        self.items(entry, |at| {
            if at == 2 {
                Role::Reference
            } else {
                Role::Value
            }
        });
    }

    /// Visits every symbol that has been referred to, and hands over the text so far.
    fn drain(&mut self) -> Option<Vec<u8>> {
        while let Some(id) = self.pending.pop_front() {
            // Namespaces and components have numbers too.
            let Some(Symbol(fields)) = self.symbols.get(&id) else {
                continue;
            };
            let fields: &[Sexpr] = fields;
            self.items(&fields[..4], |_| Role::Reference);
            self.body(fields[4].list()?)?;
            self.made_for
                .remove(&id)
                .into_iter()
                .flatten()
                .for_each(|entry| self.name_entry(entry));
        }
        Some(std::mem::take(&mut self.text))
    }

    /// Attributes, components and type; namespace, next in common and dummies; value and shape;
    /// result; bound procedures, type parameters and namelist; then plain numbers.
    fn body(&mut self, body: &[Sexpr]) -> Option<()> {
        let integer_from = |start: usize| {
            Some(
                start
                    + body
                        .get(start..)?
                        .iter()
                        .position(|item| item.integer().is_some())?,
            )
        };
        let namespace = integer_from(0)?;
        let (dummies, result) = (namespace + 2, integer_from(namespace + 2)?);
        let bound = result
            + body[result..]
                .iter()
                .position(|item| item.list().is_some())?;
        let namelist = bound + 2;
        body.get(namelist)?.list()?;
        for (at, item) in body.iter().enumerate() {
            match item {
                Sexpr::Integer(_) => self.node(
                    item,
                    if at < bound {
                        Role::Reference
                    } else {
                        Role::Value
                    },
                ),
                _ if at == dummies || at == namelist => self.node(item, Role::Reference),
                // The final procedures come first.
                Sexpr::List(parts) if at == bound => self.items(parts, |part| {
                    if part == 0 {
                        Role::Reference
                    } else {
                        Role::Unknown
                    }
                }),
                _ => self.node(item, Role::Unknown),
            }
        }
        Some(())
    }

    fn items(&mut self, items: &[Sexpr], role: impl Fn(usize) -> Role) {
        self.text.push(b'(');
        items
            .iter()
            .enumerate()
            .for_each(|(at, item)| self.node(item, role(at)));
        self.text.push(b')');
    }

    /// `Role::Reference` reaches into lists. For the other roles a list's shape decides.
    fn node(&mut self, node: &Sexpr, role: Role) {
        match node {
            Sexpr::List(items) if role == Role::Reference => self.items(items, |_| role),
            Sexpr::List(items) => self.items(items, |at| role_by_shape(items, at)),
            Sexpr::Atom(text) | Sexpr::String(text) => {
                self.text
                    .extend(if atom(node).is_some() { b" " } else { b"'" });
                self.text
                    .extend(text.len().to_le_bytes().into_iter().chain(text.bytes()));
            }
            Sexpr::Integer(value) => {
                if role != Role::Reference || *value == 0 {
                    self.text
                        .extend([b'='].into_iter().chain(value.to_le_bytes()));
                }
                if role != Role::Value && *value != 0 {
                    let next = self.numbers.len();
                    let number = *self.numbers.entry(*value).or_insert(next);
                    self.pending.extend((number == next).then_some(*value));
                    self.text
                        .extend([b'#'].into_iter().chain(number.to_le_bytes()));
                }
            }
        }
    }
}

/// The layouts are those of gcc/fortran/module.cc.
fn role_by_shape(items: &[Sexpr], at: usize) -> Role {
    use Sexpr::{Atom, Integer, List, String};
    let reference_if = |condition| {
        if condition {
            Role::Reference
        } else {
            Role::Value
        }
    };
    let is_integer = |at: usize| matches!(items.get(at), Some(Integer(_)));
    match items {
        _ if !is_integer(at) => Role::Unknown,
        // A type: kind or derived type, interface, two flags.
        [
            Atom(kind),
            Integer(_),
            Integer(_),
            Integer(_),
            Integer(_),
            Atom(_),
            ..,
        ] => reference_if(at == 2 || (at == 1 && matches!(*kind, "DERIVED" | "CLASS" | "UNION"))),
        // An expression: type, rank, perhaps corank, then the symbol. A call ends with its callee.
        [Atom("VARIABLE" | "FUNCTION"), List(_), Integer(_), ..] => {
            reference_if(at > 2 && !is_integer(at + 1) && !matches!(items[at - 1], String(_)))
        }
        [
            Atom("CONSTANT" | "OP" | "ARRAY" | "STRUCTURE" | "NULL"),
            List(_),
            Integer(_),
            ..,
        ] => Role::Value,
        [Atom("COMPONENT"), Integer(_), Integer(_)] => Role::Reference,
        [Atom("ELEMENT" | "FULL" | "SECTION"), Integer(_), ..] => Role::Value,
        // Attributes.
        [
            Atom(_),
            Atom(_),
            Atom(_),
            Atom(_),
            Atom(_),
            Integer(_),
            Integer(_),
            ..,
        ] => Role::Value,
        // A bound procedure: the position of the passed object, then the procedure.
        [
            Atom(_),
            Atom(_),
            Atom(_),
            Atom(_),
            Atom("PPC" | "NO_PPC"),
            String(_),
            Integer(_),
            ..,
        ] => reference_if(at == 7),
        // A component.
        [Integer(_), String(_), List(_), ..] if at == 0 => Role::Reference,
        // An array's rank and corank.
        [Integer(_), Integer(_), Atom(_), ..] if at < 2 => Role::Value,
        _ => Role::Unknown,
    }
}
