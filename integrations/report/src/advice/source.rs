//! The names that one source declares, imports and mentions. Where in doubt, it claims more of each.

use fortmod_project::check::device_code::Text;
use fortmod_scanner::{
    Location, files,
    modules::graph::Unit,
    source::{
        Statement,
        outline::{Mentions, ScopeKind, UseStatement, leading_name},
    },
};
use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

pub struct SourceNames {
    /// Outside its `use` statements, also in the lines that this build turns off.
    pub mentions: Mentions,
    pub imports: Vec<Import>,
    pub units: Vec<ProgramUnit>,
}

pub struct Import {
    pub statement: UseStatement,
    pub at: Location,
    /// Indexes `SourceNames::units`.
    pub unit: usize,
    /// Whether it stands in that unit itself, and not in one of its procedures.
    pub is_at_top: bool,
}

pub struct ProgramUnit {
    pub at: Location,
    pub statements: usize,
    /// Only for a module.
    pub module: Option<Declarations>,
}

#[derive(Default)]
pub struct Declarations {
    pub name: String,
    pub names: BTreeSet<String>,
    /// Those that a statement or an attribute makes so.
    pub public: BTreeSet<String>,
    pub private: BTreeSet<String>,
    pub is_private_by_default: bool,
    /// Whether `names` may have some that are not declared.
    pub has_guesses: bool,
    /// Whether its users may depend on it without naming anything in `names`.
    pub is_opaque: bool,
}

impl SourceNames {
    /// None if the source cannot be read.
    pub fn read(unit: &Unit) -> Option<Self> {
        let text = Text::read(unit, 0).ok()?;
        let (mut imports, mut units, mut is_use) = (
            Vec::new(),
            Vec::<ProgramUnit>::new(),
            vec![false; text.statements.len()],
        );
        for (index, scope) in text.scopes.iter().enumerate() {
            if scope.parent.is_none() {
                let mut module =
                    (scope.kind == ScopeKind::Module).then(|| Declarations::of(&text, index));
                // Only the host's text is read, and a device may see other declarations.
                let may_vary = unit.scans.len() > 1
                    && (unit.scans[0].has_directives || !unit.scans[0].includes.is_empty());
                module
                    .iter_mut()
                    .for_each(|module| module.is_opaque |= may_vary);
                units.push(ProgramUnit {
                    at: scope.at.clone(),
                    statements: 0,
                    module,
                });
            }
            units.last_mut()?.statements += scope.statements.len();
            for &at in &scope.statements {
                if let Some(statement) = UseStatement::parse(&text.statements[at]) {
                    is_use[at] = true;
                    imports.push(Import {
                        statement,
                        at: text.statements[at].at.clone(),
                        unit: units.len() - 1,
                        is_at_top: scope.parent.is_none(),
                    });
                }
            }
        }
        let mut others = Vec::from_iter(
            text.statements
                .into_iter()
                .zip(is_use)
                .filter_map(|(it, is_use)| (!is_use).then_some(it)),
        );
        let is_fixed_form = others.first().is_some_and(|it| it.blanks_removed);
        for path in unit.includes().into_iter().chain([&unit.source]) {
            others.extend(conditional_text(path, &imports)?.map(|text| Statement {
                at: Location::new(path, 0),
                text,
                blanks_removed: is_fixed_form,
            }));
        }
        Some(Self {
            mentions: Mentions::new(&others),
            imports,
            units,
        })
    }

    pub fn module(&self, name: &str) -> Option<(usize, &Declarations)> {
        let modules = self
            .units
            .iter()
            .enumerate()
            .filter_map(|(index, unit)| Some((index, unit.module.as_ref()?)));
        modules.into_iter().find(|(_, module)| module.name == name)
    }

    /// Whether the importing module makes all these names public again.
    pub fn passes_on(&self, import: &Import) -> bool {
        import.is_at_top
            && self.units[import.unit]
                .module
                .as_ref()
                .is_some_and(|it| !it.is_private_by_default)
    }
}

