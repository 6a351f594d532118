//! A first pass writes the module files, so that no compile waits for another's code.

use super::{
    Build, FIND, GFORTRAN, HEADER, HOOK_ALL, MAKE, MULTI, NEWEST, NINJA, OLDEST, PROGRAM,
    cpu_device, matrix, small_project,
};
use crate::space::{Space, constant, printing, set};

const ALWAYS: &str = "-DFORTMOD_MODULES_FIRST=always";

const LIBRARIES: &str = "add_subdirectory(low)
add_custom_command(OUTPUT made.f90 DEPENDS made.in COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/made.in made.f90)
add_library(high made.f90 top.f90)
add_library(wrapped::low INTERFACE IMPORTED)
target_link_libraries(wrapped::low INTERFACE low)
target_link_libraries(high PUBLIC $<BUILD_INTERFACE:wrapped::low>)
add_executable(p main.f90)
target_link_libraries(p high)
install(TARGETS low high EXPORT all)
install(EXPORT all DESTINATION cmake)
fortmod_install_modules(high low)";

fn libraries() -> Space {
    let low = "add_library(low k.f90 next.f90)
target_include_directories(low PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)\n";
    let passing_on = |own, used| format!("module {own}\n use {used}\nend\n");
    Space::with(&[
        ("CMakeLists.txt", &format!("{HEADER}{LIBRARIES}\n")),
        ("low/CMakeLists.txt", low),
        ("low/k.f90", &constant("k", "n", 1)),
        ("low/next.f90", &passing_on("next", "k")),
        ("made.in", &passing_on("made", "next")),
        ("top.f90", &passing_on("top", "made")),
        ("main.f90", &printing("top", "n")),
    ])
}

matrix!(a_chain_generates_its_code_at_once: newest = NEWEST NINJA, oldest = OLDEST NINJA, multi = OLDEST MULTI, make = NEWEST MAKE);

