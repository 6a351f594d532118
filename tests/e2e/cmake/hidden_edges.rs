//! Dependencies that a project does not declare, and changes that dates do not show.

use super::{
    Build, FLANG, GFORTRAN, GFX90A_OPTIONS, HOOK_ALL, MAKE, NEWEST, NINJA, OLDEST, PROGRAM, matrix,
    small_project,
};
use crate::space::{GFX90A, constant, printing, set};

matrix!(an_undeclared_provider_is_followed: ninja = OLDEST NINJA, make = NEWEST MAKE);

fn an_undeclared_provider_is_followed(cmake: &'static str, generator: &'static str) {
    let unlinked = "add_library(user user.f90)\nadd_library(k k.f90)\nadd_executable(p main.f90)\ntarget_link_libraries(p user k)";
    let by_command = "add_custom_command(OUTPUT k.o COMMAND gfortran -c ${CMAKE_SOURCE_DIR}/k.f90 DEPENDS k.f90)
add_custom_target(by_hand DEPENDS k.o)\nadd_executable(p main.f90 user.f90 k.o)\nadd_dependencies(p by_hand)";
    let behind_a_stamp = "add_custom_command(OUTPUT stamp DEPENDS k.f90 COMMAND cp ${CMAKE_SOURCE_DIR}/k.f90 k.h COMMAND touch stamp)
add_custom_target(headers DEPENDS stamp)\nadd_executable(p main.f90 user.f90 including.F90)
target_include_directories(p PRIVATE ${CMAKE_BINARY_DIR})\nadd_dependencies(p headers)";
    let conditional = "add_library(k k.f90)\nadd_library(idle idle.f90)\nadd_executable(p main.f90 user.f90)
target_link_libraries(idle $<$<Fortran_COMPILER_ID:GNU>:k>)\ntarget_link_libraries(p $<$<Fortran_COMPILER_ID:GNU>:idle>)";
    for rules in [unlinked, by_command, behind_a_stamp, conditional] {
        let space = small_project(rules);
        space.write(
            "user.f90",
            "module user\n use k, only: m => n\n integer, parameter :: n = m\nend\n",
        );
        space.write("main.f90", printing("user", "n"));
        space.write("including.F90", "#include \"k.h\"\n");
        space.write("idle.f90", constant("idle", "i", 1));
        let build = Build::start(&space, cmake, generator, "");
        build.follows_an_edit(2);
        build.follows_an_edit(3);
    }
}

matrix!(one_folder_through_its_changes: ninja = NEWEST NINJA, make = OLDEST MAKE);

fn one_folder_through_its_changes(cmake: &'static str, generator: &'static str) {
    let space = small_project(PROGRAM);
    let build = Build::start(&space, cmake, generator, "-Werror=dev --warn-uninitialized");
    space.write("../older.f90", constant("k", "n", 2));
    space
        .sh("touch -d 2001-01-01 ../older.f90 && mv ../older.f90 k.f90")
        .ok();
    build.build().ok().lacks("Configuring done");
    assert_eq!(build.prints("p"), "2");

    space
        .sh("sed -i s/2/5/ k.f90 && fortmod build -B build && sed s/5/6/ k.f90 >../older.f90")
        .ok();
    space.sh("touch -d 2001-01-01 ../older.f90 && cp -p ../older.f90 k.f90 && fortmod build -B build").ok();
    assert_eq!(build.prints("p"), "6");

    // gfortran looks for a module of the same file in the working folder first.
    for value in [3, 4] {
        space.write(
            "main.f90",
            constant("own", "n", value) + &printing("own", "n"),
        );
        build.build().ok();
        assert_eq!(build.prints("p"), value.to_string());
    }

    space.write("main.f90", printing("k", "n"));
    build.build().ok();
    space.edit("CMakeLists.txt", " k.f90", "");
    assert_ne!(build.build().says("k.mod").status, 0);
}

#[test]
fn the_failed_command_can_be_pasted() {
    let space = small_project(&format!(
        "{PROGRAM}\ntarget_compile_definitions(p PRIVATE MINE=1)"
    ));
    let build = Build::start(&space, NEWEST, NINJA, "");
    space.edit("k.f90", "= 1", "= wrong");
    let failed = build.build().exits(1);
    let mut lines = failed
        .output
        .lines()
        .skip_while(|line| !line.starts_with("FAILED"));
    let command = lines.nth(1).unwrap();
    assert!(
        command.contains("-DMINE=1") && command.contains("/project/k.f90"),
        "{command}"
    );
    space
        .sh(&format!("cd build && {command}"))
        .exits(1)
        .says("wrong");
}

