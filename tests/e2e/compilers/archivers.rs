//! A static library under link-time optimisation needs the archiver of the compiler's own version.

use super::*;

/// A library and its user. The `ar` in `../plain` finds no plugins, as it is a copy.
fn library_and_plain_ar() -> Space {
    let space = Space::with(&[
        (
            "fortmod.toml",
            "version = 1\n[library.deep]\nsources = ['deep.f90']\n\
             [program.main]\nsources = ['main.f90']\nuses = ['deep']\n",
        ),
        (
            "deep.f90",
            "module deep\ncontains\ninteger function answer()\nanswer = 42\nend function\nend\n",
        ),
        ("main.f90", &printing("deep", "answer()")),
    ]);
    space
        .sh("mkdir ../plain && cp -L \"$(command -v ar)\" ../plain")
        .ok();
    space
}

#[test]
fn a_library_of_intermediate_code_links() {
    let space = library_and_plain_ar();
    // The archivers beside a wrapper belong to some other compiler.
    for name in ["gcc-ar", "llvm-ar"] {
        space.script(&format!("../wrappers/{name}"), "exit 1");
    }
    space.script("../wrappers/gfortran", "exec gfortran-newest -flto \"$@\"");
    space.script("../wrappers/mpif90", "exec flang-22 \"$@\"");
    space.script("../wrappers/mpiifx", "exec ifx \"$@\"");
    for options in [
        "gfortran -- -flto",
        "gfortran-oldest -- -flto",
        "mpif90.openmpi -- -flto=auto",
        "../wrappers/gfortran",
        "../wrappers/mpif90 -- -flto -fuse-ld=lld",
        "ifx -- -O1 -ipo",
        "../wrappers/mpiifx -- -O1 -flto",
    ] {
        let build = "rm -rf build && PATH=$PWD/../plain:$PATH fortmod build --compiler";
        space.sh(&format!("{build} {options}")).ok();
        assert_eq!(space.output("build/bin/main"), "42", "{options}");
    }
}

#[test]
fn gfortran_keeps_ar_without_lto_and_a_named_archiver_always_wins() {
    let space = library_and_plain_ar();
    let commands = "ninja -C build -t commands";
    space.fortmod("ninja --compiler gfortran").ok();
    space.sh(commands).says(" ar qcs").lacks("gcc-ar");
    space
        .sh("AR=llvm-ar-22 fortmod ninja --compiler gfortran -- -flto")
        .ok();
    space.sh(commands).says("llvm-ar-22 qcs");
}
