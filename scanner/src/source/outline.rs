//! The program units and procedures of a source, from its statements.

use crate::{Location, source::Statement};
use std::collections::HashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    Module,
    Submodule,
    Program,
    BlockData,
    Procedure,
    Interface,
}

/// A program unit, a procedure, an interface block or an interface body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    pub kind: ScopeKind,
    pub name: String,
    pub at: Location,
    /// Indexes the outline.
    pub parent: Option<usize>,
    /// The name in `bind(c)`, in its own case. None where that is empty or an expression.
    pub binding_label: Option<String>,
    /// The names of its `entry` statements.
    pub entries: Vec<String>,
    /// The indexes of its own statements, from the opening one on.
    pub statements: Vec<usize>,
}

impl Scope {
    pub fn is_external_procedure(&self) -> bool {
        self.kind == ScopeKind::Procedure && self.parent.is_none()
    }
}

/// Every scope, in source order.
pub fn outline(statements: &[Statement]) -> Vec<Scope> {
    let mut scopes: Vec<Scope> = Vec::new();
    // (scope, whether its `contains` has been passed)
    let mut open: Vec<(usize, bool)> = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        let text: String = statement.text.split_ascii_whitespace().collect();
        let current = open
            .last()
            .map(|(scope, contains)| (scopes[*scope].kind, *contains));
        if let Some((kind, name)) = opening(&text, current) {
            scopes.push(Scope {
                kind,
                name: name.into(),
                at: statement.at.clone(),
                parent: open.last().map(|(scope, _)| *scope),
                binding_label: binding_label(&text, name).filter(|_| kind == ScopeKind::Procedure),
                entries: Vec::new(),
                statements: Vec::new(),
            });
            open.push((scopes.len() - 1, false));
        }
        let Some((scope, contains)) = open.last_mut() else {
            continue;
        };
        let scope = &mut scopes[*scope];
        scope.statements.push(index);
        if text == "contains" || text.strip_prefix("endtype").is_some_and(is_name_or_empty) {
            *contains = text == "contains";
        } else if closes(&text, scope.kind) {
            open.pop();
        } else if let Some(rest) = text.strip_prefix("entry").filter(|_| !is_assignment(&text)) {
            scope.entries.push(leading_name(rest).into());
        }
    }
    scopes
}

fn opening(text: &str, current: Option<(ScopeKind, bool)>) -> Option<(ScopeKind, &str)> {
    let after = |keyword| {
        text.strip_prefix(keyword)
            .filter(|rest| is_name_or_empty(rest))
    };
    let procedure = || Some((ScopeKind::Procedure, procedure_name(text)?));
    match current {
        _ if text.starts_with('!') => None,
        None => {
            let submodule = text
                .strip_prefix("submodule(")
                .and_then(|rest| Some(rest.split_once(')')?.1));
            (after("module").map(|name| (ScopeKind::Module, name)))
                .or(submodule
                    .filter(|name| is_name_or_empty(name))
                    .map(|name| (ScopeKind::Submodule, name)))
                .or(after("blockdata").map(|name| (ScopeKind::BlockData, name)))
                .or_else(procedure)
                .or(Some((
                    ScopeKind::Program,
                    after("program").unwrap_or_default(),
                )))
        }
        Some((ScopeKind::Interface, _)) => procedure(),
        Some((_, true)) => {
            procedure().or(after("moduleprocedure").map(|name| (ScopeKind::Procedure, name)))
        }
        Some((_, false)) => {
            let name = text
                .strip_prefix("abstract")
                .unwrap_or(text)
                .strip_prefix("interface")?;
            (!is_assignment(text) && !text.contains(':')).then_some((ScopeKind::Interface, name))
        }
    }
}

fn closes(text: &str, kind: ScopeKind) -> bool {
    let Some(rest) = text.strip_prefix("end").filter(|_| !is_assignment(text)) else {
        return false;
    };
    let keywords: &[&str] = match kind {
        ScopeKind::Module => &["module"],
        ScopeKind::Submodule => &["submodule"],
        ScopeKind::Program => &["program"],
        ScopeKind::BlockData => &["blockdata"],
        ScopeKind::Procedure => &["subroutine", "function", "procedure"],
        ScopeKind::Interface => &["interface"],
    };
    rest.is_empty() || keywords.iter().any(|keyword| rest.starts_with(keyword))
}

