//! The scan that takes the place of CMake's preprocessing under Ninja. It writes the P1689 file
//! from which CMake's collator declares every module file, within and across targets.

use crate::{
    beside,
    claims::Claims,
    launch::{Notes, stand_in},
    tree::{Compile, NinjaInfo, Tree, support_folder, visible_folders},
    unit::{Scans, Unit},
};
use fortmod_scanner::{Diagnostic, Options, Result, files, modules::lookup::Found, paths};
use serde_json::json;
use std::{
    fs,
    path::{Path, PathBuf},
};

const PROVIDED: &[u8] = b"provided\n";
const GONE: &[u8] = b"gone\n";

/// `stub` is where CMake expects the preprocessed source. Only its date matters.
pub fn scan(
    tree: &Tree,
    options: Options,
    source: &Path,
    stub: &Path,
    command: Vec<String>,
) -> Result<()> {
    let stub = paths::absolute(&tree.top, stub);
    let object = object_for(&stub).ok_or_else(|| {
        Diagnostic::unable(format!("{} is not named as expected", stub.display()))
            .help("this version of CMake needs a newer fortmod")
    })?;
    let scans = Scans::new(true);
    let unit = scans.unit(&Compile {
        folder: tree.top.clone(),
        command,
        source: paths::absolute(&tree.top, source),
        object: object.clone(),
        options,
    })?;
    let support = support_folder(&object)?;
    let claims = Claims::new(tree, support);
    let mut notes = Notes::new(&unit)?;
    let depfile = depfile(tree, &stub, &unit, &claims, support)?;

    let _lock = claims.lock();
    for (name, at) in unit.provides() {
        if claims.add(&scans, &unit, &name, at)?[0] != object {
            notes.stand_ins.insert(name);
        }
    }
    take_marks(tree, &claims, &unit, &mut notes)?;
    notes.save(&object)?;
    write_p1689(tree, &object, &notes)?;
    files::write_atomically(&beside(&stub, ".d"), &depfile)?;
    let text = format!("! fortmod compiles {} instead.\n", source.display());
    files::write_atomically(&stub, text.as_bytes())
}

/// `k.F90-pp.f90` belongs to `k.F90.o`.
pub(super) fn object_for(stub: &Path) -> Option<PathBuf> {
    let (stem, _) = stub.file_name()?.to_str()?.rsplit_once("-pp.")?;
    Some(stub.with_file_name(format!("{stem}.o")))
}

/// A file that says whether a target still provides a module. When a module goes, so does the
/// edge to its users, and nothing but this file would make Ninja compile them again.
fn mark(support: &Path, module: &str) -> (String, PathBuf) {
    let name = format!("{module}.provided");
    (name.clone(), support.join(name))
}

fn take_marks(tree: &Tree, claims: &Claims, unit: &Unit, notes: &mut Notes) -> Result<()> {
    let object = &unit.compile.object;
    let support = support_folder(object)?;
    let says = |module: &str, text| fs::read(mark(support, module).1).is_ok_and(|t| t == text);
    notes.marks = unit.host_modules();
    for module in &notes.marks {
        let name = mark(support, module).0;
        let holder = claims.of(support, &name).pop();
        if holder.as_ref() == Some(object) {
            continue;
        }
        claims.set(support, &name, vec![object.clone()])?;
        if let Some((holder, mut old)) = holder.and_then(|h| Some((h.clone(), Notes::load(&h)?)))
            && old.marks.remove(module)
        {
            old.save(&holder)?;
            write_p1689(tree, &holder, &old)?;
        }
    }
    let before = Notes::load(object).unwrap_or_default().marks.into_iter();
    notes.marks.extend(before.filter(|m| says(m, PROVIDED)));
    let used = unit.used_modules().into_iter();
    let watched = used.filter(|module| !notes.marks.contains(module) && !says(module, GONE));
    let watched: Vec<_> = watched.map(|module| mark(support, &module).0).collect();
    notes.requires.extend(watched);
    Ok(())
}

pub(super) fn write_marks(object: &Path, notes: &Notes) -> Result<()> {
    for module in &notes.marks {
        let is_provided = notes.provides.contains(module);
        let path = mark(support_folder(object)?, module).1;
        files::write_if_changed(&path, if is_provided { PROVIDED } else { GONE })?;
    }
    Ok(())
}

fn write_p1689(tree: &Tree, object: &Path, notes: &Notes) -> Result<()> {
    let support = support_folder(object)?;
    let module = |name: &String| {
        Ok(match notes.stand_ins.contains(name) {
            true => (name.clone(), stand_in(object, name)?),
            false => (name.clone(), notes.module_folder.join(name)),
        })
    };
    let modules = notes
        .provides
        .iter()
        .map(module)
        .collect::<Result<Vec<_>>>()?;
    let marks = notes.marks.iter().map(|module| mark(support, module));
    let provides: Vec<_> = (modules.into_iter().chain(marks))
        .map(|(name, path)| json!({"logical-name": name, "compiled-module-path": tree.name_of(&path)}))
        .collect();
    let requires = notes.requires.iter();
    let requires: Vec<_> = requires.map(|name| json!({"logical-name": name})).collect();
    let rule =
        json!({"primary-output": tree.name_of(object), "provides": provides, "requires": requires});
    let text = json!({"version": 0, "revision": 0, "rules": [rule]}).to_string();
    files::write_atomically(&beside(object, ".ddi"), text.as_bytes())
}

/// The includes, and the modules that this build does not make.
fn depfile(
    tree: &Tree,
    stub: &Path,
    unit: &Unit,
    claims: &Claims,
    support: &Path,
) -> Result<Vec<u8>> {
    let infos = visible_folders(support).into_iter();
    let own_folders: Vec<_> = infos
        .filter_map(|folder| Some(paths::real(&NinjaInfo::load(&folder)?.module_dir)))
        .chain([unit.module_folder.clone()])
        .collect();
    let is_declared = |file: &str, found: &Found| {
        own_folders.contains(&paths::real(&found.folder))
            || !claims.of(&found.folder, file).is_empty()
    };
    let mut inputs = unit.includes();
    for (found, is_fallback) in unit.modules_on_disk(&is_declared)? {
        // A variant may be installed beside the host's file. Folders in use change too often.
        let is_in_use = found.folder == tree.top || unit.compile.source.starts_with(&found.folder);
        inputs.extend((is_fallback && !is_in_use).then_some(found.folder));
        inputs.insert(found.path);
    }
    let names: Vec<_> = inputs.iter().map(|path| tree.name_of(path)).collect();
    Ok(fortmod_scanner::depfile::write(
        tree.name_of(stub).as_ref(),
        names.iter().map(Path::new),
    ))
}
