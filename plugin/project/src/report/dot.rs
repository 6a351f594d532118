//! The module graph for Graphviz. What only some targets have is dashed and names them, and a
//! module whose variants differ is filled.

use super::Report;
use fortmod_scanner::{
    ModuleName, Result, Target,
    modules::{
        graph::{Graph, Origin, ScopeId, UnitId},
        modfile::difference::Comparison,
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

/// A module, with the scope that provides it.
type Module<'a> = (&'a ModuleName, Option<ScopeId>);
type Targets<'a> = BTreeSet<&'a str>;

pub struct Picture<'a> {
    graph: &'a Graph,
    files: BTreeSet<UnitId>,
    provides: BTreeMap<(UnitId, Module<'a>), Targets<'a>>,
    requires: BTreeMap<(UnitId, Module<'a>), Targets<'a>>,
}

impl<'a> Picture<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut picture = Self {
            graph,
            files: graph.units.indices().collect(),
            provides: BTreeMap::new(),
            requires: BTreeMap::new(),
        };
        for (id, unit) in graph.units.iter_enumerated() {
            for (_, target, scan) in unit.targets() {
                for provided in &scan.provides {
                    let key = (id, (&provided.name, Some(unit.scope)));
                    picture
                        .provides
                        .entry(key)
                        .or_default()
                        .insert(&target.name);
                }
            }
            for edge in graph.edges[id]
                .iter()
                .filter(|e| e.origin != Origin::Intrinsic)
            {
                let scope = edge.origin.provider().map(|id| graph.units[id].scope);
                let key = (id, (&graph.required(id, edge).name, scope));
                let targets = picture.requires.entry(key).or_default();
                targets.insert(&graph.target(id, edge).name);
            }
        }
        picture
    }

    /// Keeps what `module` uses and what uses it, up to `depth` uses away.
    pub fn cut_down(&mut self, module: &str, depth: usize) -> Result<()> {
        let name = ModuleName::new(module);
        let all = self.provides.keys().chain(self.requires.keys());
        let centre: BTreeSet<_> = all
            .map(|(_, module)| *module)
            .filter(|m| *m.0 == name)
            .collect();
        if centre.is_empty() {
            return Err(crate::explain::unknown_name(self.graph, module, "module"));
        }
        type Links<'a> = BTreeMap<(UnitId, Module<'a>), Targets<'a>>;
        let files_of = |links: &Links, modules: &BTreeSet<Module>| -> BTreeSet<UnitId> {
            let linked = links.keys().filter(|(_, module)| modules.contains(module));
            linked.map(|(file, _)| *file).collect()
        };
        let mut files = files_of(&self.provides, &centre);
        let mut modules = centre.clone();
        for (inward, outward) in [
            (&self.provides, &self.requires),
            (&self.requires, &self.provides),
        ] {
            let mut reached = centre.clone();
            for _ in 0..depth {
                let (near, before) = (files_of(inward, &reached), reached.len());
                let next = outward.keys().filter(|(file, _)| near.contains(file));
                reached.extend(next.map(|(_, module)| *module));
                files.extend(near);
                if reached.len() == before {
                    break;
                }
            }
            modules.extend(reached);
        }
        files.extend(files_of(&self.provides, &modules));
        for links in [&mut self.provides, &mut self.requires] {
            links.retain(|(file, module), _| files.contains(file) && modules.contains(module));
        }
        self.files = files;
        Ok(())
    }

    pub fn units(&self) -> Vec<UnitId> {
        self.files.iter().copied().collect()
    }

    pub fn write(
        &self,
        report: &Report,
        comparison: &Comparison,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let graph = self.graph;
        let of_unit = |id: &UnitId| graph.units[*id].targets().map(|(_, target, _)| target);
        let all = self.files.iter().flat_map(of_unit);
        let all: BTreeMap<&str, &Target> = all.map(|target| (&*target.name, target)).collect();
        let names = |targets: &Targets| {
            let short = targets
                .iter()
                .map(|name| all.get(name).map_or(*name, |t| t.short_name()));
            Vec::from_iter(short).join(", ")
        };
        let mut modules = BTreeMap::<Module, (Targets, bool)>::new();
        for ((file, module), targets) in &self.provides {
            let (on, is_unknown) = modules.entry(*module).or_default();
            on.extend(targets);
            *is_unknown |= comparison.unknown.contains(file);
        }
        for (_, module) in self.requires.keys() {
            modules.entry(*module).or_default();
        }
        let mut namesakes = BTreeMap::<_, usize>::new();
        modules
            .keys()
            .for_each(|(name, _)| *namesakes.entry(*name).or_default() += 1);
        let module_node = |(name, scope): &Module| match scope.filter(|_| namesakes[name] > 1) {
            Some(scope) => format!("{name} of {}", graph.scopes[scope].name),
            None => name.to_string(),
        };
        let file_node = |id: &UnitId| quoted(&report.shown(&graph.units[*id].source));

        writeln!(out, "digraph modules {{\n  rankdir=LR;")?;
        for file in &self.files {
            writeln!(out, "  {} [shape=box];", file_node(file))?;
        }
        for (module, (on, is_unknown)) in &modules {
            let divergences = comparison.divergences.iter();
            let differing: Targets = divergences
                .filter(|d| (&d.module, Some(graph.units[d.providers.1].scope)) == *module)
                .map(|divergence| &*divergence.device.name)
                .collect();
            let (mut label, mut styles) = (module_node(module), Vec::new());
            if module.1.is_none() {
                styles.push("dotted");
            } else if on.len() < all.len() {
                label += &format!("\nonly {}", names(on));
                styles.push("dashed");
            }
            if !differing.is_empty() {
                label += &format!("\ndiffers on {}", names(&differing));
                styles.push("filled");
            } else if *is_unknown {
                label += "\nnot compared";
            }
            let node = quoted(&module_node(module));
            let style = match styles.is_empty() {
                true => String::new(),
                false => format!(", style={}, fillcolor=orange", quoted(&styles.join(","))),
            };
            writeln!(out, "  {node} [label={}{style}];", quoted(&label))?;
        }
        for (links, is_provided) in [(&self.provides, true), (&self.requires, false)] {
            for ((file, module), on) in links {
                let ends = (file_node(file), quoted(&module_node(module)));
                let (from, to) = if is_provided { ends } else { (ends.1, ends.0) };
                let mark = match on.len() < all.len() {
                    true => format!(" [style=dashed, label={}]", quoted(&names(on))),
                    false => String::new(),
                };
                writeln!(out, "  {from} -> {to}{mark};")?;
            }
        }
        writeln!(out, "}}")
    }
}

fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('\n', "\\n"))
}
