//! A short cut for an edit that changes only which modules a few sources use.
//!
//! It makes the graph of just those sources and their providers, and puts the sources' new edges
//! in place of the old ones. Whatever could reach further is left to a whole generation.

use crate::{
    declared,
    inputs::Inputs,
    ledger::Ledger,
    manifest::{self, FILE_NAME},
    premises::{Doubt, Premises, Rescans},
    syntax::Edge,
    watched::module_inputs,
    wiring::{self, Wiring, digest_of_frame},
};
use fortmod_project::settings::Settings;
use fortmod_scanner::{
    Diagnostic, Digest, Faults, Result,
    modules::graph::{Graph, ScopeId, Unit, artifacts::Artifacts},
    toolchain::family::ModuleFormat,
};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::{io::Write, sync::Arc, time::SystemTime};

/// The new contents of each file that changes.
pub struct Amendment {
    wiring: Wiring,
    edges: Vec<Edge>,
    ledger: Ledger,
    declared: declared::Lines,
    manifest: String,
    /// As `Smods::declarations` gives them, for the edited sources.
    pub declarations: Vec<Option<Digest>>,
}

/// The edited sources, and after them every provider of a module that they use.
struct Neighbourhood {
    /// The providers stand in it without their own uses.
    graph: Graph,
    /// The node of each unit.
    nodes: Vec<usize>,
}

fn doubt(fault: Diagnostic) -> Doubt {
    fault.message
}

impl Neighbourhood {
    fn new(
        settings: &Settings,
        premises: &Premises,
        wiring: &Wiring,
        rescans: &Rescans,
    ) -> std::result::Result<Self, Doubt> {
        let scans = rescans.changed.iter().flat_map(|(_, scans)| scans);
        let required = scans.flat_map(|scan| &scan.requires);
        let used: FxHashSet<_> = required.map(|each| each.name.as_str()).collect();
        let mut nodes = Vec::from_iter(rescans.changed.iter().map(|(index, _)| *index));
        let providers = wiring.providing(|name| used.contains(name));
        nodes.extend(Vec::from_iter(
            providers.filter(|index| !nodes.contains(index)),
        ));
        let unit = |(place, &index): (usize, &usize)| {
            let (source, context) = premises.source(settings, index, &rescans.contexts)?;
            let scans = match rescans.changed.get(place) {
                Some((_, scans)) => scans.clone(),
                None => (context.scanner.scan(&source).ok()?.iter())
                    .map(|scan| Arc::new(scan.without_uses()))
                    .collect(),
            };
            let node = wiring.nodes.get(index)?;
            (digest_of_frame(&scans) == node.frame).then(|| Unit {
                source,
                scope: ScopeId::new(node.scope),
                context: context.clone(),
                scans,
            })
        };
        let units = nodes.par_iter().enumerate().map(unit);
        let units = units.collect::<Option<_>>();
        let units = units.ok_or("more has changed than which modules are used")?;
        let graph = Graph::new(wiring.scopes(settings), units).map_err(doubt)?;
        Faults::if_any(graph.faults()).map_err(|_| "a new use has a fault")?;
        Ok(Self { graph, nodes })
    }
}

/// For a submodule flang reads the files of all its forebears, and the providers here name none.
fn reads_chain_of_parents(unit: &Unit) -> bool {
    let format = unit.context.toolchain.family.conventions().module_format;
    let mut required = unit.scans.iter().flat_map(|scan| &scan.requires);
    format == ModuleFormat::Flang && required.any(|required| required.as_parent)
}

impl Amendment {
    /// Writes nothing.
    pub fn new(
        settings: &Settings,
        premises: &Premises,
        rescans: &Rescans,
        inputs: &Inputs,
    ) -> std::result::Result<Self, Doubt> {
        let mut wiring = Wiring::load(settings).ok_or("a new use may reach other sources")?;
        let near = Neighbourhood::new(settings, premises, &wiring, rescans)?;
        let (graph, edited) = (&near.graph, rescans.changed.len());
        let smods = wiring::load_smods(settings)
            .and_then(|smods| smods.for_part(graph, &near.nodes, edited))
            .ok_or("a module passes on other separate procedures")?;
        let edited_units = graph.units.iter_enumerated().take(edited);
        let declarations = edited_units.clone().map(|(id, _)| smods.declarations(id));
        let declarations = declarations.collect();
        let artifacts = Artifacts::new(graph, smods);
        if wiring::has_reader_of_hosts_file(graph) {
            return Err("a device would read the host's module file".into());
        }
        let (mut edges, mut objects) = (Vec::new(), Vec::new());
        for (id, unit) in edited_units {
            if reads_chain_of_parents(unit) {
                return Err("a submodule was edited".into());
            }
            let node = &mut wiring.nodes[near.nodes[id.index()]];
            node.providers = wiring::providers(graph, id, |unit| near.nodes[unit.index()]);
            objects.push((node.object.clone(), unit));
            edges.extend(manifest::compile_edges(
                unit,
                &settings.build.join(&node.object),
                &artifacts.inputs(id).map_err(doubt)?,
                &artifacts.outputs(id),
                wiring.modules_first,
            ));
        }
        if (rescans.changed.iter()).any(|(index, _)| wiring.is_in_cycle(*index)) {
            return Err("a new use closes a cycle".into());
        }
        let read = edges.iter().flat_map(|edge| edge.modules.iter());
        let to_watch = module_inputs(graph, read, &settings.build).map_err(doubt)?;
        let mut unwatched: FxHashSet<_> = to_watch.iter().map(|p| settings.name_of(p)).collect();
        for (name, input) in inputs {
            if input.is_dated_ahead {
                return Err(format!("the manifest leaves out {name}"));
            }
            unwatched.remove(name);
        }
        if let Some(name) = unwatched.iter().next() {
            return Err(format!("{name} has to be watched"));
        }
        let unreadable = "a file of the last generation is not as expected";
        Ok(Self {
            ledger: Ledger::load(settings).ok_or(unreadable)?,
            declared: declared::amended(settings, &objects).ok_or(unreadable)?,
            manifest: amended_manifest(settings, &edges).ok_or(unreadable)?,
            wiring,
            edges,
            declarations,
        })
    }

    pub fn write(self, settings: &Settings, start_time: SystemTime) -> Result<()> {
        self.ledger.amend(settings, &self.edges)?;
        declared::write(settings, &self.declared)?;
        Wiring::save(Some(self.wiring), settings)?;
        let mut draft = manifest::draft(settings)?;
        draft.add(|file| file.write_all(self.manifest.as_bytes()))?;
        manifest::publish(settings, draft, start_time).map(drop)
    }
}

/// Finds each edge by its outputs and rule, and keeps its variables.
fn amended_manifest(settings: &Settings, edges: &[Edge]) -> Option<String> {
    let mut text = std::fs::read_to_string(settings.build.join(FILE_NAME)).ok()?;
    for edge in edges {
        let first_line = |is_written: bool| {
            let mut line = String::from("\n");
            edge.write_with(settings, &|_| is_written, &mut line).ok()?;
            line.pop().map(|_| line)
        };
        let without_inputs = first_line(false)?;
        // A `|` cannot be part of a path.
        let lead = without_inputs.split(" ||").next()?;
        let start = text.find(&format!("{lead} "))?;
        let end = start + 1 + text[start + 1..].find('\n')?;
        text.replace_range(start..end, &first_line(true)?);
    }
    Some(text)
}
