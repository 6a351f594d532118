//! Errors and warnings: what happened, where, and what to do next.

use serde::{Deserialize, Serialize};
use std::{fmt, io, path::Path, sync::Arc};

pub type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub path: Arc<Path>,
    /// Counted from 1. Zero stands for the file as a whole.
    pub line: u32,
}

impl Location {
    pub fn new(path: impl AsRef<Path>, line: u32) -> Self {
        Self {
            path: path.as_ref().into(),
            line,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.path.display()),
            line => write!(f, "{}:{line}", self.path.display()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing, and most often as it should be.
    Note,
    Warning,
    /// A fault in the project: exit status 1.
    Fault,
    /// Wrong usage, or fortmod could not run: exit status 2.
    Unable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// The places concerned, the main one first, each with a label that may be empty.
    pub places: Vec<(Location, String)>,
    pub help: Option<String>,
}

impl Diagnostic {
    fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            severity,
            message: message.into(),
            places: Vec::new(),
            help: None,
        }
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self::new(Severity::Note, message)
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    pub fn fault(message: impl Into<String>) -> Self {
        Self::new(Severity::Fault, message)
    }

    pub fn unable(message: impl Into<String>) -> Self {
        Self::new(Severity::Unable, message)
    }

    /// For `map_err`: "cannot ACTION PATH: CAUSE".
    pub fn io<'a>(action: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Self + 'a {
        move |cause| Self::unable(format!("cannot {action} {}: {cause}", path.display()))
    }

    pub fn at(mut self, location: Location, label: impl Into<String>) -> Self {
        self.places.push((location, label.into()));
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let level = match self.severity {
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Fault | Severity::Unable => "error",
        };
        write!(f, "fortmod: {level}: {}", self.message)?;
        for (location, label) in &self.places {
            let separator = if label.is_empty() { "" } else { ": " };
            write!(f, "\n  --> {location}{separator}{label}")?;
        }
        match &self.help {
            Some(help) => write!(f, "\n  help: {help}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// Every fault that was found, so that one run shows them all.
#[derive(Debug)]
pub struct Faults(pub Vec<Diagnostic>);

impl From<Diagnostic> for Faults {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Faults {
    pub fn if_any(diagnostics: Vec<Diagnostic>) -> std::result::Result<(), Self> {
        if diagnostics.is_empty() {
            Ok(())
        } else {
            Err(Self(diagnostics))
        }
    }
}
