//! `fortmod explain`

use super::{Status, build::ProjectArguments, visited::Visited};
use crate::{
    arguments::working_folder,
    display::{self, Format, count, shown},
};
use clap::Args;
use fortmod_project::{
    check::finding::{self, Finding, Verdict},
    explain::{Explanation, Module, OnTargets, Subject, Variants, explain},
};
use fortmod_scanner::{Faults, Location};
use serde_json::json;
use std::collections::BTreeSet;

/// Of a longer list, the text shows this many. The JSON has them all.
const MOST_LISTED: usize = 25;

#[derive(Args)]
pub struct Arguments {
    /// A module, a submodule as ANCESTOR:NAME, a source file or an include file
    #[arg(value_name = "MODULE|FILE")]
    subject: String,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    project: ProjectArguments,
}

pub fn run(arguments: &Arguments) -> Status {
    let visited = Visited::load(&arguments.project);
    let outcome = match &visited {
        Ok(visited) => explained(visited, &arguments.subject),
        Err(faults) => Err(Faults(faults.0.clone())),
    };
    let (explanation, findings) = match outcome {
        Ok((explanation, findings)) => (Some(explanation), findings),
        Err(faults) => (None, faults.0.into_iter().map(Finding::from).collect()),
    };
    match arguments.format {
        Format::Text => {
            let text =
                explanation.as_ref().map(text).unwrap_or_default() + &display::findings(&findings);
            display::print_styled(&format!("{}\n", text.trim_end()))
        }
        Format::Json => {
            let mut json = finding::json(&findings);
            for (name, value) in json!(explanation).as_object().into_iter().flatten() {
                json[name] = value.clone();
            }
            display::print_json(&json)
        }
    }?;
    Ok(Verdict::of(&findings) as u8)
}

fn explained(visited: &Visited, word: &str) -> Result<(Explanation, Vec<Finding>), Faults> {
    let graph = visited.graph();
    let subject = Subject::find(graph, word, &[&working_folder()?, visited.root()])?;
    let comparison = visited.compare(&subject.units)?;
    let (mut explanation, findings) = explain(graph, &subject, comparison)?;
    for file in explanation
        .modules
        .iter_mut()
        .flat_map(|module| &mut module.files)
    {
        file.item.path = visited.built_path(&file.item.path);
    }
    Ok((explanation, findings))
}

fn text(explanation: &Explanation) -> String {
    let mut parts = Vec::new();
    if let Some(file) = &explanation.file {
        let includers = explanation
            .included_by
            .iter()
            .map(|path| shown(path))
            .collect();
        parts.push(format!(
            "file {}\n{}",
            shown(file),
            list("included by", includers)
        ));
    }
    parts.extend(explanation.modules.iter().map(module));
    let requires = rows(&explanation.requires, |required| {
        format!("{} at {}", required.name, place(&required.at))
    });
    let mut last = list("its source uses", requires);
    if explanation.directives.is_empty() {
        last +=
            "no `declare target`, `declare variant` or `acc routine` is active under these flags\n";
    } else {
        let places = explanation.directives.iter().map(|line| {
            (
                line.item.at.clone(),
                format!("in `{}`, for {}", line.item.within, line.targets.join(", ")),
            )
        });
        last += &display::excerpts("offload directives", &Vec::from_iter(places));
    }
    let rebuilds = &explanation.rebuilds;
    last += &format!(
        "an interface change rebuilds {} directly",
        count(rebuilds.direct, "other file")
    );
    last += &format!(
        ", and at most {} of the project's {}\n",
        rebuilds.at_most, rebuilds.of
    );
    parts.push(last);
    parts.join("\n") + "\n"
}

fn module(module: &Module) -> String {
    let scope = module
        .scope
        .as_deref()
        .map_or("from outside the project".into(), |scope| {
            format!("of {scope}")
        });
    let places = module.provided.iter().map(|at| {
        (
            at.item.clone(),
            format!("provided for {}", at.targets.join(", ")),
        )
    });
    let title = format!("module `{}` {scope}", module.name);
    let users: BTreeSet<_> = module.users.iter().map(|user| &user.item.path).collect();
    let used = match users.len() {
        0 => "used by no other file\n".into(),
        users => list(
            &format!("used by {}", count(users, "file")),
            rows(&module.users, place),
        ),
    };
    let variants = match module.variants {
        Variants::Single => "it has one variant",
        Variants::Identical => "its variants are identical",
        Variants::Different => "its variants differ: see below",
        Variants::Unknown => "its variants were not compared",
    };
    let files = list(
        "module files",
        rows(&module.files, |file| shown(&file.path)),
    );
    format!(
        "{}{files}{used}{variants}\n",
        display::excerpts(&title, &Vec::from_iter(places))
    )
}

fn place(at: &Location) -> String {
    format!("{}:{}", shown(&at.path), at.line)
}

fn rows<T>(items: &[OnTargets<T>], describe: impl Fn(&T) -> String) -> Vec<String> {
    let row = |on: &OnTargets<T>| format!("{}  ({})", describe(&on.item), on.targets.join(", "));
    items.iter().map(row).collect()
}

fn list(title: &str, mut rows: Vec<String>) -> String {
    if rows.len() > MOST_LISTED {
        let more = rows.split_off(MOST_LISTED).len();
        rows.push(format!("... and {more} more, which --format json lists"));
    }
    match rows.is_empty() {
        true => String::new(),
        false => format!("{title}:\n  {}\n", rows.join("\n  ")),
    }
}
