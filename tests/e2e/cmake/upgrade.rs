//! Build folders that another version of fortmod configured are configured again.

use super::{Build, GFORTRAN, NINJA, OLDEST, PROGRAM, matrix, small_project};
use crate::space::{constant, set};

/// What FortmodAll.cmake and FortmodConfig.cmake of commit 44c790e do, in the user's cache.
const OLD_ENTRY: &str = r#"find_program(fortmod fortmod)
set_property(GLOBAL PROPERTY FORTMOD_EXECUTABLE ${fortmod})
function(_fortmod_run output list_name)
  execute_process(COMMAND ${fortmod} ${${list_name}} WORKING_DIRECTORY ${CMAKE_BINARY_DIR}
    OUTPUT_VARIABLE printed OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${output} "${printed}" PARENT_SCOPE)
endfunction()
set(arguments cmake-dir)
_fortmod_run(folder arguments)
foreach(name Enable Targets Install)
  include(${folder}/Fortmod${name}.cmake)
endforeach()
fortmod_enable()
add_executable(p main.f90 k.f90 gone.f90)"#;

matrix!(another_protocol_regenerates_the_rules_and_the_outputs_stay: ninja = OLDEST NINJA, make = OLDEST MAKE);

fn another_protocol_regenerates_the_rules_and_the_outputs_stay(
    cmake: &'static str,
    generator: &'static str,
) {
    let space = small_project(PROGRAM);
    let build = Build::start(&space, cmake, generator, "");
    space.edit(
        "build/CMakeFiles/fortmod/configuration",
        "\"version\":",
        "\"version\":9",
    );
    space.edit("main.f90", "', n", "', n + 1");
    let refused = build.build().says("another version of fortmod");
    assert_ne!(refused.status, 0);
    build.compiles(&["main.f90"]).says("1 target hooked");
    assert_eq!(build.prints("p"), "2");

    // The rules of commit 5ea534e run this.
    let old_step = space.sh("cd build && fortmod cmake scan").exits(2);
    old_step.says("build again, which runs CMake first");
    build.compiles(&[]).says("1 target hooked");
    build.does_nothing();
}

#[test]
fn the_first_releases_entry_file_still_hooks() {
    let space = small_project(OLD_ENTRY);
    space.write("gone.f90", constant("gone", "n", 1));
    let build = Build::new(&space, OLDEST, NINJA);
    build.configure(GFORTRAN).ok().says("1 target hooked");
    build.build().ok();
    space.edit("CMakeLists.txt", " gone.f90", "");
    build.follows_an_edit(2);
    assert_eq!(space.modules("build"), set(["k.mod"]));
    build.does_nothing();
}
