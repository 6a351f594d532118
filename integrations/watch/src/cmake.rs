//! A CMake build folder under watch. Its inputs are learnt from its own rules, after each build.

use crate::{
    Build, BuildOptions,
    inputs::{Inputs, include_folders},
    report::{Product, name_in},
    rules::Rules,
};
use fortmod_cmake::{
    Tree,
    cache::{Cache, FILE_NAME as CACHE},
    configuration::Configuration,
};
use fortmod_ninja::reader::Manifest;
use fortmod_probe::shell;
use fortmod_project::discover::{Finder, Patterns};
use fortmod_scanner::{
    Diagnostic, Faults, Location, Result, environment::variable, files,
    modules::suffixes::is_module_file, paths,
};
use std::{
    collections::BTreeSet,
    io::IsTerminal,
    path::{Path, PathBuf},
    process::Command,
};

pub struct CmakeBuild {
    root: PathBuf,
    folder: PathBuf,
    cmake: PathBuf,
    /// Ninja or Make.
    tool: PathBuf,
    /// None for Make.
    manifest: Option<String>,
    has_hook: bool,
    options: BuildOptions,
    known: KnownRules,
    /// A CMake file changed without getting a newer date. Stays set until a build succeeds.
    must_configure: bool,
}

/// What the build folder's rules say, as of the last build.
struct KnownRules {
    rules: Rules,
    /// Those of Ninja's edges, one on each line.
    commands: String,
    configuration: BTreeSet<PathBuf>,
    outputs: BTreeSet<PathBuf>,
}

fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into()
}

impl CmakeBuild {
    /// `folder` is canonical, and holds a CMakeCache.txt.
    pub fn open(folder: PathBuf, options: &BuildOptions) -> Result<Self> {
        let path = folder.join(CACHE);
        let cache = Cache::read(&folder)?;
        let unusable =
            |message: String| Diagnostic::unable(message).at(Location::new(&path, 0), "");
        let entry = |name: &str| {
            cache.entry(name).ok_or_else(|| {
                unusable(format!("this CMake cache has no {name}"))
                    .help("configure the folder with CMake first")
            })
        };
        let generator = entry("CMAKE_GENERATOR")?;
        let manifest = match (generator, &options.config) {
            ("Ninja Multi-Config", Some(config)) => Some(format!("build-{config}.ninja")),
            ("Ninja Multi-Config" | "Ninja", None) => Some("build.ninja".into()),
            ("Unix Makefiles", None) => None,
            ("Ninja" | "Unix Makefiles", Some(_)) => {
                return Err(unusable(format!(
                    "the generator `{generator}` has only one configuration"
                ))
                .help("leave --config out, and set CMAKE_BUILD_TYPE with CMake"));
            }
            _ => {
                return Err(
                    unusable(format!("fortmod cannot drive the generator `{generator}`")).help(
                        "configure a folder with Ninja, Ninja Multi-Config or Unix Makefiles",
                    ),
                );
            }
        };
        let needed = manifest.as_deref().unwrap_or("Makefile");
        if !folder.join(needed).exists() {
            return Err(
                unusable(format!("CMake has written no {needed} in this folder")).help(
                    "configure it until CMake succeeds, and check the name given to --config",
                ),
            );
        }
        Ok(Self {
            root: entry("CMAKE_HOME_DIRECTORY")?.into(),
            cmake: entry("CMAKE_COMMAND")?.into(),
            tool: entry("CMAKE_MAKE_PROGRAM")?.into(),
            has_hook: Configuration::load(&Tree {
                top: folder.clone(),
            })
            .is_some(),
            known: KnownRules::new(&folder),
            // CMake spells it as it was told, perhaps through a link.
            folder: Some(PathBuf::from(entry("CMAKE_CACHEFILE_DIR")?))
                .filter(|spelt| paths::same_file(spelt, &folder))
                .unwrap_or(folder),
            manifest,
            options: options.clone(),
            must_configure: false,
        })
    }

    fn tool(&self) -> Command {
        let mut tool = Command::new(&self.tool);
        tool.current_dir(&self.folder);
        tool.args(self.manifest.iter().flat_map(|name| ["-f", name]));
        tool
    }