/// If other flags could turn on more of a file: its text without comments and without `imports`.
/// The outer None is for a file that cannot be read.
fn conditional_text(path: &Path, imports: &[Import]) -> Option<Option<String>> {
    let bytes = files::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let is_conditional =
        |line: &str| line.trim_start().starts_with('#') || line.trim_start().get(1..2) == Some("$");
    if !text.lines().any(is_conditional) {
        return Some(None);
    }
    let starts = HashSet::<u32>::from_iter(
        imports
            .iter()
            .filter(|it| *it.at.path == *path)
            .map(|it| it.at.line),
    );
    let (mut kept, mut is_in_use) = (String::new(), false);
    for (line, number) in text.lines().zip(1..) {
        let code = match line.split_once('!') {
            Some((code, comment)) if !code.contains(['\'', '"']) && !comment.starts_with('$') => {
                code
            }
            _ => line,
        };
        is_in_use |= starts.contains(&number);
        if !is_in_use {
            kept.extend([code, "\n"]);
        }
        is_in_use &= code.trim_end().ends_with('&');
    }
    Some(Some(kept))
}

/// The items of a list, whose commas may also stand in brackets and in character constants.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quote) = (0, None);
    list.split(move |c| {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth -= 1,
            _ => return c == ',' && depth == 0,
        }
        false
    })
}

impl Declarations {
    fn of(text: &Text, module: usize) -> Self {
        let mut all = Self {
            name: text.scopes[module].name.clone(),
            ..Self::default()
        };
        let inner = text
            .scopes
            .iter()
            .skip(module + 1)
            .take_while(|scope| scope.parent.is_some());
        for scope in inner {
            let parent = &text.scopes[scope.parent.unwrap_or(module)];
            if scope.parent == Some(module)
                || (parent.kind == ScopeKind::Interface && parent.parent == Some(module))
            {
                all.names.extend(
                    scope
                        .entries
                        .iter()
                        .chain([&scope.name])
                        .filter(|name| !name.is_empty())
                        .cloned(),
                );
            }
        }
        let mut is_in_type = false;
        for &at in text.scopes[module].statements.iter().skip(1) {
            let statement = text.compact[at].as_str();
            if is_in_type {
                is_in_type = !statement.starts_with("endtype");
            } else if UseStatement::parse(&text.statements[at]).is_none() {
                is_in_type = statement
                    .strip_prefix("type")
                    .is_some_and(|rest| !rest.starts_with('('));
                all.take(text, at, is_in_type);
            }
        }
        all
    }

    fn take(&mut self, text: &Text, at: usize, is_type: bool) {
        let statement = text.compact[at].as_str();
        let starts = |words: &[&str]| words.iter().any(|word| statement.starts_with(word));
        if statement.starts_with('!') {
            self.is_opaque |= starts(&[
                "!$ompdeclarereduction",
                "!$ompdeclaremapper",
                "!$omprequires",
            ]);
            return;
        } else if ["private", "public", "save", "contains"].contains(&statement)
            || starts(&["implicit", "end", "enum,"])
        {
            self.is_private_by_default |= statement == "private";
            return;
        }
        let is_plain = |head: &str| head.matches('(').count() == head.matches(')').count();
        let by_keyword = || {
            ["private", "public", "type"]
                .into_iter()
                .filter(|word| is_type || *word != "type")
                .find_map(|word| Some((word, statement.strip_prefix(word)?)))
        };
        let Some((head, list)) = statement
            .split_once("::")
            .filter(|(head, _)| is_plain(head))
            .or_else(by_keyword)
        else {
            let declared = text.declared_names(at);
            if declared.is_empty() || statement.contains(['/', '[', '\'', '"', ':']) {
                self.has_guesses = true;
                match Mentions::new(&text.statements[at..=at]).words() {
                    Some(words) => self.names.extend(words.map(String::from)),
                    None => self.is_opaque = true,
                }
            } else {
                self.names.extend(declared.into_iter().map(String::from));
            }
            return;
        };
        let is_access_statement = ["private", "public"].contains(&head);
        // `generic :: operator(+) => f, g`
        self.is_opaque |= head.starts_with("generic");
        for item in items(list) {
            let name = if is_access_statement {
                item
            } else {
                leading_name(item)
            };
            for (word, names) in [("public", &mut self.public), ("private", &mut self.private)] {
                names.extend(
                    items(head)
                        .any(|attribute| attribute == word)
                        .then(|| name.to_owned()),
                );
            }
            self.names
                .extend((!name.is_empty() && !is_access_statement).then(|| name.to_owned()));
        }
    }
}
