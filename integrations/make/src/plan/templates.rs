//! Guesses at a source that is still to be made, from the text that it is made of.
//!
//! A wrong guess costs time only: each compile is checked against its real source when it starts.

use fortmod_graph::module_use::ModuleUse;
use fortmod_scanner::{modules::graph::Context, paths};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// A larger prerequisite is data, and no source text.
const LARGEST_TEMPLATE: u64 = 16 << 20;

/// Reads `template` as if it were `source`, with the preprocessor on.
pub fn scan(
    context: &Context,
    template: &Path,
    source: &Path,
    forced_includes: &[PathBuf],
) -> Option<ModuleUse> {
    let (mut text, mut fypp_includes) = (Vec::new(), BTreeSet::new());
    for path in forced_includes {
        text.extend([b"#include \"", path.as_os_str().as_bytes(), b"\"\n"].concat());
    }
    add_text(
        template,
        &context.args.paths("-I"),
        &mut text,
        &mut fypp_includes,
    )?;
    let name = template.with_extension(source.extension()?.to_ascii_uppercase());
    let scans = context.scanner.scan_bytes(&name, &text).ok();
    let usage = scans
        .and_then(|scans| ModuleUse::new(context, template, &scans, &mut Default::default()).ok());
    let mut usage = usage.unwrap_or_else(|| ModuleUse {
        source: template.into(),
        ..ModuleUse::default()
    });
    usage.includes.extend(fypp_includes);
    Some(usage)
}

/// Leaves out fypp's directives, which would stop the C preprocessor, and keeps all their branches.
/// Adds the files that `#:include` reaches to `includes`.
fn add_text(
    template: &Path,
    search: &[PathBuf],
    text: &mut Vec<u8>,
    includes: &mut BTreeSet<PathBuf>,
) -> Option<()> {
    if template.metadata().ok()?.len() > LARGEST_TEMPLATE {
        return None;
    }
    for line in std::fs::read(template)
        .ok()?
        .split_inclusive(|byte| *byte == b'\n')
    {
        let ([b'#', b':' | b'!', directive @ ..] | [b'$' | b'@', b':', directive @ ..]) =
            line.trim_ascii()
        else {
            text.extend(line);
            continue;
        };
        text.push(b'\n');
        let operand = directive.trim_ascii_start().strip_prefix(b"include");
        if let Some([b'"' | b'\'', name @ .., _]) = operand.map(<[u8]>::trim_ascii) {
            let folders = template
                .parent()
                .into_iter()
                .chain(search.iter().map(PathBuf::as_path));
            let mut places = folders.map(|folder| paths::absolute(folder, OsStr::from_bytes(name)));
            if let Some(path) = places.find(|path| path.is_file())
                && includes.insert(path.clone())
            {
                // It mostly holds macros, whose bodies are no part of this source.
                add_text(&path, search, &mut Vec::new(), includes);
            }
        }
    }
    Some(())
}
