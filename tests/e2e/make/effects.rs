//! Learning a Makefile does nothing that plain Make would not do, and takes nothing away.

use super::*;

const COMPILE: &str = "%.o: %.f90\n\t$(FC) $(FLAGS) -c $<\n";

/// The sources b.f90 and c.f90 come out of archives, so their order shows only once they are made.
fn with_unknown_order(rules: &str) -> Space {
    let space = chain(&format!(
        "FC = gfortran\n{rules}prog: a.o b.o c.o\n\t$(FC) -o $@ $^\n{COMPILE}b.f90 c.f90: %.f90: %.gz\n\tgunzip <$< >$@; echo $@ >>log\n"
    ));
    let pack = "for m in b c; do gzip <$m.f90 >$m.gz && rm $m.f90; done";
    space.sh(pack).ok();
    space
}

#[test]
fn an_audit_reads_each_makefile_at_most_once_and_expands_no_recipe() {
    let space = recursive::tree(&format!(
        "$(shell echo top >>log)\n{}mid lib:\n\t$(shell rm a.f90)$(file >a.f90)+rm a.f90; $(MAKE) -C $@; $(MAKE) -C $@ -k\n\
         include made.mk\nmade.mk: ; touch $@\n",
        recursive::LINK
    ));
    space.edit(
        "lib/Makefile",
        "c.o: c.f90",
        "c.o: $(shell echo lib >>../log; ls *.f90)",
    );
    space.edit("mid/Makefile", "b.o:", "$(file >>../log,mid)\nb.o:");
    let (before, source) = (listing(&space), space.read("a.f90"));
    space.fortmod("audit .").exits(1).says("b.o: ../lib/c.mod");
    assert_eq!(space.output("cat log; rm log"), "top\nlib");
    assert_eq!((listing(&space), space.read("a.f90")), (before, source));

    space.edit("Makefile", "include made.mk", "$(error name a site)");
    space.fortmod("audit .").exits(2).says("name a site");
}

#[test]
fn flags_from_the_shell_are_learnt_from_the_compile() {
    for flags in ["$(shell cat flags)", "`cat flags`"] {
        let space = chain(&format!("{PROGRAM}FLAGS = -cpp {flags}\n{COMPILE}"));
        space.write("flags", "-DWITH_Z -Ifar");
        space.write("far/z.inc", "integer, parameter :: z = 1\n");
        space.edit(
            "c.f90",
            "  integer, parameter :: one = 1",
            "#ifdef WITH_Z\ninclude 'z.inc'\n#endif\ninteger, parameter :: one = z",
        );
        space.sh("make c.o b.o prog").ok();
        space.fortmod("audit .").says("left out");
        space.edit("far/z.inc", "1", "5");
        builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
        assert_eq!(space.output("./prog"), "7");
        builds(&space, "-j8", &[]);
        space.edit("far/z.inc", "5", "6");
        builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
        assert_eq!(space.output("./prog"), "8");
    }
}

#[test]
fn users_are_rebuilt_whichever_shell_a_target_has() {
    for version in MAKES {
        for setting in [
            "%.o: .SHELLFLAGS = -ec",
            "prog: override .SHELLFLAGS += -e",
            "SHELL = ./mine",
            "b.o c.o: SHELL = ./mine",
        ] {
            let space = chain(&format!("{PROGRAM}{setting}\n{COMPILE}"));
            space.script("mine", "exec bash -c \"$2\"");
            use_make(&space, version);
            builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
            space.edit("c.f90", "= 1", "= 5");
            builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
            assert_eq!(space.output("./prog"), "7");
        }
    }
}

#[test]
fn a_new_answer_from_the_shell_outdates_what_was_learnt() {
    let space = chain(&format!(
        "FC = gfortran\nSHELL = bash\n.SHELLFLAGS = -ec\nSOURCES = $(shell find . -name '*.f90' | sort)\n\
         prog: $(SOURCES:.f90=.o)\n\t$(FC) -o $@ $^\nFLAGS = -o $@\n{COMPILE}"
    ));
    space.write("deep/.keep", "");
    builds(&space, "", &["a.f90", "b.f90", "c.f90"]);
    space.write("deep/er/z.f90", constant("z", "extra", 4));
    space.edit("a.f90", "use b", "use b\nuse z");
    builds(&space, "", &["a.f90", "deep/er/z.f90"]);
}

#[test]
fn a_second_start_repeats_no_command() {
    for version in MAKES {
        for jobs in ["", "-j8"] {
            let space = with_unknown_order(
                "$(shell echo read >>log)\nrun: backup tidy note stamp prog\n\t./prog >>log\n\
                 backup: ; echo backup >>log\ntidy: ; -echo tidy >>log; false\nnote: ; $(shell echo note >>log)\n\
                 stamp: backup ; echo stamp >>log; touch $@\n.PHONY: run backup tidy\n",
            );
            use_make(&space, version);
            let run = run(&space, jobs).ok();
            assert!(run.output.contains("starts again") || !jobs.is_empty());
            let log = space.output("sort log | xargs");
            assert_eq!(
                log, "3 b.f90 backup c.f90 note read stamp tidy",
                "{}",
                run.output
            );
        }
    }
}

