//! The text of build.ninja. It is static, so that Ninja's own tools see every module file.

use crate::{
    plans, protocol,
    syntax::{Edge, HEADING, escape_path, escape_value},
};
use fortmod_compile::Phase;
use fortmod_graph::CompileNode;
use fortmod_project::{
    project::{Language, Project},
    steps::{CStep, FortranStep, LinkKind, LinkStep, Steps},
};
use fortmod_scanner::{
    Result,
    paths::{self, text},
    words::{shell_words, to_text},
};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Linux refuses a shell command above 128 KiB.
const LONGEST_OBJECT_LIST: usize = 32 * 1024;

const RULES: &str = "\
ninja_required_version = 1.10

rule regenerate
  command = $fortmod regenerate
  description = Scanning the sources
  generator = 1
  restat = 1
rule fortran
  command = $fortmod compile --generated $arguments
  description = Fortran $label
  restat = 1
rule modules
  command = $fortmod compile --generated --phase=modules $arguments
  description = Modules $label
  restat = 1
rule object
  command = $fortmod compile --generated --phase=object $arguments
  description = Fortran $label
  restat = 1
rule c
  command = $arguments
  description = C $label
  deps = gcc
rule cxx
  command = $arguments
  description = C++ $label
  deps = gcc
rule archive
  command = rm -f $out && $arguments
  description = Archive $label
rule link
  command = $arguments
  description = Link $label

";

/// All of build.ninja but the edge that regenerates it, which `regeneration` adds.
pub struct Manifest {
    /// The rules and variables.
    pub header: String,
    /// The edges that build something, and phony ones, among them `all`.
    pub edges: Vec<Edge>,
}

pub fn describe(project: &Project, steps: &Steps, modules_first: bool) -> Result<Manifest> {
    let settings = &project.settings;
    let mut text = format!(
        "{HEADING}{}fortmod = {}\n{RULES}",
        protocol::line(),
        command(&[text(&settings.fortmod)])?
    );
    // An error should name the user's file, not a flag or an object that was named after it.
    project
        .graph
        .units
        .iter()
        .try_for_each(|unit| escape_path(&settings.name_of(&unit.source)).map(drop))?;
    let mut flag_sets = HashMap::new();
    let mut edges = Vec::new();
    for step in project.graph.order.iter().map(|unit| &steps.fortran[*unit]) {
        let count = flag_sets.len();
        let set = *flag_sets.entry(Arc::as_ptr(&step.common)).or_insert(count);
        if set == count {
            let mut words = step.common.options.to_words();
            words.push("--".into());
            words.extend(to_text(step.common.invocation.words())?);
            text += &format!("flags{set} = {}\n", command(&words)?);
        }
        edges.extend(fortran_edges(
            project,
            step,
            &steps.graph.nodes[step.unit],
            set,
            modules_first,
        )?);
    }
    // Ninja before 1.12 starts ready edges in the order of the manifest.
    edges.sort_by_key(|edge| edge.rule != "modules");
    for step in &steps.c {
        edges.push(c_edge(project, step)?);
    }
    for step in &steps.links {
        edges.push(link_edge(project, step)?);
    }

    edges.push(Edge {
        rule: "phony",
        outputs: vec![settings.build.join("all")],
        inputs: steps.links.iter().map(|link| link.output.clone()).collect(),
        ..Edge::default()
    });
    Ok(Manifest {
        header: text,
        edges,
    })
}

pub fn command(words: &[String]) -> Result<String> {
    words
        .iter()
        .try_for_each(|word| escape_value(word).map(drop))?;
    escape_value(&shell_words(words))
}

pub fn label(project_root: &Path, path: &Path) -> Result<(&'static str, String)> {
    Ok((
        "label",
        escape_value(&text(paths::relative(project_root, path)))?,
    ))
}

/// The one or two edges of a Fortran source.
fn fortran_edges(
    project: &Project,
    step: &FortranStep,
    node: &CompileNode,
    flag_set: usize,
    modules_first: bool,
) -> Result<Vec<Edge>> {
    let (settings, object) = (&project.settings, &step.object);
    let variables = vec![
        (
            "arguments",
            format!("$flags{flag_set} {}", command(&step.files(project))?),
        ),
        label(&settings.root, &node.source)?,
    ];
    let edge = |rule, outputs: &[&[PathBuf]], order_only| Edge {
        rule,
        outputs: outputs.concat(),
        inputs: vec![node.source.clone()],
        implicit: [&node.includes[..], &[plans::path(settings, object)]].concat(),
        modules: node.reads.iter().map(|read| read.file.clone()).collect(),
        order_only,
        variables: variables.clone(),
    };
    let own = [object.clone(), Phase::Whole.record_path(object)];
    if !modules_first || node.writes.is_empty() {
        return Ok(vec![edge("fortran", &[&own, &node.writes], Vec::new())]);
    }
    let record = vec![Phase::Modules.record_path(object)];
    Ok(vec![
        edge("modules", &[&record, &node.writes], Vec::new()),
        edge("object", &[&own], record),
    ])
}

fn c_edge(project: &Project, step: &CStep) -> Result<Edge> {
    let depfile = escape_value(&format!("{}.d", project.settings.name_of(&step.object)))?;
    Ok(Edge {
        rule: if Language::of(&step.source) == Some(Language::Cxx) {
            "cxx"
        } else {
            "c"
        },
        outputs: vec![step.object.clone()],
        inputs: vec![step.source.clone()],
        implicit: vec![plans::path(&project.settings, &step.object)],
        variables: vec![
            ("arguments", command(&step.command)?),
            label(&project.settings.root, &step.source)?,
            ("depfile", depfile),
        ],
        ..Edge::default()
    })
}

fn link_edge(project: &Project, step: &LinkStep) -> Result<Edge> {
    let settings = &project.settings;
    let mut objects: Vec<_> = step
        .objects
        .iter()
        .map(|path| settings.name_of(path))
        .collect();
    let mut variables = vec![label(&settings.build, &step.output)?];
    if objects.iter().map(|name| name.len() + 1).sum::<usize>() > LONGEST_OBJECT_LIST {
        let file = format!("{}.rsp", settings.name_of(&step.output));
        let quote =
            |name: &String| format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""));
        let contents = objects.iter().map(quote).collect::<Vec<_>>().join(" ");
        variables.extend([
            ("rspfile", escape_value(&file)?),
            ("rspfile_content", escape_value(&contents)?),
        ]);
        objects = vec![format!("@{file}")];
    }
    variables.push((
        "arguments",
        command(&[&step.before[..], &objects, &step.after].concat())?,
    ));
    Ok(Edge {
        rule: match step.kind {
            LinkKind::Archive => "archive",
            LinkKind::Link | LinkKind::Alias => "link",
        },
        outputs: vec![step.output.clone()],
        inputs: step.objects.clone(),
        implicit: [&step.libraries[..], &[plans::path(settings, &step.output)]].concat(),
        variables,
        ..Edge::default()
    })
}
