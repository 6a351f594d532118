//! Compiles a source, notes what the compiler opened and wrote, and compares that with the scan.

use super::{Compiler, Known};
use fortmod_scanner::Family;
use inotify::{EventMask, Inotify, WatchMask};
use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex},
};

/// Any source may use the empty modules `d1` up to this one.
pub const DEPENDENCIES: usize = 40;

/// Files by their relative paths. The first is the source.
pub type Files = Vec<(String, Vec<u8>)>;

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// Includes, and the files of used modules.
    pub read: BTreeSet<String>,
    pub written: BTreeSet<String>,
    pub has_main_program: bool,
}

pub struct Comparison {
    /// The compiler's messages, if it rejects the source.
    pub observed: Result<Outcome, String>,
    pub predicted: Result<Outcome, String>,
}

impl Comparison {
    /// What is wrong with the prediction for a source that the compiler must accept.
    pub fn fault(&self) -> Option<String> {
        let (observed, predicted) = match (&self.observed, &self.predicted) {
            (Err(messages), _) => return Some(format!("the compiler rejects it: {messages}")),
            (_, Err(message)) => return Some(message.clone()),
            (Ok(observed), Ok(predicted)) => (observed, predicted),
        };
        let all = |outcome: &Outcome| {
            let main = outcome.has_main_program.then(|| "main program".to_string());
            let files = outcome.read.iter().chain(&outcome.written).cloned();
            files.chain(main).collect::<BTreeSet<_>>()
        };
        let (missed, phantom) = (
            &all(observed) - &all(predicted),
            &all(predicted) - &all(observed),
        );
        (observed != predicted).then(|| format!("missed {missed:?}, phantom {phantom:?}"))
    }
}

fn dependency_files(compiler: Compiler) -> Arc<Files> {
    static KNOWN: LazyLock<Mutex<HashMap<Compiler, Arc<Files>>>> = LazyLock::new(Mutex::default);
    let compile = || {
        let folder = tempfile::tempdir().unwrap();
        let numbers = 1..=DEPENDENCIES;
        let module = |n| format!("module d{n}\ninteger, parameter :: v{n} = 1\nend module\n");
        let text: String = numbers.clone().map(module).collect();
        fs::write(folder.path().join("all.f90"), text).unwrap();
        assert!(
            compiler
                .run(folder.path(), &["-c", "all.f90"])
                .status
                .success()
        );
        let read = |n| fs::read(folder.path().join(format!("d{n}.mod"))).unwrap();
        Arc::new(
            numbers
                .map(|n| (format!("modules/d{n}.mod"), read(n)))
                .collect(),
        )
    };
    KNOWN
        .lock()
        .unwrap()
        .entry(compiler)
        .or_insert_with(compile)
        .clone()
}

/// A file named `before.f90` is compiled first, for the source to use its modules.
pub fn compare(compiler: Compiler, files: &Files, flags: &[&str]) -> Comparison {
    let temporary = tempfile::tempdir().unwrap();
    let root = temporary.path().canonicalize().unwrap();
    let mut folders = BTreeSet::new();
    for (name, bytes) in files.iter().chain(dependency_files(compiler).iter()) {
        let path = root.join(name);
        let folder = path.parent().unwrap();
        if folders.insert(folder.to_path_buf()) {
            fs::create_dir_all(folder).unwrap();
        }
        fs::write(path, bytes).unwrap();
    }
    folders.insert(root.clone());
    if root.join("before.f90").exists() {
        let output = compiler.run(&root.join("modules"), &["-c", "../before.f90"]);
        assert!(
            output.status.success(),
            "{compiler:?} before.f90: {output:?}"
        );
    }
    let flags = [flags, &["-Imodules"]].concat();
    Comparison {
        predicted: predict(compiler, &root, &files[0].0, &flags),
        observed: observe(compiler, &root, &folders, &files[0].0, &flags),
    }
}

