//! What shared file systems and batch schedulers do to a build.

use super::{Build, GFORTRAN, HOOK_ALL, PROGRAM, matrix, small_project};
use crate::space::{Space, constant};

/// Refuses every lock. With KILL_AT set, kills the build once that file has got its name.
const HARDSHIP: &str = r#"#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
int flock(int file, int how) { errno = ENOSYS; return -1; }
int rename(const char *from, const char *to) {
  int result = ((int (*)(const char *, const char *))dlsym(RTLD_NEXT, "rename"))(from, to);
  const char *last = getenv("KILL_AT"), *end = last ? strstr(to, last) : 0;
  if (end && !strcmp(end, last)) kill(0, SIGKILL);
  return result;
}
"#;

matrix!(without_locks_and_with_kills: ninja = NEWEST NINJA, make = OLDEST MAKE);

fn without_locks_and_with_kills(cmake: &'static str, generator: &'static str) {
    let others = "foreach(other a b c)\n  add_library(${other} k.f90)\nendforeach()";
    let space = small_project(&format!("{PROGRAM}\n{others}"));
    space.write("hardship.c", HARDSHIP);
    space
        .sh("cc -shared -fPIC hardship.c -o hardship.so -ldl")
        .ok();
    let build = Build::new(&space, cmake, generator);
    build.configure(&format!("{HOOK_ALL} {GFORTRAN}")).ok();
    let run = |variables: &str| {
        space.sh(&format!(
            "setsid -w env LD_PRELOAD=$PWD/hardship.so {variables} {cmake} --build build -j4"
        ))
    };
    run("").ok();
    for (value, file) in ["/k.mod", "p.dir/k.f90.o", "p.dir/main.f90.o"]
        .iter()
        .enumerate()
    {
        space.write("k.f90", constant("k", "n", value + 2));
        assert_ne!(run(&format!("KILL_AT={file}")).status, 0, "{file}");
        run("").ok();
        assert_eq!(build.prints("p"), (value + 2).to_string(), "{file}");
    }
    build.does_nothing();
}

matrix!(the_next_build_removes_what_a_kill_left: ninja = OLDEST NINJA, make = OLDEST MAKE);

fn the_next_build_removes_what_a_kill_left(cmake: &'static str, generator: &'static str) {
    let space = small_project(PROGRAM);
    let build = Build::start(&space, cmake, generator, "");
    let leftovers = || space.output("find build -name '.fortmod-*' -o -name '*.fortmod-work'");
    let mut kills = 0;
    for count in 1..6 {
        space.write(
            "k.f90",
            constant("k", "n", count) + &constant(&format!("m{count}"), "k", 0),
        );
        space.sh(&format!(
            "strace -f -qq -o /dev/null -e trace=/^rename -e inject=/^rename:signal=KILL:when={count} {cmake} --build build"
        ));
        kills += u32::from(!leftovers().is_empty());
        build.build().ok();
        assert_eq!(
            (build.prints("p"), leftovers()),
            (count.to_string(), "".into())
        );
    }
    assert!(kills > 1);
}

matrix!(an_include_from_the_future_is_followed: ninja = OLDEST NINJA, make = NEWEST MAKE);

fn an_include_from_the_future_is_followed(cmake: &'static str, generator: &'static str) {
    let space = small_project(PROGRAM);
    space.write("k.f90", "module k\n include 'n.inc'\nend\n");
    space.write("n.inc", "integer, parameter :: n = 1\n");
    space.sh("touch -d tomorrow n.inc").ok();
    let build = Build::start(&space, cmake, generator, "");
    space.edit("n.inc", "1", "2");
    build.build().ok();
    assert_eq!(build.prints("p"), "2");
    build.does_nothing();
}

matrix!(any_path_that_stock_cmake_takes: ninja = OLDEST NINJA, make = NEWEST MAKE);

fn any_path_that_stock_cmake_takes(cmake: &'static str, generator: &'static str) {
    let plain = small_project(&format!(
        "set(CMAKE_Fortran_MODULE_DIRECTORY ${{CMAKE_SOURCE_DIR}}/mod)\n{PROGRAM}"
    ));
    let space = Space::named(if generator == super::MAKE {
        "os=linux,50%[a]"
    } else {
        "issue#12,50%[a]"
    });
    space.sh(&format!("cp {}/* .", plain.root.display())).ok();
    let build = Build::start(&space, cmake, generator, "");
    build.follows_an_edit(2);
    build.does_nothing();
}
