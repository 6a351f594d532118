//! Packages with an fpm.toml. fpm itself says what their programs must print.

use super::{function, saying};
use crate::space::*;

/// Builds with both tools, and compares what each of fpm's programs prints.
#[track_caller]
fn agrees_with_fpm(space: &Space, options: &str, expected: &str) {
    space
        .sh(&format!(
            "rm -rf by-fpm && fpm build --build-dir by-fpm {options}"
        ))
        .ok();
    let programs = "find by-fpm -type f -executable -path '*/app/*' -o -type f -executable -path '*/example/*'";
    let by_name = format!("{programs} | sed 's,.*/,,' | sort >../names");
    let run = "for name in $(<../names); do LD_LIBRARY_PATH=$(printf %s: by-fpm/*/) $(find by-fpm -type f -name $name); done";
    assert_eq!(space.output(&format!("{by_name}; {run}")), expected);
    space
        .fortmod(&format!("build {options}"))
        .ok()
        .lacks("warning");
    assert_eq!(
        space.output("for name in $(<../names); do build/bin/$name; done"),
        expected
    );
}

#[test]
fn programs_are_found_named_and_linked_as_by_fpm() {
    let interface =
        "module api\ninterface\nmodule subroutine which\nend subroutine\nend interface\nend\n";
    let version = |text| {
        format!(
            "submodule (api) {text}\ncontains\nmodule subroutine which\nprint '(a)', '{text}'\nend subroutine\nend\n"
        )
    };
    let space = Space::with(&[
        (
            "fpm.toml",
            "name = 'pack'\nversion = 'VERSION'\nlibrary.source-dir = 'lib'\nlibrary.include-dir = 'inc'\n\
            preprocess.cpp.macros = 'V={version}'\nexecutable = [{ name = 'pack', source-dir = 'app/z' }]\n[[example]]\nname = 'demo'\nsource-dir = 'show'\nmain = 'c.c'\n",
        ),
        ("VERSION", "7\n"),
        ("inc/n.h", "#define N V\n"),
        (
            "lib/k.f90",
            &format!("#include \"n.h\"\n{}", constant("k", "n", "N")),
        ),
        ("lib/api.f90", interface),
        ("lib/free.f", "module free\nend module\n"),
        ("app/z/main.f90", &printing("k\nuse free", "n")),
        (
            "app/x/first.f90",
            "program first\nuse api\ncall which\nend program\n",
        ),
        ("app/x/one.f90", &version("one")),
        (
            "app/y/second.f90",
            "program second\nuse api\ncall which\nend program\n",
        ),
        ("app/y/two.f90", &version("two")),
        (
            "show/c.c",
            "#include <stdio.h>\n#include \"n.h\"\nint main() { printf(\"c%d\\n\", N); }\n",
        ),
        ("test/first.f90", "program first\nend program\n"),
        ("scratch/broken.f90", "use absent\nend\n"),
    ]);
    agrees_with_fpm(&space, "", "c7\none\n7\ntwo");
    assert_eq!(
        space.output("build/bin/main; build/bin/app/x/first"),
        "7\none"
    );
    space
        .fortmod("test --test first")
        .ok()
        .says("ok      test/first");
    space.fortmod("check").ok();
    space.write("VERSION", "8\n");
    assert_eq!(space.output("ninja -C build >&2 && build/bin/pack"), "8");
}

#[test]
fn features_profiles_and_library_kinds_reach_dependencies() {
    let manifest = "name = 'top'\n[profiles]\ndefault = ['small']\nbig = ['wide']\n[features]\n\
        small.dependencies.dep = { path = '../dep', preprocess.cpp.macros = ['BASE=1'] }\n\
        wide.dependencies.dep = { path = '../dep', features = ['ten'] }\nwide.gfortran.flags = '-fdefault-integer-8'\n";
    let space = Space::with(&[
        ("fpm.toml", manifest),
        (
            "src/top.f90",
            &function("top", "use dep", "dep_value() + kind(1)"),
        ),
        ("app/main.f90", &printing("top", "top_value()")),
        (
            "../dep/fpm.toml",
            "name = 'dep'\nfeatures.ten.preprocess.cpp.macros = 'BASE=10'\n",
        ),
        ("../dep/src/dep.f90", &function("dep", "", "BASE")),
    ]);
    agrees_with_fpm(&space, "", "5");
    agrees_with_fpm(&space, "--profile big", "18");
    space.edit(
        "fpm.toml",
        "[profiles]",
        "library.type = ['shared', 'static']\n[profiles]",
    );
    assert_eq!(space.output("fortmod run --features wide"), "18");
    assert_eq!(
        space.output("fortmod build --features wide >&2; ls build/lib"),
        "libdep.a\nlibdep.so\nlibtop.a\nlibtop.so"
    );
    space
        .fortmod("build --features tall")
        .exits(2)
        .says("the features are small, wide");
}

