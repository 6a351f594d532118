//! `fortmod report`, and the other commands that look at a build of any kind.

mod advice;
mod any_build;
mod page;

use crate::space::{Space, constant, printing};
use serde_json::{Value, json};

const HEAD: &str = "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\n";

/// `main` uses `b`, which uses `a`. `lone` stands apart.
fn chain() -> Space {
    Space::with(&[
        ("a.f90", &constant("a", "one", 1)),
        ("b.f90", "module b\n  use a\nend module\n"),
        ("lone.f90", &constant("lone", "two", 2)),
        ("main.f90", &printing("b", "one")),
        (
            "CMakeLists.txt",
            &format!(
                "{HEAD}add_library(l a.f90 b.f90 lone.f90)\nadd_executable(main main.f90)\ntarget_link_libraries(main l)\n"
            ),
        ),
    ])
}

fn report(space: &Space, build: &str) -> Value {
    space
        .fortmod(&format!("report {build} --format json"))
        .ok()
        .json()
}

/// The file names in a list's `source` fields.
fn sources(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item["source"].as_str().unwrap().rsplit('/').next().unwrap())
        .collect()
}

fn module<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["modules"]
        .as_array()
        .unwrap()
        .iter()
        .find(|module| module["name"] == name)
        .unwrap()
}

/// A build that has never run, with a log that gives each source its seconds.
fn with_log(space: &Space, seconds: &[(&str, u32)]) {
    let mut manifest = String::from("rule fc\n  command = gfortran -O2 -c $in -o $out\n");
    let mut log = String::from("# ninja log v5\n");
    for (index, (source, seconds)) in seconds.iter().enumerate() {
        manifest += &format!("build {index}.o: fc ../{}\n", source.replace(' ', "$ "));
        log += &format!(
            "0\t7\t0\t{index}.o\t0\n100\t{}\t0\t{index}.o\t0\n",
            100 + seconds * 1000
        );
    }
    space.write("build/build.ninja", manifest);
    space.write(
        "build/.ninja_log",
        log + "9\t3\t0\t0.o\t0\nnot a line\n12\t",
    );
}

const CHAIN_TIMES: [(&str, u32); 4] = [
    ("a.f90", 10),
    ("b.f90", 20),
    ("lone.f90", 25),
    ("main.f90", 5),
];

