//! A scan for people to read. What all targets share is said once.

use super::{
    Report,
    json::{OnTarget, per_target},
};
use std::io::{self, Write};

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    type Field = fn(&OnTarget) -> String;
    let fields: [(&str, Field); 4] = [
        ("provides", |on| {
            on.provides
                .iter()
                .map(|name| name.as_str())
                .collect::<Vec<_>>()
                .join(" ")
        }),
        ("requires", |on| {
            on.requires
                .iter()
                .map(|name| name.as_str())
                .collect::<Vec<_>>()
                .join(" ")
        }),
        ("includes", |on| on.includes.join(" ")),
        ("writes", |on| on.artifacts.join(" ")),
    ];
    for (id, unit) in report.graph.units.iter_enumerated() {
        match report.graph.scopes.len() {
            1 => writeln!(out, "{}", report.shown(&unit.source))?,
            _ => writeln!(
                out,
                "{} in {}",
                report.shown(&unit.source),
                report.graph.scopes[unit.scope].name
            )?,
        }
        let targets = per_target(report, id);
        for (title, field) in fields {
            let values: Vec<_> = targets
                .iter()
                .map(|(name, facts)| (name, field(facts)))
                .collect();
            let all_agree = values.iter().all(|(_, value)| *value == values[0].1);
            for (name, value) in values
                .iter()
                .take(if all_agree { 1 } else { usize::MAX })
                .filter(|(_, value)| !value.is_empty())
            {
                match all_agree {
                    true => writeln!(out, "  {title}: {value}")?,
                    false => writeln!(out, "  {title} for {name}: {value}")?,
                }
            }
        }
    }
    Ok(())
}
