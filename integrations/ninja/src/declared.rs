//! What the manifest declares of each compile. A compile that does more must not succeed: Ninja
//! would not have waited for a module that it uses, and would not rebuild it when that changes.

use crate::refresh;
use fortmod_project::{
    project::Project,
    settings::Settings,
    steps::{FortranStep, Steps},
};
use fortmod_scanner::{Diagnostic, Digest, Result, files, paths, source::Footprint};
use rayon::prelude::*;
use std::{ffi::OsString, fs::File, os::unix::fs::FileExt, path::Path};

/// It starts with the offset of each shard and of the end, so that a compile reads only a small
/// part. A shard has a line of JSON for each object.
const FILE: &str = "declared-1";
const SHARDS: usize = 256;
const OFFSET_SIZE: usize = size_of::<u64>();

fn shard(object: &str) -> usize {
    usize::from_str_radix(&format!("{:.2}", Digest::of(object.as_bytes())), 16).unwrap_or(0)
}

pub fn save(project: &Project, steps: &Steps) -> Result<()> {
    let settings = &project.settings;
    let line = |step: &FortranStep| {
        let mut footprint = Footprint::of(
            project.graph.units[step.unit]
                .scans
                .iter()
                .map(|scan| &**scan),
        );
        // Relative names stay right in a copy of the checkout.
        let is_text = |path: &Path| path.to_str().is_some();
        footprint.includes = (footprint.includes.into_iter())
            .map(|path| {
                if is_text(&path) {
                    settings.name_of(&path).into()
                } else {
                    path
                }
            })
            .collect();
        let object = settings.name_of(&step.object);
        (
            shard(&object),
            serde_json::to_string(&(object, footprint))
                .unwrap_or_default()
                .into_boxed_str(),
        )
    };
    let mut lines: Vec<_> = steps.fortran.raw.par_iter().map(line).collect();
    lines.sort_by_key(|(shard, _)| *shard);
    let mut bytes = vec![0; (SHARDS + 1) * OFFSET_SIZE];
    let mut lines = lines.into_iter().peekable();
    for index in 0..=SHARDS {
        let offset = (bytes.len() as u64).to_le_bytes();
        bytes[index * OFFSET_SIZE..][..OFFSET_SIZE].copy_from_slice(&offset);
        while let Some((_, line)) = lines.next_if(|(shard, _)| *shard == index) {
            bytes.extend_from_slice(line.as_bytes());
            bytes.push(b'\n');
        }
    }
    files::write_if_changed(&settings.state_file(FILE), &bytes).map(drop)
}

fn load(settings: &Settings, object: &str) -> Option<Footprint> {
    let file = File::open(settings.state_file(FILE)).ok()?;
    let mut offsets = [[0; OFFSET_SIZE]; 2];
    file.read_exact_at(
        offsets.as_flattened_mut(),
        (shard(object) * OFFSET_SIZE) as u64,
    )
    .ok()?;
    let [start, end] = offsets.map(u64::from_le_bytes);
    let length = end.min(file.metadata().ok()?.len()).checked_sub(start)?;
    let mut lines = vec![0; usize::try_from(length).ok()?];
    file.read_exact_at(&mut lines, start).ok()?;
    let lead = format!("[{},", serde_json::to_string(object).ok()?);
    let line = lines
        .split(|&byte| byte == b'\n')
        .find(|line| line.starts_with(lead.as_bytes()))?;
    let (_, mut footprint): (String, Footprint) = serde_json::from_slice(line).ok()?;
    footprint.includes = (footprint.includes.iter())
        .map(|name| paths::absolute(&settings.build, name))
        .collect();
    Some(footprint)
}

/// Fails if the compile that `command` ran did more than its rule declares, and then sees to it
/// that the next build scans again. Rules from an older fortmod have declared nothing.
pub fn check_compile(settings: &Settings, command: &[OsString], actual: &Footprint) -> Result<()> {
    // The rules end each command with `-c SOURCE -o OBJECT`.
    let [.., source, _, object] = command else {
        return Ok(());
    };
    let declared = object.to_str().and_then(|object| load(settings, object));
    let beyond = declared
        .map(|declared| actual.beyond(&declared))
        .unwrap_or_default();
    if beyond.is_empty() {
        return Ok(());
    }
    files::remove(&settings.build.join(object))?;
    refresh::invalidate(settings)?;
    Err(Diagnostic::fault(format!("{} {}, which build.ninja does not declare", source.display(), beyond.join(" and ")))
        .help("build again, which scans anew: a file or the compiler's environment has changed since the last scan"))
}
