//! Whatever a target is made from counts, and what cannot be made again is left alone.

use super::*;

const START: &str = "FC = gfortran\nN = 1\np: main.o $(OBJECTS)\n\t$(FC) -o $@ $^ $(LIBS)\n\
    %.o: %.f90\n\t$(FC) -c $<\nincluder.o: n.inc\n";
const FUNCTION: &str = "integer function f()\nf = N\nend\n";

/// `p` prints what the function in `objects` returns. The folders `1` and `2` hold versions of it.
fn project(objects: &str, rules: &str) -> Space {
    let space = Space::with(&[
        ("main.f90", "integer f\nprint '(i0)', f()\nend\n"),
        ("macro.F90", FUNCTION),
        (
            "includer.f90",
            &FUNCTION.replace("f = N", "include 'n.inc'"),
        ),
        (
            "Makefile",
            &format!("OBJECTS = {objects}\n{START}{rules}\n"),
        ),
    ]);
    for n in ["2", "1"] {
        space.write(&format!("{n}/f.f90"), FUNCTION.replace('N', n));
        space.write(
            &format!("{n}/c.c"),
            format!("int f_(void) {{ return {n}; }}\n"),
        );
        space.script(
            &format!("{n}/gfortran"),
            &format!("exec /usr/bin/gfortran -DN={n} \"$@\""),
        );
        space
            .sh(&format!(
                "cd {n} && cc -c c.c && ar rc libc_f.a c.o && rm c.o"
            ))
            .ok();
    }
    space
}

/// `change` and `arguments` have to bring the program from 1 to 2.
fn follows(objects: &str, rules: &str, [setup, change, arguments]: [&str; 3]) {
    let space = project(objects, rules);
    for (before, arguments, value) in [(setup, "", "1"), (change, arguments, "2")] {
        space.sh(before).ok();
        let log = run(&space, &format!("-j4 {arguments}")).ok().output;
        assert_eq!(space.output("./p"), value, "{rules}\n{before}\n{log}");
        run(&space, arguments).ok().says("up to date");
    }
}

#[test]
fn an_older_file_in_the_place_of_any_input_counts() {
    let template = "made.f90: t.fypp\n\tfypp $< $@";
    let intermediate = "%.f90: %.fypp\n\tfypp $< $@";
    for (objects, rules, setup, change) in [
        ("c.o", "", "cp 1/c.c .", "cp -p 2/c.c ."),
        (
            "made.o",
            template,
            "cp 1/f.f90 t.fypp",
            "cp -p 2/f.f90 t.fypp",
        ),
        (
            "t.o",
            intermediate,
            "cp 1/f.f90 t.fypp",
            "cp -p 2/f.f90 t.fypp",
        ),
        ("", "LIBS = -L. -lc_f", "cp 1/*.a .", "cp -p 2/*.a ."),
        ("libc_f.a", "", "ln -s 1/*.a .", "ln -sf 2/*.a ."),
        ("", "LIBS = -L. -L2 -lc_f", "cp 1/*.a .", "rm *.a"),
        (
            "c.o",
            "CFLAGS = -I. -I1",
            "echo '#include <c.h>' >c.c; mv 1/c.c 1/c.h",
            "mv 2/c.c c.h",
        ),
        ("", "LIBS = c.o", "ar x 1/*.a", "ar x 2/*.a"),
        ("f.o", "VPATH = first 1", "mkdir first", "mv 2/f.f90 first"),
        (
            "f.o",
            "vpath %.f90 first:1",
            "mkdir first",
            "mv 2/f.f90 first",
        ),
    ] {
        follows(objects, rules, [setup, change, ""]);
    }
}

