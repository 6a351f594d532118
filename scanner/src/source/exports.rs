//! What a module imports, what it makes public, and which of its names refer to which.
//!
//! Only `smod` needs this, and for few modules, so a source is read a second time for it.

use super::{
    Nature,
    cursor::{Cursor, is_name_byte},
    interest::Interest,
    lines::split_while,
    nesting::Heading,
    statement::{Subprogram, Use, type_specifier},
};
use rustc_hash::FxHashSet;

/// Tells a derived type from the generic interface of the same name, its constructor.
pub(crate) const TYPE_MARK: &str = "%";

/// Words, each a `Fact`'s letter and a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Exports(Box<str>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Fact {
    UseAll = b'U',
    UseOnly = b'O',
    /// A name in the list of the last `use`, as the used module knows it.
    Import = b'I',
    /// The local name of the last import.
    As = b'A',
    /// With no name, the default.
    Private = b'-',
    Public = b'+',
    Separate = b'S',
    /// A derived type. In `Subject` and `Refers` it has `TYPE_MARK` before its name.
    Type = b'T',
    /// A type with a polymorphic entity or a finalizer.
    Dispatched = b'D',
    /// The name that the following `Refers` are about.
    Subject = b'N',
    Refers = b'R',
}

impl Exports {
    pub(crate) fn facts(&self) -> impl Iterator<Item = (Fact, &str)> {
        use Fact::*;
        const ALL: [Fact; 11] = [
            UseAll, UseOnly, Import, As, Private, Public, Separate, Type, Dispatched, Subject,
            Refers,
        ];
        self.0.split(' ').filter_map(|word| {
            let (letter, name) = word.split_at_checked(1)?;
            let fact = ALL
                .into_iter()
                .find(|fact| [*fact as u8] == letter.as_bytes())?;
            Some((fact, name))
        })
    }
}

enum Scope {
    /// With its generic name, which may be empty.
    Interface(Vec<u8>),
    Procedure {
        /// The name at module level through which users reach it. Empty if they cannot.
        owner: Vec<u8>,
        /// The dummy arguments and the result.
        visible: Vec<u8>,
    },
}

/// Takes the statements of one module, and notes the facts in them.
#[derive(Default)]
pub(super) struct Recorder {
    words: Vec<u8>,
    subject: Vec<u8>,
    scopes: Vec<Scope>,
    open_type: Option<Vec<u8>>,
    /// The types defined here. An imported one needs no following: if it refers to a separate
    /// procedure, so does its dispatch table, which every `use` of its module loads.
    own_types: FxHashSet<Vec<u8>>,
    has_private_names: bool,
}

impl Recorder {
    pub fn into_exports(self) -> Exports {
        Exports(String::from_utf8_lossy(self.words.trim_ascii_end()).into())
    }

    pub fn interest(&self) -> Interest {
        match self.scopes.last() {
            Some(Scope::Procedure { owner, .. }) if owner.is_empty() => Interest::Structure,
            Some(Scope::Procedure { .. }) if !self.has_private_names => Interest::Arguments,
            Some(_) => Interest::ArgumentsAndTypes,
            None => Interest::ModuleNames,
        }
    }

    fn note(&mut self, fact: Fact, name: &[u8]) {
        self.has_private_names |= fact == Fact::Private && !name.is_empty();
        self.words.push(fact as u8);
        self.words.extend(name.iter().filter(|&&byte| byte != b' '));
        self.words.push(b' ');
    }

    fn refer(&mut self, subject: &[u8], name: &[u8]) {
        if subject.is_empty() || subject == name {
            return;
        } else if self.subject != subject {
            self.note(Fact::Subject, subject);
            subject.clone_into(&mut self.subject);
        }
        self.note(Fact::Refers, name);
    }

