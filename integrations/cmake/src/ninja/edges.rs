//! Replaces CMake's scan, collator and compile edges by fortmod's own.

use super::{
    compiles::{Command, CompileEdges, Found},
    dyndep::{MODULE_LIST, loaded_marker, modules_marker},
    stages::Stage,
};
use crate::{
    Tree,
    description::{Description, Source},
    tree::{ALWAYS, PlanFolder, first_pass_stamp},
};
use fortmod_compile::{Expected, Phase};
use fortmod_ninja::{
    input_dates,
    reader::{EdgeId, Manifest},
};
use fortmod_scanner::{Result, files, quote};
use std::{
    cmp::Reverse,
    collections::BTreeSet,
    path::{Path, PathBuf},
};

const HEADER: &str = "
# Added by fortmod, in the place of CMake's edges for Fortran.

rule fortmod
  command = $COMMAND
  description = $DESC
  restat = 1

";

pub struct Rewriting<'a> {
    pub tree: &'a Tree,
    pub manifest: &'a Manifest,
    pub found: &'a Found,
    pub stages: &'a [Stage<'a>],
    pub configuration: &'a str,
    pub program: &'a Path,
}

/// The first of `outputs` and the first of `inputs` are the explicit ones.
#[derive(Default)]
struct Edge {
    /// None for fortmod's own.
    rule: Option<&'static str>,
    outputs: Vec<PathBuf>,
    inputs: Vec<PathBuf>,
    order_only: Vec<PathBuf>,
    variables: Vec<(&'static str, Vec<u8>)>,
}

impl Rewriting<'_> {
    pub fn write(&self) -> Result<()> {
        let Found {
            description,
            collators,
            compiles,
        } = self.found;
        let Some(first) = collators.first() else {
            return Ok(());
        };
        let mut text = [HEADER, input_dates::RULE, "build ", ALWAYS, ": phony\n"]
            .concat()
            .into_bytes();
        for stage in 0..self.stages.len() {
            let dates = self.tree.input_dates(&self.folder().stage(stage));
            dates.create()?;
            text.extend(dates.include());
            self.planning(stage)
                .iter()
                .for_each(|edge| edge.write(&mut text));
        }
        let sources = description
            .targets
            .iter()
            .zip(compiles)
            .flat_map(|(target, edges)| {
                target
                    .sources
                    .iter()
                    .zip(edges)
                    .map(|(source, edges)| (target.stage, source, edges))
            });
        // Ninja starts ready edges in the order of the manifest, and from 1.12 on still breaks ties so.
        let mut sources = Vec::from_iter(sources);
        sources.sort_by_cached_key(|(_, source, _)| {
            Reverse(fortmod_compile::expected_cost(&source.path, &source.object))
        });
        for phase in [Phase::Modules, Phase::Object] {
            let edges = sources
                .iter()
                .filter_map(|(stage, source, edges)| self.compile(*stage, source, edges, phase));
            edges.for_each(|edge| edge.write(&mut text));
        }
        let replaced = compiles
            .iter()
            .flatten()
            .flat_map(|edges| [edges.scan, edges.compile]);
        let mut replaced = BTreeSet::from_iter(replaced.chain(collators.iter().copied()));
        for (id, edge) in
            (0..self.manifest.edges.len()).filter_map(|id| Some((id, self.cleaning(id)?)))
        {
            edge.write(&mut text);
            replaced.insert(id);
        }
        // A configuration has all those in one file.
        let path = &self.manifest.edges[*first].at.path;
        files::write_atomically(
            path,
            &[self.manifest.text_without(path, &replaced)?, text].concat(),
        )
    }

    fn folder(&self) -> PlanFolder {
        self.tree.plan_folder(self.configuration)
    }

    fn name(&self, path: &Path) -> PathBuf {
        self.tree.relative(path).into()
    }

    fn planning(&self, stage: usize) -> [Edge; 3] {
        let (folder, description) = (self.folder(), &self.found.description);
        let (own, earlier) = (folder.stage(stage), &description.stages[stage]);
        let mut outputs = vec![own.0.clone(), own.dyndep()];
        for target in description
            .targets
            .iter()
            .filter(|target| target.stage == stage)
        {
            outputs.extend(
                target
                    .sources
                    .iter()
                    .map(|source| Expected::path(&source.object)),
            );
            outputs.extend(
                description
                    .has_stock_targets
                    .then(|| target.folder.join(MODULE_LIST)),
            );
        }
        let state = [
            Description::path(&folder),
            self.tree.input_dates(&own).target(),
        ]
        .into_iter()
        .chain(earlier.iter().map(|it| folder.stage(*it).0));
        let mut inputs = Vec::from_iter(state.map(|path| self.name(&path)));
        inputs.extend(self.stages[stage].inputs.iter().map(PathBuf::from));
        inputs.extend(self.stages[stage].is_always_due.then(|| ALWAYS.into()));
        let configuration = quote::shell(format!("--config={}", self.configuration));
        let command = [
            quote::shell(self.program),
            format!("cmake-step plan {stage}").into(),
            configuration,
        ];
        let name = |path: PathBuf| self.name(&path).into_os_string().into_encoded_bytes();
        let planning = Edge {
            outputs: outputs.iter().map(|path| self.name(path)).collect(),
            inputs,
            order_only: earlier
                .iter()
                .map(|it| self.name(&loaded_marker(&folder.stage(*it))))
                .collect(),
            variables: vec![
                ("COMMAND", command.join(&b' ')),
                ("DESC", "Scanning Fortran sources".into()),
                ("depfile", name(own.depfile())),
            ],
            ..Edge::default()
        };
        let [loaded, modules] = [loaded_marker(&own), modules_marker(&own)].map(|marker| Edge {
            rule: Some("phony"),
            outputs: vec![self.name(&marker)],
            order_only: vec![self.name(&own.dyndep())],
            variables: vec![("dyndep", name(own.dyndep()))],
            ..Edge::default()
        });
        [planning, loaded, modules]
    }

