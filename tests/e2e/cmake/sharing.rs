//! Two targets that write one module into one folder.

use super::{Build, GFORTRAN, HEADER, HOOK_ALL, MAKE, matrix};
use crate::space::{Space, constant, printing, set};

const RULES: &str = "add_library(static STATIC k.F90 user.f90)
add_library(shared SHARED k.F90 user.f90)
add_executable(one main.f90)
add_executable(two main.f90)
target_link_libraries(one static)
target_link_libraries(two shared)
";

#[test]
fn two_targets_with_the_same_sources_both_get_a_first_pass() {
    let space = super::small_project(&RULES.replace("k.F90 user.f90", "k.f90"));
    let build = Build::start(
        &space,
        super::NEWEST,
        super::NINJA,
        "-DFORTMOD_MODULES_FIRST=always",
    );
    space.edit("k.f90", "1", "2");
    build
        .cmake("build", "--target two")
        .ok()
        .says("modules of CMakeFiles/shared.dir")
        .lacks("libstatic");
    build.build().ok().says("modules of CMakeFiles/static.dir");
    assert_eq!(build.prints("one") + &build.prints("two"), "22");
    build.does_nothing();
}

matrix!(one_module_from_two_targets: oldest_ninja = OLDEST NINJA, newest_multi = NEWEST MULTI, make = NEWEST MAKE);

fn one_module_from_two_targets(cmake: &'static str, generator: &'static str) {
    let user = "module user\n use k\n integer, parameter :: u = n\nend\n";
    let space = Space::with(&[
        (
            "CMakeLists.txt",
            &format!("{HEADER}add_compile_definitions(EXTRA=0)\n{RULES}"),
        ),
        ("k.F90", &constant("k", "n", "1 + EXTRA")),
        ("user.f90", user),
        ("main.f90", &printing("user", "u")),
    ]);
    let build = Build::new(&space, cmake, generator);
    let printed = || build.prints("one") + &build.prints("two");
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    build.build().ok();
    assert_eq!(printed(), "11");
    build.does_nothing();

    space.edit("k.F90", "1 +", "2 +");
    build.cmake("build", "--target two").ok();
    assert_eq!(build.prints("two"), "2");
    build.build().ok();
    assert_eq!(printed(), "22");
    build.does_nothing();
    space.edit("k.F90", "module k", "module k ! again");
    build.compiles(&["k.F90"]);
    build.cmake("build", "--target clean").ok();
    assert_eq!(space.modules("build"), set([]));

    // With different flags the folder can hold only one version at a time.
    let flags = "target_compile_definitions(static PRIVATE EXTRA=0)
target_compile_definitions(shared PRIVATE EXTRA=1)
add_dependencies(shared static)
add_dependencies(one two)";
    space.write("CMakeLists.txt", format!("{HEADER}{RULES}{flags}\n"));
    build.build().ok();
    assert_eq!(printed(), "23");
    space.edit("main.f90", "', u", "', u + 1");
    build.build().ok();
    assert_eq!(printed(), "34");

    space.write("rival.f90", constant("k", "n", 3));
    let rules = "add_compile_definitions(EXTRA=0)\nadd_executable(one k.F90 user.f90 main.f90)";
    space.write(
        "CMakeLists.txt",
        format!("{HEADER}{rules}\ntarget_sources(one PRIVATE rival.f90)\n"),
    );
    for _ in 0..2 {
        let failed = build.build().exits(if generator == MAKE { 2 } else { 1 });
        failed
            .says("two sources of target one would write")
            .says("k.F90")
            .says("rival.f90");
    }
    let apart = "add_executable(two rival.f90 user.f90 main.f90)";
    space.write("CMakeLists.txt", format!("{HEADER}{rules}\n{apart}\n"));
    build.build().ok();
    assert_eq!(printed(), "34");
    build.does_nothing();
}

/// gfortran removes a module file just before it puts its own in place, also another compile's.
#[test]
fn a_new_module_that_a_rival_removes_is_written_again() {
    let space = super::small_project(super::PROGRAM);
    space.script(
        "rival",
        "\"$@\" || exit; [[ -e k.mod && ! -e struck ]] || exit 0; mv k.mod struck",
    );
    let settings = "-DCMAKE_BUILD_TYPE=Debug -DCMAKE_Fortran_COMPILER_LAUNCHER=$PWD/rival";
    let build = Build::start(&space, super::OLDEST, super::NINJA, settings);
    assert!(space.exists("build/struck"));
    assert_eq!(build.prints("p"), "1");
}

matrix!(a_copied_build_folder_leaves_the_original_alone: ninja = OLDEST NINJA, make = OLDEST MAKE);

fn a_copied_build_folder_leaves_the_original_alone(cmake: &'static str, generator: &'static str) {
    let space = super::small_project(super::PROGRAM);
    let original = Build::start(&space, cmake, generator, "");
    space.sh("cp -a build copy && rm copy/CMakeCache.txt").ok();
    let copy = Build {
        folder: "copy",
        ..original
    };
    copy.configure(&format!("{} {}", super::HOOK_ALL, super::GFORTRAN))
        .ok();
    for _ in 0..2 {
        copy.cmake("build", "--clean-first").ok();
    }
    assert_eq!(copy.prints("p"), "1");
    original.compiles(&[]).lacks("Linking");
}

matrix!(a_copy_in_the_working_folder_is_rewritten_first: ninja = OLDEST NINJA, make = NEWEST MAKE);

/// The program links the static library, but the compiler finds the shared one's module first.
fn a_copy_in_the_working_folder_is_rewritten_first(cmake: &'static str, generator: &'static str) {
    let space = super::small_project(
        "add_library(shared SHARED k.f90)\nadd_library(static STATIC k.f90)\n\
         set_target_properties(static PROPERTIES Fortran_MODULE_DIRECTORY lib)\n\
         add_executable(p main.f90)\ntarget_link_libraries(p static)\n\
         target_include_directories(p PRIVATE ${CMAKE_BINARY_DIR}/lib)",
    );
    let build = Build::start(&space, cmake, generator, "");
    space.fortmod("check -B build").ok();
    space.edit("k.f90", "1", "2");
    build.cmake("build", "--target p").ok();
    assert_eq!(build.prints("p"), "2");
}
