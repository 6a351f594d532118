//! What all shortcuts share: the key's reach, FORTMOD_VERIFY, the base folder, and explanations.

use crate::space::*;

const CACHE: &str = "FORTMOD_CACHE_DIR=$PWD/../cache FORTMOD_EXPLAIN=1";
const RESTORED: &str = "(restored from the cache)";

/// With its object still there, an unchanged compile would not ask the cache.
fn compile(space: &Space, environment: &str, command: &str) -> Run {
    space.sh(&format!(
        "rm -f a.o; {CACHE} {environment} fortmod compile -- {command}"
    ))
}

#[test]
fn verify_fails_with_both_files_where_pruning_is_wrong() {
    let space = Space::with(&[
        ("k.f90", &constant("k", "n", 1)),
        ("main.f90", &printing("k", "n")),
    ]);
    let build = "FORTMOD_VERIFY=1 fortmod build --prune --explain --compiler gfortran";
    space.sh(build).ok();
    space.edit("k.f90", "n = 1", "n = 1, unused = 2");
    space.sh(build).ok().says("(pruned");
    if cfg!(debug_assertions) {
        let wrong = format!("FORTMOD_TEST_WRONG_PRUNING=1 {build}");
        space.edit("k.f90", "n = 1", "n = 2");
        space.sh(&wrong).ok();
        space.edit("k.f90", "n = 2", "n = 3");
        space
            .sh(&wrong)
            .exits(1)
            .says("pruning gave another main.f90.o");
        space
            .sh("cd build/obj/bin/main/*-verify && cmp shortcut/main.f90.o compiled/main.f90.o")
            .exits(1);
    }
}

#[test]
fn verify_fails_where_the_cache_is_wrong_but_not_where_the_compiler_varies() {
    let space = Space::with(&[("a.f90", "subroutine s\nend\n"), ("tail", "1")]);
    space.script(
        "fc",
        "gfortran \"$@\" || exit\n[[ $* = *'-###'* || $* != *a.o ]] || cat tail >> \"${@: -1}\"",
    );
    compile(&space, "", "./fc -J. -g -c a.f90").ok();
    compile(&space, "FORTMOD_VERIFY=1", "./fc -J. -g -c a.f90")
        .ok()
        .says(RESTORED);
    space.write("tail", "2");
    compile(&space, "FORTMOD_VERIFY=1", "./fc -J. -g -c a.f90")
        .exits(1)
        .says("the cache gave another a.o");
    compile(&space, "", "gfortran -flto -c a.f90").ok();
    compile(&space, "FORTMOD_VERIFY=1", "gfortran -flto -c a.f90")
        .ok()
        .says("only the modules were verified");
}

/// Under -g, flang writes a scope's imports in a random order, and two imports have only two orders.
#[test]
fn verify_sees_that_a_compiler_varies_although_it_often_repeats_itself() {
    let space = Space::with(&[("a.f90", "subroutine s\nend\n")]);
    space.write("tails", "1\n2\n2\n2\n2\n2\n2\n1\n");
    space.script(
        "fc",
        "gfortran \"$@\" || exit\n[[ $* = *'-###'* || $* != *a.o ]] || { head -1 tails >> \"${@: -1}\"; sed -i 1d tails; }",
    );
    compile(&space, "", "./fc -J. -g -c a.f90").ok();
    compile(&space, "FORTMOD_VERIFY=1", "./fc -J. -g -c a.f90")
        .ok()
        .says("only the modules were verified");
}

#[test]
fn what_a_wrapper_takes_from_the_environment_is_in_the_key() {
    let space = Space::with(&[(
        "a.F90",
        "#ifndef N\n#define N 0\n#endif\nprint '(i0)', N + kind(1)\nend\n",
    )]);
    // Like Spack's, it adds nothing to a question.
    space.script(
        "spack",
        "[[ \" $* \" = *' -c '* ]] || exec gfortran \"$@\"\nexec gfortran \"$@\" $MORE",
    );
    for (compiler, linker, setting, expected) in [
        ("mpif90.openmpi", "gfortran", "OMPI_FCFLAGS=-DN=2", "6"),
        ("./spack", "gfortran", "MORE=-DN=3", "7"),
        (
            "flang-22",
            "flang-22",
            "FCC_OVERRIDE_OPTIONS='#+-fdefault-integer-8'",
            "8",
        ),
    ] {
        let command = format!("{compiler} -c a.F90");
        compile(&space, "", &command).ok();
        compile(&space, setting, &command).ok().lacks(RESTORED);
        compile(&space, setting, &command).ok().says(RESTORED);
        assert_eq!(space.output(&format!("{linker} a.o && ./a.out")), expected);
    }
}

#[test]
fn a_compiler_counts_by_its_contents() {
    let space = Space::with(&[("a.f90", "end\n")]);
    space
        .sh("mkdir own && cp $(gfortran -print-prog-name=f951) own/")
        .ok();
    let command = "gfortran -B own -c a.f90";
    compile(&space, "", command).ok();
    space.sh("cp own/f951 copy && mv copy own/f951").ok();
    compile(&space, "", command).ok().says(RESTORED);
    let same_size_and_date = "cp -p own/f951 old && sed -i 's/Fatal Error/Fatal Errox/' own/f951 && touch -r old own/f951";
    space.sh(same_size_and_date).ok();
    compile(&space, "", command)
        .ok()
        .says("stored with another compiler");
}