fn procedure_name(text: &str) -> Option<&str> {
    const PREFIXES: &[&str] = &[
        "pure",
        "impure",
        "simple",
        "elemental",
        "recursive",
        "non_recursive",
        "module",
        "attributes",
        "launch_bounds",
        "integer",
        "real",
        "doubleprecision",
        "doublecomplex",
        "complex",
        "logical",
        "character",
        "byte",
        "type",
        "class",
    ];
    let mut rest = Some(text).filter(|text| !is_assignment(text))?;
    loop {
        if let Some(after) = rest.strip_prefix("subroutine") {
            return Some(leading_name(after));
        } else if let Some(after) = rest.strip_prefix("function") {
            let name = leading_name(after);
            return after[name.len()..].starts_with(['(', '*']).then_some(name);
        }
        rest = PREFIXES
            .iter()
            .find_map(|prefix| rest.strip_prefix(prefix))?;
        rest = rest.trim_start_matches(|c: char| c == '*' || c.is_ascii_digit());
        if rest.starts_with('(') {
            rest = &rest[outside_parentheses(rest).next()?.0..];
        }
    }
}

fn binding_label(text: &str, name: &str) -> Option<String> {
    let (_, options) = text.split_once("bind(c")?;
    let Some(value) = options.strip_prefix(",name=") else {
        return Some(name.into());
    };
    let (label, rest) = value.strip_prefix(['"', '\''])?.split_once(['"', '\''])?;
    (rest.starts_with(')') && !label.is_empty()).then(|| label.into())
}

pub fn outside_parentheses(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0;
    text.char_indices().filter(move |(_, c)| {
        depth += i32::from(*c == '(') - i32::from(*c == ')');
        depth == 0 && *c != ')'
    })
}

fn is_assignment(text: &str) -> bool {
    outside_parentheses(text).any(|(_, c)| c == '=')
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

fn is_name_or_empty(text: &str) -> bool {
    text.chars().all(is_name_character)
}

pub fn leading_name(text: &str) -> &str {
    text.split(|c| !is_name_character(c))
        .next()
        .unwrap_or_default()
}

/// The names that a source may be mentioning. It errs towards yes.
#[derive(Debug, Default)]
pub struct Mentions {
    words: HashSet<String>,
    /// Fixed form has no word boundaries: `CALLFOO` mentions `foo`.
    unbroken: String,
}

impl Mentions {
    pub fn new(statements: &[Statement]) -> Self {
        let mut mentions = Self::default();
        for statement in statements {
            let text = statement.text.to_ascii_lowercase();
            if statement.blanks_removed {
                mentions.unbroken.extend([text.as_str(), "\n"]);
                continue;
            }
            for word in text
                .split(|c| !is_name_character(c))
                .filter(|word| !word.is_empty())
            {
                // A kind hides in `1.0_wp`, `1.e0_wp`, `.true._lk` and `ck_"text"`.
                let after_underscores = word.match_indices('_').map(|(at, _)| &word[at + 1..]);
                let is_number = !word.starts_with(|c: char| c.is_ascii_alphabetic())
                    || text.contains(&format!(".{word}"));
                let hidden = after_underscores
                    .filter(|_| is_number)
                    .chain(word.strip_suffix('_'));
                mentions
                    .words
                    .extend(hidden.chain([word]).map(String::from));
            }
        }
        mentions
    }

    /// `name` is in lower case.
    pub fn has(&self, name: &str) -> bool {
        self.words.contains(name) || self.unbroken.contains(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statements(text: &str, blanks_removed: bool) -> Vec<Statement> {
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
            end=1;contains;subroutine inner;end subroutine;end;block data;end;x=1;end";
        let scopes = outline(&statements(text, false));
        let top: Vec<_> = scopes
            .iter()
            .filter(|s| s.parent.is_none())
            .map(|s| (s.kind, s.name.as_str()))
            .collect();
        use ScopeKind::*;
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
        assert_eq!(
            (outer.binding_label.as_deref(), &outer.entries[..]),
            (Some("Outer"), &["other".to_owned()][..])
        );
    }

    #[test]
    fn kinds_in_constants_are_mentioned() {
        let mentions = Mentions::new(&statements(
            "x = 1.e0_wp + 2_long_k + my_var;y = ck_'a'",
            false,
        ));
        assert!(
            ["wp", "long_k", "ck", "my_var"]
                .iter()
                .all(|name| mentions.has(name))
        );
        assert!(!mentions.has("var"));
        assert!(Mentions::new(&statements("callfoo(1)", true)).has("foo"));
    }
}
