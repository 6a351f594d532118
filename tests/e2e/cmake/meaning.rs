//! Ordinary CMake keeps its meaning, and CMake's habits do no harm.

use super::{Build, FIND, FLANG, GFORTRAN, HEADER, HOOK_ALL, MAKE, cpu_device, matrix};
use crate::space::{Space, constant, printing};

const EVERYTHING: &str = r#"cmake_minimum_required(VERSION 3.25)
project(test C CXX)
set(CMAKE_USER_MAKE_RULES_OVERRIDE_Fortran ${CMAKE_SOURCE_DIR}/override.cmake)
find_package(Fortmod 0.1 REQUIRED)
fortmod_enable()
enable_language(Fortran)
include(CheckSourceCompiles)
check_source_compiles(Fortran "print *, OVERRIDDEN\nend" GOOD SRC_EXT F90)
check_source_compiles(Fortran "use absent\nend" BAD SRC_EXT F90)
if(NOT GOOD OR BAD)
  message(FATAL_ERROR "try_compile is wrong")
endif()
set(CMAKE_Fortran_COMPILER_LAUNCHER ${CMAKE_SOURCE_DIR}/launcher "a word")
set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE env)
# With a space in its build folder too, stock CMake + Ninja would never find its depfiles.
add_subdirectory("sub project" sub)

add_custom_command(OUTPUT made.f90 made.inc DEPENDS made.in VERBATIM
  COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/made.in made.f90
  COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/inc.in made.inc)
add_library(usage INTERFACE)
target_compile_definitions(usage INTERFACE $<$<COMPILE_LANGUAGE:Fortran>:USAGE=100> "TEXT='a$ b'")
target_sources(usage INTERFACE passed.f90)
add_library(objects OBJECT object.f90)
add_executable(p main.F90 made.f90 made.inc free.f c.c cxx.cpp $<1:chosen.F90> $<TARGET_OBJECTS:objects>)
target_include_directories(p PRIVATE ${CMAKE_BINARY_DIR})
target_link_libraries(p PRIVATE shared usage)
target_compile_options(p PRIVATE -g)
set_target_properties(p PROPERTIES LINKER_LANGUAGE Fortran)
set_source_files_properties(free.f PROPERTIES Fortran_FORMAT FREE)
set_source_files_properties(chosen.F90 PROPERTIES COMPILE_DEFINITIONS OWN=7 COMPILE_OPTIONS -fdefault-integer-8)
add_library(plugin MODULE plugin.f90)
target_link_libraries(plugin PRIVATE static)
set_target_properties(plugin PROPERTIES Fortran_COMPILER_LAUNCHER $<$<CONFIG:Never>:absent>)
"#;

const SUBPROJECT: &str = r#"project(sub Fortran)
enable_language(Fortran)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_Fortran_MODULE_DIRECTORY "${CMAKE_BINARY_DIR}/mod ules")
add_library(static STATIC body.f90 base.f90)
target_include_directories(static PUBLIC ${CMAKE_Fortran_MODULE_DIRECTORY})
add_library(shared SHARED shared.f90)
target_link_libraries(shared PUBLIC static)
"#;

const MAIN: &str = "use shared\nuse made\nuse free\nuse chosen\nuse object\nuse passed
include 'made.inc'
interface
  integer function from_c() bind(c)
  end function
  integer function from_cxx() bind(c)
  end function
end interface
print '(*(g0,:,1x))', f(), m, i, fr, own, kind(own), o, pa, from_c(), from_cxx(), &
  USAGE, OVERRIDDEN, TEXT
end
";

matrix!(every_kind_of_target: oldest_ninja = OLDEST NINJA, newest_multi = NEWEST MULTI,
    oldest_make = OLDEST MAKE, newest_make = NEWEST MAKE);

