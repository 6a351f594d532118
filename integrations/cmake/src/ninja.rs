//! The scan that takes the place of CMake's preprocessing under Ninja. It writes the P1689 file
//! from which CMake's collator declares every module file, within and across targets.

mod collators;
mod marks;
mod modules_first;
pub(crate) mod prepare;

use crate::{
    VERSION,
    command::HookedCommand,
    own_modules::OwnModules,
    record::{Pass, ScanRecord, digest_file},
    scan::{ScannedSource, SourceScanner, with_source_folder},
    settings::{DirectorySettings, TargetSetup},
    tree::{NinjaInfo, Tree, configuration, support_folder, target_name, visible_folders},
    writers::ModuleWriters,
};
use fortmod_scanner::{Diagnostic, Digest, Result, depfile, files, paths};
use modules_first::Placeholder;
use serde_json::json;
use std::{
    cell::LazyCell,
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

/// `stub` is where CMake expects the preprocessed source. Only its date matters.
/// `flags` are the compiler and its flags.
pub fn scan(
    tree: &Tree,
    settings_path: &Path,
    source: &Path,
    stub: &Path,
    flags: &[OsString],
) -> Result<()> {
    let (source, stub) = (tree.top.join(source), paths::absolute(&tree.top, stub));
    let settings = DirectorySettings::load(settings_path)?;
    let object = object_for(&stub, &settings).ok_or_else(|| {
        Diagnostic::unable(format!("{} is not named as expected", stub.display()))
            .help("this version of CMake needs a newer fortmod")
    })?;
    let edge = ScanEdge {
        tree,
        support: support_folder(&object)?,
        object: &object,
        scanner: SourceScanner::new(true),
    };
    let inputs = if target_name(&object).ends_with(modules_first::TARGET_ENDING) {
        edge.scan_placeholder(&source)?
    } else {
        let mut words = with_source_folder(flags, &source, &tree.top)?;
        words.push(source.clone().into());
        let mut command = HookedCommand {
            settings: tree.top.join(settings_path),
            compiler: words[0].clone().into(),
            folder: tree.top.clone(),
            words,
        };
        command.replace_input(&settings, source.as_ref(), &[source.clone().into()]);
        edge.scan_source(&command, &source)?
    };
    let rule = depfile::write(
        tree.relative(&stub),
        inputs.iter().map(|path| tree.relative(path)),
    );
    files::write_atomically(&paths::with_ending(&stub, ".d"), &rule)?;
    let text = format!("! fortmod compiles {} instead.\n", source.display());
    std::fs::write(&stub, text).map_err(Diagnostic::io("write", &stub))
}

/// `k.F90-pp.f90` belongs to `k.F90.o`.
pub(crate) fn object_for(stub: &Path, settings: &DirectorySettings) -> Option<PathBuf> {
    let stem = stub.file_stem()?.as_encoded_bytes().strip_suffix(b"-pp")?;
    let stem: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(stem);
    Some(paths::with_ending(
        &stub.with_file_name(stem),
        settings.object_ending.as_deref().unwrap_or(".o"),
    ))
}

/// Ninja runs an edge again whose depfile is missing.
pub(crate) fn forget_scan(stub: &Path) -> Result<()> {
    files::remove(&paths::with_ending(stub, ".d"))
}

pub(crate) fn setup_path(tree: &Tree, target: &str) -> PathBuf {
    tree.state("setup").join(target)
}

/// Its functions return the files on which the scan depends.
struct ScanEdge<'a> {
    tree: &'a Tree,
    support: &'a Path,
    object: &'a Path,
    scanner: SourceScanner,
}

