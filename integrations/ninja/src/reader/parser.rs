//! Reads Ninja's syntax, as manifests and dyndep files share it.
//!
//! The ninja-build-syntax crate would misread a path with two escapes in a row (`$ $ `, `$$$ `),
//! rejects `|@`, and gives no line for an edge or an error.

use fortmod_scanner::{Diagnostic, Location, Result};
use std::{ops::Range, path::Path};

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Variable(String),
}

/// Text whose variables are not yet filled in.
#[derive(Clone, Debug, Default)]
pub struct Value(Vec<Piece>);

impl Value {
    pub fn evaluate(&self, lookup: &dyn Fn(&str) -> String) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Variable(name) => lookup(name),
        };
        self.0.iter().map(piece).collect()
    }
}

pub type Bindings = Vec<(String, Value)>;

#[derive(Default)]
pub struct Build {
    pub outputs: Vec<Value>,
    pub implicit_outputs: Vec<Value>,
    pub rule: String,
    pub inputs: Vec<Value>,
    pub implicit_inputs: Vec<Value>,
    pub order_only: Vec<Value>,
    pub bindings: Bindings,
}

pub enum Statement {
    Binding(String, Value),
    Rule(String, Bindings),
    Build(Build),
    Include {
        path: Value,
        own_scope: bool,
    },
    /// Pools and defaults.
    Other,
}

pub struct Parser<'a> {
    path: &'a Path,
    text: &'a str,
    rest: &'a str,
    line: u32,
}

impl<'a> Parser<'a> {
    /// `text` has Unix line ends.
    pub fn new(path: &'a Path, text: &'a str) -> Self {
        Self {
            path,
            text,
            rest: text,
            line: 1,
        }
    }

    fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// The next statement, its first line, and its place in the text.
    pub fn statement(&mut self) -> Result<Option<(Statement, Location, Range<usize>)>> {
        while self.skip_comment() || self.skip_empty_line() {}
        if self.rest.is_empty() {
            return Ok(None);
        }
        let (at, start) = (Location::new(self.path, self.line), self.offset());
        let statement = match self.name()? {
            "build" => Statement::Build(self.build()?),
            "rule" => Statement::Rule(self.name()?.into(), self.bindings()?),
            keyword @ ("include" | "subninja") => {
                let (path, own_scope) = (self.value(true)?, keyword == "subninja");
                self.end_line()?;
                Statement::Include { path, own_scope }
            }
            "pool" | "default" => {
                self.paths()?;
                self.bindings()?;
                Statement::Other
            }
            name => {
                let value = self.assigned()?;
                self.end_line()?;
                Statement::Binding(name.into(), value)
            }
        };
        Ok(Some((statement, at, start..self.offset())))
    }

    fn build(&mut self) -> Result<Build> {
        let outputs = self.paths()?;
        let implicit_outputs = self.paths_after("|")?;
        self.expect(":")?;
        let mut build = Build {
            outputs,
            implicit_outputs,
            rule: self.name()?.into(),
            inputs: self.paths()?,
            implicit_inputs: self.paths_after("|")?,
            order_only: self.paths_after("||")?,
            bindings: Vec::new(),
        };
        // A validation neither orders nor rebuilds anything.
        self.paths_after("|@")?;
        build.bindings = self.bindings()?;
        Ok(build)
    }

    /// Ends the current line, and reads the indented ones after it.
    fn bindings(&mut self) -> Result<Bindings> {
        let mut bindings = Vec::new();
        loop {
            self.end_line()?;
            while self.skip_comment() {}
            if self.skip_empty_line() || !self.rest.starts_with(' ') {
                return Ok(bindings);
            }
            self.skip_blanks();
            bindings.push((self.name()?.into(), self.assigned()?));
        }
    }

    fn assigned(&mut self) -> Result<Value> {
        self.expect("=")?;
        self.value(false)
    }

    fn paths_after(&mut self, mark: &str) -> Result<Vec<Value>> {
        match self.rest.strip_prefix(mark) {
            Some(after) if !after.starts_with(['|', '@']) => {
                self.expect(mark).and_then(|()| self.paths())
            }
            _ => Ok(Vec::new()),
        }
    }

    fn paths(&mut self) -> Result<Vec<Value>> {
        let mut paths = Vec::new();
        loop {
            match self.value(true)? {
                path if path.0.is_empty() => return Ok(paths),
                path => paths.push(path),
            }
        }
    }

    fn value(&mut self, is_path: bool) -> Result<Value> {
        let is_plain = |c| !(matches!(c, '$' | '\n') || (is_path && matches!(c, ' ' | ':' | '|')));
        let mut pieces = Vec::new();
        loop {
            let text = self.take_while(is_plain);
            pieces.extend((!text.is_empty()).then(|| Piece::Text(text.into())));
            if !self.take("$") {
                self.skip_blanks();
                return Ok(Value(pieces));
            } else if self.take("\n") {
                self.take_while(|c| c == ' ');
            } else if let Some(text) = ["$", " ", ":"].into_iter().find(|text| self.take(text)) {
                pieces.push(Piece::Text(text.into()));
            } else if self.take("^") {
                pieces.push(Piece::Text("\n".into()));
            } else {
                let is_braced = self.take("{");
                let name = self.take_while(|c| is_name_character(c) && (is_braced || c != '.'));
                if name.is_empty() || (is_braced && !self.take("}")) {
                    return Err(self.expected("a variable's name after `$`"));
                }
                pieces.push(Piece::Variable(name.into()));
            }
        }
    }

    fn name(&mut self) -> Result<&'a str> {
        let name = self.take_while(is_name_character);
        self.skip_blanks();
        Some(name)
            .filter(|name| !name.is_empty())
            .ok_or_else(|| self.expected("a name"))
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        if !self.take(mark) {
            return Err(self.expected(&format!("`{mark}`")));
        }
        self.skip_blanks();
        Ok(())
    }

    fn end_line(&mut self) -> Result<()> {
        let is_at_end = self.take("\n") || self.rest.is_empty();
        is_at_end
            .then_some(())
            .ok_or_else(|| self.expected("the end of the line"))
    }

    fn skip_blanks(&mut self) {
        while self.take(" ") || self.take("$\n") {}
    }

    fn skip_comment(&mut self) -> bool {
        self.skip_line_if(|text| text.starts_with('#'))
    }

    fn skip_empty_line(&mut self) -> bool {
        !self.rest.is_empty() && self.skip_line_if(|text| text.is_empty() || text.starts_with('\n'))
    }

    fn skip_line_if(&mut self, test: fn(&str) -> bool) -> bool {
        let is_skipped = test(self.rest.trim_start_matches(' '));
        if is_skipped {
            self.take_while(|c| c != '\n');
            self.take("\n");
        }
        is_skipped
    }

    fn take(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else {
            return false;
        };
        self.rest = rest;
        self.line += u32::from(text.ends_with('\n'));
        true
    }

    /// `keep` must refuse a line end.
    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(end);
        taken
    }

    fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::unable("this is not Ninja's syntax")
            .at(
                Location::new(self.path, self.line),
                format!("expected {what}"),
            )
            .help("configure the build again")
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}
