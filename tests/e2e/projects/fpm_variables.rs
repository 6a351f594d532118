//! What an fpm package takes from the environment.

use super::fpm::CHOICE;
use crate::space::*;

#[test]
fn fpms_variables_replace_the_plain_ones_and_are_recorded() {
    let calls = "program main\ninterface\ninteger function c() bind(c)\nend function\n\
        integer function cxx() bind(c)\nend function\nend interface\n\
        print '(3i2)', kind(1.0), c(), cxx()\nend program\n";
    let space = Space::with(&[
        ("fpm.toml", "name = 'p'\n"),
        ("app/main.f90", calls),
        ("src/c.c", "int c(void) { return N; }\n"),
        ("src/cxx.cpp", "extern \"C\" int cxx() { return N; }\n"),
    ]);
    for tool in ["gfortran", "gcc", "g++", "ar"] {
        space.script(
            &format!("../my-{tool}"),
            &format!("touch \"$0.ran\"; exec {tool} \"$@\""),
        );
    }
    let plain =
        "FC=false CC=false CXX=false AR=false FFLAGS=-bad CFLAGS=-bad CXXFLAGS=-bad LDFLAGS=-bad";
    let of_fpm = "FPM_FC=$PWD/../my-gfortran FPM_CC=$PWD/../my-gcc FPM_CXX=$PWD/../my-g++ FPM_AR=$PWD/../my-ar \
        FPM_FFLAGS=-fdefault-real-8 FPM_CFLAGS=-DN=1 FPM_CXXFLAGS=-DN=2 FPM_LDFLAGS=-Wl,-Map=link.map FPM_BUILD_DIR=out";
    space
        .sh(&format!("export {plain} {of_fpm}; cd src; fortmod ninja"))
        .ok();
    space.sh("rm -f ../*.ran").ok();
    space.write("src/new.f90", constant("new", "n", 1));
    assert_eq!(space.output("ninja -C out >&2; echo $(out/bin/p)"), "8 1 2");
    assert_eq!(space.output("ls ../*.ran | wc -l"), "4");
    assert!(space.exists("out/link.map") && !space.exists("build"));

    let run = space.sh("CFLAGS=-DN=3 CXXFLAGS=-DN=4 FPM_CFLAGS= fortmod run -B out");
    assert_eq!(run.ok().says("(was `-fdefault-real-8`)").stdout, " 4 3 4\n");
}

#[test]
fn the_manifest_overrules_fpms_flags_and_other_projects_ignore_them() {
    let space = Space::with(&[
        (
            "fpm.toml",
            "name = 'p'\nfeatures.f.flags = '-UCHOICE -DCHOICE=2'\n",
        ),
        ("app/main.F90", CHOICE),
        ("src/k.f90", &constant("k", "n", 1)),
    ]);
    let with_flags = |line: &str| space.output(&format!("export FPM_FFLAGS=-DCHOICE=1; {line}"));
    assert_eq!(with_flags("fpm run | tail -n 1; fortmod run"), "1\n1");
    assert_eq!(
        with_flags("fpm run --features f | tail -n 1; fortmod run --features f"),
        "2\n2"
    );
    space.write("fortmod.toml", "version = 1\n");
    assert_eq!(with_flags("fortmod run"), "0");
}

#[test]
fn a_variable_in_the_manifest_is_expanded_and_recorded() {
    let space = Space::with(&[
        (
            "fpm.toml",
            "name = 'p'\npreprocess.cpp.macros = 'CHOICE=${SITE}1'\n",
        ),
        ("app/main.f90", CHOICE),
    ]);
    assert_eq!(
        space.output("export SITE=4; fpm run | tail -n 1; fortmod run"),
        "41\n41"
    );
    space.edit("fpm.toml", "}1", "}2");
    assert_eq!(space.output("ninja -C build >&2; build/bin/p"), "42");
    assert_eq!(space.output("SITE=5 fortmod run"), "52");
}
