//! The build systems through which the edits are built. Each builds `../project` in `../build`,
//! with modules in `mod` and the program at `bin/main`.

use crate::space::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    OwnNinja,
    CmakeNinja,
    CmakeMake,
    /// `fortmod compile` in a Makefile that includes the output of `fortmod scan`.
    Launcher,
    /// `fortmod make`, on a Makefile that knows no order.
    FortmodMake,
}

/// A compiler, with the options that fortmod gets and the flags that the compiler gets.
pub struct Tools {
    pub compiler: &'static str,
    /// Empty without offload.
    pub device_flags: &'static str,
    pub flags: String,
    pub modules_first: &'static str,
}

impl Tools {
    pub fn is_ifx(&self) -> bool {
        self.compiler == "ifx"
    }

    /// The module folder follows it directly.
    pub fn module_flag(&self) -> &'static str {
        if self.is_ifx() { "-module " } else { "-J" }
    }
}

impl System {
    /// The build files that list `sources`.
    pub fn files(self, tools: &Tools, sources: &[String]) -> Vec<(String, String)> {
        let (flags, module_flag) = (&tools.flags, tools.module_flag());
        let objects: Vec<_> = sources
            .iter()
            .rev()
            .map(|source| format!("project/{}", object_name(source)))
            .collect();
        let makefile = |head: &str, launcher: &str| {
            let rule = |ending| {
                format!(
                    "project/%.o: ../project/%.{ending} ; {launcher}../fc {flags} {module_flag}mod -c $< -o $@\n"
                )
            };
            let (objects, rules) = (objects.join(" "), ["F90", "f90", "f"].map(rule).concat());
            // `fortmod make` sees by itself that the list of objects has changed.
            let list = if self == Self::Launcher {
                "Makefile"
            } else {
                ""
            };
            let link = format!(
                "bin/main: {objects} {list} ; {} {flags} {objects} -o $@\n",
                tools.compiler
            );
            (
                "../build/Makefile".to_owned(),
                format!("{link}{rules}{head}"),
            )
        };
        match self {
            Self::OwnNinja => Vec::new(),
            Self::CmakeNinja | Self::CmakeMake => {
                let text = format!(
                    "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\n\
                     set(CMAKE_Fortran_MODULE_DIRECTORY ${{CMAKE_BINARY_DIR}}/mod)\n\
                     set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${{CMAKE_BINARY_DIR}}/bin)\n\
                     add_library(parts OBJECT {})\nadd_executable(main main.f90)\ntarget_link_libraries(main parts)\n",
                    sources[..sources.len() - 1].join(" ")
                );
                vec![("CMakeLists.txt".into(), text)]
            }
            Self::Launcher => {
                let head = format!(
                    "include modules.mk\nmodules.mk: always\n\
                     \t@fortmod scan ../project --format make --object-folder . --compiler ../fc -- {flags} {module_flag}mod > $@.new\n\
                     \t@cmp -s $@.new $@ || cp $@.new $@\n\
                     $(shell rm -f $(filter-out $(FORTMOD_MODULES),$(wildcard mod/*)))\n.PHONY: always\n"
                );
                vec![makefile(&head, "fortmod compile -- ")]
            }
            Self::FortmodMake => vec![makefile("", "")],
        }
    }

    pub fn configure(self, space: &Space, tools: &Tools) {
        let Tools {
            flags,
            device_flags,
            modules_first,
            ..
        } = tools;
        let cmake = |generator| {
            format!(
                "FC=$(realpath ../fc) FFLAGS='{flags}' cmake -B ../build -G '{generator}' -DFORTMOD_MODULES_FIRST={modules_first} \
                 -DCMAKE_PROJECT_INCLUDE=$(fortmod cmake-dir)/FortmodAll.cmake"
            )
        };
        let command = match self {
            Self::OwnNinja => format!(
                "fortmod ninja -B ../build --modules-first={modules_first} --compiler ../fc --device-flags='{device_flags}' -- {flags}"
            ),
            Self::CmakeNinja => cmake("Ninja"),
            Self::CmakeMake => cmake("Unix Makefiles"),
            Self::Launcher | Self::FortmodMake => "mkdir -p ../build/{mod,bin,project}".into(),
        };
        space.sh(&command).ok();
    }

    pub fn command(self) -> &'static str {
        match self {
            Self::OwnNinja | Self::CmakeNinja => "ninja -C ../build",
            Self::CmakeMake | Self::Launcher => "make -j3 -C ../build",
            Self::FortmodMake => "fortmod make -j3 -C ../build",
        }
    }

    /// gfortran's debug information names it.
    pub fn module_folder_of_program(self) -> &'static str {
        match self {
            Self::OwnNinja => "private/main",
            _ => "mod",
        }
    }

    /// The folder of the sources as this system spells it for the compiler, which embeds it.
    pub fn source_folder(self, space: &Space) -> String {
        match self {
            Self::CmakeNinja | Self::CmakeMake => space.root.display().to_string(),
            _ => "../project".into(),
        }
    }
}

pub fn object_name(source: &str) -> String {
    format!("{}.o", source.split('.').next().unwrap())
}
