//! What the manifest declares of each compile. A compile that does more must not succeed: Ninja
//! would not have waited for a module that it uses, and would not rebuild it when that changes.

use crate::refresh;
use fortmod_project::{
    project::Project,
    settings::Settings,
    steps::{FortranStep, Steps},
};
use fortmod_scanner::{
    Diagnostic, Digest, Result,
    files::{self, Draft},
    modules::graph::Unit,
    paths,
    source::Footprint,
};
use rayon::prelude::*;
use std::{ffi::OsString, fs::File, io::Write, os::unix::fs::FileExt, path::PathBuf};

/// It starts with the offset of each shard and of the end, so that a compile reads only a small
/// part. A shard has a line of JSON for each object.
const FILE: &str = "declared-1";
const SHARDS: usize = 256;
const OFFSET_SIZE: usize = size_of::<u64>();

fn shard(object: &str) -> usize {
    usize::from_str_radix(&format!("{:.2}", Digest::of(object.as_bytes())), 16).unwrap_or(0)
}

fn line(settings: &Settings, object: &str, unit: &Unit) -> String {
    let mut footprint = Footprint::of(unit.scans.iter().map(|scan| &**scan));
    // Relative names stay right in a copy of the checkout.
    let shorten = |path: PathBuf| match path.to_str() {
        Some(_) => settings.name_of(&path).into(),
        None => path,
    };
    footprint.includes = footprint.includes.into_iter().map(shorten).collect();
    serde_json::to_string(&(object, footprint)).unwrap_or_default()
}

/// How an object's line starts.
fn lead(object: &str) -> String {
    format!("[{},", serde_json::Value::from(object))
}

/// Each with its shard, in the order of the shards.
pub type Lines = Vec<(usize, Box<str>)>;

fn path(settings: &Settings) -> PathBuf {
    settings.state_file(FILE)
}

pub fn save(project: &Project, steps: &Steps) -> Result<()> {
    let settings = &project.settings;
    let line = |step: &FortranStep| {
        let object = settings.name_of(&step.object);
        let line = line(settings, &object, &project.graph.units[step.unit]);
        (shard(&object), line.into_boxed_str())
    };
    let mut lines: Lines = steps.fortran.raw.par_iter().map(line).collect();
    lines.sort_by_key(|(shard, _)| *shard);
    write(settings, &lines)
}

pub fn write(settings: &Settings, lines: &Lines) -> Result<()> {
    let mut offsets = [((SHARDS + 1) * OFFSET_SIZE) as u64; SHARDS + 1];
    for shard in lines.chunk_by(|a, b| a.0 == b.0) {
        let size: usize = shard.iter().map(|(_, line)| line.len() + 1).sum();
        (offsets[shard[0].0 + 1..].iter_mut()).for_each(|offset| *offset += size as u64);
    }
    let mut draft = Draft::beside(&path(settings))?;
    draft.add(|out| {
        out.write_all(offsets.map(u64::to_le_bytes).as_flattened())?;
        (lines.iter()).try_for_each(|(_, line)| writeln!(out, "{line}"))
    })?;
    draft.publish_if_changed().map(drop)
}

fn read_shard(file: &File, shard: usize) -> Option<String> {
    let mut offsets = [[0; OFFSET_SIZE]; 2];
    file.read_exact_at(offsets.as_flattened_mut(), (shard * OFFSET_SIZE) as u64)
        .ok()?;
    let [start, end] = offsets.map(u64::from_le_bytes);
    let length = end.min(file.metadata().ok()?.len()).checked_sub(start)?;
    let mut lines = vec![0; usize::try_from(length).ok()?];
    file.read_exact_at(&mut lines, start).ok()?;
    String::from_utf8(lines).ok()
}

fn load(settings: &Settings, object: &str) -> Option<Footprint> {
    let text = read_shard(&File::open(path(settings)).ok()?, shard(object))?;
    let lead = lead(object);
    let line = text.lines().find(|line| line.starts_with(&lead))?;
    let (_, mut footprint): (String, Footprint) = serde_json::from_str(line).ok()?;
    footprint.includes = (footprint.includes.iter())
        .map(|name| paths::absolute(&settings.build, name))
        .collect();
    Some(footprint)
}

/// Fails if the compile that `command` ran did more than its rule declares, and then sees to it
/// that the next build scans again.
pub fn check_compile(settings: &Settings, command: &[OsString], actual: &Footprint) -> Result<()> {
    // The rules end each command with `-c SOURCE -o OBJECT`.
    let [.., source, _, object] = command else {
        return Ok(());
    };
    let declared = object.to_str().and_then(|object| load(settings, object));
    let beyond = actual.beyond(&declared.unwrap_or_default());
    if beyond.is_empty() {
        return Ok(());
    }
    files::remove(&settings.build.join(object))?;
    refresh::invalidate(settings)?;
    Err(Diagnostic::fault(format!("{} {}, which build.ninja does not declare", source.display(), beyond.join(" and ")))
        .help("build again, which scans anew: a file or the compiler's environment has changed since the last scan"))
}