#[test]
fn a_script_or_a_source_that_is_no_prerequisite_counts() {
    let script = "echo 'gfortran -DN=1 -c $1' >s";
    let generator = "echo 'echo f = 1' >s && chmod +x s";
    for (objects, rules, setup) in [
        ("macro.o", "%.o: %.F90\n\tsh s $<", script),
        (
            "macro.o",
            "%.o: %.F90\n\t. ./s; $(FC) $$X -c $<",
            "echo X=-DN=1 >s",
        ),
        ("includer.o", "n.inc: main.f90\n\t./s >$@", generator),
        (
            "includer.o",
            "n.inc: main.f90\n\tcat s | tr a b >$@",
            "echo f = 1 >s",
        ),
    ] {
        follows(objects, rules, [setup, "sed -i -E 's/(= ?)1/\\12/' s", ""]);
    }
    follows(
        "f.o",
        "f.o:\n\t$(FC) -c f.f90",
        ["cp 1/f.f90 .", "cp 2/f.f90 .", ""],
    );
}

#[test]
fn a_variable_counts_however_it_reaches_a_product() {
    let wrapper = "printf '#!/bin/sh\\nexec gfortran -DN=$W \"$@\"\\n' >fc && chmod +x fc";
    for (objects, rules, setup) in [
        ("includer.o", "n.inc: main.f90\n\techo f = $(N) >$@", ""),
        ("includer.o", "n.inc:\n\techo f = $(N) >$@", ""),
        (
            "includer.o",
            "n.inc: N\n\tcp $< $@\nN: main.f90\n\techo f = $(N) >$@",
            "",
        ),
        ("macro.o", "%.o: %.F90\n\tx=-DN=$(N); $(FC) $$x -c $<", ""),
        (
            "macro.o",
            "export W = $(N)\n%.o: %.F90\n\t./fc -c $<\nFC = ./fc",
            wrapper,
        ),
        (
            "macro.o",
            "export PATH := $(CURDIR)/$(N):$(PATH)\n%.o: %.F90\n\t$(FC) -c $<",
            "",
        ),
        (
            "macro.o",
            "macro.o:\n\t$(MAKE) -f below.mk",
            "printf 'N = 1\\nmacro.o: macro.F90\\n\\tgfortran -DN=$(N) -c $<' >below.mk",
        ),
        ("", "export LIBRARY_PATH = $(N)\nLIBS = -lc_f", ""),
        ("libf.a", "libf.a: $(N)/libc_f.a\n\tcp $< $@", ""),
    ] {
        follows(objects, rules, [setup, "", "N=2"]);
    }
}

#[test]
fn what_plain_make_has_built_in_between_is_built_again() {
    let space = project("c.o", "CFLAGS = -DN=$(N)");
    space.write("c.c", "int f_(void) { return N; }\n");
    run(&space, "").ok();
    space.sh("rm c.o && make N=2").ok();
    run(&space, "")
        .ok()
        .says("something else has built it since");
    assert_eq!(space.output("./p"), "1");
}

#[test]
fn a_sample_that_the_user_has_edited_is_not_made_again() {
    let space = project("includer.o", "n.inc:\n\techo f = $(N) >$@");
    run(&space, "").ok();
    space.write("n.inc", "f = 7\n");
    for arguments in ["N=2", "N=3"] {
        run(&space, arguments).ok();
        assert_eq!(space.output("./p"), "7");
    }
}

#[test]
fn an_edit_to_a_generated_file_stays_while_its_recipe_is_the_same() {
    let rules =
        "n.inc: main.f90\n\techo f = 1 >$@\ntable: main.f90\n\t$(FC) -o t $< 1/f.f90; ./t >$@";
    let space = project("includer.o", rules);
    run(&space, "p table").ok();
    space.sh("echo f = 7 | tee n.inc table").ok();
    run(&space, "p table").ok();
    run(&space, "p LIBRARY_PATH=1").ok();
    assert_eq!(space.output("./p; cat table"), "7\nf = 7");
}

