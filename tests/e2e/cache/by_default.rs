//! What a user gets with no option set.

use crate::space::*;

const HOME: &str = "export XDG_CACHE_HOME=\"$PWD/../home\";";

fn project() -> Space {
    Space::with(&[
        ("k.f90", &constant("k", "n", 1)),
        ("main.f90", &printing("k", "n")),
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\nadd_executable(main main.f90 k.f90)\n",
        ),
        (
            "Makefile",
            "main: main.o k.o; $(FC) $^ -o $@\nmain.o: k.o\n%.o: %.f90; $(FC) -c $<\n",
        ),
    ])
}

#[test]
fn an_undo_a_touch_and_a_wipe_compile_nothing_behind_any_door() {
    for (build, wipe, program) in [
        ("fortmod build -B ../b", "rm -r ../b", "../b/bin/main"),
        (
            "fortmod cmake -B ../b -G Ninja >&2 && fortmod build -B ../b",
            "rm -r ../b",
            "../b/main",
        ),
        (
            "fortmod cmake -B ../b >&2 && fortmod cmake --build ../b",
            "rm -r ../b",
            "../b/main",
        ),
        ("fortmod make FC=gfortran", "rm *.o *.mod main", "./main"),
    ] {
        let space = project();
        let run = |first: &str| {
            space
                .sh(&format!("{HOME} export FC=gfortran; {first}; {build}"))
                .ok()
        };
        run(":")
            .says("/home/fortmod; FORTMOD_CACHE=0")
            .says("2 files: 2 compiled");
        let clean = space.output(&format!("sha256sum {program}"));
        run("sed -i s/1/2/ k.f90").says("2 files: 2 compiled");
        assert_eq!(space.output(program), "2");
        for (first, summary) in [
            (
                "sed -i s/2/1/ k.f90",
                "2 files: 0 compiled, 2 from the cache",
            ),
            (
                "touch *.f90; export FORTMOD_CACHE=0",
                "2 files: 0 compiled, 2 unchanged",
            ),
            (wipe, "2 files: 0 compiled, 2 from the cache"),
            ("touch *.f90; export FORTMOD_VERIFY=1", "2 unchanged"),
            (
                &format!("{wipe}; export FORTMOD_CACHE=0"),
                "2 files: 2 compiled",
            ),
        ] {
            run(first).says(summary);
            assert_eq!(
                space.output(&format!("sha256sum {program}")),
                clean,
                "{build}: {first}"
            );
        }
        assert_eq!(space.output("stat -c %a ../home/fortmod"), "700");
    }
}

#[test]
fn stats_know_a_build_folder_and_can_start_again() {
    let space = project();
    let settings = "-G Ninja -DFORTMOD_CACHE_DIR=\"$PWD/../named\"";
    space.sh(&format!("fortmod cmake -B build {settings} && ninja -C build && ninja -C build clean && ninja -C build")).ok();
    let stats = space
        .fortmod("cache stats --reset")
        .ok()
        .says("/named\n")
        .says("limit: 5000000000");
    stats
        .says("hits: 2\n")
        .says("2 files: 0 compiled, 2 from the cache");
    space
        .fortmod("cache stats -B build")
        .ok()
        .says("hits: 0\n")
        .says("entries: 2\n");
    space
        .fortmod("cache stats -B .")
        .exits(2)
        .says("has not set up a build");
    space
        .sh("cmake build -DFORTMOD_CACHE=0")
        .ok()
        .says("the compile cache is off");
}

#[test]
fn the_limit_covers_the_number_of_files_and_what_else_is_remembered() {
    let space = project();
    let old = "mkdir -p ../home/fortmod/{records/aa,fortmod-v1/aa} && cd ../home/fortmod && chmod 700 . && \
        head -c 30000000 /dev/zero >records/aa/large && seq -f 'fortmod-v1/aa/%032g' 1200 | xargs touch -d '2 days ago' && \
        touch -d '3 days ago' records/aa/large fortmod-v1/aa/mine";
    space.sh(old).ok();
    space
        .sh(&format!(
            "{HOME} FORTMOD_CACHE_SIZE=20M fortmod compile -- gfortran -c k.f90"
        ))
        .ok();
    assert!(
        !space.exists("../home/fortmod/records/aa/large")
            && space.exists("../home/fortmod/fortmod-v1/aa/mine")
    );
    let count: usize = space
        .output("find ../home -type f | wc -l")
        .parse()
        .unwrap();
    assert!((800..1000).contains(&count), "{count}");
}

