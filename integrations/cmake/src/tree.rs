//! What CMake wrote into a build folder: its targets, and the command for each Fortran object.

use crate::VERSION;
use fortmod_scanner::Digest;
use fortmod_scanner::{Diagnostic, Options, Result, files, paths};
use serde::Deserialize;
use std::{
    cell::OnceCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub const NINJA_INFO: &str = "FortranDependInfo.json";
pub const MAKE_INFO: &str = "DependInfo.cmake";

pub struct Tree {
    /// The top of the build tree. Canonical.
    pub top: PathBuf,
    targets: OnceCell<Vec<Target>>,
    compiles: OnceCell<BTreeMap<PathBuf, Compile>>,
}

/// A CMake target, as FortmodTargets.cmake lists it.
pub struct Target {
    pub name: String,
    /// `CMakeFiles/NAME.dir`
    pub folder: PathBuf,
    pub compiler: String,
    pub options: Options,
}

/// One compile of one source.
#[derive(Clone)]
pub struct Compile {
    pub folder: PathBuf,
    /// The compiler and its flags, without the source, `-c` and `-o`.
    pub command: Vec<String>,
    pub source: PathBuf,
    pub object: PathBuf,
    pub options: Options,
}

impl Tree {
    pub fn at(top: &Path) -> Result<Self> {
        Ok(Self {
            top: top.canonicalize().map_err(Diagnostic::io("find", top))?,
            targets: OnceCell::new(),
            compiles: OnceCell::new(),
        })
    }

    /// The tree that holds this file of options.
    pub fn around(options: &Path) -> Result<Self> {
        Self::at(&options.with_file_name("../.."))
    }

    pub(super) fn state(&self, name: &str) -> PathBuf {
        self.top.join("CMakeFiles/fortmod").join(name)
    }

    /// Returns the file's name. It changes with the options, and so do the commands that name it.
    pub fn save_options(&self, options: &Options) -> Result<String> {
        let name = format!("options-{:.12}", Digest::of_json(options)?);
        files::save_state(&self.state(&name), VERSION, options).map(|()| name)
    }

    /// A path as the build tool knows it.
    pub(super) fn name_of(&self, path: &Path) -> String {
        fortmod_scanner::paths::text(path.strip_prefix(&self.top).unwrap_or(path))
    }

    pub(super) fn is_ninja(&self) -> bool {
        self.top.join("CMakeFiles/rules.ninja").is_file()
    }

    pub(super) fn targets(&self) -> Result<&[Target]> {
        if let Some(targets) = self.targets.get() {
            return Ok(targets);
        }
        let path = self.state("targets");
        let text = String::from_utf8_lossy(&files::read(&path)?).into_owned();
        let mut lines = text.lines();
        if lines.next() != Some(&format!("version {VERSION}")) {
            return Err(unreadable(&path));
        }
        let target = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
            [name, folder, compiler, options] => Ok(Target {
                name: name.into(),
                folder: paths::real(Path::new(folder)).join(format!("CMakeFiles/{name}.dir")),
                compiler: compiler.into(),
                options: load_options(&self.state(options))?,
            }),
            _ => Err(unreadable(&path)),
        };
        let targets = lines.map(target).collect::<Result<_>>()?;
        Ok(self.targets.get_or_init(|| targets))
    }

    pub(super) fn target(&self, name: &str) -> Result<&Target> {
        let target = self.targets()?.iter().find(|target| target.name == name);
        target.ok_or_else(|| unreadable(&self.state("targets")))
    }

    pub(super) fn target_of(&self, object: &Path) -> Result<Option<&Target>> {
        let mut targets = self.targets()?.iter();
        Ok(targets.find(|target| object.starts_with(&target.folder)))
    }

    /// Every Fortran compile, by its object.
    pub(super) fn compiles(&self) -> Result<&BTreeMap<PathBuf, Compile>> {
        #[derive(Deserialize)]
        struct Entry {
            directory: PathBuf,
            command: String,
            file: PathBuf,
        }
        if let Some(compiles) = self.compiles.get() {
            return Ok(compiles);
        }
        let path = self.top.join("compile_commands.json");
        let entries: Vec<Entry> =
            serde_json::from_slice(&files::read(&path)?).map_err(|_| unreadable(&path))?;
        let mut compiles = BTreeMap::new();
        for entry in entries {
            // Some versions of CMake leave the build tool's escape for `$` in this file.
            let mut command =
                shlex::split(&entry.command.replace("\\$$", "\\$")).unwrap_or_default();
            let Some(at) = command.iter().rposition(|word| word == "-o") else {
                continue;
            };
            let folder = paths::real(&entry.directory);
            let object = paths::absolute(&folder, command.get(at + 1).map_or("", String::as_str));
            let target = self.target_of(&object)?;
            let Some(target) = target.filter(|target| target.compiler == command[0]) else {
                continue;
            };
            command.drain(at..at + 2);
            command.retain(|word| word != "-c" && paths::absolute(&folder, word) != entry.file);
            let compile = Compile {
                folder,
                command,
                source: entry.file,
                object: object.clone(),
                options: target.options.clone(),
            };
            compiles.insert(object, compile);
        }
        Ok(self.compiles.get_or_init(|| compiles))
    }

    pub(super) fn compiles_in(&self, folder: &Path) -> Result<Vec<&Compile>> {
        let all = self.compiles()?.values();
        Ok(all.filter(|c| c.object.starts_with(folder)).collect())
    }
}

pub fn load_options(path: &Path) -> Result<Options> {
    files::load_state(path, VERSION).ok_or_else(|| unreadable(path))
}

pub(super) fn unreadable(path: &Path) -> Diagnostic {
    Diagnostic::unable(format!(
        "{} is missing, damaged or from another version",
        path.display()
    ))
    .help("run CMake on this build folder again")
}

/// The folder of an object's target, or under Ninja Multi-Config that of its configuration.
pub(super) fn support_folder(object: &Path) -> Result<&Path> {
    let has_info = |folder: &&Path| {
        [NINJA_INFO, MAKE_INFO]
            .iter()
            .any(|name| folder.join(name).is_file())
    };
    let folder = object.ancestors().skip(1).find(has_info);
    folder.ok_or_else(|| unreadable(&object.with_file_name(MAKE_INFO)))
}

/// Empty but under Ninja Multi-Config.
pub(super) fn configuration(support: &Path) -> String {
    match support.extension() {
        Some(extension) if extension == "dir" => String::new(),
        _ => fortmod_scanner::paths::text(support.file_name().unwrap_or_default()),
    }
}

/// What CMake tells its collator about a target, under Ninja.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct NinjaInfo {
    pub module_dir: PathBuf,
    pub linked_target_dirs: Vec<PathBuf>,
}

impl NinjaInfo {
    pub fn load(support: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(support.join(NINJA_INFO)).ok()?).ok()
    }
}

/// The support folder, then those of the targets whose modules it may use, the one that the
/// collator prefers first.
pub(super) fn visible_folders(support: &Path) -> Vec<PathBuf> {
    let linked = NinjaInfo::load(support).map(|info| info.linked_target_dirs);
    let linked = linked.unwrap_or_else(|| {
        let text = std::fs::read_to_string(support.join(MAKE_INFO)).unwrap_or_default();
        let folder = |line: &str| {
            let quoted = line.trim().strip_prefix('"')?.strip_suffix('"')?;
            quoted.strip_suffix(MAKE_INFO).map(PathBuf::from)
        };
        text.lines().filter_map(folder).collect()
    });
    let linked = linked.iter().rev().map(|folder| paths::real(folder));
    [support.into()].into_iter().chain(linked).collect()
}