    /// The build tool itself: `cmake --build` would add its own start to every rebuild.
    pub fn command(&self) -> Command {
        let mut tool = self.tool();
        let is_ninja = self.manifest.is_some();
        let jobs = self
            .options
            .jobs
            .or_else(|| variable("CMAKE_BUILD_PARALLEL_LEVEL")?.parse().ok());
        let jobs = jobs.or(std::thread::available_parallelism()
            .ok()
            .filter(|_| !is_ninja));
        tool.args(jobs.map(|jobs| format!("-j{jobs}")));
        if self.options.keep_going {
            tool.args(if is_ninja { &["-k", "0"][..] } else { &["-k"] });
        }
        if self.options.verbose {
            tool.arg(if is_ninja { "-v" } else { "VERBOSE=1" });
        }
        if self.options.explain {
            tool.env("FORTMOD_EXPLAIN", "1");
            match (self.has_hook, is_ninja) {
                (true, _) => &mut tool,
                (false, true) => tool.args(["-d", "explain"]),
                (false, false) => tool.arg("--trace"),
            };
        }
        tool.envs(self.options.variables.iter().cloned());
        // Under Ninja the compile step sees only a pipe.
        if is_ninja && std::io::stdout().is_terminal() && variable("NO_COLOR").is_none() {
            tool.env("CLICOLOR_FORCE", "1");
        }
        tool.arg("--").args(&self.options.targets);
        tool
    }

    /// The depfiles and makefiles of the targets, which lie in folders called `NAME.dir`, and those of the hook.
    fn rule_files(&self) -> Vec<PathBuf> {
        let (mut found, mut pending) = (Vec::new(), vec![(self.folder.clone(), false)]);
        while let Some((folder, is_of_target)) = pending.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                let extension = path.extension().unwrap_or_default();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    // An ExternalProject's rules are relative to its own folder.
                    if !path.join(CACHE).exists() && !path.ends_with(".git") {
                        let is_of_target = is_of_target
                            || extension == "dir"
                            || path.ends_with("CMakeFiles/fortmod");
                        pending.push((path, is_of_target));
                    }
                } else if is_of_target && (extension == "d" || extension == "make") {
                    found.push(path);
                }
            }
        }
        found
    }

    fn learn(&self, rule_files: &[PathBuf]) -> KnownRules {
        let mut known = KnownRules::new(&self.folder);
        let absolute = |name: &str| paths::absolute(&self.folder, name);
        for path in rule_files {
            known.rules.add_makefile(&read_text(path));
        }
        let Some(manifest) = &self.manifest else {
            let text = read_text(&self.folder.join("CMakeFiles/Makefile.cmake"));
            let list = text
                .lines()
                .skip_while(|line| !line.starts_with("set(CMAKE_MAKEFILE_DEPENDS"));
            known.configuration = list.skip(1).map_while(last_quoted).map(absolute).collect();
            known.outputs = known.rules.outputs().cloned().collect();
            return known;
        };
        known.rules.add_ninja_log(self.tool());
        // If it cannot be read, the build fails too, and says why.
        let Ok(manifest) = Manifest::read(&paths::real(&self.folder), &self.folder.join(manifest))
        else {
            return known;
        };
        for (id, edge) in manifest.edges.iter().enumerate() {
            let inputs = edge
                .input_words
                .iter()
                .map(|word| paths::absolute(&self.folder, word));
            if edge.rule == "RERUN_CMAKE" {
                known.configuration.extend(inputs);
            } else if edge.rule != "phony" {
                for input in inputs {
                    (edge.output_words.iter()).for_each(|output| known.rules.add(output, &input));
                }
                known.outputs.extend(
                    edge.output_words
                        .iter()
                        .map(|it| paths::absolute(&self.folder, it)),
                );
                known.commands += &(manifest.variable(id, "command") + "\n");
            }
        }
        known
    }

    /// The files that CMake would find for each `CONFIGURE_DEPENDS` glob.
    fn add_globs(&self, inputs: &mut Inputs) {
        let mut finder = Finder {
            build: self.folder.clone(),
            ..Finder::default()
        };
        let script = read_text(&self.folder.join("CMakeFiles/VerifyGlobs.cmake"));
        for line in script.lines().filter(|line| line.starts_with("file(GLOB")) {
            let Some((folder, name)) = last_quoted(line).and_then(|glob| glob.rsplit_once('/'))
            else {
                continue;
            };
            let depth = if line.starts_with("file(GLOB_RECURSE") {
                "**/"
            } else {
                ""
            };
            let glob = format!("{folder}/{depth}{name}");
            let within = glob
                .strip_prefix(&format!("{}/", self.root.display()))
                .unwrap_or(&glob);
            let found = finder.matching(&self.root, within, &Patterns::default(), &|_| true);
            inputs
                .files
                .extend(found.ok().flatten().unwrap_or_default());
        }
        inputs.folders.extend(finder.folders);
    }

    fn include_folders(&self, rule_files: &[PathBuf]) -> BTreeSet<PathBuf> {
        let flag_files = rule_files
            .iter()
            .filter(|path| path.ends_with("flags.make"));
        let commands = match self.manifest {
            Some(_) => self.known.commands.clone(),
            None => flag_files.map(|path| read_text(path)).collect(),
        };
        let commands = shell::parse(commands.as_bytes()).commands;
        commands
            .iter()
            .flat_map(|command| include_folders(&command.words, &self.folder))
            .collect()
    }

    fn is_build_output(&self, path: &Path) -> bool {
        let is_made_in_source = || {
            is_module_file(path)
                || path.extension().is_some_and(|end| end == "ninja")
                || path
                    .components()
                    .any(|part| part.as_os_str() == "CMakeFiles")
                || [
                    CACHE,
                    "Makefile",
                    "cmake_install.cmake",
                    "CTestTestfile.cmake",
                ]
                .iter()
                .any(|name| path.ends_with(name))
        };
        let is_among_sources = self.root.starts_with(&self.folder) && path.starts_with(&self.root);
        path.starts_with(&self.folder) && (!is_among_sources || is_made_in_source())
    }
}

