//! Completes a manifest from its dyndep files. Where those are missing or stale, CMake's or Meson's
//! own scan steps make them afresh in a scratch folder that mirrors the paths of the build.

use crate::build::{NinjaBuild, ninja_command};
use fortmod_ninja::reader::{EdgeId, Manifest};
use fortmod_scanner::{
    Diagnostic, Result,
    files::{self, modified},
    paths,
};
use rayon::prelude::*;
use serde_json::Value;
use std::{
    collections::{BTreeMap, HashSet},
    path::{Component, Path, PathBuf},
    process::Command,
};

/// The only commands of a build that are ever run. They write nothing but relative paths.
const SCANNERS: &[&str] = &[
    " -E cmake_ninja_depends ",
    " -E cmake_ninja_dyndep ",
    " --internal depscan ",
    " --internal depaccumulate ",
];

/// Returns the edges whose modules are not known to be declared, with the reason in `build.unknown`.
pub fn complete(build: &mut NinjaBuild) -> Result<HashSet<EdgeId>> {
    // For each dyndep file: the edges that it completes, and the date of the newest text behind it.
    let mut dyndeps = BTreeMap::<PathBuf, (Vec<EdgeId>, Option<i64>)>::new();
    for (unit, compile) in build.graph.units.iter().zip(&build.compiles) {
        let word = build.manifest.variable(compile.edge, "dyndep");
        if !word.is_empty() && !compile.is_hooked {
            let path = paths::real(&build.manifest.folder.join(word));
            let (edges, newest) = dyndeps.entry(path).or_default();
            let texts = unit
                .scans
                .iter()
                .flat_map(|scan| &scan.includes)
                .chain([&unit.source]);
            let own = texts.map(|path| modified(path)).max().flatten();
            *newest = own.max(*newest);
            edges.push(compile.edge);
        }
    }
    let manifest = &build.manifest;
    let is_current = |path: &Path| match manifest.producer(path) {
        Some(edge) if is_scan(manifest, edge) => {
            modified(path) >= dyndeps[path].1.max(modified(&manifest.path))
        }
        Some(_) => path.exists() && modified(path) >= dyndeps[path].1,
        None => path.exists(),
    };
    // A library's new modules also change what its users declare.
    let stale: Vec<_> = dyndeps.keys().filter(|path| !is_current(path)).collect();
    let is_scanned = |path: &&PathBuf| {
        manifest
            .producer(path)
            .is_some_and(|edge| is_scan(manifest, edge))
    };
    let remade: Vec<_> = dyndeps
        .keys()
        .filter(is_scanned)
        .filter(|_| !stale.is_empty())
        .collect();

    let scratch = files::scratch_folder()?;
    let mirror = Mirror {
        manifest,
        root: scratch.path(),
    };
    let failure = mirror.make(build, &remade)?;
    let (mut readable, mut unreadable) = (Vec::new(), Vec::new());
    for path in dyndeps.keys() {
        match mirror.of(path) {
            copy if copy.is_file() => readable.push(copy),
            _ if !stale.contains(&path) => readable.push(path.clone()),
            _ => unreadable.push(path),
        }
    }
    if !unreadable.is_empty() {
        let cause = failure
            .map(|stderr| format!("\n{stderr}"))
            .unwrap_or_default();
        let error = Diagnostic::unable(format!(
            "the edges cannot be judged where a dyndep file is missing or older than its sources{cause}"
        ));
        let command = ninja_command(
            manifest,
            if unreadable.len() > 3 {
                &[]
            } else {
                &unreadable
            },
        );
        build
            .unknown
            .push(error.help(format!("run `{command}`, and audit again")));
    }
    for path in readable {
        build.manifest.add_dyndep(&path)?;
    }
    Ok(unreadable
        .iter()
        .flat_map(|path| &dyndeps[*path].0)
        .copied()
        .collect())
}

fn is_scan(manifest: &Manifest, edge: EdgeId) -> bool {
    let command = manifest.variable(edge, "command");
    let outputs = manifest.edges[edge].output_words.iter();
    let is_inside = |word: &PathBuf| {
        word.components()
            .all(|part| matches!(part, Component::Normal(_)))
    };
    SCANNERS.iter().any(|scanner| command.contains(scanner))
        && outputs
            .chain(&[
                manifest.variable(edge, "depfile").into(),
                manifest.variable(edge, "rspfile").into(),
            ])
            .all(is_inside)
}

struct Mirror<'a> {
    manifest: &'a Manifest,
    root: &'a Path,
}

