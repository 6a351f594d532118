//! A compile reads the build's own version of a module, with its variants, wherever else one lies.

use super::{
    Build, FLANG, GFORTRAN, GFX90A_OPTIONS, HOOK_ALL, NINJA, OLDEST, PROGRAM, matrix, small_project,
};
use crate::space::{GFX90A, Space, constant, set};

const VARYING: &str = "#ifndef LANES\n#define LANES 8\n#endif\nmodule base\n integer, parameter :: lanes = LANES\nend\n";

matrix!(a_copy_gets_the_variants_of_its_original: ninja = OLDEST NINJA, make = NEWEST MAKE);

fn a_copy_gets_the_variants_of_its_original(cmake: &'static str, generator: &'static str) {
    let space = small_project(&format!(
        "{GFX90A_OPTIONS}
add_library(k base.F90 k.f90)
set_target_properties(k PROPERTIES Fortran_MODULE_DIRECTORY private)
add_custom_target(stage COMMAND ${{CMAKE_COMMAND}} -E make_directory include
  COMMAND ${{CMAKE_COMMAND}} -E copy private/k.mod private/base.mod include)
add_dependencies(stage k)
add_library(user user.f90)
add_dependencies(user stage)
target_include_directories(user PRIVATE ${{CMAKE_BINARY_DIR}}/include)
target_link_libraries(user k)"
    ));
    space.write("base.F90", VARYING);
    space.write("k.f90", "module k\n use base\nend\n");
    space.write(
        "user.f90",
        "module user\n use k\n integer, parameter :: seen = lanes\nend\n",
    );
    let build = Build::start(
        &space,
        cmake,
        generator,
        &format!("{FLANG} -DFORTMOD_DEVICE_FLAGS=-DDEVICE"),
    );
    for lanes in [64, 32] {
        space.write(
            "base.F90",
            format!("#ifdef DEVICE\n#define LANES {lanes}\n#endif\n{VARYING}"),
        );
        build.build().ok().lacks("warning");
        assert!(
            space
                .read(&format!("build/user.{GFX90A}.mod"))
                .contains(&format!("seen={lanes}_4"))
        );
        build.compiles(&[]);
    }
    assert_eq!(space.modules("build/include"), set(["base.mod", "k.mod"]));
}

matrix!(an_older_release_does_not_hide_the_project: ninja = NEWEST NINJA, make = OLDEST MAKE);

fn an_older_release_does_not_hide_the_project(cmake: &'static str, generator: &'static str) {
    let rules = "set(CMAKE_Fortran_MODULE_DIRECTORY mod)\ninclude_directories(prefix)";
    let space = small_project(&format!("{rules}\n{PROGRAM}"));
    space.write("prefix/k.f90", constant("k", "n", 99));
    space.sh("cd prefix && gfortran -c k.f90").ok();
    let build = Build::new(&space, cmake, generator);
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    build.build().ok().says("prefix/k.mod hides");
    assert_eq!(build.prints("p"), "1");
    build.follows_an_edit(2);
    build.does_nothing();

    // gfortran looks beside the source before it looks anywhere that fortmod can name.
    space.sh("cp prefix/k.mod . && touch main.f90").ok();
    assert_ne!(build.build().says("project/k.mod hides").status, 0);
}

#[test]
fn what_another_build_overwrote_is_put_back() {
    let rules = "set(CMAKE_Fortran_MODULE_DIRECTORY ${CMAKE_SOURCE_DIR}/mod)\nadd_compile_definitions(STAGE=${STAGE})";
    let space = small_project(&format!("{rules}\n{PROGRAM}"));
    space.write("k.f90", constant("k", "n", "STAGE"));
    let first = Build::start(&space, OLDEST, NINJA, "-DSTAGE=1");
    let second = Build {
        folder: "second",
        ..Build::new(&space, OLDEST, NINJA)
    };
    second.configure(&format!("{GFORTRAN} -DSTAGE=2")).ok();
    second.build().ok();
    first
        .build()
        .ok()
        .says("mod/k.mod is no longer what target p wrote");
    assert_eq!(first.prints("p"), "1");
}

fn installs_a_module(minimum: &str) -> Space {
    let rules =
        "add_library(k k.f90)\ninstall(FILES ${CMAKE_CURRENT_BINARY_DIR}/k.mod DESTINATION include)
fortmod_install_modules(k DESTINATION helped)\n";
    let top = format!(
        "cmake_minimum_required(VERSION {minimum})\nproject(x Fortran)\n{GFX90A_OPTIONS}\nadd_subdirectory(src)\n"
    );
    Space::with(&[
        ("CMakeLists.txt", &top),
        ("src/CMakeLists.txt", rules),
        ("src/k.f90", &constant("k", "n", 1)),
    ])
}

matrix!(variants_are_installed_until_the_hook_is_off: ninja = OLDEST NINJA, make = NEWEST MAKE);

fn variants_are_installed_until_the_hook_is_off(cmake: &'static str, generator: &'static str) {
    // Before 3.14, the install rules of a subdirectory come after all of the top directory's.
    let space = installs_a_module("3.12");
    let build = Build::start(&space, cmake, generator, FLANG);
    build.cmake("install", "--prefix \"$PWD/on\"").ok();
    let variant = format!("k.{GFX90A}.mod");
    assert_eq!(space.modules("on/include"), set(["k.mod", &variant]));
    assert!(
        space
            .read("build/install_manifest.txt")
            .contains(&format!("include/{variant}"))
    );

    build
        .configure("-DFORTMOD_ENABLE=OFF")
        .ok()
        .says("turned off");
    build
        .cmake("build", "--verbose")
        .ok()
        .lacks("cmake compile");
    assert_eq!(space.modules("build"), set(["src/k.mod"]));
    build.cmake("install", "--prefix \"$PWD/off\"").ok();
    assert_eq!(space.modules("off"), set(["helped/k.mod", "include/k.mod"]));

    build.configure("-DFORTMOD_ENABLE=ON").ok();
    build.build().ok();
    assert_eq!(space.modules("build/src"), set(["k.mod", &variant]));
}
