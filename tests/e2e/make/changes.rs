//! Changes that Make does not see by dates, and that used to need `make clean`.

use super::*;

const RULE: &str = "%.o: %.f90\n\t$(FC) $(FLAGS) -c $<\n";
const ALL: &[&str] = &["a.f90", "b.f90", "c.f90"];

#[test]
fn a_changed_flag_or_compiler_rebuilds_and_says_why() {
    let space = chain(&format!("{PROGRAM}{RULE}"));
    space.script("../fc", "exec gfortran \"$@\"");
    builds(&space, "FC=../fc", ALL);
    builds(&space, "FC=../fc FLAGS=-O2", ALL).says("the command now has `-O2`");
    builds(&space, "FC=../fc FLAGS=-O2", &[]);
    space.script("../fc", "exec gfortran -fdefault-integer-8 \"$@\"");
    builds(&space, "FC=../fc FLAGS=-O2", ALL).says("the compiler or another tool has changed");
}

#[test]
fn a_bare_install_uses_the_build_that_was_made() {
    let space = chain(&format!(
        "{PROGRAM}{RULE}install check: prog\n\tcp prog installed\n"
    ));
    builds(&space, "FLAGS=-O2", ALL);
    let built = space.output("md5sum <prog");
    for goal in ["check", "install PREFIX=/opt"] {
        builds(&space, goal, &[]);
        assert_eq!(space.output("md5sum <installed"), built);
    }
    builds(&space, "", ALL);
}

#[test]
fn a_date_in_a_macro_compiles_only_the_source_that_reads_it() {
    let space = chain(&format!("{PROGRAM}{RULE}"));
    space.edit("a.f90", "two", "two + DAY");
    run(&space, "FLAGS='-cpp -DDAY=10'").ok();
    run(&space, "FLAGS='-cpp -DDAY=20'")
        .ok()
        .says("1 compiled, 2 unchanged");
    assert_eq!(space.output("./prog"), "23");
}

#[test]
fn a_changed_setting_of_fortmod_rebuilds() {
    let space = Space::with(&[
        (
            "k.F90",
            &format!(
                "#ifndef N\n#define N 1\n#endif\n{}",
                constant("k", "n", "N")
            ),
        ),
        (
            "Makefile",
            "k.o: k.F90\n\tflang-22 -fopenmp --offload-arch=gfx90a -nogpulib -c $<\n",
        ),
    ]);
    space.sh("FORTMOD_DEVICE_FLAGS=-DN=2 fortmod make").ok();
    let second = space.sh("FORTMOD_DEVICE_FLAGS=-DN=3 fortmod make");
    second.ok().says("fortmod's settings have changed");
    assert!(space.read(&format!("k.{GFX90A}.mod")).contains("n=3_4"));
}

#[test]
fn an_object_that_leaves_an_archives_list_leaves_the_archive() {
    let space = chain(&format!(
        "FC = gfortran\nlibk.a: $(OBJECTS)\n\tar r $@ $^\n{RULE}"
    ));
    run(&space, "OBJECTS='c.o b.o'").ok();
    run(&space, "OBJECTS=c.o").ok();
    assert_eq!(space.output("ar t libk.a"), "c.o");
}

#[test]
fn a_copied_include_and_the_dates_of_links_rebuild_nothing() {
    let space = chain(&format!("_ := $(shell cp chosen.h n.h)\n{PROGRAM}{RULE}"));
    space.write("chosen.h", "integer, parameter :: n = 1\n");
    space.edit("a.f90", "use b", "use b\ninclude 'n.h'");
    builds(&space, "-L", ALL);
    builds(&space, "-L", &[]);
    space.edit("chosen.h", "1", "2");
    builds(&space, "-L", &["a.f90"]);
}