fn every_kind_of_target(cmake: &'static str, generator: &'static str) {
    let space = Space::named("pröject folder");
    let base = "module base\n interface\n  module integer function f()\n  end function\n end interface\nend\n";
    let body =
        "submodule (base) body\ncontains\n module procedure f\n  f = 1\n end procedure\nend\n";
    for (path, text) in [
        ("CMakeLists.txt", EVERYTHING),
        (
            "override.cmake",
            "set(CMAKE_Fortran_FLAGS_INIT -DOVERRIDDEN=42)\n",
        ),
        ("sub project/CMakeLists.txt", SUBPROJECT),
        ("sub project/base.f90", base),
        ("sub project/body.f90", body),
        ("sub project/shared.f90", "module shared\n use base\nend\n"),
        ("main.F90", MAIN),
        ("made.in", &constant("made", "m", 2)),
        ("inc.in", "integer, parameter :: i = 3\n"),
        ("free.f", &constant("free", "fr", 4)),
        ("chosen.F90", &constant("chosen", "own", "OWN")),
        ("object.f90", &constant("object", "o", 5)),
        ("passed.f90", &constant("passed", "pa", 6)),
        ("plugin.f90", "subroutine plugin\n use base\nend\n"),
        ("c.c", "int from_c(void) { return 9; }\n"),
        ("cxx.cpp", "extern \"C\" int from_cxx() { return 10; }\n"),
    ] {
        space.write(path, text);
    }
    space.script(
        "launcher",
        "echo \"$*\" >>\"$(dirname \"$0\")/launched\"; shift; exec \"$@\"",
    );
    space.write("launched", "");
    let build = Build::new(&space, cmake, generator);
    build
        .configure(&format!(
            "{FIND} {GFORTRAN} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
        ))
        .ok();
    build.build().ok();
    assert_eq!(build.prints("p"), "1 2 3 4 7 8 5 6 9 10 100 42 a$ b");
    build.does_nothing();
    build.configure("").ok();
    build.compiles(&[]).lacks("Linking");

    let main = space.path("main.F90").display().to_string();
    let launched = space.read("launched");
    assert!(
        launched
            .lines()
            .any(|l| l.starts_with("a word ") && l.contains(&main)),
        "{launched}"
    );
    let commands = space
        .sh("cat build/compile_commands.json")
        .says("main.F90")
        .says("c.c");
    commands.lacks("fortmod").lacks("-pp.");
    let strings = format!("readelf --debug-dump=info {}", build.program("p"));
    space.sh(&strings).says("main.F90").lacks("-pp.f");

    space.write(
        "made.in",
        "module made\n use object\n integer, parameter :: m = o * 4\nend\n",
    );
    space.edit("inc.in", "3", "30");
    build.build().ok();
    space.edit("object.f90", "5", "50");
    build.compiles(&["object.f90", "made.f90", "main.F90"]);
    assert_eq!(build.prints("p"), "1 200 30 4 7 8 50 6 9 10 100 42 a$ b");

    space.edit("main.F90", "use free", "use free\nnonsense");
    let failed = build.build().says("main.F90:4:").lacks("pp.f90:");
    assert_ne!(failed.status, 0);
}

const PREPROCESSING: &str = "add_compile_definitions(N=5)
add_executable(p main.f90 comment.f90 directives.f90 on.f90 off.F90 long.f)
set_source_files_properties(on.f90 PROPERTIES Fortran_PREPROCESS ON)
set_source_files_properties(off.F90 PROPERTIES Fortran_PREPROCESS OFF)
set_source_files_properties(long.f PROPERTIES COMPILE_OPTIONS -ffixed-line-length-132)
add_library(off target_off.F90 source_on.f90)
set_target_properties(off PROPERTIES Fortran_PREPROCESS OFF)
set_source_files_properties(source_on.f90 PROPERTIES Fortran_PREPROCESS ON)
target_link_libraries(p off)
";

