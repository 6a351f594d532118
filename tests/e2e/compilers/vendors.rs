//! The compilers that cannot be installed. tests/fixtures/vendor-compiler plays them.

use super::*;

const SUBMODULE: &str =
    "submodule (shape) body\ncontains\nmodule procedure sides\nsides = 7\nend procedure\nend\n";

/// Puts the stand-ins into `../tools`.
fn with_vendors(space: Space) -> Space {
    let link = "ln -s \"$REPOSITORY/tests/fixtures/vendor-compiler\" ../tools/$name";
    space
        .sh(&format!(
            "mkdir ../tools && for name in nvfortran ftn nagfor aocc; do {link}; done"
        ))
        .ok();
    space
}

fn shapes() -> Space {
    with_vendors(Space::with(&[
        (
            "shape.f90",
            "module shape\ninterface\nmodule integer function sides()\nend\nend interface\nend\n",
        ),
        ("body.f90", SUBMODULE),
        ("main.f90", &printing("shape", "sides()")),
    ]))
}

#[test]
fn module_files_have_the_names_that_the_compiler_gives_them() {
    for (variables, compiler, files) in [
        ("", "nvfortran", ["shape.mod", "shape-body.mod"]),
        ("", "aocc", ["shape.mod", "shape-body.mod"]),
        ("", "nagfor", ["shape.mod", "shape.body.sub"]),
        ("", "ftn", ["SHAPE.mod", "BODY.mod"]),
        ("CRAY_VERSION=20", "ftn", ["SHAPE.mod", "SHAPE.BODY.smod"]),
        (
            "CRAY_VERSION=20",
            "ftn -- -ef",
            ["shape.mod", "shape.body.smod"],
        ),
    ] {
        let space = shapes();
        space
            .sh(&format!(
                "{variables} fortmod build --compiler ../tools/{compiler}"
            ))
            .ok();
        let written = space.output("ls build/mod");
        assert_eq!(
            written
                .lines()
                .map(String::from)
                .collect::<std::collections::BTreeSet<_>>(),
            set(files)
        );
        assert_eq!(space.output("build/bin/main"), "7");
        space
            .sh(&format!("{variables} ninja -C build"))
            .did_nothing();
    }
}

#[test]
fn names_are_learned_again_after_a_compile_that_failed_for_a_while() {
    let space = shapes();
    space.script(
        "../ftn",
        "[[ $* = *' -c '* && -e ${0%/*}/no-licence ]] && exit 1\nexec \"${0%/*}/tools/ftn\" \"$@\"",
    );
    space.write("../no-licence", "");
    let build = "build --compiler 'nice ../ftn' -- -ef";
    space.fortmod(build).exits(1);
    space.remove("../no-licence");
    space.fortmod(build).ok();
    assert_eq!(space.modules("build/mod"), set(["shape.mod", "body.mod"]));
}

#[test]
fn installed_modules_are_found_where_each_compiler_looks() {
    let space = with_vendors(Space::with(&[
        ("main.f90", &printing("base", "n")),
        ("../base.f90", &constant("base", "n", 7)),
    ]));
    space.sh("cd .. && mkdir upper lower && tools/ftn -J upper -c base.f90 && tools/ftn -ef -J lower -c base.f90").ok();
    // Only `-show` tells what this one adds.
    space.script("../mpifort", "[[ $1 = -show ]] && shift && run=echo\n$run \"${0%/*}/tools/nvfortran\" \"$@\" -I\"${0%/*}/lower\"");
    space.script(
        "../spack",
        "words=(\"${0%/*}/tools/ftn\" \"$@\" -I\"${0%/*}/upper\")\n\
         [[ $SPACK_TEST_COMMAND = dump-args ]] && printf '%s\\n' \"${words[@]}\" && exit\nexec \"${words[@]}\"",
    );
    space.script("../ftn", "[[ $1 = --cray-print-opts=cflags ]] && echo -I\"${0%/*}/upper\" && exit\nexec \"${0%/*}/tools/ftn\" \"$@\" -I\"${0%/*}/upper\"");
    for (variables, options) in [
        ("", "../tools/ftn -- -I../lower"),
        ("", "../tools/ftn -- -ef -I../upper"),
        ("", "../mpifort"),
        ("SPACK_FC=ftn", "../spack"),
        ("", "../ftn"),
    ] {
        space
            .sh(&format!(
                "rm -rf build && {variables} fortmod build --compiler {options}"
            ))
            .ok();
        assert_eq!(space.output("build/bin/main"), "7");
    }
}

