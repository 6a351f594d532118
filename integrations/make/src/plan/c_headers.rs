//! The headers of the C and C++ files in a Fortran build.
//!
//! Every `#include` line counts, whatever condition it stands under. The system's folders are left out.

use crate::text::pattern;
use crate::{
    recipe::is_compiler_output,
    survey::{Recipe, Survey, TargetId},
};
use fortmod_scanner::{paths, toolchain::family::is_c_source, words};
use regex::bytes::Regex;
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)"#));

/// Empty unless the target is an object of such a file.
pub fn of(make: &Survey, id: TargetId, recipe: &Recipe) -> BTreeSet<PathBuf> {
    let (target, mut headers) = (&make.targets[id], BTreeSet::new());
    if recipe.tools.is_empty() || !is_compiler_output(&target.name) {
        return headers;
    }
    let inputs = target.prerequisites.iter().copied();
    let sources = inputs.filter(|input| is_c_source(&make.targets[*input].name));
    let mut pending = Vec::from_iter(sources.map(|source| make.path(source)));
    let flags = recipe.preprocessor_flags.iter();
    let search = Vec::from_iter(
        flags.filter_map(|flag| words::strip_prefix(flag.as_ref(), "-I").map(Path::new)),
    );
    while let Some(file) = pending.pop() {
        for found in INCLUDE.captures_iter(&std::fs::read(&file).unwrap_or_default()) {
            let folders = file.parent().into_iter().chain(search.iter().copied());
            let mut places = folders.map(|it| paths::absolute(it, OsStr::from_bytes(&found[1])));
            let header = places.find(|path| path.is_file());
            pending.extend(header.filter(|path| headers.insert(path.clone())));
        }
    }
    headers
}
