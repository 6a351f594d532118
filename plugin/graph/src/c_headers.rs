//! The headers of the C and C++ files in a Fortran build.
//!
//! Every `#include` line counts, whatever condition it stands under. The system's folders are left out.

use fortmod_scanner::{paths, words};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Those that `sources` reach, in a compile that runs in `folder` and has `flags`.
pub fn of(
    sources: impl IntoIterator<Item = PathBuf>,
    flags: &[impl AsRef<OsStr>],
    folder: &Path,
) -> BTreeSet<PathBuf> {
    let (mut flags, mut search) = (flags.iter().map(AsRef::as_ref), Vec::new());
    while let Some(flag) = flags.next() {
        let named = words::option_value(flag, "-I", &mut flags);
        search.extend(named.map(|path| paths::absolute(folder, path)));
    }
    let (mut pending, mut headers) = (Vec::from_iter(sources), BTreeSet::new());
    while let Some(file) = pending.pop() {
        let text = std::fs::read(&file).unwrap_or_default();
        for name in text.split(|byte| *byte == b'\n').filter_map(included_by) {
            let folders = file
                .parent()
                .into_iter()
                .chain(search.iter().map(PathBuf::as_path));
            let header = (folders.map(|it| paths::absolute(it, name))).find(|path| path.is_file());
            pending.extend(header.filter(|path| headers.insert(path.clone())));
        }
    }
    headers
}

fn included_by(line: &[u8]) -> Option<&OsStr> {
    let directive = line.trim_ascii_start().strip_prefix(b"#")?;
    let operand = directive.trim_ascii_start().strip_prefix(b"include")?;
    let [b'"' | b'<', rest @ ..] = operand.trim_ascii_start() else {
        return None;
    };
    rest.split(|byte| b"\">".contains(byte))
        .next()
        .map(OsStr::from_bytes)
}
