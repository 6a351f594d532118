//! What `check`, `audit` and `explain` report. The JSON form is a promise to users' scripts.

use fortmod_scanner::{Diagnostic, ModuleName, diagnostic::Severity};
use serde::Serialize;
use serde_json::{Value, json};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A fault in the project's description or its module graph.
    Graph,
    VariantsDiffer,
    DuplicateProcedure,
    DeclareTargetMismatch,
    HostModuleOnDevice,
    SharedModuleFile,
    HostTextOnDevice,
    UndeclaredModule,
    WrittenTwice,
    MissingEdge,
    /// Something that could not be judged.
    Unknown,
}

/// A declaration as two module files hold it. None stands for "not declared there".
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Declarations {
    pub name: String,
    pub devices: Vec<String>,
    pub host: Option<String>,
    pub device: Option<String>,
    pub changes_storage: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    pub diagnostic: Diagnostic,
    pub module: Option<ModuleName>,
    pub differences: Vec<Declarations>,
}

impl Finding {
    pub fn new(kind: Kind, diagnostic: Diagnostic) -> Self {
        Self {
            kind,
            diagnostic,
            module: None,
            differences: Vec::new(),
        }
    }

    pub fn about(mut self, module: &ModuleName) -> Self {
        self.module = Some(module.clone());
        self
    }

    fn json(&self) -> Value {
        let places = self.diagnostic.places.iter().map(|(at, label)| {
            let line = Some(at.line).filter(|line| *line != 0);
            json!({"path": fortmod_scanner::paths::text(&at.path), "line": line, "label": label})
        });
        json!({
            "kind": self.kind,
            "severity": match self.diagnostic.severity {
                Severity::Note | Severity::Warning => "warning",
                Severity::Fault => "error",
                Severity::Unable => "unknown",
            },
            "message": self.diagnostic.message,
            "module": self.module,
            "places": Vec::from_iter(places),
            "differences": self.differences,
            "help": self.diagnostic.help,
        })
    }
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        match diagnostic.severity {
            Severity::Unable => Self::new(Kind::Unknown, diagnostic),
            _ => Self::new(Kind::Graph, diagnostic),
        }
    }
}

/// Its number is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Clean = 0,
    Findings = 1,
    Unknown = 2,
}

impl Verdict {
    /// One sure fault settles it, whatever else could not be judged.
    pub fn of(findings: &[Finding]) -> Self {
        let any = |severity| findings.iter().any(|f| f.diagnostic.severity == severity);
        match (any(Severity::Fault), any(Severity::Unable)) {
            (true, _) => Self::Findings,
            (false, true) => Self::Unknown,
            (false, false) => Self::Clean,
        }
    }
}

/// The object to which each command adds fields of its own.
pub fn json(findings: &[Finding]) -> Value {
    json!({
        "version": VERSION,
        "verdict": Verdict::of(findings),
        "findings": Vec::from_iter(findings.iter().map(Finding::json)),
    })
}
