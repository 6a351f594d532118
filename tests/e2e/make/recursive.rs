//! `fortmod make` on Makefiles that start other Makes, Automake's among them.

use super::*;

/// `c` is in lib, `b` in mid, and the program at the top.
pub fn tree(top: &str) -> Space {
    let space = chain(top);
    space
        .sh("mkdir lib mid && mv c.f90 lib && mv b.f90 mid")
        .ok();
    space.write("lib/Makefile", "c.o: c.f90\n\tsleep 0.3; gfortran -c $<\n");
    space.write("mid/Makefile", "b.o: b.f90\n\tgfortran -I../lib -c $<\n");
    space
}

pub const LINK: &str = "prog: a.o mid lib\n\tgfortran -o $@ a.o mid/b.o lib/c.o\na.o: a.f90\n\tgfortran -Imid -c $<\n.PHONY: mid lib\n";

#[test]
fn sub_makes_and_their_caller_wait_for_each_others_modules() {
    for version in MAKES {
        let space = tree(&format!(
            "{LINK}mid:\n\tcd mid && $(MAKE) && echo once >>../log\nlib:\n\tfor d in $@; do make -C $$d; done\n"
        ));
        space.edit("Makefile", "\tfor", "\t+for");
        use_make(&space, version);
        builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
        assert_eq!(space.read("log"), "once\n");
        builds(&space, "-j8", &[]);
        space.edit("lib/c.f90", "print *, 1", "print *, 2");
        builds(&space, "-j8", &["c.f90"]);
        space.edit("lib/c.f90", "= 1", "= 5");
        builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
        assert_eq!(space.output("./prog"), "7");
    }
}

#[test]
fn a_make_in_a_new_folder_or_in_a_script_is_driven_too() {
    for start in ["$(MAKE)", "../go.sh"] {
        let space = chain(&format!(
            "all:\n\tmkdir -p out; cd out; {start} -f ../rules.mk\n"
        ));
        space.script("go.sh", "make \"$@\"");
        space.write(
            "rules.mk",
            "VPATH = ..\nprog: a.o b.o c.o\n\tgfortran -o $@ $^\n%.o: %.f90\n\tgfortran -c $<\n",
        );
        builds(&space, "", &["../a.f90", "../b.f90", "../c.f90"]);
        assert_eq!(space.output("out/prog"), "3");
    }
}

#[test]
fn a_list_of_objects_that_make_generates_is_followed() {
    let space = chain(
        "include list.mk\nprog: $(OBJECTS)\n\tgfortran -o $@ $^\n%.o: %.f90\n\tgfortran -c $<\nlist.mk: ; echo OBJECTS = a.o b.o c.o >$@\n",
    );
    run(&space, "-j8").ok();
    assert_eq!(space.output("./prog"), "3");
    builds(&space, "-j8", &[]);
}

fn automake() -> Space {
    let space = chain("");
    space
        .sh("rm Makefile && mkdir lib && mv b.f90 c.f90 lib")
        .ok();
    space.write(
        "configure.ac",
        "AC_INIT([sum], [1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\nAC_PROG_FC\nLT_INIT\nAC_CONFIG_FILES([Makefile lib/Makefile])\nAC_OUTPUT\n",
    );
    space.write("Makefile.am", "SUBDIRS = lib\nbin_PROGRAMS = prog\nprog_SOURCES = a.f90\nprog_FCFLAGS = -Ilib\nprog_LDADD = lib/libsum.la\n");
    space.write(
        "lib/Makefile.am",
        "lib_LTLIBRARIES = libsum.la\nlibsum_la_SOURCES = b.f90 c.f90\nCLEANFILES = b.mod c.mod\n",
    );
    space.sh("autoreconf -i").ok();
    space
}