fn observe(
    compiler: Compiler,
    root: &Path,
    folders: &BTreeSet<PathBuf>,
    source: &str,
    flags: &[&str],
) -> Result<Outcome, String> {
    let mut inotify = Inotify::init().unwrap();
    let mask = WatchMask::OPEN | WatchMask::CREATE | WatchMask::MOVED_TO;
    let watch = |folder| (inotify.watches().add(folder, mask).unwrap(), folder);
    let watched: HashMap<_, &PathBuf> = folders.iter().map(watch).collect();
    let output = compiler.run(root, &[flags, &["-S", "-o", "out.s", source]].concat());
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let Ok(assembly) = fs::read(root.join("out.s")) else {
        return Err("error: it is not taken for a source".into());
    };
    let (mut outcome, mut made) = (Outcome::default(), BTreeSet::new());
    let mut buffer = [0; 1 << 16];
    while let Ok(events) = inotify.read_events(&mut buffer) {
        for event in events.filter(|event| !event.mask.contains(EventMask::ISDIR)) {
            let path = watched[&event.wd].join(event.name.unwrap());
            if event.mask.contains(EventMask::OPEN) {
                outcome.read.insert(relative(root, &path));
            } else {
                made.insert(relative(root, &path));
            }
        }
    }
    outcome.read.retain(|name| {
        name != source && !flags.contains(&format!("@{name}").as_str()) && !made.contains(name)
    });
    let modules = made
        .iter()
        .filter(|name| name.ends_with("mod") && root.join(name).exists());
    outcome.written = modules
        .map(|name| name.rsplit('/').next().unwrap().into())
        .collect();
    let assembly = String::from_utf8_lossy(&assembly);
    outcome.has_main_program = assembly.contains("\nmain:") || assembly.contains("\nMAIN__:");
    Ok(outcome)
}

fn predict(
    compiler: Compiler,
    root: &Path,
    source: &str,
    flags: &[&str],
) -> Result<Outcome, String> {
    let (family, scanner) = (compiler.family, compiler.scanner(root, flags));
    let scan = &scanner
        .scan(&root.join(source))
        .map_err(|fault| fault.to_string())?[0];
    let path = root.join(source);
    let thorough = compiler.scanner(root, flags).without_shortcuts();
    let (quick, in_full) = (
        (scanner.scan(&path), scanner.exports(&path)),
        (thorough.scan(&path), thorough.exports(&path)),
    );
    if quick != in_full {
        return Err(format!("shortcuts turn {in_full:?} into {quick:?}"));
    }
    let (mut known, mut by_files) = (Known::default(), Known::default());
    if root.join("before.f90").exists() {
        known.artifacts(family, &scanner, &root.join("before.f90"));
    }
    for name in known.triggers.keys() {
        let bytes = fs::read(root.join(format!("modules/{name}.mod"))).unwrap_or_default();
        let triggers = by_files.predictor.of_module_file(&bytes);
        by_files.triggers.insert(name.clone(), Arc::new(triggers));
    }
    let includes = scan.includes.iter().filter(|path| path.starts_with(root));
    let missing = scan
        .missing_includes
        .iter()
        .map(|include| include.name.clone());
    let mut read: BTreeSet<_> = includes
        .map(|path| relative(root, path))
        .chain(missing)
        .collect();
    for required in scan
        .requires
        .iter()
        .filter(|r| !scanner.is_intrinsic(&r.name, 0))
    {
        read.insert(match required.as_parent {
            true => format!(
                "modules/{}",
                family.conventions().naming.parent_file(&required.name)
            ),
            false => format!(
                "modules/{}",
                family.conventions().naming.module_file(&required.name)
            ),
        });
    }
    let written = known.artifacts(family, &scanner, &path);
    let differing = &by_files.artifacts(family, &scanner, &path) ^ &written;
    if family == Family::Gfortran && !differing.is_empty() {
        return Err(format!(
            "sources and module files disagree on {differing:?}"
        ));
    }
    let has_main_program = scan.main_program.is_some();
    Ok(Outcome {
        read,
        written,
        has_main_program,
    })
}

fn relative(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap().display().to_string()
}
