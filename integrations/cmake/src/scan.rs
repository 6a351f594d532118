//! What one of CMake's compiles writes and reads.

use crate::{command::HookedCommand, record::ScanRecord, settings::DirectorySettings};
use fortmod_probe::{Compiler, Invocation};
use fortmod_scanner::{
    Layout, Location, Result, files,
    listings::Listings,
    modules::{
        graph::Context,
        imports::Imports,
        lookup::{Found, SearchPath},
        prediction::predict,
    },
    paths,
    source::{Footprint, Nature, Required, SourceScan},
    toolchain::family::SearchStep,
    words,
};
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Scans sources, with one probe for each set of flags.
pub struct SourceScanner {
    /// CMake's Ninja generators preprocess every source, and projects rely on it.
    preprocesses_all: bool,
    contexts: RefCell<HashMap<HookedCommand, Arc<Context>>>,
    listings: Arc<Listings>,
}

pub struct ScannedSource {
    pub record: ScanRecord,
    pub context: Arc<Context>,
    scans: Vec<Arc<SourceScan>>,
    listings: Arc<Listings>,
}

/// A module file that a compile would read now.
pub struct ModuleOnDisk {
    pub found: Found,
    /// Whether a device has to make do with this file of the host's.
    pub is_fallback: bool,
    /// See `Import::is_guess`.
    pub is_guess: bool,
}

impl SourceScanner {
    pub fn new(preprocesses_all: bool) -> Self {
        Self {
            preprocesses_all,
            contexts: RefCell::default(),
            listings: Arc::default(),
        }
    }

    pub fn scan(&self, command: &HookedCommand, source: &Path) -> Result<ScannedSource> {
        let mut flags = HookedCommand {
            words: command.without_files(source),
            ..command.clone()
        };
        let mut context = self.context(&flags)?;
        let mut scans = context.scanner.scan(source);
        let mut record = ScanRecord {
            source: source.into(),
            command: Some(command.clone()),
            ..ScanRecord::default()
        };
        let flag = context.toolchain.family.conventions().preprocess_flag;
        let is_open = self.preprocesses_all
            && !words::starts_with(source.extension().unwrap_or_default(), "F")
            && !context.args.has(flag)
            && !context.args.has("-nocpp");
        let plain = scans.as_ref().ok().filter(|scans| !scans[0].has_directives);
        if is_open && plain.is_none_or(|scans| needs_preprocessor(&context, source, &scans[0])) {
            flags.words.push(flag.into());
            let preprocessing = self.context(&flags)?;
            let preprocessed = preprocessing.scanner.scan(source);
            if preprocessed.is_ok() || plain.is_none() {
                tracing::debug!("{} needs {flag}", source.display());
                (record.added_flag, record.may_lack_flag) = (Some(flag.into()), plain.is_some());
                (context, scans) = (preprocessing, preprocessed);
            }
        }
        let mut scanned = ScannedSource {
            record,
            context,
            scans: scans?,
            listings: self.listings.clone(),
        };
        scanned.fill_record()?;
        Ok(scanned)
    }

    fn context(&self, flags: &HookedCommand) -> Result<Arc<Context>> {
        if let Some(context) = self.contexts.borrow().get(flags) {
            return Ok(context.clone());
        }
        let options = DirectorySettings::load(&flags.settings)?.options;
        let invocation = Invocation::read(&flags.words, &flags.folder, options.family)?;
        let context = Arc::new(invocation.context(&options)?);
        self.contexts
            .borrow_mut()
            .insert(flags.clone(), context.clone());
        Ok(context)
    }
}

/// Puts the source's folder first among the flags, as CMake's Ninja generators do for the compile.
pub fn with_source_folder(
    command: &[OsString],
    source: &Path,
    folder: &Path,
) -> Result<Vec<OsString>> {
    let (_, flags) = Compiler::split(command, folder)?;
    let compiler = &command[..command.len() - flags.len()];
    let include = words::joined("-I", source.parent().unwrap_or(folder));
    Ok([compiler, &[include], flags].concat())
}

/// For a source without directives: whether the preprocessor would change one of its statements.
fn needs_preprocessor(context: &Context, source: &Path, scan: &SourceScan) -> bool {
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
    text.split(|byte| *byte == b'\n').any(in_code)
}

impl ScannedSource {
    fn fill_record(&mut self) -> Result<()> {
        let Context {
            toolchain, args, ..
        } = &*self.context;
        let provides: BTreeSet<_> = self.provides().into_keys().collect();
        let (mut requires, mut reads) = (self.used_modules(), BTreeSet::new());
        for (facts, scan) in toolchain.targets.iter().zip(&self.scans) {
            for required in not_intrinsic(scan) {
                let file = required.file(toolchain.naming());
                // The provider chooses the layout.
                requires.extend(
                    toolchain
                        .family
                        .layouts()
                        .iter()
                        .filter_map(|layout| layout.artifact(&file, &facts.target)),
                );
                reads.insert(file);
            }
        }
        requires.retain(|name| !provides.contains(name));
        let search = SearchPath::new(args, &toolchain.targets[0], &self.record.source)?;
        let module_folder = args.module_folder();
        let steps = toolchain.family.conventions().module_search.iter();
        let implicit = steps
            .take_while(|step| !matches!(step, SearchStep::Named(_)))
            .filter_map(|step| match step {
                SearchStep::WorkingFolder => Some(&*args.working_folder),
                SearchStep::SourceFolder => self.record.source.parent(),
                _ => Some(&*module_folder),
            });
        self.record = ScanRecord {
            module_folder: paths::real(&module_folder),
            implicit_folders: BTreeSet::from_iter(implicit).len(),
            search_folders: search.folders,
            has_devices: toolchain.has_devices(),
            provides,
            requires,
            reads,
            footprint: Some(Footprint::of(self.scans.iter().map(|scan| &**scan))),
            ..std::mem::take(&mut self.record)
        };
        Ok(())
    }

