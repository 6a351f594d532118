//! Makes Ninja notice a library that an earlier build left unfinished.
//!
//! Ninja learns which edge writes a module file when it loads that target's dyndep file. If the
//! file is up to date, Ninja may come to a user in another target first, take the module file for
//! a source, and leave that user stale. From CMake 3.27 on this happens after an interrupted build,
//! or one of a single library. While a collator is due, Ninja loads dyndep files in the right order.
//!
//! So a scan is kept due for as long as its compile is. The compile writes the scan's depfile, and
//! lists in it a file that exists only while a module that it has read stays as it was.

use crate::{own_modules::OwnModules, record::ScanRecord, tree::Tree};
use fortmod_scanner::{
    Diagnostic, Digest, Result, depfile,
    files::{self, Stamp},
    paths,
};
use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

/// Older than any output, and not zero, which Ninja takes for a missing file.
const LONG_AGO: Duration = Duration::from_secs(1_000_000);

/// Each version of a module file has an empty file in that module file's folder of versions.
fn current_version(tree: &Tree, module_file: &Path) -> Option<PathBuf> {
    let folder = tree
        .state("versions")
        .join(format!("{:.16}", Digest::of_value(module_file)));
    Some(folder.join(Stamp::of(module_file)?.modified.to_string()))
}

/// After a successful compile.
pub fn note_compiled(
    tree: &Tree,
    stub: &Path,
    record: &ScanRecord,
    own_modules: &OwnModules,
) -> Result<()> {
    for name in &record.provides {
        let Some(current) = current_version(tree, &record.module_folder.join(name)) else {
            continue;
        };
        let versions = fs::read_dir(current.with_file_name(""))
            .into_iter()
            .flatten()
            .flatten();
        for old in versions
            .map(|entry| entry.path())
            .filter(|path| *path != current)
        {
            files::remove(&old)?;
        }
    }
    let read = record
        .reads
        .iter()
        .filter_map(|name| own_modules.meant_file(name));
    let versions: Vec<_> = read
        .filter_map(|file| current_version(tree, &file))
        .collect();
    for version in versions.iter().filter(|version| !version.exists()) {
        files::create_folder(&version.with_file_name(""))?;
        let created = fs::File::create(version)
            .and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH + LONG_AGO));
        created.map_err(Diagnostic::io("write", version))?;
    }
    write_depfile(tree, stub, record.scan_inputs.iter().chain(&versions))
}

pub fn write_depfile<'a>(
    tree: &Tree,
    stub: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let rule = depfile::write(
        tree.relative(stub),
        inputs.into_iter().map(|path| tree.relative(path)),
    );
    files::write_atomically(&paths::with_ending(stub, ".d"), &rule)
}
