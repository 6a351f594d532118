//! A project: its libraries and programs, with every source scanned and every module resolved.

mod c_sources;
mod c_symbols;
mod describe;
mod flags;
pub mod fpm;
pub mod generate;
mod included;
mod member;
mod outside;
mod product;
pub(crate) mod programs;
mod reach;

mod tables;
mod warnings;

pub(crate) use c_sources::needed_c_sources;
pub use describe::InstallRules;
use fortmod_graph::scans;
pub use outside::OutsideSymbols;
pub use product::{CSource, Language, MainPrograms, Product, ProductKind, Role};

use crate::{config::Config, discover::Finder, packages::Packages, settings::Settings};
use describe::{Describer, Description, Source};
use fortmod_probe::{Compiler, Invocation};
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Family, Faults, IndexVec, Result,
    diagnostic::Severity,
    modules::graph::{Context, Graph, Origin, ScopeId, Unit},
    words::to_text,
};
use generate::Generation;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

pub struct Project {
    pub settings: Settings,
    pub compiler: Compiler,
    pub family: Family,
    pub products: IndexVec<ScopeId, Product>,
    pub graph: Graph,
    pub generations: Vec<Generation>,
    pub install: InstallRules,
    /// The libraries' sources that define something which an outside library calls or defines too.
    pub called_from_outside: HashSet<PathBuf>,
    /// The files and folders that decided which sources there are, and how they are compiled.
    pub described_by: BTreeSet<PathBuf>,
    /// Whether parts of the project are left out of this build, whose outputs should stay.
    pub is_partial: bool,
    pub warnings: Vec<Diagnostic>,
    /// Those of `warnings` that mean a program may be wrong, and so are shown in every build.
    pub standing_warnings: Vec<Diagnostic>,
}

/// What loading a project needs from the program that does it.
pub struct Services<'a> {
    /// Is shown each set of flags, also if loading fails later.
    pub observe: &'a dyn Fn(&CompilerArgs),
    /// Brings generated sources up to date.
    pub generate: &'a dyn Fn(&[Generation]) -> Result<()>,
    /// Where to keep scans for the next time.
    pub scan_memory: Option<PathBuf>,
    /// Go on without a source that cannot be generated or read, and put its fault in `warnings`.
    pub tolerant: bool,
}

struct Loader<'a> {
    settings: Settings,
    compiler: Compiler,
    config: &'a Config,
    services: &'a Services<'a>,
}

impl Project {
    /// Faults of the graph are left for `Graph::faults`.
    pub fn load(
        settings: &Settings,
        config: &Config,
        services: &Services,
    ) -> std::result::Result<Self, Faults> {
        let settings = with_compiler_of_project(settings, config)?;
        let compiler = Compiler::locate(&settings.compiler, &settings.root)?;
        let loader = Loader {
            settings,
            compiler,
            config,
            services,
        };
        let (mut project, has_skipped_dependencies) = loader.load(false)?;
        let mut edges = project.graph.edges.iter().flatten();
        // fpm lets any source use any dependency, and examples often use those meant for tests.
        if has_skipped_dependencies && edges.any(|edge| edge.origin == Origin::Missing) {
            tracing::debug!("a module is missing, so every dependency is taken");
            match loader.load(true) {
                Ok((whole, _)) => return Ok(whole),
                Err(Faults(faults)) => project.warnings.extend(faults.into_iter().map(as_warning)),
            }
        }
        Ok(project)
    }
}

fn as_warning(fault: Diagnostic) -> Diagnostic {
    Diagnostic {
        severity: Severity::Warning,
        ..fault
    }
}

/// The recorded compiler stays until the key `compiler` is edited, whatever happens to PATH.
fn with_compiler_of_project(settings: &Settings, config: &Config) -> Result<Settings> {
    let mut settings = settings.clone();
    let profile = settings.profile.as_deref();
    if settings.compiler_is_default
        && config.compiler_name(profile) != settings.compiler_key.as_ref()
    {
        let named = config.compiler(&settings.root, profile)?;
        let compiler = named.map_or_else(
            || Compiler::default_for(&settings.flags, &settings.root),
            Ok,
        )?;
        settings.compiler = to_text(compiler.words())?;
    }
    Ok(settings)
}

