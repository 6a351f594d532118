//! Modules whose variants differ, traced back to the lines that declare the differences.

use super::{
    device_code::Text,
    finding::{Declarations, Finding, Kind},
};
use fortmod_scanner::{
    Diagnostic, Location, ModuleName,
    modules::{
        graph::{Graph, UnitId, faults::definition},
        modfile::difference::{Comparison, Difference, Divergence},
    },
    source::outline::{Mentions, ScopeKind},
};

/// One changed kind can alter every declaration of a module. The first few show the cause.
const MOST_SHOWN: usize = 4;

/// The devices on which a module differs from the host's in one and the same way.
pub struct Variance<'a> {
    pub first: &'a Divergence,
    pub devices: Vec<String>,
}

impl<'a> Variance<'a> {
    pub fn all(comparison: &'a Comparison) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for next in &comparison.divergences {
            let is_alike = |known: &&mut Self| {
                (&known.first.module, known.first.providers) == (&next.module, next.providers)
                    && known.first.differences == next.differences
            };
            let device = next.device.name.clone();
            match all.iter_mut().find(is_alike) {
                Some(known) => known.devices.push(device),
                None => all.push(Self {
                    first: next,
                    devices: vec![device],
                }),
            }
        }
        all
    }

    pub fn module(&self) -> &ModuleName {
        &self.first.module
    }

    pub fn changes_storage(&self) -> bool {
        let mut differences = self.first.differences.iter();
        differences.any(Difference::changes_storage)
    }

    /// `sequel` ends the sentence that names the module and the devices.
    pub fn finding(&self, graph: &Graph, kind: Kind, sequel: &str) -> Finding {
        let Divergence {
            module,
            providers,
            device,
            differences,
        } = self.first;
        let count = match differences.len() {
            count if count > MOST_SHOWN => format!(" in {count} declarations"),
            _ => String::new(),
        };
        let mut fault = Diagnostic::fault(format!(
            "module `{module}` differs{count} between the host and {}{sequel}",
            self.devices.join(", ")
        ));
        let host = Source::new(graph, providers.0, "host", module);
        let other = Source::new(graph, providers.1, &device.name, module);
        let device = match self.devices.len() {
            1 => device.short_name(),
            _ => "devices",
        };
        for difference in differences.iter().take(MOST_SHOWN) {
            let (on_host, on_device) = difference.first_lines();
            let labels = (format!("host: {on_host}"), format!("{device}: {on_device}"));
            let places = (
                difference.host.as_ref().map(|_| host.place(difference)),
                difference.device.as_ref().map(|_| other.place(difference)),
            );
            fault = match places {
                (Some(a), Some(b)) if a != b => fault.at(a, labels.0).at(b, labels.1),
                (Some(at), _) | (_, Some(at)) => fault.at(at, [labels.0, labels.1].join("\n")),
                (None, None) => fault,
            };
        }
        let declarations = differences.iter().map(|difference| Declarations {
            name: difference.name.clone(),
            devices: self.devices.clone(),
            host: difference.host.clone(),
            device: difference.device.clone(),
            changes_storage: difference.changes_storage(),
        });
        Finding {
            differences: declarations.collect(),
            ..Finding::new(kind, fault).about(module)
        }
    }
}

/// A module as one target reads it.
struct Source {
    text: Text,
    start: Location,
}

impl Source {
    fn new(graph: &Graph, id: UnitId, target: &str, module: &ModuleName) -> Self {
        let unit = &graph.units[id];
        let read = || {
            let (index, _, scan) = unit.targets().find(|(_, own, _)| own.name == target)?;
            let provided = scan.provides.iter().find(|p| p.name == *module)?;
            Some(Self {
                text: Text::read(unit, index).ok()?,
                start: provided.at.clone(),
            })
        };
        read().unwrap_or_else(|| Self {
            text: Text::default(),
            start: definition(unit, module),
        })
    }

    fn place(&self, difference: &Difference) -> Location {
        let found = self.declaration(&difference.name);
        found.unwrap_or(&self.start).clone()
    }

    fn declaration(&self, name: &str) -> Option<&Location> {
        let Text {
            statements, scopes, ..
        } = &self.text;
        let module = scopes.iter().position(|scope| scope.at == self.start);
        let module = module.filter(|_| !name.is_empty())?;
        let is_own = |parent: usize| {
            parent == module
                || (scopes[parent].kind == ScopeKind::Interface
                    && scopes[parent].parent == Some(module))
        };
        let procedure = scopes
            .iter()
            .find(|scope| scope.name == name && scope.parent.is_some_and(is_own));
        let own = scopes[module].statements.iter().skip(1).copied();
        let declares = |index: &usize| self.text.declared_names(*index).contains(&name);
        let mentions = |index: &usize| Mentions::new(&statements[*index..=*index]).has(name);
        let statement = || {
            let found = own.clone().find(declares).or(own.clone().find(mentions));
            Some(&statements[found?].at)
        };
        procedure.map(|scope| &scope.at).or_else(statement)
    }
}
