//! The Unix Makefiles generator. It runs Make twice for each target, once every target that this
//! one needs is built: for `depend`, which is made to run the scan, and then for `build`.

use crate::{
    VERSION, beside,
    claims::Claims,
    launch::{Notes, published, stand_in},
    package,
    tree::{Target, Tree},
    unit::{Scans, Unit},
};
use fortmod_make::fragment::{escape, fragment, module_rules};
use fortmod_scanner::Digest;
use fortmod_scanner::{
    Diagnostic, Result,
    files::{self, Stamp},
    words::shell_words,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

const HEADING: &str = "# Added by fortmod.";

/// A `build.make` as CMake wrote it.
#[derive(Serialize, Deserialize)]
struct Original {
    digest: Digest,
    modified: SystemTime,
}

/// Adds the scan to the target's `build.make`, unless it is there.
pub(super) fn hook(tree: &Tree, target: &Target, binary: &Path) -> Result<()> {
    let path = target.folder.join("build.make");
    let bytes = files::read(&path)?;
    let text = String::from_utf8_lossy(&bytes);
    if text.contains(HEADING) {
        return Ok(());
    }
    let depend = format!("CMakeFiles/{}.dir/depend", target.name);
    let mut phony = text.lines().filter_map(|l| l.strip_prefix(".PHONY : "));
    let depend = phony.find(|name| name.ends_with(&depend)).ok_or_else(|| {
        Diagnostic::unable(format!("{} has no rule `{depend}`", path.display()))
            .help("this version of CMake needs a newer fortmod, or a Ninja generator")
    })?;
    let folder = depend.trim_end_matches("depend");
    // These are the generated sources and includes.
    let generated = text
        .lines()
        .filter_map(|line| line.strip_prefix(depend)?.strip_prefix(':'));
    let generated: String = generated.collect();
    let words = [
        &fortmod_scanner::paths::text(binary),
        "cmake",
        "scan-target",
        &target.name,
    ];
    let command = shell_words(&words).replace('$', "$$");
    let added = format!(
        "\n{HEADING}\n.PHONY: {folder}fortmod-scan\n{depend}: {folder}fortmod-scan\n\
         {folder}fortmod-scan:{generated}\n\t{command}\n-include {folder}fortmod.make\n"
    );
    // The link depends on this file, which CMake writes anew once it differs from CMake's text.
    let (digest, memory) = (Digest::of(&bytes), target.folder.join("fortmod.original"));
    let modified = match files::load_state::<Original>(&memory, VERSION) {
        Some(last) if last.digest == digest => Ok(last.modified),
        _ => path.metadata().and_then(|file| file.modified()),
    };
    let modified = modified.map_err(Diagnostic::io("read", &path))?;
    files::save_state(&memory, VERSION, &Original { digest, modified })?;
    files::write_atomically(&path, &[&bytes, added.as_bytes()].concat())?;
    let dated = fs::File::open(&path).and_then(|file| file.set_modified(modified));
    dated.map_err(Diagnostic::io("write", &tree.top.join(&path)))
}

/// Writes the target's rules for its module files, and its script for `clean`.
pub fn scan(tree: &Tree, name: &str) -> Result<()> {
    let folder = &tree.target(name)?.folder;
    let scans = Scans::new(false);
    let compiles = tree.compiles_in(folder)?.into_iter();
    let units: Vec<_> = compiles.map(|c| scans.unit(c)).collect::<Result<_>>()?;
    let claims = Claims::new(tree, folder);
    let word = |path: &Path| escape(&tree.name_of(path));
    let mut rules = String::new();
    let mut to_clean = BTreeSet::new();
    // By name: the module file, and the file that its users wait for.
    let mut provided = BTreeMap::new();
    let lock = claims.lock();
    for unit in &units {
        let object = &unit.compile.object;
        for (name, at) in unit.provides() {
            let file = unit.module_folder.join(&name);
            rules += &module_rules(&word(&file)?, &word(object)?);
            let mut awaited = file.clone();
            if claims.add(&scans, unit, &name, at)?.len() > 1 {
                awaited = stand_in(object, &name)?;
                rules += &module_rules(&word(&awaited)?, &word(object)?);
            }
            to_clean.insert(file.clone());
            provided.insert(name, (file, awaited));
        }
        to_clean.extend(published(object).into_keys());
    }
    drop(lock);
    // Make goes by the summaries. This depfile only tells `fortmod watch` what they cover.
    let mut for_watch = String::new();
    for unit in &units {
        let object = &unit.compile.object;
        let mut notes = Notes::new(unit)?;
        notes.stand_ins = notes.provides.clone();
        notes.save(object)?;
        let own: Vec<_> = notes
            .requires
            .iter()
            .filter_map(|n| provided.get(n))
            .collect();
        let summary = beside(object, ".fortmod-inputs");
        let own_files = own.iter().map(|(file, _)| file.as_path());
        let mut others = unit.includes();
        let modules = unit.modules_on_disk(&|file, _| provided.contains_key(file))?;
        others.extend(modules.into_iter().map(|(found, _)| found.path));
        let text = summarise(unit, own_files, &others);
        files::write_if_changed(&summary, text.as_bytes())?;
        rules += &format!("{}: {}", word(object)?, word(&summary)?);
        for (_, awaited) in own {
            rules += &format!(" {}", word(awaited)?);
        }
        rules += &format!("\n{}:\n", word(&summary)?);
        // A name that Make cannot hold must not fail the build.
        for other in others.iter().filter_map(|path| word(path).ok()) {
            for_watch += &format!("{}: {other}\n", word(object)?);
        }
    }
    files::write_if_changed(&folder.join("fortmod-inputs.d"), for_watch.as_bytes())?;
    files::write_if_changed(&folder.join("fortmod.make"), fragment(&rules).as_bytes())?;
    let quoted = |path| {
        format!(
            "file(REMOVE \"{}\")\n",
            package::escape(&fortmod_scanner::paths::text(path))
        )
    };
    let script: String = to_clean.iter().map(quoted).collect();
    files::write_if_changed(&folder.join("cmake_clean_Fortran.cmake"), script.as_bytes()).map(drop)
}

/// A text that changes with all that decides an object and that Make does not watch: the options,
/// which modules come from its own target, and every other file that it reads.
fn summarise<'a>(
    unit: &Unit,
    own_modules: impl Iterator<Item = &'a Path>,
    others: &BTreeSet<PathBuf>,
) -> String {
    let mut text = shell_words(&unit.compile.options.to_words()) + "\n";
    own_modules.for_each(|path| text += &format!("{}\n", path.display()));
    for path in others {
        let stamp = Stamp::of(path).map(|stamp| (stamp.modified, stamp.size));
        text += &format!("{} {stamp:?}\n", path.display());
    }
    text
}