#[test]
fn automake_with_libtool_builds_in_parallel_and_passes_distcheck() {
    let space = automake();
    space.sh("mkdir out && cd out && ../configure").ok();
    let sources = |run: Run| {
        BTreeSet::from_iter(
            compiled(&run.ok().lacks("warning"))
                .iter()
                .map(|path| path.rsplit('/').next().unwrap().to_owned()),
        )
    };
    assert_eq!(
        sources(run(&space, "-C out -j8")),
        set(["a.f90", "b.f90", "c.f90"])
    );
    builds(&space, "-C out -j8", &[]);
    space.edit("lib/c.f90", "print *, 1", "print *, 2");
    assert_eq!(sources(run(&space, "-C out -j8")), set(["c.f90"]));
    space.edit("lib/c.f90", "= 1", "= 5");
    run(&space, "-C out -j8").ok();
    assert_eq!(space.output("out/prog"), "7");
    // The recipe of distdir gives a sub-make's variables hundreds of possible values.
    let log = space
        .sh("FORTMOD_LOG=debug fortmod make -C out distdir")
        .ok();
    let dry_runs = log.output.matches("inert_make: running").count();
    assert!((1..100).contains(&dry_runs), "{dry_runs}");
    run(&space, "-C out -j8 distcheck")
        .ok()
        .says("archives ready for distribution");
    run(&space, "-C out distclean").ok();
    assert_eq!(space.output("find out -type f"), "out/sum-1.tar.gz");
}

/// A wrapper of gfortran, kept beside the project.
const WRAPPER: &str =
    "export XDG_DATA_HOME=\"$PWD/../data\" FORTMOD_EXPLAIN=1; FC=$(fortmod wrapper gfortran);";

#[test]
fn the_wrapper_serves_configure_and_libtool() {
    let space = automake();
    space.edit("lib/Makefile.am", "CLEANFILES", "b.lo: c.lo\nCLEANFILES");
    let run = space
        .sh(&format!(
            "{WRAPPER} mkdir out && cd out && ../configure FC=\"$FC\" && make -j8"
        ))
        .ok();
    assert_eq!(compiled(&run).len(), 3, "{}", run.output);
    assert_eq!(space.output("out/prog"), "3");
    space.edit("lib/c.f90", "= 1", "= 5");
    super::run(&space, "-C out -j8").ok().lacks("warning");
    assert_eq!(space.output("out/prog"), "7");
    space.sh("make -C out distcleancheck").ok();
}

#[test]
fn the_wrapper_serves_fpm() {
    let space = chain("");
    space
        .sh("mkdir app src && mv a.f90 app/main.f90 && mv b.f90 c.f90 src")
        .ok();
    space.write("fpm.toml", "name = \"sum\"\n");
    let run = space
        .sh(&format!(
            "{WRAPPER} fpm build --verbose --compiler \"$FC\" && fpm run --compiler \"$FC\""
        ))
        .ok();
    run.says("c.f90: not built before")
        .says("-J build/gfortran_")
        .says("\n3\n")
        .lacks("Unknown compiler");
}

#[test]
fn the_wrapper_keeps_its_words_and_needs_a_compiler() {
    let space = Space::with(&[("it's.F90", "print '(a)', TEXT\nend\n")]);
    let line = r#"export XDG_DATA_HOME="$PWD/a b"; "$(fortmod wrapper "gfortran '-DTEXT=\"\$x y\"'")" "it's.F90" && ./a.out"#;
    assert_eq!(space.output(line), "$x y");
    space
        .fortmod("wrapper no-such-compiler")
        .exits(2)
        .says("was not found");
    space
        .fortmod("wrapper ''")
        .exits(2)
        .says("no compiler is named");
}

#[test]
fn a_sub_make_that_the_dry_run_cannot_follow_leaves_nothing_stale() {
    let space = tree(&format!(
        "{LINK}mid lib: libraries ;\nlibraries:\n\t+./go.sh\n.PHONY: libraries\n"
    ));
    space.script("go.sh", "make -C lib && make -C mid");
    run(&space, "-j8").ok();
    assert_eq!(space.output("./prog"), "3");
    space.edit("lib/c.f90", "= 1", "= 5");
    run(&space, "-j8").ok();
    assert_eq!(space.output("./prog"), "7");
}

#[test]
fn cmakes_makefiles_and_those_with_the_launcher_are_unharmed() {
    let space = chain("");
    space.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\nadd_executable(prog a.f90 b.f90 c.f90)\n");
    space.sh("cmake -B build").ok();
    assert_eq!(
        compiled(&run(&space, "-C build -j8").ok().lacks("warning")).len(),
        3
    );
    assert_eq!(space.output("build/prog"), "3");

    let space = Space::from("examples/make");
    assert_eq!(
        compiled(&run(&space, "-j8").ok().lacks("warning")),
        ["src/k.F90", "src/p.f90"]
    );
    builds(&space, "-j8", &[]);
    assert_eq!(space.output("make -s run"), "host 8 device 64");
}
