//! Seeded random edits. After each, an incremental build with pruning, the cache and perhaps
//! modules first must have the very bytes that the plain compiler writes in an empty folder.
//!
//! FORTMOD_EDITS sets the number of edits for each test, and FORTMOD_SEED the first seed.

pub mod chance;
mod model;
mod render;
mod system;

use crate::space::*;
use model::Model;
use std::collections::BTreeMap;
pub use system::System;
use system::{Tools, object_name};

/// A project takes this many edits, and then the next seed starts a new one.
const EDITS_PER_PROJECT: u64 = 50;

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub system: System,
    pub compiler: &'static str,
    pub offloads: bool,
    /// Assignments for the environment of each incremental build.
    pub environment: &'a str,
}

struct Trial<'a> {
    space: Space,
    setup: Setup<'a>,
    tools: Tools,
    on_disk: BTreeMap<String, String>,
}

/// The program's output, each object and each module file. None if the build fails.
type Observed = Option<BTreeMap<String, Vec<u8>>>;

#[derive(Default, Debug)]
pub struct Counts {
    edits: u64,
    failing: u64,
    killed: u64,
    pruned: usize,
    restored: usize,
    pub compiled_remotely: usize,
}

impl<'a> Trial<'a> {
    fn new(setup: Setup<'a>, seed: u64) -> Self {
        let compiler = setup.compiler;
        let space = Space::new();
        let space = if compiler == "ifx" {
            space.for_ifx()
        } else {
            space
        };
        // Ends the whole build, as a batch system would, just after one of its compilers has run.
        let countdown = space.path("../countdown");
        let killer = format!(
            "{compiler} \"$@\"; status=$?\nif read -r left 2>/dev/null <{0}; then\n\
             if ((left == 0)); then pkill -KILL -s 0; fi; echo $((left - 1)) >{0}\nfi\nexit $status",
            countdown.display()
        );
        space.script("../fc", &killer);
        let flags = match compiler {
            // An object for x86_64 shows its random names plainly. One for spir64 is bit-packed.
            "ifx" if setup.offloads => "-fiopenmp -fopenmp-targets=x86_64".into(),
            "ifx" => "-fiopenmp".into(),
            _ if setup.offloads => space.cpu_device_flags(),
            // Without a seed, each compile gives its offload sections other names.
            "gfortran" => "-fopenmp -foffload=disable -frandom-seed=1".into(),
            _ => "-fopenmp -fuse-ld=lld".into(),
        };
        // Under -g, flang writes a scope's imports in a random order.
        let with_debugging = match compiler {
            "gfortran" | "ifx" => "-O2 -g",
            // Line tables make flang 22 crash on a target region.
            _ if setup.offloads => "-O1",
            _ => "-O2 -gline-tables-only",
        };
        let level = ["-O0", "-O2", with_debugging][seed as usize % 3];
        let tools = Tools {
            compiler,
            device_flags: if setup.offloads && compiler != "ifx" {
                "-DDEVICE"
            } else {
                ""
            },
            flags: format!("{flags} {level}"),
            modules_first: ["never", "always"][seed as usize % 2],
        };
        Self {
            space,
            setup,
            tools,
            on_disk: BTreeMap::new(),
        }
    }

    fn save(&mut self, model: &Model) {
        let mut files = render::files(model);
        files.extend(
            self.setup
                .system
                .files(&self.tools, &render::sources(model)),
        );
        for name in self
            .on_disk
            .keys()
            .filter(|name| !files.contains_key(*name))
        {
            self.space.remove(name);
        }
        for (name, text) in &files {
            if self.on_disk.get(name) != Some(text) {
                self.space.write(name, text);
            }
        }
        self.on_disk = files;
    }

    fn build(&self) -> Run {
        self.space.sh(&format!(
            "FORTMOD_PRUNE=1 FORTMOD_CACHE_DIR=$(realpath ../cache) FORTMOD_EXPLAIN=1 {} setsid --wait {}",
            self.setup.environment,
            self.setup.system.command()
        ))
    }

