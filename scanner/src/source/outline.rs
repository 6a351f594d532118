//! The program units and procedures of a source, as a tree over its statements.

pub use super::{
    mentions::{Mentions, leading_name, outside_parentheses},
    nesting::ScopeKind,
};

use super::{
    Statement,
    cursor::Cursor,
    nesting::{Event, Heading, Nesting},
    statement,
};
use crate::Location;

/// A program unit, a procedure, an interface block or an interface body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    pub kind: ScopeKind,
    pub name: String,
    pub at: Location,
    /// Indexes the outline.
    pub parent: Option<usize>,
    /// For a submodule, the module that it descends from.
    pub ancestor: Option<String>,
    /// Whether this is an abstract interface block.
    pub is_abstract: bool,
    /// Whether this is a separate module procedure, or the interface of one.
    pub is_separate: bool,
    /// Whether the procedure has `bind(c)`.
    pub is_bound: bool,
    /// The name in `bind(c)`, in its own case. None where that is empty or an expression.
    pub binding_label: Option<String>,
    pub dummies: Vec<String>,
    /// The names of its `entry` statements.
    pub entries: Vec<String>,
    /// The indexes of its own statements, from the opening one on.
    pub statements: Vec<usize>,
}

impl Scope {
    fn new(heading: &Heading, at: &Location, parent: Option<usize>) -> Self {
        let mut scope = Self {
            kind: heading.kind(),
            name: String::new(),
            at: at.clone(),
            parent,
            ancestor: None,
            is_abstract: false,
            is_separate: matches!(heading, Heading::SeparateBody(_)),
            is_bound: false,
            binding_label: None,
            dummies: Vec::new(),
            entries: Vec::new(),
            statements: Vec::new(),
        };
        let without_blanks = |text: Cursor| String::from_utf8_lossy(text.rest()).replace(' ', "");
        scope.name = match heading {
            Heading::Module(name) | Heading::BlockData(name) | Heading::SeparateBody(name) => {
                name.to_string()
            }
            Heading::Program(name) => name.unwrap_or_default().into(),
            Heading::Submodule(submodule) => {
                scope.ancestor = Some(submodule.ancestor.into());
                submodule.name.into()
            }
            Heading::Interface(interface) => {
                scope.is_abstract = interface.is_abstract;
                without_blanks(interface.generic)
            }
            Heading::Subprogram(subprogram) => {
                scope.is_separate = subprogram.is_separate;
                scope.is_bound = subprogram.binding.is_some();
                scope.binding_label = subprogram.binding_label();
                scope.dummies = subprogram.dummies.items().map(without_blanks).collect();
                subprogram.name.into()
            }
        };
        scope
    }

    pub fn is_external_procedure(&self) -> bool {
        self.kind == ScopeKind::Procedure && self.parent.is_none()
    }
}

/// A `use` statement. Names have no blanks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UseStatement {
    pub module: String,
    pub has_only: bool,
    /// The `only` list or the renames: each local name, with the name that the module has for it.
    pub names: Vec<(String, String)>,
}

impl UseStatement {
    /// None for any other statement.
    pub fn parse(statement: &Statement) -> Option<Self> {
        let used = statement::use_statement(Cursor::new(statement.text.as_bytes()))?;
        let names = used.list.items().filter_map(|item| {
            let text = String::from_utf8_lossy(item.rest()).replace([' ', '\t'], "");
            let (local, remote) = text.split_once("=>").unwrap_or((&text, &text));
            (!text.is_empty()).then(|| (local.into(), remote.into()))
        });
        Some(Self {
            module: used.module.into(),
            has_only: used.has_only,
            names: names.collect(),
        })
    }
}

/// Every scope, in source order.
pub fn outline(statements: &[Statement]) -> Vec<Scope> {
    let mut scopes: Vec<Scope> = Vec::new();
    let mut innermost: Option<usize> = None;
    let mut nesting = Nesting::default();
    for (index, Statement { text, at, .. }) in statements.iter().enumerate() {
        let mut take = |event: Event, _| {
            if let Event::Open(heading) = &event {
                scopes.push(Scope::new(heading, at, innermost));
                innermost = Some(scopes.len() - 1);
            }
            let Some(scope) = innermost.map(|innermost| &mut scopes[innermost]) else {
                return;
            };
            if !matches!(event, Event::Abandon | Event::Open(Heading::Program(None))) {
                scope.statements.push(index);
            }
            match event {
                Event::Close | Event::Abandon => innermost = scope.parent,
                Event::Other(text) => scope
                    .entries
                    .extend(statement::entry(text).map(String::from)),
                _ => {}
            }
        };
        let cursor = Cursor::new(text.as_bytes());
        if text.starts_with('!') {
            // A directive belongs to the scope that it stands in, and never starts a program.
            take(Event::Other(cursor), 0);
        } else {
            nesting.take(cursor, &mut take);
        }
    }
    scopes
}

#[cfg(test)]
pub(super) mod tests {
    use super::{ScopeKind::*, *};

    pub fn statements(text: &str, blanks_removed: bool) -> Vec<Statement> {
        let statement = |line: &str| Statement {
            at: Location::new("a.f90", 1),
            text: line.into(),
            blanks_removed,
        };
        text.split(';').map(statement).collect()
    }

    #[test]
    fn only_top_level_procedures_are_external() {
        let text = "module m;type t;contains;procedure::f;end type;interface operator(==);\
            module procedure f;end interface;interface;subroutine body();end;end interface;contains;\
            real(kind(1.0)) function f(x);end function;end;\
            character*(*) function outer(a) bind(c, name='Outer');real functions(3);entry other(a);\
            end=1;entry=2;contains;subroutine inner;end subroutine;end;block data;end;x=1;end";
        let scopes = outline(&statements(text, false));
        let top = scopes.iter().filter(|scope| scope.parent.is_none());
        let top: Vec<_> = top.map(|scope| (scope.kind, scope.name.as_str())).collect();
        assert_eq!(
            top,
            [
                (Module, "m"),
                (Procedure, "outer"),
                (BlockData, ""),
                (Program, "")
            ]
        );
        let outer = scopes
            .iter()
            .find(|scope| scope.is_external_procedure())
            .unwrap();
        assert_eq!(outer.binding_label.as_deref(), Some("Outer"));
        assert_eq!(outer.entries, ["other"]);
    }

    #[test]
    fn each_statement_belongs_to_one_scope() {
        let text = "!$omp early;submodule (m:p) s;abstract interface;subroutine a(x, *);!$omp late;end;\
            end interface;contains;module procedure b;end;end;x=1;end";
        let scopes = outline(&statements(text, false));
        let own: Vec<_> = scopes.iter().map(|scope| &scope.statements[..]).collect();
        assert_eq!(
            own,
            [&[1, 7, 10][..], &[2, 6], &[3, 4, 5], &[8, 9], &[11, 12]]
        );
        assert_eq!(scopes[0].ancestor.as_deref(), Some("m"));
        assert_eq!(scopes[2].dummies, ["x", "*"]);
        assert!(scopes[1].is_abstract && scopes[3].is_separate);
    }
}
