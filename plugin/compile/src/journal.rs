//! How each object of a build came about, and the line that sums that up.
//!
//! A command that starts a build names a file in FORTMOD_JOURNAL, and each compile step adds a line.

use crate::record::{LastCompile, Provenance};
use fortmod_scanner::{environment::variable, files};
use serde::{Deserialize, Serialize};
use std::{fmt, fs, io::Write, path::PathBuf};

#[derive(Serialize, Deserialize)]
struct Line {
    origin: Provenance,
    seconds: f32,
    /// The cache's folder, if the object had not been built before.
    cache: Option<String>,
}

pub struct Journal(tempfile::TempDir);

#[derive(Default)]
pub struct Summary {
    /// By `Provenance`.
    counts: [usize; 4],
    saved_seconds: f32,
    /// Where a first build has put its results.
    pub cache: Option<String>,
}

impl Journal {
    pub const VARIABLE: &str = "FORTMOD_JOURNAL";

    /// None within another command that keeps one, as that sums up for all.
    pub fn start() -> Option<Self> {
        let is_outermost =
            variable(Self::VARIABLE).is_none_or(|path| !fs::exists(path).unwrap_or(false));
        let journal = Self(is_outermost.then(files::scratch_folder)?.ok()?);
        fs::write(journal.path(), "").ok().map(|()| journal)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("journal")
    }

    pub(crate) fn add(
        origin: Provenance,
        seconds: Option<f32>,
        cache: Option<String>,
    ) -> Option<()> {
        let mut file = fs::File::options()
            .append(true)
            .open(variable(Self::VARIABLE)?)
            .ok()?;
        let line = Line {
            origin,
            seconds: seconds.unwrap_or_default(),
            cache,
        };
        file.write_all((serde_json::to_string(&line).ok()? + "\n").as_bytes())
            .ok()
    }

    /// None if no compile step has run.
    pub fn finish(self) -> Option<Summary> {
        let text = fs::read_to_string(self.path()).ok()?;
        let lines = Vec::<Line>::from_iter(
            text.lines()
                .filter_map(|line| serde_json::from_str(line).ok()),
        );
        let mut summary = Summary::default();
        lines
            .iter()
            .for_each(|line| summary.add(line.origin, line.seconds));
        let is_first_build = lines.iter().all(|line| line.cache.is_some());
        summary.cache = lines.into_iter().next()?.cache.filter(|_| is_first_build);
        Some(summary)
    }
}

impl Summary {
    fn add(&mut self, origin: Provenance, seconds: f32) {
        self.counts[origin as usize] += 1;
        if origin != Provenance::Compiled {
            self.saved_seconds += seconds;
        }
    }

    pub fn of(compiles: &[LastCompile]) -> Self {
        let mut summary = Self::default();
        compiles
            .iter()
            .for_each(|last| summary.add(last.origin, last.seconds.unwrap_or_default()));
        summary
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let total: usize = self.counts.iter().sum();
        write!(
            f,
            "{total} file{}: {} compiled",
            if total == 1 { "" } else { "s" },
            self.counts[0]
        )?;
        for (count, words) in self.counts[1..]
            .iter()
            .zip(["from the cache", "pruned", "unchanged"])
        {
            if *count > 0 {
                write!(f, ", {count} {words}")?;
            }
        }
        match self.saved_seconds {
            5400.0.. => write!(f, "; about {:.1} h saved", self.saved_seconds / 3600.0),
            90.0.. => write!(f, "; about {:.0} min saved", self.saved_seconds / 60.0),
            1.0.. => write!(f, "; about {:.0} s saved", self.saved_seconds),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_names_only_what_happened() {
        let line = |counts, saved_seconds| {
            Summary {
                counts,
                saved_seconds,
                cache: None,
            }
            .to_string()
        };
        assert_eq!(line([1, 0, 0, 0], 0.0), "1 file: 1 compiled");
        assert_eq!(
            line([1, 6, 0, 34], 130.0),
            "41 files: 1 compiled, 6 from the cache, 34 unchanged; about 2 min saved"
        );
    }
}
