//! Finds a package of fpm's registry on this machine: in a local registry, or where fpm has
//! downloaded it to.

use super::version::Version;
use crate::config::Document;
use fortmod_scanner::{Diagnostic, Result, paths};
use serde::Deserialize;
use std::path::PathBuf;

/// fpm's config.toml.
#[derive(Default, Deserialize)]
struct GlobalConfig {
    #[serde(default)]
    registry: Registry,
}

#[derive(Default, Deserialize)]
struct Registry {
    path: Option<String>,
    cache_path: Option<String>,
}

/// The folder of that version, or else of the newest. What decided that goes into `read`.
pub fn find(
    namespace: &str,
    name: &str,
    version: Option<Version>,
    read: &mut Vec<PathBuf>,
) -> Result<PathBuf> {
    let prefix = std::env::home_dir().map_or("/usr/local".into(), |home| home.join(".local"));
    let (base, mut config) = (prefix.join("share/fpm"), GlobalConfig::default());
    let file = base.join("config.toml");
    if file.exists() {
        config = Document::read(&file)?.parse()?;
        read.push(file);
    }
    let Registry { path, cache_path } = config.registry;
    let packages = paths::absolute(&base, path.or(cache_path).unwrap_or("dependencies".into()));
    let versions = packages.join(namespace).join(name);
    let found = versions.read_dir().into_iter().flatten().flatten();
    let newest = found
        .filter_map(|entry| Some((Version::parse(entry.file_name().to_str()?)?, entry.path())))
        .filter(|(found, _)| version.as_ref().is_none_or(|wanted| wanted == found))
        .max();
    let Some((_, folder)) = newest else {
        let version = version.map_or("no version".into(), |wanted| format!("no version {wanted}"));
        let message = format!("has {version} in {}", versions.display());
        return Err(Diagnostic::fault(message).help(
            "let `fpm update` download it from fpm's registry, or give it a `git` or a `path`",
        ));
    };
    read.push(versions);
    Ok(folder)
}
