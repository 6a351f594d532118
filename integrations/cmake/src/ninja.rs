//! The scan that takes the place of CMake's preprocessing under Ninja. It writes the P1689 file
//! from which CMake's collator declares every module file, within and across targets.

mod collators;
mod marks;
mod modules_first;
pub(crate) mod prepare;
pub(crate) mod progress;

use crate::{
    VERSION,
    command::HookedCommand,
    own_modules::OwnModules,
    protocol,
    record::{Pass, ScanRecord, digest_file},
    scan::{ScannedSource, SourceScanner, with_source_folder},
    settings::{DirectorySettings, TargetSetup},
    tree::{NinjaInfo, Tree, configuration, support_folder, target_name, visible_folders},
    writers::ModuleWriters,
};
use fortmod_scanner::{Diagnostic, Digest, Result, files, paths};
use modules_first::{Placeholder, logical_name};
use serde_json::json;
use std::{
    cell::LazyCell,
    collections::BTreeSet,
    ffi::OsString,
    os::unix::ffi::OsStrExt,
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
    protocol::check(tree)?;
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
    forget_scan(&stub)?;
    if target_name(&object).ends_with(modules_first::TARGET_ENDING) {
        edge.scan_placeholder(&source, &stub)?;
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
        edge.scan_source(&command, &source)?;
    }
    let text = format!("! fortmod compiles {} instead.\n", source.display());
    std::fs::write(&stub, text).map_err(Diagnostic::io("write", &stub))
}

/// `k.F90-pp.f90` belongs to `k.F90.o`.
pub(crate) fn object_for(stub: &Path, settings: &DirectorySettings) -> Option<PathBuf> {
    let stem = stub.file_stem()?.as_encoded_bytes().strip_suffix(b"-pp")?;
    let stem: &std::ffi::OsStr = OsStrExt::from_bytes(stem);
    Some(paths::with_ending(
        &stub.with_file_name(stem),
        settings.object_ending.as_deref().unwrap_or(".o"),
    ))
}

/// As `object_for`, whatever the ending of objects is.
pub(crate) fn is_stub_of(file: &Path, object: &Path) -> bool {
    let stem = file
        .file_stem()
        .and_then(|stem| stem.as_bytes().strip_suffix(b"-pp"));
    stem == object.file_stem().map(OsStrExt::as_bytes)
}

/// Ninja runs an edge again whose depfile is missing.
pub(crate) fn forget_scan(stub: &Path) -> Result<()> {
    files::remove(&paths::with_ending(stub, ".d"))
}

pub(crate) fn setup_path(tree: &Tree, target: &str) -> PathBuf {
    tree.state("setup").join(target)
}

struct ScanEdge<'a> {
    tree: &'a Tree,
    support: &'a Path,
    object: &'a Path,
    scanner: SourceScanner,
}

