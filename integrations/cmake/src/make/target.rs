//! Scans the sources of one target, and writes the rules that order and renew its objects.
//!
//! The rules name only files in the target's own folder, spelled as CMake spells that folder. So
//! they work for every path that CMake's rules work for.

use super::{LastScan, first_pass_stamp, hook, unfinished_marker};
use crate::{
    command::HookedCommand,
    own_modules::OwnModules,
    record::{ScanRecord, digest_file, module_of},
    scan::{ScannedSource, SourceScanner, compiler_identity},
    tree::Tree,
    writers::ModuleWriters,
};
use fortmod_scanner::{Digest, Result, depfile, files, modules::modfile, paths};
use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub struct Object<'a> {
    /// In Make's syntax.
    pub name: &'a [u8],
    pub path: PathBuf,
    pub scanned: ScannedSource,
}

pub struct TargetScan<'a> {
    pub tree: &'a Tree,
    pub folder: &'a Path,
    pub binary: &'a Path,
    pub has_two_passes: bool,
    pub last: LastScan,
    /// False if something was missing, which may appear anywhere.
    pub is_complete: bool,
}

impl TargetScan<'_> {
    pub fn scan_sources<'b>(&mut self, lines: &[Vec<&'b [u8]>]) -> Result<Vec<Object<'b>>> {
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
            scanned.record.has_first_pass = self.has_two_passes
                && !scanned.record.provides.is_empty()
                && scanned
                    .context
                    .toolchain
                    .family
                    .conventions()
                    .syntax_only_flag
                    .is_some()
                && !scanned.is_dated();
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

    pub fn rules(&mut self, objects: &[Object], prefix: &[u8]) -> Result<Vec<u8>> {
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
            let mut writer = name.to_vec();
            if record.has_first_pass {
                writer.extend(hook::FIRST_PASS.as_bytes());
                rules.extend(
                    [
                        name,
                        &b": "[..],
                        &writer,
                        b"\n",
                        &writer,
                        b":\n\t",
                        &self.first_pass_recipe(path),
                        b"\n",
                    ]
                    .concat(),
                );
            }
            for file in &record.provides {
                // The empty recipe makes Make look at the file's date again after the compile.
                rules.extend([&stamp(file)[..], b": ", &writer, b" ; @:\n"].concat());
            }
            let own: Vec<_> = record
                .requires
                .iter()
                .filter(|file| provided.contains(file))
                .collect();
            let others = self.other_inputs(scanned, &own_modules, &is_own)?;
            // This changes with all that decides the object and that Make does not watch.
            let mut summary = format!(
                "{:?} {:?}\n{}\n{own:?}\n",
                record.writing_phase(),
                scanned.context.options,
                compiler_identity(&scanned.context.toolchain)
            );
            for other in &others {
                let digest = digests
                    .entry(other.clone())
                    .or_insert_with(|| modfile::version(other));
                summary += &format!("{} {digest:?}\n", other.display());
            }
            files::write_if_changed(
                &paths::with_ending(path, ".fortmod-inputs"),
                summary.as_bytes(),
            )?;
            rules.extend([&writer, &b": "[..], name, b".fortmod-inputs"].concat());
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

    fn first_pass_recipe(&self, object: &Path) -> Vec<u8> {
        let words = [
            self.binary,
            "cmake".as_ref(),
            "first-pass".as_ref(),
            self.tree.relative(object),
        ];
        let line = shlex::bytes::try_join(words.map(|word| word.as_os_str().as_bytes()));
        hook::replace(&line.unwrap_or_default(), "$", b"$$")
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
            // It may be a later target's. If it is really needed, its user's date shows its changes.
            let name = paths::text(module.found.path.file_name().unwrap_or_default());
            if module.is_guess && !own_modules.written(&name).is_empty() {
                continue;
            }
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
            files::remove(&first_pass_stamp(object))?;
            files::remove(object)?;
            files::remove(&marker)?;
        }
        self.last.present.extend(outputs);
        self.last.absent.push(marker);
        Ok(())
    }
}
