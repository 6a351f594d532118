//! `fortmod doctor` agrees with every compiler that can be installed, and notices one that cheats.

use super::*;

fn is_healthy(command: &str) -> Run {
    let space = Space::new();
    let run = space
        .fortmod(&format!("doctor -- {command}"))
        .ok()
        .lacks("MISMATCH");
    assert_eq!(space.output("ls -A"), "");
    run.says("ok        module search order")
        .says("ok        predefined macros")
}

#[test]
fn every_gfortran_is_as_predicted() {
    for compiler in [
        "gfortran-oldest",
        "gfortran -std=f95 -Werror -c missing.f90 -o a.o -Jnowhere",
        "gfortran-newest -fopenmp",
    ] {
        is_healthy(compiler)
            .says("ok        syntax-only modules")
            .says("ok        further files that readers open: none");
    }
}

#[test]
fn every_flang_is_as_predicted() {
    is_healthy("flang-new-19");
    is_healthy("flang-22 -fopenmp --offload-arch=gfx90a -nogpulib")
        .says(&format!(
            "ok        one variant for each device: lanes.{GFX90A}.mod, lanes.mod"
        ))
        .says(&format!("ok        front-end runs: host, {GFX90A}"));
}

#[test]
fn ifx_is_as_predicted() {
    is_healthy("ifx -warn all -fiopenmp -fopenmp-targets=spir64")
        .says("module search order: module folder, working folder, source's folder, -I")
        .says("base.mod, base.modmic, base@part.smod, outside__genmod.f90")
        .says("passed on: middle.mod stays the same")
        .says("readers open: distant.mod, whole.mod, renamed.mod\n")
        .says("repeatable modules: the same bytes, but for the time")
        .says("front-end runs: host, spir64")
        .says("one variant for each device: lanes.mod, lanes.modmic");
}

/// ifx takes nvfortran's `-module`, so it can show how a compiler looks that fortmod has wrong.
#[test]
fn a_device_run_and_a_file_that_fortmod_does_not_know_are_noticed() {
    Space::new()
        .fortmod("doctor --family nvfortran -- ifx -fiopenmp -fopenmp-targets=spir64")
        .exits(1)
        .says("not predicted: base.modmic (in the module folder)")
        .says("the source was read 2 times")
        .says("MISMATCH  -U before -D\n")
        .says("MISMATCH  directives in upper case\n")
        .says("MISMATCH  repeatable modules\n");
}

#[test]
fn lfortran_and_the_real_wrappers_are_as_predicted() {
    is_healthy("lfortran").says("passed on: middle.mod stays the same");
    is_healthy("mpif90.openmpi").says("openmpi/lib");
    is_healthy("mpif90.mpich").says("-fallow-argument-mismatch");
    is_healthy("h5fc").says("wrapper flags before: -I /usr/include/hdf5");
}

#[test]
fn each_check_notices_a_compiler_that_differs_from_its_answers() {
    let space = Space::new();
    for (secretly, checks) in [
        (
            "gfortran \"$@\" -cpp -fopenmp -ffixed-line-length-132 -D__PGI",
            &[
                "preprocessing of .f90",
                "conditional lines",
                "fixed-form line length",
                "predefined macros",
            ][..],
        ),
        (
            "gfortran -I../modules \"$@\"",
            &[
                "module search order",
                "include search order",
                "#include search order",
            ],
        ),
        (
            "[[ $* = *-fsyntax-only* ]] || gfortran \"$@\" && rm -f ../modules/*@*",
            &["syntax-only modules", "module and submodule names"],
        ),
        (
            "gfortran \"$@\" || exit; for file in ../modules/shapes.mo[d]; do date >>\"$file\"; done",
            &["repeatable modules"],
        ),
        (
            "[[ $* = *middle.f90* && -e ../modules/middle.mod ]] && exit\n\
             ! grep -qs 'no module file' ../modules/whole.mod && gfortran \"$@\"",
            &[
                "modules that are passed on",
                "further files that readers open",
            ],
        ),
    ] {
        space.script(
            "fc",
            &format!("[[ $* = *../source/* ]] || exec gfortran \"$@\"\n{secretly}"),
        );
        let mut run = space.fortmod("doctor -- ./fc").exits(1).says("bug report");
        for check in checks {
            run = run.says(&format!("MISMATCH  {check}\n"));
        }
    }
}

#[test]
fn the_compiler_may_come_from_the_environment_and_has_to_work() {
    let space = Space::new();
    space
        .sh("FC=h5fc fortmod doctor -- -O1")
        .ok()
        .says("h5fc -O1");
    space
        .fortmod("doctor -- gfortran -fno-such-flag")
        .exits(2)
        .says("-fno-such-flag");
    space.fortmod("doctor -- true").exits(2).says("--family");
}