    /// Notes the functions that specification expressions call.
    fn refer_to_calls(&mut self, subject: &[u8], expressions: Cursor) {
        const INQUIRIES: &[&[u8]] = &[b"size", b"len", b"len_trim", b"kind", b"lbound", b"ubound"];
        let mut text = expressions.rest();
        while !text.is_empty() {
            let (name, rest) = split_while(split_while(text, |b| !is_name_byte(b)).1, is_name_byte);
            if rest.trim_ascii_start().starts_with(b"(") && !INQUIRIES.contains(&name) {
                self.refer(subject, name);
            }
            text = rest;
        }
    }

    pub fn use_statement(&mut self, used: &Use) {
        if used.nature == Nature::Intrinsic {
            return;
        }
        let fact = if used.has_only {
            Fact::UseOnly
        } else {
            Fact::UseAll
        };
        self.note(fact, used.module.as_bytes());
        for item in used.list.items().map(Cursor::rest) {
            match item.windows(2).position(|pair| pair == b"=>") {
                Some(arrow) => {
                    self.note(Fact::Import, &item[arrow + 2..]);
                    self.note(Fact::As, &item[..arrow]);
                }
                None => self.note(Fact::Import, item),
            }
        }
    }

    pub fn open(&mut self, heading: &Heading) {
        match heading {
            Heading::Interface(interface) => {
                self.scopes
                    .push(Scope::Interface(interface.generic.rest().into()));
            }
            Heading::Subprogram(subprogram) => self.open_procedure(Some(subprogram)),
            _ => self.open_procedure(None),
        }
    }

    /// `None` stands for `module procedure`, whose interface is declared elsewhere.
    fn open_procedure(&mut self, subprogram: Option<&Subprogram>) {
        let (mut owner, mut visible) = (Vec::new(), Vec::new());
        if let Some(subprogram) = subprogram {
            let name = subprogram.name.as_bytes();
            match &self.scopes[..] {
                [] => owner = name.into(),
                [Scope::Interface(generic)] => {
                    self.refer(&generic.clone(), name);
                    owner = name.into();
                }
                [
                    ..,
                    Scope::Procedure {
                        owner: outer,
                        visible,
                    },
                    Scope::Interface(_),
                ] if is_listed(visible, name) => {
                    owner = outer.clone();
                }
                _ => {}
            }
            if subprogram.is_separate && self.scopes.len() <= 1 {
                self.note(Fact::Separate, name);
            }
            let result = subprogram.result.unwrap_or(subprogram.name);
            visible = [subprogram.dummies.rest(), result.as_bytes()].join(&b',');
            let mut prefix = subprogram.prefix;
            if let Some(parameters) = type_specifier(&mut prefix) {
                self.refer_to_calls(&owner, parameters);
            }
        }
        self.scopes.push(Scope::Procedure { owner, visible });
    }

    pub fn close(&mut self) {
        self.scopes.pop();
    }

    pub fn close_type(&mut self) {
        self.open_type = None;
    }

    pub fn other(&mut self, text: Cursor) {
        match self.scopes.pop() {
            None => self.in_module(text),
            Some(mut scope) => {
                match &mut scope {
                    Scope::Interface(generic) if self.scopes.is_empty() => {
                        self.specifics(generic, text)
                    }
                    Scope::Procedure { owner, visible } if !owner.is_empty() => {
                        self.declaration(text, Some(owner), Some(visible));
                    }
                    _ => {}
                }
                self.scopes.push(scope);
            }
        }
    }

    fn specifics(&mut self, generic: &[u8], mut text: Cursor) {
        text.eat("module");
        if text.eat("procedure") {
            text.eat("::");
            text.items()
                .for_each(|item| self.refer(generic, item.rest()));
        }
    }

    fn in_module(&mut self, text: Cursor) {
        if let Some(name) = self.open_type.take() {
            if let Some(mut finals) = text.after("final") {
                finals.eat("::");
                self.note(Fact::Dispatched, &name[TYPE_MARK.len()..]);
                finals
                    .items()
                    .for_each(|item| self.refer(&name, item.rest()));
            } else {
                self.declaration(text, Some(&name), None);
            }
            self.open_type = Some(name);
        } else if let Some((fact, mut names)) = access(text) {
            names.eat("::");
            if names.at_end() && fact == Fact::Private {
                self.note(fact, b"");
            }
            names.items().for_each(|item| self.note(fact, item.rest()));
        } else if !self.declaration(text, None, None) {
            self.type_definition(text);
        }
    }

