//! What has to wait until CMake has generated the build, and comes before any target.

use crate::{
    beside,
    cache::Cache,
    claims::Claim,
    launch::published,
    make,
    tree::{NINJA_INFO, Tree, configuration, support_folder, unreadable},
};
use fortmod_ninja::reader::Manifest;
use fortmod_scanner::Digest;
use fortmod_scanner::{Result, files, paths};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

pub fn prepare(tree: &Tree, binary: &Path) -> Result<()> {
    let objects = tree.compiles()?.keys();
    let supports: BTreeSet<_> = objects.map(|o| support_folder(o)).collect::<Result<_>>()?;
    if !tree.is_ninja() {
        for support in supports {
            tree.target_of(support)?
                .map_or(Ok(()), |target| make::hook(tree, target, binary))?;
        }
    } else if has_shortsighted_collator(tree)? {
        show_earlier_targets(tree, &supports)?;
    }
    remove_orphans(tree)?;
    files::write_atomically(&tree.state("prepared"), b"")
}

/// Before CMake 3.27 the collator misses the modules that come by way of an object library, a
/// private link or `add_dependencies`, although it waits for their targets.
fn has_shortsighted_collator(tree: &Tree) -> Result<bool> {
    let cache = Cache::read(&tree.top)?;
    let number = |part| {
        cache
            .entry(&format!("CMAKE_CACHE_{part}_VERSION"))?
            .parse::<u32>()
            .ok()
    };
    Ok((number("MAJOR"), number("MINOR")) < (Some(3), Some(27)))
}

/// Only the manifest knows, after all generator expressions, which targets those are.
fn show_earlier_targets<'a>(tree: &Tree, supports: &BTreeSet<&'a Path>) -> Result<()> {
    for config in BTreeSet::from_iter(supports.iter().map(|support| configuration(support))) {
        let name = match config.is_empty() {
            true => "build.ninja".into(),
            false => format!("build-{config}.ninja"),
        };
        let manifest = Manifest::read(&tree.top, &tree.top.join(name))?;
        let alike = supports.iter().filter(|s| configuration(s) == config);
        let collator =
            |support: &&'a Path| Some((manifest.producer(&support.join("Fortran.dd"))?, *support));
        let collators: BTreeMap<_, _> = alike.filter_map(collator).collect();
        for (own, support) in &collators {
            let earlier = manifest.prerequisites(*own, &mut HashSet::new());
            let earlier = earlier.iter().filter(|edge| *edge != own);
            link(
                support,
                earlier.filter_map(|edge| collators.get(edge).copied()),
            )?;
        }
    }
    Ok(())
}

/// Adds to the targets whose modules this one's collator looks at.
fn link<'a>(support: &Path, others: impl Iterator<Item = &'a Path>) -> Result<()> {
    let path = support.join(NINJA_INFO);
    let mut info: Value = serde_json::from_slice(&files::read(&path)?).unwrap_or_default();
    let linked = info
        .get_mut("linked-target-dirs")
        .and_then(Value::as_array_mut);
    let linked = linked.ok_or_else(|| unreadable(&path))?;
    let known: Vec<PathBuf> = linked
        .iter()
        .filter_map(|v| Some(paths::real(v.as_str()?.as_ref())))
        .collect();
    let new: Vec<_> = others
        .filter(|other| !known.iter().any(|k| k == other))
        .collect();
    if new.is_empty() {
        return Ok(());
    }
    // The last provider of a name wins, and that is to stay a linked one.
    linked.splice(
        ..0,
        new.into_iter()
            .map(|other| fortmod_scanner::paths::text(other).into()),
    );
    let modified = path.metadata().and_then(|file| file.modified());
    files::write_atomically(&path, info.to_string().as_bytes())?;
    // Ninja has already noted the old date.
    drop(modified.and_then(|date| fs::File::open(&path)?.set_modified(date)));
    Ok(())
}

/// Removes the module files of sources that have left the build.
fn remove_orphans(tree: &Tree) -> Result<()> {
    let compiles = tree.compiles()?;
    let mut gone = BTreeSet::new();
    let mut wanted = BTreeSet::new();
    for (path, mut claim) in Claim::all(tree) {
        let (kept, left): (Vec<_>, Vec<_>) =
            (claim.objects.iter().cloned()).partition(|object| compiles.contains_key(object));
        if !kept.is_empty() {
            wanted.insert(claim.file.clone());
        }
        if !left.is_empty() {
            claim.objects = kept;
            claim.save(&path)?;
            gone.extend(left);
        }
    }
    for object in gone {
        for (file, digest) in published(&object) {
            let is_ours = fs::read(&file).is_ok_and(|bytes| Digest::of(&bytes) == digest);
            if is_ours && !wanted.contains(&file) {
                files::remove(&file)?;
            }
        }
        // Should the source come back, it has to be scanned and compiled.
        files::remove(&beside(&object, ".ddi"))?;
        files::remove(&object)?;
    }
    Ok(())
}
