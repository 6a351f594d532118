//! What went wrong with the server, in the user's terms, and how much of its work that stops.

use crate::Address;
use fortmod_scanner::Diagnostic;
use std::error::Error;
use tonic::{Code, Status};

pub type Result<T> = std::result::Result<T, Failure>;

/// The part of the server's work that a failure affects. Each gets one warning in a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Server,
    /// Storing blobs and results. Lookups go on.
    Upload,
    /// Running compiles. The cache goes on.
    Execution,
    /// One stored result.
    Entry,
    /// One file that the server does not take.
    Blob,
    /// One compile on a worker.
    Compile,
}

#[derive(Debug)]
pub struct Failure {
    pub scope: Scope,
    /// Completes a sentence whose subject is the server.
    pub cause: String,
    pub help: Option<&'static str>,
}

impl Failure {
    pub fn new(scope: Scope, cause: impl Into<String>) -> Self {
        Self {
            scope,
            cause: cause.into(),
            help: None,
        }
    }

    pub fn help(self, help: &'static str) -> Self {
        Self {
            help: Some(help),
            ..self
        }
    }

    /// For `map_err` on a call that belongs to `scope`.
    pub fn of_call(scope: Scope) -> impl Fn(Status) -> Self {
        move |status| {
            // A proxy that refuses a call answers with a web page, which tonic cannot decode.
            if let Some((_, answer)) = status
                .message()
                .split_once("receiving response with status: ")
                && !answer.starts_with("200")
            {
                return Self::new(scope, format!("answers with HTTP status {answer}"))
                    .help("check the port in FORTMOD_REMOTE, and the credentials in FORTMOD_REMOTE_HEADERS or FORTMOD_REMOTE_CERT");
            }
            let detail = detail(&status);
            let new = |scope, what: &str| Self::new(scope, format!("{what} ({detail})"));
            match (status.code(), scope) {
                (Code::DeadlineExceeded, _) => new(Scope::Server, "does not answer in time")
                    .help("check the server; FORTMOD_REMOTE_TIMEOUT sets the seconds to wait"),
                // Only errors of the connection have a source. The others are the server's answers.
                _ if status.source().is_some() && detail.to_lowercase().contains("certificate") => {
                    new(Scope::Server, "has no TLS session with this machine")
                        .help("name the server's authority in FORTMOD_REMOTE_CA, and your certificate in FORTMOD_REMOTE_CERT and FORTMOD_REMOTE_KEY")
                }
                _ if causes(&status).any(|cause| cause.to_string().starts_with("tunnel error")) => {
                    new(Scope::Server, "cannot be reached through the proxy")
                        .help("check https_proxy, which must be an http:// URL, or list the server in no_proxy")
                }
                _ if status.source().is_some() => new(Scope::Server, "cannot be reached")
                    .help("check that it runs, and the host, the port and grpc:// or grpcs:// in FORTMOD_REMOTE"),
                (Code::PermissionDenied | Code::Unauthenticated, Scope::Upload) => new(scope, "refuses uploads with these credentials")
                    .help("set FORTMOD_REMOTE_READ_ONLY=1 to only take from the cache"),
                (Code::PermissionDenied | Code::Unauthenticated, _) => new(scope, "refuses the credentials")
                    .help("give a token in FORTMOD_REMOTE_HEADERS, or a certificate in FORTMOD_REMOTE_CERT and FORTMOD_REMOTE_KEY"),
                (Code::ResourceExhausted, _) => new(scope, "is full or over its quota"),
                (Code::Unimplemented, Scope::Execution) => new(scope, "does not run actions")
                    .help("unset FORTMOD_REMOTE_EXECUTE to use it as a cache only"),
                (Code::InvalidArgument | Code::FailedPrecondition, Scope::Execution) => new(scope, "rejects the action")
                    .help("check that a worker has the properties in FORTMOD_REMOTE_PLATFORM"),
                (Code::InvalidArgument | Code::NotFound | Code::Unimplemented, Scope::Server) => new(scope, "rejects the request")
                    .help("check the port and the instance name in FORTMOD_REMOTE"),
                _ => new(scope, "reports an error"),
            }
        }
    }

    pub fn warning(&self, address: &Address) -> Diagnostic {
        let consequence = match self.scope {
            Scope::Upload => "results stay on this machine",
            Scope::Blob => "that result stays on this machine",
            _ => "compiling on this machine",
        };
        let error = self.error(address);
        Diagnostic {
            help: error.help,
            ..Diagnostic::warning(format!("{}; {consequence}", error.message))
        }
    }

    pub fn error(&self, address: &Address) -> Diagnostic {
        // Part of the text is the server's, and must not steer the terminal.
        let cause = self.cause.replace(char::is_control, " ");
        Diagnostic {
            help: self.help.map(String::from),
            ..Diagnostic::fault(format!("the remote server {address} {cause}"))
        }
    }
}

fn causes(status: &Status) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(status.source(), |&cause| cause.source())
}

/// The innermost cause, as the outer ones say no more than "transport error".
fn detail(status: &Status) -> String {
    match causes(status).last() {
        Some(cause) => cause.to_string(),
        None if status.message().is_empty() => format!("{:?}", status.code()),
        None => format!("{:?}: {:.300}", status.code(), status.message()),
    }
}
