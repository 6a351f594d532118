//! Each way in which files change ends in one correct build, or in none.

use super::{Watch, add_slow_compiler, eventually, project};
use crate::space::constant;
use std::fs;

#[test]
fn each_kind_of_save_rebuilds_what_it_reaches() {
    let space = project();
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.builds("");
    watch.prints("1");
    let shell = |line| drop(space.sh(line).ok());
    // No process starts while the file is away: on a busy machine that gap looks like a removal.
    let as_vim = || {
        space.sh("touch src/4913 && rm src/4913").ok();
        fs::rename(space.path("src/k.f90"), space.path("src/k.f90~")).unwrap();
        fs::copy(space.path("../new"), space.path("src/k.f90")).unwrap();
        space.remove("src/k.f90~");
    };
    let saves: [&dyn Fn(); 4] = [
        &|| shell("cat ../new >src/k.f90"),
        &|| shell("cp ../new src/.k.tmp && mv src/.k.tmp src/k.f90"),
        &as_vim,
        &|| shell("touch -d 2001-01-01 ../new && mv ../new src/k.f90"),
    ];
    for (value, save) in (2..).zip(saves) {
        space.write("../new", constant("k", "n", value));
        save();
        let text = watch.builds("changed src/k.f90");
        assert!(
            text.contains(" s: compiled main.f90, src/k.f90; made bin/main"),
            "{text}"
        );
        watch.prints(&value.to_string());
    }
}

#[test]
fn a_save_that_changes_no_use_still_repairs_the_build_folder() {
    let space = project();
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.builds("");
    let harms = [
        "rm -r build",
        "rm -r build/mod build/.fortmod/outputs.json",
        "fortmod ninja --compiler gfortran --exclude main.f90",
    ];
    for (value, harm) in (2..).zip(harms) {
        space.sh(harm).ok();
        space.write("src/k.f90", constant("k", "n", value));
        watch.builds("changed src/k.f90");
        watch.prints(&value.to_string());
    }
    space.ninja().ok().lacks("Fortran");
}

#[test]
fn a_removed_build_folder_stays_away_until_the_next_change() {
    let space = project();
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.builds("");
    watch.falls_asleep();
    space.sh("rm -r build").ok();
    watch.falls_asleep();
    assert!(!space.exists("build"));
}

#[test]
fn outputs_swap_files_and_saves_that_change_no_byte_start_nothing() {
    let space = project();
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.builds("");
    let noise = "touch main.f90 && cp src/k.f90 ../same && mv ../same src/k.f90 && \
        echo x | tee src/.k.f90.swp src/k.f90~ 'src/#k.f90#' notes.txt build/stray.f90 && \
        ln -s nobody src/.#k.f90";
    space.sh(noise).ok();
    space.edit("src/idle.f90", "0", "1");
    watch.builds("changed src/idle.f90");
}

#[test]
fn files_and_folders_come_move_and_go() {
    let space = project();
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.builds("");
    space.write("new/deep/extra.f90", constant("extra", "e", 7));
    watch.builds("added new/deep/extra.f90");
    space.write("src/k.f90", "module k\n  use extra, only: n => e\nend\n");
    watch.builds("changed src/k.f90");
    space.sh("mv new old").ok();
    watch.builds("added old/deep/extra.f90; removed new/deep/extra.f90");
    space.edit("old/deep/extra.f90", "7", "8");
    watch.builds("changed old/deep/extra.f90");
    watch.prints("8");
    space.sh("rm -r old").ok();
    watch.fails("module `extra` was found neither");
    space.write("old/deep/extra.f90", constant("extra", "e", 9));
    assert!(watch.round().contains("fortmod: built"));
    watch.prints("9");
}

#[test]
fn includes_outside_the_tree_and_the_configuration_are_followed() {
    let space = project();
    space.write(
        "src/k.f90",
        constant("k", "n", "base + MORE").replace("  integer", "include 'base.inc'\ninteger"),
    );
    space.write("../outside/base.inc", "integer, parameter :: base = 10\n");
    let configuration =
        "version = 1\nflags = ['-cpp']\ndefines = ['MORE=1']\ninclude-folders = ['../outside']\n";
    space.write("fortmod.toml", configuration);
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.builds("");
    space.edit("../outside/base.inc", "10", "20");
    let outside = space.path("../outside/base.inc").canonicalize().unwrap();
    watch.builds(&format!("changed {}", outside.display()));
    watch.prints("21");
    space.edit("fortmod.toml", "MORE=1", "MORE=2");
    watch.builds("changed fortmod.toml");
    watch.prints("22");
}

