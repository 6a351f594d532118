//! A build folder needs nothing outside itself but the sources, the compiler and the program.

use super::{Build, GFORTRAN, HOOK_ALL, NEWEST, NINJA, OLDEST, PROGRAM, matrix, small_project};

matrix!(without_a_home: ninja = OLDEST NINJA, make = NEWEST MAKE);

fn without_a_home(cmake: &'static str, generator: &'static str) {
    let space = small_project(PROGRAM);
    space.edit("main.f90", "use k", "use k\n  include 'empty.inc'");
    space.write("empty.inc", "");
    let configure = format!("{cmake} -B build -G '{generator}' {GFORTRAN} {HOOK_ALL}");
    space
        .sh(&format!(
            "export XDG_CACHE_HOME=$PWD/cache; {configure} && rm -r cache"
        ))
        .ok();
    let homeless =
        format!("env -u XDG_CACHE_HOME HOME=$PWD/k.f90/home TMPDIR=/absent {cmake} --build build");
    space.sh(&homeless).ok();
    space.edit(
        "CMakeLists.txt",
        "add_executable",
        "# again\nadd_executable",
    );
    space.edit("k.f90", "1", "2");
    space.sh(&homeless).ok();
    assert_eq!(space.output("build/p"), "2");

    let build = Build::new(&space, cmake, generator);
    build.build().ok();
    space
        .sh("tar --format=posix -cf ../all.tar . && rm -r ./* && tar -xf ../all.tar")
        .ok();
    build.does_nothing();
    build.follows_an_edit(3);
}

matrix!(a_replaced_compiler_rebuilds: ninja = NEWEST NINJA, make = OLDEST MAKE);

fn a_replaced_compiler_rebuilds(cmake: &'static str, generator: &'static str) {
    let space = small_project("add_executable(p main.f90 k.F90)");
    space.sh("sed s/1/RELEASE/ k.f90 >k.F90").ok();
    // Packages keep the dates of their files.
    let install = |release: u32| {
        space.script(
            "../bin/new",
            &format!("exec gfortran -DRELEASE={release} \"$@\""),
        );
        space
            .sh(&format!(
                "touch -d 200{release}-01-01 ../bin/new && mv ../bin/new ../bin/fc"
            ))
            .ok();
    };
    install(1);
    let build = Build::start(
        &space,
        cmake,
        generator,
        "-DCMAKE_Fortran_COMPILER=$(realpath ../bin/fc)",
    );
    space.write("../bin/another-program", "");
    build.compiles(&[]);
    install(2);
    build.compiles(&["k.F90", "main.f90"]);
    assert_eq!(build.prints("p"), "2");
}

#[test]
fn find_package_finds_an_installed_program() {
    let space = small_project(&format!(
        "find_package(Fortmod 0.1 REQUIRED)\nfortmod_enable()\n{PROGRAM}"
    ));
    let as_in_the_wheel = "cp -rL \"$REPOSITORY\"/integrations/cmake/wheel/data/share prefix";
    for install in [
        as_in_the_wheel,
        "prefix/bin/fortmod cmake-dir --prefix prefix",
    ] {
        let program =
            "rm -rf build prefix && mkdir -p prefix/bin && ln -s \"$(which fortmod)\" prefix/bin";
        space.sh(&format!("{program} && {install}")).ok();
        let variables = "PATH=$PWD/prefix/bin:$PATH XDG_CACHE_HOME=$PWD/k.f90/cache";
        space
            .sh(&format!("{variables} cmake -B build -G Ninja {GFORTRAN}"))
            .ok()
            .says("1 target hooked");
    }
    space.sh("rm -r prefix/share").ok();
    Build::new(&space, OLDEST, NINJA).follows_an_edit(2);
}

#[test]
fn shortcuts_are_recorded_and_the_environment_overrules_them() {
    let space = small_project(PROGRAM);
    let build = Build::start(&space, NEWEST, NINJA, "-DFORTMOD_CACHE_DIR=cache");
    let afresh = |variables: &str| {
        space
            .sh(&format!(
                "ninja -C build clean && FORTMOD_EXPLAIN=1 {variables} ninja -C build"
            ))
            .ok()
    };
    assert!(space.exists("cache"));
    afresh("").says("restored from the cache");
    afresh("FORTMOD_CACHE_DIR=").lacks("restored from the cache");

    build
        .configure("-DFORTMOD_CACHE_DIR= -DFORTMOD_PRUNE=ON")
        .ok();
    build.compiles(&[]);
    afresh("").lacks("restored from the cache");
    space.edit(
        "k.f90",
        "end module",
        "integer, parameter :: unused = 5\nend module",
    );
    space
        .sh("FORTMOD_EXPLAIN=1 ninja -C build")
        .ok()
        .says("pruned");
}
