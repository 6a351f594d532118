//! Shows diagnostics, with the source lines that they point at.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use fortmod_project::check::finding::Finding;
use fortmod_scanner::{Diagnostic, Location, diagnostic::Severity};
use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    path::Path,
};

/// More than this many would scroll the first, which is often the cause of the rest, out of sight.
const MOST_SHOWN: usize = 30;
/// A cycle can have thousands of places. Those after this many get no excerpt.
const MOST_EXCERPTS: usize = 12;

/// Prints to standard error. Returns the exit status that the worst of them calls for.
pub fn show(diagnostics: &[Diagnostic]) -> u8 {
    // Straight to the stream, each piece between two colours would be a write of its own.
    let choice = anstream::AutoStream::choice(&std::io::stderr());
    let mut text = anstream::AutoStream::new(Vec::new(), choice);
    for diagnostic in diagnostics.iter().take(MOST_SHOWN) {
        drop(writeln!(text, "{}\n", render(diagnostic)));
    }
    if diagnostics.len() > MOST_SHOWN {
        drop(writeln!(
            text,
            "... and {} more",
            diagnostics.len() - MOST_SHOWN
        ));
    }
    drop(std::io::stderr().write_all(&text.into_inner()));
    let status = |diagnostic: &Diagnostic| match diagnostic.severity {
        Severity::Note | Severity::Warning => 0,
        Severity::Fault => 1,
        Severity::Unable => 2,
    };
    diagnostics.iter().map(status).max().unwrap_or(0)
}

/// One line on standard error, about what fortmod does.
pub fn note(text: impl std::fmt::Display) {
    drop(writeln!(std::io::stderr(), "fortmod: {text}"));
}

/// With colours, which `anstream` removes where they are not wanted.
pub fn render(diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Note => Level::NOTE,
        Severity::Warning => Level::WARNING,
        Severity::Fault | Severity::Unable => Level::ERROR,
    };
    let Diagnostic {
        message,
        places,
        help,
        ..
    } = diagnostic;
    render_parts(level, message, places, help.as_deref())
}

/// A heading, and the lines that it is about.
pub fn excerpts(title: &str, places: &[(Location, String)]) -> String {
    render_parts(Level::NOTE.no_name(), title, places, None) + "\n"
}

/// A path as seen from the working folder, if it lies below that.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here)
        .unwrap_or(path)
        .display()
        .to_string()
}

fn render_parts(
    level: Level,
    title: &str,
    places: &[(Location, String)],
    help: Option<&str>,
) -> String {
    let shown = |at: &Location| shown(&at.path);
    let mut groups = vec![Group::with_title(level.clone().primary_title(title))];
    for (index, (at, label)) in places.iter().enumerate() {
        // Only the first place of a group is shown with its line number.
        let group = if index == 0 {
            groups.remove(0)
        } else {
            Group::with_level(level.clone())
        };
        groups.push(match source_line(at).filter(|_| index < MOST_EXCERPTS) {
            Some(line) => {
                let span = line.len() - line.trim_start().len()..line.len();
                let annotation = AnnotationKind::Primary
                    .span(span)
                    .label(Some(label.as_str()).filter(|text| !text.is_empty()));
                group.element(
                    Snippet::source(line)
                        .line_start(at.line as usize)
                        .path(shown(at))
                        .annotation(annotation),
                )
            }
            None if at.line == 0 => group.element(Origin::path(shown(at))),
            None => group.element(Origin::path(shown(at)).line(at.line as usize)),
        });
    }
    if let Some(help) = help {
        let last = groups
            .pop()
            .map(|group| group.element(Level::HELP.message(help)));
        groups.extend(last);
    }
    Renderer::styled().render(&groups)
}

fn source_line(at: &Location) -> Option<String> {
    let index = (at.line as usize)
        .checked_sub(1)
        .filter(|_| at.path.is_file())?;
    let bytes = BufReader::new(File::open(&at.path).ok()?)
        .split(b'\n')
        .nth(index)?
        .ok()?;
    let line = String::from_utf8_lossy(&bytes)
        .trim_end()
        .trim_start_matches('\u{feff}')
        .to_owned();
    Some(line).filter(|line| !line.trim().is_empty())
}

/// Writes to standard output. A reader that stops early, such as `head`, is no error.
pub fn print(
    write: impl FnOnce(&mut std::io::BufWriter<std::io::StdoutLock>) -> std::io::Result<()>,
) -> fortmod_scanner::Result<()> {
    let mut out = std::io::BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => Err(Diagnostic::unable(
            format!("cannot write to standard output: {cause}"),
        )),
        _ => Ok(()),
    }
}

/// How `check`, `explain` and `audit` answer.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Writes to standard output, with colours where they are wanted.
pub fn print_styled(text: &str) -> fortmod_scanner::Result<()> {
    let choice = anstream::AutoStream::choice(&std::io::stdout());
    print(|out| match choice {
        anstream::ColorChoice::Never => write!(out, "{}", anstream::adapter::strip_str(text)),
        _ => out.write_all(text.as_bytes()),
    })
}

pub fn print_json(json: &serde_json::Value) -> fortmod_scanner::Result<()> {
    print(|out| writeln!(out, "{json:#}"))
}

/// Errors come first, then what could not be judged, then warnings.
pub fn findings(findings: &[Finding]) -> String {
    let mut diagnostics: Vec<_> = findings.iter().map(|finding| &finding.diagnostic).collect();
    diagnostics.sort_by_key(|d| {
        (
            d.severity != Severity::Fault,
            d.severity == Severity::Warning,
        )
    });
    let mut text = String::new();
    for diagnostic in diagnostics.iter().take(MOST_SHOWN) {
        let Diagnostic {
            message,
            places,
            help,
            ..
        } = diagnostic;
        text += &match diagnostic.severity {
            Severity::Unable => render_parts(
                Level::WARNING.with_name("cannot tell"),
                message,
                places,
                help.as_deref(),
            ),
            _ => render(diagnostic),
        };
        text += "\n\n";
    }
    if findings.len() > MOST_SHOWN {
        text += &format!(
            "... and {} more, which --format json lists\n",
            findings.len() - MOST_SHOWN
        );
    }
    text
}

/// "2 errors, 1 warning"
pub fn tally(findings: &[Finding]) -> String {
    let with = |severity| {
        findings
            .iter()
            .filter(|f| f.diagnostic.severity == severity)
            .count()
    };
    let (errors, unknown, warnings) = (
        with(Severity::Fault),
        with(Severity::Unable),
        with(Severity::Warning),
    );
    let parts = [
        (errors + unknown == 0).then(|| "healthy".into()),
        (errors > 0).then(|| count(errors, "error")),
        (unknown > 0).then(|| format!("{} that could not be judged", count(unknown, "thing"))),
        (warnings > 0).then(|| count(warnings, "warning")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    format!("{bytes} ({})", bytesize::ByteSize(bytes).display().si())
}