#[test]
fn two_builds_in_one_folder_take_turns() {
    let space = small_project(PROGRAM);
    space.script("held", "if [[ -e ../hold && $* != *'-###'* ]]; then touch ../begun; while [[ -e ../hold ]]; do sleep 0.05; done; fi; exec \"$@\"");
    let build = Build::start(
        &space,
        OLDEST,
        NINJA,
        "-DCMAKE_Fortran_COMPILER_LAUNCHER=$PWD/held",
    );
    space.edit("k.f90", "1", "2");
    let both = "touch hold; fortmod build -B build & until [[ -e begun ]]; do sleep 0.05; done
fortmod build -B build >../second 2>&1 & until grep -q waiting ../second; do sleep 0.05; done; rm hold; wait";
    space.sh(&format!("timeout 120 bash -c '{both}'")).ok();
    assert!(!space.read("../second").contains("Building"));
    assert_eq!(build.prints("p"), "2");
}

#[test]
fn what_a_first_pass_must_not_change() {
    let space = small_project(
        "add_executable(p main.f90 k.f90 plain.f90)\nset(CMAKE_Fortran_FLAGS --coverage)",
    );
    let options = "module k\nuse iso_fortran_env\ninteger, parameter :: n = index(compiler_options(), 'syntax')\nend\n";
    space.write("k.f90", options);
    space.write(
        "plain.f90",
        "module plain\ncontains\nsubroutine s\nend subroutine\nend\n",
    );
    let build = Build::start(&space, OLDEST, NINJA, "-DFORTMOD_MODULES_FIRST=always");
    assert_eq!(build.prints("p"), "0");
    assert_eq!(
        space.output("find build -name '*.gcno' ! -path '*/p.dir/*.f90.gcno'"),
        ""
    );
}

#[test]
fn a_file_set_is_hooked() {
    let space = small_project(
        "add_executable(p)\ntarget_sources(p PRIVATE FILE_SET SOURCES FILES main.f90 k.f90)",
    );
    let build = Build::new(&space, NEWEST, NINJA);
    build
        .configure(&format!("{HOOK_ALL} {GFORTRAN} -Werror=uninitialized"))
        .ok()
        .says("1 target hooked");
    build.follows_an_edit(2);
}

#[test]
fn a_subdirectory_installs_its_variants_by_itself() {
    let space = small_project(&format!("{GFX90A_OPTIONS}\nadd_subdirectory(lib)"));
    space.write(
        "lib/CMakeLists.txt",
        "add_library(k ../k.f90)\ninstall(FILES ${CMAKE_CURRENT_BINARY_DIR}/k.mod DESTINATION .)\n",
    );
    for (cmake, generator, folder) in [(OLDEST, MAKE, "old"), (NEWEST, NINJA, "new")] {
        let build = Build {
            folder,
            ..Build::new(&space, cmake, generator)
        };
        build.configure(&format!("{HOOK_ALL} {FLANG}")).ok();
        build.build().ok();
        space
            .sh(&format!(
                "{cmake} --install {folder}/lib --prefix \"$PWD/{folder}-prefix\""
            ))
            .ok();
        assert_eq!(
            space.modules(&format!("{folder}-prefix")),
            set(["k.mod", &format!("k.{GFX90A}.mod")])
        );
    }
}

matrix!(a_file_overwritten_with_an_older_date_is_seen: ninja = OLDEST NINJA, multi = NEWEST MULTI, make = NEWEST MAKE);

fn a_file_overwritten_with_an_older_date_is_seen(cmake: &'static str, generator: &'static str) {
    let space = small_project(PROGRAM);
    space.write("../k.f90", "module k\ninclude 'n.inc'\nend\n");
    space.write("../n.inc", "integer, parameter :: n = 3\n");
    space.write("n.inc", "integer, parameter :: n = 2\n");
    space.sh("touch k.f90").ok();
    space.write("../later.inc", "integer, parameter :: n = 4\n");
    let build = Build::start(&space, cmake, generator, "");
    for (copy, expected) in [("k.f90 .", "2"), ("n.inc .", "3"), ("later.inc n.inc", "4")] {
        space.sh(&format!("cp -p ../{copy}")).ok();
        build.build().ok();
        assert_eq!(build.prints("p"), expected);
        build.does_nothing();
    }
}

matrix!(a_new_file_earlier_on_the_search_path_is_seen: ninja = NEWEST NINJA, make = OLDEST MAKE);

fn a_new_file_earlier_on_the_search_path_is_seen(cmake: &'static str, generator: &'static str) {
    let space = small_project(&format!(
        "include_directories(../empty ../new/below ../last)\n{PROGRAM}"
    ));
    space.write("k.f90", "module k\nuse j\ninclude 'n.inc'\nend\n");
    space.write("../last/n.inc", "integer, parameter :: n = m + 1\n");
    space.write("../last/j.f90", constant("j", "m", 10));
    space
        .sh("mkdir ../empty ../new && cd ../last && gfortran -c j.f90")
        .ok();
    let build = Build::start(&space, cmake, generator, "");
    for (change, expected) in [
        (
            "mkdir new/below && sed s/1/2/ last/n.inc >new/below/n.inc",
            "12",
        ),
        (
            "cd empty && sed s/10/20/ ../last/j.f90 >j.f90 && gfortran -c j.f90",
            "22",
        ),
    ] {
        space.sh(&format!("cd .. && {change}")).ok();
        build.build().ok();
        assert_eq!(build.prints("p"), expected);
        build.does_nothing();
    }
}
