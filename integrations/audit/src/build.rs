//! The module graph of a manifest's compiles, as it would be if each target had its own modules.

use crate::{Services, compiles::Compile};
use fortmod_ninja::reader::Manifest;
use fortmod_probe::{Compiler, Invocation};
use fortmod_scanner::{
    Diagnostic, Layout, Location, Options, Result,
    diagnostic::Severity,
    modules::{
        graph::{Context, Graph, Origin, Scope, Unit, UnitId},
        lookup::SearchPath,
    },
    paths,
    words::shell_words,
};
use fortmod_scanner::{IndexVec, modules::graph::ScopeId};
use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

pub struct Build {
    pub manifest: Manifest,
    pub graph: Graph,
    pub steps: IndexVec<UnitId, Step>,
    /// What could not be judged.
    pub unknown: Vec<Diagnostic>,
}

pub struct Step {
    pub compile: Compile,
    /// Where it really puts each target's modules. A compiler by itself has `Shared`.
    pub layout: Layout,
}

impl Build {
    pub fn new(manifest: Manifest, compiles: Vec<Compile>, services: &Services) -> Result<Self> {
        let mut contexts = HashMap::new();
        let (mut unknown, mut prepared) = (Vec::new(), Vec::new());
        for compile in compiles {
            let key = (
                compile.compiler.clone(),
                compile.flags.clone(),
                compile.folder.clone(),
                compile.fortmod.clone(),
            );
            match contexts
                .entry(key)
                .or_insert_with(|| context(&compile, services))
            {
                Ok((context, layout)) => prepared.push((
                    context.clone(),
                    Step {
                        compile,
                        layout: *layout,
                    },
                )),
                Err(error) if unknown.contains(error) => {}
                Err(error) => unknown.push(error.clone()),
            }
        }
        let scan =
            |(context, step): &(Arc<Context>, Step)| context.scanner.scan(&step.compile.source);
        let scans: Vec<_> = prepared.par_iter().map(scan).collect();

        // Compiles form one scope where they write to the same folder and search the same ones.
        let mut places: Vec<(PathBuf, Vec<PathBuf>)> = Vec::new();
        let mut scope_of = HashMap::new();
        let (mut units, mut steps) = (Vec::new(), IndexVec::new());
        for ((context, step), scans) in prepared.into_iter().zip(scans) {
            let source = step.compile.source.clone();
            let scans = match scans {
                Ok(scans) => scans,
                Err(_) if !source.exists() && manifest.producer(&source).is_some() => {
                    let error = Diagnostic::unable("this source has not been generated yet");
                    let command = ninja_command(&manifest, &[&source]);
                    unknown.push(
                        error
                            .at(Location::new(&source, 0), "")
                            .help(format!("run `{command}`, and audit again")),
                    );
                    continue;
                }
                Err(error) => {
                    unknown.push(error);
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
            steps.push(step);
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
            steps,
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
        target == 0 || !self.steps[id].compile.preprocessed_once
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
                if self.is_read_for(id, edge.target) && reported.insert(&required.name) {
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
    let mut words = vec![
        "ninja".into(),
        "-C".into(),
        fortmod_scanner::paths::text(&manifest.folder),
    ];
    if !manifest.path.ends_with("build.ninja") {
        words.extend(["-f".into(), manifest.shown(&manifest.path)]);
    }
    words.extend(files.iter().map(|path| manifest.shown(path)));
    shell_words(&words)
}

fn context(compile: &Compile, services: &Services) -> Result<(Arc<Context>, Layout)> {
    let mut options = match &compile.fortmod {
        Some(words) => (services.options)(words)?,
        None => Options {
            layout: Layout::Shared,
            ..Options::default()
        },
    };
    let layout = options.layout;
    if layout == Layout::Shared {
        options.layout = Layout::Suffix;
    }
    let compiler = Compiler::locate(&compile.compiler, &compile.folder)?;
    let invocation = Invocation::new(&compiler, &compile.flags, &compile.folder, options.family)?;
    Ok((invocation.context(&options)?.into(), layout))
}

/// `places` are (module folder, search path). Those that differ only in folders into which nothing
/// is compiled become one scope, and the units are pointed at it.
fn scopes(
    manifest: &Manifest,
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
            name: manifest.shown(folder),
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
