//! `fortmod exec` and `fortmod cmake`: builds that a script, a preset or a superbuild starts.

use super::{PROGRAM, chain, compiled};
use crate::space::{Run, Space};

const PROJECT: &str = "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\nadd_executable(prog a.f90 b.f90 c.f90)\n";

/// Each source of the chain went through the compile step, and only once.
#[track_caller]
fn compiles_once(space: &Space, line: &str) -> Run {
    let run = space.sh(&format!("FORTMOD_EXPLAIN=1 {line}")).ok();
    let sources = compiled(&run);
    let names = sources.iter().filter_map(|path| path.rsplit('/').next());
    let names = Vec::from_iter(names.filter(|name| name.ends_with(".f90")));
    assert_eq!(names, ["a.f90", "b.f90", "c.f90"], "{}", run.output);
    run
}

#[track_caller]
fn records_no_stand_in(space: &Space, build: &str) {
    let cache = space.read(&format!("{build}/CMakeCache.txt"));
    assert!(
        cache.contains("CMAKE_MAKE_PROGRAM") && !cache.contains("fortmod-exec-"),
        "{cache}"
    );
}

#[test]
fn each_make_of_a_script_goes_through_fortmod_once() {
    for make in [
        "make",
        "gmake",
        "$(command -v make)",
        "fortmod make",
        "fortmod exec -- make",
    ] {
        let space = chain(&format!("{PROGRAM}%.o: %.f90\n\t$(FC) -c $<\n"));
        space.write("top.mk", "all:\n\t$(MAKE)\n\t$(shell command -v make)\n");
        space.script("build", &format!("{make} -j4 -f top.mk"));
        let run = compiles_once(&space, "fortmod exec -- ./build");
        assert_eq!(run.output.matches("3 files: 3 compiled").count(), 1);
        assert_eq!(space.output("./prog"), "3");
    }
}

#[test]
fn the_command_keeps_its_words_and_its_status() {
    let space = Space::new();
    space
        .fortmod("exec -- sh -c 'echo \"$1\"; exit 7' - '--a $b'")
        .exits(7)
        .says("--a $b");
    space
        .fortmod("exec -- no-such-script")
        .exits(2)
        .says("no-such-script");
    space.fortmod("exec").exits(2).says("COMMAND");
}

#[test]
fn a_script_configures_with_the_hook_and_its_make_is_left_to_cmake() {
    let space = chain("");
    space.write("CMakeLists.txt", PROJECT);
    space.script(
        "build",
        "mkdir out && cd out && cmake .. && FORTMOD_LOG=debug make -j4",
    );
    compiles_once(&space, "fortmod exec -- ./build").lacks("inert_make");
    records_no_stand_in(&space, "out");
    space.edit("c.f90", "= 1", "= 5");
    compiles_once(&space, "FORTMOD_LOG=debug fortmod make -C out").lacks("inert_make");
    assert_eq!(space.output("out/prog"), "7");
}

#[test]
fn the_children_of_a_superbuild_are_reached() {
    let space = chain("");
    space.write("CMakeLists.txt", PROJECT);
    space.write("own.cmake", "message(STATUS \"own include\")\n");
    space.write(
        "super/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.25)\nproject(super NONE)\ninclude(ExternalProject)\n\
         ExternalProject_Add(inner SOURCE_DIR ${CMAKE_SOURCE_DIR}/.. BINARY_DIR inner INSTALL_COMMAND \"\"\n\
         CMAKE_ARGS -DCMAKE_PROJECT_INCLUDE=${CMAKE_SOURCE_DIR}/../own.cmake)\n",
    );
    compiles_once(
        &space,
        "fortmod exec -- sh -c 'cmake -S super -B out && cmake --build out'",
    )
    .says("own include");
    records_no_stand_in(&space, "out");
    records_no_stand_in(&space, "out/inner");
    assert_eq!(space.output("out/inner/prog"), "3");
    let recorded = space.output("cat out/inner/CMakeFiles/*/CMakeSystem.cmake");
    assert!(recorded.contains("/data/fortmod/cmake/"), "{recorded}");
}

#[test]
fn fortmod_cmake_keeps_the_includes_of_a_preset() {
    let space = chain("");
    space.write("CMakeLists.txt", PROJECT);
    for name in ["each", "top"] {
        space.write(
            &format!("{name}.cmake"),
            format!("message(STATUS \"{name} include\")\n"),
        );
    }
    space.write(
        "CMakePresets.json",
        r#"{"version": 3, "configurePresets": [{"name": "p", "generator": "Ninja", "binaryDir": "out",
            "cacheVariables": {"CMAKE_PROJECT_INCLUDE": "${sourceDir}/each.cmake",
                "CMAKE_PROJECT_TOP_LEVEL_INCLUDES": "${sourceDir}/top.cmake"}}],
            "buildPresets": [{"name": "p", "configurePreset": "p"}]}"#,
    );
    for _ in 0..2 {
        space
            .fortmod("cmake --preset p")
            .ok()
            .says("each include")
            .says("top include");
    }
    compiles_once(&space, "fortmod cmake --build --preset p");
    assert_eq!(space.output("out/prog"), "3");
    space.fortmod("cmake -E echo text").ok().says("text");
}
