//! What a manifest was made from, in a form that is quick to check.

use crate::{ledger, state, syntax::FILE_NAME, watched::Watched};
use fortmod_probe::{Compiler, Invocation};
use fortmod_project::{project::Project, settings::Settings, steps::Steps};
use fortmod_scanner::{
    CompilerArgs, Digest, Options, Result, files::Stamp, modules::graph, paths, source::SourceScan,
    words::to_text,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::{path::PathBuf, sync::Arc};

const FILE: &str = "premises-1";

/// The contents of the files are recorded apart, in `inputs`.
#[derive(Serialize, Deserialize)]
pub struct Premises {
    settings: Digest,
    /// The dates and sizes of the files that generating writes.
    own_files: Option<Digest>,
    module_folders: Vec<String>,
    compiler: Vec<String>,
    contexts: Vec<Context>,
    /// Empty if more than their scans went into the manifest.
    sources: Vec<Source>,
    /// The names of the includes. Each has true if it counts only by what the scans say.
    includes: Vec<(String, bool)>,
}

#[derive(Serialize, Deserialize)]
struct Context {
    flags: Vec<String>,
    options: Options,
    toolchain: Digest,
}

#[derive(Serialize, Deserialize)]
struct Source {
    name: String,
    /// Whether it counts only by what the scans say.
    is_only_scanned: bool,
    /// Indexes `Premises::contexts`.
    context: usize,
    /// Indexes `Premises::includes`.
    includes: Vec<usize>,
    scans: Digest,
    declarations: Option<Digest>,
}

/// Why the manifest may no longer hold.
pub type Doubt = String;

pub fn path(settings: &Settings) -> PathBuf {
    settings.state_file(FILE)
}

impl Premises {
    /// `settings` are those that the user gave. None if every build has to load the project.
    pub fn of(
        settings: &Settings,
        project: &Project,
        steps: &Steps,
        watched: &Watched,
    ) -> Result<Option<Self>> {
        if !project.standing_warnings.is_empty() {
            return Ok(None);
        }
        let (mut contexts, mut context_numbers) = (Vec::new(), FxHashMap::default());
        let (mut includes, mut include_numbers) = (Vec::new(), FxHashMap::default());
        let units = &project.graph.units.raw;
        let named: Vec<_> = units
            .par_iter()
            .map(|unit| {
                (
                    settings.name_of(&unit.source),
                    digest_without_places(&unit.scans),
                )
            })
            .collect();
        let mut sources = Vec::with_capacity(units.len());
        for ((id, unit), (name, scans)) in project.graph.units.iter_enumerated().zip(named) {
            let context = *context_numbers
                .entry(Arc::as_ptr(&unit.context))
                .or_insert(contexts.len());
            if context == contexts.len() {
                contexts.push(Context {
                    flags: to_text(unit.context.args.words())?,
                    options: unit.context.options.clone(),
                    toolchain: Digest::of_value(&unit.context.toolchain),
                });
            }
            let own = unit.includes().into_iter().map(|path| {
                *include_numbers.entry(path.as_os_str()).or_insert_with(|| {
                    includes.push((
                        settings.name_of(path),
                        watched.scanned.contains(path.as_os_str()),
                    ));
                    includes.len() - 1
                })
            });
            sources.push(Source {
                name,
                is_only_scanned: watched.scanned.contains(unit.source.as_os_str()),
                context,
                includes: own.collect(),
                scans,
                declarations: steps.smods.declarations(id),
            });
        }
        if project.depends_on_calls {
            (sources, includes) = Default::default();
        }
        let scopes = project.graph.scopes.iter();
        Ok(Some(Self {
            settings: digest_of_settings(settings)?,
            own_files: None,
            module_folders: scopes
                .map(|scope| settings.name_of(&scope.module_folder))
                .collect(),
            compiler: project.settings.compiler.clone(),
            contexts,
            sources,
            includes,
        }))
    }

    /// Comes after the files that generating writes.
    pub fn save(mut self, settings: &Settings) -> Result<()> {
        self.own_files = Some(own_files(settings));
        state::save(&path(settings), &self)
    }

    /// Asks the compiler again, as a wrapper's answers depend on the environment.
    fn restore(&self, context: &Context, settings: &Settings) -> Result<Option<graph::Context>> {
        let compiler = Compiler::locate(&self.compiler, &settings.root)?;
        let invocation = Invocation::new(
            &compiler,
            &context.flags,
            &settings.root,
            settings.options.family,
        )?;
        let toolchain = invocation.toolchain(&context.options)?;
        if Digest::of_value(&toolchain) != context.toolchain {
            return Ok(None);
        }
        let args = CompilerArgs::parse(toolchain.family, &context.flags, &settings.build)?;
        graph::Context::new(toolchain.into(), args, context.options.clone()).map(Some)
    }

    /// Whether the settings and what generating wrote are as they were.
    pub fn check_build_folder(&self, settings: &Settings) -> std::result::Result<(), Doubt> {
        if digest_of_settings(settings).ok() != Some(self.settings) {
            return Err("the settings have changed".into());
        }
        if !crate::protocol::is_current(settings) {
            return Err("the rules are of another protocol".into());
        }
        let mut folders = self.module_folders.iter();
        if Some(own_files(settings)) != self.own_files
            || !folders.all(|name| settings.build.join(name).is_dir())
        {
            return Err("something else has changed the build folder".into());
        }
        Ok(())
    }

    /// Doubts unless the compiler is the same, and the `changed` inputs count only by their scans.
    pub fn rescan(
        &self,
        settings: &Settings,
        changed: FxHashSet<&str>,
    ) -> std::result::Result<(), Doubt> {
        let restore = |context| self.restore(context, settings).ok()?.map(Arc::new);
        let contexts: Option<Vec<_>> = self.contexts.iter().map(restore).collect();
        let contexts = contexts.ok_or("the compiler has changed")?;
        let sources = self
            .sources
            .iter()
            .map(|source| (&source.name, source.is_only_scanned));
        let includes = self
            .includes
            .iter()
            .map(|(name, is_only_scanned)| (name, *is_only_scanned));
        let mut unexplained = changed.clone();
        for (name, _) in sources
            .chain(includes)
            .filter(|(_, is_only_scanned)| *is_only_scanned)
        {
            unexplained.remove(name.as_str());
        }
        if let Some(name) = unexplained.iter().next() {
            return Err(format!("{name} has changed"));
        }
        let includes: Vec<_> = self
            .includes
            .iter()
            .map(|(name, _)| changed.contains(name.as_str()))
            .collect();
        let reads_changed = |source: &&Source| {
            changed.contains(source.name.as_str())
                || source
                    .includes
                    .iter()
                    .any(|index| includes.get(*index) != Some(&false))
        };
        let is_as_before = |source: &Source| {
            let (path, scanner) = (
                paths::absolute(&settings.build, &source.name),
                &contexts.get(source.context)?.scanner,
            );
            let declarations = || Some(Digest::of_value(&scanner.exports(&path).ok()?));
            Some(
                digest_without_places(&scanner.scan(&path).ok()?) == source.scans
                    && (source.declarations.is_none() || source.declarations == declarations()),
            )
        };
        let affected = Vec::from_iter(self.sources.iter().filter(reads_changed));
        match affected
            .into_par_iter()
            .find_any(|source| is_as_before(source) != Some(true))
        {
            Some(source) => Err(format!("the scan of {} has changed", source.name)),
            None => Ok(()),
        }
    }
}

/// Leaves out the line numbers, which only messages show.
fn digest_without_places(scans: &[Arc<SourceScan>]) -> Digest {
    let shared = scans.chunk_by(Arc::ptr_eq);
    let digests = shared.flat_map(|same| vec![same[0].digest_without_places(); same.len()]);
    Digest::of_value(&Vec::from_iter(digests))
}

fn digest_of_settings(settings: &Settings) -> Result<Digest> {
    Digest::of_json(&(settings, &settings.build))
}

fn own_files(settings: &Settings) -> Digest {
    let paths = [
        settings.build.join(FILE_NAME),
        settings.compile_commands(),
        settings.state_file(ledger::FILE),
    ];
    Digest::of_value(&paths.map(|path| Stamp::of(&path).map(|stamp| (stamp.modified, stamp.size))))
}