#[test]
fn a_branch_switch_of_thousands_of_files_is_one_build() {
    let space = project();
    // Includes, so that each file counts but few have to be compiled.
    let lines: String = (0..3000)
        .map(|i| format!("include 'parts/{}/{i}.inc'\n", i / 100))
        .collect();
    space.write(
        "main.f90",
        format!("use k\ni = n\n{lines}print '(i0)', i\nend\n"),
    );
    let git = "git -c user.name=test -c user.email= -c commit.gpgsign=false";
    let fill = |step: u32| {
        format!(
            "mkdir -p parts/{{0..29}} && for i in {{0..2999}}; do echo 'i = i + {step}' >parts/$((i / 100))/$i.inc; done"
        )
    };
    let commit = format!("git add -A && {git} commit -qm commit");
    space
        .sh(&format!(
            "git init -qb one && {} && {commit} && git checkout -qb two",
            fill(1)
        ))
        .ok();
    space
        .sh(&format!(
            "{} && mv src lib && {commit} && git checkout -q one",
            fill(2)
        ))
        .ok();
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.builds("");
    watch.prints("3001");
    space.sh("git checkout -q two").ok();
    watch.builds(
        "changed parts/0/0.inc, parts/0/1.inc, parts/0/10.inc, parts/0/11.inc, parts/0/12.inc and 2995 more; \
         added lib/idle.f90, lib/k.f90; removed src/idle.f90, src/k.f90",
    );
    watch.prints("6001");
}

#[test]
fn saves_during_a_build_end_in_one_more() {
    let space = project();
    add_slow_compiler(&space);
    let watch = Watch::start(&space, "--compiler ../bin/slow");
    watch.builds("");
    space.sh("mkfifo ../hold").ok();
    space.edit("src/k.f90", "1", "2");
    eventually("the compiler has read k.f90", || {
        space.exists("../hold.pid")
    });
    space.edit("src/k.f90", "2", "3");
    space.edit("src/k.f90", "3", "4");
    space.sh("echo >../holding").ok();
    watch.read(|line| line.starts_with("fortmod: built") || line.starts_with("fortmod: failed"));
    watch.builds("changed src/k.f90");
    watch.prints("4");
}

#[test]
fn the_command_runs_after_each_good_build_only() {
    let space = project();
    let watch = Watch::start(
        &space,
        "--compiler gfortran --run 'build/bin/main | tee -a ../ran'",
    );
    let has_run = || watch.read(|line| line == "fortmod: the command succeeded");
    has_run();
    space.edit("src/k.f90", "= 1", "= ?");
    watch.fails("src/k.f90:2");
    space.edit("src/k.f90", "= ?", "= 2");
    assert!(has_run().contains("\n2\n"));
    assert_eq!(space.read("../ran"), "1\n2\n");
}

#[test]
fn polling_finds_saves_and_new_files_without_any_watch() {
    let space = project();
    let watch = Watch::start(&space, "--compiler gfortran --poll=0.02");
    assert!(watch.builds("").contains("fortmod: polling"));
    space
        .sh(&format!("ls -l /proc/{}/fd", watch.child.id()))
        .lacks("inotify");
    space.edit("src/k.f90", "1", "2");
    watch.builds("changed src/k.f90");
    watch.prints("2");
    space.write("more/extra.f90", constant("extra", "e", 7));
    watch.builds("added more/extra.f90");
}

#[test]
fn an_edit_for_ifxs_device_alone_reaches_the_program() {
    use crate::compilers::intel::{OFFLOAD, on_device};
    let space = crate::space::Space::from("examples/lanes").for_ifx();
    let watch = Watch::start(&space, &format!("--compiler ifx -- {OFFLOAD}"));
    watch.builds("");
    assert_eq!(on_device(&space, "build/bin/p"), "host 8 device 64");
    space.edit("k.F90", "= 64", "= 32");
    watch.builds("changed k.F90");
    assert_eq!(on_device(&space, "build/bin/p"), "host 8 device 32");
}
