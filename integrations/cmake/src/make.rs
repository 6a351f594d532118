//! The scan of one target under the Unix Makefiles generator. Make runs it once every target that
//! this one needs is built.
//!
//! Its rules name only files in the target's own folder, spelled as CMake spells that folder. So
//! they work for every path that CMake's rules work for.

pub(crate) mod hook;

use crate::{
    VERSION,
    command::HookedCommand,
    own_modules::OwnModules,
    package,
    record::{ScanRecord, digest_file, module_of},
    scan::{ScannedSource, SourceScanner, compiler_identity},
    tree::{Tree, table, unreadable},
    writers::ModuleWriters,
};
use fortmod_scanner::{
    Diagnostic, Digest, Result, depfile,
    files::{self, Stamp},
    paths,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

/// While all this holds, a scan would give what the last one gave.
#[derive(Default, Serialize, Deserialize)]
struct LastScan {
    commands: Option<Digest>,
    #[serde(with = "paths::stored_list")]
    read: BTreeSet<PathBuf>,
    /// Of the stamps of `read`.
    stamps: Option<Digest>,
    #[serde(with = "paths::stored_list")]
    present: Vec<PathBuf>,
    #[serde(with = "paths::stored_list")]
    absent: Vec<PathBuf>,
}

impl LastScan {
    fn path(folder: &Path) -> PathBuf {
        folder.join("fortmod.last-scan")
    }

    fn stamps(&self) -> Vec<Option<Stamp>> {
        self.read.iter().map(|path| Stamp::of(path)).collect()
    }

    fn holds(&self, commands: Digest) -> bool {
        self.commands == Some(commands)
            && self.stamps == Some(Digest::of_value(&self.stamps()))
            && self.present.iter().all(|path| path.exists())
            && !self.absent.iter().any(|path| path.exists())
    }
}

pub(crate) fn forget_scan(folder: &Path) -> Result<()> {
    files::remove(&LastScan::path(folder))
}

/// Exists from before a compile until the digest files of its modules are written. Make would take
/// the object of a killed compile for a sign that they are.
pub(crate) fn unfinished_marker(object: &Path) -> PathBuf {
    paths::with_ending(object, ".fortmod-unfinished")
}

struct Object<'a> {
    /// In Make's syntax.
    name: &'a [u8],
    path: PathBuf,
    scanned: ScannedSource,
}

/// Reads `STEM.commands`, which Make has just written, and writes the rules into `STEM.make`.
pub fn scan(tree: &Tree, stem: &Path, binary: &Path) -> Result<()> {
    let (commands_path, rules_path) = (
        paths::with_ending(stem, ".commands"),
        tree.top.join(stem).with_extension("make"),
    );
    let text = files::read(&commands_path)?;
    let lines: Vec<_> = table(&text)
        .map(|fields| Vec::from_iter(fields[1..].iter().map(|field| field.as_bytes())))
        .collect();
    let Some([b"folder", folder, prefix]) = lines.first().map(Vec::as_slice) else {
        return Err(unreadable(&commands_path));
    };
    let folder = tree.top.join(std::ffi::OsStr::from_bytes(folder));
    let last: Option<LastScan> = files::load_state(&LastScan::path(&folder), VERSION);
    if last.is_some_and(|last| last.holds(Digest::of(&text))) && rules_path.exists() {
        tracing::debug!("nothing has changed for {}", folder.display());
        return Ok(());
    }
    forget_scan(&folder)?;
    let mut target = TargetScan {
        tree,
        folder: &folder,
        last: LastScan::default(),
        is_complete: true,
    };
    let objects = target.scan_sources(&lines[1..])?;
    write_rules(&rules_path, &target.rules(&objects, prefix)?)?;
    write_for_other_tools(&folder, &objects)?;

    target.last.read.insert(binary.into());
    let stamps = target.last.stamps();
    // A file that is as new as this scan may change again without getting another stamp.
    let started = Stamp::of(&commands_path).map_or(0, |stamp| stamp.changed);
    if target.is_complete && stamps.iter().flatten().all(|stamp| stamp.changed < started) {
        let last = LastScan {
            commands: Some(Digest::of(&text)),
            stamps: Some(Digest::of_value(&stamps)),
            ..target.last
        };
        files::save_state(&LastScan::path(&folder), VERSION, &last)?;
    }
    Ok(())
}