#[test]
fn a_compile_with_a_side_output_always_writes_it() {
    let space = Space::with(&[("a.f90", "subroutine s(x)\nreal x(9)\nx = x + 1\nend\n")]);
    for (command, file) in [
        ("gfortran -Wa,-a=listing", "listing"),
        ("gfortran -O2 -fopt-info-all=report", "report"),
        ("flang-22 -O2 -foptimization-record-file=remarks", "remarks"),
    ] {
        for _ in 0..2 {
            compile(&space, "", &format!("{command} -c a.f90"))
                .ok()
                .says("(no shortcut");
            space.remove(file);
        }
    }
}

#[test]
fn names_that_are_not_utf8_keep_their_bytes() {
    let space = Space::new();
    let outputs = space.output(&format!(
        "mkdir $'\\xe9' && cd $'\\xe9' && for case in $'\\xe9:1' $'\\xe8:2' $'\\xe9:1'; do
         echo \"n = ${{case#*:}}\" > \"${{case%:*}}.inc\"
         printf \"include '%s.inc'\\nprint '(i0)', n\\nend\\n\" \"${{case%:*}}\" > a.f90
         {CACHE} fortmod compile -- gfortran -g -c a.f90 2>&1 | grep -ac restored; gfortran a.o && ./a.out; done | xargs"
    ));
    assert_eq!(outputs, "0 1 0 2 1 1");
}

#[test]
fn a_second_cmake_build_folder_restores_every_object() {
    let space = Space::new();
    let tblite = std::env::var("FORTMOD_TEST_TBLITE").expect("scripts/test fetches tblite");
    space
        .sh(&format!(
            "cp -r {tblite}/subprojects/toml-f/. . && : > test/CMakeLists.txt"
        ))
        .ok();
    let build = |folder: &str| {
        let hook = "-DCMAKE_PROJECT_INCLUDE=$(fortmod cmake-dir)/FortmodAll.cmake";
        space.sh(&format!("cmake -B ../{folder} -G Ninja -DCMAKE_BUILD_TYPE=None {hook} && {CACHE} ninja -C ../{folder}")).ok().output
    };
    let compiled = build("one").matches("(cache miss").count();
    assert!(compiled > 30);
    assert_eq!(build("another").matches(RESTORED).count(), compiled);
}

#[test]
fn the_base_folder_lets_checkouts_share_what_holds_a_path() {
    let files = [
        ("src/a.F90", "#include <i.h>\nend\n"),
        ("inc/i.h", "print *, __FILE__\n"),
    ];
    let space = Space::with(&files);
    space
        .sh("mkdir build && cp -r . ../other && ln -s other ../link")
        .ok();
    let compile_in = |top: &str, base: &str| {
        space.sh(&format!(
            "export {CACHE}; cd {top} && top=$PWD && cd build && FORTMOD_BASE_DIR={base} fortmod compile -- gfortran -I$top/inc -c $top/src/a.F90"
        )).ok()
    };
    compile_in(".", "");
    compile_in("../other", "").says("cache miss: the stored result holds");
    compile_in(".", "$top").lacks(RESTORED);
    compile_in("../link", "$top").says(RESTORED);
    space
        .sh("gfortran -Iinc -c src/a.F90 && cmp a.o ../other/build/a.o")
        .ok();
}

#[test]
fn explain_says_why_a_lookup_missed() {
    let space = Space::with(&[
        ("k.f90", &constant("k", "n", 1)),
        ("main.f90", &printing("k", "n")),
    ]);
    let missed = |flags: &str, why: &str| {
        space.sh("gfortran -c k.f90").ok();
        compile(&space, "", &format!("gfortran {flags} -c main.f90"))
            .ok()
            .says(&format!("(cache miss: {why})"));
    };
    missed("-O1", "no result for this source is known");
    missed("-O2", "it was stored with `-O1` in place of `-O2`");
    space.edit("k.f90", "1", "2");
    missed("-O2", "it was stored with another k.mod");
    space.edit("main.f90", "i0", "i1");
    missed("-O2", "it was stored with another main.f90");
}

#[test]
fn a_build_folder_records_the_options_and_the_environment_overrules_them() {
    let space = Space::with(&[("main.f90", "end\n")]);
    space.fortmod("build --cache-dir ../cache").ok();
    let rebuild = |environment: &str| {
        space
            .sh(&format!(
                "ninja -C build -t clean && {environment} FORTMOD_EXPLAIN=1 ninja -C build"
            ))
            .ok()
    };
    rebuild("").says(RESTORED);
    rebuild("FORTMOD_CACHE_DIR=").lacks("cache");
}

#[test]
fn the_log_shows_processes_and_decisions_with_times() {
    let space = Space::with(&[("a.f90", "end\n")]);
    compile(&space, "FORTMOD_LOG=debug", "gfortran -c a.f90")
        .ok()
        .says("ran ")
        .says("origin=Compiled")
        .says("took=");
    compile(
        &space,
        "FORTMOD_LOG=fortmod_compile=debug",
        "gfortran -c a.f90",
    )
    .ok()
    .says("origin=Cache")
    .lacks("ran ");
}
