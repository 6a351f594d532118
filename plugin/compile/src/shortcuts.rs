//! The settings that let a compile be skipped, restored or run elsewhere.

use fortmod_cache::Cache;
use fortmod_scanner::{
    Result,
    environment::{as_text, is_on},
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// A build folder records these. They stay out of its commands, so that switching one on or off
/// rebuilds nothing. Folders are absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shortcuts {
    pub prune: bool,
    /// With `prune`: only where the last compile's times say that it pays.
    pub prune_if_worthwhile: bool,
    pub no_cache: bool,
    /// None for fortmod's folder in the user's cache.
    pub cache_folder: Option<PathBuf>,
    /// Paths under this folder are passed to the compiler as relative ones.
    pub base_folder: Option<PathBuf>,
    /// The URL of a Remote Execution API server.
    pub remote: Option<String>,
    pub remote_execute: bool,
    /// Take results from the server, and send it none.
    pub remote_read_only: bool,
    /// Platform properties, which pick the server's workers: `NAME=VALUE,...`.
    pub remote_platform: Option<String>,
}

impl Shortcuts {
    /// None if it is off, or if the user has no place for it.
    pub fn cache(&self) -> Result<Option<Cache>> {
        match self.no_cache {
            true => Ok(None),
            false => Cache::open(self.cache_folder.as_deref()),
        }
    }

    /// The environment in which every compile step gets exactly these values.
    pub fn variables(&self) -> [(&'static str, OsString); 8] {
        let switch = |is_on| if is_on { "1" } else { "0" }.into();
        let folder = |folder: &Option<PathBuf>| folder.clone().unwrap_or_default().into();
        [
            (
                "FORTMOD_PRUNE",
                if self.prune && self.prune_if_worthwhile {
                    "auto".into()
                } else {
                    switch(self.prune)
                },
            ),
            ("FORTMOD_CACHE", switch(!self.no_cache)),
            ("FORTMOD_CACHE_DIR", folder(&self.cache_folder)),
            ("FORTMOD_BASE_DIR", folder(&self.base_folder)),
            (
                "FORTMOD_REMOTE",
                self.remote.clone().unwrap_or_default().into(),
            ),
            ("FORTMOD_REMOTE_EXECUTE", switch(self.remote_execute)),
            ("FORTMOD_REMOTE_READ_ONLY", switch(self.remote_read_only)),
            (
                "FORTMOD_REMOTE_PLATFORM",
                self.remote_platform.clone().unwrap_or_default().into(),
            ),
        ]
    }

    pub fn overruled_by_environment(self, base: &Path) -> Self {
        self.overruled(base, |name| std::env::var_os(name))
    }

    /// Lets each variable that is set overrule these values; an empty one turns its setting off.
    /// A relative folder starts at `base`.
    pub fn overruled(self, base: &Path, value: impl Fn(&str) -> Option<OsString>) -> Self {
        let folder = |name, recorded| match value(name) {
            Some(value) => (!value.is_empty()).then(|| paths::absolute(base, value)),
            None => recorded,
        };
        let variable = |name| value(name).and_then(as_text);
        let text = |name, recorded| value(name).map_or(recorded, as_text);
        let switch = |name| variable(name).as_deref().map(is_on);
        Self {
            prune: switch("FORTMOD_PRUNE").unwrap_or(self.prune),
            prune_if_worthwhile: variable("FORTMOD_PRUNE")
                .map_or(self.prune_if_worthwhile, |value| {
                    value.eq_ignore_ascii_case("auto")
                }),
            no_cache: (switch("FORTMOD_CACHE").map(|is_on| !is_on))
                .or(value("FORTMOD_CACHE_DIR").map(|folder| folder.is_empty()))
                .unwrap_or(self.no_cache),
            cache_folder: folder("FORTMOD_CACHE_DIR", self.cache_folder),
            base_folder: folder("FORTMOD_BASE_DIR", self.base_folder),
            remote: text("FORTMOD_REMOTE", self.remote),
            remote_read_only: switch("FORTMOD_REMOTE_READ_ONLY").unwrap_or(self.remote_read_only),
            remote_platform: text("FORTMOD_REMOTE_PLATFORM", self.remote_platform),
            remote_execute: switch("FORTMOD_REMOTE_EXECUTE").unwrap_or(self.remote_execute),
        }
    }
}