    /// Plain flang cannot give each target its modules, so for its offloading fortmod stands in.
    fn clean_build(&self, sources: &[String]) -> Run {
        let Tools {
            compiler,
            device_flags,
            flags,
            ..
        } = &self.tools;
        let folder = self.setup.system.source_folder(&self.space);
        let paths: Vec<_> = sources
            .iter()
            .map(|source| format!("{folder}/{source}"))
            .collect();
        let (program, library) = paths.split_last().unwrap();
        let program_modules = self.setup.system.module_folder_of_program();
        let module_flag = self.tools.module_flag();
        // One source at a time, as ifx preprocesses all that follow a `.F90` on its command line.
        let build = if device_flags.is_empty() {
            format!(
                "cd ../build && mkdir -p {program_modules} && \
                 for source in {}; do {compiler} {flags} {module_flag}mod -c $source || exit; done && \
                 {compiler} {flags} -Imod {module_flag}{program_modules} -c {program} && {compiler} {flags} *.o -o bin/main",
                library.join(" ")
            )
        } else {
            format!(
                "fortmod build -B ../build --modules-first=never --compiler {compiler} --device-flags={device_flags} -- {flags}"
            )
        };
        // Compilers embed their working folder, so the clean build borrows the other's place.
        self.space.sh(&format!(
            "rm -rf ../clean && mv ../build ../kept && mkdir -p ../build/{{mod,bin}} && ({build}); \
             status=$?; mv ../build ../clean && mv ../kept ../build && exit $status"
        ))
    }

    fn observe(&self, build: &Run, folder: &str, sources: &[String]) -> Observed {
        (build.status == 0).then_some(())?;
        let mandatory = if self.setup.offloads {
            "OMP_TARGET_OFFLOAD=mandatory"
        } else {
            ""
        };
        let output = self.space.output(&format!("{mandatory} {folder}/bin/main"));
        let mut observed = BTreeMap::from([("output".to_owned(), output.into_bytes())]);
        // Modules first under CMake makes empty objects of the same names.
        let find = format!(
            "find {folder}/mod -type f -name '*mod' -o -name '*modmic'; find {folder} -name '*.o' -size +0 ! -path '*modules*'"
        );
        for path in self.space.output(&find).lines() {
            let file = path.rsplit('/').next().unwrap();
            let name = if file.ends_with(".o") {
                object_name(file)
            } else {
                file.into()
            };
            // Like stock builds, Make leaves the object of a source that is gone.
            if !file.ends_with(".o") || sources.iter().any(|source| object_name(source) == name) {
                let bytes = std::fs::read(self.space.path(path)).unwrap();
                let bytes = match (self.tools.is_ifx(), file.ends_with(".o")) {
                    (false, _) => bytes,
                    (true, true) => chance::without_temporary_file(bytes),
                    (true, false) => chance::without_time(bytes),
                };
                observed.insert(name, bytes);
            }
        }
        // Plain ifx lets the device's file of a submodule replace the host's.
        for (name, bytes) in observed.clone() {
            if let Some(stem) = name.strip_suffix(".smodmic") {
                observed.remove(&name);
                observed.insert(format!("{stem}.smod"), bytes);
            }
        }
        Some(observed)
    }

    /// Err describes the first difference.
    fn run(&mut self, seed: u64, edits: u64, counts: &mut Counts) -> Result<(), String> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut model = Model::new(&mut random);
        self.save(&model);
        self.setup.system.configure(&self.space, &self.tools);
        self.build().ok();
        let mut last_good = model.clone();
        for step in 0..edits {
            let mut edit = model.edit(&mut random);
            if self.setup.system == System::FortmodMake && step % 4 == 3 {
                let flags = &mut self.tools.flags;
                *flags = flags
                    .strip_suffix(" -O1")
                    .map_or(format!("{flags} -O1"), String::from);
                edit += ", and the flags";
            }
            self.save(&model);
            if random.u8(..8) == 0 {
                self.space
                    .write("../countdown", format!("{}\n", random.u8(..12)));
                counts.killed += u64::from(![0, 1, 2].contains(&self.build().status));
                self.space.remove("../countdown");
            }
            let sources = render::sources(&model);
            let (incremental, clean) = (self.build(), self.clean_build(&sources));
            let found = self.observe(&incremental, "../build", &sources);
            let expected = self.observe(&clean, "../clean", &sources);
            if found != expected {
                let (left, right) = (found.unwrap_or_default(), expected.unwrap_or_default());
                let mut differing: Vec<_> = left.keys().chain(right.keys()).collect();
                differing.retain(|name| left.get(*name) != right.get(*name));
                let Setup {
                    system, compiler, ..
                } = self.setup;
                let kept = format!(
                    "{}/difference-{system:?}-{compiler}-{seed}",
                    env!("CARGO_TARGET_TMPDIR")
                );
                self.space
                    .sh(&format!("rm -rf '{kept}' && cp -a .. '{kept}'"))
                    .ok();
                return Err(format!(
                    "seed {seed}, edit {step} ({edit}), kept in {kept}\ndiffering: {differing:?}\n\
                     incremental:\n{}\nclean:\n{}",
                    incremental.output, clean.output,
                ));
            }
            counts.edits += 1;
            counts.failing += u64::from(expected.is_none());
            counts.pruned += incremental.output.matches("(pruned").count();
            counts.restored += incremental.output.matches("(restored").count();
            counts.compiled_remotely += incremental.output.matches("(compiled remotely").count();
            // Going back also makes the cache hit.
            match expected {
                Some(_) if random.u8(..6) > 0 => last_good = model.clone(),
                _ => model = last_good.clone(),
            }
        }
        Ok(())
    }
}

