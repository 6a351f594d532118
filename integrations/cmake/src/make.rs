//! The Unix Makefiles generator. A target that comes before all others imports the makefiles. Each
//! target is a stage, and Make plans it once every target that it needs is built.

pub(crate) mod read;
pub(crate) mod rules;

use crate::{
    Tree,
    configuration::{Configuration, PROTOCOL},
    description::Description,
    tree::FIRST_PASS,
};
use fortmod_scanner::{Digest, Result, files, paths, quote};
use read::{HEADING, Makefile};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A `build.make` as CMake wrote it.
#[derive(Serialize, Deserialize)]
struct Original {
    digest: Digest,
    modified: i64,
}

pub fn import(tree: &Tree, configuration: &Configuration, program: &Path) -> Result<Description> {
    let (description, makefiles) = read::all(tree, configuration, true)?;
    for (target, makefile) in description.targets.iter().zip(&makefiles) {
        let added = [
            planning(tree, target.stage, program),
            first_passes(makefile),
        ]
        .concat();
        replace_keeping_date(&target.folder, &makefile.text, &added)?;
        // This takes Fortran away from CMake's own scanner.
        let info = target.folder.join(read::INFO);
        let without = b"list(REMOVE_ITEM CMAKE_DEPENDS_LANGUAGES Fortran)\n";
        files::write_if_changed(&info, &[&read::original(&info)?, HEADING, without].concat())?;
    }
    Ok(description)
}

/// Planning remakes a makefile that `build.make` includes. So it runs before any object is made, also
/// for `make TARGET/fast`.
fn planning(tree: &Tree, stage: usize, program: &Path) -> Vec<u8> {
    // This name has no character that Make treats specially, whatever the target's folder has.
    let rules = paths::text(tree.relative(&tree.plan_folder("").stage(stage).makefile()));
    let start = format!(
        "ifeq ($(filter %/depend %/clean,$(MAKECMDGOALS)),)\ninclude {rules}\nifndef MAKE_RESTARTS\n\
         {rules}: cmake_force\n\t@"
    );
    let end = format!(
        " cmake-step plan {stage} --loaded=$({})\nendif\nendif\n",
        rules::DIGEST
    );
    [
        start.into(),
        quote::command(&quote::shell(program)),
        end.into(),
    ]
    .concat()
}

/// Gives each first pass its recipe, and all that CMake makes the object itself depend on.
fn first_passes(makefile: &Makefile) -> Vec<u8> {
    let mut text = Vec::new();
    for (name, command) in &makefile.first_passes {
        text.extend([name, FIRST_PASS.as_bytes(), b":\n\t", command, b"\n"].concat());
    }
    for line in makefile.text.split_inclusive(|byte| *byte == b'\n') {
        if let Some(end) = memchr::memmem::find(line, b": ")
            && makefile.first_passes.contains_key(&line[..end])
        {
            text.extend([&line[..end], FIRST_PASS.as_bytes(), &line[end..]].concat());
        }
    }
    text
}

/// The link depends on `build.make`, which CMake writes anew once it differs from CMake's text.
fn replace_keeping_date(folder: &Path, original: &[u8], added: &[u8]) -> Result<()> {
    let (path, memory, digest) = (
        folder.join("build.make"),
        folder.join("fortmod.original"),
        Digest::of(original),
    );
    let modified = match files::load_state::<Original>(&memory, PROTOCOL) {
        Some(last) if last.digest == digest => last.modified,
        _ => files::modified(&path).unwrap_or_default(),
    };
    files::save_state(&memory, PROTOCOL, &Original { digest, modified })?;
    files::write_if_changed(&path, &[original, HEADING, added].concat())?;
    files::set_modified(&path, modified)
}
