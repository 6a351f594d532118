//! `fortmod init`: describes a tree of sources, and says what only its owner can decide.

mod alternatives;
mod text;

use crate::{
    discover::{Finder, Patterns},
    project::{Language, OutsideSymbols, needed_c_sources, programs},
    report::scan_paths,
};
use alternatives::Alternatives;
use fortmod_scanner::{
    Diagnostic, Location, Result,
    diagnostic::Severity,
    files,
    modules::graph::{Context, Graph, Origin, Unit, UnitId},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};
pub use text::Choices;

/// What was found under the root. Paths are relative to it.
#[derive(Default)]
pub struct Survey {
    name: String,
    library: Vec<PathBuf>,
    programs: Vec<(String, PathBuf)>,
    include_folders: Vec<PathBuf>,
    templates: Vec<PathBuf>,
    /// C and C++ sources that define nothing which the Fortran calls.
    pub unused_c_sources: Vec<PathBuf>,
    alternatives: Vec<Alternatives>,
    pub warnings: Vec<Diagnostic>,
}

/// `context` gives the compiler at work in `root`, with more flags, and `outside` its libraries.
pub fn survey(
    root: &Path,
    exclude: &[String],
    context: &dyn Fn(&[String]) -> Result<Context>,
    outside: &dyn Fn() -> OutsideSymbols,
) -> Result<Survey> {
    let all = Finder::default().under(root, &Patterns::new(root, exclude)?, &|_| true)?;
    let inside = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let with_extension = |wanted: &'static str| {
        let paths = all.iter();
        paths.filter(move |path| path.extension().is_some_and(|own| own == wanted))
    };
    let mut survey = Survey {
        name: root
            .file_name()
            .map_or("fortran".into(), fortmod_scanner::paths::text),

        ..Survey::default()
    };
    let templates = without_included(with_extension("fypp").collect())?;
    survey.templates = templates.into_iter().map(|path| inside(path)).collect();

    // An include can name further ones, and decide which lines count.
    let mut folders = Vec::<PathBuf>::new();
    let graph = loop {
        let flags = folders.iter().map(|path| format!("-I{}", path.display()));
        let (graph, faults) =
            scan_paths(&[root.into()], exclude, context(&Vec::from_iter(flags))?)?;
        let known = folders.len();
        for (_, candidates) in missing_includes(&graph, &all).into_values() {
            if let [only] = &candidates[..]
                && !folders.contains(only)
            {
                folders.push(only.clone());
            }
        }
        if folders.len() == known {
            survey.warnings = faults;
            break graph;
        }
    };
    if graph.units.is_empty() && survey.templates.is_empty() {
        let message = format!("there are no Fortran sources under {}", root.display());
        return Err(
            Diagnostic::fault(message).help("name the project's folder, as in `fortmod init DIR`")
        );
    }
    survey.include_folders = folders.iter().map(|path| inside(path)).collect();

    let is_program = |unit: &&Unit| unit.scans[0].main_program.is_some();
    let units = graph.units.iter().filter(|unit| !unit.scans[0].is_fragment);
    let (mains, library): (Vec<_>, Vec<_>) = units.partition(is_program);
    survey.warnings.extend(modules_of_other_programs(&graph));
    let mains: Vec<_> = mains.iter().map(|unit| inside(&unit.source)).collect();
    survey.programs = programs::names(&mains).into_iter().zip(mains).collect();
    survey.library = library.iter().map(|unit| inside(&unit.source)).collect();
    let c: Vec<_> = all
        .iter()
        .map(PathBuf::as_path)
        .filter(|path| Language::is_c_or_cxx(path))
        .collect();
    if !c.is_empty() {
        for (path, is_needed) in c.iter().zip(needed_c_sources(
            &c,
            &[],
            false,
            &graph.units.raw,
            &outside(),
        )) {
            let list = if is_needed {
                &mut survey.library
            } else {
                &mut survey.unused_c_sources
            };
            list.push(inside(path));
        }
    }
    survey.alternatives = alternatives::among(root, &library);

    let warnings = &mut survey.warnings;
    warnings.extend(survey.alternatives.iter().map(Alternatives::warning));
    let includes = missing_includes(&graph, &all).into_iter();
    warnings
        .extend(includes.map(|(name, (at, folders))| include_warning(root, name, at, &folders)));
    // The templates have not been run, so their modules are not known.
    if survey.templates.is_empty() {
        warnings.extend(missing_modules(&graph));
    }
    for warning in warnings {
        warning.severity = Severity::Warning;
    }
    Ok(survey)
}