struct TargetScan<'a> {
    tree: &'a Tree,
    folder: &'a Path,
    last: LastScan,
    /// False if something was missing, which may appear anywhere.
    is_complete: bool,
}

impl TargetScan<'_> {
    fn scan_sources<'b>(&mut self, lines: &[Vec<&'b [u8]>]) -> Result<Vec<Object<'b>>> {
        let binary_folder = self.folder.ancestors().nth(2).unwrap_or(self.folder);
        let (scanner, mut variables, mut objects) =
            (SourceScanner::new(false), Vec::new(), Vec::new());
        for line in lines {
            let [b"object", name, arguments @ ..] = &line[..] else {
                variables.push((
                    format!("$({})", String::from_utf8_lossy(line[0])),
                    line[1..].join(&b'\t'),
                ));
                continue;
            };
            let expand = |text: Vec<u8>, (name, value): &(String, Vec<u8>)| {
                hook::replace(&text, name, value)
            };
            let command = HookedCommand::parse(
                &variables.iter().fold(arguments.join(&b'\t'), expand),
                binary_folder,
            )?;
            let (source, path) = (command.source()?, command.object()?);
            if !source.exists() {
                // Make generates it or reports it. Only the goal `depend` generates sources first.
                files::remove(&ScanRecord::path(&path))?;
                self.is_complete = false;
                continue;
            }
            let mut scanned = scanner.scan(&command, &source)?;
            scanned.record.stand_ins = scanned.record.provides.clone();
            objects.push(Object {
                name,
                path,
                scanned,
            });
        }
        let writers = ModuleWriters::new(self.tree, self.folder);
        let _lock = writers.lock();
        let mut lost = Vec::new();
        for Object { path, scanned, .. } in &objects {
            let before = ScanRecord::load(path).unwrap_or_default();
            writers.enter(&scanner, scanned, path)?;
            scanned.record.save(path)?;
            lost.extend(
                (!before.provides.is_subset(&scanned.record.provides)).then_some((before, path)),
            );
        }
        // A user of a module that is gone may be compiled before the source that has lost it.
        for (before, object) in lost {
            let is_gone = |name: &&String| writers.of(&before.module_folder, name).is_empty();
            let published = before.published(object);
            for file in before
                .provides
                .iter()
                .filter(is_gone)
                .map(|name| before.module_folder.join(name))
            {
                if Digest::of_file(&file).is_ok_and(|digest| published.get(&file) == Some(&digest))
                {
                    files::remove(&file)?;
                }
            }
        }
        Ok(objects)
    }

    fn rules(&mut self, objects: &[Object], prefix: &[u8]) -> Result<Vec<u8>> {
        let provided: BTreeSet<_> = objects
            .iter()
            .flat_map(|object| &object.scanned.record.provides)
            .collect();
        let modules: BTreeSet<_> = provided
            .iter()
            .filter_map(|name| module_of(name.as_ref()))
            .collect();
        let is_own =
            |name: &str| module_of(name.as_ref()).is_some_and(|module| modules.contains(module));
        let stamp = |name: &str| {
            [
                prefix,
                name.replace('$', "$$").replace(':', "\\:").as_bytes(),
                b".stamp",
            ]
            .concat()
        };
        let own_modules = OwnModules::new(self.tree, self.folder);
        let mut digests = BTreeMap::new();
        let mut rules = b"# Written by fortmod.\n".to_vec();
        let mut for_watch = Vec::new();
        for Object {
            name,
            path,
            scanned,
        } in objects
        {
            let record = &scanned.record;
            self.repair(path, record)?;
            for file in &record.provides {
                // The empty recipe makes Make look at the file's date again after the compile.
                rules.extend([&stamp(file)[..], b": ", name, b" ; @:\n"].concat());
            }
            let own: Vec<_> = record
                .requires
                .iter()
                .filter(|file| provided.contains(file))
                .collect();
            let others = self.other_inputs(scanned, &own_modules, &is_own)?;
            // This changes with all that decides the object and that Make does not watch.
            let mut summary = format!(
                "{:?}\n{}\n{own:?}\n",
                scanned.context.options,
                compiler_identity(&scanned.context.toolchain)
            );
            for other in &others {
                let digest = digests
                    .entry(other.clone())
                    .or_insert_with(|| Digest::of_file(other).ok());
                summary += &format!("{} {digest:?}\n", other.display());
            }
            files::write_if_changed(
                &paths::with_ending(path, ".fortmod-inputs"),
                summary.as_bytes(),
            )?;
            rules.extend([name, &b": "[..], name, b".fortmod-inputs"].concat());
            rules.extend(
                own.iter()
                    .flat_map(|file| [b" ", &stamp(file)[..]].concat()),
            );
            rules.push(b'\n');
            for_watch.extend(depfile::write(
                self.tree.relative(path),
                others.iter().map(PathBuf::as_path),
            ));
            self.last
                .read
                .extend(others.into_iter().chain([record.source.clone()]));
            self.last
                .read
                .extend(scanned.context.toolchain.programs.iter().cloned());
        }
        // Make goes by the summaries. This depfile only tells `fortmod watch` what they cover.
        files::write_if_changed(&self.folder.join("fortmod-inputs.d"), &for_watch)?;
        Ok(rules)
    }

    /// The includes, and the module files that other targets or other projects write.
    fn other_inputs(
        &mut self,
        scanned: &ScannedSource,
        own_modules: &OwnModules,
        is_own: &dyn Fn(&str) -> bool,
    ) -> Result<BTreeSet<PathBuf>> {
        let (modules, any_missing) = scanned.modules_on_disk(is_own)?;
        self.is_complete &= !any_missing;
        let mut inputs = scanned.includes();
        if !modules.is_empty() {
            let mut foreign = scanned.record.clone();
            foreign.reads.retain(|name| !is_own(name));
            // What cannot be corrected is for the compile to report.
            inputs.extend(
                own_modules
                    .corrections(&foreign)
                    .unwrap_or_default()
                    .substitutes
                    .into_values(),
            );
        }
        for module in modules {
            // A variant may be installed beside the host's file.
            self.last
                .read
                .extend(module.is_fallback.then_some(module.found.folder));
            inputs.insert(module.found.path);
        }
        Ok(inputs)
    }

    /// Removes an object whose compile was killed, or whose module files are not all there.
    fn repair(&mut self, object: &Path, record: &ScanRecord) -> Result<()> {
        if record.provides.is_empty() {
            return Ok(());
        }
        let mut outputs = Vec::new();
        for name in &record.provides {
            outputs.extend([
                record.module_folder.join(name),
                digest_file(object, name, Some(self.folder))?,
            ]);
        }
        let marker = unfinished_marker(object);
        if marker.exists() || !outputs.iter().all(|path| path.exists()) {
            files::remove(object)?;
        }
        self.last.present.extend(outputs);
        self.last.absent.push(marker);
        Ok(())
    }
}

