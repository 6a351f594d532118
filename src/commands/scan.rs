//! `fortmod scan`

use super::{Status, build::ProjectArguments, project_arguments::Folders, visited};
use crate::{
    arguments::{CompilerOptions, working_folder},
    display,
};
use clap::{Args, ValueEnum};
use fortmod_compile::compare_variants;
use fortmod_probe::{Compiler, Invocation};
use fortmod_project::{
    config,
    project::check_target_flags,
    report::{self, Report, dot::Picture},
};
use fortmod_scanner::{
    Diagnostic, Faults, Toolchain,
    diagnostic::Severity,
    modules::graph::{Graph, artifacts::Artifacts},
};
use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Args)]
pub struct Arguments {
    /// Files and folders. One folder with a fortmod.toml is scanned as that project
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Scan a build's own sources with its own flags: CMake's, Meson's, a Makefile's or fortmod's
    #[arg(
        short = 'B',
        long = "build-folder",
        value_name = "BUILD",
        conflicts_with = "paths"
    )]
    build: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Leave out the files that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// The profile, in a project with a fortmod.toml
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The folder under which the make and p1689 formats name the objects
    #[arg(long, value_name = "FOLDER")]
    object_folder: Option<PathBuf>,
    /// With the dot format: only what this module uses, and what uses it
    #[arg(long, value_name = "MODULE")]
    around: Option<String>,
    /// How many uses away --around reaches
    #[arg(long, value_name = "N", default_value_t = 1, requires = "around")]
    depth: usize,
    /// With the dot format: do not run the compiler to mark the modules whose variants differ
    #[arg(long)]
    no_compare: bool,
    #[command(flatten)]
    compiler: CompilerOptions,
    /// The compiler's flags
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

impl Arguments {
    fn of_project(&self, folder: Option<&PathBuf>) -> ProjectArguments {
        ProjectArguments {
            folders: Folders {
                project: folder.cloned(),
                ..Folders::default()
            },
            profile: self.profile.clone(),
            exclude: self.exclude.clone(),
            flags: self.flags.clone(),
            ..ProjectArguments::new(self.compiler.clone())
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    P1689,
    Make,
    Dot,
}

/// The graph; the toolchain, which an empty graph cannot give; and what is to be said.
type Scanned = (Graph, Option<Arc<Toolchain>>, Vec<Diagnostic>);

pub fn run(arguments: &Arguments) -> Status {
    // From outside the pool, each of the many short parallel steps would have to wake it.
    rayon::scope(|_| scan_and_report(arguments))
}

fn scan_and_report(arguments: &Arguments) -> Status {
    if arguments.format != Format::Dot && (arguments.around.is_some() || arguments.no_compare) {
        let error = Diagnostic::unable("--around and --no-compare are for the dot format");
        return Err(error
            .help("add --format dot, or use `fortmod explain`")
            .into());
    }
    let root = working_folder()?;
    let mut compilers = None;
    let (graph, toolchain, mut diagnostics) = match &arguments.build {
        Some(folder) => {
            let build = visited::open(folder, &arguments.of_project(None))?;
            compilers = Some(Vec::from_iter(
                build
                    .compiles
                    .into_iter()
                    .map(|compile| compile.invocation.compiler),
            ));
            (build.graph, None, build.unknown)
        }
        None => scan(arguments, &root)?,
    };
    diagnostics.extend(graph.missing_includes());
    let in_graph = graph.duplicates().into_iter().chain(graph.cycle_fault());
    if arguments.format == Format::Make {
        // Rules from such a graph would race, or be dropped by Make with a mere warning.
        diagnostics.extend(in_graph.chain(graph.hidden_modules()));
        if diagnostics
            .iter()
            .any(|diagnostic| matches!(diagnostic.severity, Severity::Fault | Severity::Unable))
        {
            return Err(Faults(diagnostics));
        }
    } else {
        diagnostics.extend(in_graph.map(|fault| Diagnostic {
            severity: Severity::Warning,
            ..fault
        }));
    }
    let object_folder = arguments.object_folder.as_deref();
    let report = Report {
        graph: &graph,
        artifacts: Artifacts::predict(&graph),
        root: &root,
        object_folder,
    };
    match arguments.format {
        Format::Text => display::print(|out| report::text::write(&report, out)),
        Format::Json => {
            display::print(|out| report::json::write(&report, toolchain.as_deref(), out))
        }
        Format::P1689 => display::print(|out| report::p1689::write(&report, out)),
        Format::Dot => draw(arguments, &report, compilers, &mut diagnostics),
        Format::Make => fortmod_make::fragment::write(&report)
            .and_then(|rules| display::print(|out| out.write_all(rules.as_bytes()))),
    }?;
    drop(report);
    // Freeing a large graph piece by piece would only delay the exit.
    std::mem::forget(graph);
    Ok(display::show(&diagnostics))
}

/// `compilers` has each unit's, where a build gives them.
fn draw(
    arguments: &Arguments,
    report: &Report,
    compilers: Option<Vec<Compiler>>,
    diagnostics: &mut Vec<Diagnostic>,
) -> fortmod_scanner::Result<()> {
    let mut picture = Picture::new(report.graph);
    if let Some(module) = &arguments.around {
        picture.cut_down(module, arguments.depth)?;
    }

    let units = if arguments.no_compare {
        Vec::new()
    } else {
        picture.units()
    };
    let comparison = match compilers {
        Some(compilers) => compare_variants(report.graph, &compilers.iter().collect(), &units)?,
        None => {
            let (compiler, _) = arguments
                .compiler
                .compiler_and_flags(&arguments.flags, report.root)?;
            visited::compare(report.graph, &compiler, &units)?
        }
    };
    diagnostics.extend(comparison.failures.iter().map(|failure| Diagnostic {
        severity: Severity::Warning,
        ..failure.clone()
    }));
    display::print(|out| picture.write(report, &comparison, out))
}

fn scan(arguments: &Arguments, root: &Path) -> Result<Scanned, Faults> {
    if let [folder] = &arguments.paths[..]
        && folder.join(config::FILE_NAME).is_file()
    {
        let project = arguments.of_project(Some(folder));
        let project = fortmod_ninja::load_what_is_there(&project.settings(None)?)?;
        return Ok((project.graph, None, project.warnings));
    }
    if let Some(profile) = &arguments.profile {
        return Err(Diagnostic::unable(format!(
            "there is no profile `{profile}`: no fortmod.toml is being scanned"
        ))
        .help("name the folder that holds fortmod.toml as the only PATH")
        .into());
    }
    let (compiler, flags) = arguments
        .compiler
        .compiler_and_flags(&arguments.flags, root)?;
    let options = arguments.compiler.options()?;
    let context = Invocation::new(&compiler, &flags, root, options.family)?.context(&options)?;
    let toolchain = context.toolchain.clone();
    let (graph, diagnostics) = report::scan_paths(&arguments.paths, &arguments.exclude, context)?;
    check_target_flags(&graph)?;
    Ok((graph, Some(toolchain), diagnostics))
}