    fn predicted(&self, also_uncertain: bool) -> BTreeMap<String, &Location> {
        let (toolchain, layout) = (&self.context.toolchain, self.context.layout());
        let mut names = BTreeMap::new();
        for (facts, scan) in toolchain.targets.iter().zip(&self.scans) {
            for file in predict(toolchain.naming(), scan) {
                if file.is_certain || also_uncertain {
                    names.extend(
                        layout
                            .artifact(&file.name, &facts.target)
                            .map(|name| (name, &file.provided.at)),
                    );
                }
            }
        }
        names
    }

    /// The names of the module files that it writes, each with the line that causes it.
    pub fn provides(&self) -> BTreeMap<String, &Location> {
        self.predicted(false)
    }

    /// The module files that it writes or may write.
    pub fn possible_outputs(&self) -> impl Iterator<Item = PathBuf> {
        self.predicted(true)
            .into_keys()
            .map(|name| self.record.module_folder.join(name))
    }

    /// The compiler's names for the files of the modules that it provides on the host.
    pub fn host_modules(&self) -> BTreeSet<String> {
        let naming = self.context.toolchain.naming();
        self.scans[0]
            .provides
            .iter()
            .map(|provided| naming.module_file(&provided.name))
            .collect()
    }

    /// The compiler's names for the files of the modules that it names, on any target.
    pub fn used_modules(&self) -> BTreeSet<String> {
        let naming = self.context.toolchain.naming();
        let required = self.scans.iter().flat_map(|scan| not_intrinsic(scan));
        required
            .map(|required| naming.module_file(&required.name))
            .collect()
    }

    pub fn includes(&self) -> BTreeSet<PathBuf> {
        self.scans
            .iter()
            .flat_map(|scan| scan.includes.iter().cloned())
            .collect()
    }

    /// Whether it provides a module and mentions a macro that holds the time of the compile.
    pub fn is_dated(&self) -> bool {
        let mentions_time = |path: &PathBuf| {
            let text = std::fs::read(path).unwrap_or_default();
            ["__DATE__", "__TIME"]
                .iter()
                .any(|name| memchr::memmem::find(&text, name.as_bytes()).is_some())
        };
        !self.record.provides.is_empty()
            && self
                .includes()
                .iter()
                .chain([&self.record.source])
                .any(mentions_time)
    }

    /// The module files that it would read now, but for those whose names `is_declared` picks out,
    /// and whether any include or other module is missing.
    pub fn modules_on_disk(
        &self,
        is_declared: &dyn Fn(&str) -> bool,
    ) -> Result<(Vec<ModuleOnDisk>, bool)> {
        let Context {
            toolchain,
            args,
            scanner,
            ..
        } = &*self.context;
        let mut read = Vec::new();
        let mut any_missing = self
            .scans
            .iter()
            .any(|scan| !scan.missing_includes.is_empty());
        for (index, (facts, scan)) in toolchain.targets.iter().zip(&self.scans).enumerate() {
            let search = SearchPath::new(args, facts, &self.record.source)?.sharing(&self.listings);
            for required in not_intrinsic(scan) {
                let file = required.file(toolchain.naming());
                if is_declared(&file) {
                    continue;
                }
                // Whatever is wrong with a file is for the compile to report.
                let Some(found) = search.find(&file, &facts.target).ok().flatten() else {
                    any_missing |= !scanner.is_intrinsic(&required.name, index);
                    continue;
                };
                let is_fallback = !facts.target.is_host() && found.layout == Layout::Shared;
                // Elsewhere a file changes with all that it needs, through their checksums.
                let format = toolchain.family.conventions().module_format;
                if required.as_parent || is_fallback || format.only_names_its_needs() {
                    let imports =
                        Imports::gather(toolchain, facts, &search, std::slice::from_ref(required));
                    let needed = imports.unwrap_or_default().all.into_iter();
                    let needed = needed.filter(|import| !is_declared(&import.file));
                    read.extend(needed.map(|import| ModuleOnDisk {
                        found: import.found,
                        is_fallback: false,
                        is_guess: import.is_guess,
                    }));
                }
                read.push(ModuleOnDisk {
                    found,
                    is_fallback,
                    is_guess: false,
                });
            }
        }
        Ok((read, any_missing))
    }
}

fn not_intrinsic(scan: &SourceScan) -> impl Iterator<Item = &Required> {
    scan.requires
        .iter()
        .filter(|required| required.nature != Nature::Intrinsic)
}

/// Differs for another compiler, and not for the same one restored from an archive, which keeps
/// dates only to the second.
pub fn compiler_identity(toolchain: &fortmod_scanner::Toolchain) -> fortmod_scanner::Digest {
    let identify = |path: &PathBuf| {
        files::Stamp::of(path).map(|stamp| (stamp.size, stamp.modified / 1_000_000_000))
    };
    fortmod_scanner::Digest::of_value(&(
        &toolchain.version,
        Vec::from_iter(toolchain.programs.iter().map(identify)),
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_c_syntax_in_code_calls_for_the_preprocessor() {
        for (line, expected) in [
            ("x = 1 /* one */", true),
            ("x = 1 + \\\r", true),
            ("! reads src/*.f90", false),
            ("C     reads src/*.f90", false),
            ("print *, 'a/*'", false),
            ("! a drawing \\", false),
        ] {
            assert_eq!(
                super::has_c_syntax(format!("end\n{line}\n").as_bytes()),
                expected,
                "{line}"
            );
        }
    }
}
