//! Module files that only name the modules that they pass on: ifx's, and any of an unknown format.

use super::{doors::*, *};

const SIZES: &str = "module sizes\ninteger, parameter :: cells = 100\ninteger :: offset = 0\n\
                     contains\ninteger function one()\none = 1\nend function\nend module\n";

fn passing_on(module: &str, used: &str) -> String {
    format!("module {module}\nuse {used}\nend module\n")
}

fn follows_the_projects_closure(door: Door, compiler: &str, flags: &str) {
    let space = Space::with(&[
        ("sizes.f90", SIZES),
        ("grid.f90", &passing_on("grid", "sizes")),
        ("facade.f90", &passing_on("facade", "grid")),
        ("main.f90", &printing("facade", "cells + one()")),
    ]);
    let sources = ["sizes.f90", "grid.f90", "facade.f90", "main.f90"];
    let project = door.configure(&space, compiler, flags, &sources);
    project.build();
    space.edit("sizes.f90", "= 100", "= 500");
    project.build();
    assert_eq!(space.output(&project.program()), "501");
    space.edit("sizes.f90", "one = 1", "one = 2");
    let compiled = project.build();
    assert_eq!(space.output(&project.program()), "502");
    // LFortran's module files hold the bodies of their procedures.
    if compiler != "lfortran" {
        assert_eq!(compiled, ["sizes.f90"]);
    }
    assert_eq!(project.build(), [""; 0]);
}

/// The library's own build compiles only the module that was edited.
fn follows_a_librarys_closure(door: Door, compiler: &str) {
    let space = Space::with(&[
        ("../library/sizes.f90", &constant("sizes", "cells", 100)),
        ("../library/grid.f90", &passing_on("grid", "sizes")),
        ("facade.f90", &passing_on("facade", "grid")),
        ("main.f90", &printing("facade", "cells")),
    ]);
    let compile = |source| {
        space
            .sh(&format!("cd ../library && {compiler} -c {source}"))
            .ok()
    };
    compile("sizes.f90");
    compile("grid.f90");
    let project = door.configure(
        &space,
        compiler,
        "-I$(realpath ../library)",
        &["facade.f90", "main.f90"],
    );
    project.build();
    space.edit("../library/sizes.f90", "= 100", "= 500");
    compile("sizes.f90");
    project.build();
    assert_eq!(space.output(&project.program()), "500");
    assert_eq!(project.build(), [""; 0]);
}

fn with_ifx(door: Door) {
    follows_the_projects_closure(door, "ifx", "-O0");
    follows_a_librarys_closure(door, "ifx");
}
through_each_door!(with_ifx);

fn with_lfortran(door: Door) {
    follows_the_projects_closure(door, "lfortran", "--separate-compilation");
}
through_each_door!(with_lfortran: own_ninja = OwnNinja, cmake_make = CmakeMake, make = Make);

#[test]
fn with_flang() {
    follows_the_projects_closure(Door::OwnNinja, "flang-22", "-fuse-ld=lld");
}

