//! FORTMOD_BASE_DIR alone lets checkouts and build folders share results, also with `-g`.

use crate::space::*;

const RULES: &str =
    "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\nadd_subdirectory(src)\n";
const LIBRARY: &str =
    "add_executable(p main.f90 k.F90)\ntarget_include_directories(p PRIVATE ../include)\n";
const MODULE: &str = "module k\ncontains\nsubroutine show\n#include \"body.h\"\nprint *, n\nend subroutine\nend module\n";

fn shares(compiler: &str) {
    let space = Space::with(&[
        ("a/CMakeLists.txt", RULES),
        ("a/src/CMakeLists.txt", LIBRARY),
        ("a/src/k.F90", MODULE),
        ("a/src/main.f90", "use k\ncall show\nend\n"),
        ("a/include/body.h", "integer :: n\nn = 7\n"),
    ])
    .for_ifx();
    space.sh("mkdir far && cp -r a far/away").ok();
    let build = |checkout: &str, folder: &str, more: &str| {
        let settings = format!(
            "-DCMAKE_BUILD_TYPE=Debug -DCMAKE_Fortran_COMPILER={compiler} -DFORTMOD_BASE_DIR=\"$PWD\""
        );
        let build = format!(
            "fortmod cmake -B {folder} -G Ninja {settings} && fortmod build -B {folder} --explain"
        );
        space.sh(&format!(
            "export FORTMOD_CACHE_DIR=\"$PWD/cache\" {more}; cd {checkout} && {build}"
        ))
    };
    build("a", "build", "").ok().says("2 files: 2 compiled");
    build("a", "builds/gnu", "").ok().says("2 from the cache");
    build("far/away", "../../outside", "FORTMOD_VERIFY=1")
        .ok()
        .says("2 from the cache");
    build("far/away", "b", "").ok().says("2 from the cache");
    assert_eq!(space.output("far/away/b/src/p"), "7");
    let lines =
        "nm far/away/b/src/p | awk '/show/ {print $1}' | xargs addr2line -e far/away/b/src/p";
    assert_eq!(
        space.output(lines),
        format!("{}/far/away/src/k.F90:3", space.root.display())
    );
    space
        .sh("cp far/away/b/src/CMakeFiles/p.dir/main.f90.o restored.o && rm -r far/away/b")
        .ok();
    build("far/away", "b", "FORTMOD_CACHE=0")
        .ok()
        .says("2 compiled");
    space
        .sh("cmp far/away/b/src/CMakeFiles/p.dir/main.f90.o restored.o")
        .ok();

    // A module file in the base folder is on no search path of the user's, and an editor finds an error.
    space.write("a/k.mod", "stray");
    space.edit("a/src/main.f90", "call show", "call show\ncall show");
    build("a", "build", "").ok();
    space.remove("a/k.mod");
    space.edit("a/src/main.f90", "call show\nend", "call show(1)\nend");
    build("a", "build", "")
        .exits(1)
        .says(&format!("\n{}/a/src/main.f90", space.root.display()));
}

#[test]
fn with_gfortran() {
    shares("gfortran");
}

#[test]
fn with_ifx() {
    shares("ifx");
}
