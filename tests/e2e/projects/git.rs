//! The git dependencies of an fpm package. All repositories are local.

use super::function;
use crate::space::*;

/// Sends git to the folders beside the project, and lets it go nowhere else.
const GIT: &str = "export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$PWD/../.insteadOf GIT_CONFIG_VALUE_0=https://example.invalid/";
const COMMIT: &str =
    "git add -A && git -c user.name=test -c user.email= -c commit.gpgsign=false commit -qm tree";

/// A package whose function gives 1 at the tag `v1`, and 2 at `v2`.
fn publish(space: &Space, name: &str) {
    space.write(&format!("../{name}/fpm.toml"), format!("name = '{name}'\n"));
    for version in ["1", "2"] {
        space.write(
            &format!("../{name}/src/{name}.f90"),
            function(name, "", version),
        );
        space
            .sh(&format!(
                "cd ../{name} && git init -q && {COMMIT} && git tag v{version}"
            ))
            .ok();
    }
}

fn package() -> Space {
    let space = Space::with(&[
        (
            "fpm.toml",
            "name = 'p'\ndependencies.lib = { git = 'https://example.invalid/lib', tag = 'v1' }\n\
            dev-dependencies.aid.git = 'https://example.invalid/aid'\n",
        ),
        ("app/main.f90", &printing("lib", "lib_value()")),
        ("test/check.f90", &printing("aid", "aid_value()")),
    ]);
    publish(&space, "lib");
    publish(&space, "aid");
    space
}

fn fortmod(space: &Space, arguments: &str) -> Run {
    space.sh(&format!("{GIT}; fortmod {arguments}"))
}

#[test]
fn a_dependency_is_fetched_once_and_only_when_it_is_needed() {
    let space = package();
    fortmod(&space, "check")
        .ok()
        .says("fetching lib")
        .lacks("aid");
    assert_eq!(fortmod(&space, "run").ok().lacks("fetching").stdout, "1\n");
    let run = fortmod(&space, "test")
        .ok()
        .says("fetching aid")
        .lacks("fetching lib");
    run.says("1 test passed").lacks("main.f90").lacks("lib.f90");
    fortmod(&space, "build").compiled(&[]);
    fortmod(&space, "test").lacks("fetching").compiled(&[]);

    let commit = space.output("git -C ../lib rev-parse --short v2");
    space.edit("fpm.toml", "tag = 'v1'", &format!("rev = '{commit}'"));
    assert_eq!(fortmod(&space, "run").ok().stdout, "2\n");
    space.edit("fpm.toml", "rev = ", "branch = 'absent' } #");
    fortmod(&space, "build")
        .exits(1)
        .says("`dependencies.lib` cannot be fetched")
        .says("fpm.toml:2");
}

#[test]
fn an_example_may_use_what_is_meant_for_the_tests() {
    let space = package();
    space.write("example/demo.f90", printing("aid", "aid_value()"));
    fortmod(&space, "build").ok().says("fetching aid");
    assert_eq!(space.output("build/bin/demo"), "2");
}

#[test]
fn the_build_folder_is_shared_with_fpm() {
    let space = package();
    space.sh(&format!("{GIT}; fpm build")).ok();
    let commands = space.read("build/compile_commands.json");
    assert_eq!(fortmod(&space, "run").ok().lacks("fetching").stdout, "1\n");
    assert_eq!(space.read("build/compile_commands.json"), commands);
    space.edit("fpm.toml", "v1", "v2");
    assert_eq!(fortmod(&space, "run").ok().stdout, "2\n");
}

#[test]
fn the_stdlib_metapackage_brings_test_drive_and_learns_of_blas() {
    let main =
        "program main\n#ifdef STDLIB_EXTERNAL_BLAS\nprint '(a)', 'external'\n#endif\nend program\n";
    let space = Space::with(&[
        (
            "fpm.toml",
            "name = 'p'\ndependencies = { stdlib = '*', blas = '*' }\n",
        ),
        ("app/main.f90", main),
        ("test/check.f90", &printing("testdrive", "n")),
        (
            "../test-drive/src/testdrive.f90",
            &constant("testdrive", "n", 1),
        ),
        ("../test-drive/fpm.toml", "name = 'test-drive'\n"),
    ]);
    publish(&space, "stdlib");
    space.sh(&format!("git -C ../stdlib branch stdlib-fpm && cd ../test-drive && git init -q && {COMMIT} && git tag v0.4.0")).ok();
    let git = GIT.replace("example.invalid", "github.com/fortran-lang");
    let run = |line: &str| space.sh(&format!("{git}; {line}")).ok();
    assert_eq!(run("fortmod run").lacks("test-drive").stdout, "external\n");
    run("fortmod test").says("1 test passed");
    run("fpm test && fpm run").says("external");
}

#[test]
fn a_program_and_a_test_share_a_dev_dependency_with_a_library_of_its_own() {
    let space = package();
    space.edit(
        "fpm.toml",
        "name = 'p'\n",
        "name = 'p'\nlibrary.type = 'static'\n",
    );
    space.write("app/main.f90", printing("aid", "aid_value()"));
    assert_eq!(fortmod(&space, "run").ok().stdout, "2\n");
    fortmod(&space, "test").ok().says("1 test passed");
}
