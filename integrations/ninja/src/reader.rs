//! A Ninja build as a graph of edges, with their commands filled in.

mod parser;

use crate::reader::parser::{Bindings, Build, Parser, Statement, Value};
use fortmod_scanner::{Diagnostic, Location, Result, files, paths, quote};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsString,
    ops::Range,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

/// How deep files may include each other, and a rule's variables name each other.
const MAX_DEPTH: usize = 32;

/// Indexes `Manifest::edges`.
pub type EdgeId = usize;

/// Paths are as `paths::real` gives them.
#[derive(Clone)]
pub struct Edge {
    pub at: Location,
    pub rule: String,
    pub outputs: Vec<PathBuf>,
    /// Those whose change reruns the edge. The explicit ones come first.
    pub inputs: Vec<PathBuf>,
    pub order_only: Vec<PathBuf>,
    /// Those three lists as they are written.
    pub output_words: Vec<PathBuf>,
    pub input_words: Vec<PathBuf>,
    pub order_only_words: Vec<PathBuf>,
    pub explicit_inputs: usize,
    explicit_outputs: usize,
    /// Its place in the file that `at` names.
    span: Range<usize>,
    bindings: HashMap<String, String>,
    scope: usize,
}

#[derive(Default)]
struct Scope {
    parent: Option<usize>,
    variables: HashMap<String, String>,
    rules: HashMap<String, Bindings>,
}

pub struct Manifest {
    pub path: PathBuf,
    /// Canonical. Commands run in it.
    pub folder: PathBuf,
    pub edges: Vec<Edge>,
    scopes: Vec<Scope>,
    producers: HashMap<OsString, EdgeId>,
    real_folders: paths::RealPaths,
}

