//! A source's offload directives, and which of its statements run on a device. They are taken from
//! the source, as flang can leave them out of a module file.

use fortmod_scanner::{
    Result,
    modules::graph::Unit,
    source::{
        Statement,
        outline::{Mentions, Scope, ScopeKind, leading_name, outline, outside_parentheses},
    },
};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Directive {
    #[serde(rename = "declare target")]
    DeclareTarget,
    #[serde(rename = "declare variant")]
    DeclareVariant,
    #[serde(rename = "acc routine")]
    AccRoutine,
}

const DECLARE_TARGET: &str = "!$ompdeclaretarget";

/// A source as one target reads it.
#[derive(Default)]
pub struct Text {
    pub statements: Vec<Statement>,
    pub scopes: Vec<Scope>,
    /// The statements without blanks, so that both source forms read alike.
    pub compact: Vec<String>,
}

impl Text {
    pub fn read(unit: &Unit, target: usize) -> Result<Self> {
        let statements = unit.context.scanner.statements(&unit.source, target)?;
        let compact = |statement: &Statement| statement.text.split_ascii_whitespace().collect();
        Ok(Self {
            scopes: outline(&statements),
            compact: statements.iter().map(compact).collect(),
            statements,
        })
    }

    pub fn directive(&self, statement: usize) -> Option<Directive> {
        let starts = [
            (DECLARE_TARGET, Directive::DeclareTarget),
            ("!$ompdeclarevariant", Directive::DeclareVariant),
            ("!$accroutine", Directive::AccRoutine),
        ];
        let text = &self.compact[statement];
        let found = starts.iter().find(|(start, _)| text.starts_with(start));
        found.map(|(_, directive)| *directive)
    }

    /// The scope with this index, then those around it.
    pub fn outwards(&self, scope: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(scope), |inner| self.scopes[*inner].parent)
    }

    /// The `declare target`, in `scope` or around it, that gives devices the procedure `name`.
    pub fn declare_target(&self, scope: usize, name: &str) -> Option<usize> {
        self.outwards(scope).find_map(|around| {
            let own = self.scopes[around].statements.iter();
            own.copied().find(|statement| {
                let clauses = self.compact[*statement].strip_prefix(DECLARE_TARGET);
                let clauses = clauses.filter(|text| !text.contains("device_type(host)"));
                clauses.is_some_and(|clauses| match &listed_names(clauses)[..] {
                    [] => self.scopes[around].name == name,
                    names => names.contains(&name),
                })
            })
        })
    }

    /// The names that a declaration, a type definition or an `only` list brings in.
    pub fn declared_names(&self, statement: usize) -> Vec<&str> {
        let text = self.compact[statement].as_str();
        let keyword = |keywords: &[&str]| keywords.iter().find_map(|k| text.strip_prefix(k));
        let old_style = || {
            let types = [
                "integer",
                "real",
                "doubleprecision",
                "complex",
                "logical",
                "character",
            ];
            let rest =
                keyword(&types)?.trim_start_matches(|c: char| c == '*' || c.is_ascii_digit());
            let rest = &rest[outside_parentheses(rest).next()?.0..];
            outside_parentheses(text)
                .all(|(_, c)| c != '=')
                .then_some(rest)
        };
        let list = match text.split_once(",only:").or(text.split_once("::")) {
            _ if keyword(&["public", "private", "!", "allocate("]).is_some() => None,
            Some((_, list)) => Some(list),
            None => keyword(&["parameter("]).or_else(old_style),
        };
        let items = list.into_iter().flat_map(|list| {
            let commas = outside_parentheses(list).filter(|(_, c)| *c == ',');
            let starts = [0].into_iter().chain(commas.map(|(at, _)| at + 1));
            starts.map(|at| leading_name(&list[at..]))
        });
        items.filter(|name| !name.is_empty()).collect()
    }

    /// Whether it has a kernel or a device procedure of CUDA Fortran.
    pub fn has_cuda_code(&self) -> bool {
        let marks = [
            "attributes(global",
            "attributes(grid_global",
            "attributes(device",
            "attributes(host,device",
            "!$cufkernel",
        ];
        self.compact
            .iter()
            .any(|text| marks.iter().any(|mark| text.contains(mark)))
    }

    /// For each statement, whether a device's code depends on it: target regions, the procedures
    /// that are declared for devices or called from there, and the declarations that those name.
    pub fn on_device(&self) -> Vec<bool> {
        let mut marked = vec![false; self.statements.len()];
        for (index, scope) in self.scopes.iter().enumerate() {
            let is_whole = scope.kind == ScopeKind::Procedure
                && self.declare_target(index, &scope.name).is_some();
            let mut region = Region::Outside;
            for &statement in &scope.statements {
                let was_inside = region != Region::Outside;
                region = region.after(&self.compact[statement]);
                marked[statement] = is_whole
                    || was_inside
                    || region != Region::Outside
                    || self.directive(statement) == Some(Directive::DeclareTarget);
            }
        }
        while self.spread(&mut marked) {}
        marked
    }

    /// Marks what the marked statements name. Returns whether that was anything new.
    fn spread(&self, marked: &mut [bool]) -> bool {
        let known = self.statements.iter().zip(&*marked).filter(|(_, is)| **is);
        let known: Vec<_> = known.map(|(statement, _)| statement.clone()).collect();
        let mentions = Mentions::new(&known);
        let mut is_visible = vec![false; self.scopes.len()];
        for (index, scope) in self.scopes.iter().enumerate() {
            if scope.statements.iter().any(|statement| marked[*statement]) {
                self.outwards(index).for_each(|at| is_visible[at] = true);
            }
        }
        for (scope, is_visible) in self.scopes.iter().zip(is_visible) {
            let is_called = scope.kind == ScopeKind::Procedure && mentions.has(&scope.name);
            for &statement in &scope.statements {
                let text = &self.compact[statement];
                let uses_all = text.starts_with("use")
                    && !text.contains(['=', '('])
                    && !text.contains(",only:");
                let is_named = || {
                    self.declared_names(statement)
                        .iter()
                        .any(|name| mentions.has(name))
                };
                marked[statement] |= is_called || (is_visible && (uses_all || is_named()));
            }
        }
        marked.iter().filter(|is| **is).count() > known.len()
    }
}

