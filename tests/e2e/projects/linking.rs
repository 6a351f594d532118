//! A program gets the procedures that `gfortran *.f90` would give it.

use super::saying;
use crate::space::*;

const BAD_CALL: &str = "call dgesv(-1, 1, 0d0, 1, 0, 0d0, 1, info)\nend\n";
const XERBLA: &str = "subroutine xerbla(name, info)\ncharacter(*) name\nprint '(a)', 'mine'\nend\n";

#[test]
fn the_projects_xerbla_replaces_lapacks_and_unused_files_stay_out() {
    let space = Space::with(&[
        ("main.f90", BAD_CALL),
        ("xerbla.f90", XERBLA),
        ("plot.f90", "subroutine plot\ncall in_no_library\nend\n"),
        (
            "own.f90",
            &format!("{BAD_CALL}{}", XERBLA.replace("mine", "own")),
        ),
    ]);
    space
        .fortmod("build --program main -- -llapack")
        .compiled(&["main.f90", "xerbla.f90"]);
    assert_eq!(space.output("build/bin/main"), "mine");
    space.fortmod("build -- -l:liblapack.a -lblas").ok();
    assert_eq!(space.output("build/bin/main; build/bin/own"), "mine\nown");
    space.sh("fortmod init -- -llapack && fortmod build").ok();
    assert_eq!(space.output("build/bin/main; build/bin/own"), "mine\nown");
}

#[test]
fn an_outside_library_calls_back_in_any_language() {
    let space = Space::with(&[
        (
            "../ext/drive.c",
            "void hook(void), in_c(void);\nvoid drive_(void) { hook(); in_c(); }\n",
        ),
        (
            "src/hooks.f90",
            "module hooks\ncontains\nsubroutine h() bind(c, name='hook')\nprint '(a)', 'hook'\nend subroutine\nend\n",
        ),
        ("src/in_c.c", "void in_c(void) {}\n"),
        ("main.f90", "call drive\nend\n"),
        (
            "fortmod.toml",
            "version = 1\nlink-libraries = ['../ext/libdrive.a']\nlibrary.k.sources = ['src']\n\
            program.main = { sources = ['main.f90'], uses = ['k'] }\n",
        ),
    ]);
    space
        .sh("cd ../ext && cc -c drive.c && ar qcs libdrive.a drive.o")
        .ok();
    for compiler in ["gfortran", "flang-22"] {
        assert_eq!(
            space.output(&format!("fortmod run --compiler {compiler}")),
            "hook"
        );
    }
}

#[test]
fn a_library_calls_back_into_one_that_uses_it() {
    let config = "version = 1\nlibrary.model = { sources = ['model.f90'], uses = ['core'] }\n\
        program.main = { sources = ['main.f90'], uses = ['model'] }\n[library.core]\nsources = ['core.f90']\n";
    let space = Space::with(&[
        ("core.f90", "subroutine solve\ncall residual\nend\n"),
        ("model.f90", &saying("residual", "called")),
        ("main.f90", "call solve\nend\n"),
    ]);
    for kind in ["static", "shared"] {
        space.write("fortmod.toml", format!("{config}kind = '{kind}'\n"));
        assert_eq!(space.output("fortmod run"), "called");
    }
}

#[test]
fn a_procedure_that_is_defined_twice_is_named_in_every_build() {
    let space = Space::with(&[
        ("solver.f90", &saying("step", "new")),
        ("old/solver.f", "      SUBROUTINE STEP\n      END\n"),
        ("main.f90", "call step\nend\n"),
    ]);
    for _ in 0..2 {
        let run = space
            .fortmod("build")
            .ok()
            .says("procedure `step` is defined twice");
        run.says("old/solver.f:1").says("solver.f90:1");
    }
    space.fortmod("build --exclude old").ok().lacks("warning");
    assert_eq!(space.output("build/bin/main"), "new");
    space.write(
        "main.f90",
        format!("call step\ncall in_c\nend\n{}", saying("step", "own")),
    );
    for file in ["a.c", "b.c"] {
        space.write(file, "void in_c_(void) {}\n");
    }
    space
        .fortmod("build --exclude old")
        .ok()
        .says("`step` is defined twice")
        .says("`in_c_` is defined twice");
}

#[test]
fn building_one_program_keeps_the_rest() {
    let space = Space::new();
    for name in ["a", "b"] {
        space.write(
            &format!("m{name}.f90"),
            super::function(&format!("m{name}"), "", "1"),
        );
        space.write(
            &format!("{name}.f90"),
            printing(&format!("m{name}"), &format!("m{name}_value()")),
        );
    }
    space.fortmod("build").ok();
    space.fortmod("build --program a").compiled(&[]);
    assert_eq!(
        space.output("build/bin/b; ar t build/lib/libproject.a"),
        "1\nma.f90.o\nmb.f90.o"
    );
    space.edit("mb.f90", "= 1", "= 2");
    space.fortmod("build --program a").compiled(&[]);
    space.fortmod("build").compiled(&["mb.f90"]);
    assert_eq!(space.output("build/bin/b"), "2");
}