impl Loader<'_> {
    /// Also returns whether a dependency was left out.
    fn load(&self, takes_all_dependencies: bool) -> std::result::Result<(Project, bool), Faults> {
        let (settings, services) = (&self.settings, self.services);
        let family = self.invocation(&[])?.args.family;
        let mut finder = Finder {
            build: settings.build.clone(),
            ..Finder::default()
        };
        let mut describer = Describer {
            settings,
            family,
            layout: settings
                .layout
                .or(self.config.top.layout)
                .unwrap_or_default(),
            finder: &mut finder,
            packages: Packages::new(settings),
            takes_all_dependencies,
            tolerant: services.tolerant,
            members: HashMap::new(),
            out: Description::default(),
        };
        describer.describe(self.config)?;
        let (mut description, mut standing_warnings) = (describer.out, Vec::new());
        let Finder {
            folders: mut described_by,
            mut warnings,
            ..
        } = finder;
        match (services.generate)(&description.generations) {
            Err(fault) if services.tolerant => {
                warnings.push(fault);
                description.sources.retain(|source| source.path.exists());
            }
            result => result?,
        }

        let units = self.units(&description.sources)?;
        let (mut units, mut unreadable) =
            scans::scan_all(units, services.scan_memory.as_deref(), &|_| false);
        let (unnamed, _) = scans::scan_all(self.units(&description.unnamed)?, None, &|_| true);
        warnings.extend(warnings::unnamed_programs(&unnamed, &units));
        let sources = description.sources.iter().chain(&description.unnamed);
        described_by.extend(sources.map(|source| source.path.clone()));
        described_by.extend(description.read_files.drain(..));
        described_by.extend(
            description
                .offered
                .iter()
                .map(|(_, source)| source.path.clone()),
        );
        included::leave_out(
            &mut units,
            &description.listed,
            &mut unreadable,
            &mut warnings,
        );
        programs::separate(&settings.root, &mut description, &mut units, &mut warnings);

        let outside = |products: &IndexVec<_, _>| {
            OutsideSymbols::of(settings, &self.compiler, family, &products.raw)
        };
        if !description.offered.is_empty() {
            let outside = outside(&description.products);
            warnings.extend(c_sources::take_needed(
                settings,
                &mut description,
                &units,
                &outside,
                &mut standing_warnings,
            ));
        }
        let called_from_outside =
            outside::called_sources(settings, &description.products, &units, outside);
        let graph = new_graph(settings, &description.products, units)?;
        let selection = reach::Selection::new(
            settings,
            &description,
            &graph,
            &called_from_outside,
            &mut unreadable,
        )?;
        let is_partial = selection.is_partial;
        let mut products = description.products;
        let graph = selection.apply(settings, &mut products, graph, &mut described_by)?;

        let unreadable = unreadable.into_iter().map(|(_, fault)| fault);
        match services.tolerant {
            true => warnings.extend(unreadable),
            false => Faults::if_any(unreadable.collect())?,
        }
        check_target_flags(&graph)?;
        warnings.extend(warnings::about_sources(&graph, &products));
        standing_warnings.extend(warnings::duplicate_procedures(&graph, &products));
        let project = Project {
            settings: settings.clone(),
            compiler: self.compiler.clone(),
            family,
            products,
            graph,
            generations: description.generations,
            install: description.install,
            called_from_outside,
            described_by,
            is_partial,

            warnings: [standing_warnings.clone(), warnings].concat(),
            standing_warnings,
        };
        Ok((
            project,
            description
                .fpm
                .is_some_and(|fpm| fpm.has_skipped_dependencies),
        ))
    }

    /// In the root, as the build folder may not exist yet. The flags hold absolute paths.
    fn invocation(&self, flags: &[String]) -> Result<Invocation> {
        Invocation::new(
            &self.compiler,
            flags,
            &self.settings.root,
            self.settings.options.family,
        )
    }

    /// Without their scans.
    fn units(&self, sources: &[Source]) -> Result<Vec<Unit>> {
        let mut contexts = HashMap::new();
        let mut units = Vec::<Unit>::new();
        for (index, source) in sources.iter().enumerate() {
            let is_like_last = index > 0 && Arc::ptr_eq(&source.flags, &sources[index - 1].flags);
            let context = if is_like_last {
                Arc::clone(&units[index - 1].context)
            } else if let Some(context) = contexts.get(&source.flags) {
                Arc::clone(context)
            } else {
                let flags::FortranFlags { flags, options } = &*source.flags;
                let toolchain = self.invocation(flags)?.toolchain(options)?;
                let args = CompilerArgs::parse(toolchain.family, flags, &self.settings.build)?;
                (self.services.observe)(&args);
                let context = Arc::new(Context::new(toolchain.into(), args, options.clone())?);
                contexts.insert(&source.flags, Arc::clone(&context));
                context
            };
            units.push(Unit {
                source: source.path.clone(),
                scope: source.product,
                context,
                scans: Vec::new(),
            });
        }
        Ok(units)
    }
}

fn new_graph(
    settings: &Settings,
    products: &IndexVec<ScopeId, Product>,
    units: Vec<Unit>,
) -> Result<Graph> {
    let scopes = products
        .iter()
        .map(|product| product.scope(&settings.build));
    Graph::new(scopes.collect(), units)
}

/// Flags for a misspelt target would silently not apply.
pub fn check_target_flags(graph: &Graph) -> Result<()> {
    let mut contexts: Vec<_> = graph.units.iter().map(|unit| &unit.context).collect();
    contexts.dedup_by_key(|context| Arc::as_ptr(context));
    let devices: Vec<_> = contexts
        .iter()
        .flat_map(|c| &c.toolchain.targets[1..])
        .map(|facts| &facts.target)
        .collect();
    let mut selectors = contexts
        .iter()
        .flat_map(|context| &context.options.target_flags)
        .map(|(selector, _)| selector);
    match selectors.find(|selector| !devices.iter().any(|device| device.matches(selector))) {
        Some(selector) if !devices.is_empty() => {
            let names: BTreeSet<_> = devices.iter().map(|device| device.name.as_str()).collect();
            Err(Diagnostic::unable(format!(
                "there are target flags for `{selector}`, which is none of this build's devices"
            ))
            .help(format!(
                "the devices are {}",
                Vec::from_iter(names).join(", ")
            )))
        }
        _ => Ok(()),
    }
}
