//! `fortmod make` on Makefiles that say nothing of modules.

use super::*;

#[test]
fn each_make_builds_in_module_order_and_rebuilds_only_what_a_change_reaches() {
    for version in MAKES {
        let space = chain(&format!(
            "{PROGRAM}%.o: %.f90\n\t$(FC) -c $^\nclean:\n\trm -f *.o *.mod prog\n"
        ));
        use_make(&space, version);
        let before = listing(&space);
        builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
        assert_eq!(space.output("./prog"), "3");
        builds(&space, "-j8", &[]).says("'prog' is up to date");
        run(&space, "-q").ok();

        space.edit("c.f90", "print *, 1", "print *, 2");
        builds(&space, "-j8", &["c.f90"]);
        run(&space, "-q").ok();
        space.edit("c.f90", "= 1", "= 5");
        builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
        assert_eq!(space.output("./prog"), "7");

        builds(&space, "clean", &[]);
        assert_eq!(listing(&space), before);
    }
}

#[test]
fn new_sources_uses_and_includes_are_right_on_the_next_run() {
    let space = chain(&format!(
        "{PROGRAM}.SUFFIXES: .f90\n.f90.o:\n\tgfortran -c $<\n"
    ));
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
    space.write("z.f90", "module z\ninclude 'it s.inc'\nend\n");
    space.write("it s.inc", "integer, parameter :: extra = 10\n");
    space.edit("b.f90", "use c\n", "use c\nuse z\n");
    space.edit("b.f90", "+ 2", "+ extra");
    builds(&space, "-j8", &["a.f90", "b.f90", "z.f90"]);
    space.edit("it s.inc", "10", "20");
    builds(&space, "", &["a.f90", "b.f90", "z.f90"]);
    assert_eq!(space.output("./prog"), "21");

    space.remove("c.mod");
    run(&space, "").ok().says("-c c.f90");
    assert!(space.exists("c.mod"));
    builds(&space, "", &[]);
    // A clean build would fail too.
    space.remove("z.f90");
    run(&space, "").exits(2).says("z.mod");
}

#[test]
fn plain_make_and_fortmod_make_take_turns() {
    let space = chain(&format!("{PROGRAM}%.o: %.f90\n\t$(FC) -c $<\n"));
    space.sh("make c.o b.o prog").ok();
    let all = ["a.f90", "b.f90", "c.f90"];
    builds(&space, "", &all).says("its last command is not known");
    space.edit("c.f90", "= 1", "= 5");
    assert_eq!(space.output("make -s && ./prog"), "3");
    builds(&space, "", &all);
    assert_eq!(space.output("./prog"), "7");
    space.sh("make -q").ok();
}

#[test]
fn a_goal_gets_the_modules_that_only_the_default_goal_leads_to() {
    let space = chain(&format!("{PROGRAM}%.o: %.f90\n\t$(FC) -c $<\n"));
    builds(&space, "b.o", &["b.f90", "c.f90"]);
    assert!(!space.exists("a.o"));
}

#[test]
fn the_compiler_is_caught_however_the_recipe_names_it() {
    let space = chain(
        "FC := $(shell command -v gfortran)\nprog: a.o b.o c.o d.o\n\t$(FC) -o $@ $^\n\
         a.o: a.f90\n\t@echo compiling $<; cd . && A=1 nice $(FC) -c `echo $<` 2>&1\n\
         b.o: b.f90\n\tmpif90 -c $<\n\
         c.o: c.f90\n\t./build.sh $<\n\
         d.o: d.f90\n\tfor f in $^; do fortmod compile -- gfortran -c $$f; done\n",
    );
    space.write("d.f90", "subroutine d\nuse b\nend\n");
    space.script("build.sh", "gfortran -c \"$1\"");
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90", "d.f90"]);
    space.edit("c.f90", "= 1", "= 5");
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90", "d.f90"]);
    builds(&space, "-j8", &[]);
    assert_eq!(space.output("./prog"), "7");
}

#[test]
fn a_compile_that_cannot_be_caught_is_reported() {
    let space = chain(&format!("{PROGRAM}%.o: %.f90\n\t./build.sh $<\n"));
    space.script("build.sh", "/usr/bin/gfortran -c \"$1\"");
    run(&space, "-j8")
        .ok()
        .says("and 2 other targets were built without")
        .says("fortmod wrapper");
    assert_eq!(space.output("./prog"), "3");
}

