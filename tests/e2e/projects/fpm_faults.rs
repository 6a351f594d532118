//! An fpm.toml that cannot be followed stops the build, and a fortmod.toml sets it aside.

use super::fpm::CHOICE;
use crate::space::*;

const SOUND: &str = "name = 'p'\npreprocess.cpp.macros = 'CHOICE=8'\n";

#[test]
fn the_error_names_the_key_its_line_and_the_way_out() {
    let space = Space::with(&[
        ("app/main.F90", CHOICE),
        ("../dep/fpm.toml", "name = 'dep'\n\nbuild.lnk = 'm'\n"),
    ]);
    for (line, cause) in [
        (
            "build.future-key = 1",
            "unknown key `future-key` in `build`",
        ),
        ("build.auto-tests = 'no'", "`build.auto-tests`"),
        ("version = 'VERSION'", "`version` is `VERSION`"),
        (
            "dependencies.x.namespace = 'n'",
            "`dependencies.x` has no version in",
        ),
        (
            "dependencies.x.path = '../gone'",
            "`dependencies.x` leads to",
        ),
        (
            "dependencies.x.git = '../gone'",
            "`dependencies.x` cannot be fetched",
        ),
        (
            "dependencies.x = { git = 'g', tag = 'a', rev = 'b' }",
            "both `tag` and `rev`",
        ),
        (
            "dependencies.stdlib = '0.4'",
            "`dependencies.stdlib` is a metapackage",
        ),
        (
            "dev-dependencies.x.path = '../gone'",
            "`dev-dependencies.x` leads to",
        ),
        ("dependencies.dep.path = '../dep'", "unknown key `lnk`"),
        ("dev-dependencies.dep.path = '../dep'", "unknown key `lnk`"),
        (
            "features.debug.linx.flags = '-g'",
            "`linx` in `features.debug`",
        ),
        (
            "features.debug.flags = '-DX=$(date)'",
            "only a shell can expand",
        ),
        (
            "executable = [{ name = 'q', main = 'gone.f90' }]",
            "`executable.main`",
        ),
    ] {
        space.write("fpm.toml", format!("{SOUND}{line}\n"));
        let run = space.sh("HOME=$PWD/.. fortmod build --profile debug");
        run.exits(1)
            .says(cause)
            .says("fpm.toml:3")
            .says("write `version = 1` into");
        assert!(!space.exists("build/bin"), "{line}");
    }
    space.sh("ln -sf gone fpm.toml").ok();
    space.fortmod("build").exits(2).says("fpm.toml");
}

#[test]
fn no_command_goes_on_without_the_manifest() {
    let space = Space::with(&[
        ("fpm.toml", SOUND),
        ("app/main.F90", CHOICE),
        ("../user/fortmod.toml", "version = 1\n"),
        ("../user/main.f90", "end\n"),
    ]);
    space
        .sh("echo \"dependency.p.path = '$PWD'\" >>../user/fortmod.toml")
        .ok();
    assert_eq!(space.output("fortmod run"), "8");
    space
        .fortmod("init")
        .exits(1)
        .says("`preprocess` of fpm.toml would be lost");

    space.write("fpm.toml", format!("{SOUND}build.lnk = 'm'\n"));
    space.ninja().exits(1).says("unknown key `lnk`");
    for command in [
        "ninja",
        "build",
        "run",
        "test",
        "install --prefix stage",
        "check",
        "explain app/main.F90",
        "build ../user",
    ] {
        space.fortmod(command).exits(1).says("unknown key `lnk`");
    }
    assert!(!space.exists("stage"));

    space.write("fortmod.toml", "version = 1\n");
    space.ninja().ok();
    assert_eq!(space.output("build/bin/main"), "0");
    space.write("app/second.F90", CHOICE);
    space.ninja().ok().lacks("fpm.toml");
    assert_eq!(space.output("build/bin/second"), "0");
    space.fortmod("build ../user").ok();
}