    /// A `clean` of Ninja Multi-Config, with the module files among its goals. None for another edge.
    fn cleaning(&self, id: EdgeId) -> Option<Edge> {
        let edge = Some(&self.manifest.edges[id]).filter(|edge| edge.rule == "CLEAN")?;
        let of_stock = |name| self.manifest.evaluate(id, name, &[]);
        let own_goal = format!("_clean_target:{} ", self.configuration);
        memchr::memmem::find(
            &[of_stock("TARGETS"), b" ".into()].concat(),
            own_goal.as_bytes(),
        )?;
        let markers = (0..self.stages.len())
            .map(|stage| self.name(&modules_marker(&self.folder().stage(stage))));
        let goals = Vec::from_iter(
            [of_stock("TARGETS")]
                .into_iter()
                .chain(markers.map(quote::shell)),
        );
        Some(Edge {
            rule: Some("CLEAN"),
            outputs: edge.output_words.clone(),
            inputs: edge.input_words.clone(),
            order_only: edge.order_only_words.clone(),
            variables: vec![
                ("FILE_ARG", of_stock("FILE_ARG")),
                ("TARGETS", goals.join(&b' ')),
            ],
        })
    }

    fn compile(
        &self,
        stage: usize,
        source: &Source,
        edges: &CompileEdges,
        phase: Phase,
    ) -> Option<Edge> {
        let (scan, compile) = (
            &self.manifest.edges[edges.scan],
            &self.manifest.edges[edges.compile],
        );
        let (first_pass, dyndep) = (
            self.name(&first_pass_stamp(&source.object)),
            self.name(&self.folder().stage(stage).dyndep()),
        );
        let mut edge = Edge {
            outputs: compile.output_words.clone(),
            inputs: [
                scan.input_words.clone(),
                vec![self.name(&Expected::path(&source.object))],
            ]
            .concat(),
            order_only: [scan.order_only_words.clone(), vec![dyndep.clone()]].concat(),
            ..Edge::default()
        };
        let of_stock = |name| self.manifest.evaluate(edges.compile, name, &[]);
        let (
            Command {
                line,
                response_file,
            },
            description,
        ) = if phase == Phase::Modules {
            edge.outputs = vec![first_pass];
            let object = compile.output_words[0].as_os_str().as_encoded_bytes();
            (
                edges.first_pass.as_ref()?,
                [b"Building Fortran modules of ", object].concat(),
            )
        } else {
            edge.inputs
                .extend(edges.first_pass.is_some().then_some(first_pass));
            (&edges.command, of_stock("description"))
        };
        edge.variables = vec![
            ("COMMAND", line.clone()),
            ("DESC", description),
            ("dyndep", dyndep.into_os_string().into_encoded_bytes()),
            ("pool", of_stock("pool")),
        ];
        if let Some((name, contents)) = response_file.clone() {
            edge.variables
                .extend([("rspfile", name), ("rspfile_content", contents)]);
        }
        Some(edge)
    }
}

impl Edge {
    fn write(&self, text: &mut Vec<u8>) {
        let mut list = |lead: &str, paths: &[PathBuf], second: &str| {
            text.extend(lead.bytes());
            for (index, path) in paths.iter().enumerate() {
                text.extend(if index == 1 { second } else { " " }.bytes());
                text.extend(quote::ninja(path));
            }
        };
        list("build", &self.outputs, " | ");
        list(
            &format!(": {}", self.rule.unwrap_or("fortmod")),
            &self.inputs,
            " | ",
        );
        list(
            if self.order_only.is_empty() {
                ""
            } else {
                " ||"
            },
            &self.order_only,
            " ",
        );
        for (name, value) in self.variables.iter().filter(|(_, value)| !value.is_empty()) {
            text.extend([b"\n  ", name.as_bytes(), b" = ", &quote::command(value)].concat());
        }
        text.extend(b"\n\n");
    }
}