#[test]
fn each_source_keeps_its_own_flags_when_it_is_built_earlier() {
    for version in MAKES {
        let space = chain(&format!(
            "{PROGRAM}prog: FLAGS += -DONE='$(shell cat one)' -DTEXT='\"$$#\\\"'\na.o b.o: FLAGS += -DWRONG\n%.o: FLAGS += -DSTEM=$*\n\
             %.o: %.f90\n\t$(FC) -cpp $(FLAGS) -c $<\n"
        ).replace('#', "\\#"));
        use_make(&space, version);
        space.edit(
            "c.f90",
            "= 1",
            "= ONE\n#ifdef WRONG\nuse no_such_module\n#endif",
        );
        for (one, sum) in [("4", "6"), ("5", "7")] {
            space.write("one", one);
            builds(&space, "-B -j8", &["a.f90", "b.f90", "c.f90"])
                .says("-DTEXT='\"$#\\\"' -DSTEM=c -c c.f90");
            assert_eq!(space.output("./prog"), sum);
        }
    }
}

#[test]
fn a_makefile_sees_no_difference() {
    let makefile = "HERE := $(firstword $(MAKEFILE_LIST))\nshow:\n\
        \t@echo $(HERE) $(strip $(MAKEFILE_LIST)) $(MAKE) $(SHELL) $(MAKELEVEL) $(MAKECMDGOALS) $(A) `command -v gfortran`\n\
        \t@echo -e 'a\\tb'\n\t@echo '$(shell echo -e \"c\\\\n\")' \"$$0\" >>log; cat log; rm log\n\t@exit 3\n";
    let space = Space::with(&[("sub dir/rules", makefile)]);
    for version in MAKES {
        use_make(&space, version);
        for arguments in [
            "-C 'sub dir' -f rules A='1 2'",
            "-sC 'sub dir' -frules SHELL=bash -- show",
            "-n -f sub*/rules",
            "--version",
            "",
            "none",
            "--wrong",
        ] {
            let (plain, driven) = (
                space.sh(&format!("PATH=$PWD/../bin:$PATH make {arguments}")),
                run(&space, arguments),
            );
            assert_eq!(
                (driven.status, driven.output),
                (plain.status, plain.output),
                "{version} {arguments}"
            );
        }
    }
}

#[test]
fn other_shells_and_special_targets_work() {
    for setting in [
        "SHELL = /bin/tcsh",
        "SHELL = /usr/bin/env bash\n.SHELLFLAGS = -eu -c",
        ".ONESHELL:",
        ".POSIX:",
        "export",
        "MAKEFLAGS += --warn-undefined-variables -rR",
        ".SECONDARY:\n.SECONDEXPANSION:\n.DELETE_ON_ERROR:",
    ] {
        let space = chain(&format!(
            "{setting}\n{PROGRAM}%.o: %.f90\n\ttrue\n\t$(FC) -c $< && true\n"
        ));
        builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
        builds(&space, "-j8", &[]);
    }
}

#[test]
fn vpath_object_folders_and_archive_members_work() {
    let space = chain("");
    space.write(
        "build/Makefile",
        "VPATH = ..\nprog: obj/a.o lib.a(b.o) lib.a(c.o)\n\tgfortran -o $@ obj/a.o lib.a\n\
         obj/%.o: %.f90 | obj\n\tgfortran -Jobj -c $< -o $@\nobj: ; mkdir $@\n\
         lib.a(%.o): %.f90 | obj\n\tgfortran -Jobj -c $<\n\tar rU $@ $%\n\trm $%\n",
    );
    builds(&space, "-C build", &["../a.f90", "../b.f90", "../c.f90"]);
    assert_eq!(space.output("build/prog"), "3");
    // An archive keeps its members' dates in whole seconds, and these edits come faster.
    for one in 2..6 {
        space.edit("c.f90", &format!("= {}", one - 1), &format!("= {one}"));
        run(&space, "-C build").ok();
        assert_eq!(space.output("build/prog"), (one + 2).to_string());
    }
}

