//! One folder of sources, built through each build system that fortmod serves.

use crate::space::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Door {
    OwnNinja,
    CmakeNinja,
    CmakeMake,
    Make,
    Meson,
}

/// One test for each door.
macro_rules! through_each_door {
    ($test:ident) => {
        $crate::compilers::doors::through_each_door!($test: own_ninja = OwnNinja,
            cmake_ninja = CmakeNinja, cmake_make = CmakeMake, make = Make, meson = Meson);
    };
    ($test:ident: $($name:ident = $door:ident),+) => {
        mod $test {
            $(#[test]
            fn $name() {
                super::$test($crate::compilers::doors::Door::$door);
            })+
        }
    };
}
pub(super) use through_each_door;

pub struct Project<'a> {
    space: &'a Space,
    door: Door,
    sources: Vec<&'a str>,
    build: String,
}

impl Door {
    /// The last source has the main program, and is named after it. The others make up a library.
    pub fn configure<'a>(
        self,
        space: &'a Space,
        compiler: &str,
        flags: &str,
        sources: &[&'a str],
    ) -> Project<'a> {
        let (main, library) = sources.split_last().unwrap();
        let name = stem(main);
        let build = match self {
            Self::OwnNinja => format!("fortmod build --compiler {compiler} -- {flags}"),
            Self::CmakeNinja | Self::CmakeMake => {
                let library = library.join(" ");
                space.write("CMakeLists.txt", format!(
                    "cmake_minimum_required(VERSION 3.25)\nproject(test Fortran)\nadd_library(parts {library})\n\
                     add_executable({name} {main})\ntarget_link_libraries({name} parts)\n"
                ));
                let generator = if self == Self::CmakeMake {
                    "'Unix Makefiles'"
                } else {
                    "Ninja"
                };
                let hook = "-DCMAKE_PROJECT_INCLUDE=\"$(fortmod cmake-dir)/FortmodAll.cmake\"";
                // Older CMake does not know LFortran.
                let cmake = if compiler == "lfortran" {
                    "cmake-newest"
                } else {
                    "cmake"
                };
                space
                    .sh(&format!(
                        "FC={compiler} FFLAGS=\"{flags}\" {cmake} -B build -G {generator} {hook}"
                    ))
                    .ok();
                format!("{cmake} --build build")
            }
            Self::Make => {
                let objects =
                    Vec::from_iter(sources.iter().map(|source| format!("{}.o", stem(source))));
                let compile = "\n\t$(FC) $(FFLAGS) -c $<\n";
                space.write("Makefile", format!(
                    "{name}: {}\n\t$(FC) $(FFLAGS) -o $@ $^\n%.o: %.f90{compile}%.o: %.F90{compile}",
                    objects.join(" ")
                ));
                format!("fortmod make FC={compiler} FFLAGS=\"{flags}\"")
            }
            Self::Meson => {
                space.write(
                    "meson.build",
                    format!(
                        "project('test', 'fortran', default_options: ['warning_level=0'])\n\
                     executable('{name}', '{main}', link_with: static_library('parts', '{}'))\n",
                        library.join("', '")
                    ),
                );
                space
                    .sh(&format!(
                        "FC='fortmod -- {compiler}' FFLAGS=\"{flags}\" meson setup build"
                    ))
                    .ok();
                "ninja -C build".into()
            }
        };
        Project {
            space,
            door: self,
            sources: sources.into(),
            build,
        }
    }
}

fn stem(source: &str) -> &str {
    source.split('.').next().unwrap()
}

impl Project<'_> {
    /// Builds, and returns the sources whose objects were written, in their given order.
    #[track_caller]
    pub fn build(&self) -> Vec<&str> {
        self.space.write("../before", "");
        self.space.sh(&self.build).ok();
        let objects = self
            .space
            .output("find . -name '*.o' -newer ../before -printf '%f\\n'");
        let is_new = |source: &&str| objects.lines().any(|object| stem(object) == stem(source));
        self.sources.iter().copied().filter(is_new).collect()
    }

    pub fn program(&self) -> String {
        let folder = match self.door {
            Door::OwnNinja => "build/bin",
            Door::Make => ".",
            _ => "build",
        };
        format!("{folder}/{}", stem(self.sources.last().unwrap()))
    }
}