impl ScanEdge<'_> {
    fn scan_source(&self, command: &HookedCommand, source: &Path) -> Result<BTreeSet<PathBuf>> {
        let setup_path = setup_path(self.tree, &target_name(self.object));
        // There is none where CMake cannot declare it, or where version 0.1.0 configured.
        let setup: Option<TargetSetup> = files::load_state(&setup_path, VERSION);
        let has_two_passes = setup
            .as_ref()
            .is_some_and(|setup| setup.modules_first.contains(&configuration(self.support)));
        let pass = if has_two_passes {
            Pass::Object
        } else {
            Pass::Whole
        };
        let scanned = self.scanner.scan(command, source)?;
        let compiler = match setup {
            Some(_) => vec![setup_path],
            None => scanned.context.toolchain.programs.clone(),
        };
        let mut inputs = self.declare(scanned, pass)?;
        inputs.extend(compiler);
        Ok(inputs)
    }

    fn scan_placeholder(&self, path: &Path) -> Result<BTreeSet<PathBuf>> {
        let Some(placeholder) = Placeholder::load(path) else {
            let record = ScanRecord {
                pass: Pass::Idle,
                ..ScanRecord::default()
            };
            record.save(self.object)?;
            return write_p1689(self.tree, self.object, &record).map(|()| BTreeSet::new());
        };
        let Placeholder {
            command,
            source,
            stub,
            more_inputs,
        } = placeholder;
        let object = command.object()?;
        let setup = setup_path(self.tree, &target_name(&object));
        let mut inputs = self.declare(
            self.scanner.scan(&command, &source)?,
            Pass::Modules { object, stub },
        )?;
        inputs.extend(more_inputs.into_iter().chain([source, setup]));
        Ok(inputs)
    }

    fn declare(&self, mut scanned: ScannedSource, pass: Pass) -> Result<BTreeSet<PathBuf>> {
        scanned.record.is_dated = pass != Pass::Whole && scanned.is_dated();
        scanned.record.pass = pass;
        let inputs = self.inputs(&scanned)?;
        let writers = ModuleWriters::new(self.tree, self.support);
        let _lock = writers.lock();
        if scanned.record.pass == Pass::Object {
            let before = ScanRecord::load(self.object)
                .filter(|before| before.pass == Pass::Whole)
                .unwrap_or_default();
            for name in &before.provides {
                writers.remove(&before.module_folder, name, self.object)?;
            }
            marks::watch_all(&mut scanned);
        } else {
            scanned.record.stand_ins = writers
                .enter(&self.scanner, &scanned, self.object)?
                .into_iter()
                .collect();
            marks::take(self.tree, &writers, &mut scanned, self.object)?;
        }
        scanned.record.save(self.object)?;
        write_p1689(self.tree, self.object, &scanned.record)?;
        Ok(inputs)
    }

    /// The includes, and the modules that the collator does not declare.
    fn inputs(&self, scanned: &ScannedSource) -> Result<BTreeSet<PathBuf>> {
        let own = OwnModules::new(self.tree, self.support);
        let writers = ModuleWriters::new(self.tree, self.support);
        // The provider of a file in one of these may be yet to be scanned.
        let module_folders = LazyCell::new(|| {
            let infos = visible_folders(self.support)
                .into_iter()
                .filter_map(|folder| NinjaInfo::load(&folder));
            let folders = infos.map(|info| paths::real(&info.module_dir));
            BTreeSet::from_iter(folders.chain([scanned.record.module_folder.clone()]))
        });
        let mut inputs = scanned.includes();
        for module in scanned.modules_on_disk(&|name| own.is_provided(name))?.0 {
            let (folder, name) = (
                paths::real(&module.found.folder),
                module.found.path.file_name(),
            );
            if module_folders.contains(&folder)
                || !writers
                    .of(&folder, &paths::text(name.unwrap_or_default()))
                    .is_empty()
            {
                continue;
            }
            // A variant may be installed beside the host's file. Folders in use change too often.
            let is_in_use =
                folder == self.tree.top || scanned.record.source.starts_with(&module.found.folder);
            inputs.extend((module.is_fallback && !is_in_use).then_some(module.found.folder));
            inputs.insert(module.found.path);
        }
        Ok(inputs)
    }
}

/// Written by a placeholder's edge, and awaited by the edge of the object that it stands for.
fn first_pass_stamp(tree: &Tree, placeholder_object: &Path, object: &Path) -> (String, PathBuf) {
    let name = format!("first-pass-{}", Digest::of_value(tree.relative(object)));
    (name, paths::with_ending(placeholder_object, ".done"))
}

/// The files that an edge writes beside its object, by the names under which others require them.
fn declared_files(
    tree: &Tree,
    object: &Path,
    record: &ScanRecord,
) -> Result<Vec<(String, PathBuf)>> {
    let support = support_folder(object)?;
    let mut files = Vec::from_iter(
        record
            .marks
            .iter()
            .map(|module| marks::file(support, module)),
    );
    if record.pass == Pass::Object {
        // The collators of other targets watch this target's list, and not that of its first pass.
        if !record.provides.is_empty() {
            let name = Digest::of_value(&(&record.provides, &record.module_folder)).to_string();
            files.push((name, paths::with_ending(object, ".done")));
        }
        return Ok(files);
    }
    for name in &record.provides {
        let path = match record.stand_ins.contains(name) {
            true => digest_file(object, name, None)?,
            false => record.module_folder.join(name),
        };
        files.push((name.clone(), path));
    }
    if let Pass::Modules { object: linked, .. } = &record.pass {
        files.push(first_pass_stamp(tree, object, linked));
    }
    Ok(files)
}

/// After a compile: writes what `declared_files` promised beside the module files.
pub(crate) fn write_declared_files(
    object: &Path,
    support: &Path,
    record: &ScanRecord,
) -> Result<()> {
    marks::write(support, record)?;
    if record.pass == Pass::Whole {
        return Ok(());
    }
    let write = |path: &Path| std::fs::write(path, b"\n").map_err(Diagnostic::io("write", path));
    if record.pass != Pass::Object {
        write(object)?;
    }
    write(&paths::with_ending(object, ".done"))
}

fn write_p1689(tree: &Tree, object: &Path, record: &ScanRecord) -> Result<()> {
    let text = |path: &Path| paths::text(tree.relative(path));
    let provides = declared_files(tree, object, record)?.into_iter();
    let provides: Vec<_> = provides
        .map(|(name, path)| json!({"logical-name": name, "compiled-module-path": text(&path)}))
        .collect();
    let mut requires = record.requires.clone();
    if record.pass == Pass::Object {
        requires.extend(record.provides.iter().cloned());
        requires.insert(first_pass_stamp(tree, object, object).0);
    }
    let requires: Vec<_> = requires
        .iter()
        .map(|name| json!({"logical-name": name}))
        .collect();
    let rule = json!({"primary-output": text(object), "provides": provides, "requires": requires});
    let text = json!({"version": 0, "revision": 0, "rules": [rule]}).to_string();
    files::write_atomically(&paths::with_ending(object, ".ddi"), text.as_bytes())
}
