//! The lines that watch mode prints between the build tool's own.

use crate::tracker::{Change, Changes};
use anstream::stdout;
use anstyle::{AnsiColor, Style};
use fortmod_scanner::{Diagnostic, files::Stamp};
use std::{
    fmt::Display,
    io::Write,
    path::{Path, PathBuf},
    process::ExitStatus,
    time::Duration,
};

/// Shows diagnostics to the user.
pub type Show = fn(&[Diagnostic]);

const MOST_NAMED: usize = 5;
const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();

/// A file that the build makes.
#[derive(Clone)]
pub struct Product {
    pub path: PathBuf,
    /// For an object, its source.
    pub name: String,
    pub is_object: bool,
}

pub fn say(message: impl Display) {
    // In one write, as a child may be printing too. A log that has gone is no reason to stop.
    let line = format!("{BOLD}fortmod:{BOLD:#} {message}\n");
    drop(stdout().lock().write_all(line.as_bytes()));
}

/// From the project's folder, if it lies in there.
pub fn name_in(root: &Path, path: &Path) -> String {
    path.strip_prefix(root)
        .unwrap_or(path)
        .display()
        .to_string()
}

/// "VERB a, b; VERB c", leaving out the verbs that have no names.
fn clauses<const N: usize>(groups: [(&str, Vec<String>); N]) -> String {
    let clause = |(verb, mut names): (&str, Vec<String>)| {
        names.sort();
        names.dedup();
        let more = names.split_off(names.len().min(MOST_NAMED)).len();
        let rest = if more > 0 {
            format!(" and {more} more")
        } else {
            String::new()
        };
        (!names.is_empty()).then(|| format!("{verb} {}{rest}", names.join(", ")))
    };
    Vec::from_iter(groups.into_iter().filter_map(clause)).join("; ")
}

pub fn changes(changes: &Changes, root: &Path) -> String {
    let names = |kind| {
        let of_kind = changes.0.iter().filter(|(_, change)| **change == kind);
        of_kind.map(|(path, _)| name_in(root, path)).collect()
    };
    match changes.is_empty() {
        true => "changed a folder that the build reads".into(),
        false => clauses([
            ("changed", names(Change::Changed)),
            ("added", names(Change::Added)),
            ("removed", names(Change::Removed)),
        ]),
    }
}

pub fn success(products: &[Product], started: i64, took: Duration) -> String {
    let is_new = |product: &&Product| {
        Stamp::of(&product.path).is_some_and(|stamp| stamp.modified >= started)
    };
    let names = |objects| {
        let of_kind = products
            .iter()
            .filter(|product| product.is_object == objects);
        of_kind
            .filter(is_new)
            .map(|product| product.name.clone())
            .collect()
    };
    let work = clauses([("compiled", names(true)), ("made", names(false))]);
    let work = if work.is_empty() {
        "nothing to do"
    } else {
        &work
    };
    format!("{GOOD}built{GOOD:#} in {:.2} s: {work}", took.as_secs_f64())
}

pub fn failure(took: Duration) -> String {
    format!("{BAD}failed{BAD:#} after {:.2} s", took.as_secs_f64())
}

pub fn waiting(files: usize, polls: bool) -> String {
    let verb = if polls { "polling" } else { "watching" };
    format!("{verb} {files} file{}", if files == 1 { "" } else { "s" })
}

pub fn command_ended(status: ExitStatus) -> String {
    match status.success() {
        true => format!("the command {GOOD}succeeded{GOOD:#}"),
        false => format!("the command {BAD}failed{BAD:#}, with {status}"),
    }
}