impl ScanEdge<'_> {
    fn scan_source(&self, command: &HookedCommand, source: &Path) -> Result<()> {
        let mut scanned = self.scanner.scan(command, source)?;
        let setup_path = setup_path(self.tree, &target_name(self.object));
        let Some(setup) = files::load_state::<TargetSetup>(&setup_path, VERSION) else {
            // CMake cannot declare that file here.
            let programs = scanned.context.toolchain.programs.clone();
            return self.declare(scanned, Pass::Whole, programs);
        };
        let configuration = configuration(self.support);
        let has_two_passes = setup.modules_first.contains(&configuration);
        scanned.record.has_early_code = setup.early_code.contains(&configuration);
        self.declare(
            scanned,
            if has_two_passes {
                Pass::Object
            } else {
                Pass::Whole
            },
            vec![setup_path],
        )
    }

    fn scan_placeholder(&self, path: &Path, own_stub: &Path) -> Result<()> {
        let Some(Placeholder {
            command,
            source,
            stub,
            mut more_inputs,
            generates_code,
        }) = Placeholder::load(path)
        else {
            let is_asking = path.ends_with(modules_first::ASKING_SOURCE);
            let record = ScanRecord {
                pass: Pass::Idle,
                requires: BTreeSet::from_iter(is_asking.then(|| modules_first::ALL_CODE.into())),
                ..ScanRecord::default()
            };
            record.save(self.object)?;
            progress::write_depfile(self.tree, own_stub, [])?;
            return write_p1689(self.tree, self.object, &record);
        };
        let (object, scanned) = (command.object()?, self.scanner.scan(&command, &source)?);
        more_inputs.extend([source, setup_path(self.tree, &target_name(&object))]);
        let pass = match generates_code {
            true => Pass::Code { object, stub },
            false => Pass::Modules {
                object,
                stub: Some(stub),
            },
        };
        self.declare(scanned, pass, more_inputs)
    }

    fn declare(
        &self,
        mut scanned: ScannedSource,
        pass: Pass,
        more_inputs: Vec<PathBuf>,
    ) -> Result<()> {
        scanned.record.is_dated = pass != Pass::Whole && scanned.is_dated();
        scanned.record.pass = pass;
        scanned.record.scan_inputs = self
            .inputs(&scanned)?
            .into_iter()
            .chain(more_inputs)
            .collect();
        let writers = ModuleWriters::new(self.tree, self.support);
        if scanned.record.pass.is_second() {
            let before = ScanRecord::load(self.object).filter(|before| before.pass == Pass::Whole);
            for (folder, name) in before.iter().flat_map(|before| {
                before
                    .provides
                    .iter()
                    .map(|name| (&before.module_folder, name))
            }) {
                let _lock = writers.lock();
                writers.remove(folder, name, self.object)?;
            }
            marks::watch_all(&mut scanned);
            return self.save(&scanned.record);
        }
        let _lock = writers.lock();
        scanned.record.stand_ins = writers
            .enter(&self.scanner, &scanned, self.object)?
            .into_iter()
            .collect();
        marks::take(self.tree, &writers, &mut scanned, self.object)?;
        self.save(&scanned.record)
    }

    fn save(&self, record: &ScanRecord) -> Result<()> {
        record.save(self.object)?;
        write_p1689(self.tree, self.object, record)
    }

    /// The includes, and the modules that the collator does not declare.
    fn inputs(&self, scanned: &ScannedSource) -> Result<BTreeSet<PathBuf>> {
        let own = OwnModules::new(self.tree, self.support);
        let writers = ModuleWriters::new(self.tree, self.support);
        // The provider of a file in one of these may be yet to be scanned.
        let module_folders = LazyCell::new(|| {
            // A pass need not see the libraries of its target, only their passes.
            let owner = support_folder(scanned.record.linked_object(self.object));
            let infos = visible_folders(owner.unwrap_or(self.support))
                .into_iter()
                .filter_map(|folder| NinjaInfo::load(&folder));
            let folders = infos.map(|info| paths::real(&info.module_dir));
            BTreeSet::from_iter(folders.chain([scanned.record.module_folder.clone()]))
        });
        let mut inputs = scanned.includes();
        for module in scanned
            .modules_on_disk(&|name| own.meant_file(name).is_some())?
            .0
        {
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

/// The files that an edge writes beside its object, by the names under which others require them.
fn declared_files(object: &Path, record: &ScanRecord) -> Result<Vec<(String, PathBuf)>> {
    let support = support_folder(object)?;
    let mut files = Vec::from_iter(
        record
            .marks
            .iter()
            .map(|module| marks::file(support, module)),
    );
    if record.pass.is_second() {
        // The collators of other targets watch this target's list, and not that of its first pass.
        if record.pass == Pass::Object && !record.provides.is_empty() {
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
    Ok(files)
}

/// After a compile: writes what `declared_files` promised beside the module files.
pub(crate) fn write_declared_files(
    object: &Path,
    support: &Path,
    record: &ScanRecord,
) -> Result<()> {
    marks::write(support, record)?;
    let path = match record.pass {
        Pass::Whole => return Ok(()),
        Pass::Object => paths::with_ending(object, ".done"),
        Pass::Modules { .. } | Pass::Code { .. } | Pass::Idle => object.into(),
    };
    std::fs::write(&path, b"\n").map_err(Diagnostic::io("write", &path))
}

fn write_p1689(tree: &Tree, object: &Path, record: &ScanRecord) -> Result<()> {
    let text = |path: &Path| paths::text(tree.relative(path));
    let provides = declared_files(object, record)?.into_iter();
    let provides: Vec<_> = provides
        .map(|(name, path)| json!({"logical-name": name, "compiled-module-path": text(&path)}))
        .collect();
    let mut requires = Vec::new();
    if record.pass.is_second() {
        let linked = tree.relative(record.linked_object(object));
        // This comes first: at the placeholder's object Ninja learns which edges write the modules.
        requires.push(logical_name(linked, false));
        requires.extend(record.has_early_code.then(|| logical_name(linked, true)));
        requires.extend(record.provides.iter().cloned());
    }
    requires.extend(record.requires.iter().cloned());
    let requires: Vec<_> = requires
        .iter()
        .map(|name| json!({"logical-name": name}))
        .collect();
    let rule = json!({"primary-output": text(object), "provides": provides, "requires": requires});
    let text = json!({"version": 0, "revision": 0, "rules": [rule]}).to_string();
    files::write_atomically(&paths::with_ending(object, ".ddi"), text.as_bytes())
}
