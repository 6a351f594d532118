//! Configuring says what is hooked, and what is not hooked builds as it does without fortmod.

use super::{
    Build, FIND, GFORTRAN, HEADER, HOOK_ALL, MAKE, NEWEST, NINJA, OLDEST, PROGRAM, matrix,
    small_project, unwrapped,
};

matrix!(a_subproject_leaves_its_parent_alone: ninja = NEWEST NINJA, oldest_make = OLDEST MAKE, newest_make = NEWEST MAKE);

fn a_subproject_leaves_its_parent_alone(cmake: &'static str, generator: &'static str) {
    let space = small_project(
        "set(CMAKE_Fortran_MODULE_DIRECTORY ${CMAKE_BINARY_DIR}/mod)
add_subdirectory(dep)\nadd_executable(p main.f90)\ntarget_link_libraries(p dep)",
    );
    let rules = "project(dep Fortran)\nfind_package(Fortmod REQUIRED)\nfortmod_enable()\nadd_library(dep ../k.f90)\n";
    space.write("dep/CMakeLists.txt", rules);
    let build = Build::new(&space, cmake, generator);
    let run = build
        .configure(&format!("{FIND} {GFORTRAN}"))
        .ok()
        .lacks("Warning");
    let version = space.output("fortmod --version");
    run.says(&format!("-- {version}: 1 target hooked (dep);"))
        .says("1 target left to stock CMake (p)");
    build.follows_an_edit(2);
    build.follows_an_edit(3);
    build.does_nothing();
}

#[test]
fn the_children_of_a_superbuild_are_covered_by_the_recipe() {
    let space = small_project(PROGRAM);
    let rules = "include(ExternalProject)
ExternalProject_Add(inner SOURCE_DIR ${CMAKE_SOURCE_DIR}/.. BINARY_DIR inner INSTALL_COMMAND \"\")";
    space.write(
        "super/CMakeLists.txt",
        format!("{}{rules}\n", HEADER.replace("Fortran", "NONE")),
    );
    let run = Build::new(&space, NEWEST, NINJA)
        .configure(&format!("-S super {HOOK_ALL}"))
        .ok();
    let run = run
        .says("no target hooked")
        .says("covers 1 target of ExternalProject (inner) only if");
    let recipe = run
        .output
        .lines()
        .find(|line| line.contains("CMAKE_TOOLCHAIN_FILE="))
        .unwrap();
    space
        .sh(&format!("{recipe} FC=gfortran ninja -C build"))
        .ok()
        .says("1 target hooked (p)");
    assert_eq!(space.output("build/inner/p"), "1");
}

#[test]
fn the_hook_outlasts_a_rules_override_and_enable_language() {
    let space = small_project(&format!(
        "set(CMAKE_USER_MAKE_RULES_OVERRIDE_Fortran ${{CMAKE_SOURCE_DIR}}/rules.cmake)\nenable_language(Fortran)\n{PROGRAM}"
    ));
    space.edit("CMakeLists.txt", "test Fortran", "test NONE");
    space.write("rules.cmake", "set(CMAKE_Fortran_FLAGS_INIT -g)\n");
    let build = Build::new(&space, OLDEST, NINJA);
    build
        .configure(&format!("{HOOK_ALL} {GFORTRAN}"))
        .ok()
        .says("1 target hooked (p)");
    build.follows_an_edit(2);
}

#[test]
fn a_rule_of_two_steps_is_left_to_stock_cmake() {
    let rule = r#"set(CMAKE_Fortran_COMPILE_OBJECT "cp <SOURCE> <OBJECT>.f90"
  "<CMAKE_Fortran_COMPILER> <INCLUDES> <FLAGS> -c <OBJECT>.f90 -o <OBJECT>")"#;
    let space = small_project(&format!("{rule}\n{PROGRAM}"));
    let build = Build::new(&space, OLDEST, MAKE);
    let run = unwrapped(build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok());
    run.says("cannot hook the target p")
        .says("CMAKE_Fortran_COMPILE_OBJECT")
        .says("1 target left to stock CMake");
    build.follows_an_edit(2);
    build.follows_an_edit(3);
}