#[test]
fn a_header_that_cpp_is_forced_to_include_counts() {
    let space = Space::with(&[
        ("p.in", "print '(i0)', N\nend\n"),
        ("n.h", "#define N 1\n"),
        (
            "Makefile",
            "p: p.f90\n\tgfortran -o $@ $<\np.f90: p.in\n\tcpp -traditional -P -include n.h $< >$@\n",
        ),
    ]);
    run(&space, "").ok();
    space.edit("n.h", "1", "2");
    run(&space, "").ok();
    assert_eq!(space.output("./p"), "2");
}

#[test]
fn one_command_compiles_its_sources_in_the_order_of_their_modules() {
    let space = chain("prog: a.f90 b.f90 c.f90\n\tgfortran -o $@ $^\n");
    run(&space, "").ok();
    space.edit("c.f90", "= 1", "= 5");
    run(&space, "").ok();
    assert_eq!(space.output("./prog"), "7");
}

/// The folders `one` and `two` each have a module `k`, and both compile common/p.o.
fn with_a_shared_object() -> Space {
    let rules = "p: k.o ../common/p.o\n\tgfortran -o $@ $^\n%.o: %.f90\n\tgfortran -Jmod -c $< -o $@\n_ := $(shell mkdir -p mod)\n";
    Space::with(&[
        ("common/p.f90", &printing("k", "n")),
        ("one/k.f90", &constant("k", "n", 1)),
        ("two/k.f90", &constant("k", "n", 2)),
        ("one/Makefile", rules),
        ("two/Makefile", rules),
    ])
}

#[test]
fn an_object_of_two_makefiles_is_made_for_the_one_that_runs() {
    let space = with_a_shared_object();
    for (folder, value) in [("one", "1"), ("two", "2"), ("one", "1")] {
        run(&space, &format!("-C {folder}")).ok();
        assert_eq!(space.output(&format!("{folder}/p")), value);
    }
}

#[test]
fn a_leftover_module_that_hides_the_builds_own_is_named() {
    let space = with_a_shared_object();
    space
        .sh("cd common && gfortran -fsyntax-only ../two/k.f90")
        .ok();
    run(&space, "-C one").exits(2).says("common/k.mod hides");
    assert!(space.exists("common/k.mod"));
}

#[test]
fn a_source_in_a_new_folder_is_ordered_at_once() {
    let space = Space::with(&[
        ("src/a/p.f90", "end\n"),
        (
            "Makefile",
            "FC = gfortran\np: $(patsubst %.f90,%.o,$(sort $(wildcard src/*/*.f90)))\n\t$(FC) -o $@ $^\n%.o: %.f90\n\t$(FC) -c $< -o $@\n",
        ),
    ]);
    run(&space, "").ok();
    space.write("src/z/k.f90", constant("k", "n", 4));
    space.write("src/a/p.f90", printing("k", "n"));
    builds(&space, "", &["src/a/p.f90", "src/z/k.f90"]);
}

#[test]
fn what_was_learnt_under_other_arguments_goes_with_age() {
    let space = chain(&format!("{PROGRAM}{RULE}"));
    let surveys_after = |number: u32| {
        let count = "find ../home -name 'survey-*' ! -name '*.scans.*' ! -name '*.files' | wc -l";
        space.output(&format!(
            "XDG_CACHE_HOME=$PWD/../home fortmod make BUILD={number} >&2 && {count}"
        ))
    };
    assert_eq!([1, 2].map(surveys_after), ["1", "2"]);
    space
        .sh("find ../home -exec touch -h -d '1 year ago' {} +")
        .ok();
    assert_eq!(surveys_after(3), "1");
}

#[test]
fn a_use_that_only_a_wrappers_flag_turns_on_stops_each_build() {
    let space = chain(&format!("{PROGRAM}{RULE}"));
    space.edit("a.f90", "use b", "use b\n#ifdef X\nuse c\n#endif");
    space.script(
        "../fc",
        "[[ $* = *a.f90* ]] && set -- -DX \"$@\"; exec gfortran \"$@\"",
    );
    for _ in 0..2 {
        run(&space, "FC=../fc FLAGS=-cpp")
            .exits(2)
            .says("for this source alone")
            .says("uses module `c`");
    }
}

