//! ifx without devices: its search order, its depfiles and its generated interfaces.

use super::*;

#[test]
fn the_module_folder_comes_before_a_leftover_beside_the_source() {
    let space = Space::named("it's a folder");
    space.write("src/k.f90", constant("k", "n", 1));
    space.write("src/main.f90", printing("k", "n"));
    space
        .sh("mkdir mod && cd src && ifx -syntax-only k.f90")
        .ok();
    space.edit("src/k.f90", "= 1", "= 2");
    for source in ["k", "main"] {
        space
            .fortmod(&format!("compile -- ifx -module mod -c src/{source}.f90"))
            .ok()
            .lacks("warning");
    }
    assert_eq!(space.output("ifx main.o k.o && ./a.out"), "2");
}

#[test]
fn a_depfile_names_the_real_object_and_every_input() {
    let space = Space::from("examples/lanes");
    space.write("more.inc", "");
    space.edit("p.f90", "  implicit none", "  include 'more.inc'");
    space.sh("mkdir mod out").ok();
    for (flags, depfile, modules) in [
        ("-gen-dep=deps", "deps", "mod/k.mod"),
        ("-MD", "p.d", "mod/k.mod"),
        (
            &*format!("-MMD -MF out/p.d {OFFLOAD}"),
            "out/p.d",
            "mod/k.mod mod/k.modmic",
        ),
    ] {
        for source in ["k.F90 -o out/k.o", "p.f90 -o out/p.o"] {
            space
                .fortmod(&format!("compile -- ifx {flags} -module mod -c {source}"))
                .ok();
        }
        assert_eq!(
            space.read(depfile),
            format!("out/p.o: p.f90 more.inc {modules}\n")
        );
    }
    assert_eq!(space.read("k.d"), "mod/k.mod: k.F90\nout/k.o: k.F90\n");
}

#[test]
fn a_generated_interface_checks_calls_only_while_it_is_up_to_date() {
    let space = Space::with(&[
        (
            "step.f90",
            "subroutine step(i)\ninteger, intent(in) :: i\nend\n",
        ),
        (
            "main.f90",
            "subroutine caller(i)\ncall step(i)\ncall step(i + 1)\nprint *, i\nend\n",
        ),
    ]);
    let compile = |source| space.fortmod(&format!("compile -- ifx -warn interfaces -c {source}"));
    space
        .sh("ifx -warn interfaces -c main.f90 && mv main.o clean.o")
        .ok();
    // The second time, ifx finds the interface as it should be, and does not write it.
    compile("step.f90").ok();
    compile("step.f90").ok();
    assert!(space.exists("step__genmod.mod") && space.exists("step__genmod.f90"));
    // With the interface, the optimiser would rely on an `intent` that the next edit may change.
    compile("main.f90").ok();
    space.sh("cmp main.o clean.o").ok();

    space.edit("main.f90", "(i)\ncall step(i + 1)", "(i, 2)");
    compile("main.f90").exits(1).says("#6784");
    space.edit("step.f90", "step(i)", "step(i, j)");
    compile("main.f90").ok();
}

#[test]
fn module_files_are_repeatable_and_plain_ifx_reads_them() {
    let space = Space::with(&[
        ("k.f90", &constant("k", "n", 7)),
        ("main.f90", &printing("k", "n")),
    ]);
    space.script("../later", "[[ $* = *k.f90* ]] && second=$(date +%s) && while [[ $(date +%s) = \"$second\" ]]; do sleep 0.05; done\nexec ifx \"$@\"");
    space.sh("fortmod compile -- ifx -c k.f90 && mv k.mod first && fortmod compile -- ../later -c k.f90 && cmp k.mod first").ok();
    assert_eq!(space.output("ifx main.f90 k.o && ./a.out"), "7");
}

#[test]
fn installed_modules_are_found_through_cpath_and_a_wrapper() {
    let space = Space::with(&[
        ("main.f90", &printing("base", "n")),
        ("../library/base.f90", &constant("base", "n", 7)),
    ]);
    space.sh("cd ../library && ifx -c base.f90").ok();
    space.script("../mpiifx", "exec ifx \"$@\" -I\"${0%/*}/library\"");
    let cpath = "CPATH=$PWD/../library";
    for (variables, compiler) in [(cpath, "ifx"), ("", "../mpiifx")] {
        space
            .sh(&format!(
                "rm -rf build && {variables} fortmod build --compiler {compiler}"
            ))
            .ok();
        assert_eq!(space.output("build/bin/main"), "7");
    }
    space
        .sh(&format!("{cpath} fortmod check --compiler ifx -- -X"))
        .exits(1)
        .says("`base` was found neither");
}

#[test]
fn flags_keep_their_values_and_a_librarys_openmp_flag_reaches_the_link() {
    let space = Space::with(&[
        (
            "work.f90",
            "subroutine work\n!$omp parallel\n!$omp single\nprint '(i0)', kind(1.0)\n!$omp end single\n!$omp end parallel\nend\n",
        ),
        ("main.f90", "call work\nend\n"),
        (
            "fortmod.toml",
            "version = 1\n[library.work]\nsources = ['work.f90']\nflags = ['-fiopenmp']\n\
             [program.main]\nsources = ['main.f90']\nuses = ['work']\n",
        ),
    ]);
    let space = space.for_ifx();
    space
        .fortmod("build --compiler ifx -- -u -O1 -heap-arrays 10 -real-size 64")
        .ok();
    assert_eq!(space.output("build/bin/main"), "8");
}
