//! A mark is a file that says whether a target still provides a module. When a module goes, so does
//! the edge to its users, and nothing but its mark would make Ninja compile them again.

use super::write_p1689;
use crate::{
    record::ScanRecord,
    scan::ScannedSource,
    tree::{Tree, support_folder},
    writers::ModuleWriters,
};
use fortmod_scanner::{Result, files};
use std::{
    fs,
    path::{Path, PathBuf},
};

const PROVIDED: &[u8] = b"provided\n";
const GONE: &[u8] = b"gone\n";

fn name(module: &str) -> String {
    format!("{module}.provided")
}

/// The mark's name for the collator, and its path.
pub fn file(support: &Path, module: &str) -> (String, PathBuf) {
    (name(module), support.join(name(module)))
}

/// Takes over the marks of the modules that the source provides, keeps those of the modules that it
/// has just lost, and watches those of the modules that it uses.
pub fn take(
    tree: &Tree,
    writers: &ModuleWriters,
    scanned: &mut ScannedSource,
    object: &Path,
) -> Result<()> {
    let support = support_folder(object)?;
    let says = |module: &str, text| fs::read(file(support, module).1).is_ok_and(|own| own == text);
    let mut marks = scanned.host_modules();
    for module in &marks {
        let holder = writers.of(support, &name(module)).pop();
        if holder.as_deref() == Some(object) {
            continue;
        }
        writers.set(support, &name(module), vec![object.into()])?;
        if let Some(holder) = holder
            && let Some(mut record) = ScanRecord::load(&holder)
            && record.marks.remove(module)
        {
            record.save(&holder)?;
            write_p1689(tree, &holder, &record)?;
        }
    }
    let before = ScanRecord::load(object)
        .unwrap_or_default()
        .marks
        .into_iter();
    marks.extend(before.filter(|module| says(module, PROVIDED)));
    let used = scanned.used_modules().into_iter();
    let watched = used.filter(|module| !marks.contains(module) && !says(module, GONE));
    scanned
        .record
        .requires
        .extend(watched.map(|module| name(&module)));
    scanned.record.marks = marks;
    Ok(())
}

/// For an edge that keeps no mark itself.
pub fn watch_all(scanned: &mut ScannedSource) {
    let used = scanned.used_modules();
    scanned
        .record
        .requires
        .extend(used.iter().map(|module| name(module)));
}

pub fn write(support: &Path, record: &ScanRecord) -> Result<()> {
    for module in &record.marks {
        let text = if record.provides.contains(module) {
            PROVIDED
        } else {
            GONE
        };
        files::write_if_changed(&file(support, module).1, text)?;
    }
    Ok(())
}
