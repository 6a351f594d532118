//! Pruning: what it skips, and what it must not.

use crate::space::*;

const BASE: &str = "module base\nimplicit none\ninteger, parameter :: n = 1\n!MORE\nend module\n";

fn project() -> Space {
    Space::with(&[
        ("base.f90", BASE),
        ("all.f90", "module all\nuse base\nend module\n"),
        (
            "some.f90",
            "module some\nuse all, only: n\ncontains\nreal function f()\nf = n\nend function\nend module\n",
        ),
        (
            "main.f90",
            "use all\nuse some, only: f\nprint '(f4.1)', sqrt(4 * f())\nend\n",
        ),
    ])
}

fn object_dates(space: &Space) -> String {
    space.output("find build/obj -name '*.o' ! -name base.f90.o -printf '%T@ %p\\n' | sort")
}

#[test]
fn an_unused_constant_generates_code_for_its_own_file_only() {
    let splits = |toolchain| [(toolchain, "never"), (toolchain, "always")];
    for (toolchain, split) in TOOLCHAINS.into_iter().flat_map(splits) {
        let space = project();
        space
            .fortmod(&format!(
                "build --prune --modules-first={split} {toolchain}"
            ))
            .ok();
        let before = object_dates(&space);
        space.edit("base.f90", "!MORE", "integer, parameter :: a_new_one = 2");
        space
            .sh("FORTMOD_EXPLAIN=1 ninja -C build")
            .ok()
            .says("some.f90: all.mod changed")
            .says("(pruned");
        assert_eq!(object_dates(&space), before);
        space.ninja().did_nothing();
        space
            .fortmod(&format!("build -B clean --modules-first=never {toolchain}"))
            .ok();
        space.sh("diff -r build/mod clean/mod").ok();
    }
}

#[test]
fn a_new_name_that_captures_an_intrinsic_reaches_its_user() {
    for toolchain in &TOOLCHAINS[..2] {
        let space = project();
        space.fortmod(&format!("build --prune {toolchain}")).ok();
        space.edit(
            "base.f90",
            "!MORE",
            "contains\nreal function sqrt(x)\nreal x\nsqrt = -x\nend function",
        );
        assert_eq!(space.output("ninja -C build >&2 && build/bin/main"), "-4.0");
    }
}

#[test]
fn under_make_a_pruned_object_is_not_asked_for_again() {
    let space = project();
    let rule = "%.o: %.f90 ; fortmod compile --explain -- gfortran -c $<\n";
    space.write(
        "Makefile",
        format!("main: all.o base.o main.o some.o ; gfortran -o $@ $^\ninclude deps.mk\n{rule}"),
    );
    space
        .sh("fortmod scan --format make > deps.mk && FORTMOD_PRUNE=1 make")
        .ok();
    space.edit("base.f90", "!MORE", "integer, parameter :: more = 2");
    assert_eq!(
        space
            .sh("FORTMOD_PRUNE=1 make")
            .ok()
            .output
            .matches("(pruned")
            .count(),
        3
    );
    space.sh("FORTMOD_PRUNE=1 make").ok().lacks("gfortran");
}

#[test]
fn an_unknown_module_format_is_never_pruned() {
    let space = project();
    space.write("user.f90", "module user\nuse base, only: n\nend\n");
    let compile_user = || space.fortmod("compile --prune --explain -- gfortran -c user.f90");
    space.sh("gfortran -c base.f90").ok();
    compile_user().ok();
    space.edit("base.f90", "!MORE", "integer, parameter :: more = 2");
    space.sh("gfortran -c base.f90").ok();
    compile_user().ok().says("(pruned");
    space
        .sh("zcat base.mod | sed \"1s/'1[56]'/'99'/\" | gzip > new && mv new base.mod")
        .ok();
    compile_user()
        .exits(1)
        .says("different version")
        .lacks("(pruned");
}

/// Every output has the bytes of a clean build.
fn is_as_if_clean(space: &Space, toolchain: &str) {
    space
        .fortmod(&format!("build -B clean --modules-first=never {toolchain}"))
        .ok();
    space
        .sh("diff -r build/mod clean/mod && diff -r -x '*.fortmod' build/obj clean/obj")
        .ok();
}

#[test]
fn the_order_of_bindings_follows_the_modules() {
    let procedures: String = ["p", "q", "r", "s"]
        .map(|name| format!("subroutine {name}\nprint '(a)', '{name}'\nend subroutine\n"))
        .concat();
    let table = format!(
        "module table\nuse base, only: n\ntype t\ncontains\nprocedure, nopass :: p, q, r, s\nend type\ncontains\n{procedures}end\n"
    );
    let main = "use table\nclass(t), allocatable :: x\nallocate(x)\ncall x%p\ncall x%q\ncall x%r\ncall x%s\nend\n";
    for split in ["never", "always"] {
        let space = Space::with(&[
            ("base.f90", BASE),
            ("table.f90", &table),
            ("main.f90", main),
        ]);
        for more in 0..4 {
            space.edit(
                "base.f90",
                "!MORE",
                &format!("integer, parameter :: k{more} = 0\n!MORE"),
            );
            space
                .fortmod(&format!(
                    "build --prune --modules-first={split} --compiler gfortran"
                ))
                .ok();
            assert_eq!(space.output("build/bin/main | xargs"), "p q r s");
        }
        is_as_if_clean(&space, TOOLCHAINS[0]);
        space
            .sh("find build -name 'table*.o' -delete && ninja -C build")
            .ok();
    }
}

#[test]
fn an_object_that_holds_a_type_which_it_never_names_is_compiled() {
    let state =
        "module state\ntype t\ninteger :: a = 1\nend type\ntype(t) :: current\ninteger :: n\nend\n";
    for toolchain in [
        "--compiler flang-22",
        "--compiler flang-22 -- -g",
        "--compiler gfortran-newest",
        "--compiler gfortran -- -g",
    ] {
        let space = Space::with(&[
            ("state.f90", state),
            ("user.f90", "subroutine s\nuse state\nn = 2\nend\n"),
        ]);
        space.fortmod(&format!("build --prune {toolchain}")).ok();
        space.edit("state.f90", "a = 1", "a = 1, b = 2");
        space.ninja().ok();
        // Debug information names the build folder.
        space.sh("mv build pruned").ok();
        space.fortmod(&format!("build {toolchain}")).ok();
        space.sh("diff -r -x '*.fortmod' pruned/obj build/obj").ok();
    }
}

#[test]
fn only_a_changed_module_lets_a_compile_be_pruned() {
    let space = Space::with(&[
        ("base.f90", BASE),
        ("user.F90", "subroutine s\nuse base, only: n\nend\n"),
    ]);
    let mut more = 0..;
    let mut after_a_change = |flags: &str| {
        let compile = format!("compile --prune --explain -- gfortran {flags} -c user.F90");
        space.sh("gfortran -c base.f90").ok();
        space.fortmod(&compile).ok();
        space.fortmod(&compile).ok().lacks("(pruned");
        space.edit(
            "base.f90",
            "!MORE",
            &format!("integer :: k{}\n!MORE", more.next().unwrap()),
        );
        space.sh("gfortran -c base.f90").ok();
        space.fortmod(&compile).ok()
    };
    after_a_change("").says("(pruned");
    after_a_change("-MMD -MF user.d").lacks("(pruned");
    for flags in ["-DSTAMP=__TIME__", "-fprofile-use -w", "-Wa,-a=user.lst"] {
        after_a_change(flags)
            .lacks("(pruned")
            .says("(no shortcut: ");
    }
}
