//! Advice is followed, and the real build shows whether it compiles and saves what was said.

use super::{HEAD, report, with_log};
use crate::space::{Space, constant};
use serde_json::Value;

fn built(files: &[(&str, &str)]) -> Space {
    let space = Space::with(files);
    let names = Vec::from_iter(files.iter().map(|(name, _)| *name)).join(" ");
    space.write("CMakeLists.txt", format!("{HEAD}add_library(l {names})\n"));
    space.sh("cmake -G Ninja -B build && ninja -C build").ok();
    space
}

/// Each as its kind, its file and its module.
fn listed(report: &Value) -> Vec<String> {
    let describe = |it: &Value| {
        let text = |field: &str| {
            it[field]
                .as_str()
                .unwrap()
                .rsplit('/')
                .next()
                .unwrap()
                .to_owned()
        };
        ["kind", "source", "module"].map(text).join(" ")
    };
    let mut all = Vec::from_iter(report["advice"].as_array().unwrap().iter().map(describe));
    all.sort();
    all
}

/// How many compiles a new constant in `base` causes.
fn cost_of_new_name(space: &Space, name: &str) -> u64 {
    space.ninja().ok();
    space.edit("base.f90", "= 1", &format!("= 1, {name} = 2"));
    space
        .ninja()
        .ok()
        .output
        .matches("Building Fortran object")
        .count() as u64
}

fn subroutine(name: &str, body: &str) -> String {
    format!("subroutine {name}\n{body}\nend subroutine\n")
}

#[test]
fn only_a_use_that_nothing_needs_is_named() {
    let operators = "module operators\n  interface operator(.twice.)\n    procedure f\n  end interface\ncontains\n\
        integer function f(i)\n    intent(in) i\n    f = 2 * i\n  end function\nend module\n";
    let parent = "module parent\n  use base\n  private\n  interface\n    module subroutine s\n    end subroutine\n  end interface\nend module\n";
    let child = "submodule (parent) child\ncontains\n  module subroutine s\n    print *, one\n  end subroutine\nend submodule\n";
    let space = built(&[
        ("base.f90", &constant("base", "one", 1)),
        (
            "idle.f90",
            &subroutine(
                "idle",
                "  use base, only: &\n  one\n  print *, 'none' ! one",
            ),
        ),
        (
            "kinds.f90",
            "module kinds\n  integer wp\n  parameter (wp = 8)\n  common /c/ counter\nend module\n",
        ),
        (
            "suffix.f90",
            &subroutine("suffix", "  use kinds\n  print *, 1.0_wp"),
        ),
        (
            "implied.f90",
            &subroutine("implied", "  use kinds\n  print *, counter"),
        ),
        (
            "fixed.f",
            "      subroutine fixed\n      use base\n      print*,o ne\n      end\n",
        ),
        (
            "renamed.f90",
            &subroutine("renamed", "  use base, uno => one\n  print *, uno"),
        ),
        (
            "debug.F90",
            &subroutine("debug", "  use base\n#ifdef DEBUG\n  print *, one\n#endif"),
        ),
        (
            "threads.f90",
            &subroutine("threads", "  use base\n  !$ print *, one"),
        ),
        ("operators.f90", operators),
        (
            "operand.f90",
            &subroutine("operand", "  use operators\n  print *, .twice. 1"),
        ),
        (
            "facade.f90",
            "module facade\n  use base, only: one\nend module\n",
        ),
        (
            "outside.f90",
            "module outside\n  use iso_c_binding\nend module\n",
        ),
        (
            "foreign.f90",
            &subroutine("foreign", "  use outside\n  print *, c_int"),
        ),
        ("parent.f90", parent),
        ("child.f90", child),
    ]);
    let report = report(&space, "");
    assert_eq!(listed(&report), ["unused-use idle.f90 base"]);
    assert_eq!(report["advice"][0]["lines"][0], 2);
    let before = cost_of_new_name(&space, "first");
    space.edit("idle.f90", "  use base, only: &\n  one\n", "");
    assert_eq!(
        report["advice"][0]["rebuilds"],
        before - cost_of_new_name(&space, "second")
    );
}

#[test]
fn private_keeps_the_names_that_users_need() {
    let middle = "module middle\n  use base\n  implicit none\n  integer, public :: named\n  integer :: list(2) = [1, kind(1)]\n\
        type t\n    private\n    integer :: part\n  end type\ncontains\n  subroutine s\n  end subroutine\nend module\n";
    let space = built(&[
        (
            "base.f90",
            "module base\n  integer, parameter :: one = 1, spare = 5\nend module\n",
        ),
        ("middle.f90", middle),
        (
            "top.f90",
            &subroutine(
                "top",
                "  use middle\n  implicit none\n  call s\n  print *, one",
            ),
        ),
        (
            "side.f90",
            &subroutine("side", "  use middle, only: t\n  type(t) x"),
        ),
    ]);
    let report = report(&space, "");
    assert_eq!(listed(&report), ["add-private middle.f90 middle"]);
    let advice = &report["advice"][0];
    let public = Vec::from_iter(
        advice["public"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str),
    )
    .join(", ");
    assert_eq!(public, "list, one, s, t");
    let before = cost_of_new_name(&space, "first");
    space.edit(
        "middle.f90",
        "implicit none\n",
        &format!("implicit none\n  private\n  public :: {public}\n"),
    );
    assert_eq!(
        advice["rebuilds"],
        before - cost_of_new_name(&space, "second")
    );
    assert_eq!(advice["rebuilds"], 2);
}

#[test]
fn a_module_that_waits_for_the_rest_of_its_file_is_worth_moving() {
    let rest = subroutine("long", &"  print *, 1\n".repeat(25));
    let space = Space::with(&[
        ("both.f90", &(constant("base", "one", 1) + &rest)),
        (
            "user.f90",
            &subroutine("user", "  use base\n  print *, one"),
        ),
    ]);
    with_log(&space, &[("both.f90", 30), ("user.f90", 40)]);
    let report = report(&space, "");
    assert_eq!(listed(&report), ["split-file both.f90 base"]);
    assert_eq!(report["advice"][0]["critical_path_seconds"], 27.0);
}
