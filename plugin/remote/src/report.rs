//! What `worker.sh` prints on the worker.

use crate::failure::{Failure, Scope};

#[derive(Debug, Default)]
pub struct Report {
    /// The worker's absolute path of the inputs.
    pub mirror: String,
    /// Set once the large tools have passed their check.
    pub stamp: Option<String>,
    /// The exit status of each job that ran.
    pub statuses: Vec<i32>,
    /// Whether the script got to its end, or to a job that failed.
    pub is_complete: bool,
    /// Why the script gave up.
    pub refusal: Option<Failure>,
}

impl Report {
    pub fn parse(text: &str) -> Self {
        let mut report = Self::default();
        for line in text.lines() {
            let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
            match word {
                "mirror" => report.mirror = rest.into(),
                "stamp" if rest.len() < 32 => report.stamp = Some(rest.into()),
                "status" => {
                    report.statuses.push(rest.parse().unwrap_or(1));
                    report.is_complete = rest != "0";
                }
                "done" => report.is_complete = true,
                "differs" => report.refusal = Some(
                    Failure::new(Scope::Execution, format!("has a worker whose compiler differs from this machine's ({rest})"))
                        .help("install the same compiler at the same path there, or pick an image or a pool with FORTMOD_REMOTE_PLATFORM"),
                ),
                "moved" => report.refusal = Some(moved_paths(Scope::Execution)),
                "unexpected" => report.refusal = Some(Failure::new(Scope::Compile, format!("ran a compile that also wrote {rest}, which fortmod did not predict"))),
                _ => {}
            }
        }
        report
    }

    /// Takes the worker's prefix off the paths in a compiler's messages.
    pub fn with_local_paths(&self, messages: &[u8]) -> Vec<u8> {
        let (mut local, mut at) = (Vec::new(), 0);
        for start in memchr::memmem::find_iter(messages, &self.mirror) {
            local.extend(&messages[at..start]);
            at = start + self.mirror.len();
        }
        local.extend(&messages[at..]);
        local
    }
}

pub fn moved_paths(scope: Scope) -> Failure {
    Failure::new(scope, "cannot put the sources at this machine's absolute paths, which the compiler writes into the object")
        .help("set FORTMOD_BASE_DIR to a folder above the sources, which makes their paths relative")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_was_cut_short_is_not_complete() {
        assert!(!Report::parse("mirror /m\nstatus 0\n").is_complete);
        assert!(Report::parse("status 0\ndone\n").is_complete);
        assert!(Report::parse("status 0\nstatus 1\n").is_complete);
    }

    #[test]
    fn messages_lose_the_prefix() {
        let report = Report::parse("mirror /w/1/fortmod-inputs\n");
        assert_eq!(
            report.with_local_paths(b"/w/1/fortmod-inputs/a.f90:1: in /w/1/fortmod-inputs/b"),
            b"/a.f90:1: in /b"
        );
    }
}
