//! The scan of one target under the Unix Makefiles generator. Make runs it once every target that
//! this one needs is built.

pub(crate) mod hook;
mod target;

use crate::{
    VERSION, package, protocol,
    record::digest_file,
    tree::{Tree, table, unreadable},
};
use fortmod_scanner::{
    Diagnostic, Digest, Result,
    files::{self, Stamp},
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};
use target::{Object, TargetScan};

pub(crate) const CLEAN_SCRIPT: &str = "cmake_clean_Fortran.cmake";

/// While all this holds, a scan would give what the last one gave.
#[derive(Default, Serialize, Deserialize)]
struct LastScan {
    commands: Option<Digest>,
    #[serde(with = "paths::stored_list")]
    read: BTreeSet<PathBuf>,
    /// Of the stamps of `read`.
    stamps: Option<Digest>,
    #[serde(with = "paths::stored_list")]
    present: Vec<PathBuf>,
    #[serde(with = "paths::stored_list")]
    absent: Vec<PathBuf>,
}

impl LastScan {
    fn path(folder: &Path) -> PathBuf {
        folder.join("fortmod.last-scan")
    }

    fn stamps(&self) -> Vec<Option<Stamp>> {
        self.read.iter().map(|path| Stamp::of(path)).collect()
    }

    fn holds(&self, commands: Digest) -> bool {
        self.commands == Some(commands)
            && self.stamps == Some(Digest::of_value(&self.stamps()))
            && self.present.iter().all(|path| path.exists())
            && !self.absent.iter().any(|path| path.exists())
    }
}

pub(crate) fn forget_scan(folder: &Path) -> Result<()> {
    files::remove(&LastScan::path(folder))
}

/// Exists from before a compile until the digest files of its modules are written. Make would take
/// the object of a killed compile for a sign that they are.
pub(crate) fn unfinished_marker(object: &Path) -> PathBuf {
    paths::with_ending(object, ".fortmod-unfinished")
}

pub(crate) fn first_pass_stamp(object: &Path) -> PathBuf {
    paths::with_ending(object, hook::FIRST_PASS)
}

/// Reads `STEM.commands`, which Make has just written, and writes the rules into `STEM.make`.
pub fn scan(tree: &Tree, stem: &Path, binary: &Path) -> Result<()> {
    protocol::check(tree)?;
    let (commands_path, rules_path) = (
        paths::with_ending(stem, ".commands"),
        tree.top.join(stem).with_extension("make"),
    );
    let text = files::read(&commands_path)?;
    let lines: Vec<_> = table(&text)
        .map(|fields| Vec::from_iter(fields[1..].iter().map(|field| field.as_bytes())))
        .collect();
    let Some([b"folder", folder, prefix, passes]) = lines.first().map(Vec::as_slice) else {
        return Err(unreadable(&commands_path));
    };
    let folder = tree.top.join(std::ffi::OsStr::from_bytes(folder));
    let last: Option<LastScan> = files::load_state(&LastScan::path(&folder), VERSION);
    if last.is_some_and(|last| last.holds(Digest::of(&text))) && rules_path.exists() {
        tracing::debug!("nothing has changed for {}", folder.display());
        return Ok(());
    }
    forget_scan(&folder)?;
    let mut target = TargetScan {
        tree,
        folder: &folder,
        last: LastScan::default(),
        is_complete: true,
        binary,
        has_two_passes: *passes == b"2",
    };
    let objects = target.scan_sources(&lines[1..])?;
    write_rules(&rules_path, &target.rules(&objects, prefix)?)?;
    write_for_other_tools(&folder, &objects)?;

    target.last.read.insert(binary.into());
    let stamps = target.last.stamps();
    // A file that is as new as this scan may change again without getting another stamp.
    let started = Stamp::of(&commands_path).map_or(0, |stamp| stamp.changed);
    if target.is_complete && stamps.iter().flatten().all(|stamp| stamp.changed < started) {
        let last = LastScan {
            commands: Some(Digest::of(&text)),
            stamps: Some(Digest::of_value(&stamps)),
            ..target.last
        };
        files::save_state(&LastScan::path(&folder), VERSION, &last)?;
    }
    Ok(())
}

/// Make reads the rules again only if their date has changed, and some file systems count seconds.
fn write_rules(path: &Path, rules: &[u8]) -> Result<()> {
    let date = || path.metadata().and_then(|file| file.modified()).ok();
    let before = date();
    if files::write_if_changed(path, rules)?
        && let Some(same) = date().filter(|now| Some(*now) == before)
    {
        let earlier =
            fs::File::open(path).and_then(|file| file.set_modified(same - Duration::from_secs(2)));
        earlier.map_err(Diagnostic::io("set the date of", path))?;
    }
    Ok(())
}

/// The script for `clean`, and the list in which stock CMake's scanner looks for the modules of a
/// linked target.
fn write_for_other_tools(folder: &Path, objects: &[Object]) -> Result<()> {
    let (mut script, mut list) = (
        Vec::new(),
        "# The fortran modules provided by this target.\nprovides\n".to_owned(),
    );
    for Object { path, scanned, .. } in objects {
        let mut outputs = BTreeSet::from_iter(
            scanned
                .possible_outputs()
                .chain(scanned.record.published(path).into_keys()),
        );
        outputs.extend(
            scanned
                .record
                .has_first_pass
                .then(|| first_pass_stamp(path)),
        );
        for name in &scanned.record.provides {
            outputs.insert(digest_file(path, name, Some(folder))?);
            list += &format!(" {name}\n");
        }
        for file in outputs {
            script.extend([b"file(REMOVE ", &package::quote(&file)[..], b")\n"].concat());
        }
    }
    files::write_if_changed(&folder.join("fortran.internal"), list.as_bytes())?;
    files::write_if_changed(&folder.join(CLEAN_SCRIPT), &script).map(drop)
}