/// The real ifx under the name of a compiler that no test has run, with module files that hold no time.
fn with_an_untested_compiler(space: &Space) -> String {
    space.script("../untested", r#"[[ $1 = --version ]] && echo 'nvfortran 25.3-0' && exit
words=("$@") folder=.
for at in "${!words[@]}"; do
  [[ ${words[at]} = -module ]] && folder=${words[at + 1]}
  [[ ${words[at]} = -Mpreprocess ]] && words[at]=-fpp
  [[ ${words[at]} = *.[fF]90 && -f ${words[at]} ]] && modules=$(sed -n 's/^ *module \([a-z]*\)$/\1/p' "${words[at]}")
done
ifx "${words[@]}" || exit
for module in $modules; do
  for file in "$folder/$module".mod*; do
    [[ ! -e $file ]] || dd if=/dev/zero of="$file" bs=8 seek=6 count=1 conv=notrunc status=none
  done
done"#);
    space
        .path("../untested")
        .canonicalize()
        .unwrap()
        .display()
        .to_string()
}

fn with_the_worst_case(door: Door) {
    let tools = Space::new();
    let compiler = with_an_untested_compiler(&tools);
    follows_the_projects_closure(door, &compiler, "-O0");
    follows_a_librarys_closure(door, &compiler);
}
through_each_door!(with_the_worst_case: own_ninja = OwnNinja, cmake_ninja = CmakeNinja, cmake_make = CmakeMake, make = Make);

#[test]
fn an_untested_compilers_own_files_count_and_name_the_real_object() {
    let space = Space::from("examples/lanes").for_ifx();
    let compiler = with_an_untested_compiler(&space);
    let project = Door::OwnNinja.configure(&space, &compiler, intel::OFFLOAD, &["k.F90", "p.f90"]);
    project.build();
    space.edit("k.F90", "= 64", "= 32");
    project.build();
    assert_eq!(
        intel::on_device(&space, &project.program()),
        "host 8 device 32"
    );

    let compile = format!("compile -- {compiler} -Ibuild/mod -gen-dep=p.d -c p.f90 -o p.o");
    space
        .sh(&format!(
            "FORTMOD_CACHE_DIR=../cache FORTMOD_EXPLAIN=1 fortmod {compile}"
        ))
        .ok()
        .says("no shortcut");
    assert!(
        space
            .read("p.d")
            .lines()
            .any(|line| line.starts_with("p.o :"))
    );
}

#[test]
fn ifx_rebuilds_only_the_users_that_open_a_changed_module() {
    let separate = "interface\nmodule integer function hidden()\nend function\nend interface";
    let space = Space::with(&[
        (
            "sizes.f90",
            "module sizes\ninteger, parameter :: cells = 100, other = 1\nend\n",
        ),
        ("copy.f90", "module copy\nuse sizes, only: other\nend\n"),
        (
            "closed.f90",
            "module closed\nuse sizes\nprivate\npublic other\nend\n",
        ),
        ("idle.f90", "subroutine idle\nuse copy\nuse closed\nend\n"),
        (
            "parent.f90",
            &format!("module parent\nuse sizes\nprivate\npublic hidden\n{separate}\nend\n"),
        ),
        ("outer.f90", "submodule (parent) outer\nend\n"),
        (
            "inner.f90",
            "submodule (parent:outer) inner\ncontains\nmodule procedure hidden\nhidden = cells\nend procedure\nend\n",
        ),
        ("main.f90", &printing("parent", "hidden()")),
    ]);
    space.fortmod("build --compiler ifx").ok();
    space.edit("sizes.f90", "= 100", "= 500");
    space.ninja().ok().lacks("idle.f90");
    assert_eq!(space.output("build/bin/main"), "500");
}

#[test]
fn the_closure_is_the_one_that_ifx_lists() {
    let uses = ["a", "a, only: x", "a, w => y", "a, only: x, w => y"];
    let accesses = ["", "private", "private; public x", "private x"];
    let mut modules = "module z; end\nmodule a; use z; integer :: x, y; end\n".to_owned();
    let mut users = Vec::new();
    for (index, (used, access)) in uses
        .iter()
        .flat_map(|used| accesses.map(|access| (used, access)))
        .enumerate()
    {
        modules += &format!(
            "module m{index}; use {used}; {access}; interface; module subroutine s(); end; end interface; end\n"
        );
        users.extend([
            format!("use m{index}; end\n"),
            format!("submodule (m{index}) part; end\n"),
        ]);
    }
    let space = Space::with(&[("modules.f90", &modules)]);
    space.sh("ifx -syntax-only modules.f90").ok();
    for user in users {
        space.write("user.f90", &user);
        let listed = |launcher| {
            let list = "grep -o '[a-z0-9]*\\.mod' | sort";
            space.output(&format!(
                "{launcher} ifx -syntax-only -gen-dep user.f90 | {list}"
            ))
        };
        assert_eq!(listed("fortmod compile --"), listed(""), "{user}");
    }
}
