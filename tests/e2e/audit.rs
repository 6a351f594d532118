//! `fortmod audit`, on builds that stock CMake and Meson generated.

use crate::space::*;

const OFFLOAD: &str = "-fopenmp --offload-arch=gfx90a -nogpulib";
const ONE_PROGRAM: &str = "add_executable(p p.f90 k.F90)";

/// The compiler is checked without `flags`, which would not link here.
fn cmake(space: &Space, compiler: &str, flags: &str, rules: &str) {
    let head = "cmake_minimum_required(VERSION 3.25)\nproject(test Fortran)";
    space.write(
        "CMakeLists.txt",
        format!("{head}\nadd_compile_options({flags})\n{rules}\n"),
    );
    space
        .sh(&format!("FC={compiler} cmake -G Ninja -B build"))
        .ok();
}

fn meson(space: &Space) {
    let flags = OFFLOAD.replace(' ', "', '");
    let rules = format!(
        "project('test', 'fortran', default_options: ['warning_level=0'])\n\
         static_library('p', 'k.F90', 'p.f90', fortran_args: ['{flags}'])\n"
    );
    space.write("meson.build", rules);
    space.sh("FC=flang-22 meson setup build").ok();
}

/// The kinds of all findings, in order. The audit has to leave every file as it was.
#[track_caller]
fn audit(space: &Space, status: i32) -> Vec<String> {
    let state = || space.output("find . -printf '%p %s %T@\\n' | sort");
    let before = state();
    let json = space
        .fortmod("audit build --format json")
        .exits(status)
        .json();
    assert_eq!(state(), before);
    assert_eq!(
        json["verdict"],
        ["clean", "findings", "unknown"][status as usize]
    );
    let findings = json["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["kind"].as_str().unwrap().into())
        .collect()
}

/// The last line of the report is a command that cures the build.
fn is_found_and_cured(space: &Space, object: &str) {
    assert_eq!(audit(space, 1), ["shared-module-file"]);
    space.ninja().ok();
    let report = space.fortmod("audit build").exits(1);
    let report = report.says("module `k` differs between the host and amdgcn-amd-amdhsa-gfx90a");
    let report = report
        .says("k.F90:4")
        .says("integer, parameter :: lanes = 64");
    space.sh(report.stdout.lines().last().unwrap()).ok();
    space.ninja().ok();
    assert!(space.device_ir(object, "gfx90a").contains("store i32 64,"));
    assert_eq!(audit(space, 0), [""; 0]);
    space
        .fortmod("audit build")
        .ok()
        .says("This build goes through fortmod.");
}

#[test]
fn lanes_under_stock_cmake_is_found_and_cured() {
    let space = Space::from("examples/lanes");
    cmake(&space, "flang-22", OFFLOAD, "add_library(p p.f90 k.F90)");
    is_found_and_cured(&space, "build/CMakeFiles/p.dir/p.f90.o");
}

#[test]
fn lanes_under_stock_meson_is_found_and_cured() {
    let space = Space::from("examples/lanes");
    meson(&space);
    is_found_and_cured(&space, "build/libp.a.p/p.f90.o");
}

#[test]
fn a_host_only_build_is_healthy_before_and_after_it_is_built() {
    let space = Space::named("it's  $ ü");
    space.copy_from("examples/lanes", ".");
    cmake(&space, "gfortran", "-O1", ONE_PROGRAM);
    assert_eq!(audit(&space, 0), [""; 0]);
    space.ninja().ok();
    space
        .fortmod("audit build")
        .ok()
        .says("audited 2 sources for the host: healthy");
}

#[test]
fn identical_variants_are_healthy_and_a_kind_without_any_macro_is_not() {
    let space = Space::from("examples/lanes");
    space.edit("k.F90", "= 64", "= 8");
    cmake(&space, "flang-22", OFFLOAD, ONE_PROGRAM);
    assert_eq!(audit(&space, 0), [""; 0]);
    space.write("k.F90", constant("k", "lanes", "selected_real_kind(18)"));
    cmake(
        &space,
        "flang-22",
        &OFFLOAD.replace("gfx90a", "sm_52"),
        ONE_PROGRAM,
    );
    assert_eq!(audit(&space, 1), ["shared-module-file"]);

    // No module differs here, but CMake gives the kernel the host's branch.
    space.write("k.F90", constant("k", "lanes", 8));
    space.edit(
        "p.f90",
        "  seen = lanes\n",
        "#ifdef __x86_64__\n  seen = 8\n#else\n  seen = 64\n#endif\n",
    );
    space.sh("mv p.f90 p.F90").ok();
    cmake(&space, "flang-22", OFFLOAD, "add_executable(p p.F90 k.F90)");
    assert_eq!(audit(&space, 1), ["host-text-on-device"]);
}

#[test]
fn a_module_with_two_writers_and_a_missing_edge_are_found() {
    let space = Space::from("examples/lanes");
    let unlinked = "add_library(k k.F90)\nadd_executable(p p.f90)";
    cmake(&space, "gfortran", "-O1", unlinked);
    assert_eq!(audit(&space, 1), ["missing-edge"]);
    space
        .fortmod("audit build")
        .exits(1)
        .says("does not wait for k.mod")
        .says("p.f90:2");
    cmake(
        &space,
        "gfortran",
        "-O1",
        "add_library(a k.F90)\nadd_library(b SHARED k.F90)",
    );
    assert_eq!(audit(&space, 1), ["written-twice"]);
    space
        .fortmod("audit build")
        .exits(1)
        .says("a.dir/k.F90.o")
        .says("b.dir/k.F90.o");
}

#[test]
fn a_module_that_the_manifest_does_not_declare_is_found() {
    let space = Space::from("examples/lanes");
    let manifest = "rule fc\n  command = gfortran -c $in -o $out\n\
        build k.o: fc ../k.F90\nbuild p.o: fc ../p.f90 | k.o |@ k.o\n";
    space.write("build/build.ninja", manifest);
    assert_eq!(audit(&space, 1), ["undeclared-module"]);
    space.edit("build/build.ninja", "k.o: fc", "k.o | k.mod: fc");
    assert_eq!(audit(&space, 0), [""; 0]);
}

#[test]
fn what_cannot_be_judged_is_never_healthy() {
    let space = Space::from("examples/lanes");
    let unknown = |message| {
        assert!(audit(&space, 2).iter().all(|kind| kind == "unknown"));
        space
            .fortmod("audit build")
            .exits(2)
            .says(message)
            .lacks("healthy");
    };
    unknown("cannot open the build folder");
    space.write("build/Makefile", "");
    unknown("holds no build.ninja");
    let rule = |command| format!("rule fc\n  command = {command}\nbuild p.o: fc ../p.f90\n");
    for (manifest, message) in [
        (
            "rule a\n  command = true\nbuild x y\n".into(),
            "build.ninja:3",
        ),
        (
            "include build.ninja\n".into(),
            "include each other without end",
        ),
        ("build all: phony\n".into(), "compiles no Fortran"),
        (rule("./compile-it"), "names no compiler and source"),
        (
            rule("no-such-fortran -c $in"),
            "`no-such-fortran` was not found",
        ),
        (rule("gfortran -c $in"), "module `k` is neither compiled"),
    ] {
        space.write("build/build.ninja", &manifest);
        unknown(message);
    }
}

#[test]
fn fortmods_own_build_is_healthy() {
    let space = Space::from("examples/lanes");
    for options in [
        "--modules-first=never",
        "--modules-first=always --layout subdir",
    ] {
        space
            .fortmod(&format!("ninja --compiler flang-22 {options} -- {OFFLOAD}"))
            .ok();
        assert_eq!(audit(&space, 0), [""; 0]);
    }
}

#[test]
fn a_hooked_build_is_judged_by_its_real_sources() {
    let space = Space::from("examples/lanes");
    let rules = "add_library(a k.F90)\nadd_library(b SHARED k.F90)\nadd_executable(p p.f90)\ntarget_link_libraries(p b)";
    cmake(&space, "gfortran", "-O1", rules);
    space
        .sh(space
            .fortmod("audit build")
            .exits(1)
            .stdout
            .lines()
            .last()
            .unwrap())
        .ok();
    let unbuilt = space.fortmod("audit build").ok();
    unbuilt.says("This build goes through fortmod.");
    space.sh("ninja -C build b && ninja -C build").ok();
    space.edit("p.f90", "program p\n", "program p ! edited\n");
    space.ninja().ok();
    assert_eq!(audit(&space, 0), [""; 0]);

    // The hook also orders a library that its user does not link.
    cmake(
        &space,
        "gfortran",
        "-O1",
        "add_library(a k.F90)\nadd_executable(p p.f90)",
    );
    space.ninja().ok();
    assert_eq!(audit(&space, 0), [""; 0]);
}

#[test]
fn each_command_is_read_by_the_flags_of_its_own_compiler() {
    let space = Space::from("examples/lanes");
    space.write("k.F90", constant("k", "lanes", 8));
    let manifest = "rule fc\n  command = cd . && ifx -module mods -c $in -o $out\n\
        build k.o | mods/k.mod: fc ../k.F90\nbuild p.o: fc ../p.f90 | mods/k.mod\n";
    space.write("p.f90", printing("k", "lanes"));
    space.write("build/build.ninja", manifest);
    assert_eq!(audit(&space, 0), [""; 0]);
}

#[test]
fn a_meson_build_with_the_launcher_is_not_told_to_add_it() {
    let rules = "project('app', 'fortran')\nfc = meson.get_compiler('fortran')\n\
        executable('main', fc.preprocess('main.f90', output: '@PLAINNAME@'))\n";
    let space = Space::with(&[("main.f90", "end\n"), ("meson.build", rules)]);
    space
        .sh("FC='fortmod compile -- gfortran' meson setup build && ninja -C build")
        .ok();
    space
        .fortmod("audit build")
        .ok()
        .says("This build goes through fortmod.");
}

#[test]
fn an_installed_module_that_device_code_reads_from_the_hosts_file_is_listed() {
    let space = Space::from("examples/lanes");
    space
        .sh("mkdir installed && flang-22 -fsyntax-only -module-dir installed k.F90")
        .ok();
    let command = format!("fortmod compile -- flang-22 {OFFLOAD} -I../installed -c $in -o $out");
    space.write(
        "build/build.ninja",
        format!("rule fc\n  command = {command}\nbuild p.o: fc ../p.f90\n"),
    );
    assert_eq!(audit(&space, 0), ["host-module-on-device"]);
}

#[test]
fn a_hooked_build_with_modules_first_is_healthy() {
    let space = Space::from("examples/lanes");
    let rules = "add_library(k k.F90)\nadd_executable(p p.f90)\ntarget_link_libraries(p k)";
    cmake(&space, "gfortran", "-O1", rules);
    let hook = "-DCMAKE_PROJECT_INCLUDE=$(fortmod cmake-dir)/FortmodAll.cmake";
    space
        .sh(&format!(
            "cmake build {hook} -DFORTMOD_MODULES_FIRST=always && ninja -C build"
        ))
        .ok()
        .says("Fortran modules of");
    space
        .fortmod("audit build")
        .ok()
        .says("audited 2 sources for the host: healthy");
}