#[test]
fn a_folder_that_a_group_may_write_stays_so_whatever_the_umask() {
    let space = project();
    space
        .sh("mkdir -m 2770 ../group && umask 077 && fortmod build --cache-dir ../group")
        .ok();
    assert_eq!(
        space.output("find ../group -printf '%y%m\\n' | sort -u | xargs"),
        "d2770 f660"
    );
}

#[test]
fn a_macro_counts_only_for_the_sources_that_can_read_it() {
    let space = Space::with(&[
        ("idle.F90", "print *, 1\nend\n"),
        ("direct.F90", "print *, REVISION\nend\n"),
        ("through.F90", "print *, OTHER\nend\n"),
        ("split.F90", "print *, REVI\\\nSION\nend\n"),
        (
            "pasted.F90",
            "#define JOIN(a,b) b/**/a\nprint *, JOIN(SION,REVI)\nend\n",
        ),
    ]);
    for name in ["idle", "direct", "through", "split", "pasted"] {
        let more = if name == "through" {
            "-DOTHER=REVISION"
        } else {
            ""
        };
        let command = |value| format!("gfortran {more} -DREVISION={value} -c {name}.F90");
        space.fortmod(&format!("compile -- {}", command(1))).ok();
        let second = space
            .fortmod(&format!("compile --explain -- {}", command(2)))
            .ok();
        assert_eq!(
            second.output.contains("(unchanged)"),
            name == "idle",
            "{name}"
        );
        space
            .sh(&format!(
                "{} -o clean.o && cmp clean.o {name}.o",
                command(2)
            ))
            .ok();
    }
}

#[test]
fn depfiles_and_coverage_notes_come_back_with_the_object() {
    for (flags, file) in [
        ("-MD", "main.d"),
        ("-MMD -MP -MF other.d", "other.d"),
        ("--coverage -frandom-seed=1", "main.gcno"),
    ] {
        let space = project();
        let command = format!("gfortran -cpp {flags} -c main.f90 -o main.o");
        space
            .sh(&format!(
                "gfortran -c k.f90 && {command} && mkdir ../clean && mv main.o {file} ../clean"
            ))
            .ok();
        let run = |first: &str| {
            space
                .sh(&format!(
                    "{HOME} {first}; fortmod compile --explain -- {command}"
                ))
                .ok()
        };
        run(":").lacks("no shortcut");
        for (first, how) in [
            (":", "(unchanged)"),
            (&format!("rm {file}"), super::RESTORED),
            ("rm main.o", super::RESTORED),
        ] {
            run(first).says(how);
            space
                .sh(&format!(
                    "cmp main.o ../clean/main.o && cmp {file} ../clean/{file}"
                ))
                .ok();
        }
    }
}

#[test]
fn auto_takes_a_fingerprint_only_where_code_generation_is_long() {
    let space = project();
    space.write("slow.f90", "subroutine slow\nuse k\nprint *, n\nend\n");
    // A stand-in for long code generation.
    space.script("fc", "[[ $* == *slow.f90* && $* != *'-###'* && $* != *-fdump* ]] && sleep 2; exec gfortran \"$@\"");
    let build = || {
        space
            .sh("FORTMOD_LOG=debug fortmod build --compiler ./fc --prune=auto --explain")
            .ok()
    };
    build().lacks("fingerprint:");
    space.edit("k.f90", "n = 1", "n = 1, a = 2");
    build().says("fingerprint:").lacks("(pruned");
    space.edit("k.f90", "a = 2", "a = 3");
    build().says("slow.f90: k.mod changed (pruned");
    space
        .sh("fortmod build --compiler ./fc -B clean && cmp {build,clean}/bin/main")
        .ok();
}
