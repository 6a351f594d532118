//! `fortmod compile`, as another build system calls it.

mod clusters;
mod invisible;

use crate::space::*;

const OFFLOAD: &str = "flang-22 -fopenmp --offload-arch=gfx90a -nogpulib";

#[test]
fn a_device_never_reads_the_host_module_in_the_working_folder() {
    let space = Space::from("examples/lanes");
    space.write("inc/seen.inc", "integer :: seen\n");
    space.edit("p.f90", "  integer :: seen", "#include \"seen.inc\"");
    for flags in ["", "-g -O2", "-flto"] {
        space.sh(&format!("fortmod compile -- {OFFLOAD} -c k.F90 && fortmod compile -- {OFFLOAD} -Iinc {flags} -c p.f90")).ok();
        assert!(space.read("k.mod").contains("lanes=8_4"));
        assert!(flags == "-flto" || space.device_ir("p.o", "gfx90a").contains("store i32 64"));
    }
}

#[test]
fn compiling_and_linking_in_one_command_is_right_too() {
    let space = Space::from("examples/lanes");
    space
        .fortmod(&format!(
            "compile --device-flags=-U__x86_64__ -- flang-22 {} k.F90 p.f90 -o p",
            space.cpu_device_flags()
        ))
        .ok();
    assert_eq!(space.offloaded_output("./p"), "host 8 device 64");
}

#[test]
fn the_object_is_the_one_that_the_plain_compiler_writes() {
    let space = Space::with(&[(
        "a.f90",
        "module a\ncontains\nsubroutine s(x)\n!$omp target\nx = 1\n!$omp end target\nend subroutine\nend\n",
    )]);
    for compiler in ["gfortran -O2", "flang-22 -O2 -g", OFFLOAD] {
        space.sh(&format!("{compiler} -c a.f90 && mv a.o plain.o && fortmod compile -- {compiler} -c a.f90 && cmp a.o plain.o")).ok();
    }
}

#[test]
fn whatever_is_no_compile_passes_through() {
    let space = Space::with(&[("a.c", "int a;\n"), ("a.F90", "module a\nend\n")]);
    space
        .fortmod("compile -- gfortran --version")
        .ok()
        .says("GNU Fortran");
    space
        .fortmod("compile -- gfortran -E a.F90")
        .ok()
        .says("module a");
    space.fortmod("compile -- cc -c a.c").ok();
    space
        .fortmod("compile -- gfortran -c gone.f90")
        .exits(1)
        .says("gone.f90")
        .lacks("fortmod");
    space
        .fortmod("compile -- gfortran -fnonsense -c a.F90")
        .exits(1)
        .says("-fnonsense")
        .lacks("fortmod");
    space.script("acme", "echo \"got $*\"; exit 7");
    space
        .fortmod("compile -- ./acme -c a.F90")
        .exits(7)
        .says("got -c a.F90");
    assert_eq!(space.output("ls"), "a.F90\na.c\na.o\nacme");
}

#[test]
fn side_outputs_keep_their_names() {
    let space = Space::with(&[(
        "a.F90",
        "module a\ncontains\nsubroutine s\nend subroutine\nend\n",
    )]);
    space
        .sh("mkdir o && fortmod compile -- gfortran -MD --coverage -c a.F90 -o o/a.o")
        .ok();
    assert!(space.exists("o/a.gcno") && space.read("o/a.d").contains("o/a.o"));
    space
        .fortmod("compile -- gfortran -c a.F90 -o /dev/null")
        .ok();
    space
        .fortmod("compile -- gfortran -fsyntax-only -J. a.F90")
        .ok();
    assert_eq!(space.modules("."), set(["a.mod"]));
}

#[test]
fn a_renamed_module_is_removed_unless_another_source_took_it_over() {
    let space = Space::with(&[
        (
            "a.f90",
            "module one\nend\nmodule two\nend\nmodule three\nend\n",
        ),
        ("b.f90", "module two\nend\n"),
    ]);
    let compile = |source: &str| {
        space
            .fortmod(&format!("compile -- flang-22 -Jm -c {source}"))
            .ok()
    };
    compile("a.f90");
    compile("b.f90");
    space.write("m/three.mod", "put here by the user");
    space.write("a.f90", "module four\nend\n");
    compile("a.f90");
    assert_eq!(
        space.modules("m"),
        set(["two.mod", "three.mod", "four.mod"])
    );
}

#[test]
fn a_launcher_before_the_compiler_sees_every_job() {
    let space = Space::from("examples/lanes");
    space.script(
        "log",
        "echo \"$*\" >> \"$(dirname \"$0\")/seen\"; exec \"$@\"",
    );
    space
        .fortmod(&format!(
            "compile --compiler flang-22 -- \"$PWD/log\" {OFFLOAD} -c k.F90"
        ))
        .ok();
    assert!(space.read("seen").contains("-fopenmp-is-target-device"));
}

#[test]
fn an_error_that_only_a_device_sees_names_the_device() {
    let space = Space::from("examples/lanes");
    space.edit("k.F90", "= 64", "= nonsense");
    space
        .fortmod(&format!("compile -- {OFFLOAD} -c k.F90"))
        .exits(1)
        .says("k.F90:6")
        .says(GFX90A)
        .lacks("\x1b");
    assert_eq!(space.modules("."), set([]));
}

#[test]
fn compiles_of_one_object_take_turns() {
    let space = Space::with(&[("k.f90", &constant("k", "n", 1))]);
    let alone =
        "[[ $* = *k.f90* ]] || exec gfortran \"$@\"\nmkdir busy && gfortran \"$@\" && rmdir busy";
    space.script("fc", alone);
    space
        .sh("seq 8 | xargs -P8 -I{} fortmod compile -- ./fc -c k.f90")
        .ok();
    assert_eq!(space.output("echo k*"), "k.f90 k.mod k.o");
}

#[test]
fn a_module_stays_when_its_folder_is_spelt_in_another_way() {
    let space = Space::with(&[("k.f90", &constant("k", "n", 1))]);
    space.sh("mkdir real && ln -s real link").ok();
    // File systems tend to give a new file the inode that was last freed.
    for folder in ["real", "link"].repeat(10) {
        let compile = format!("fortmod compile -- gfortran -J{folder} -c k.f90");
        space.sh(&format!("rm -f real/k.mod && {compile}")).ok();
        assert!(space.exists("real/k.mod"), "{folder}");
    }
}

#[test]
fn an_object_name_that_is_used_again_costs_no_module() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("b.f90", &constant("b", "n", 1)),
        ("c.f90", &constant("c", "n", 1)),
        ("d.f90", &constant("d", "n", 1)),
    ]);
    let script = "fc() { fortmod compile -- gfortran -c \"$@\"; }; set -e; mkdir single double
        fc a.f90 -o same.o; fc b.f90 -o same.o
        fc a.f90 -Jsingle; fc a.f90 -Jdouble
        for name in c d; do cat $name.f90 > tmp.f90; fc tmp.f90; mv tmp.o $name.o; done";
    space.sh(script).ok();
    assert_eq!(
        space.modules("."),
        set([
            "a.mod",
            "b.mod",
            "c.mod",
            "d.mod",
            "single/a.mod",
            "double/a.mod"
        ])
    );
}

#[test]
fn the_object_never_replaces_the_source() {
    let source = constant("a", "n", 1);
    let space = Space::with(&[("a.f90", &source)]);
    space
        .sh("ln -s . here && fortmod compile -- gfortran -c a.f90 -o here/a.f90")
        .exits(1);
    assert_eq!(space.read("a.f90"), source);
}