#[test]
fn programs_that_write_the_same_module_file_each_get_their_own() {
    let space = Space::with(&[
        ("k1.f90", &constant("k", "n", 1)),
        ("k2.f90", &constant("k", "n", 2)),
        ("p1.f90", &printing("k", "n")),
        ("p2.f90", &printing("k", "n")),
        (
            "Makefile",
            "all: p1 p2\np1 p2: p%: k%.o p%.o\n\tgfortran -o $@ $^\n%.o: %.f90\n\tgfortran -c $<\n",
        ),
    ]);
    builds(&space, "-j8", &["k1.f90", "k2.f90", "p1.f90", "p2.f90"]);
    builds(&space, "-j8", &[]);
    assert_eq!(space.output("./p1; ./p2"), "1\n2");
    space.edit("p1.f90", ", n", ", n + 10");
    run(&space, "-j8").ok();
    assert_eq!(space.output("./p1; ./p2"), "11\n2");
}

#[test]
fn a_cycle_and_an_old_make_are_reported() {
    let space = chain(&format!("{PROGRAM}%.o: %.f90\n\t$(FC) -c $<\n"));
    builds(&space, "", &["a.f90", "b.f90", "c.f90"]);
    space.edit("c.f90", "module c\n", "module c\nuse b, only: two\n");
    run(&space, "").says("itself waits for").lacks("Circular");

    space.script(
        "../bin/make",
        "[[ $1 = --version ]] && echo GNU Make 3.81 || echo \"ran $*\"",
    );
    run(&space, "all")
        .exits(2)
        .says("GNU Make 4.2 or later")
        .lacks("ran all");
}

#[test]
fn it_works_without_a_home_and_leaves_no_scratch_files_after_a_signal() {
    let space = chain(&format!(
        "{PROGRAM}%.o: %.f90\n\t$(FC) -c $<\nwait:\n\ttouch started; exec sleep 60\n"
    ));
    let bare =
        "export XDG_CACHE_HOME=/dev/null/no HOME=/dev/null TMPDIR=$PWD/../tmp; mkdir -p $TMPDIR;";
    space
        .sh(&format!("{bare} fortmod make -j8 && fortmod make -q"))
        .ok();
    space.sh(&format!("{bare} fortmod make wait & until [[ -e started ]]; do sleep 0.05; done; kill $!; wait $!")).exits(143);
    assert_eq!(space.output("ls -A ../tmp"), "");
}

#[test]
fn a_module_that_leaves_its_source_and_an_old_include_that_shadows_another() {
    let space = chain(&format!(
        "{PROGRAM}%.o: %.f90\n\t$(FC) -Ifirst -Isecond -c $<\n"
    ));
    space.edit(
        "c.f90",
        "integer, parameter :: one = 1",
        "include 'one.inc'",
    );
    space.write("first/later", "integer, parameter :: one = 5\n");
    space.write("second/one.inc", "integer, parameter :: one = 1\n");
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
    space.sh("mv first/later first/one.inc").ok();
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
    assert_eq!(space.output("./prog"), "7");
    space.edit("c.f90", "module c", "module renamed");
    run(&space, "-j8").exits(2).says("c.mod");
}

#[test]
fn rules_that_name_the_module_file_beside_the_object() {
    for rule in [
        "%.o %.mod: %.f90",
        "a.o b.o c.o: %.o: %.f90\n\t$(FC) -c $<\n%.mod: %.f90",
    ] {
        let space = chain(&format!("{PROGRAM}a.o: b.mod\n{rule}\n\t$(FC) -c $<\n"));
        run(&space, "-j8").ok().lacks("warning");
        builds(&space, "-j8", &[]);
        space.edit("c.f90", "= 1", "= 5");
        builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
        assert_eq!(space.output("./prog"), "7");
        builds(&space, "-j8", &[]);
    }
}

#[test]
fn a_line_that_is_too_long_for_a_shell_still_runs() {
    let space = Space::with(&[("Makefile", "all:\n\t@env true $(shell seq 100000 130000)\n")]);
    for version in MAKES {
        use_make(&space, version);
        builds(&space, "", &[]);
    }
}

#[test]
fn under_posix_each_line_gets_the_shell_flags_of_plain_make() {
    let lines = "\t-@false; echo first\n\t$(eval X = $(Y))\n\t@echo $$-; true\n\t-@echo $$-; :\n";
    for start in [".POSIX:", ".POSIX:\n.SHELLFLAGS = -ec"] {
        let space = Space::with(&[("Makefile", &format!("{start}\nall:\n{lines}"))]);
        for version in MAKES {
            use_make(&space, version);
            let plain = space.sh("PATH=$PWD/../bin:$PATH make").ok();
            assert_eq!(run(&space, "").output, plain.output, "{version} {start}");
        }
    }
}
