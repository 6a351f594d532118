//! Prerequisites for GNU Make, to be included beside the user's own compile rule.

use fortmod_project::report::Report;
use fortmod_scanner::{Diagnostic, Result, quote};
use std::collections::BTreeSet;

const FORCE: &str = "fortmod-force";

/// A file name as a target or a prerequisite.
pub fn escape(name: &str) -> Result<String> {
    if let Some(c) = name
        .bytes()
        .find(|c| quote::NOT_FOR_MAKE.contains(c) || b"()".contains(c))
        .map(char::from)
    {
        return Err(Diagnostic::fault(format!(
            "Make cannot express the character {c:?} in {name:?}"
        ))
        .help("rename the file or folder, or build with Ninja"));
    }
    Ok(String::from_utf8_lossy(&quote::make(name)).into())
}

/// The rules that tie a module file to the object whose compile writes it. Both are escaped.
///
/// The compile leaves an unchanged module with its old date. The empty recipe makes Make look at
/// that date again afterwards, so users rebuild only after a real change.
pub fn module_rules(module: &str, object: &str) -> String {
    // Inside a function call Make keeps the backslash before `#` and `:`, and glob drops it.
    format!("{module}: {object} ; @:\n{object}: $(if $(wildcard {module}),,{FORCE})\n")
}

/// Wraps rules so that including them, at any place, leaves the default goal as it was.
pub fn fragment(rules: &str) -> String {
    format!(
        "# Written by fortmod.\nfortmod_goal := $(.DEFAULT_GOAL)\n.PHONY: {FORCE}\n{rules}.DEFAULT_GOAL := $(fortmod_goal)\n"
    )
}

pub fn write(report: &Report) -> Result<String> {
    let mut rules = String::new();
    let (mut objects, mut modules, mut includes) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
    let built: BTreeSet<_> = report
        .graph
        .units
        .indices()
        .flat_map(|id| report.artifacts.outputs(id))
        .collect();
    // A fragment is there to be included, and no compiler takes it by itself.
    let units = report.graph.units.iter_enumerated();
    for (id, unit) in units.filter(|(_, unit)| !unit.scans[0].is_fragment) {
        let object = escape(&report.object(id))?;
        if !objects.insert(object.clone()) {
            return Err(Diagnostic::fault(format!(
                "two sources would both be compiled to {object}"
            ))
            .at(
                fortmod_scanner::Location::new(&unit.source, 0),
                "the second",
            )
            .help("rename one, or leave it out with --exclude"));
        }
        rules += &format!("{object}: {}", escape(&report.shown(&unit.source))?);
        let mut inputs: std::collections::BTreeSet<_> = report
            .artifacts
            .reads(id)?
            .iter()
            .map(|(path, _)| path.to_path_buf())
            .collect();
        inputs.extend(
            unit.scans
                .iter()
                .flat_map(|scan| scan.includes.iter().cloned()),
        );
        for input in inputs {
            let name = escape(&report.shown(&input))?;
            rules += &format!(" {name}");
            includes.extend((!built.contains(&input)).then_some(name));
        }
        rules.push('\n');
        for module in report.artifacts.outputs(id) {
            modules.push(escape(&report.shown(&module))?);
            rules += &module_rules(&modules[modules.len() - 1], &object);
        }
    }
    // An include or an outside module that has gone must not stop Make.
    includes
        .iter()
        .for_each(|name| rules += &format!("{name}:\n"));
    let variables = format!(
        "FORTMOD_OBJECTS := {}\nFORTMOD_MODULES := {}\n",
        Vec::from_iter(objects).join(" "),
        modules.join(" ")
    );
    Ok(fragment(&(variables + &rules)))
}