/// Make reads the rules again only if their date has changed, and some file systems count seconds.
fn write_rules(path: &Path, rules: &[u8]) -> Result<()> {
    let date = || path.metadata().and_then(|file| file.modified()).ok();
    let before = date();
    if files::write_if_changed(path, rules)?
        && let Some(same) = date().filter(|now| Some(*now) == before)
    {
        let earlier =
            fs::File::open(path).and_then(|file| file.set_modified(same - Duration::from_secs(2)));
        earlier.map_err(Diagnostic::io("set the date of", path))?;
    }
    Ok(())
}

/// The script for `clean`, and the list in which stock CMake's scanner looks for the modules of a
/// linked target.
fn write_for_other_tools(folder: &Path, objects: &[Object]) -> Result<()> {
    let (mut script, mut list) = (
        Vec::new(),
        "# The fortran modules provided by this target.\nprovides\n".to_owned(),
    );
    for Object { path, scanned, .. } in objects {
        let mut outputs = BTreeSet::from_iter(
            scanned
                .possible_outputs()
                .chain(scanned.record.published(path).into_keys()),
        );
        for name in &scanned.record.provides {
            outputs.insert(digest_file(path, name, Some(folder))?);
            list += &format!(" {name}\n");
        }
        for file in outputs {
            script.extend([b"file(REMOVE ", &package::quote(&file)[..], b")\n"].concat());
        }
    }
    files::write_if_changed(&folder.join("fortran.internal"), list.as_bytes())?;
    files::write_if_changed(&folder.join("cmake_clean_Fortran.cmake"), &script).map(drop)
}