fn a_chain_generates_its_code_at_once(cmake: &'static str, generator: &'static str) {
    let space = libraries();
    // CMake runs a custom command only after the libraries that its target links.
    space.edit("CMakeLists.txt", "(high made.f90", "(high plain.f90");
    space.write("plain.f90", space.read("made.in"));
    // Make builds a library only after the whole of those that it links.
    let count = if generator == MAKE { 2 } else { 5 };
    // Code generation goes on only when that of so many sources has begun.
    let meeting = format!("[[ $* == *-fsyntax-only* ]] && exec \"$@\"
begun=$(dirname \"$0\")/begun; touch \"$begun/$$\"
for _ in {{1..1200}}; do (($(ls \"$begun\" | wc -l) >= {count})) && exec \"$@\"; sleep 0.1; done; exit 1");
    space.script("meeting", &meeting);
    space.sh("mkdir begun").ok();
    let settings = "-DCMAKE_Fortran_FLAGS=-O2 -DCMAKE_Fortran_COMPILER_LAUNCHER=$PWD/meeting";
    let configure = format!("{cmake} -B build -G '{generator}' {HOOK_ALL} {GFORTRAN} {settings}");
    let run = space.sh(&format!(
        "export CMAKE_BUILD_PARALLEL_LEVEL=16; {configure} && {cmake} --build build"
    ));
    run.ok().says("modules first is on (16 jobs)");
    assert_eq!(Build::new(&space, cmake, generator).prints("p"), "1");
}

#[test]
fn code_is_generated_once() {
    let space = libraries();
    space.script("noting", "[[ $* == *-fsyntax-only* ]] || grep -o '[a-z]*.f90 ' <<<\"$*\" >>\"$(dirname \"$0\")/generated\"; exec \"$@\"");
    let generated = || space.output("sort generated | xargs && rm generated");
    let settings = format!("{ALWAYS} -DCMAKE_Fortran_COMPILER_LAUNCHER=$PWD/noting");
    let build = Build::start(&space, OLDEST, NINJA, &settings);
    assert_eq!(generated(), "k.f90 made.f90 main.f90 next.f90 top.f90");

    space.edit(
        "made.in",
        "use next",
        "use next, only: m => n\n integer, parameter :: n = m + 1",
    );
    space
        .sh("ninja -C build high && ninja -C build")
        .ok()
        .says("Fortran modules of");
    assert_eq!(generated(), "made.f90 main.f90 top.f90");
    assert_eq!(build.prints("p"), "2");

    space.remove("build/CMakeFiles/high.dir/top.f90.o");
    build.build().ok();
    assert_eq!(generated(), "top.f90");
    build.compiles(&[]).lacks("Linking");
    build.does_nothing();
}

matrix!(a_pass_waits_for_the_commands_of_a_library: ninja = OLDEST NINJA, multi = OLDEST MULTI);

/// Such a project builds only before CMake 3.27.
fn a_pass_waits_for_the_commands_of_a_library(cmake: &'static str, generator: &'static str) {
    let space = small_project(
        "add_library(k k.f90)
set_target_properties(k PROPERTIES Fortran_MODULE_DIRECTORY own)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/public)
add_custom_command(TARGET k POST_BUILD COMMAND sleep 1 COMMAND sh -c \"cp `find own -name k.mod` public\" VERBATIM)
add_executable(p main.f90)
target_include_directories(p PRIVATE ${CMAKE_BINARY_DIR}/public)
target_link_libraries(p k)",
    );
    space.write(
        "main.f90",
        space.read("main.f90") + "module local\n use k\nend\n",
    );
    let build = Build::start(&space, cmake, generator, ALWAYS);
    assert_eq!(build.prints("p"), "1");
    build.does_nothing();
    space.edit("k.f90", "module k", "module k ! again");
    build.compiles(&["k.f90"]).lacks("main.f90");
    build.follows_an_edit(2);
}

#[test]
fn a_pass_follows_only_the_links_that_hold() {
    let space = small_project(
        "add_library(k k.f90)
add_library(broken EXCLUDE_FROM_ALL broken.F90)
add_executable(p main.f90)
target_link_libraries(p \"$<$<BOOL:ON>:m;k;m>\" \"$<$<BOOL:OFF>:m;broken;m>\"
  $<$<NOT:1>:m;broken;m> $<$<NOT:$<BOOL:ON>>:m;broken;m> $<$<Fortran_COMPILER_ID:None>:m;broken;m>)",
    );
    space.write("broken.F90", "#include \"missing.h\"\n#error\n");
    let build = Build::new(&space, OLDEST, NINJA);
    build
        .configure(&format!("{HOOK_ALL} {GFORTRAN} {ALWAYS}"))
        .ok();
    build.build().ok().lacks("broken");
    build.follows_an_edit(2);
}

#[test]
fn a_source_behind_a_generator_expression_gets_a_first_pass() {
    let space = small_project(
        "add_library(k other.f90 $<TARGET_PROPERTY:MORE>)
set_property(TARGET k PROPERTY MORE k.f90)
add_executable(p main.f90)
target_link_libraries(p k)",
    );
    space.write("other.f90", constant("other", "i", 1));
    let build = Build::new(&space, OLDEST, NINJA);
    build
        .configure(&format!("{HOOK_ALL} {GFORTRAN} {ALWAYS}"))
        .ok();
    build
        .build()
        .ok()
        .says("modules of CMakeFiles/k.dir/k.f90.o");
    build.follows_an_edit(2);
    build.does_nothing();
}

matrix!(a_source_that_leaves_takes_its_module_along: ninja = OLDEST NINJA, make = OLDEST MAKE);

fn a_source_that_leaves_takes_its_module_along(cmake: &'static str, generator: &'static str) {
    let space = libraries();
    space.write("extra.f90", constant("extra", "n", 1));
    space.edit("CMakeLists.txt", "top.f90", "extra.f90 top.f90");
    let build = Build::start(&space, cmake, generator, ALWAYS);
    assert!(space.exists("build/extra.mod"));
    space.edit("CMakeLists.txt", "extra.f90 ", "");
    build.build().ok();
    assert!(!space.exists("build/extra.mod") && space.exists("build/top.mod"));
}

matrix!(two_passes_give_what_one_gives: oldest = OLDEST NINJA, newest = NEWEST NINJA, multi = NEWEST MULTI, oldest_multi = OLDEST MULTI, make = OLDEST MAKE);

fn two_passes_give_what_one_gives(cmake: &'static str, generator: &'static str) {
    let space = libraries();
    let build = Build::start(&space, cmake, generator, "-DFORTMOD_MODULES_FIRST=never");
    let installed = || {
        build.cmake("install", "--prefix \"$PWD/prefix\"").ok();
        space.output("find prefix -type f | sort | xargs sha256sum && rm -r prefix")
    };
    let one_pass = installed();
    build.configure(ALWAYS).ok().says("modules first is on\n");
    build
        .cmake("build", "--verbose")
        .ok()
        .says("compile --first-pass");
    assert_eq!(installed(), one_pass);
    // The sources' folder has a new date, which costs one scan.
    build.compiles(&[]).lacks("Linking");
    build.does_nothing();

    space.edit("low/k.f90", "module k", "module k ! again");
    build.compiles(&["k.f90"]);
    space.edit("low/k.f90", "1", "2");
    build.compiles(&["k.f90", "next.f90", "made.f90", "top.f90", "main.f90"]);
    assert_eq!(build.prints("p"), "2");

    // A module moves to another source, and then goes.
    space.write("low/k.f90", "subroutine nothing\nend\n");
    space.write(
        "low/next.f90",
        constant("k", "n", 3) + "module next\n use k\nend\n",
    );
    build.build().ok();
    assert_eq!(build.prints("p"), "3");
    build.does_nothing();
    space.write("low/next.f90", "subroutine less\nend\n");
    assert_ne!(build.build().says("next.mod").status, 0);
    assert_eq!(space.modules("build/low"), set([]));
    space.write("low/k.f90", constant("next", "n", 4));
    build.cmake("build", "--clean-first").ok();
    assert_eq!(build.prints("p"), "4");

    build.configure("-DFORTMOD_MODULES_FIRST=never").ok();
    space.edit("low/k.f90", "4", "5");
    build.build().ok();
    assert_eq!(build.prints("p"), "5");
    build.does_nothing();
}

matrix!(an_unfinished_library_is_noticed: oldest = OLDEST NINJA, newest = NEWEST NINJA);

/// Stock CMake 3.27 and later gives a stale program after each of these partial builds.
fn an_unfinished_library_is_noticed(cmake: &'static str, generator: &'static str) {
    let space = libraries();
    let mut value = 1;
    for passes in ["never", "always"] {
        let build = Build::start(
            &space,
            cmake,
            generator,
            &format!("-DFORTMOD_MODULES_FIRST={passes}"),
        );
        for part in [
            "CMakeFiles/fortmod/plan/stage-0",
            "low",
            "low/CMakeFiles/low.dir/k.f90.o",
        ] {
            value += 1;
            space.write("low/k.f90", constant("k", "n", value));
            space
                .sh(&format!("ninja -C build {part} && ninja -C build p"))
                .ok();
            assert_eq!(build.prints("p"), value.to_string(), "{passes} {part}");
        }
        space.remove("build/low/next.mod");
        build.build().ok();
        assert!(space.exists("build/low/next.mod"));
        build.does_nothing();
    }
}

matrix!(each_device_gets_its_variant_first: oldest = OLDEST NINJA, newest = NEWEST NINJA);

fn each_device_gets_its_variant_first(cmake: &'static str, generator: &'static str) {
    let space = Space::from("examples/cmake");
    let build = Build::new(&space, cmake, generator);
    build
        .configure(&format!("{FIND} {ALWAYS} {}", cpu_device(&space)))
        .ok()
        .says("modules first is on");
    build.build().ok().says("Fortran modules of");
    space.edit("lanes/k.F90", "= 64", "= 32");
    build.compiles(&["k.F90", "p.f90"]);
    assert_eq!(space.offloaded_output("build/p"), "host 8 device 32");
}

#[test]
fn auto_decides_by_jobs_and_optimisation() {
    let space = small_project(PROGRAM);
    let build = Build::new(&space, NEWEST, NINJA);
    for (settings, choice, is_split) in [
        (
            "-DCMAKE_BUILD_PARALLEL_LEVEL=4 -DCMAKE_BUILD_TYPE=Release",
            "off (4 jobs, and it takes 8)",
            false,
        ),
        ("-DCMAKE_BUILD_PARALLEL_LEVEL=32", "on (32 jobs)", true),
        ("-UCMAKE_BUILD_PARALLEL_LEVEL", "on (32 jobs)", true),
        (
            "-DCMAKE_BUILD_TYPE=Debug",
            "on (32 jobs) for optimised sources",
            false,
        ),
        ("-DCMAKE_Fortran_FLAGS=-O2", "on", true),
        ("-DCMAKE_Fortran_FLAGS='-O2 -O0'", "on", false),
    ] {
        let run = build.configure(&format!("{HOOK_ALL} {GFORTRAN} {settings}"));
        run.ok().says(&format!("modules first is {choice}"));
        assert_eq!(
            space.read("build/build.ninja").contains("--first-pass"),
            is_split,
            "{settings}"
        );
    }
    build
        .configure("-DFORTMOD_MODULES_FIRST=maybe")
        .exits(1)
        .says("auto, always or never");

    let multi = Build {
        folder: "multi",
        ..Build::new(&space, NEWEST, MULTI)
    };
    multi
        .configure(&format!(
            "{HOOK_ALL} {GFORTRAN} -DCMAKE_BUILD_PARALLEL_LEVEL=8"
        ))
        .ok();
    multi.build().ok().lacks("Fortran modules of");
    space
        .sh("ninja -C multi -f build-Release.ninja")
        .ok()
        .says("modules of CMakeFiles/p.dir/Release/k.f90.o");
}

#[test]
fn what_cannot_be_split_takes_one_pass() {
    let space = small_project(
        "add_library(a a.f90)\nadd_library(b b.f90)\ntarget_link_libraries(a b)\ntarget_link_libraries(b a)
add_library(k k.f90 dated.F90)
add_executable(p main.f90)
target_link_libraries(p $<IF:$<CONFIG:Never>,m,k>)",
    );
    space.write("a.f90", constant("a", "i", 1));
    space.write("b.f90", constant("b", "i", 1));
    space.write(
        "dated.F90",
        "module dated\n character(*), parameter :: time = __TIME__\nend\n",
    );
    // No two compiles fall into one second.
    space.script("slow", "[[ $* == *dated* ]] && sleep 1; exec \"$@\"");
    let build = Build::new(&space, NEWEST, NINJA);
    let settings =
        format!("{HOOK_ALL} {GFORTRAN} {ALWAYS} -DCMAKE_Fortran_COMPILER_LAUNCHER=$PWD/slow");
    build.configure(&settings).ok();
    build.build().ok();
    build.follows_an_edit(2);
    build.does_nothing();
}
