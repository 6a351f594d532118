//! The module graph of a build's compiles.

use fortmod_compile::Phase;
use fortmod_graph::{Flags, Library, ResolvedBuild, ScannedBuild};
use fortmod_ninja::reader::Manifest;
use fortmod_probe::{Invocation, call::without_files};
use fortmod_scanner::{
    Diagnostic, IndexVec, Layout, Location, Options, Result,
    diagnostic::Severity,
    modules::{
        graph::{Graph, Origin, UnitId},
        modfile::difference::Comparison,
    },
    paths,
    words::shell_words,
};
use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

pub struct Build<M = Option<Manifest>> {
    /// Canonical.
    pub folder: PathBuf,
    /// None where Make runs the build.
    pub manifest: M,
    pub graph: Graph,
    pub compiles: IndexVec<UnitId, Compile>,
    /// Under CMake's Makefiles: for each library, those that are finished before it starts.
    pub earlier_libraries: Vec<BTreeSet<usize>>,
    /// The compiles that could not be read.
    pub unknown: Vec<Diagnostic>,
}

pub(crate) type NinjaBuild = Build<Manifest>;

/// What an importer finds in a build's rules.
#[derive(Default)]
pub(crate) struct Rules {
    pub manifest: Option<Manifest>,
    pub libraries: Vec<Library>,
    pub earlier_libraries: Vec<BTreeSet<usize>>,
    pub compiles: Vec<Compile>,
    pub unknown: Vec<Diagnostic>,
}

/// Which graph is made of a build's rules.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum View {
    /// One unit for each object, with the module files that it really writes.
    Objects,
    /// One unit for each run of the compiler, as if each target kept its own modules.
    Steps,
}

/// Where a source's invocation stands in the build that is audited.
pub struct Compile {
    /// The index of the build tool's step that runs it.
    pub edge: usize,
    /// The user's file, also where the compiler gets a preprocessed copy.
    pub source: PathBuf,
    pub object: PathBuf,
    /// Numbers CMake's libraries and programs, where their links are known.
    pub library: Option<usize>,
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
            library: None,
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

    /// The folder that CMake or Meson gives the objects of one library or program.
    pub fn library_folder(&self) -> Option<&Path> {
        let is_one = |folder: &&Path| {
            folder
                .extension()
                .is_some_and(|end| end == "dir" || end == "p")
        };
        self.object.ancestors().skip(1).find(is_one)
    }

    fn for_graph(&self, view: View) -> fortmod_graph::Compile {
        let mut options = self.options.clone();
        if self.layout() == Layout::Shared {
            options.layout = match view {
                View::Objects => Layout::Shared,
                View::Steps => Layout::Suffix,
            };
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
            library: self.library,
        }
    }
}

impl Build {
    pub(crate) fn new(folder: &Path, rules: Rules, view: View) -> Result<Self> {
        let Rules {
            manifest,
            libraries,
            earlier_libraries,
            mut compiles,
            mut unknown,
        } = rules;
        compiles.retain(|compile| view == View::Steps || compile.phase != Phase::Modules);
        let imported = Vec::from_iter(compiles.iter().map(|compile| compile.for_graph(view)));
        let mut scanned = ScannedBuild::new(&libraries, &imported, None)?;
        for scope in scanned
            .scopes
            .iter_mut()
            .filter(|scope| !scope.shares_its_folder)
        {
            let inside = scope.module_folder.strip_prefix(folder).ok();
            if let Some(inside) = inside.filter(|inside| !inside.as_os_str().is_empty()) {
                scope.name = paths::text(inside);
            }
        }
        let ResolvedBuild {
            graph,
            imported,
            unscanned,
        } = scanned.resolve()?;
        for (index, error) in unscanned {
            let source = &compiles[index].source;
            match manifest
                .as_ref()
                .filter(|it| it.producer(source).is_some() && !source.exists())
            {
                Some(manifest) => {
                    let error = Diagnostic::unable("this source has not been generated yet")
                        .at(Location::new(source, 0), "");
                    let command = ninja_command(manifest, &[source]);
                    unknown.push(error.help(format!("run `{command}`, and audit again")));
                }
                None if unknown.contains(&error) => {}
                None => unknown.push(error),
            }
        }
        unknown
            .iter_mut()
            .for_each(|error| error.severity = Severity::Unable);
        let mut compiles = Vec::from_iter(compiles.into_iter().map(Some));
        let compiles = imported
            .iter()
            .filter_map(|origin| compiles[origin.compile].take())
            .collect();
        Ok(Self {
            folder: folder.into(),
            manifest,
            graph,
            compiles,
            earlier_libraries,
            unknown,
        })
    }

    pub(crate) fn into_ninja(self) -> Option<NinjaBuild> {
        Some(Build {
            manifest: self.manifest?,
            folder: self.folder,
            graph: self.graph,
            compiles: self.compiles,
            earlier_libraries: self.earlier_libraries,
            unknown: self.unknown,
        })
    }
}

impl<M> Build<M> {
    /// A path as the rules would name it.
    pub(crate) fn shown(&self, path: &Path) -> String {
        paths::text(path.strip_prefix(&self.folder).unwrap_or(path))
    }

    /// Runs the front end in a scratch folder, unless the build has no device.
    pub fn compare_variants(&self, wanted: &[UnitId]) -> Result<Comparison> {
        let compilers = self
            .compiles
            .iter()
            .map(|compile| &compile.invocation.compiler);
        fortmod_compile::compare_variants(&self.graph, &compilers.collect(), wanted)
    }

    /// Whether the compiler really reads the source as the target with this index would.
    pub fn is_read_for(&self, id: UnitId, target: usize) -> bool {
        target == 0 || !self.compiles[id].preprocessed_once
    }

    /// The includes and modules that are nowhere to be found.
    pub fn unresolved(&self) -> Vec<Diagnostic> {
        let help = "if the build makes it, build first; if not, correct the source or the flags";
        let mut errors: Vec<_> = self
            .graph
            .missing_includes()
            .into_iter()
            .map(|error| Diagnostic {
                severity: Severity::Unable,
                ..error.help(help)
            })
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
