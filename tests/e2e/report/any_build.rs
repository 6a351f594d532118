//! Every command that looks at a build takes every kind of build.

use super::{HEAD, chain, module, report, sources};
use crate::space::{GFX90A, Space};

/// `b` needs `a` only under a flag that nothing but the build knows.
fn is_seen_as_it_is(configure: &str, build: &str) -> Space {
    let space = chain();
    space.remove("b.f90");
    space.write(
        "b.F90",
        "module b\n#ifdef WITH_A\n  use a\n#endif\nend module\n",
    );
    space.edit("CMakeLists.txt", "b.f90", "b.F90");
    space.write("unbuilt/stray.f90", "module stray\n  use a\nend module\n");
    space.write(
        "meson.build",
        "project('p', 'fortran')\nexecutable('main', 'a.f90', 'b.F90', 'lone.f90', 'main.f90')\n",
    );
    let objects = "FFLAGS := -DWITH_A\nmain: a.o b.o lone.o main.o\n\tgfortran $^ -o $@\nb.o: a.o\nmain.o: b.o\n";
    let rule = |ending| format!("%.o: %.{ending}\n\tgfortran $(FFLAGS) -c $<\n");
    space.write("Makefile", [objects, &rule("f90"), &rule("F90")].concat());
    space
        .sh(&format!("export FFLAGS=-DWITH_A FC=gfortran; {configure}"))
        .ok();

    let state = || space.output("find . -printf '%p %s %T@\\n' | sort");
    let before = state();
    let report = report(&space, build);
    assert_eq!(
        sources(&report["critical_path"]),
        ["a.f90", "b.F90", "main.f90"],
        "{configure}"
    );
    assert_eq!(module(&report, "a")["rebuilds"], 3);
    space
        .fortmod(&format!("audit {build}"))
        .ok()
        .says("audited 4 sources");
    space
        .fortmod(&format!("check -B {build}"))
        .ok()
        .says("checked 4 sources: healthy");
    space
        .fortmod(&format!("explain a -B {build}"))
        .ok()
        .says("b.F90:3")
        .lacks("stray");
    space
        .fortmod(&format!("scan -B {build}"))
        .ok()
        .says("requires: a")
        .lacks("stray");
    assert_eq!(state(), before, "{configure}");
    space
}

fn has_times(space: &Space, build: &str) -> bool {
    report(space, build)["files"]
        .as_array()
        .unwrap()
        .iter()
        .all(|file| file["seconds"].as_f64() > Some(0.0))
}

#[test]
fn stock_builds() {
    for configure in [
        "cmake -G Ninja -B build",
        "meson setup build",
        "cmake -G 'Ninja Multi-Config' -B build",
    ] {
        let space = is_seen_as_it_is(configure, "build");
        space
            .fortmod("report")
            .ok()
            .says("Run the build once")
            .says("can rebuild 3 files");
        space.ninja().ok();
        assert!(has_times(&space, "build"), "{configure}");
    }
    let space = is_seen_as_it_is("cmake -B build", "build");
    space
        .fortmod("report")
        .ok()
        .says("Make records none")
        .says("FortmodAll.cmake");
    space
        .fortmod("explain a -B build --compiler flang-22")
        .exits(2)
        .says("--compiler cannot apply");
}

#[test]
fn builds_through_fortmod() {
    for configure in [
        "fortmod cmake -G Ninja -B build -DFORTMOD_MODULES_FIRST=always && ninja -C build",
        "fortmod cmake -B build && make -C build",
        "fortmod build --exclude unbuilt --modules-first=always",
    ] {
        let space = is_seen_as_it_is(configure, "build");
        assert!(has_times(&space, "build"), "{configure}");
        space
            .fortmod("audit build")
            .ok()
            .lacks("To turn fortmod on");
    }
}

#[test]
fn a_makefile() {
    let space = is_seen_as_it_is("true", ".");
    space.fortmod("report").ok().says("fortmod make -C");
    assert_eq!(module(&report(&space, ""), "a")["rebuilds"], 3);
    space
        .fortmod("explain a -B . -- FFLAGS=")
        .ok()
        .says("used by no other file");
    space.fortmod("make").ok();
    assert!(has_times(&space, "."));
}

#[test]
fn the_devices_of_a_cmake_build_are_compared() {
    let space = Space::from("examples/lanes");
    space.write("CMakeLists.txt", format!("{HEAD}add_compile_options(-fopenmp --offload-arch=gfx90a -nogpulib)\nadd_library(l k.F90 p.f90)\n"));
    space.sh("FC=flang-22 fortmod cmake -G Ninja -B build").ok();
    space
        .fortmod("explain k -B build")
        .exits(1)
        .says(&format!("build/k.{GFX90A}.mod"));
    space
        .fortmod("check -B build")
        .exits(1)
        .says("module `k` differs");
    space
        .fortmod("report")
        .ok()
        .says("1 module differs")
        .says(&format!("k on {GFX90A}: lanes"));
}

#[test]
fn faults_of_cmakes_makefiles_are_found() {
    let space = chain();
    space.edit(
        "CMakeLists.txt",
        "target_link_libraries(main l)",
        "add_library(again lone.f90)",
    );
    space.sh("cmake -B build").ok();
    let audit = space.fortmod("audit build").exits(1);
    audit
        .says("does not wait for module `b`")
        .says("lone.mod is written by 2 steps");
}
