//! The keys that let one fortmod.toml work on several machines.

use super::function;
use crate::space::*;

#[test]
fn a_package_is_found_where_pkg_config_says() {
    let space = Space::with(&[
        ("../one site/ext.f90", &function("ext", "", "1")),
        (
            "../one site/ext.pc",
            "Name: ext\nDescription:\nVersion: 2\nCflags: -I${pcfiledir} -std=c99\nLibs: -L${pcfiledir} -lext\n",
        ),
        ("main.f90", &printing("ext", "ext_value()")),
        ("fortmod.toml", "version = 1\npackages = ['ext >= 2']\n"),
    ]);
    space
        .sh("cd '../one site' && gfortran -shared -fPIC ext.f90 -o libext.so")
        .ok();
    space
        .fortmod("build")
        .exits(1)
        .says("`ext >= 2` was not found")
        .says("fortmod.toml:2")
        .says("PKG_CONFIG_PATH");
    space
        .sh("PKG_CONFIG_PATH=\"$PWD/../one site\" fortmod build")
        .ok()
        .lacks("c99");
    // Plain Ninja has the variable from the record.
    space.write("more.f90", "module more\nend\n");
    assert_eq!(space.output("ninja -C build >&2 && build/bin/main"), "1");
    space.edit("../one site/ext.pc", "Version: 2", "Version: 1");
    space.ninja().exits(1).says("was not found");
}

#[test]
fn the_compiler_that_init_records_is_a_default() {
    let space = Space::with(&[(
        "main.f90",
        "use iso_fortran_env\nprint '(a)', compiler_version()\nend\n",
    )]);
    space.fortmod("init --compiler flang-22").ok();
    assert!(
        space
            .read("fortmod.toml")
            .contains("compiler = \"flang-22\"")
    );
    space.fortmod("run").ok().says("flang version");
    space.edit("fortmod.toml", "flang-22", "gfortran");
    space
        .sh("ninja -C build && build/bin/main")
        .ok()
        .says("GCC version");
    space.edit("fortmod.toml", "gfortran", "only-on-the-cluster");
    space
        .fortmod("run")
        .exits(2)
        .says("was not found")
        .says("fortmod.toml:2");
    space.sh("FC=gfortran fortmod run").ok().says("GCC version");
}

#[test]
fn projects_of_every_kind_are_dependencies_by_path() {
    let space = Space::with(&[
        ("../base/base.f90", &function("base", "", "1")),
        ("../base/tool.f90", "use absent\nend\n"),
        (
            "../maths/fortmod.toml",
            "version = 1\ndefines = ['TEN=10']\ndependency.base.path = '../base'\n\
            library.unused.sources = ['unused.f90']\n[library.maths]\nuses = ['base']\n\
            [[library.maths.generate]]\ninputs = ['maths.fypp']\noutput = '{stem}.F90'\n",
        ),
        (
            "../maths/maths.fypp",
            &function("maths", "use base", "TEN * base_value()"),
        ),
        ("../maths/unused.f90", "not Fortran\nend\n"),
        (
            "extern/units/fpm.toml",
            "name = 'units'\npreprocess.cpp.macros = ['N=100']\n",
        ),
        ("extern/units/src/units.f90", &function("units", "", "N")),
        (
            "main.f90",
            &printing(
                "maths\nuse units",
                "maths_value() + units_value() + base_value()",
            ),
        ),
        (
            "fortmod.toml",
            "version = 1\ndependency.base.path = '../base'\ndependency.maths.path = '../maths'\n\
            dependency.units.path = 'extern/units'\n[program.main]\nsources = ['main.f90']\nuses = ['maths', 'units', 'base']\n",
        ),
    ]);
    assert_eq!(space.output("fortmod run"), "111");
    space.edit("../base/base.f90", "= 1", "= 2");
    space.ninja().compiled(&["../base/base.f90"]);
    assert_eq!(space.output("build/bin/main"), "122");
    space.write(
        "../base/fortmod.toml",
        "version = 1\n\ndependency.back.path = '../project'\n",
    );
    space
        .ninja()
        .exits(1)
        .says("depends on this project in turn")
        .says("base/fortmod.toml:3");
}