impl Mirror<'_> {
    /// The mirror image of an absolute path, or of one from the build folder.
    fn of(&self, path: impl AsRef<Path>) -> PathBuf {
        let inside = |path: &Path| self.root.join(path.strip_prefix("/").unwrap_or(path));
        let path = path.as_ref();
        paths::absolute(
            &inside(&self.manifest.folder),
            if path.is_absolute() {
                inside(path)
            } else {
                path.into()
            },
        )
    }

    /// Runs the scan steps behind these dyndep files. Returns the message of the first that fails.
    fn make(&self, build: &NinjaBuild, dyndeps: &[&PathBuf]) -> Result<Option<String>> {
        let manifest = self.manifest;
        let mut seen = HashSet::new();
        let edges = dyndeps.iter().filter_map(|path| manifest.producer(path));
        let mut edges: Vec<_> = edges
            .flat_map(|edge| manifest.prerequisites(edge, &mut seen))
            .collect();
        edges.retain(|edge| is_scan(manifest, *edge));
        if edges.is_empty() {
            return Ok(None);
        }
        edges.iter().try_for_each(|edge| self.prepare(*edge))?;
        let scans = build.graph.units.iter().flat_map(|unit| &unit.scans);
        scans
            .flat_map(|scan| &scan.includes)
            .try_for_each(|path| self.link(path))?;
        for scope in &build.graph.scopes {
            files::create_folder(&self.of(&scope.module_folder))?;
        }
        let reads_text_only = |edge: &EdgeId| {
            !manifest.edges[*edge]
                .inputs
                .iter()
                .any(|path| self.is_scanned(path))
        };
        let (first, later): (Vec<_>, Vec<_>) = edges.into_iter().partition(reads_text_only);
        let mut failures: Vec<_> = first
            .par_iter()
            .filter_map(|edge| self.run(*edge))
            .collect();
        failures.extend(later.iter().filter_map(|edge| self.run(*edge)));
        Ok(failures.into_iter().next())
    }

    fn is_scanned(&self, path: &Path) -> bool {
        self.manifest
            .producer(path)
            .is_some_and(|edge| is_scan(self.manifest, edge))
    }

    fn prepare(&self, id: EdgeId) -> Result<()> {
        let (manifest, edge) = (self.manifest, &self.manifest.edges[id]);
        for output in &edge.output_words {
            self.of(output)
                .parent()
                .map(files::create_folder)
                .transpose()?;
        }
        let response = manifest.variable(id, "rspfile");
        if !response.is_empty() {
            files::write_atomically(
                &self.of(response),
                manifest.variable(id, "rspfile_content").as_bytes(),
            )?;
        }
        let words = shlex::split(&manifest.variable(id, "command")).unwrap_or_default();
        for word in words.iter().filter_map(|word| word.strip_prefix("--tdi=")) {
            if !self.of(word).exists() {
                self.copy_target_description(word)?;
            }
        }
        let inputs = edge.inputs.iter().zip(&edge.input_words);
        inputs
            .filter(|(path, _)| !self.is_scanned(path))
            .try_for_each(|(_, word)| self.link(Path::new(word)))
    }

    /// Only files that are read are linked, and no folder, so that no write can reach the build.
    fn link(&self, path: &Path) -> Result<()> {
        let (real, image) = (self.manifest.folder.join(path), self.of(path));
        if !real.is_file() || image.symlink_metadata().is_ok() || !image.starts_with(self.root) {
            return Ok(());
        }
        image.parent().map(files::create_folder).transpose()?;
        std::os::unix::fs::symlink(real, &image).map_err(Diagnostic::io("create", &image))
    }

    /// CMake's scan steps take the build folder from this file, not from where they run.
    fn copy_target_description(&self, word: &str) -> Result<()> {
        let path = self.manifest.folder.join(word);
        let mut fields: serde_json::Map<String, Value> =
            serde_json::from_slice(&files::read(&path)?).map_err(|cause| {
                Diagnostic::io("read", &path)(cause.into()).help("configure the build again")
            })?;
        let top = PathBuf::from(
            fields
                .get("dir-top-bld")
                .and_then(Value::as_str)
                .unwrap_or_default(),
        );
        // These make CMake write files for C++ modules.
        fields.retain(|name, _| {
            !["exports", "bmi-installation", "database-info"].contains(&name.as_str())
        });
        for (name, value) in fields
            .iter_mut()
            .filter(|(name, _)| !name.ends_with("-src"))
        {
            let texts = match value {
                Value::Array(list) => list.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            for text in texts {
                let Value::String(text) = text else { continue };
                match Path::new(text).strip_prefix(&top) {
                    _ if name == "include-dirs" => *text = paths::text(top.join(&text)),
                    Ok(inside) => *text = paths::text(self.of(inside)),
                    Err(_) => {}
                }
            }
        }
        files::write_atomically(&self.of(word), Value::Object(fields).to_string().as_bytes())
    }

    /// Returns the step's error message, if it fails.
    fn run(&self, edge: EdgeId) -> Option<String> {
        let command = self.manifest.variable(edge, "command");
        let stderr = match Command::new("/bin/sh")
            .args(["-c", &command])
            .current_dir(self.of("."))
            .output()
        {
            Ok(output) if output.status.success() => return None,
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(cause) => cause.to_string(),
        };
        let (outputs, stderr) = (
            &self.manifest.edges[edge].output_words,
            Vec::from_iter(stderr.lines().take(10)),
        );
        outputs
            .iter()
            .for_each(|word| drop(files::remove(&self.of(word))));
        Some(format!(
            "the build's own scan for {} fails:\n{}",
            outputs[0].display(),
            stderr.join("\n")
        ))
    }
}
