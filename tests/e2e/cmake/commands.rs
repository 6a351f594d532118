//! The scan follows the command that really compiles, and that command means what it does in stock CMake.

use super::{
    Build, GFORTRAN, HEADER, HOOK_ALL, NEWEST, NINJA, OLDEST, PROGRAM, matrix, small_project,
};
use crate::space::{Space, constant};

const CONDITIONAL: &str = "#include \"site.h\"\n#if WITH_K\nuse k\n#endif\nprint '(i0)', n\nend\n";

matrix!(make_and_the_shell_expand_the_flags: oldest = OLDEST MAKE, newest = NEWEST MAKE);

fn make_and_the_shell_expand_the_flags(cmake: &'static str, generator: &'static str) {
    let space = small_project(
        r#"enable_language(C)
string(APPEND CMAKE_Fortran_FLAGS " -I$(SITE)")
set_source_files_properties(main.F90 PROPERTIES COMPILE_FLAGS "`echo -DLEVEL=1`")
set(CMAKE_Fortran_COMPILE_OBJECT "LC_ALL=C ${CMAKE_Fortran_COMPILE_OBJECT} -DIN_RULE=1")
add_executable(p main.F90 k.f90 c.c)"#,
    );
    space.write("main.F90", CONDITIONAL);
    space.write("site/site.h", "#define WITH_K (LEVEL && IN_RULE)\n");
    space.write("c.c", "int one(void) { return 1; }\n");
    let compilers = "CC='env gcc' FC='env gfortran'";
    space
        .sh(&format!(
            "{compilers} {cmake} -B build -G '{generator}' {HOOK_ALL}"
        ))
        .ok();
    assert!(!space.exists("build/compile_commands.json"));
    let make = |goal: &str| {
        space
            .sh(&format!("make -C build SITE=\"$PWD/site\" {goal}"))
            .ok();
        space.output("build/p")
    };
    assert_eq!(make(""), "1");
    space.edit("k.f90", "1", "2");
    assert_eq!(make(""), "2");
    space.write("site/site.h", "integer, parameter :: n = 3\n");
    assert_eq!(make("p/fast"), "3");
}

#[test]
fn a_flag_of_the_compile_rule_reaches_the_scan_under_ninja() {
    let space = small_project(&format!(
        "string(APPEND CMAKE_Fortran_COMPILE_OBJECT \" -fopenmp\")\n{PROGRAM}"
    ));
    space.edit("main.f90", "use k", "!$ use k");
    space
        .sh(&format!(
            "FC='nice -n1 gfortran' cmake -B build -G Ninja {HOOK_ALL}"
        ))
        .ok();
    let build = Build::new(&space, OLDEST, NINJA);
    build.follows_an_edit(2);
    build.follows_an_edit(3);
}

matrix!(a_compile_that_the_scan_did_not_foresee_fails: ninja = NEWEST NINJA, make = OLDEST MAKE);

fn a_compile_that_the_scan_did_not_foresee_fails(cmake: &'static str, generator: &'static str) {
    let space = small_project("add_executable(p main.F90 k.f90)");
    space.write("main.F90", "#ifdef LATE\nuse k\n#endif\nend\n");
    let build = Build::start(&space, cmake, generator, "");
    // This runs ahead of the launcher, so neither the scan nor CMake knows of its flag.
    space.script(
        "late",
        "[[ $2 == cmake-step ]] && exec \"$@\" -DLATE; exec \"$@\"",
    );
    let rule = "set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ${CMAKE_SOURCE_DIR}/late)\nadd_executable";
    space.edit("CMakeLists.txt", "add_executable", rule);
    space.edit("main.F90", "end\n", "end program\n");
    for _ in 0..2 {
        let failed = build
            .build()
            .says("uses module `k`, which the scan did not declare");
        assert_ne!(failed.status, 0);
    }
}

#[test]
fn macros_work_without_a_directive_under_ninja() {
    let rules = "add_library(grid INTERFACE)
target_compile_options(grid INTERFACE -cpp)
add_compile_definitions(MAXTRK=500)
add_library(off off.f90)
set_target_properties(off PROPERTIES Fortran_PREPROCESS OFF)
target_link_libraries(off PRIVATE grid)
add_executable(p main.f own.f90 named.f90 comment.f90)
target_link_libraries(p off)";
    let named = |module| {
        format!("module {module}\n integer, parameter :: MAXTRK = 2, {module}_n = MAXTRK\nend\n")
    };
    let main = "      use own\n      use comment\n      use off, only: off_n\n      use named, only: named_n
      n = MAXTRK\n      print '(*(i0,:,1x))', n, gnu, off_n, named_n, c\n      end\n";
    let space = Space::with(&[
        ("CMakeLists.txt", &format!("{HEADER}{rules}\n")),
        ("main.f", main),
        ("own.f90", &constant("own", "gnu", "__GFORTRAN__")),
        ("comment.f90", &constant("comment", "c", "4 /* four */")),
        ("off.f90", &named("off")),
        ("named.f90", &named("named")),
    ]);
    let build = Build::new(&space, OLDEST, NINJA);
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    let run = build
        .build()
        .ok()
        .says("compiles only if it is not preprocessed");
    run.says("/named.f90\n").lacks("/off.f90\n").lacks("Error");
    assert_eq!(build.prints("p"), "500 1 2 2 4");
    build.does_nothing();
}

#[test]
fn objects_may_end_in_obj() {
    let space = small_project(PROGRAM);
    let build = Build::start(&space, NEWEST, NINJA, "-DCMAKE_SYSTEM_NAME=Generic");
    assert!(space.exists("build/CMakeFiles/p.dir/k.f90.obj"));
    build.follows_an_edit(2);
}

#[test]
fn an_object_library_is_awaited_through_add_dependencies() {
    let space = small_project(
        "add_library(front OBJECT main.f90)\nadd_library(base OBJECT k.f90)\nadd_dependencies(front base)
add_executable(p $<TARGET_OBJECTS:base> $<TARGET_OBJECTS:front>)",
    );
    let build = Build::new(&space, NEWEST, NINJA);
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    build.cmake("build", "--target front").ok();
    build.follows_an_edit(2);
    build.does_nothing();
}

matrix!(each_scan_gets_its_own_flags_with_response_files: oldest = OLDEST NINJA, newest = NEWEST NINJA);

fn each_scan_gets_its_own_flags_with_response_files(cmake: &'static str, generator: &'static str) {
    let space = small_project(
        "foreach(n RANGE 7)
  configure_file(named.F90 s${n}.F90)
  set_source_files_properties(${CMAKE_BINARY_DIR}/s${n}.F90 PROPERTIES COMPILE_DEFINITIONS NAME=m${n})
  list(APPEND sources ${CMAKE_BINARY_DIR}/s${n}.F90)
endforeach()
add_library(named ${sources})",
    );
    space.write("named.F90", "module NAME\nend\n");
    let build = Build::new(&space, cmake, generator);
    let settings = format!("{HOOK_ALL} {GFORTRAN} -DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON");
    build.configure(&settings).ok();
    build.cmake("build", "-j8").ok();
    assert_eq!(space.modules("build").len(), 8);
    build.does_nothing();
}