/// What `declare target` lists, before its clauses or in them.
fn listed_names(clauses: &str) -> Vec<&str> {
    let lists = clauses
        .split(')')
        .filter_map(|clause| clause.split_once('('));
    let lists = lists
        .filter(|(clause, _)| !clause.ends_with("device_type") && !clause.ends_with("indirect"));
    lists.flat_map(|(_, list)| list.split([',', ':'])).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Region {
    Outside,
    Block,
    /// With the depth of its loops.
    Loop(usize),
}

impl Region {
    fn after(self, text: &str) -> Self {
        let starts = |text: &str, words: &[&str]| words.iter().any(|word| text.starts_with(word));
        match (self, text.strip_prefix("!$omptarget")) {
            (Self::Outside, Some(rest)) if !starts(rest, &["data", "enter", "exit", "update"]) => {
                let rest = rest
                    .trim_start_matches("teams")
                    .trim_start_matches("parallel");
                match starts(rest, &["distribute", "do", "loop", "simd"]) {
                    true => Self::Loop(0),
                    false => Self::Block,
                }
            }
            (Self::Block, _) if text.starts_with("!$ompendtarget") => Self::Outside,
            (Self::Loop(0 | 1), _) if text.starts_with("enddo") => Self::Outside,
            (Self::Loop(depth), _) if text.starts_with("enddo") => Self::Loop(depth - 1),
            (Self::Loop(depth), _) if opens_loop(text) => Self::Loop(depth + 1),
            _ => self,
        }
    }
}

fn opens_loop(text: &str) -> bool {
    let unnamed = text[leading_name(text).len()..].strip_prefix(':');
    let rest = unnamed.unwrap_or(text).strip_prefix("do");
    let has = |wanted| outside_parentheses(text).any(|(_, c)| c == wanted);
    rest.is_some() && (has(',') || !has('='))
}
