//! `k.modmic`, the file in which ifx keeps a module for its devices.

use super::*;

const BY_MACRO: &str = "#ifdef __INTEL_OFFLOAD\ninteger, parameter :: lanes = 64\n#else\ninteger, parameter :: lanes = 8\n#endif";

fn build(space: &Space, options: &str) -> Run {
    space.fortmod(&format!("build --compiler ifx {options} -- {OFFLOAD}"))
}

/// Compiles p.f90 through fortmod, and links it with plain ifx.
fn compile_user(space: &Space, flags: &str) -> Run {
    space.sh(&format!(
        "fortmod compile -- ifx {OFFLOAD} {flags} -c p.f90 && ifx {OFFLOAD} p.o"
    ))
}

fn lanes(door: Door) {
    let space = Space::from("examples/lanes").for_ifx();
    space.write("between.f90", "module between\nuse k\nend\n");
    space.edit("p.f90", "use k", "use between");
    let project = door.configure(&space, "ifx", OFFLOAD, &["k.F90", "between.f90", "p.f90"]);
    project.build();
    assert_eq!(on_device(&space, &project.program()), "host 8 device 64");
    space.edit("k.F90", "= 64", "= 32");
    project.build();
    assert_eq!(on_device(&space, &project.program()), "host 8 device 32");
    space.edit("k.F90", "end module", "end module ! a comment");
    assert_eq!(project.build(), ["k.F90"]);

    space.sh("find . -name k.modmic -delete").ok();
    space.edit("p.f90", "end program", "end program ! a comment");
    project.build();
    assert_eq!(on_device(&space, &project.program()), "host 8 device 32");
    assert_eq!(project.build(), [""; 0]);

    let clean = match door {
        Door::OwnNinja | Door::CmakeNinja => "ninja -C build -t clean",
        Door::CmakeMake => "make -C build clean",
        Door::Make => {
            "printf 'clean:\\n\\trm -f *.o *.mod\\n' >> Makefile && fortmod make FC=ifx clean"
        }
        // Meson takes no list of outputs from a compile.
        Door::Meson => return,
    };
    assert_eq!(
        space.output(&format!("({clean}) > /dev/null && find . -name '*.modmic'")),
        ""
    );
}
through_each_door!(lanes);

#[test]
fn scan_check_and_explain_know_the_device() {
    let space = Space::from("examples/lanes").for_ifx();
    space.edit(
        "k.F90",
        "end module",
        "type cell\ninteger :: values(lanes)\nend type\nreal :: same(2)\nend module",
    );
    space.edit("p.f90", "use k", "use k\nuse omp_lib");
    let ask = |command| space.fortmod(&format!("{command} --compiler ifx -- {OFFLOAD}"));
    let scan = ask("scan k.F90 --layout subdir --format json").ok().json();
    assert!(
        scan["sources"][0]["targets"]["spir64"]
            .to_string()
            .contains("\"k.modmic\""),
        "{scan}"
    );
    let check = ask("check")
        .exits(1)
        .says("spir64: lanes = 64")
        .says("spir64: type cell of 256 bytes");
    check
        .says("corrupted when it is mapped")
        .lacks("same(2)")
        .lacks("omp_lib");
    ask("explain k")
        .exits(1)
        .says("k.modmic")
        .says("lanes = 64");
    build(&space, "")
        .ok()
        .says("derived type `cell` of module `k` differs");
}

#[test]
fn audit_tells_a_wrong_stock_build_from_a_right_one() {
    let space = Space::from("examples/lanes").for_ifx();
    Door::CmakeNinja
        .configure(&space, "ifx", OFFLOAD, &["k.F90", "p.f90"])
        .build();
    space.fortmod("audit build").ok();
    space
        .sh(&format!(
            "FC=ifx FFLAGS='{OFFLOAD}' cmake -B stock -G Ninja && ninja -C stock"
        ))
        .ok();
    assert_eq!(on_device(&space, "stock/p"), "host 8 device 8");
    space
        .fortmod("audit stock")
        .exits(1)
        .says("preprocessed once")
        .says("spir64: lanes = 64");
    space.write(
        "Makefile",
        format!("p.o: k.o\n%.o: %.f90\n\tifx {OFFLOAD} -c $<\nk.o: k.F90\n\tifx {OFFLOAD} -c $<\n"),
    );
    space.fortmod("audit .").ok();
}

