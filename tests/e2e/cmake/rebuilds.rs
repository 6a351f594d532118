//! What is nobody's job in stock CMake: includes, outside modules, and modules that move or go.

use super::{Build, GFORTRAN, HEADER, HOOK_ALL, matrix};
use crate::space::{Space, constant, printing, set};

matrix!(includes_and_outside_modules: oldest_ninja = OLDEST NINJA, newest_ninja = NEWEST NINJA, make = NEWEST MAKE);

fn includes_and_outside_modules(cmake: &'static str, generator: &'static str) {
    let rules =
        "add_executable(p main.F90 idle.f90)\ntarget_include_directories(p PRIVATE \"out (side)\")";
    let main = "use outside\ninclude 'a.inc'\n#include \"b c.h\"\nprint '(3i1)', o, a, B\nend\n";
    let space = Space::with(&[
        ("CMakeLists.txt", &format!("{HEADER}{rules}\n")),
        ("main.F90", main),
        ("idle.f90", &constant("idle", "i", 0)),
        ("a.inc", "integer, parameter :: a = 2\n"),
        ("b c.h", "#define B 3\n"),
        ("out (side)/outside.f90", &constant("outside", "o", 1)),
    ]);
    let build_outside = || space.sh("cd 'out (side)' && gfortran -c outside.f90").ok();
    let build = Build::new(&space, cmake, generator);
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    // The module is not there for the first scan.
    build.build().says("outside.mod");
    build_outside();
    build.build().ok();
    build.does_nothing();
    for (file, old, new, printed) in [
        ("a.inc", "2", "5", "153"),
        ("b c.h", "3", "6", "156"),
        ("out (side)/outside.f90", "1", "4", "456"),
    ] {
        space.edit(file, old, new);
        build_outside();
        build.compiles(&["main.F90"]);
        assert_eq!(build.prints("p"), printed);
    }
    space.edit("main.F90", "#include \"b c.h\"", "#define B 7");
    space.remove("b c.h");
    build.compiles(&["main.F90"]);
    build.does_nothing();
}

matrix!(modules_that_move_or_go: oldest_ninja = OLDEST NINJA, newest_ninja = NEWEST NINJA,
    multi = NEWEST MULTI, make = OLDEST MAKE);

fn modules_that_move_or_go(cmake: &'static str, generator: &'static str) {
    let rules =
        "add_library(l a.f90 b.f90)\nadd_executable(p main.f90)\ntarget_link_libraries(p l)";
    let space = Space::with(&[
        ("CMakeLists.txt", &format!("{HEADER}{rules}\n")),
        ("a.f90", &constant("k", "n", 1)),
        ("b.f90", &constant("other", "n", 2)),
        ("main.f90", &printing("k", "n")),
    ]);
    let build = Build::new(&space, cmake, generator);
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    build.build().ok();

    // The two sources swap modules.
    space.write("a.f90", constant("other", "n", 3));
    space.write("b.f90", constant("k", "n", 4));
    build.compiles(&["a.f90", "b.f90", "main.f90"]);
    assert_eq!(build.prints("p"), "4");
    build.does_nothing();

    // A clean build would fail, so this one has to.
    space.write("b.f90", constant("renamed", "n", 5));
    assert_ne!(build.build().says("k.mod").status, 0);
    assert_eq!(space.modules("build"), set(["other.mod", "renamed.mod"]));
    space.write("a.f90", constant("k", "n", 6));
    build.build().ok();
    assert_eq!(build.prints("p"), "6");
    build.does_nothing();

    // One source leaves the build, and another takes over a module under a new name.
    space.sh("mv a.f90 c.f90 && rm b.f90").ok();
    space.edit("CMakeLists.txt", "a.f90 b.f90", "c.f90");
    build.build().ok();
    assert_eq!(space.modules("build"), set(["k.mod"]));
    build.does_nothing();
}

matrix!(an_unlinked_library_is_watched: ninja = OLDEST NINJA, newest_ninja = NEWEST NINJA, make = NEWEST MAKE);

fn an_unlinked_library_is_watched(cmake: &'static str, generator: &'static str) {
    let rules = "add_library(l k.f90)\nadd_executable(p main.f90)\nadd_dependencies(p l)";
    let space = Space::with(&[
        ("CMakeLists.txt", &format!("{HEADER}{rules}\n")),
        ("k.f90", &constant("k", "n", 1)),
        ("main.f90", &printing("k", "n")),
    ]);
    let build = Build::new(&space, cmake, generator);
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    build.build().ok();
    build.does_nothing();
    space.edit("k.f90", "1", "2");
    build.compiles(&["k.f90", "main.f90"]);
    assert_eq!(build.prints("p"), "2");
}

matrix!(an_object_library_is_watched_through_its_wrappers: oldest_ninja = OLDEST NINJA,
    oldest_multi = OLDEST MULTI, newest_ninja = NEWEST NINJA, make = OLDEST MAKE);

fn an_object_library_is_watched_through_its_wrappers(cmake: &'static str, generator: &'static str) {
    let rules = "set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_library(objects OBJECT k.f90)
add_library(listing $<TARGET_OBJECTS:objects> idle.f90)
add_library(bare $<TARGET_OBJECTS:objects>)
add_library(linking SHARED other.f90)
target_link_libraries(linking PRIVATE objects)
foreach(library listing bare linking)
  add_executable(with_${library} ${library}.f90)
  target_link_libraries(with_${library} ${library})
endforeach()
add_library(between INTERFACE)
target_link_libraries(between INTERFACE $<$<NOT:$<CONFIG:Never>>:listing>)
add_library(user OBJECT user.f90)
target_link_libraries(user PRIVATE between)
add_executable(with_user $<TARGET_OBJECTS:user>)";
    let space = Space::with(&[
        ("CMakeLists.txt", &format!("{HEADER}{rules}\n")),
        ("k.f90", &constant("k", "n", 1)),
        ("idle.f90", &constant("idle", "i", 0)),
        ("other.f90", &constant("other", "o", 0)),
    ]);
    let libraries = ["listing", "bare", "linking", "user"];
    for library in libraries {
        space.write(&format!("{library}.f90"), printing("k", "n"));
    }
    let build = Build::new(&space, cmake, generator);
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    build.build().ok();
    build.does_nothing();
    space.edit("k.f90", "1", "2");
    build.build().ok();
    assert_eq!(
        libraries.map(|name| build.prints(&format!("with_{name}"))),
        ["2"; 4]
    );
    if generator == super::NINJA {
        space.fortmod("audit build").ok();
    }
}