fn preprocessing_is_as_chosen(cmake: &'static str, generator: &'static str, compiler: &str) {
    let unexpanded =
        |module, name| format!("module {module}\n integer, parameter :: N = 1, {name} = N\nend\n");
    let long = format!(
        "      module long\n      integer, parameter :: l = 1{:50}+ 1\n      end\n",
        ""
    );
    let directives = "module directives\n#if N == 5\n use on\n#else\n use absent\n#endif\nend\n";
    let main = "use comment\nuse directives\nuse off, only: f\nuse long\nuse target_off, only: t
use source_on\nprint '(6i1)', c, o, f, l, t, s\nend\n";
    let space = Space::with(&[
        ("CMakeLists.txt", &format!("{HEADER}{PREPROCESSING}")),
        ("main.f90", main),
        (
            "comment.f90",
            &format!("! reads src/*.f90\n{}", constant("comment", "c", 3)),
        ),
        ("directives.f90", directives),
        ("on.f90", &constant("on", "o", "N")),
        ("off.F90", &unexpanded("off", "f")),
        ("long.f", &long),
        ("target_off.F90", &unexpanded("target_off", "t")),
        ("source_on.f90", &constant("source_on", "s", "N")),
    ]);
    if generator == MAKE {
        // Only the Ninja generators preprocess a lower-case name unasked.
        space.edit("CMakeLists.txt", "(on.f90", "(on.f90 directives.f90");
    }
    let build = Build::new(&space, cmake, generator);
    build.configure(&format!("{HOOK_ALL} {compiler}")).ok();
    build.build().ok();
    assert_eq!(build.prints("p"), "351215");
    build.does_nothing();
}

matrix!(gfortran_preprocesses_as_chosen: ninja = OLDEST NINJA, make = NEWEST MAKE);
matrix!(flang_preprocesses_as_chosen: ninja = NEWEST NINJA);

fn gfortran_preprocesses_as_chosen(cmake: &'static str, generator: &'static str) {
    preprocessing_is_as_chosen(cmake, generator, GFORTRAN);
}

fn flang_preprocesses_as_chosen(cmake: &'static str, generator: &'static str) {
    preprocessing_is_as_chosen(cmake, generator, FLANG);
}

matrix!(device_code_stays_fresh_without_preprocessing: ninja = NEWEST NINJA);

fn device_code_stays_fresh_without_preprocessing(cmake: &'static str, generator: &'static str) {
    let space = Space::from("examples/lanes");
    let rules = "add_executable(p p.f90 k.F90)\nset_source_files_properties(p.f90 PROPERTIES Fortran_PREPROCESS OFF)";
    space.write("CMakeLists.txt", format!("{HEADER}{rules}\n"));
    let build = Build::new(&space, cmake, generator);
    let offload = cpu_device(&space);
    build
        .configure(&format!(
            "{HOOK_ALL} {offload} -DFORTMOD_DEVICE_FLAGS=-U__x86_64__"
        ))
        .ok();
    build.build().ok();
    space.edit("k.F90", "64\n", "32\n");
    build.compiles(&["k.F90", "p.f90"]);
    assert_eq!(space.offloaded_output("build/p"), "host 8 device 32");
}

matrix!(the_compile_step_sees_the_real_source: ninja = NEWEST NINJA, make = OLDEST MAKE);

fn the_compile_step_sees_the_real_source(cmake: &'static str, generator: &'static str) {
    let space = Space::with(&[
        (
            "CMakeLists.txt",
            &format!("{HEADER}add_executable(p main.f90 k.f90)\n"),
        ),
        ("k.f90", &constant("k", "n", 1)),
        ("main.f90", &printing("k", "n")),
    ]);
    let build = Build::new(&space, cmake, generator);
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    build.build().ok();
    space.edit("k.f90", "1", "2");
    // The layout and the device flags were settled when the build was configured.
    let variables = "FORTMOD_EXPLAIN=1 FORTMOD_LAYOUT=nonsense FORTMOD_DEVICE_FLAGS=-DX";
    let run = space.sh(&format!("{variables} {cmake} --build build")).ok();
    run.says("k.f90: ../k.f90 changed\n")
        .says("main.f90: k.mod changed\n");
}
