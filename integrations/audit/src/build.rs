//! The module graph of a build's compiles, as it would be if each target had its own modules.

use fortmod_compile::Phase;
use fortmod_graph::{BuildGraph, Flags, ScannedBuild};
use fortmod_ninja::reader::Manifest;
use fortmod_probe::{Invocation, call::without_files};
use fortmod_scanner::{
    Diagnostic, IndexVec, Layout, Location, Options, Result,
    diagnostic::Severity,
    modules::graph::{Graph, Origin, UnitId},
    paths,
    words::shell_words,
};
use std::{
    collections::HashSet,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

/// What the module graph needs to know of the build tool's rules.
pub trait Rules {
    /// A path as the rules would name it.
    fn name_of(&self, path: &Path) -> String;
    /// None for a file that the build does not make.
    fn command_that_makes(&self, path: &Path) -> Option<String>;
}

pub struct Build<R = Manifest> {
    pub manifest: R,
    pub graph: Graph,
    pub compiles: IndexVec<UnitId, Compile>,
    /// What could not be judged.
    pub unknown: Vec<Diagnostic>,
}

/// Where a source's invocation stands in the build that is audited.
pub struct Compile {
    /// The index of the build tool's step that runs it.
    pub edge: usize,
    /// The user's file, also where the compiler gets a preprocessed copy.
    pub source: PathBuf,
    pub object: PathBuf,
    /// Its flags are those under which `source` is read.
    pub invocation: Invocation,
    pub options: Options,
    /// The words between `fortmod` and the compiler, where that is the launcher.
    pub launcher: Option<Vec<OsString>>,
    pub phase: Phase,
    /// Every target gets the text that was preprocessed for the host.
    pub preprocessed_once: bool,
    /// fortmod's CMake files are at work, and not only its launcher.
    pub is_hooked: bool,
    /// The hook adds the flag for preprocessing where the source needs it.
    pub preprocesses_all: bool,
    /// The compiler writes a depfile that the build tool reads.
    pub has_depfile: bool,
}

impl Compile {
    pub fn new(edge: usize, source: PathBuf, invocation: Invocation, options: Options) -> Self {
        Self {
            edge,
            object: invocation.object(&source).unwrap_or_default(),
            preprocesses_all: false,
            source,
            invocation,
            options,
            launcher: None,
            phase: Phase::Whole,
            preprocessed_once: false,
            is_hooked: false,
            has_depfile: false,
        }
    }

    pub fn has_fortmod_option(&self, option: &str) -> bool {
        self.launcher.iter().flatten().any(|word| word == option)
    }

    /// Where it really puts each target's modules.
    pub fn layout(&self) -> Layout {
        let chosen = match self.launcher {
            Some(_) => self.options.layout,
            None => Layout::Shared,
        };
        self.invocation.args.family.layout(chosen)
    }

    /// As if each target kept its own modules.
    fn for_graph(&self) -> fortmod_graph::Compile {
        let mut options = self.options.clone();
        if self.layout() == Layout::Shared {
            options.layout = Layout::Suffix;
        }
        fortmod_graph::Compile {
            source: self.source.clone(),
            object: self.object.clone(),
            flags: Arc::new(Flags {
                invocation: self
                    .invocation
                    .with_args(without_files(&self.invocation.args)),
                options,
                preprocesses_all: self.preprocesses_all,
            }),
            library: None,
        }
    }
}

impl<R: Rules> Build<R> {
    pub fn new(manifest: R, compiles: Vec<Compile>) -> Result<Self> {
        let imported = Vec::from_iter(compiles.iter().map(Compile::for_graph));
        let mut scanned = ScannedBuild::new(&[], &imported, None)?;
        scanned
            .scopes
            .iter_mut()
            .for_each(|scope| scope.name = manifest.name_of(&scope.module_folder));
        let BuildGraph {
            graph,
            imported,
            unscanned,
        } = scanned.resolve()?;
        let mut unknown = Vec::new();
        for (index, error) in unscanned {
            let source = &compiles[index].source;
            match manifest
                .command_that_makes(source)
                .filter(|_| !source.exists())
            {
                Some(command) => {
                    let error = Diagnostic::unable("this source has not been generated yet")
                        .at(Location::new(source, 0), "");
                    unknown.push(error.help(format!("run `{command}`, and audit again")));
                }
                None if unknown.contains(&error) => {}
                None => unknown.push(error),
            }
        }
        let mut compiles = Vec::from_iter(compiles.into_iter().map(Some));
        let compiles = imported
            .iter()
            .filter_map(|origin| compiles[origin.compile].take())
            .collect();
        let mut build = Self {
            manifest,
            graph,
            compiles,
            unknown,
        };
        build.unknown.extend(build.unresolved());
        build
            .unknown
            .iter_mut()
            .for_each(|error| error.severity = Severity::Unable);
        Ok(build)
    }

    /// Whether the compiler really reads the source as the target with this index would.
    pub fn is_read_for(&self, id: UnitId, target: usize) -> bool {
        target == 0 || !self.compiles[id].preprocessed_once
    }

    fn unresolved(&self) -> Vec<Diagnostic> {
        let help = "if the build makes it, build first; if not, correct the source or the flags";
        let mut errors: Vec<_> = self
            .graph
            .missing_includes()
            .into_iter()
            .map(|error| error.help(help))
            .collect();
        let mut reported = HashSet::new();
        for (id, edges) in self.graph.edges.iter_enumerated() {
            for edge in edges.iter().filter(|edge| edge.origin == Origin::Missing) {
                let (required, target) =
                    (self.graph.required(id, edge), self.graph.target(id, edge));
                if self.is_read_for(id, edge.target()) && reported.insert(&required.name) {
                    let message = format!(
                        "module `{}` is neither compiled into nor found on this source's search path, for {}",
                        required.name, target.name
                    );
                    errors.push(
                        Diagnostic::unable(message)
                            .at(required.at.clone(), "needed here")
                            .help(help),
                    );
                }
            }
        }
        errors
    }
}

/// The command that makes these files.
pub fn ninja_command(manifest: &Manifest, files: &[&PathBuf]) -> String {
    let mut words = vec!["ninja".into(), "-C".into(), paths::text(&manifest.folder)];
    if !manifest.path.ends_with("build.ninja") {
        words.extend(["-f".into(), manifest.shown(&manifest.path)]);
    }
    words.extend(files.iter().map(|path| manifest.shown(path)));
    shell_words(&words)
}

impl Rules for Manifest {
    fn name_of(&self, path: &Path) -> String {
        self.shown(path)
    }

    fn command_that_makes(&self, path: &Path) -> Option<String> {
        self.producer(path)
            .map(|_| ninja_command(self, &[&path.to_owned()]))
    }
}
