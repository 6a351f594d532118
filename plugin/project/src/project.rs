//! A project: its libraries and programs, with every source scanned and every module resolved.

mod describe;
mod flags;
pub mod generate;
pub(crate) mod programs;
mod reach;
pub mod scans;

use crate::{config::Config, discover::Finder, settings::Settings};
use fortmod_probe::{Compiler, Invocation};
use fortmod_scanner::IndexVec;
use fortmod_scanner::{
    CompilerArgs, Diagnostic, Family, Faults, Result,
    modules::graph::{Context, Graph, Scope, ScopeId, Unit},
};
use generate::Generation;
use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
    sync::Arc,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProductKind {
    Static,
    Shared,
    Program,
}

/// A thing that gets linked. It is the module scope with the same index.
#[derive(Clone, Debug)]
pub struct Product {
    pub name: String,
    pub kind: ProductKind,
    /// Whether fortmod.toml names it.
    pub is_named: bool,
    /// Every library that it needs, each before those that it needs in turn.
    pub uses: Vec<ScopeId>,
    /// With absolute paths.
    pub flags: Vec<String>,
    pub link_flags: Vec<String>,
    /// Each with its flags.
    pub c_sources: Vec<(PathBuf, Vec<String>)>,
}

pub struct Project {
    pub settings: Settings,
    pub compiler: Compiler,
    pub family: Family,
    pub products: IndexVec<ScopeId, Product>,
    pub graph: Graph,
    pub generations: Vec<Generation>,
    /// The files and folders that decided which sources there are, and how they are compiled.
    pub described_by: BTreeSet<PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

/// What loading a project needs from the program that does it.
pub struct Services<'a> {
    /// Is shown each set of flags, also if loading fails later.
    pub observe: &'a dyn Fn(&CompilerArgs),
    /// Brings generated sources up to date.
    pub generate: &'a dyn Fn(&[Generation]) -> Result<()>,
    /// Where to keep scans for the next time.
    pub scan_memory: Option<PathBuf>,
}

impl Project {
    /// Faults of the graph are left for `Graph::faults`.
    pub fn load(
        settings: &Settings,
        config: &Config,
        services: &Services,
    ) -> std::result::Result<Self, Faults> {
        let mut finder = Finder {
            build: settings.build.clone(),
            ..Finder::default()
        };

        let compiler = Compiler::locate(&settings.compiler, &settings.root)?;
        // The flags hold absolute paths, and the build folder may not exist yet.
        let invocation = |flags: &[String]| {
            Invocation::new(&compiler, flags, &settings.root, settings.options.family)
        };
        let family = invocation(&[])?.args.family;
        let description = describe::describe(settings, config, family, &mut finder)?;
        (services.generate)(&description.generations)?;
        let mut products = description.products;

        let mut contexts = HashMap::new();
        let mut wanted = Vec::new();
        for source in description.sources {
            let context = match contexts.get(&source.compile) {
                Some(context) => Arc::clone(context),
                None => {
                    let (flags, options) = &*source.compile;
                    let toolchain = invocation(flags)?.toolchain(options)?;
                    let args = CompilerArgs::parse(toolchain.family, flags, &settings.build)?;
                    (services.observe)(&args);
                    let context = Arc::new(Context::new(toolchain.into(), args, options.clone())?);
                    contexts.entry(source.compile).or_insert(context).clone()
                }
            };
            wanted.push(Unit {
                source: source.path,
                scope: source.product,
                context,
                scans: Vec::new(),
            });
        }
        let (mut units, mut unreadable) =
            scans::scan_all(wanted, services.scan_memory.as_deref(), &|_| true);
        let mut described_by = std::mem::take(&mut finder.folders);
        described_by.extend(description.read_files);
        described_by.extend(units.iter().map(|unit| unit.source.clone()));

        if config.top.library.is_empty() && config.top.program.is_empty() {
            programs::separate(&settings.root, &mut products, &mut units);
        }
        let scopes = |products: &IndexVec<ScopeId, Product>| {
            products
                .iter()
                .map(|product| product.scope(settings))
                .collect()
        };
        let mut graph = Graph::new(scopes(&products), units)?;
        if !settings.programs.is_empty() {
            described_by.extend(
                graph
                    .units
                    .iter()
                    .flat_map(|unit| &unit.scans)
                    .flat_map(|scan| scan.includes.clone()),
            );
            described_by.extend(unreadable.iter().map(|(path, _)| path.clone()));
            let units =
                reach::keep_reachable(&settings.programs, &mut products, graph, &mut unreadable)?;
            graph = Graph::new(scopes(&products), units)?;
        }
        Faults::if_any(unreadable.into_iter().map(|(_, fault)| fault).collect())?;
        check_target_flags(&graph)?;
        let mut contexts = graph.units.iter().map(|unit| &unit.context);
        let unreachable = contexts.find_map(|c| c.options.unreachable_flags(&c.toolchain));
        finder.warnings.extend(unreachable);
        finder.warnings.extend(graph.line_end_warnings());
        let (settings, generations) = (settings.clone(), description.generations);
        Ok(Self {
            settings,
            compiler,
            family,
            products,
            graph,
            generations,
            described_by,
            warnings: finder.warnings,
        })
    }
}

impl Product {
    pub fn title(&self) -> String {
        let kind = if self.kind == ProductKind::Program {
            "program"
        } else {
            "library"
        };
        format!("{kind} `{}`", self.name)
    }

    /// Where its files lie below `obj/` and `gen/`. A library and a program may share a name.
    pub fn subfolder(&self) -> PathBuf {
        PathBuf::from(if self.kind == ProductKind::Program {
            "bin"
        } else {
            "lib"
        })
        .join(&self.name)
    }

    fn scope(&self, settings: &Settings) -> Scope {
        let module_folder = match self.kind {
            ProductKind::Program => settings.build.join("private").join(&self.name),
            _ if self.is_named => settings.build.join("mod").join(&self.name),
            _ => settings.build.join("mod"),
        };
        Scope {
            name: self.title(),
            module_folder,
            sees: self.uses.clone(),
        }
    }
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
