//! `fortmod init`, `completions` and `man-page`

use crate::space::*;

const INIT: &str = "init --compiler gfortran";
const BUILD: &str = "build --compiler gfortran";

#[test]
fn what_init_writes_builds() {
    let space = Space::named("my.códe");
    for (path, text) in [
        (
            "src/k.F90",
            &*format!("#include \"sizes/n.h\"\n{}", constant("k", "n", "N + MORE")),
        ),
        ("include/sizes/n.h", "#include \"base.h\"\n#define N BASE\n"),
        ("third party/base.h", "#define BASE 40\n"),
        ("src/[tool].f90", &printing("k", "-n")),
        ("app/main.f90", &printing("made", "m")),
        ("test/main.f90", &printing("k", "n")),
        ("src/unfinished.c", "#error not wanted\n"),
        ("src/macros.fypp", "#:set VALUE = 7\n"),
        (
            "src/made.fypp",
            &format!(
                "#:include 'macros.fypp'\n{}",
                constant("made", "m", "${VALUE}$")
            ),
        ),
        ("old/broken.f90", "use absent\nend\n"),
    ] {
        space.write(path, text);
    }
    let run = space
        .fortmod(&format!(
            "{INIT} --exclude old -- -DMORE=2 '-DTEXT=\"a\\b\"'"
        ))
        .ok();
    run.says("wrote fortmod.toml").lacks("warning");
    space.fortmod(BUILD).ok().lacks("warning");
    assert_eq!(
        space.output("cd build/bin && ./app_main && ./test_main && ./_tool_"),
        "7\n42\n-42"
    );
    space.fortmod("check --compiler gfortran").ok();
}

#[test]
fn alternatives_are_pointed_out_and_left_to_the_user() {
    let external = |value| format!("integer function e()\n  e = {value}\nend\n");
    let space = Space::with(&[
        ("kernels/k.f90", &constant("k", "n", 1)),
        ("kernels/e.f90", &external(10)),
        ("kernels/accel/k.f90", &constant("k", "n", 2)),
        ("kernels/accel/e.f90", &external(20)),
        (
            "main.f90",
            "use k\ninteger :: e\nprint '(i0)', n + e()\nend\n",
        ),
        ("io.f90", "module io\nuse netcdf\ninclude 'par.inc'\nend\n"),
        ("one/par.inc", ""),
        ("two/par.inc", ""),
    ]);
    let run = space
        .fortmod(INIT)
        .ok()
        .says("2 alternatives define module `k`, procedure `e`");
    let run = run
        .says("kernels/accel/k.f90:1")
        .says("no source here provides module `netcdf`");
    run.says("`par.inc` lies in several folders: one, two");
    space.remove("io.f90");
    space
        .fortmod(BUILD)
        .exits(1)
        .says("module `k` is provided twice");
    space.edit("fortmod.toml", "# \"kernels/e.f90\"", "\"kernels/e.f90\"");
    space.fortmod(BUILD).ok();
    assert_eq!(space.output("build/bin/main"), "22");
}

#[test]
fn an_existing_file_is_never_replaced() {
    let space = Space::new();
    space
        .fortmod(INIT)
        .exits(1)
        .says("there are no Fortran sources");
    assert!(!space.exists("fortmod.toml"));
    space.write("main.f90", "end\n");
    space.write("fortmod.toml", "mine");
    space.fortmod(INIT).exits(2).says("exists already");
    let printed = space.output(&format!("fortmod {INIT} --print"));
    assert_eq!(
        printed,
        "version = 1\n\n[program.main]\nsources = [\"main.f90\"]"
    );
    assert_eq!(space.read("fortmod.toml"), "mine");
}

#[test]
fn bash_completes_commands_options_and_values() {
    let space = Space::new();
    let complete = |words: &str| {
        space.output(&format!(
            "source <(fortmod completions bash); COMP_WORDS=(fortmod {words}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _fortmod fortmod \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        ))
    };
    assert_eq!(complete("cm"), "cmake cmake-dir");
    assert_eq!(complete("watch --po"), "--poll");
    assert_eq!(complete("build --layout su"), "suffix subdir");
    for shell in ["zsh", "fish"] {
        space
            .fortmod(&format!("completions {shell}"))
            .ok()
            .says("device-flags")
            .lacks("regenerate");
    }
}

#[test]
fn the_man_page_has_each_public_command_with_its_options() {
    Space::new()
        .fortmod("man-page")
        .ok()
        .says(".TH fortmod 1")
        .says(".SH \"FORTMOD BUNDLE LIST\"")
        .says(r"\-\-device\-flags")
        .lacks("-STEP");
}
