//! `fortmod explain`: all that the graph knows of one module or file.

mod rebuilds;
mod subject;

pub use crate::check::device_code::Directive;
use crate::check::{
    device_code::Text,
    finding::{Finding, Kind},
    variance::Variance,
};
use fortmod_scanner::{
    Diagnostic, Location, ModuleName, Result,
    modules::{
        graph::{Edge, Graph, Origin, UnitId, artifacts::Artifacts},
        modfile::difference::Comparison,
    },
    paths,
};
pub use rebuilds::Rebuilds;
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};
pub use subject::Subject;
pub(crate) use subject::unknown_name;

/// Its fields are a promise to users' scripts.
#[derive(Serialize)]
pub struct Explanation {
    pub file: Option<PathBuf>,
    /// The sources that include the file.
    pub included_by: Vec<PathBuf>,
    pub modules: Vec<Module>,
    /// What the subject's sources use, without intrinsic modules.
    pub requires: Vec<OnTargets<Requirement>>,
    pub directives: Vec<OnTargets<DirectiveLine>>,
    pub rebuilds: Rebuilds,
}

#[derive(Serialize)]
pub struct Module {
    pub name: ModuleName,
    /// The library or program. None for a module from outside the project.
    pub scope: Option<String>,
    pub provided: Vec<OnTargets<Location>>,
    pub files: Vec<OnTargets<File>>,
    pub users: Vec<OnTargets<Location>>,
    pub variants: Variants,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Variants {
    /// No more than one target has it.
    Single,
    Identical,
    Different,
    Unknown,
}

#[derive(Serialize)]
pub struct OnTargets<T> {
    #[serde(flatten)]
    pub item: T,
    pub targets: Vec<String>,
}

#[derive(PartialEq, Serialize)]
pub struct File {
    pub path: PathBuf,
}

#[derive(PartialEq, Serialize)]
pub struct Requirement {
    pub name: ModuleName,
    #[serde(flatten)]
    pub at: Location,
}

#[derive(PartialEq, Serialize)]
pub struct DirectiveLine {
    pub kind: Directive,
    pub text: String,
    /// The procedure or program unit that holds it.
    pub within: String,
    #[serde(flatten)]
    pub at: Location,
}

fn add<T: PartialEq>(list: &mut Vec<OnTargets<T>>, item: T, target: &str) {
    match list.iter_mut().rfind(|known| known.item == item) {
        Some(known) if known.targets.iter().any(|own| own == target) => {}
        Some(known) => known.targets.push(target.into()),
        None => list.push(OnTargets {
            item,
            targets: vec![target.into()],
        }),
    }
}

pub fn explain(
    graph: &Graph,
    subject: &Subject,
    comparison: Comparison,
) -> Result<(Explanation, Vec<Finding>)> {
    let is_asked = |name: &ModuleName| subject.module.as_ref().is_none_or(|asked| asked == name);
    // Programs may each have a private module of one name.
    let mut by_scope = BTreeMap::<_, BTreeSet<UnitId>>::new();
    let (mut requires, mut directives) = (Vec::new(), Vec::new());
    for &id in &subject.units {
        let unit = &graph.units[id];
        let provided = unit.scans.iter().flat_map(|scan| &scan.provides);
        for name in provided.map(|p| &p.name).filter(|name| is_asked(name)) {
            by_scope.entry((name, unit.scope)).or_default().insert(id);
        }
        for edge in graph.edges[id]
            .iter()
            .filter(|e| e.origin != Origin::Intrinsic)
        {
            let required = graph.required(id, edge);
            let (name, at) = (required.name.clone(), required.at.clone());
            add(
                &mut requires,
                Requirement { name, at },
                &graph.target(id, edge).name,
            );
        }
        add_directives(graph, id, subject.module.as_ref(), &mut directives)?;
    }
    let artifacts = Artifacts::predict(graph);
    let describe = |((name, _), units)| own_module(graph, &artifacts, &comparison, name, &units);
    let mut modules: Vec<_> = by_scope.into_iter().map(describe).collect();
    let mut findings = Vec::new();
    if let Some(name) = &subject.module {
        modules.extend(outside_module(graph, name, &mut findings));
    }
    let concerns = |user, name: &ModuleName| {
        subject.module.as_ref() == Some(name) || subject.units.contains(&user)
    };
    findings.extend(
        graph
            .foreign_modules(concerns)
            .into_iter()
            .map(Finding::from),
    );
    for variance in Variance::all(&comparison) {
        if is_asked(variance.module()) && subject.units.contains(&variance.first.providers.1) {
            findings.push(variance.finding(graph, Kind::VariantsDiffer, ""));
        }
    }
    let duplicates = graph.duplicates().into_iter();
    let is_own = |at: &Location| {
        modules
            .iter()
            .flat_map(|m| &m.provided)
            .any(|p| p.item == *at)
    };
    let duplicates = duplicates.filter(|fault| fault.places.iter().any(|(at, _)| is_own(at)));
    findings.extend(duplicates.map(Finding::from));
    if subject
        .units
        .iter()
        .any(|id| comparison.unknown.contains(id))
    {
        findings.extend(comparison.failures.into_iter().map(Finding::from));
        let unknown = Diagnostic::unable("the variants could not be compared")
            .help("mend this file and those below it: `fortmod check` shows their faults");
        findings.push(unknown.into());
    }
    let sources = subject.units.iter().map(|id| &graph.units[*id].source);
    let is_includer = |source: &&PathBuf| {
        subject
            .file
            .as_ref()
            .is_some_and(|f| !paths::same_file(f, source))
    };
    let explanation = Explanation {
        file: subject.file.clone(),
        included_by: sources.filter(is_includer).cloned().collect(),
        modules,
        requires,
        directives,
        rebuilds: rebuilds::count(graph, subject),
    };
    Ok((explanation, findings))
}

fn all_edges(graph: &Graph) -> impl Iterator<Item = (UnitId, &Edge)> {
    let by_unit = graph.edges.iter_enumerated();
    by_unit.flat_map(|(user, edges)| edges.iter().map(move |edge| (user, edge)))
}

fn own_module(
    graph: &Graph,
    artifacts: &Artifacts,
    comparison: &Comparison,
    name: &ModuleName,
    units: &BTreeSet<UnitId>,
) -> Module {
    let (mut provided, mut files, mut users) = (Vec::new(), Vec::new(), Vec::new());
    let mut scope = None;
    for &id in units {
        let unit = &graph.units[id];
        let own = &graph.scopes[unit.scope];
        scope = Some(own.name.clone());
        for (index, target, scan) in unit.targets() {
            for definition in scan.provides.iter().filter(|p| p.name == *name) {
                add(&mut provided, definition.at.clone(), &target.name);
            }
            for artifact in artifacts
                .written(id, index)
                .iter()
                .filter(|a| a.module == *name)
            {
                let path = own.module_folder.join(&artifact.path);
                add(&mut files, File { path }, &target.name);
            }
        }
    }
    for (user, edge) in all_edges(graph) {
        let required = graph.required(user, edge);
        if required.name == *name && edge.origin.provider().is_some_and(|id| units.contains(&id)) {
            add(
                &mut users,
                required.at.clone(),
                &graph.target(user, edge).name,
            );
        }
    }
    let mut divergences = comparison.divergences.iter();
    let variants = if divergences.any(|d| d.module == *name && units.contains(&d.providers.1)) {
        Variants::Different
    } else if !comparison.unknown.is_disjoint(units) {
        Variants::Unknown
    } else {
        let targets: Vec<_> = provided.iter().flat_map(|p| &p.targets).collect();
        let has = |host: bool| targets.iter().any(|name| (*name == "host") == host);
        match (has(true), has(false)) {
            (true, true) => Variants::Identical,
            // Variants are compared with the host's only.
            (false, _) if targets.len() > 1 => Variants::Unknown,
            _ => Variants::Single,
        }
    };
    Module {
        name: name.clone(),
        scope,
        provided,
        files,
        users,
        variants,
    }
}

/// The uses of `name` that the project does not serve.
fn outside_module(graph: &Graph, name: &ModuleName, findings: &mut Vec<Finding>) -> Option<Module> {
    let (mut files, mut users, mut missing) = (Vec::new(), Vec::new(), None);
    for (user, edge) in all_edges(graph).filter(|(_, edge)| edge.origin.provider().is_none()) {
        let (required, target) = (graph.required(user, edge), &graph.target(user, edge).name);
        if required.name != *name {
            continue;
        }
        add(&mut users, required.at.clone(), target);
        let toolchain = &graph.units[user].context.toolchain;
        let path = match &edge.origin {
            Origin::Outside(found) => Some(found.path.clone()),
            Origin::Intrinsic => {
                toolchain.targets[edge.target()].intrinsic_file(&required.file(toolchain.naming()))
            }
            _ => {
                missing.get_or_insert((user, edge));
                None
            }
        };
        path.into_iter()
            .for_each(|path| add(&mut files, File { path }, target));
    }
    findings.extend(missing.map(|(user, edge)| {
        let (target, missing) = (&graph.target(user, edge).name, graph.missing(user, edge));
        let message = format!("nothing provides module `{name}` for {target}");
        Finding::from(Diagnostic { message, ..missing }).about(name)
    }));
    (!users.is_empty()).then(|| Module {
        name: name.clone(),
        scope: None,
        provided: Vec::new(),
        variants: if files.len() == 1 {
            Variants::Single
        } else {
            Variants::Unknown
        },
        files,
        users,
    })
}

fn add_directives(
    graph: &Graph,
    id: UnitId,
    module: Option<&ModuleName>,
    directives: &mut Vec<OnTargets<DirectiveLine>>,
) -> Result<()> {
    let unit = &graph.units[id];
    for (index, target, scan) in unit.targets() {
        let text = Text::read(unit, index)?;
        for (index, scope) in text.scopes.iter().enumerate() {
            let top = &text.scopes[text.outwards(index).last().unwrap_or(index)];
            let holds = |name: &ModuleName| {
                scan.provides
                    .iter()
                    .any(|p| p.name == *name && p.at == top.at)
            };
            for &at in scope.statements.iter().filter(|_| module.is_none_or(holds)) {
                let Some(kind) = text.directive(at) else {
                    continue;
                };
                let line = DirectiveLine {
                    kind,
                    text: text.statements[at].text.clone(),
                    within: scope.name.clone(),
                    at: text.statements[at].at.clone(),
                };
                add(directives, line, &target.name);
            }
        }
    }
    directives.sort_by_key(|line| (line.item.at.path.clone(), line.item.at.line));
    Ok(())
}
