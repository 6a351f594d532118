//! Modules first, the cache and pruning, held against the bytes that plain ifx writes.

use super::*;

const RESTORED: &str = "(restored from the cache)";

/// lanes, with a module in between whose header has the bytes `0A 00` before its time.
fn project() -> Space {
    let space = Space::from("examples/lanes").for_ifx();
    space.write(
        "between.f90",
        "module between\nuse k\ninteger :: a, b, c, d, e, f, g, h\nend\nsubroutine outside\nend\n",
    );
    space.edit("p.f90", "use k", "use between");
    space
}

/// The object of k.F90 is left out, as it holds the random name of a temporary file.
#[track_caller]
fn has_the_bytes_of_plain_ifx(space: &Space, flags: &str) {
    let plain = format!(
        "rm -rf ../plain && mkdir ../plain && cd build && for source in k.F90 between.f90 p.f90; do \
                         ifx {flags} -module ../../plain -c ../$source -o ../../plain/$source.o; done"
    );
    space.sh(&plain).ok();
    for object in ["between.f90.o", "p.f90.o"] {
        space
            .sh(&format!(
                "cmp ../plain/{object} $(find build -name {object})"
            ))
            .ok();
    }
    let but_for_time =
        "cmp -n 48 $file build/mod/${file##*/} && cmp -i 56 $file build/mod/${file##*/} || exit";
    space
        .sh(&format!(
            "for file in ../plain/{{k,between}}.mod*; do {but_for_time}; done"
        ))
        .ok();
}

#[test]
fn modules_first_gives_the_same_files() {
    for flags in ["-O2 -warn interfaces".into(), format!("-O2 {OFFLOAD}")] {
        let space = project();
        space
            .fortmod(&format!(
                "build --modules-first=always --compiler ifx -- {flags}"
            ))
            .ok()
            .says("Modules");
        has_the_bytes_of_plain_ifx(&space, &flags);
        space.edit("k.F90", "= 64", "= 32");
        space.edit("k.F90", "= 8", "= 4");
        space.ninja().ok();
        has_the_bytes_of_plain_ifx(&space, &flags);
        space.ninja().did_nothing();
    }
}

#[test]
fn modules_first_copes_with_a_module_that_holds_its_command_line() {
    let space = Space::with(&[
        (
            "about.f90",
            "module about\nuse iso_fortran_env\ncharacter(*), parameter :: options = compiler_options()\nend\n",
        ),
        ("main.f90", "use about\nprint '(a)', options\nend\n"),
    ]);
    space
        .fortmod("build --modules-first=always --compiler ifx -- -O2")
        .ok();
    space
        .sh("build/bin/main")
        .says("-O2")
        .lacks("syntax-only")
        .lacks("fortmod-work");
    space.ninja().did_nothing();
}

#[test]
fn the_cache_restores_both_files_and_keys_on_the_closure() {
    for flags in ["-O1 -g -warn interfaces".into(), format!("-O2 {OFFLOAD}")] {
        let space = project();
        let build = |variables: &str| {
            let settings = "FORTMOD_CACHE_DIR=../cache FORTMOD_EXPLAIN=1";
            let run = space.sh(&format!(
                "rm -rf build && {settings} {variables} fortmod build --compiler ifx -- {flags}"
            ));
            run.ok()
                .lacks("no shortcut")
                .output
                .matches(RESTORED)
                .count()
        };
        assert_eq!([build(""), build("FORTMOD_VERIFY=1"), build("")], [0, 3, 3]);
        has_the_bytes_of_plain_ifx(&space, &flags);
        space.edit("k.F90", "= 8", "= 4");
        assert_eq!(build(""), 0);
        has_the_bytes_of_plain_ifx(&space, &flags);
    }
}

#[test]
fn pruning_keeps_an_object_until_the_code_of_any_target_changes() {
    for (flags, used) in [("-O2".into(), "= 8"), (format!("-O2 {OFFLOAD}"), "= 64")] {
        let space = project();
        let pruned = || {
            let run = space.fortmod(&format!(
                "build --prune --explain --modules-first=never --compiler ifx -- {flags}"
            ));
            let count = run.ok().output.matches("(pruned").count();
            has_the_bytes_of_plain_ifx(&space, &flags);
            count
        };
        assert_eq!(pruned(), 0);
        space.edit(
            "k.F90",
            "end module",
            "integer, parameter :: unused = 1\nend module",
        );
        assert_eq!(pruned(), 2);
        space.edit("k.F90", used, "= 4");
        assert_eq!(pruned(), 1);
    }
}

#[test]
fn a_compile_that_writes_a_report_is_not_cached() {
    let space = Space::with(&[("k.f90", &constant("k", "n", 1))]);
    for (flag, file) in [
        ("-qopt-report", "k.optrpt"),
        ("-list", "k.lst"),
        ("-save-temps -fpp", "k.i90"),
    ] {
        let compile = format!("FORTMOD_CACHE_DIR=../cache fortmod compile -- ifx {flag} -c k.f90");
        space
            .sh(&format!(
                "{compile} && rm {file} && {compile} && test -e {file}"
            ))
            .ok();
    }
}
