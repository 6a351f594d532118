//! Follows the nesting of program units, procedures and interface blocks.
//!
//! This is the one place that decides what a statement opens or closes. `units` makes a scan of
//! the events, and `outline` a tree.

use super::{
    cursor::Cursor,
    statement::{self, End, Interface, Submodule, Subprogram, Use},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    Module,
    Submodule,
    Program,
    BlockData,
    Procedure,
    Interface,
}

/// The statement that opens a scope.
pub enum Heading<'a> {
    Module(&'a str),
    Submodule(Submodule<'a>),
    /// `None` where statements stand outside any unit. They are a main program if `end` follows.
    Program(Option<&'a str>),
    BlockData(&'a str),
    Subprogram(Subprogram<'a>),
    /// `module procedure NAME`, whose interface is declared elsewhere.
    SeparateBody(&'a str),
    Interface(Interface<'a>),
}

pub enum Event<'a> {
    /// After `Heading::Program(None)`, the same statement gives a further event.
    Open(Heading<'a>),
    /// The statement ends the innermost scope.
    Close,
    /// The innermost scope ends without a statement of its own, as in a fragment for inclusion.
    Abandon,
    Use(Use<'a>),
    EndType,
    Other(Cursor<'a>),
}

#[derive(Clone, Copy)]
struct OpenScope {
    kind: ScopeKind,
    /// A main program without a `program` statement, or a fragment.
    is_implicit: bool,
    after_contains: bool,
}

#[derive(Default)]
pub struct Nesting(Vec<OpenScope>);

impl Heading<'_> {
    pub fn kind(&self) -> ScopeKind {
        match self {
            Self::Module(_) => ScopeKind::Module,
            Self::Submodule(_) => ScopeKind::Submodule,
            Self::Program(_) => ScopeKind::Program,
            Self::BlockData(_) => ScopeKind::BlockData,
            Self::Subprogram(_) | Self::SeparateBody(_) => ScopeKind::Procedure,
            Self::Interface(_) => ScopeKind::Interface,
        }
    }
}

impl Nesting {
    /// Whether the next statement stands outside any unit that has a heading.
    pub fn is_outside_units(&self) -> bool {
        self.0.last().is_none_or(|scope| scope.is_implicit)
    }

    /// Whether procedures or interface bodies may start here.
    pub fn holds_procedures(&self) -> bool {
        (self.0.last())
            .is_some_and(|scope| scope.after_contains || scope.kind == ScopeKind::Interface)
    }

    /// Gives `emit` what one statement does, each event with the depth of the scope concerned.
    /// A program unit has depth 1.
    pub fn take<'a>(&mut self, text: Cursor<'a>, emit: &mut impl FnMut(Event<'a>, usize)) {
        let Some(&scope) = self.0.last() else {
            let heading = unit_heading(text);
            let is_implicit = heading.is_none();
            self.open(heading.unwrap_or(Heading::Program(None)), emit);
            if is_implicit {
                self.take(text, emit);
            }
            return;
        };
        let depth = self.0.len();
        let holds_procedures = self.holds_procedures();
        if let Some(used) = statement::use_statement(text) {
            emit(Event::Use(used), depth);
        } else if let Some(end) = statement::end(text) {
            self.end(end, text, emit);
        } else if text.after("contains").is_some_and(Cursor::at_end) {
            self.0[depth - 1].after_contains = true;
            emit(Event::Other(text), depth);
        } else if let Some(interface) = statement::interface(text) {
            self.open(Heading::Interface(interface), emit);
        } else if holds_procedures && let Some(subprogram) = statement::subprogram(text) {
            self.open(Heading::Subprogram(subprogram), emit);
        } else if scope.after_contains
            && let Some(name) = statement::separate_body(text)
        {
            self.open(Heading::SeparateBody(name), emit);
        } else if !holds_procedures && let Some(heading) = heading_after_fragment(text, scope) {
            self.abandon_down_to(0, emit);
            self.open(heading, emit);
        } else {
            emit(Event::Other(text), depth);
        }
    }

    fn open<'a>(&mut self, heading: Heading<'a>, emit: &mut impl FnMut(Event<'a>, usize)) {
        self.0.push(OpenScope {
            kind: heading.kind(),
            is_implicit: matches!(heading, Heading::Program(None)),
            after_contains: false,
        });
        emit(Event::Open(heading), self.0.len());
    }

    fn end<'a>(&mut self, end: End, text: Cursor<'a>, emit: &mut impl FnMut(Event<'a>, usize)) {
        if matches!(end, End::Module | End::Program) {
            self.abandon_down_to(1, emit);
        }
        let depth = self.0.len();
        let scope = &mut self.0[depth - 1];
        match (end, scope.kind) {
            (End::Type, _) => {
                // The `contains` that was seen belonged to the type.
                scope.after_contains = false;
                emit(Event::EndType, depth);
            }
            (End::Module | End::Procedure, _) if scope.is_implicit => self.abandon_down_to(0, emit),
            (End::Bare, ScopeKind::Interface) => emit(Event::Other(text), depth),
            (End::Bare | End::Module | End::Program, _)
            | (End::BlockData, ScopeKind::BlockData)
            | (End::Procedure, ScopeKind::Procedure)
            | (End::Interface, ScopeKind::Interface) => {
                self.0.pop();
                emit(Event::Close, depth);
            }
            _ => emit(Event::Other(text), depth),
        }
    }

    fn abandon_down_to<'a>(&mut self, depth: usize, emit: &mut impl FnMut(Event<'a>, usize)) {
        while self.0.len() > depth {
            emit(Event::Abandon, self.0.len());
            self.0.pop();
        }
    }
}

fn unit_heading(text: Cursor<'_>) -> Option<Heading<'_>> {
    (statement::module(text).map(Heading::Module))
        .or_else(|| statement::submodule(text).map(Heading::Submodule))
        .or_else(|| statement::subprogram(text).map(Heading::Subprogram))
        .or_else(|| statement::program(text).map(|name| Heading::Program(Some(name))))
        .or_else(|| statement::block_data(text).map(Heading::BlockData))
}

/// A heading where only ordinary statements may stand, which shows that `scope` was a fragment.
fn heading_after_fragment(text: Cursor<'_>, scope: OpenScope) -> Option<Heading<'_>> {
    if let Some(name) = statement::module(text) {
        return Some(Heading::Module(name));
    } else if !scope.is_implicit {
        return None;
    }
    // With a type before it, `real functions(n)` declares an array.
    let subprogram = statement::subprogram(text).filter(|found| found.prefix.at_end())?;
    Some(Heading::Subprogram(subprogram))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `(` opens a scope, `)` closes one, `!` abandons one, and `.` is any other statement.
    fn shape(source: &str) -> String {
        let (mut nesting, mut shape) = (Nesting::default(), String::new());
        let mut emit = |event, _| {
            shape.push(match event {
                Event::Open(_) => '(',
                Event::Close => ')',
                Event::Abandon => '!',
                _ => '.',
            })
        };
        for statement in source.split(';') {
            nesting.take(Cursor::new(statement.as_bytes()), &mut emit);
        }
        shape
    }

    #[test]
    fn the_contains_of_a_type_does_not_start_the_procedures() {
        let source = "module m;type t;contains;end type;real functionf(n);\
            contains;real functiong(n);end;end";
        assert_eq!(shape(source), "(.....())");
    }

    #[test]
    fn module_procedure_opens_a_scope_only_after_contains() {
        let source = "submodule(m)s;interface g;module procedure p;end interface;\
            contains;module procedure p;end procedure;end submodule";
        assert_eq!(shape(source), "((.).())");
    }

    #[test]
    fn a_fragment_is_abandoned_and_what_follows_is_found() {
        assert_eq!(shape("x=1;end"), "(.)");
        assert_eq!(shape("x=1;subroutine s;end"), "(.!()");
        assert_eq!(
            shape("subroutine s;module m;contains;subroutine t;end module"),
            "(!(.(!)"
        );
    }
}