/// Ninja's files are bytes. They are parsed as Latin-1, which keeps each of them.
fn decode(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn encode(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = files::read(path)?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(decode(bytes).replace("\r\n", "\n"))
}

fn as_path(text: &str) -> PathBuf {
    OsString::from_vec(encode(text)).into()
}

impl Manifest {
    pub fn read(folder: &Path, path: &Path) -> Result<Self> {
        let mut manifest = Self {
            path: path.into(),
            folder: folder.into(),
            edges: Vec::new(),
            scopes: vec![Scope::default()],
            producers: HashMap::new(),
            real_folders: Default::default(),
        };
        manifest.include(path, 0, 0)?;
        Ok(manifest)
    }

    fn include(&mut self, path: &Path, scope: usize, depth: usize) -> Result<()> {
        let text = read_text(path)?;
        let mut parser = Parser::new(path, &text);
        while let Some((statement, at, span)) = parser.statement()? {
            let evaluate = |value: &Value| value.evaluate(&|name| self.in_file(scope, name));
            match statement {
                Statement::Binding(name, value) => {
                    let value = evaluate(&value);
                    self.scopes[scope].variables.insert(name, value);
                }
                Statement::Rule(name, bindings) => {
                    drop(self.scopes[scope].rules.insert(name, bindings))
                }
                Statement::Build(build) => self.add(build, at, span, scope)?,
                Statement::Include { .. } if depth == MAX_DEPTH => {
                    return Err(Diagnostic::unable(
                        "the Ninja files include each other without end",
                    )
                    .at(at, "")
                    .help("configure the build again"));
                }
                Statement::Include { path, own_scope } => {
                    let path = self.folder.join(as_path(&evaluate(&path)));
                    let inner = if own_scope { self.scopes.len() } else { scope };
                    self.scopes.extend(own_scope.then(|| Scope {
                        parent: Some(scope),
                        ..Scope::default()
                    }));
                    self.include(&path, inner, depth + 1)?;
                }
                Statement::Other => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, build: Build, at: Location, span: Range<usize>, scope: usize) -> Result<()> {
        let is_known = self
            .outwards(scope)
            .any(|scope| scope.rules.contains_key(&build.rule));
        if build.outputs.len() + build.implicit_outputs.len() == 0
            || !(is_known || ["phony", "dyndep"].contains(&build.rule.as_str()))
        {
            return Err(Diagnostic::unable(format!(
                "this `{}` edge has no such rule, or no output",
                build.rule
            ))
            .at(at, "")
            .help("configure the build again"));
        }
        let in_file = |name: &str| self.in_file(scope, name);
        let bindings = build.bindings.iter();
        let bindings: HashMap<_, _> = bindings
            .map(|(name, value)| (name.clone(), value.evaluate(&in_file)))
            .collect();
        let in_edge = |name: &str| bindings.get(name).cloned().unwrap_or_else(|| in_file(name));
        let words = |lists: &[&Vec<Value>]| -> Vec<PathBuf> {
            lists
                .iter()
                .copied()
                .flatten()
                .map(|value| as_path(&value.evaluate(&in_edge)))
                .collect()
        };
        let output_words = words(&[&build.outputs, &build.implicit_outputs]);
        let input_words = words(&[&build.inputs, &build.implicit_inputs]);
        let order_only_words = words(&[&build.order_only]);
        let mut nodes = |words: &[PathBuf]| words.iter().map(|word| self.node(word)).collect();
        let edge = Edge {
            outputs: nodes(&output_words),
            inputs: nodes(&input_words),
            order_only: nodes(&order_only_words),
            explicit_inputs: build.inputs.len(),
            explicit_outputs: build.outputs.len(),
            rule: build.rule,
            at,
            output_words,
            input_words,
            order_only_words,
            span,
            bindings,
            scope,
        };
        for output in &edge.outputs {
            self.producers
                .entry(output.into())
                .or_insert(self.edges.len());
        }
        self.edges.push(edge);
        Ok(())
    }

    fn node(&mut self, word: &Path) -> PathBuf {
        let path = self.folder.join(word);
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return paths::real(&path);
        };
        self.real_folders.of(folder).join(name)
    }

    /// Adds what a dyndep file declares to the edges that it names.
    pub fn add_dyndep(&mut self, path: &Path) -> Result<()> {
        for found in Self::read(&self.folder, path)?.edges {
            let Some(&id) = self.producers.get(found.outputs[0].as_os_str()) else {
                continue;
            };
            for output in &found.outputs[1..] {
                self.producers.entry(output.into()).or_insert(id);
            }
            let edge = &mut self.edges[id];
            edge.outputs.extend(found.outputs.into_iter().skip(1));
            edge.inputs.extend(found.inputs);
            edge.bindings.extend(found.bindings);
        }
        Ok(())
    }

    fn outwards(&self, scope: usize) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(&self.scopes[scope]), |inner| {
            Some(&self.scopes[inner.parent?])
        })
    }

    fn in_file(&self, scope: usize, name: &str) -> String {
        let found = self
            .outwards(scope)
            .find_map(|scope| scope.variables.get(name));
        found.cloned().unwrap_or_default()
    }

    /// A variable of an edge, such as `command`. Empty where it is not set.
    pub fn variable(&self, edge: EdgeId, name: &str) -> String {
        String::from_utf8_lossy(&self.evaluate(edge, name, &[])).into()
    }

    /// As `variable`, in bytes, and as if the edge had the bindings in `changed`.
    pub fn evaluate(&self, edge: EdgeId, name: &str, changed: &[(&str, &[u8])]) -> Vec<u8> {
        let changed = Vec::from_iter(changed.iter().map(|(name, value)| (*name, decode(value))));
        encode(&self.lookup(&self.edges[edge], name, &changed, &[]))
    }

    /// `open` holds the variables of the rule that are being evaluated.
    fn lookup(&self, edge: &Edge, name: &str, changed: &[(&str, String)], open: &[&str]) -> String {
        if let Some((_, value)) = changed.iter().find(|(own, _)| *own == name) {
            return value.clone();
        }
        let list = |paths: &[PathBuf]| {
            let word = |path: &PathBuf| match open.first() {
                Some(&("command" | "rspfile_content")) => quote::shell(path),
                _ => path.as_os_str().as_encoded_bytes().into(),
            };
            decode(&Vec::from_iter(paths.iter().map(word)).join(&b' '))
        };
        let rule = self
            .outwards(edge.scope)
            .find_map(|scope| scope.rules.get(&edge.rule));
        let in_rule = rule.and_then(|rule| rule.iter().rfind(|(own, _)| own == name));
        match (name, edge.bindings.get(name), in_rule) {
            ("in" | "in_newline", ..) => list(&edge.input_words[..edge.explicit_inputs]),
            ("out", ..) => list(&edge.output_words[..edge.explicit_outputs]),
            (_, Some(value), _) => value.clone(),
            (_, _, Some((_, value))) if !open.contains(&name) => {
                let open = [open, &[name]].concat();
                value.evaluate(&|inner| self.lookup(edge, inner, changed, &open))
            }
            _ => self.in_file(edge.scope, name),
        }
    }

    /// The text of the file at `path`, without those of `edges` that stand in it.
    pub fn text_without(&self, path: &Path, edges: &BTreeSet<EdgeId>) -> Result<Vec<u8>> {
        let (text, mut kept, mut done) = (read_text(path)?, Vec::new(), 0);
        for edge in edges
            .iter()
            .map(|id| &self.edges[*id])
            .filter(|edge| *edge.at.path == *path)
        {
            kept.extend(encode(text.get(done..edge.span.start).unwrap_or_default()));
            done = edge.span.end;
        }
        kept.extend(encode(text.get(done..).unwrap_or_default()));
        Ok(kept)
    }

    pub fn producer(&self, path: &Path) -> Option<EdgeId> {
        self.producers.get(path.as_os_str()).copied()
    }

    /// The edges that have to finish before `edge` starts, each after those that it waits for,
    /// then `edge`. Leaves out those in `seen`, and adds the others to it.
    pub fn prerequisites(&self, edge: EdgeId, seen: &mut HashSet<EdgeId>) -> Vec<EdgeId> {
        let (mut order, mut stack) = (Vec::new(), vec![(edge, false)]);
        while let Some((id, is_finished)) = stack.pop() {
            if is_finished {
                order.push(id);
            } else if seen.insert(id) {
                stack.push((id, true));
                let inputs = self.edges[id]
                    .inputs
                    .iter()
                    .chain(&self.edges[id].order_only);
                stack.extend(inputs.filter_map(|path| Some((self.producer(path)?, false))));
            }
        }
        order
    }

    /// A path as Ninja's user would name it.
    pub fn shown(&self, path: &Path) -> String {
        fortmod_scanner::paths::text(path.strip_prefix(&self.folder).unwrap_or(path))
    }
}
