//! `fortmod scan` and its formats.

use crate::space::*;
use serde_json::json;

const OFFLOAD: &str = "--compiler flang-22 -- -fopenmp --offload-arch=gfx90a";

#[test]
fn json_holds_what_the_contract_says() {
    let space = Space::from("examples/lanes");
    let scan = space
        .fortmod(&format!("scan --format json {OFFLOAD}"))
        .ok()
        .json();
    let k = |artifact: &str| json!({"provides": ["k"], "requires": [], "includes": [], "artifacts": [artifact]});
    let p = json!({"provides": [], "requires": ["k"], "includes": [], "artifacts": []});
    let expected = json!({
        "version": 1,
        "root": space.root,
        "targets": [
            {"name": "host", "kind": "host", "triple": "x86_64-pc-linux-gnu"},
            {"name": GFX90A, "kind": "device", "triple": "amdgcn-amd-amdhsa", "arch": "gfx90a"},
        ],
        "sources": [
            {"path": "k.F90", "targets": {"host": k("k.mod"), GFX90A: k(&format!("k.{GFX90A}.mod"))}},
            {"path": "p.f90", "targets": {"host": p, GFX90A: p}},
        ],
    });
    assert_eq!(scan, expected);
    space
        .fortmod(&format!("scan {OFFLOAD}"))
        .ok()
        .says("k.F90\n  provides: k\n")
        .says("writes for host: k.mod");
}

#[test]
fn every_case_holds_through_the_command_line() {
    let space = Space::from("tests/fixtures/cases");
    let expected = space.sh("cat expected.json").json();
    for (case, compilers) in expected.as_object().unwrap() {
        for (compiler, expected) in compilers.as_object().unwrap() {
            let scan = format!(
                "cd {case} && fortmod scan case.* ../deps.f90 --compiler {compiler} --format json -- $(cat flags.{compiler} 2>/dev/null || cat flags 2>/dev/null)"
            );
            let found = &space.sh(&scan).ok().json()["sources"][0]["targets"]["host"];
            for field in ["requires", "includes", "artifacts"] {
                let mut names: Vec<_> = found[field]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|name| name.as_str().unwrap())
                    .collect();
                names.sort_unstable();
                assert_eq!(
                    json!(names),
                    expected[field],
                    "{field} of {case} under {compiler}"
                );
            }
        }
    }
}

#[test]
fn a_plain_use_means_the_projects_module_before_the_compilers() {
    let space = Space::with(&[
        ("../cublas.f90", &constant("cublas", "n", 1)),
        ("plain.f90", "use omp_lib\nuse cublas\nuse nobody\nend\n"),
        ("intrinsic.f90", "use, intrinsic :: omp_lib\nend\n"),
        (
            "non_intrinsic.f90",
            "use, non_intrinsic :: iso_c_binding\nend\n",
        ),
    ]);
    for compiler in ["gfortran", "flang-22"] {
        space
            .sh(&format!(
                "cd .. && mkdir {compiler} && {compiler} -fsyntax-only -J{compiler} cublas.f90"
            ))
            .ok();
        let requires = |files: &str| {
            let scan = format!(
                "scan {files} --format json --compiler {compiler} -- -fopenmp -fintrinsic-modules-path ../{compiler}"
            );
            space.fortmod(&scan).ok().json()["sources"][0]["targets"]["host"]["requires"].clone()
        };
        space.write(
            "own.f90",
            format!(
                "{}{}",
                constant("omp_lib", "m", 2),
                constant("cublas", "n", 3)
            ),
        );
        assert_eq!(requires("plain.f90"), json!(["nobody"]));
        assert_eq!(
            requires("plain.f90 own.f90"),
            json!(["cublas", "nobody", "omp_lib"])
        );
        assert_eq!(requires("intrinsic.f90 own.f90"), json!([]));
        assert_eq!(requires("non_intrinsic.f90"), json!(["iso_c_binding"]));

        space.write(&format!("{compiler}/main.f90"), printing("cublas", "n"));
        let build = format!(
            "fortmod build {compiler} --compiler {compiler} -- -fintrinsic-modules-path ../{compiler} >&2 && {compiler}/build/bin/main"
        );
        assert_eq!(space.output(&build), "1");
        assert_eq!(
            space.output(&format!("cp own.f90 {compiler} && {build}")),
            "3"
        );
    }
}

#[test]
fn p1689_gives_each_variant_a_logical_name() {
    let rules = Space::from("examples/lanes")
        .fortmod(&format!("scan --format p1689 {OFFLOAD} -Jm"))
        .ok()
        .json()["rules"]
        .clone();
    let variant = format!("k.{GFX90A}.mod");
    assert_eq!(rules[0]["primary-output"], "k.o");
    assert_eq!(
        rules[0]["provides"][0]["compiled-module-path"],
        format!("m/{variant}")
    );
    assert_eq!(
        [
            &rules[1]["requires"][0]["logical-name"],
            &rules[1]["requires"][1]["logical-name"]
        ],
        [&variant, "k.mod"]
    );
}

#[test]
fn the_make_fragment_neither_misses_a_module_nor_rebuilds_for_ever() {
    let makefile = "include deps.mk\nmain: $(FORTMOD_OBJECTS) ; gfortran -o $@ $^\n%.o: %.f90 ; gfortran -J'm d#$$' -c $< -o $@\n";
    let space = Space::with(&[
        ("z.f90", &constant("z", "n", 1)),
        ("y.f90", "module y\nuse z\nend\n"),
        ("a.f90", &printing("y", "n")),
        ("Makefile", makefile),
    ]);
    space
        .sh("mkdir 'm d#$' && fortmod scan --format make -- -J'm d#$' > deps.mk")
        .ok();
    let make = || space.sh("make -j8").ok();
    make();
    make().lacks("gfortran");
    space.edit("z.f90", "end module", "end module ! a comment");
    make().says("-c z.f90").lacks("y.f90");
    make().lacks("gfortran");
    space.edit("z.f90", "1", "2");
    make();
    assert_eq!(space.output("./main"), "2");
    space.remove("m d#$/y.mod");
    make().says("-c y.f90");
    make().lacks("gfortran");
}

#[test]
fn graphviz_reads_the_dot_format() {
    Space::from("examples/lanes")
        .sh("fortmod scan --format dot | dot -Tplain")
        .ok()
        .says("edge");
}

#[test]
fn a_file_that_cannot_be_scanned_hides_no_other() {
    let space = Space::with(&[
        ("a.f90", "module a\nend\n"),
        ("binary.f90", "\0\0\0"),
        ("loop.f90", "include 'loop.f90'\n"),
    ]);
    space.sh("ln -s self.f90 self.f90 && ln -s . again").ok();
    space
        .fortmod("scan")
        .exits(1)
        .says("provides: a")
        .says("binary.f90")
        .says("loop.f90")
        .says("self.f90");
    space.fortmod("scan gone.f90").exits(2).says("gone.f90");
}

#[test]
fn a_template_that_cannot_be_generated_leaves_the_rest_of_the_scan() {
    let space = Space::with(&[
        (
            "fortmod.toml",
            "version = 1\n[library.l]\nsources = ['src']\n[[library.l.generate]]\ninputs = ['src/*.fypp']\n",
        ),
        ("src/a.f90", "module a\nend\n"),
        ("src/b.fypp", "#:include 'absent.inc'\nmodule b\nend\n"),
    ]);
    let run = space
        .fortmod("scan --format json")
        .exits(1)
        .says("absent.inc");
    assert_eq!(
        run.json()["sources"][0]["targets"]["host"]["provides"][0],
        "a"
    );
}
