//! The file systems, limits and accidents of clusters.

use crate::space::*;

const OFFLOAD: &str = "flang-22 -fopenmp --offload-arch=gfx90a -nogpulib";

#[test]
fn compiles_of_one_object_overlap_where_there_is_no_flock() {
    let refuse =
        "#include <errno.h>\nint flock(int file, int how) { errno = ENOSYS; return -1; }\n";
    let space = Space::with(&[("k.f90", &constant("k", "n", 1)), ("../refuse.c", refuse)]);
    space
        .sh("cc -shared -fPIC ../refuse.c -o ../refuse.so")
        .ok();
    space.sh("seq 24 | LD_PRELOAD=$PWD/../refuse.so xargs -P8 -I{} fortmod compile -- gfortran -c k.f90").ok();
    assert_eq!(space.output("ls -A | xargs"), "k.f90 k.mod k.o");
}

#[test]
fn offload_works_under_any_folder_name() {
    for name in ["a%2Fb", "a,b=c", "a#[b]"] {
        let space = Space::named(name);
        space.copy_from("examples/lanes", ".");
        space
            .sh(&format!(
                "for s in k.F90 p.f90; do fortmod compile -- {OFFLOAD} -c $s || exit; done"
            ))
            .ok();
        assert!(space.device_ir("p.o", "gfx90a").contains("store i32 64"));
    }
}

#[test]
fn many_cores_fit_under_a_memory_limit() {
    let space = Space::with(&[("main.f90", "print '(i0)', 7\nend\n")]);
    assert_eq!(
        space.output(
            "ulimit -v 300000; RAYON_NUM_THREADS=128 fortmod build -j1 >&2 && build/bin/main"
        ),
        "7"
    );
}

#[test]
fn a_module_file_that_was_cut_short_is_made_again() {
    let cmake = "cmake -B build -DCMAKE_PROJECT_INCLUDE=$(fortmod cmake-dir)/FortmodAll.cmake";
    for (configure, build) in [
        (
            "fortmod ninja --compiler gfortran".to_owned(),
            "ninja -C build",
        ),
        (
            "fortmod ninja --compiler flang-22".to_owned(),
            "ninja -C build",
        ),
        (format!("{cmake} -G Ninja"), "ninja -C build"),
        (cmake.to_owned(), "make -C build"),
    ] {
        let space = Space::with(&[
            ("k.f90", &constant("k", "n", 1)),
            ("main.f90", &printing("k", "n")),
            (
                "CMakeLists.txt",
                "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\nadd_executable(main main.f90 k.f90)\n",
            ),
        ]);
        space
            .sh(&format!(
                "{configure} && {build} && find build -name k.mod -exec truncate -s 30 {{}} +"
            ))
            .ok();
        space.edit("main.f90", ", n", ", n + 1");
        assert_eq!(
            space.output(&format!(
                "{build} >&2 && $(find build -type f -executable -name main)"
            )),
            "2"
        );
    }
}

#[test]
fn a_variant_that_outlived_its_host_file_is_refused() {
    let space = Space::from("examples/lanes");
    space
        .fortmod(&format!("compile -- {OFFLOAD} -c k.F90"))
        .ok();
    space.edit("k.F90", "= 8", "= 4");
    space.sh("flang-22 -c k.F90").ok();
    space
        .fortmod(&format!("compile -- {OFFLOAD} -c p.f90"))
        .exits(1)
        .says(&format!("k.{GFX90A}.mod is stale"));
}

#[test]
fn variants_that_need_each_other_still_suit_the_plain_compiler() {
    let text = "module low\ninteger :: n\nend\nmodule high\nuse low\nend\n";
    let space = Space::with(&[("a.f90", text), ("b.f90", "use high\nn = 1\nend\n")]);
    space
        .fortmod(&format!(
            "compile --layout subdir -- {OFFLOAD} -Jmod -c a.f90"
        ))
        .ok();
    space
        .sh(&format!("flang-22 -fsyntax-only -Imod/{GFX90A} b.f90"))
        .ok();
}