    fn type_definition(&mut self, text: Cursor) -> Option<()> {
        let text = text.after("type")?;
        let (attributes, mut rest) = text.split_at_colons().unwrap_or((Cursor::new(b""), text));
        let name = rest.name()?.as_bytes();
        self.note(Fact::Type, name);
        for attribute in attributes.items() {
            if let Some((fact, _)) = access(attribute) {
                self.note(fact, name);
            } else if let Some(parent) = attribute.after("extends").and_then(|mut a| a.group()) {
                self.refer(&marked(name), &marked(parent.rest()));
            }
        }
        self.own_types.insert(name.into());
        self.refer(name, &marked(name));
        self.open_type = Some(marked(name));
        Some(())
    }

    /// Notes what a type or procedure declaration refers to, for `owner` or else for each entity.
    /// Where `visible` is given, only those entities count.
    fn declaration(&mut self, text: Cursor, owner: Option<&[u8]>, visible: Option<&[u8]>) -> bool {
        let mut rest = text;
        let is_procedure = rest.eat("procedure");

        let inside = match is_procedure {
            true => rest.group(),
            false if rest.eat("dimension") => None,
            false => match type_specifier(&mut rest) {
                Some(inside) => Some(inside),
                None => return false,
            },
        };
        let declared_as = inside.and_then(|mut inside| inside.name());
        // Only a private type can lack a dispatch table.
        let is_derived = text.after("type").or(text.after("class")).is_some()
            && (visible.is_none() || self.has_private_names)
            && declared_as.is_some_and(|name| self.own_types.contains(name.as_bytes()));
        if let (true, Some(name), Some(_)) = (is_derived, declared_as, text.after("class")) {
            self.note(Fact::Dispatched, name.as_bytes());
        }
        if !is_procedure && !is_derived && visible.is_none() {
            return true;
        }
        let (attributes, entities) = rest.split_at_colons().unwrap_or((Cursor::new(b""), rest));
        for mut entity in entities.items() {
            let Some(name) = entity.name().map(str::as_bytes) else {
                continue;
            };
            let has_call = |text: Cursor| text.rest().contains(&b'(');
            let shape = attributes
                .items()
                .find_map(|a| a.after("dimension")?.group());
            let calls = [inside, shape, entity.group()].map(|text| text.filter(|t| has_call(*t)));
            let refers = is_procedure || is_derived || calls.iter().any(Option::is_some);
            if !refers || visible.is_some_and(|visible| !is_listed(visible, name)) {
                continue;
            }
            let subject = owner.unwrap_or(name);
            if owner.is_none()
                && let Some((fact, _)) = attributes.items().find_map(access)
            {
                self.note(fact, name);
            }
            if visible.is_some() {
                calls
                    .into_iter()
                    .flatten()
                    .for_each(|text| self.refer_to_calls(subject, text));
            }
            let target = entity.after("=>").and_then(Cursor::last_name);
            match (is_procedure, declared_as, target) {
                (true, None, None) => self.refer(subject, name),
                (true, _, _) => (declared_as.iter().chain(&target))
                    .for_each(|other| self.refer(subject, other.as_bytes())),
                (false, Some(type_name), _) if is_derived => {
                    self.refer(subject, &marked(type_name.as_bytes()))
                }
                _ => {}
            }
        }
        true
    }
}

fn access(text: Cursor<'_>) -> Option<(Fact, Cursor<'_>)> {
    let public = || Some((Fact::Public, text.after("public")?));
    public().or_else(|| Some((Fact::Private, text.after("private")?)))
}

fn marked(type_name: &[u8]) -> Vec<u8> {
    [TYPE_MARK.as_bytes(), type_name].concat()
}

fn is_listed(list: &[u8], name: &[u8]) -> bool {
    list.split(|&byte| byte == b',')
        .any(|item| item.trim_ascii() == name)
}