pub fn number(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().expect("a whole number"))
}

impl Setup<'_> {
    pub fn gfortran(system: System) -> Self {
        Self {
            system,
            compiler: "gfortran",
            offloads: false,
            environment: "",
        }
    }

    fn ifx(system: System, offloads: bool) -> Self {
        Self {
            compiler: "ifx",
            offloads,
            ..Self::gfortran(system)
        }
    }

    pub fn agrees(self, quick_edits: u64) -> Counts {
        let edits = number("FORTMOD_EDITS").unwrap_or(quick_edits);
        let (mut counts, mut seed) = (Counts::default(), number("FORTMOD_SEED").unwrap_or(0));
        // Three projects at least, so that one has modules first and one has debug information.
        let per_project = EDITS_PER_PROJECT.min(edits.div_ceil(3));
        while counts.edits < edits {
            let left = (edits - counts.edits).min(per_project);
            if let Err(difference) = Trial::new(self, seed).run(seed, left, &mut counts) {
                panic!("{difference}");
            }
            seed += 1;
        }
        println!(
            "{:?}, {}, offload {}: {counts:?}",
            self.system, self.compiler, self.offloads
        );
        assert!(
            counts.pruned > 0 && counts.failing * 2 < counts.edits,
            "{counts:?}"
        );
        counts
    }
}

#[test]
fn with_gfortran() {
    Setup::gfortran(System::OwnNinja).agrees(60);
}

#[test]
fn with_flang() {
    let setup = Setup {
        compiler: "flang-22",
        ..Setup::gfortran(System::OwnNinja)
    };
    setup.agrees(18);
}

#[test]
fn with_offload() {
    let setup = Setup {
        compiler: "flang-22",
        offloads: true,
        ..Setup::gfortran(System::OwnNinja)
    };
    setup.agrees(9);
}

#[test]
fn with_ifx() {
    Setup::ifx(System::OwnNinja, false).agrees(9);
}

#[test]
fn with_ifx_and_offload() {
    Setup::ifx(System::OwnNinja, true).agrees(6);
}

#[test]
fn with_ifx_through_cmake_and_ninja() {
    Setup::ifx(System::CmakeNinja, false).agrees(6);
}

#[test]
fn with_ifx_and_offload_through_cmake_and_make() {
    Setup::ifx(System::CmakeMake, true).agrees(6);
}

#[test]
fn with_ifx_through_the_launcher() {
    Setup::ifx(System::Launcher, false).agrees(6);
}

#[test]
fn with_ifx_and_offload_through_fortmod_make() {
    Setup::ifx(System::FortmodMake, true).agrees(6);
}

#[test]
fn through_cmake_and_ninja() {
    Setup::gfortran(System::CmakeNinja).agrees(24);
}

#[test]
fn through_cmake_and_make() {
    Setup::gfortran(System::CmakeMake).agrees(24);
}

#[test]
fn through_the_launcher() {
    Setup::gfortran(System::Launcher).agrees(24);
}

#[test]
fn through_fortmod_make() {
    Setup::gfortran(System::FortmodMake).agrees(24);
}

/// With this variable every fingerprint is the same.
#[test]
#[cfg(debug_assertions)]
fn a_wrong_pruning_rule_is_caught() {
    let setup = Setup {
        environment: "FORTMOD_TEST_WRONG_PRUNING=1",
        ..Setup::gfortran(System::OwnNinja)
    };
    let outcome = Trial::new(setup, 0).run(0, EDITS_PER_PROJECT, &mut Counts::default());
    assert!(outcome.is_err_and(|difference| difference.contains(".o\"")));
}