#[test]
fn metapackages_bring_their_flags_from_any_dependency() {
    let uses = "use mpi\nuse hdf5\nuse netcdf\nuse omp_lib\nuse dep\nreal, external :: sdot\ninteger :: error\nlogical :: is_up\n";
    let calls = "call h5open_f(error)\ncall mpi_initialized(is_up, error)\n\
        !$ print '(l1, i2, f4.1)', is_up, min(1, len_trim(nf90_inq_libvers()), omp_get_max_threads()), sdot(1, [2.], 1, [3.], 1)\n";
    let space = Space::with(&[
        (
            "fpm.toml",
            "name = 'all'\nfortran.implicit-external = true\n[dependencies]\ndep.path = 'dep'\nmpi = '*'\nhdf5 = '*'\nnetcdf = '*'\nblas = '*'\n",
        ),
        (
            "app/main.f90",
            &format!("program main\n{uses}{calls}end program\n"),
        ),
        ("dep/fpm.toml", "name = 'dep'\ndependencies.openmp = '*'\n"),
        ("dep/src/dep.f90", &constant("dep", "n", 1)),
        ("dep/src/unused.f90", "module unused\nnot Fortran\nend\n"),
    ]);
    assert_eq!(space.output("fortmod run"), "F 1 6.0");
}

#[test]
fn old_fortran_builds_unless_the_manifest_forbids_it() {
    let space = Space::with(&[
        (
            "src/old.f",
            "C     Fixed form, with implicit typing\n      SUBROUTINE OLD\n      I = 1\n      END\n",
        ),
        ("src/say.f95", &saying("say", "hello")),
        ("app/main.f90", "call old\ncall say\nend\n"),
    ]);
    space.write("fpm.toml", "\u{feff}name = 'p'\r\n");
    assert_eq!(space.output("fortmod run"), "hello");
    space.write("fpm.toml", "name = 'p'\nfortran.implicit-typing = false\n");
    space.fortmod("build").exits(1).says("no IMPLICIT type");
}

/// Prints the macro CHOICE.
pub(super) const CHOICE: &str =
    "#ifndef CHOICE\n#define CHOICE 0\n#endif\nprogram main\nprint '(g0)', CHOICE\nend program\n";

#[test]
fn a_feature_has_the_effect_that_it_has_in_fpm() {
    let manifest = "name = 'p'\n[features]\n\
        one.preprocess.cpp.macros = 'CHOICE=1'\nneedy.requires = 'one'\nneedy.platform = 'any'\n\
        site.all.Linux.flags = '-DCHOICE=2'\nsite.macOS.flags = '-DCHOICE=3'\n\
        order.linux.flags = '-UCHOICE -DCHOICE=4'\norder.linux.gfortran.flags = '-DCHOICE=5'\n\
        other.caf.flags = '-DCHOICE=6'\nother.crayftn.flags = '-DCHOICE=7'\n\
        fypp.preprocess.fypp = { macros = 'CHOICE=8', suffixes = 'fypp' }\n\
        more.executable = [{ name = 'extra', source-dir = 'more' }]\n";
    let space = Space::with(&[
        ("fpm.toml", manifest),
        ("app/main.f90", CHOICE),
        ("app/template.fypp", "#:set x = 1\n"),
        (
            "more/main.f90",
            "program extra\nprint '(a)', 'extra'\nend program\n",
        ),
    ]);
    for (features, expected) in [
        ("needy,other,fypp", "0"),
        ("site", "2"),
        ("order", "4"),
        ("one,more", "extra\n1"),
    ] {
        agrees_with_fpm(&space, &format!("--features {features}"), expected);
    }
}

