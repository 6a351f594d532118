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
fn what_built_as_a_bare_folder_still_builds() {
    let space = Space::with(&[
        (
            "src/old.f",
            "C     Fixed form, with implicit typing\n      SUBROUTINE OLD\n      I = 1\n      END\n",
        ),
        ("src/say.f95", &saying("say", "hello")),
        ("app/main.f90", "call old\ncall say\nend\n"),
    ]);
    for (manifest, key) in [
        ("name = 'p'\n", ""),
        (
            "name = 'p'\n[build]\nfuture-key = 1\n",
            "unknown key `future-key` in `build`",
        ),
        (
            "name = 'p'\n[dependencies]\nx.namespace = 'n'\n",
            "`dependencies.x.namespace`",
        ),
        (
            "name = 'p'\n[dependencies]\nx.path = '../gone'\n",
            "`dependencies.x.path`",
        ),
        (
            "name = 'p'\n[build]\nauto-tests = 'no'\n",
            "`build.auto-tests`",
        ),
    ] {
        space.write(
            "fpm.toml",
            format!("\u{feff}{}", manifest.replace('\n', "\r\n")),
        );
        let run = space.fortmod("build").ok().says(key);
        assert_eq!(
            run.output.contains("fpm.toml:3"),
            !key.is_empty(),
            "{}",
            run.output
        );
        assert_eq!(space.output("build/bin/main"), "hello");
    }
    space.write("fpm.toml", "name = 'p'\nfortran.implicit-typing = false\n");
    space.fortmod("build").exits(1).says("no IMPLICIT type");
}