#[test]
fn version_macros_come_from_the_version_line() {
    for (compiler, condition) in [
        (
            "nvfortran",
            "__NVCOMPILER_MAJOR__ == 25 && __PGIC_MINOR__ == 3",
        ),
        ("ftn", "_RELEASE_MAJOR == 17"),
        ("nagfor", "__NAG_COMPILER_RELEASE == 71"),
        ("aocc", "defined(__FLANG)"),
    ] {
        let space = with_vendors(with_guarded_use(condition));
        assert!(
            scan_finds_the_use(&space, "", &format!("--compiler ../tools/{compiler}")),
            "{compiler}"
        );
        assert!(!scan_finds_the_use(&space, "", "--compiler gfortran"));
    }
}

#[test]
fn flags_reach_the_compiler_in_place_with_their_values() {
    let flags = "-s real64 -G 2 -never-heard-of this -O1";
    let space = with_vendors(Space::with(&[("main.f90", "end\n")]));
    space
        .fortmod(&format!("build --compiler ../tools/ftn -- {flags}"))
        .ok();
    let commands = space.read("../commands");
    let of_main = Vec::from_iter(commands.lines().filter(|line| line.contains("main")));
    assert!(
        of_main.len() == 2 && of_main.iter().all(|line| line.contains(flags)),
        "{commands}"
    );
}

#[test]
fn a_librarys_openmp_flag_reaches_the_link() {
    for (compiler, flag) in [
        ("nvfortran", "-mp"),
        ("ftn", "-homp"),
        ("nagfor", "-openmp"),
    ] {
        let config = format!(
            "version = 1\n[library.work]\nsources = ['work.f90']\nflags = ['{flag}']\n\
             [program.main]\nsources = ['main.f90']\nuses = ['work']\n"
        );
        let space = with_vendors(Space::with(&[
            (
                "work.f90",
                "subroutine work\n!$omp parallel\n!$omp barrier\n!$omp end parallel\nend\n",
            ),
            ("main.f90", "call work\nend\n"),
            ("fortmod.toml", &config),
        ]));
        space
            .fortmod(&format!("build --compiler ../tools/{compiler}"))
            .ok();
    }
}

#[test]
fn offloading_that_fortmod_cannot_follow_is_warned_of() {
    let space = with_vendors(Space::with(&[("k.f90", &constant("k", "n", 1))]));
    let compile = |options: &str, command: &str| {
        space
            .fortmod(&format!("compile {options} -- {command} -c k.f90"))
            .ok()
    };
    compile("--device-flags=-DA", "../tools/nvfortran -mp").says("the device flags have no effect");
    compile("", "../tools/nvfortran -mp").lacks("warning");
    compile("", "../tools/aocc -mp --offload-arch=gfx90a")
        .says("cannot give gfx90a modules of its own");
    compile("", "../tools/aocc -mp").lacks("warning");
    space.script("../acme", "echo Acme 1.0");
    compile("", "../acme -fopenmp --offload-arch=gfx90a")
        .says("no compiler that fortmod knows")
        .says("--offload-arch=gfx90a");
    compile("", "../acme -fopenmp").lacks("warning");
}

#[test]
fn classic_flang_is_known_by_its_jobs_under_llvms_version_line() {
    let space = with_vendors(with_guarded_use("defined(FROM_DRIVER)"));
    space.script(
        "../flang",
        "[[ $1 = --version ]] && echo 'AMD flang version 14.0.0' && exit\n\
         [[ \" $* \" = *' -### '* ]] && echo ' \"/opt/bin/flang1\" \"-def\" \"FROM_DRIVER\" \"-def\" \"FORTMOD_PROBE\"' && exit\n\
         exec \"${0%/*}/tools/aocc\" \"$@\"",
    );
    assert!(scan_finds_the_use(&space, "", "--compiler ../flang"));
}
