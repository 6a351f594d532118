//! Which files the user edits, and how often each has changed, by git.

use fortmod_audit::Build;
use rustc_hash::FxHashMap;
use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

pub const COMMITS: usize = 300;

/// For the files under `root`, how many of the repository's latest commits changed each. None where
/// git knows none of them.
pub fn commits(root: &Path) -> Option<FxHashMap<PathBuf, usize>> {
    // A partial clone would fetch from its remote to follow renames.
    let output = Command::new("git")
        .args([
            "log",
            "--format=",
            "--name-only",
            "--relative",
            "--no-renames",
            "--no-merges",
            "--no-show-signature",
            "-z",
        ])
        .arg(format!("--max-count={COMMITS}"))
        .current_dir(root)
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    let mut counts = FxHashMap::default();
    for name in output
        .stdout
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
    {
        *counts
            .entry(root.join(OsStr::from_bytes(name)))
            .or_default() += 1;
    }
    (!counts.is_empty()).then_some(counts)
}

/// How likely a file is to change, against others. One that no commit touched may still change.
pub fn weight(commits: Option<usize>) -> f64 {
    commits.map_or(1.0, |commits| commits as f64 + 0.1)
}

/// Not generated, nor fetched into the build folder. A build in the source tree has its sources there.
pub(crate) fn is_users_own(build: &Build, source: &Path) -> bool {
    let is_generated = build.manifest.as_ref().is_some_and(|it| {
        it.producer(source)
            .is_some_and(|edge| it.edges[edge].rule != "phony")
    });
    let is_in_source_tree = || {
        build.folder.join("CMakeLists.txt").exists()
            || (build.manifest.is_none() && build.earlier_libraries.is_empty())
    };
    !is_generated && (!source.starts_with(&build.folder) || is_in_source_tree())
}