/// A template that another includes holds macros, and is no source by itself.
fn without_included(mut templates: Vec<&PathBuf>) -> Result<Vec<&PathBuf>> {
    let mut included = Vec::new();
    for template in &templates {
        let text = files::read(template)?;
        let text = String::from_utf8_lossy(&text);
        let names = text
            .lines()
            .filter_map(crate::project::generate::fypp_include);
        included.extend(names.filter_map(|name| Some(Path::new(name).file_name()?.to_owned())));
    }
    templates.retain(|path| !included.iter().any(|name| path.ends_with(name)));
    Ok(templates)
}

/// By name: the first line that asks for it, and the folders from which it would be found.
fn missing_includes<'a>(
    graph: &'a Graph,
    all: &[PathBuf],
) -> BTreeMap<&'a str, (&'a Location, Vec<PathBuf>)> {
    let mut missing = BTreeMap::new();
    let scans = graph.units.iter().flat_map(|unit| &unit.scans);
    for include in scans.flat_map(|scan| &scan.missing_includes) {
        missing.entry(include.name.as_str()).or_insert_with(|| {
            let name = Path::new(&include.name);
            let found = all.iter().filter(|path| path.ends_with(name));
            let folders = found.filter_map(|path| path.ancestors().nth(name.components().count()));
            (&include.at, folders.map(PathBuf::from).collect())
        });
    }
    missing
}

fn include_warning(root: &Path, name: &str, at: &Location, folders: &[PathBuf]) -> Diagnostic {
    let shown =
        |path: &PathBuf| fortmod_scanner::paths::text(fortmod_scanner::paths::relative(root, path));
    let state = match Vec::from_iter(folders.iter().map(shown)).join(", ") {
        none if none.is_empty() => "is not in this tree".into(),
        several => format!("lies in several folders: {several}"),
    };
    Diagnostic::warning(format!("the include file `{name}` {state}"))
        .at(at.clone(), "included here")
        .help("add the right folder to `include-folders` in fortmod.toml")
}

/// The modules in a program's file are private to it.
fn modules_of_other_programs(graph: &Graph) -> Vec<Diagnostic> {
    let is_in_program = |id: &UnitId| graph.units[*id].scans[0].main_program.is_some();
    let (mut seen, mut warnings) = (BTreeSet::new(), Vec::new());
    for (id, edges) in graph.edges.iter_enumerated() {
        for required in edges.iter().map(|edge| graph.required(id, edge)) {
            if let providers @ [first, ..] = graph.providers(&required.name)
                && providers.iter().all(is_in_program)
                && seen.insert(&required.name)
            {
                warnings.push(
                    Diagnostic::warning(format!("module `{}` lies in the file of a main program, where no other file can use it", required.name))
                        .at(required.at.clone(), "needed here")
                        .at(Location::new(&graph.units[*first].source, 0), "")
                        .help("move the module into a file of its own"),
                );
            }
        }
    }
    warnings
}

fn missing_modules(graph: &Graph) -> Vec<Diagnostic> {
    let (mut seen, mut warnings) = (BTreeSet::new(), Vec::new());
    for (id, edges) in graph.edges.iter_enumerated() {
        let missing = edges.iter().filter(|edge| edge.origin == Origin::Missing);
        let missing = missing.map(|edge| graph.required(id, edge));
        for required in missing.filter(|required| seen.insert(&required.name)) {
            warnings.push(
                Diagnostic::warning(format!("no source here provides module `{}`", required.name))
                    .at(required.at.clone(), "needed here")
                    .help("in fortmod.toml, add its folder to `module-folders` and its library to `link-libraries`"),
            );
        }
    }
    warnings
}