#[test]
fn it_stops_where_a_second_start_would_repeat_something_or_hide_a_failure() {
    for (rules, reason) in [
        ("$(file >>log,once)\n", "may repeat its effects"),
        (
            "all: first prog\nfirst:: ; echo once >>log\n",
            "would run twice",
        ),
        (
            "MAKEFLAGS += -k\nall: first prog\nfirst: ; echo once >>log; test -e fine\n",
            "may have failed",
        ),
    ] {
        let space = with_unknown_order(rules);
        run(&space, "")
            .exits(2)
            .says(reason)
            .says("run the same command again");
        assert_eq!(space.output("grep -c once log"), "1");
        space.write("fine", "");
        run(&space, "").ok().lacks("starts again");
        assert_eq!(space.output("./prog"), "3");
    }
}

#[test]
fn a_sub_make_that_asks_the_shell_keeps_its_place_until_it_has_run() {
    let space = recursive::tree(
        "prog: lib mid a.o\n\tgfortran -o $@ a.o mid/b.o lib/c.o\na.o: a.f90\n\tgfortran -Imid -c $<\n\
         lib mid: ; $(MAKE) -C $@\n.PHONY: mid lib\n",
    );
    space.edit("lib/Makefile", "c.o: c.f90", "c.o: $(shell ls *.f90)");
    space.edit("mid/Makefile", "b.o: b.f90", "b.o: $(shell ls *.f90)");
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
    space.edit("lib/c.f90", "= 1", "= 5");
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
    assert_eq!(space.output("./prog"), "7");
}

#[test]
fn what_cannot_be_learnt_is_an_error() {
    let space = chain(&format!(
        "FC = gfortran\nSHELL = ./mine\nprog: $(shell echo c.o b.o a.o)\n\t$(FC) -o $@ $^\n{COMPILE}"
    ));
    space.script("mine", "exec sh \"$@\"");
    run(&space, "")
        .exits(2)
        .says("cannot keep `c.o` up to date")
        .says("$(shell echo c.o");

    let space = chain(&format!("{PROGRAM}{COMPILE}clean: ; rm -f *.o\n"));
    space.script("xyz", "echo XYZ Fortran 1.0");
    run(&space, "FC=./xyz")
        .exits(2)
        .says("xyz")
        .says("plain `make`");
    builds(&space, "FC=./xyz clean", &[]);
}

#[test]
fn a_makefile_from_a_pipe_is_built_in_order() {
    for way in ["-f - <Makefile", "--file=<(cat Makefile)"] {
        let space = chain(&format!("{PROGRAM}{COMPILE}"));
        builds(&space, way, &["a.f90", "b.f90", "c.f90"]);
    }
}

#[test]
fn only_the_modules_of_a_source_that_is_really_gone_are_removed() {
    let space = chain(&format!(
        "{PROGRAM}{COMPILE}more: made.o\nmade.o: made.in\n\tcp $< made.f; $(FC) -ffree-form -c made.f\nnothing: ;\n"
    ));
    space.write("made.in", constant("made", "n", 1));
    for name in ["gone", "replaced"] {
        space.write(&format!("{name}.f90"), constant(name, "n", 1));
    }
    run(&space, "prog more").ok();
    let changes = "rm made.f gone.f90 replaced.f90; echo mine >replaced.mod; touch -d 2001-01-01 replaced.mod";
    space.sh(changes).ok();
    builds(&space, "nothing", &[]);
    let kept = set(["b.mod", "c.mod", "made.mod", "replaced.mod"]);
    assert_eq!(space.modules("."), kept);
}

#[test]
fn a_recipe_that_removes_a_module_spares_files_that_are_no_variants() {
    let space = Space::with(&[("Makefile", "clean: ; rm k.mod\n")]);
    let mine = ["k.my-own-copy.mod", "2024-01-31/k.mod"];
    for (layout, variant) in [
        ("suffix", format!("k.{GFX90A}.mod")),
        ("subdir", format!("{GFX90A}/k.mod")),
    ] {
        (mine.iter().chain([&"k.mod", &&*variant])).for_each(|file| space.write(file, ""));
        space
            .sh(&format!("FORTMOD_LAYOUT={layout} fortmod make"))
            .ok();
        assert_eq!(space.modules("."), set(mine));
    }
}

#[test]
fn other_users_can_neither_read_nor_write_what_a_build_keeps() {
    let open = "find ../tmp ../cache -mindepth 1 -maxdepth 1 -perm /077; find ../data -perm /022";
    let space = chain(&format!(
        "{PROGRAM}{COMPILE}look: prog\n\t@ls ../tmp | grep -q . && {open}\n"
    ));
    let private = "umask 002; mkdir -p ../tmp; mkdir -m 755 ../data; export TMPDIR=$PWD/../tmp XDG_CACHE_HOME=$PWD/../cache XDG_DATA_HOME=$PWD/../data";
    let build = format!("{private}; fortmod wrapper gfortran >/dev/null; fortmod make -s look");
    assert_eq!(space.output(&build), "");
}

#[test]
fn the_log_does_not_show_the_environment() {
    let space = chain(&format!("{PROGRAM}{COMPILE}"));
    let run = space.sh("TOKEN=hunter2 FORTMOD_LOG=debug fortmod make");
    run.ok().says("inert_make").lacks("hunter2");
}
