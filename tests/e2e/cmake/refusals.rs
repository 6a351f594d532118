//! Configuring fails, with the reason, where a build would not be hooked.

use super::{
    Build, FIND, GFORTRAN, HEADER, MAKE, NEWEST, NINJA, OLDEST, PROGRAM, matrix, small_project,
    unwrapped,
};
use crate::space::{Space, constant};

matrix!(with_the_reason: ninja = OLDEST NINJA, make = NEWEST MAKE);

fn with_the_reason(cmake: &'static str, generator: &'static str) {
    let space = Space::with(&[
        ("sub/CMakeLists.txt", "add_library(early k.f90)\n"),
        ("sub/k.f90", &constant("k", "n", 1)),
    ]);
    let build = Build::new(&space, cmake, generator);
    let (rule, complaint) = match generator {
        MAKE => ("CMAKE_Fortran_COMPILE_OBJECT", "has to run"),
        _ => ("CMAKE_Fortran_PREPROCESS_SOURCE", "was changed"),
    };
    let overwritten = format!("fortmod_enable()\nset({rule} OFF)\nadd_subdirectory(sub)");
    for (rules, reason) in [
        (
            "add_subdirectory(sub)\nfortmod_enable()",
            "cannot hook the target early",
        ),
        (&overwritten, &format!("{rule} {complaint}")),
        ("fortmod_enable(LAYOUT flat)", "possible values: suffix"),
        ("fortmod_enable(FLAGS -g)", "does not know the argument"),
        ("fortmod_enable(TARGET_FLAGS -DX)", "names no target"),
        ("fortmod_enable(DEVICE_FLAGS \"'-DX\")", "not closed"),
        (
            "fortmod_enable()\nfortmod_install_modules(absent)",
            "no target `absent`",
        ),
        (
            "set(CMAKE_GENERATOR Xcode)\nfortmod_enable()",
            "does not support the generator",
        ),
        (
            "find_package(Fortmod 99 REQUIRED)",
            "compatible with requested version",
        ),
    ] {
        let text = format!("{HEADER}find_package(Fortmod REQUIRED)\n{rules}\n");
        space.write("CMakeLists.txt", text);
        unwrapped(build.configure(&format!("{FIND} {GFORTRAN}")).exits(1)).says(reason);
    }
}

#[test]
fn an_installed_binary_brings_its_cmake_files() {
    for (cmake, generator) in [(NEWEST, NINJA), (OLDEST, MAKE)] {
        let space = small_project(PROGRAM);
        space
            .sh("mkdir \"../it's \\$x\" && cp \"$(which fortmod)\" ../it*/")
            .ok();
        let cache = "export XDG_CACHE_HOME=\"$PWD/../the cache\"";
        let hook = "-DCMAKE_PROJECT_INCLUDE=\"$(../it*/fortmod cmake-dir)/FortmodAll.cmake\"";
        let configure = format!("{cmake} -B build -G '{generator}' {hook} {GFORTRAN}");
        space.sh(&format!("{cache} && {configure}")).ok();
        let build = Build::new(&space, cmake, generator);
        build.cmake("build", "--verbose").ok().says("x/fortmod");
        assert_eq!(build.prints("p"), "1");
        build.does_nothing();
    }
}
