//! The module graph of a build's compiles, as it would be if each target had its own modules.

use fortmod_compile::Phase;
use fortmod_ninja::reader::Manifest;
use fortmod_probe::{Invocation, call::CallReader};
use fortmod_scanner::{
    Diagnostic, IndexVec, Layout, Location, Options, Result,
    diagnostic::Severity,
    modules::{
        graph::{Context, Graph, Origin, Scope, ScopeId, Unit, UnitId},
        lookup::SearchPath,
    },
    paths,
    words::shell_words,
};

use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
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
    /// The compiler writes a depfile that the build tool reads.
    pub has_depfile: bool,
}

impl Compile {
    pub fn new(edge: usize, source: PathBuf, invocation: Invocation, options: Options) -> Self {
        Self {
            edge,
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
    fn context(&self, reader: &mut CallReader) -> Result<Arc<Context>> {
        let mut options = self.options.clone();
        if self.layout() == Layout::Shared {
            options.layout = Layout::Suffix;
        }
        reader.context(&self.invocation, &options)
    }
}

impl<R: Rules> Build<R> {
    pub fn new(manifest: R, compiles: Vec<Compile>, reader: &mut CallReader) -> Result<Self> {
        let (mut unknown, mut prepared) = (Vec::new(), Vec::new());
        for compile in compiles {
            match compile.context(reader) {
                Ok(context) => prepared.push((context, compile)),
                Err(error) if unknown.contains(&error) => {}
                Err(error) => unknown.push(error),
            }
        }
        let scan =
            |(context, compile): &(Arc<Context>, Compile)| context.scanner.scan(&compile.source);
        let scans: Vec<_> = prepared.par_iter().map(scan).collect();

        // Compiles form one scope where they write to the same folder and search the same ones.
        let mut places: Vec<(PathBuf, Vec<PathBuf>)> = Vec::new();
        let mut scope_of = HashMap::new();
        let (mut units, mut compiles) = (Vec::new(), IndexVec::new());
        for ((context, compile), scans) in prepared.into_iter().zip(scans) {
            let source = compile.source.clone();
            let scans = match scans {
                Ok(scans) => scans,
                Err(error) => {
                    unknown.push(
                        match manifest
                            .command_that_makes(&source)
                            .filter(|_| !source.exists())
                        {
                            Some(command) => {
                                Diagnostic::unable("this source has not been generated yet")
                                    .at(Location::new(&source, 0), "")
                                    .help(format!("run `{command}`, and audit again"))
                            }
                            None => error,
                        },
                    );
                    continue;
                }
            };
            let searched = SearchPath::new(&context.args, &context.toolchain.targets[0], &source)?;
            let place = (context.args.module_folder(), searched.folders);
            let scope = *scope_of.entry(place.clone()).or_insert_with(|| {
                places.push((
                    paths::real(&place.0),
                    place.1.iter().map(|path| paths::real(path)).collect(),
                ));
                ScopeId::new(places.len() - 1)
            });
            compiles.push(compile);
            units.push(Unit {
                source,
                scope,
                context,
                scans,
            });
        }
        let scopes = scopes(&manifest, &places, &mut units);
        let mut build = Self {
            graph: Graph::new(scopes, units)?,
            manifest,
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

/// `places` are (module folder, search path). Those that differ only in folders into which nothing
/// is compiled become one scope, and the units are pointed at it.
fn scopes(
    manifest: &impl Rules,
    places: &[(PathBuf, Vec<PathBuf>)],
    units: &mut [Unit],
) -> Vec<Scope> {
    let written: HashSet<_> = places.iter().map(|(folder, _)| folder).collect();
    let mut distinct: Vec<(&PathBuf, Vec<&PathBuf>)> = Vec::new();
    let mut merged = Vec::new();
    for (folder, searched) in places {
        let place = (
            folder,
            searched
                .iter()
                .filter(|path| written.contains(path))
                .collect(),
        );
        merged.push(
            distinct
                .iter()
                .position(|known| *known == place)
                .unwrap_or_else(|| {
                    distinct.push(place);
                    distinct.len() - 1
                }),
        );
    }
    units
        .iter_mut()
        .for_each(|unit| unit.scope = ScopeId::new(merged[unit.scope.index()]));
    let scope = |(own, (folder, searched)): (usize, &(&PathBuf, Vec<&PathBuf>))| {
        let in_folder = |folder| {
            (0..distinct.len())
                .filter(|id| *id != own && distinct[*id].0 == folder)
                .collect::<Vec<_>>()
        };
        Scope {
            name: manifest.name_of(folder),
            module_folder: folder.to_path_buf(),
            sees: searched
                .iter()
                .flat_map(|folder| in_folder(*folder))
                .map(ScopeId::new)
                .collect(),
        }
    };
    distinct.iter().enumerate().map(scope).collect()
}
