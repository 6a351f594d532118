//! Finds or fetches the working tree of a git dependency.

use crate::{
    config::FPM_FILE_NAME,
    settings::{STATE_FOLDER, Settings},
};
use fortmod_probe::process;
use fortmod_scanner::{Diagnostic, Digest, Result, files};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

/// Below a build folder, for fpm and fortmod alike.
const FOLDER: &str = "dependencies";

pub struct Repository<'a> {
    pub name: &'a str,
    pub url: &'a str,
    /// A branch, a tag or a commit. None for the default branch.
    pub revision: Option<&'a str>,
}

impl Repository<'_> {
    pub fn working_tree(&self, settings: &Settings) -> Result<PathBuf> {
        // Each URL and revision has a folder of its own, so no tree is ever changed or replaced.
        let own_name = format!(
            "{}-{:.8}",
            self.name,
            Digest::of_value(&(self.url, self.revision))
        );
        let destination = settings.fetch_into.as_ref().unwrap_or(&settings.build);
        for build in [destination, &settings.root.join("build")] {
            let (own, of_fpm) = (
                build.join(FOLDER).join(&own_name),
                build.join(FOLDER).join(self.name),
            );
            if own.is_dir() {
                return Ok(own);
            } else if of_fpm.join(FPM_FILE_NAME).is_file() && self.is_as_fpm_recorded(build) {
                return Ok(of_fpm);
            }
        }
        let tree = destination.join(FOLDER).join(own_name);
        eprintln!("fortmod: fetching {} from {}", self.name, self.url);
        // The state folder keeps the search for sources out of the build folder.
        files::create_folder(&destination.join(STATE_FOLDER))?;
        files::create_folder(&destination.join(FOLDER))?;
        let scratch = tempfile::tempdir_in(destination.join(FOLDER))
            .map_err(Diagnostic::io("write in", destination))?;
        let fetched = scratch.path().join("tree");
        self.fetch(&settings.root, &fetched)?;
        // Another fortmod may have been quicker.
        match std::fs::rename(&fetched, &tree) {
            Err(cause) if !tree.is_dir() => Err(Diagnostic::io("create", &tree)(cause)),
            _ => Ok(tree),
        }
    }

    /// False if the manifest has come to ask for something else since fpm fetched it.
    fn is_as_fpm_recorded(&self, build: &Path) -> bool {
        let cache = std::fs::read_to_string(build.join("cache.toml")).unwrap_or_default();
        let cache: toml::Table = cache.parse().unwrap_or_default();
        cache.get(self.name).is_none_or(|entry| {
            let text = |key| entry.get(key).and_then(toml::Value::as_str);
            let plain = |url: &str| url.trim_end_matches(".git").to_owned();
            text("git").map(plain) == Some(plain(self.url)) && text("obj") == self.revision
        })
    }

    /// A relative URL starts at `root`.
    fn fetch(&self, root: &Path, tree: &Path) -> Result<()> {
        let git = |arguments: &[&str]| {
            let mut command = Command::new("git");
            command
                .arg("--git-dir")
                .arg(tree.join(".git"))
                .arg("--work-tree")
                .arg(tree);
            // These name the user's own repository when a git hook runs the build.
            command
                .env_remove("GIT_INDEX_FILE")
                .env_remove("GIT_OBJECT_DIRECTORY");
            let cause = match process::capture(command.args(arguments).current_dir(root)) {
                Ok(output) if output.status.success() => return Ok(()),
                Ok(output) => String::from_utf8_lossy(&output.stderr).trim().into(),
                Err(error) => error.message,
            };
            Err(Diagnostic::fault(format!("cannot be fetched from {}: {cause}", self.url))
                .help("correct `git`, `tag`, `branch` or `rev`; without a network, point git's `insteadOf` at a copy"))
        };
        let revision = self.revision.unwrap_or("HEAD");
        files::create_folder(tree)?;
        git(&["init", "--quiet"])?;
        match git(&["fetch", "--quiet", "--depth=1", "--", self.url, revision]) {
            Ok(()) => git(&["checkout", "--quiet", "FETCH_HEAD"]),
            // No server gives a single commit by an abbreviated name, and some give none at all.
            Err(_) if revision.bytes().all(|c| c.is_ascii_hexdigit()) => {
                git(&[
                    "fetch",
                    "--quiet",
                    "--tags",
                    "--",
                    self.url,
                    "+refs/heads/*:refs/remotes/origin/*",
                ])?;
                git(&["checkout", "--quiet", "--detach", revision])
            }
            Err(fault) => Err(fault),
        }
    }
}