#[test]
fn a_profile_may_list_a_feature_that_every_package_has() {
    let space = Space::with(&[
        ("fpm.toml", "name = 'p'\nprofiles.fast = ['release']\n"),
        (
            "app/main.f90",
            "program main\nuse iso_fortran_env\nprint '(l1)', index(compiler_options(), '-O3') > 0\nend program\n",
        ),
    ]);
    agrees_with_fpm(&space, "--profile fast", "T");
}

#[test]
fn values_are_read_as_by_fpm() {
    let space = Space::with(&[("app/main.f90", CHOICE)]);
    space.write(
        "fpm.toml",
        b"name = 'p'\nauthor = 'M\xfcller'\nversion = '2024.01'\nbuild.link = ':libm.so.6'\n\
        preprocess.cpp.macros = ['V={version}', 'CHOICE=\"int(10 * V)\"']\n",
    );
    agrees_with_fpm(&space, "", "20241");

    space.write(
        "fpm.toml",
        "name = 'p'\npreprocess.cpp = {}\nprofiles.default = ['f']\nfeatures.f.flags = ['-DCHOICE=1']\n\
        install.library = 'yes'\nexecutable.name = 'q'\ndev-dependencies.openmp = '*'\n",
    );
    assert_eq!(space.output("fpm run 2>/dev/null | tail -n 1"), "0");
    let mut run = space.fortmod("run --program p").ok();
    for key in [
        "features.f.flags",
        "install.library",
        "executable",
        "dev-dependencies.openmp",
    ] {
        run = run.says(&format!("`{key}` has no effect"));
    }
    assert_eq!(run.stdout, "0\n");
}

#[test]
fn a_package_of_the_registry_is_taken_from_where_fpm_keeps_it() {
    let space = Space::with(&[
        (
            "fpm.toml",
            "name = 'p'\ndependencies.dep = { namespace = 'n', v = '1.9' }\n",
        ),
        ("app/main.f90", &printing("dep", "n")),
    ]);
    for minor in [9, 10] {
        let folder = format!("../.local/share/fpm/dependencies/n/dep/1.{minor}");
        space.write(&format!("{folder}/fpm.toml"), "name = 'dep'\n");
        space.write(
            &format!("{folder}/src/dep.f90"),
            constant("dep", "n", minor),
        );
    }
    let at_home = |line: &str| space.output(&format!("export HOME=$PWD/..; {line}"));
    assert_eq!(at_home("fortmod run"), "9");

    at_home(
        "cd ~/.local/share/fpm; mv dependencies site; echo 'registry.path = \"site\"' >config.toml",
    );
    space.edit("fpm.toml", ", v = '1.9'", "");
    assert_eq!(at_home("fortmod run; fpm run | tail -n 1"), "10\n10");
}

#[test]
fn a_program_may_use_a_dev_dependency_that_is_a_library_of_its_own() {
    let space = Space::with(&[
        (
            "fpm.toml",
            "name = 'p'\nlibrary.type = 'static'\ndev-dependencies.aid.path = '../aid'\n",
        ),
        ("app/main.f90", &printing("aid", "aid_value()")),
        ("test/check.f90", &printing("aid", "aid_value()")),
        ("../aid/fpm.toml", "name = 'aid'\n"),
        ("../aid/src/aid.f90", &function("aid", "", "3")),
    ]);
    space.fortmod("test").ok().says("1 test passed");
    assert_eq!(space.output("fortmod run"), "3");
}

#[test]
fn ifx_takes_its_own_table_of_a_feature_and_not_that_of_ifort() {
    let manifest =
        "name = 'p'\n[features]\nold.ifort.flags = '-DCHOICE=1'\nnew.ifx.flags = '-DCHOICE=2'\n";
    let space = Space::with(&[("fpm.toml", manifest), ("app/main.F90", CHOICE)]).for_ifx();
    for (feature, expected) in [("old", "0"), ("new", "2")] {
        assert_eq!(
            space.output(&format!("fortmod run --compiler ifx --features {feature}")),
            expected
        );
    }
}
