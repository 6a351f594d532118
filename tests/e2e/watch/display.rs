//! What `build` and `watch` show, on a terminal and in a log.

use super::{Watch, project};
use crate::space::{GFX90A_FLAGS, Space};

const COLOUR: &str = "\x1b[01;31m";
const CLEAR_LINE: &str = "\x1b[K";

#[test]
fn a_terminal_gets_progress_and_colours_and_a_log_gets_plain_lines() {
    let space = project();
    space.edit("main.f90", "', n", "', n +");
    let on_terminal =
        |line: &str| space.sh(&format!("TERM=xterm script -qec \"{line}\" /dev/null"));
    let build = "fortmod build --compiler gfortran";
    on_terminal(build)
        .exits(1)
        .says("\r[1/")
        .says(CLEAR_LINE)
        .says(COLOUR);
    on_terminal(&format!("NO_COLOR=1 {build}"))
        .says("Error")
        .lacks(COLOUR);
    space
        .sh(build)
        .exits(1)
        .says("Error")
        .lacks("\x1b")
        .lacks("\r");

    let until_idle = "fortmod watch --compiler gfortran & until grep -qs watching ../screen; do sleep 0.05; done; kill $!";
    space.script("../until-idle", until_idle);
    let watch = space.sh("TERM=xterm timeout 120 script -qfc ../until-idle ../screen");
    watch.says("\r[1/").says(COLOUR);
    let logged = Watch::start(&space, "--compiler gfortran").round();
    assert!(
        logged.contains("Error") && !logged.contains(['\x1b', '\r']),
        "{logged}"
    );
}

#[test]
fn explain_names_the_module_and_the_target() {
    let space = Space::from("examples/lanes");
    let watch = Watch::start(
        &space,
        &format!("--explain --compiler flang-22 -- {GFX90A_FLAGS}"),
    );
    watch.builds("");
    space.edit("k.F90", "= 64", "= 32");
    let text = watch.builds("changed k.F90");
    assert!(text.contains("p.f90: k.mod changed for gfx90a"), "{text}");
}

#[test]
fn the_tests_run_again_after_each_good_build() {
    let space = super::project();
    space.write("test/small.f90", "use k\nif (n > 1) error stop\nend\n");
    space.write("test/broken.f90", "error stop\nend\n");
    let watch = super::Watch::start(&space, "--test=small");
    let verdict = || watch.read(|line| line.contains("fortmod: the command"));
    assert!(verdict().ends_with("the command succeeded\n"));
    space.edit("src/k.f90", "= 1", "= 2");
    assert!(verdict().contains("the command failed"));
}
