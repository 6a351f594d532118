//! Real CMake, with each generator. Configuring is slow, so a test asks much of one build folder.

mod clusters;
mod commands;
mod coverage;
mod differential;
mod hidden_edges;
mod install;
mod lanes;
mod layers;
mod layouts;
mod meaning;
mod modules_first;
mod own_modules;
mod rebuilds;
mod refusals;
mod sharing;
mod standalone;
mod upgrade;

use crate::space::{Run, Space, constant, printing};
use std::collections::BTreeSet;

const OLDEST: &str = "cmake";
const NEWEST: &str = "cmake-newest";
const NINJA: &str = "Ninja";
const MULTI: &str = "Ninja Multi-Config";
const MAKE: &str = "Unix Makefiles";

const HOOK_ALL: &str = "-DCMAKE_PROJECT_INCLUDE=\"$(fortmod cmake-dir)/FortmodAll.cmake\"";
const FIND: &str = "-DFortmod_DIR=\"$(fortmod cmake-dir)\"";
const GFORTRAN: &str = "-DCMAKE_Fortran_COMPILER=gfortran";
const FLANG: &str = "-DCMAKE_Fortran_COMPILER=flang-22";
const GFX90A_OPTIONS: &str = "add_compile_options(-fopenmp --offload-arch=gfx90a -nogpulib)";
const HEADER: &str = "cmake_minimum_required(VERSION 3.25)\nproject(test Fortran)\n";

/// One test for each (name: CMake, generator).
macro_rules! matrix {
    ($test:ident: $($name:ident = $cmake:ident $generator:ident),+ $(,)?) => {
        mod $test {
            $(#[test]
            fn $name() {
                super::$test($crate::cmake::$cmake, $crate::cmake::$generator);
            })+
        }
    };
}
use matrix;

struct Build<'a> {
    space: &'a Space,
    cmake: &'static str,
    generator: &'static str,
    folder: &'static str,
}

impl<'a> Build<'a> {
    fn new(space: &'a Space, cmake: &'static str, generator: &'static str) -> Self {
        Self {
            space,
            cmake,
            generator,
            folder: "build",
        }
    }

    fn configure(&self, arguments: &str) -> Run {
        let (cmake, folder, generator) = (self.cmake, self.folder, self.generator);
        self.space
            .sh(&format!("{cmake} -B {folder} -G '{generator}' {arguments}"))
    }

    /// Configures with the hook and gfortran, and builds.
    #[track_caller]
    fn start(space: &'a Space, cmake: &'static str, generator: &'static str, more: &str) -> Self {
        let build = Self::new(space, cmake, generator);
        build
            .configure(&format!("{HOOK_ALL} {GFORTRAN} {more}"))
            .ok();
        build.build().ok();
        build
    }

    /// Gives the constant of `small_project` a new value, which the program `p` then has to print.
    #[track_caller]
    fn follows_an_edit(&self, value: u32) {
        self.space.write("k.f90", constant("k", "n", value));
        self.build().ok();
        assert_eq!(self.prints("p"), value.to_string());
    }

    fn cmake(&self, action: &str, more: &str) -> Run {
        let config = if self.generator == MULTI {
            "--config Debug"
        } else {
            ""
        };
        let (cmake, folder) = (self.cmake, self.folder);
        self.space
            .sh(&format!("{cmake} --{action} {folder} {config} {more}"))
    }

    fn build(&self) -> Run {
        self.cmake("build", "-j2")
    }

    /// The build succeeds, and compiles exactly the sources of these file names.
    #[track_caller]
    fn compiles(&self, sources: &[&str]) -> Run {
        let run = self.build().ok();
        let objects = run
            .output
            .lines()
            .filter(|line| line.contains("Building Fortran object"));
        let found: BTreeSet<_> = objects
            .filter_map(|line| {
                line.rsplit('/')
                    .next()?
                    .trim_end_matches('\'')
                    .strip_suffix(".o")
            })
            .collect();
        assert_eq!(found, sources.iter().copied().collect(), "{}", run.output);
        run
    }

    #[track_caller]
    fn does_nothing(&self) {
        let run = self.compiles(&[]).lacks("Linking");
        if self.generator != MAKE {
            run.did_nothing();
        }
    }

    fn program(&self, name: &str) -> String {
        let config = if self.generator == MULTI {
            "Debug/"
        } else {
            ""
        };
        format!("{}/{config}{name}", self.folder)
    }

    fn prints(&self, name: &str) -> String {
        self.space.output(&self.program(name))
    }
}

/// Arguments that make the CPU an offload device for the whole project.
fn cpu_device(space: &Space) -> String {
    let flags = space.cpu_device_flags();
    let (compile, link) = flags.split_at(flags.find("-Xoffload-linker").unwrap());
    format!("{FLANG} -DCMAKE_Fortran_FLAGS='{compile}' -DCMAKE_EXE_LINKER_FLAGS='{link}'")
}

/// `k.f90` has the constant `n`, which is 1, and `main.f90` prints it.
fn small_project(rules: &str) -> Space {
    Space::with(&[
        ("CMakeLists.txt", &format!("{HEADER}{rules}\n")),
        ("k.f90", &constant("k", "n", 1)),
        ("main.f90", &printing("k", "n")),
    ])
}

const PROGRAM: &str = "add_executable(p main.f90 k.f90)";

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// CMake wraps its messages.
fn unwrapped(mut run: Run) -> Run {
    run.output = Vec::from_iter(run.output.split_whitespace()).join(" ");
    run
}
