//! Errors, signals, a system that runs out, and long lives.

use super::{Watch, add_slow_compiler, eventually, project};
use crate::space::{Space, constant};
use std::{fs, os::unix::process::ExitStatusExt};

#[test]
fn it_starts_broken_and_outlives_every_fault() {
    let space = project();
    space.write("fortmod.toml", "version = 1\nflgas = []\n");
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.fails("unknown key `flgas`");
    space.edit("fortmod.toml", "flgas = []", "include-folders = ['../far']");
    watch.builds("changed fortmod.toml");
    space.edit("src/k.f90", "= 1", "= 1 +");
    watch.fails("Error: ");
    space.write("src/k.f90", "module k\ninclude 'n.inc'\nend\n");
    watch.fails("`n.inc` was not found");
    space.write("../far/n.inc", "integer, parameter :: n = 5\n");
    assert!(watch.round().contains("fortmod: built"));
    watch.prints("5");
    space.sh("rm -r build").ok();
    space.edit("main.f90", "', n", "', n + 1");
    watch.builds("changed main.f90");
    watch.prints("6");
}

fn has_ended(space: &Space, pid_file: &str) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", space.read(pid_file).trim()));
    !stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn an_interrupt_leaves_no_compiler_and_no_command_behind() {
    let space = project();
    add_slow_compiler(&space);
    let options =
        "--compiler ../bin/slow --run 'sleep 1000 & echo $! >../run.pid; echo started; wait'";
    space.sh("mkfifo ../hold").ok();
    let mut watch = Watch::start(&space, options);
    eventually("the compiler runs", || space.exists("../hold.pid"));
    assert_eq!(watch.interrupt().signal(), Some(2));
    eventually("the compiler has ended", || {
        has_ended(&space, "../hold.pid")
    });

    let mut watch = Watch::start(&space, options);
    watch.read(|line| line == "started");
    watch.prints("1");
    assert!(!has_ended(&space, "../run.pid"));
    watch.interrupt();
    eventually("the command has ended", || has_ended(&space, "../run.pid"));
}

#[test]
fn no_thread_wakes_while_nothing_happens() {
    let space = project();
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.builds("");
    watch.falls_asleep();
}

#[test]
fn a_thousand_rebuilds_leave_nothing_behind() {
    let space = Space::with(&[("k.f90", &constant("k", "n", 0))]);
    // Ninja and the compiler are other processes, and would only take time.
    let watch = Watch::with_variables(&space, "NINJA=true", "--compiler gfortran");
    let rebuild = |value: u32| {
        space.write("../new", constant("k", "n", value));
        fs::rename(space.path("../new"), space.path("k.f90")).unwrap();
        watch.builds("changed k.f90");
    };
    let number = |line: &str| -> u32 {
        let line = format!("cd /proc/{} && {line}", watch.child.id());
        space.output(&line).parse().unwrap()
    };
    let held = || number("{ ls fd task; cat fdinfo/* task/*/children; } | wc -l");
    let kilobytes = || number("awk '/RssAnon/ { print $2 }' status");
    watch.builds("");
    (1..=50).for_each(rebuild);
    let (held_before, kilobytes_before) = (held(), kilobytes());
    (51..=1000).for_each(rebuild);
    eventually(
        "it holds no more files, watches, threads or children",
        || held() <= held_before,
    );
    assert!(
        kilobytes() < kilobytes_before + 1000,
        "{kilobytes_before} kB grew to {}",
        kilobytes()
    );
}

#[test]
fn lost_events_are_reported_and_made_up_for() {
    let space = project();
    let watch = Watch::start(&space, "--compiler gfortran");
    watch.builds("");
    let capacity = space.output("cat /proc/sys/fs/inotify/max_queued_events");
    // A look that is still due would find the edit before the loss is known.
    watch.falls_asleep();
    watch.signal("STOP");
    for index in 0..=capacity.parse::<u32>().unwrap() {
        fs::write(space.path(&format!("src/.{}.swp", index % 2)), "x").unwrap();
    }
    space.edit("src/k.f90", "1", "2");
    watch.signal("CONT");
    let text = watch.builds("changed src/k.f90");
    assert!(text.contains("the system lost file events"), "{text}");
    space.edit("src/k.f90", "2", "3");
    watch.builds("changed src/k.f90");
    watch.prints("3");
}

/// The limit is the whole machine's, so the test makes the system call fail as it would there.
const NO_WATCHES: &str = "#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>
int inotify_add_watch(int queue, const char *path, unsigned mask) {
  if (access(\"../full\", F_OK)) return syscall(SYS_inotify_add_watch, queue, path, mask);
  errno = ENOSPC;
  return -1;
}
";

#[test]
fn without_watches_it_polls_until_there_are_some() {
    let space = project();
    space.write("../full.c", NO_WATCHES);
    space
        .sh("cc -shared -fPIC ../full.c -o ../full.so && touch ../full")
        .ok();
    let watch = Watch::with_variables(&space, "LD_PRELOAD=$PWD/../full.so", "--compiler gfortran");
    let text = watch.builds("");
    assert!(
        text.contains("run out of inotify watches") && text.contains("max_user_watches"),
        "{text}"
    );
    space.remove("../full");
    space.edit("src/k.f90", "1", "2");
    assert!(
        watch
            .builds("changed src/k.f90")
            .contains("file events work again")
    );
    space.edit("src/k.f90", "2", "3");
    watch.builds("changed src/k.f90");
    watch.prints("3");
}
