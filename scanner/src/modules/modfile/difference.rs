//! How two variants of one module differ.

use super::flang::{Declaration, FlangModule, Kind};
use crate::{Diagnostic, ModuleName, Target, modules::graph::UnitId};
use std::collections::{BTreeMap, BTreeSet};

/// A declaration that the two variants do not share. None stands for "not declared there".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub kind: Kind,
    pub name: String,
    pub host: Option<String>,
    pub device: Option<String>,
}

impl Difference {
    /// Whether it is a type or a variable that lies differently in memory.
    pub fn changes_storage(&self) -> bool {
        let (Some(host), Some(device)) = (&self.host, &self.device) else {
            return false;
        };
        matches!(self.kind, Kind::Type | Kind::Variable) && storage(host) != storage(device)
    }

    /// The first line that differs, on the host and on the device.
    pub fn first_lines(&self) -> (&str, &str) {
        const ABSENT: &str = "(not declared)";
        let host = self.host.as_deref().unwrap_or(ABSENT);
        let device = self.device.as_deref().unwrap_or(ABSENT);
        let differing = host.lines().zip(device.lines()).find(|(a, b)| a != b);
        differing.unwrap_or((host, device))
    }
}

/// Initial values and type-bound procedures take no room in an object.
fn storage(declaration: &str) -> Vec<&str> {
    fn without_initial_value(line: &str) -> &str {
        let entity = line.find("::").unwrap_or(0);
        line[entity..]
            .find('=')
            .map_or(line, |at| &line[..entity + at])
    }
    let components = declaration
        .lines()
        .take_while(|line| !matches!(*line, "contains" | "end type"));
    components.map(without_initial_value).collect()
}

/// In the host's order. Checksums are left out: they differ wherever a needed module does.
pub fn differences(host: &FlangModule, device: &FlangModule) -> Vec<Difference> {
    if host.body == device.body {
        return Vec::new();
    }
    let (on_host, on_device) = (host.declarations(), device.declarations());
    let (host_texts, device_texts) = (texts(&on_host), texts(&on_device));
    let mut reported = BTreeSet::new();
    let differing = on_host.iter().chain(&on_device).filter_map(|declaration| {
        let key = key(declaration);
        let (host, device) = (host_texts.get(&key), device_texts.get(&key));
        (host != device && reported.insert(key)).then(|| Difference {
            kind: declaration.kind,
            name: declaration.name.into(),
            host: host.cloned(),
            device: device.cloned(),
        })
    });
    differing.collect()
}

fn key<'a>(declaration: &Declaration<'a>) -> (Kind, &'a str) {
    let name = if declaration.name.is_empty() {
        declaration.text
    } else {
        declaration.name
    };
    (declaration.kind, name)
}

fn texts<'a>(declarations: &[Declaration<'a>]) -> BTreeMap<(Kind, &'a str), String> {
    let mut texts = BTreeMap::<_, String>::new();
    for declaration in declarations {
        let text = texts.entry(key(declaration)).or_default();
        if !text.is_empty() {
            text.push('\n');
        }
        text.push_str(declaration.text);
    }
    texts
}

/// A module whose variant for one device is not the host's.
#[derive(Clone, Debug)]
pub struct Divergence {
    pub module: ModuleName,
    /// The providers on the host and on the device. Mostly they are one unit.
    pub providers: (UnitId, UnitId),
    pub device: Target,
    pub differences: Vec<Difference>,
}

/// What the front end showed of a graph's modules.
#[derive(Debug, Default)]
pub struct Comparison {
    pub divergences: Vec<Divergence>,
    /// The units whose variants are unknown, as they or a unit below them could not be compiled.
    pub unknown: BTreeSet<UnitId>,
    /// Why not.
    pub failures: Vec<Diagnostic>,
}