#[test]
fn an_object_that_cannot_be_made_here_is_taken_as_it_is() {
    let read_only = "1/f.o: 1/f.f90\n\t$(FC) -c $< -o $@";
    for (object, rules) in [
        ("f.o", "f.o:\n\t$(FC) -c secret.f90"),
        ("f.o", "f.o: 1/f.f90\n\tnagfor -c $<"),
        ("f.o", "f.o: 1/c.c\n\thipcc -c $<"),
        ("1/f.o", read_only),
    ] {
        let space = project(object, rules);
        space
            .sh(&format!("gfortran -c 1/f.f90 -o {object} && chmod a-w 1"))
            .ok();
        let as_user = "[ $(id -u) != 0 ] || set setpriv --bounding-set=-dac_override";
        let build = space.sh(&format!("{as_user}; \"$@\" fortmod make"));
        space.sh("chmod u+w 1").ok();
        build.ok();
        assert_eq!(space.output("./p"), "1");
    }
}

#[test]
fn the_first_run_repeats_no_recipe_that_does_more_than_build() {
    for rules in [
        "ready: p\n\t./p >results; touch $@",
        "ready:\n\trm -f results; $(MAKE) p; touch $@",
        "ready: sub\n\t./p >results; touch $@\nsub:\n\t$(MAKE) `echo p | cat` && touch $@",
    ] {
        let space = project(
            "macro.o",
            &format!("%.o: %.F90\n\t$(FC) -DN=$(N) -c $<\n{rules}"),
        );
        space.sh("make ready && echo precious >results").ok();
        run(&space, "ready").ok();
        assert_eq!(space.read("results"), "precious\n", "{rules}");
        run(&space, "p N=2").ok();
        assert_eq!(space.output("./p"), "2", "{rules}");
    }
}

/// The simulation `ready` and the stamp `all.done` depend on the program.
fn simulation(rules: &str) -> Space {
    let space = chain(&format!(
        "N = 1\nready: all.done\n\t./prog >>results; touch $@\n%.o: %.f90\n\t$(FC) -cpp -DN=$(N) -c $<\n{rules}"
    ));
    space.edit("c.f90", "= 1", "= N");
    space.edit(
        "Makefile",
        "N = 1",
        "N = 1\nFC = gfortran\nb.o: c.mod\nc.mod: c.o ;\n.DEFAULT_GOAL = ready",
    );
    space
}

const LINK: &str = "prog: c.o b.o a.o\n\t$(FC) -o $@ $^\n";

#[test]
fn the_first_run_builds_the_right_program_and_leaves_a_simulation_alone() {
    let archive =
        "prog: lib.a a.o\n\t$(FC) -o $@ a.o lib.a\nlib.a: c.o b.o\n\trm -f $@\n\tar rcU $@ $^\n";
    let versions = MAKES.into_iter().cycle();
    for (rules, version) in [
        format!("all.done: prog\n\ttouch $@\n{LINK}"),
        format!("all.done:\n\t$(MAKE) prog && touch $@\n{LINK}"),
        format!("all.done: prog\n\ttouch $@\n{archive}"),
    ]
    .iter()
    .zip(versions)
    {
        let space = simulation(rules);
        use_make(&space, version);
        let results = || space.output("xargs <results");
        space.sh("make").ok();
        // Another goal may come first.
        for arguments in ["c.o", "-j4", ""] {
            run(&space, arguments).ok();
        }
        space.sh("make").ok();
        assert_eq!(results(), "3", "{rules}");

        space
            .sh("rm -f *.o lib.a prog all.done ready && make N=2")
            .ok();
        run(&space, "-j4").exits(2).says("`ready` is due");
        assert_eq!(
            (space.output("./prog"), results()),
            ("3".into(), "3 4".into()),
            "{rules}"
        );
        run(&space, "").ok();
        run(&space, "N=3").ok();
        assert_eq!(results(), "3 4 3 5", "{rules}");

        // Plain Make would run it after an edit too.
        space.sh("rm *.o all.done && make").ok();
        space.edit("b.f90", "+ 2", "+ 6");
        run(&space, "-j4").ok();
        assert_eq!(results(), "3 4 3 5 3 7", "{rules}");
    }
}

