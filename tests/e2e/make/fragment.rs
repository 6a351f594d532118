//! examples/make: `fortmod scan` orders the compiles, and `fortmod compile` launches them.

use crate::space::*;
use std::collections::BTreeSet;

/// Runs Make, which has to compile exactly these sources.
#[track_caller]
fn make(space: &Space, sources: &[&str]) {
    let run = space.sh("make -j4").ok().lacks("warning");
    let compiles = run
        .stdout
        .lines()
        .filter(|line| line.starts_with("fortmod compile"));
    let found: BTreeSet<_> = compiles
        .filter_map(|line| line.split(" -c src/").nth(1)?.split(' ').next())
        .collect();
    assert_eq!(found, sources.iter().copied().collect(), "{}", run.output);
}

#[test]
fn the_make_example_offloads_lanes_and_rebuilds_what_a_change_reaches() {
    let space = Space::from("examples/make");
    make(&space, &["k.F90", "p.f90"]);
    assert_eq!(space.output("make -s run"), "host 8 device 64");
    space.sh("make").ok().says("is up to date");

    space.edit("src/k.F90", "end module", "end module ! a comment");
    make(&space, &["k.F90"]);
    make(&space, &[]);
    space.edit("src/k.F90", "= 64", "= 32");
    make(&space, &["k.F90", "p.f90"]);
    assert_eq!(space.offloaded_output("build/p"), "host 8 device 32");
    space.remove("build/mod/k.x86_64-pc-linux-gnu.mod");
    space.sh("make").ok().says("-c src/k.F90");
    make(&space, &[]);
}

#[test]
fn the_make_example_follows_new_sources_includes_and_deletions() {
    let space = Space::from("examples/make");
    space.write("src/width.h", "#define WIDTH 48\n");
    let module = constant("wave", "width", "WIDTH");
    space.write(
        "src/z.F90",
        format!("#ifndef __x86_64__\n#include \"width.h\"\n{module}#endif\n"),
    );
    let original = space.read("src/k.F90");
    space.write("src/k.F90", "module k\n#ifdef __x86_64__\ninteger, parameter :: lanes = 8\n#else\nuse wave, only: lanes => width\n#endif\nend\n");
    make(&space, &["z.F90", "k.F90", "p.f90"]);
    space.edit("src/width.h", "48", "24");
    make(&space, &["z.F90", "k.F90", "p.f90"]);
    assert_eq!(space.offloaded_output("build/p"), "host 8 device 24");

    space.write("src/k.F90", original);
    space.remove("src/z.F90");
    space.remove("src/width.h");
    make(&space, &["k.F90", "p.f90"]);
    assert_eq!(
        space.modules("build/mod"),
        set(["k.mod", "k.x86_64-pc-linux-gnu.mod"])
    );
}

#[test]
fn objects_of_sources_elsewhere_lie_in_the_object_folder() {
    let space = Space::with(&[("src/k.f90", &constant("k", "n", 1)), ("build/.keep", "")]);
    space
        .sh("cd build && fortmod scan ../src --format make --object-folder obj")
        .ok()
        .says("FORTMOD_OBJECTS := obj/src/k.o\n");
}

#[test]
fn a_fragment_that_nothing_includes_gets_no_object() {
    let space = Space::with(&[("p.f90", "end\n"), ("declarations.f90", "integer :: n\n")]);
    let fragment = space.fortmod("scan --format make --object-folder obj");
    fragment.ok().says("FORTMOD_OBJECTS := obj/p.o\n");
}
