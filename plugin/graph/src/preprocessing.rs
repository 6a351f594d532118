//! Scans a source for a build that preprocesses every source.
//!
//! The compile gets the flag for that only where it makes a difference. With it ifx puts a random
//! name into the object.

use fortmod_scanner::{Result, files, modules::graph::Context, source::SourceScan, words};
use serde::{Deserialize, Serialize};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Preprocessing {
    /// The source's name and its flags decide.
    #[default]
    AsGiven,
    Added,
    /// The source has no directive, so it may also compile without.
    AddedUnlessItFails,
}

pub type Scanned = Result<(Vec<Arc<SourceScan>>, Preprocessing)>;

/// `preprocessing` gives the same context with the flag.
pub fn scan(
    context: &Context,
    source: &Path,
    preprocessing: impl FnOnce() -> Result<Arc<Context>>,
) -> Scanned {
    let scans = context.scanner.scan(source);
    let is_decided = words::starts_with(source.extension().unwrap_or_default(), "F")
        || context
            .args
            .has(context.toolchain.family.conventions().preprocess_flag)
        || context.args.has("-nocpp");
    let plain = scans.as_ref().ok().filter(|scans| !scans[0].has_directives);
    if !is_decided && plain.is_none_or(|scans| would_change(context, source, &scans[0])) {
        match (preprocessing()?.scanner.scan(source), plain) {
            (scans, None) => return Ok((scans?, Preprocessing::Added)),
            (Ok(scans), Some(_)) => return Ok((scans, Preprocessing::AddedUnlessItFails)),
            (Err(_), Some(_)) => {}
        }
    }
    Ok((scans?, Preprocessing::AsGiven))
}

/// For a source without directives: whether the preprocessor would change one of its statements.
fn would_change(context: &Context, source: &Path, scan: &SourceScan) -> bool {
    let mut texts = [source]
        .into_iter()
        .chain(scan.includes.iter().map(PathBuf::as_path));
    texts.any(|path| context.scanner.uses_macros(path).unwrap_or(false))
        || files::read(source).is_ok_and(|text| has_c_syntax(&text))
}

/// Whether a line of code opens a C comment, or ends in a backslash.
fn has_c_syntax(text: &[u8]) -> bool {
    let in_code = |line: &[u8]| {
        let is_code = |before: &[u8]| !before.iter().any(|byte| b"!'\"".contains(byte));
        let opens_comment =
            memchr::memmem::find(line, b"/*").is_some_and(|at| is_code(&line[..at]));
        let is_continued = line
            .trim_ascii_end()
            .strip_suffix(b"\\")
            .is_some_and(is_code);
        let is_fixed_comment = matches!(
            line,
            [b'*', ..] | [b'c' | b'C', b' ' | b'\t' | b'*' | b'-', ..]
        );
        (opens_comment || is_continued) && !is_fixed_comment
    };
    memchr::memchr2(b'/', b'\\', text).is_some() && text.split(|byte| *byte == b'\n').any(in_code)
}