#[test]
fn ifx_repeats_no_simulation_for_its_times_and_random_names() {
    for (preprocess, status) in [("", 0), ("-fpp", 2)] {
        let rules = format!("all.done: prog\n\ttouch $@\n{LINK}");
        let space = simulation(&rules).for_ifx();
        space.edit("c.f90", "= N", "= 1");
        space.edit("Makefile", "-cpp -DN=$(N)", preprocess);
        space.sh("make FC=ifx").ok();
        run(&space, "FC=ifx")
            .exits(status)
            .says("its last command is not known");
        space.sh("touch ready").ok();
        run(&space, "FC=ifx").ok().says("up to date");
        assert_eq!(space.read("results"), "3\n");
    }
}

#[test]
fn a_sub_make_behind_a_recipe_with_effects_is_checked_once_it_is_entered() {
    let rules = "%.o: %.F90\n\t$(FC) -DN=$(N) -c $<\nready:\n\techo ran >>log; $(MAKE) p; touch $@";
    let space = project("macro.o", rules);
    space.sh("make ready N=2").ok();
    run(&space, "ready")
        .ok()
        .says("keeping ready from plain Make");
    run(&space, "ready").ok().lacks("keeping");
    run(&space, "p").ok();
    assert_eq!(space.output("./p; cat log"), "1\nran");
}

#[test]
fn a_target_that_comes_out_equal_still_passes_on_its_by_products() {
    let two = "g.o: g.f90 macro.F90\n\t$(FC) -DN=$(N) -c $^";
    for (objects, rules) in [
        ("g.o", format!("LIBS = macro.o\n{two}")),
        ("lib.a", format!("lib.a: g.o\n\tar rc $@ macro.o\n{two}")),
        (
            "g.o",
            "LIBS = macro.o\ng.o: g.f90\n\t$(FC) -c $<\n\t$(FC) -DN=$(N) -c macro.F90".into(),
        ),
        (
            "macro.lo",
            "macro.lo: macro.F90\n\t$(FC) -DN=$(N) -c $< && echo 'INPUT(macro.o)' >$@".into(),
        ),
    ] {
        follows(
            objects,
            &rules,
            ["echo 'subroutine g; end' >g.f90", "", "N=2"],
        );
    }
}

#[test]
fn a_sub_make_is_entered_however_its_folder_is_found() {
    let setup = "mkdir lib && cp 1/f.f90 lib && echo 'cd lib && make' >start && chmod +x start && \
        printf 'libf.a: f.o\\n\\tar rc $@ $^\\nf.o: f.f90\\n\\tgfortran -cpp -DN=$(N) -c $<' >lib/Makefile";
    let with_macro = format!("{setup} && cp macro.F90 lib/f.f90 && sed -i '1i N = 1' lib/Makefile");
    for (line, can_be_foreseen) in [
        ("$(MAKE) -C $(shell pwd)/lib", true),
        ("cd `dirname $@` && $(MAKE)", true),
        ("for d in $$(ls -d li*); do $(MAKE) -C $$d; done", false),
        ("./start", false),
    ] {
        let rules = format!("lib/libf.a:\n\t{line}");
        follows("lib/libf.a", &rules, [setup, "cp -p 2/f.f90 lib", ""]);
        follows("lib/libf.a", &rules, [&with_macro, "", "N=2"]);
        if can_be_foreseen {
            let by_plain_make = format!("{with_macro} && make N=3");
            follows("lib/libf.a", &rules, [&by_plain_make, "", "N=2"]);
        }
    }
}

#[test]
fn an_edit_repeats_no_recipe_with_effects_for_a_program_that_is_built_anyway() {
    for line in ["rm -f results; $(MAKE) p", "sh prepare"] {
        let space = project("f.o", &format!("ready:\n\t{line}; touch $@"));
        space.write("prepare", "rm -f results; make p");
        space.sh("cp 1/f.f90 .").ok();
        run(&space, "ready p").ok();
        space.sh("echo precious >results && cp 2/f.f90 .").ok();
        run(&space, "ready p").ok();
        assert_eq!(space.output("./p; cat results"), "2\nprecious", "{line}");
    }
}