#[test]
fn double_colon_rules_are_ordered_or_refused() {
    let rules = ["a", "b", "c"].map(|it| format!("{it}.o:: {it}.f90\n\t$(FC) -c $<\n"));
    let space = chain(&format!("{PROGRAM}{}", rules.concat()));
    builds(&space, "-j4", ALL);
    space.edit("c.f90", "= 1", "= 5");
    builds(&space, "-j4", ALL);
    use_make(&space, "make-oldest");
    run(&space, "").exits(2).says("a.o has a double-colon rule");
}

/// The program prints the macro N.
fn printing_a_macro(compiler: &str) -> Space {
    Space::with(&[
        ("p.F90", "print '(i0)', N\nend\n"),
        (
            "Makefile",
            &format!("p: p.o\n\tgfortran -o $@ $<\np.o: p.F90\n\t{compiler} -c $<\n"),
        ),
    ])
}

#[test]
fn flags_count_also_from_a_file_or_a_wrappers_settings() {
    for compiler in [
        "gfortran @flags",
        "gfortran `cat flags`",
        "gfortran $(shell cat flags)",
        "mpif90.openmpi",
    ] {
        let space = printing_a_macro(compiler);
        for value in ["1", "2"] {
            space.write("flags", format!("-DN={value}\n"));
            let from_file = compiler.contains("flags");
            let settings = if from_file {
                ""
            } else {
                "OMPI_FCFLAGS=$(cat flags)"
            };
            space.sh(&format!("{settings} fortmod make")).ok();
            assert_eq!(space.output("./p"), value, "{compiler}");
            space
                .sh(&format!("{settings} fortmod make"))
                .ok()
                .says("up to date");
        }
    }
}

#[test]
fn an_object_that_plain_make_has_built_since_is_not_trusted() {
    let space = printing_a_macro("gfortran -DN=$(N)");
    run(&space, "N=1").ok();
    space.sh("make -B N=2").ok();
    builds(&space, "N=1", &["p.F90"]);
    assert_eq!(space.output("./p"), "1");
}

#[test]
fn a_source_that_an_older_one_replaces_is_compiled() {
    for replace in ["cp -p ../old c.f90", "ln -sf ../old c.f90"] {
        let space = chain(&format!("{PROGRAM}{RULE}"));
        space.sh("sed 's/= 1/= 5/' c.f90 >../old").ok();
        builds(&space, "", ALL);
        space.sh(replace).ok();
        builds(&space, "", ALL);
        builds(&space, "", &[]);
        assert_eq!(space.output("./prog"), "7");
    }
}

#[test]
fn the_headers_of_c_files_count() {
    let space = Space::with(&[
        ("p.f90", "integer f\nprint '(i0)', f()\nend\n"),
        ("f.c", "#include \"outer.h\"\nint f_(void) { return N; }\n"),
        ("outer.h", "#include <stdio.h>\n#include <n.h>\n"),
        ("inc/n.h", "#define N 1\n"),
        (
            "Makefile",
            "CFLAGS = -Iinc\np: p.f90 f.o\n\tgfortran -o $@ $^\n",
        ),
    ]);
    run(&space, "").ok();
    space.edit("inc/n.h", "1", "2");
    run(&space, "").ok();
    assert_eq!(space.output("./p"), "2");
    run(&space, "").ok().says("up to date");
}

#[test]
fn the_first_run_does_not_trust_the_flags_of_plain_make() {
    let space = Space::with(&[
        ("p.F90", "integer f\nprint '(i0)', N + f()\nend\n"),
        ("f.c", "int f_(void) { return 10 * N; }\n"),
        (
            "Makefile",
            "FC = gfortran\nCPPFLAGS = -DN=1\np: p.o f.o\n\t$(FC) -o $@ $^\np.o: p.F90\n\t$(FC) $(CPPFLAGS) -c $<\ninstall: p\n",
        ),
    ]);
    space.sh("make CPPFLAGS=-DN=2").ok();
    builds(&space, "install", &[]);
    builds(&space, "", &["p.F90"]);
    assert_eq!(space.output("./p"), "11");
    run(&space, "").ok().says("up to date");
}

