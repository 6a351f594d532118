//! The report on one screen.

use crate::{
    history,
    report::{Module, Report},
};
use std::fmt::{Result, Write};

/// The rows of each list. The other formats have them all.
const ROWS: usize = 5;
const MOST_ADVICE: usize = 3;

pub fn write(report: &Report) -> String {
    let mut text = String::new();
    let parts = [
        summary,
        slowest,
        critical_path,
        modules,
        advice,
        predictions,
        last_build,
        variants,
        notes,
    ];
    for part in parts {
        let mut lines = String::new();
        if part(report, &mut lines).is_ok() && !lines.is_empty() {
            text.extend([&lines, "\n"]);
        }
    }
    text.pop();
    // A name must not steer the terminal.
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

pub(crate) fn duration(seconds: f64) -> String {
    match seconds {
        ..0.995 => format!("{seconds:.2} s"),
        ..9.95 => format!("{seconds:.1} s"),
        ..600.0 => format!("{seconds:.0} s"),
        ..36000.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.0} h", seconds / 3600.0),
    }
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub(crate) fn some_of(names: &[String]) -> String {
    match names.len() {
        0 => "no further name".into(),
        1..=ROWS => names.join(", "),
        all => format!("{} and {} more", names[..3].join(", "), all - 3),
    }
}

fn lasting(seconds: Option<f64>) -> String {
    seconds
        .map(|seconds| format!(" in {}", duration(seconds)))
        .unwrap_or_default()
}

fn summary(report: &Report, out: &mut String) -> Result {
    let work = report
        .seconds
        .map(|all| format!(", {} of compiling", duration(all)))
        .unwrap_or_default();
    writeln!(
        out,
        "{}, {}{work}. A clean build can keep {:.1} cores busy.",
        count(report.files.len(), "file"),
        count(report.modules.len(), "module"),
        report.parallelism
    )
}

/// The slowest of these sources, each with its place among them.
fn longest<'a>(all: impl Iterator<Item = (&'a String, Option<f64>)>) -> Vec<(usize, f64, &'a str)> {
    let mut rows = Vec::from_iter(
        all.enumerate()
            .filter_map(|(at, (source, seconds))| Some((at, seconds?, source.as_str()))),
    );
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    rows.truncate(ROWS);
    rows
}

fn slowest(report: &Report, out: &mut String) -> Result {
    let rows = longest(report.files.iter().map(|file| (&file.source, file.seconds)));
    if !rows.is_empty() {
        writeln!(out, "Slowest files")?;
    }
    rows.iter().try_for_each(|(_, seconds, source)| {
        writeln!(out, "{:>9}  {}", duration(*seconds), report.short(source))
    })
}

fn critical_path(report: &Report, out: &mut String) -> Result {
    let path = &report.critical_path;
    let total = report
        .seconds
        .map(|_| path.iter().filter_map(|step| step.seconds).sum());
    let mut rows = longest(path.iter().map(|step| (&step.source, step.seconds)));
    rows.sort_by_key(|(at, ..)| *at);
    let part = if total.is_some() && rows.len() < path.len() {
        ", of which the slowest are"
    } else {
        ""
    };
    writeln!(
        out,
        "Critical path: {}{}, one after another{part}",
        count(path.len(), "file"),
        lasting(total)
    )?;
    if total.is_none() {
        let names = Vec::from_iter(path.iter().map(|step| report.short(&step.source)));
        return match &names[..] {
            [first, _, _, _, .., last] => writeln!(out, "  {first} -> ... -> {last}"),
            _ => writeln!(out, "  {}", names.join(" -> ")),
        };
    }
    rows.iter().try_for_each(|(_, seconds, source)| {
        writeln!(out, "{:>9}  {}", duration(*seconds), report.short(source))
    })
}

fn modules(report: &Report, out: &mut String) -> Result {
    let Some(first) = report.modules.first() else {
        return Ok(());
    };
    let weighting = first
        .commits
        .map(|_| format!(", weighted by the last {} commits", history::COMMITS));
    writeln!(
        out,
        "Modules whose interface changes cost most{}",
        weighting.unwrap_or_default()
    )?;
    let shown = || report.modules.iter().take(ROWS);
    let width = shown()
        .map(|module| module.name.as_str().len())
        .max()
        .unwrap_or(0);
    for Module {
        name,
        rebuilds,
        rebuild_seconds,
        new_name_rebuilds,
        commits,
        ..
    } in shown()
    {
        let commits = commits
            .map(|commits| format!("; {}", count(commits, "commit")))
            .unwrap_or_default();
        writeln!(
            out,
            "  {:width$}  can rebuild {}{}, {new_name_rebuilds} for a new name{commits}",
            name.as_str(),
            count(*rebuilds, "file"),
            lasting(*rebuild_seconds)
        )?;
    }
    Ok(())
}

