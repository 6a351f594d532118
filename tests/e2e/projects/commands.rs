//! `run`, `test` and `clean`, and the options of a daily build.

use crate::space::*;

const ECHO: &str = "character(20) :: word\ncall get_command_argument(1, word)\nprint '(a)', trim(word)\nif (word == 'fail') stop 3\nend\n";

#[test]
fn run_gives_the_program_its_arguments_its_output_and_its_status() {
    let space = Space::with(&[("echo.f90", ECHO), ("test/broken.f90", "x = \nend\n")]);
    assert_eq!(
        space.sh("fortmod run --args=\"'a \\$b' c\"").ok().stdout,
        "a $b\n"
    );
    space.fortmod("run --args fail").exits(3);
    assert_eq!(space.output("fortmod run --runner 'basename -a'"), "echo");
    space.write("other.f90", "print '(i0)', 2\nend\n");
    space
        .fortmod("run")
        .exits(2)
        .says("--program")
        .says("other");
    assert_eq!(space.output("fortmod run --program other"), "2");
    space.fortmod("run --program broken").exits(1).says("Error");
}

#[test]
fn tests_run_side_by_side_and_show_the_output_of_failures() {
    // Each of the two ends only once the other has started.
    let meeting = |own: &str, other: &str| {
        format!(
            "logical :: there\nopen(10, file='{own}')\nclose(10)\ndo i = 1, 300\ninquire(file='{other}', exist=there)\n\
            if (there) stop\ncall sleep(1)\nend do\nerror stop\nend\n"
        )
    };
    let config = "version = 1\ntest.left.sources = ['left.f90']\ntest.right.sources = ['right.f90']\n\
        test.good = { sources = ['echo.f90'], args = ['quiet'] }\ntest.bad = { sources = ['echo.f90'], args = ['fail'] }\n";
    let space = Space::with(&[
        ("fortmod.toml", config),
        ("left.f90", &meeting("left", "right")),
        ("right.f90", &meeting("right", "left")),
        ("echo.f90", ECHO),
    ]);
    space
        .fortmod("test --test 'g*'")
        .says("1 test passed")
        .lacks("quiet")
        .compiled(&["echo.f90"]);
    let run = space
        .fortmod("test -j4")
        .exits(1)
        .says("3 tests passed, 1 failed: bad");
    run.says("FAILED  bad").says("fail\nSTOP 3").lacks("quiet");
    space
        .fortmod("test --test god")
        .exits(2)
        .says("the tests are: ");
}

#[test]
fn a_bare_folders_tests_are_the_programs_in_test() {
    let space = Space::with(&[("main.f90", "error stop\nend\n")]);
    space.fortmod("test").ok().says("there are no tests");
    space.write("tests/check.f90", "end\n");
    space
        .fortmod("test")
        .says("ok      check")
        .compiled(&["tests/check.f90"]);
}

#[test]
fn a_build_keeps_going_shows_commands_and_is_cleaned() {
    let space = Space::with(&[
        ("a.f90", "x = \nend\n"),
        ("b.f90", "y = \nend\n"),
        ("c.f90", &constant("c", "n", 1)),
    ]);
    space
        .fortmod("build -j1 -k")
        .exits(1)
        .says("a.f90:1")
        .says("b.f90:1");
    assert!(space.exists("build/lib/libproject.a"));
    space.write("build/lib/notes.txt", "mine");
    space.fortmod("clean").ok().says("removed");
    assert_eq!(
        space.output("cd build; find lib mod obj -type f"),
        "lib/notes.txt"
    );
    space.fortmod("build -v -k").exits(1).says("-c ../c.f90");
}

#[test]
fn other_flags_than_the_last_builds_are_noted_in_one_line() {
    let space = Space::with(&[(
        "main.f90",
        "use iso_fortran_env\nprint '(a)', compiler_options()\nend\n",
    )]);
    space
        .fortmod("run --profile release -- -DX")
        .ok()
        .says("-O3")
        .lacks("differs");
    space
        .fortmod("build --profile release -- -DX")
        .ok()
        .lacks("differs");
    let run = space
        .fortmod("run --profile debug")
        .ok()
        .says("-fbacktrace")
        .lacks("-O3");
    run.says("in build: flags none (was `-DX`); profile `debug` (was `release`)\n");
    space.write(
        "fortmod.toml",
        "version = 1\nprofile.debug.flags = ['-O1']\n",
    );
    space
        .fortmod("run --profile debug")
        .ok()
        .says("-O1")
        .lacks("-fbacktrace");
}