#[test]
fn device_flags_reach_the_device_alone() {
    let space = Space::named("it's a folder").for_ifx();
    space.copy_from("examples/lanes", ".");
    space.write(
        "k.F90",
        "module k\n#ifdef WIDE\nuse wide\n#else\ninteger, parameter :: lanes = 8\n#endif\nend\n",
    );
    space.write("wide.F90", "#ifdef WIDE\nmodule wide\ninteger, parameter :: lanes = len(WIDE) * kind(1.0)\nend\n#endif\n");
    build(&space, r#"--device-flags="-r8 '-DWIDE=\"a b\"'""#)
        .ok()
        .lacks("warning");
    assert_eq!(on_device(&space, "build/bin/p"), "host 8 device 24");
    let own = format!(
        "build --compiler ifx --device-flags= -- {OFFLOAD} -Xarch_device '-DWIDE=\"four\"'"
    );
    space.fortmod(&own).ok();
    assert_eq!(on_device(&space, "build/bin/p"), "host 8 device 16");
}

#[test]
fn a_wrapper_that_hides_the_devices_is_refused() {
    let space = Space::from("examples/lanes").for_ifx();
    space.script("../fc", "[[ $* != *'-###'* ]] && exec ifx \"$@\"");
    space.fortmod("compile -- ../fc -c k.F90").ok();
    space
        .fortmod(&format!("compile -- ../fc {OFFLOAD} -c k.F90"))
        .exits(1)
        .says("make the wrapper pass `-###` on");
    space
        .fortmod("compile -- ifx -fopenmp-targets=spir64 -c k.F90")
        .exits(1)
        .says("requires '-fiopenmp'");
}

#[test]
fn several_devices_share_one_file_unless_they_would_differ() {
    let space = Space::from("examples/lanes").for_ifx();
    let compile = |options: &str, flags: &str| {
        space.fortmod(&format!(
            "compile {options} -- ifx {OFFLOAD},x86_64 {flags} -c k.F90"
        ))
    };
    compile("--target-flags=spir64=-DA", "")
        .exits(1)
        .says("one `.modmic` file for all devices");
    compile("", "-Xopenmp-target-frontend=spir64 -r8")
        .exits(1)
        .says("may make module `k` differ");
    compile("", "-Xopenmp-target-frontend=spir64 -DUNUSED").ok();
    compile_user(&space, "").ok();
    assert_eq!(on_device(&space, "./a.out"), "host 8 device 64");
}

#[test]
fn a_nested_submodule_gets_each_targets_values() {
    let space = Space::with(&[
        (
            "m.f90",
            "module m\ninterface\nmodule subroutine show()\nend\nend interface\nend\n",
        ),
        (
            "outer.F90",
            &format!("submodule (m) outer\n{BY_MACRO}\nend\n"),
        ),
        (
            "inner.f90",
            "submodule (m:outer) inner\ncontains\nmodule procedure show\n!$omp target map(from: i)\ni = lanes\n\
                       !$omp end target\nprint '(i0, 1x, i0)', lanes, i\nend procedure\nend\n",
        ),
        ("main.f90", "use m\ncall show\nend\n"),
    ]).for_ifx();
    build(&space, "").ok();
    assert_eq!(on_device(&space, "build/bin/main"), "8 64");
    space.edit("outer.F90", "= 64", "= 32");
    space.ninja().compiled(&["outer.F90", "inner.f90"]);
    assert_eq!(on_device(&space, "build/bin/main"), "8 32");

    let rule = |source: &str, before: &str| {
        format!(
            "{}.o: {source} {before}\n\tifx {OFFLOAD} -c $<\n",
            &source[..source.len() - 4]
        )
    };
    space.write(
        "Makefile",
        [
            rule("inner.f90", "outer.o"),
            rule("outer.F90", "m.o"),
            rule("m.f90", ""),
        ]
        .concat(),
    );
    space
        .fortmod("audit .")
        .exits(1)
        .says("they share one module file");
}

#[test]
fn syntax_only_writes_each_targets_file_from_its_own_text() {
    let space = Space::from("examples/lanes").for_ifx();
    space
        .fortmod(&format!("compile -- ifx {OFFLOAD} -syntax-only k.F90"))
        .ok();
    assert!(!space.exists("k.o"));
    compile_user(&space, "").ok();
    assert_eq!(on_device(&space, "./a.out"), "host 8 device 64");
}

#[test]
fn an_old_device_file_never_wins() {
    let space = Space::from("examples/lanes").for_ifx();
    space
        .sh(&format!(
            "mkdir lib && ifx {OFFLOAD} -c k.F90 && rm k.mod && cp k.modmic lib"
        ))
        .ok();
    space.write("k.F90", constant("k", "lanes", 5));
    // Beside a file that fortmod wrote, it is known to be a stray.
    space.fortmod("compile -- ifx -c k.F90 -module lib").ok();
    compile_user(&space, "-Ilib").ok();
    assert_eq!(on_device(&space, "./a.out"), "host 5 device 5");

    // Beside a newer file of plain ifx, it may be what is left of a variant that the device needs.
    space.sh("rm k.modmic && dd if=/dev/zero of=lib/k.modmic bs=8 seek=6 count=1 conv=notrunc && ifx -c k.F90 -module lib").ok();
    compile_user(&space, "-Ilib")
        .exits(1)
        .says("lib/k.modmic, which was not written with");
}

#[test]
fn a_compile_without_devices_removes_its_old_device_file() {
    let space = Space::from("examples/lanes").for_ifx();
    space
        .fortmod(&format!("compile -- ifx {OFFLOAD} -c k.F90"))
        .ok();
    space.sh("mkdir copy && cp k.mod copy").ok();
    space.fortmod("compile -- ifx -c k.F90").ok();
    assert!(!space.exists("k.modmic"));
    compile_user(&space, "-module copy")
        .exits(1)
        .says("the k.modmic that was written with");
}

#[test]
fn an_installed_library_is_right_for_plain_ifx() {
    let space = Space::from("examples/lanes").for_ifx();
    space.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.25)\nproject(k Fortran)\nadd_library(k k.F90)\n\
                 install(FILES ${CMAKE_BINARY_DIR}/k.mod DESTINATION include/k)\n",
    );
    space.write("Makefile", "install: k.o\n\tmkdir -p $(PREFIX)/include/k\n\tcp k.mod $(PREFIX)/include/k\nk.o: k.F90\n\tifx $(FFLAGS) -c $<\n");
    space.write(
        "fortmod.toml",
        "version = 1\n[library.k]\nsources = ['k.F90']\n",
    );
    space.sh("mkdir ../user && mv p.f90 ../user").ok();
    let hook = "-DCMAKE_PROJECT_INCLUDE=\"$(fortmod cmake-dir)/FortmodAll.cmake\"";
    for (index, install) in [
        "fortmod install --prefix $PREFIX --compiler ifx -- $FFLAGS".into(),
        format!("FC=ifx cmake -B b -DCMAKE_Fortran_FLAGS=\"$FFLAGS\" {hook} && make -C b && cmake --install b --prefix $PREFIX"),
        "rm -f k.o && fortmod make install".into(),
    ].iter().enumerate() {
        // The second install is for the host alone, and must not leave the first one's device file.
        for (flags, expected) in [(OFFLOAD, "host 8 device 64"), ("-O1", "host 8 device 8")] {
            let settings = format!("export FFLAGS='{flags}' PREFIX=$PWD/../prefix{index}");
            let user = format!("cd ../user && ifx {OFFLOAD} -I$PREFIX/include/k p.f90");
            space.sh(&format!("{settings} && {install} && {user}")).ok();
            assert_eq!(on_device(&space, "../user/a.out"), expected, "{install}");
        }
    }
}