fn advice(report: &Report, out: &mut String) -> Result {
    match report.advice.len() {
        0 => return Ok(()),
        1..=MOST_ADVICE => writeln!(out, "What to change")?,
        all => writeln!(out, "What to change, the best {MOST_ADVICE} of {all}")?,
    }
    for advice in report.advice.iter().take(MOST_ADVICE) {
        let lines = Vec::from_iter(advice.lines.iter().map(u32::to_string)).join(",");
        writeln!(
            out,
            "  {}:{lines}: {}\n    {}",
            report.short(&advice.source),
            advice.change,
            advice.saving
        )?;
    }
    Ok(())
}

fn predictions(report: &Report, out: &mut String) -> Result {
    if report.seconds.is_none() {
        return Ok(());
    }
    let shown = Vec::from_iter(
        report
            .predictions
            .iter()
            .filter(|it| [8, 32, 128].contains(&it.jobs)),
    );
    let mut row = |title: &str, cell: &dyn Fn(&crate::report::Prediction) -> String| {
        writeln!(
            out,
            "{title:26}{}",
            String::from_iter(shown.iter().map(|it| format!("{:>10}", cell(it))))
        )
    };
    let time = |seconds: Option<f64>| seconds.map(duration).unwrap_or_default();
    row("A clean build, predicted", &|it| {
        format!("{} jobs", it.jobs)
    })?;
    row(
        if report.uses_fortmod {
            "  in one pass"
        } else {
            "  as it is"
        },
        &|it| time(it.seconds),
    )?;
    if !report.can_write_modules_first {
        row("  with modules first", &|it| time(it.seconds_modules_first))?;
        return writeln!(
            out,
            "fortmod writes modules first only under CMake and in its own builds."
        );
    } else if report.uses_fortmod {
        return row("  with modules first", &|it| time(it.seconds_modules_first));
    }
    row("  with fortmod", &|it| time(it.seconds_with_fortmod))?;
    report
        .command
        .iter()
        .try_for_each(|command| writeln!(out, "To turn fortmod on: {command}"))
}

fn last_build(report: &Report, out: &mut String) -> Result {
    last_build_sentences(report)
        .iter()
        .enumerate()
        .take(1 + MOST_ADVICE)
        .try_for_each(|(at, line)| writeln!(out, "{}{line}", if at == 0 { "" } else { "  " }))
}

/// What it did, then each cause.
pub(crate) fn last_build_sentences(report: &Report) -> Vec<String> {
    let Some(last) = &report.last_build else {
        return Vec::new();
    };
    let mut first = format!(
        "The last build compiled {}{}",
        count(last.compiled, "file"),
        lasting(last.seconds)
    );
    let shortcuts = [
        (last.unchanged, "unchanged"),
        (last.cached, "from the cache"),
        (last.pruned, "pruned"),
    ];
    let shortcuts = Vec::from_iter(
        shortcuts
            .iter()
            .filter(|(files, _)| *files > 0)
            .map(|(files, how)| format!("{files} {how}")),
    );
    if !shortcuts.is_empty() {
        let time = last
            .saved_seconds
            .filter(|seconds| *seconds > 0.0)
            .map(|seconds| format!(" and {}", duration(seconds)));
        first += &format!(
            ". fortmod saved {}{}: {}",
            count(last.unchanged + last.cached + last.pruned, "compile"),
            time.unwrap_or_default(),
            shortcuts.join(", ")
        );
    } else if report.uses_fortmod {
        first += ", and could skip none";
    }
    let causes = last.causes.iter().map(|cause| {
        format!(
            "{}, which rebuilt {}{}",
            cause.what,
            count(cause.rebuilt, "file"),
            lasting(cause.seconds)
        )
    });
    [first + "."].into_iter().chain(causes).collect()
}

fn variants(report: &Report, out: &mut String) -> Result {
    let Some(modules) = &report.differing_modules else {
        return Ok(());
    };
    let verb = if modules.len() == 1 {
        "differs"
    } else {
        "differ"
    };
    writeln!(
        out,
        "{} {verb} between host and device",
        count(modules.len(), "module")
    )?;
    modules.iter().take(ROWS).try_for_each(|it| {
        writeln!(
            out,
            "  {} on {}: {}",
            it.name,
            it.devices.join(", "),
            some_of(&it.declarations)
        )
    })
}

fn notes(report: &Report, out: &mut String) -> Result {
    report
        .notes
        .iter()
        .try_for_each(|note| writeln!(out, "{note}"))
}