impl KnownRules {
    fn new(folder: &Path) -> Self {
        Self {
            rules: Rules::new(folder),
            commands: String::new(),
            configuration: BTreeSet::new(),
            outputs: BTreeSet::new(),
        }
    }
}

fn last_quoted(line: &str) -> Option<&str> {
    line.rsplit('"').nth(1)
}

impl Build for CmakeBuild {
    fn root(&self) -> &Path {
        &self.root
    }

    fn folder(&self) -> &Path {
        &self.folder
    }

    fn prepare(
        &mut self,
        _: &[PathBuf],
        overlooked: &[PathBuf],
    ) -> std::result::Result<Vec<Command>, Faults> {
        for output in self.known.rules.remove_outdated(overlooked)? {
            // CMake's scanner for Make goes by dates too. Without its list it scans again.
            let is_of_target = |folder: &&Path| folder.extension().is_some_and(|end| end == "dir");
            if let Some(folder) = output.ancestors().find(is_of_target) {
                files::remove(&folder.join("depend.internal"))?;
            }
        }
        self.must_configure |= overlooked
            .iter()
            .any(|path| self.known.configuration.contains(path));
        let mut configure = Command::new(&self.cmake);
        configure
            .arg("-S")
            .arg(&self.root)
            .arg("-B")
            .arg(&self.folder);
        let configure = self.must_configure.then_some(configure);
        Ok(configure.into_iter().chain([self.command()]).collect())
    }

    fn reconsider(&mut self) -> bool {
        false
    }

    fn inputs(&mut self, failed: bool) -> Inputs {
        self.must_configure &= failed;
        let rule_files = self.rule_files();
        self.known = self.learn(&rule_files);
        let known = &self.known;
        let mut inputs = Inputs::default();
        let read = known.rules.inputs().chain(&known.configuration);
        inputs.files.extend(
            read.filter(|path| !self.is_build_output(path) && !path.is_dir())
                .cloned(),
        );
        inputs.files.insert(self.root.join("CMakeLists.txt"));
        self.add_globs(&mut inputs);
        if failed {
            inputs.add_all_nearby(&self.root, &self.folder, self.include_folders(&rule_files));
        }
        let fortmod = std::env::current_exe().unwrap_or_default();
        inputs.remove(|path| {
            self.is_build_output(path) || known.outputs.contains(path) || path == fortmod
        });
        inputs
    }

    fn products(&self) -> Vec<Product> {
        let product = |path: &PathBuf| {
            let name = name_in(&self.folder, path);
            let (name, is_object) = match name.split_once("CMakeFiles/") {
                Some((above, rest)) => {
                    let source = rest.split_once(".dir/")?.1.strip_suffix(".o")?;
                    (format!("{above}{source}"), true)
                }
                None if is_module_file(path) || name.ends_with(".ninja") || !path.is_file() => {
                    return None;
                }
                None => (name, false),
            };
            Some(Product {
                path: path.clone(),
                name,
                is_object,
            })
        };
        self.known.outputs.iter().filter_map(product).collect()
    }
}