#[test]
fn times_paths_and_predictions_follow_from_ninjas_log() {
    let space = chain();
    with_log(&space, &CHAIN_TIMES);
    let report = report(&space, "");
    assert_eq!(
        (&report["version"], &report["seconds"]),
        (&json!(1), &json!(60.0))
    );
    assert_eq!(
        report["files"][1]["source"],
        space.path("b.f90").to_str().unwrap()
    );
    assert_eq!(report["files"][1]["seconds"], 20.0);
    assert_eq!(
        sources(&report["critical_path"]),
        ["a.f90", "b.f90", "main.f90"]
    );
    assert_eq!(
        (
            &module(&report, "a")["rebuilds"],
            &module(&report, "a")["rebuild_seconds"]
        ),
        (&json!(3), &json!(35.0))
    );
    let at = |jobs: u32| {
        report["predictions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["jobs"] == jobs)
            .unwrap()
    };
    assert_eq!(
        [1, 2, 8, 32, 128].map(|jobs| at(jobs)["seconds"].as_f64().unwrap()),
        [60.0, 35.0, 35.0, 35.0, 35.0]
    );
    // The first pass of lone, and then its object.
    assert_eq!(at(8)["seconds_modules_first"], 28.25);
    space
        .fortmod("report")
        .ok()
        .says("can keep 1.7 cores busy")
        .says("25 s  lone.f90")
        .says("3 files in 35 s");

    let trace = space.fortmod("report --format trace").ok().json();
    let events = trace["traceEvents"].as_array().unwrap();
    let b = events
        .iter()
        .find(|event| event["name"] == "b.f90")
        .unwrap();
    assert_eq!(
        [&b["ph"], &b["cat"], &b["ts"], &b["dur"]],
        [
            &json!("X"),
            &json!("critical path"),
            &json!(10_000_000),
            &json!(20_000_000)
        ]
    );
}

#[test]
fn a_new_name_stops_at_private_where_another_change_may_not() {
    let space = chain();
    space.edit("b.f90", "use a", "use a\n  private\n  public one");
    space.sh("cmake -G Ninja -B build && ninja -C build").ok();
    let report = report(&space, "");
    let a = module(&report, "a");
    for (new, field) in [("= 1, k = 2", "new_name_rebuilds"), ("= 5", "rebuilds")] {
        space.edit("a.f90", "= 1", new);
        let compiles = space.ninja().ok().output.matches("Fortran object").count();
        assert_eq!(a[field], compiles, "{field}");
    }
}

#[test]
fn a_module_that_changes_often_comes_before_one_that_never_does() {
    let space = chain();
    with_log(&space, &CHAIN_TIMES);
    assert_eq!(report(&space, "")["modules"][0]["name"], "a");
    let commit = "git -c user.name=n -c user.email=n@example.org commit -qam edit";
    space.sh(&format!("git init -q && git add *.f90 && {commit} && for i in 1 2; do echo '!' >> lone.f90 && {commit}; done")).ok();
    let first = &report(&space, "")["modules"][0];
    assert_eq!(
        (&first["name"], &first["commits"]),
        (&json!("lone"), &json!(3))
    );
}

#[test]
fn a_stock_rebuild_is_traced_to_the_file_that_changed() {
    let space = chain();
    space.sh("cmake -G Ninja -B build && ninja -C build").ok();
    let clean = space
        .fortmod("report")
        .ok()
        .says("The last build compiled 4 files");
    clean
        .lacks("which rebuilt")
        .says("with fortmod")
        .says("To turn fortmod on");
    space.edit("a.f90", "= 1", "= 1, k = 2");
    space.ninja().ok();
    space
        .fortmod("report")
        .ok()
        .says("a.f90 or its flags changed, which rebuilt 3 files in");
}

#[test]
fn a_rebuild_through_fortmod_is_traced_to_the_name_that_changed() {
    let builds = [
        "fortmod build --compiler gfortran --modules-first=never",
        "fortmod build --compiler flang-22 --modules-first=always -- -fuse-ld=lld",
        "(test -d build || fortmod cmake -B build) && make -C build",
    ];
    for build in builds {
        let space = chain();
        let build = || {
            space
                .sh(&format!(
                    "export FORTMOD_PRUNE=0 FORTMOD_CACHE_DIR=$PWD/../cache; {build}"
                ))
                .ok()
        };
        build();
        space
            .fortmod("report")
            .ok()
            .says("compiled 4 files")
            .lacks("which rebuilt")
            .lacks("To turn fortmod on");
        for (old, new, cause) in [
            (
                "= 1",
                "= 1, k = 2",
                "constant k was added to a, which rebuilt 3 files in",
            ),
            (
                "k = 2",
                "k = 3",
                "constant k was changed in a, which rebuilt 3 files in",
            ),
            (", k = 3", "", "fortmod saved 3 compiles"),
        ] {
            space.edit("a.f90", old, new);
            build();
            space.fortmod("report").ok().says(cause);
            assert_eq!(
                sources(&report(&space, "")["last_build"]["causes"]),
                ["a.f90"]
            );
        }
    }
}

#[test]
fn what_is_no_build_gets_an_error_and_a_gap_gets_a_note() {
    let space = chain();
    space
        .fortmod("report nowhere")
        .exits(2)
        .says("cannot open the build folder");
    space
        .fortmod("report")
        .exits(2)
        .says("holds no build.ninja");
    with_log(&space, &CHAIN_TIMES[1..]);
    space
        .fortmod("report")
        .ok()
        .says("The graph is incomplete")
        .says("b.f90:2");
    with_log(&space, &CHAIN_TIMES);
    space.edit("a.f90", "module a\n", "module a\n  use b\n");
    space.fortmod("report").exits(1).says("cycle");
}