#[test]
fn flags_from_a_shell_command_follow_what_that_command_reads() {
    let commit = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m next";
    for (flags, change) in [
        ("$(shell ./config)", "echo N=2 >settings"),
        ("`./config`", "sed -i 's/-DN=$N/-DN=2/' config"),
        ("$(shell n-config)", "ln -s ../two ../bin/n-config"),
        ("`echo -DN=$${VALUE:-1}`", "echo VALUE=2 >../variables"),
        ("`python3 -B flags.py`", "echo VALUE=2 >../variables"),
        ("`python3 -B flags.py`", "echo usual = 2 >defaults.py"),
        ("$(shell pkg-config --cflags n)", "sed -i s/=1/=2/ ../n.pc"),
        ("-DN=$(shell git rev-list --count HEAD)", commit),
    ] {
        let space = printing_a_macro(&format!("gfortran {flags}"));
        space.write("settings", "N=1\n");
        space.write("defaults.py", "usual = 1\n");
        space.write(
            "flags.py",
            "import os, defaults\nprint(f\"-DN={os.environ.get('VALUE', defaults.usual)}\")\n",
        );
        space.write("../variables", "");
        space.write(
            "../n.pc",
            "Name: n\nDescription:\nVersion: 0\nCflags: -DN=1\n",
        );
        space.script("config", ". \"${0%/*}/settings\"; echo -DN=$N");
        space.script("../last/n-config", "echo -DN=1");
        space.script("../two", "echo -DN=2");
        space
            .sh(&format!("mkdir ../bin && git init -q && {commit}"))
            .ok();
        let make = "set -a; . ../variables; PATH=$PWD/../bin:$PATH:$PWD/../last PKG_CONFIG_PATH=$PWD/.. fortmod make";
        for (before, value) in [(":", "1"), (change, "2")] {
            space.sh(&format!("{before} && {make}")).ok();
            assert_eq!(space.output("./p"), value, "{flags}");
            space.sh(make).ok().says("up to date");
        }
    }
}

#[test]
fn flags_follow_the_clock_the_machine_and_the_working_tree() {
    let commit = "git -c user.name=t -c user.email=t@example.com commit -q -m first";
    for (flags, change) in [
        ("-DN=$(shell date '+%d')", "echo 2 >../value"),
        ("-DN=`./version`", "echo 2 >../value"),
        (
            "-DN=$(shell git describe --always --dirty=-x | tr -cd x | sed 's/^/1/; s/1x/2/' | grep . || echo 1)",
            "echo more >>notes",
        ),
        ("-DN=$(if $(shell cat ../switch),2,1)", "echo on >../switch"),
    ] {
        let space = printing_a_macro(&format!("gfortran {flags}"));
        space.edit(
            "Makefile",
            "-o $@ $<",
            "-o $@ $<\n\t@echo linked at $(shell date +%N)",
        );
        space.script(
            "version",
            "echo \"up to date\" >&2; host=$(hostname); echo $host",
        );
        // These read their answer by a name that fortmod cannot follow, as the real ones ask the kernel.
        for program in ["date", "hostname"] {
            space.script(
                &format!("../bin/{program}"),
                "[[ $1 = +%N ]] && echo $RANDOM || cat ../v?lue",
            );
        }
        let setup = format!(
            "echo 1 >../value; touch ../switch notes; git init -q; git add notes; {commit}"
        );
        for (before, value) in [(&*setup, "1"), (change, "2")] {
            space.sh(before).ok();
            run(&space, "").ok();
            assert_eq!(space.output("./p"), value, "{flags}");
            run(&space, "").ok().says("up to date");
        }
    }
}
