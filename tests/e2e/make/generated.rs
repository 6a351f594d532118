//! `fortmod make` on recipes that make their sources, or move their modules.

use super::*;

#[test]
fn a_source_that_is_preprocessed_into_a_temporary_file() {
    for temporary in ["$*.tmp.f90", "shared.tmp.f90"] {
        let space = chain(&format!(
            "{PROGRAM}%.o: %.f90\n\tcpp -P -traditional -DNAME=c $< > {temporary}\n\t$(FC) -c {temporary} -o $@\n\t$(RM) {temporary}\n"
        ));
        space.edit("b.f90", "use c", "use NAME");
        space.write("one.h", "#define ONE 1\n");
        space.edit(
            "c.f90",
            "  integer, parameter :: one = 1",
            "#include \"one.h\"\ninteger, parameter :: one = ONE",
        );
        assert_eq!(compiled(&run(&space, "-j8").ok().lacks("warning")).len(), 3);
        builds(&space, "-j8", &[]);
        space.edit("c.f90", "print *, 1", "print *, 2");
        assert_eq!(compiled(&run(&space, "-j8").ok()).len(), 1);
        space.edit("one.h", "1", "5");
        run(&space, "-j8").ok().lacks("warning");
        assert_eq!(space.output("./prog"), "7");
    }
}

#[test]
fn intermediate_sources_from_templates() {
    let space = chain(
        "prog: a.o b.o c.o\n\tgfortran -o $@ $^\n%.o: %.f90\n\tgfortran -c $<\n%.f90: %.fypp\n\tfypp $< $@\n",
    );
    space
        .sh("mv b.f90 b.fypp && mv c.f90 c.fypp && sed -i '1i #:set unused = 1' *.fypp")
        .ok();
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
    assert!(!space.exists("b.f90"));
    builds(&space, "-j8", &[]);
    space.edit("c.fypp", "= 1\ncontains", "= 5\ncontains");
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
    assert_eq!(space.output("./prog"), "7");
}

#[test]
fn a_source_and_an_include_that_a_fortran_program_writes() {
    let space = chain(
        "prog: a.o b.o c.o\n\tgfortran -o $@ $^\n%.o: %.f90\n\tgfortran -c $<\n\
         b.f90: writer\n\t./writer >$@\nwriter: writer.o\n\tgfortran -o $@ $^\n\
         all: prog n.inc\nn.inc: ; echo 'integer, parameter :: n = 10' >$@\n",
    );
    space.remove("b.f90");
    space.write(
        "a.f90",
        "use b\ninclude 'n.inc'\nprint '(i0)', two + n\nend\n",
    );
    space.write(
        "writer.f90",
        "print *, 'module b; use c; integer, parameter :: two = one + 2; end'\nend\n",
    );
    builds(
        &space,
        "-j8 all",
        &["a.f90", "b.f90", "c.f90", "writer.f90"],
    );
    assert_eq!(space.output("./prog"), "13");
    builds(&space, "-j8 all", &[]);
}

#[test]
fn make_starts_again_where_the_order_could_not_be_known() {
    let space = chain(
        "prog: a.o b.o c.o\n\tgfortran -o $@ $^\n%.o: %.f90\n\tgfortran -c $<\n%.f90: %.gz\n\tgunzip <$< >$@\n",
    );
    space
        .sh("for m in b c; do gzip <$m.f90 >$m.gz && rm $m.f90; done")
        .ok();
    run(&space, "").ok().says("Make starts again");
    assert_eq!(space.output("./prog"), "3");
    space.sh("rm *.o *.mod").ok();
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);

    // The new `use` finds a module file, but a stale one.
    space.write(
        "b.f90",
        "module b\nuse c\ninteger, parameter :: two = 0\nend\n",
    );
    space.write("c.f90", constant("c", "one", 1));
    space
        .sh("sed -i /use/d b.f90 && for m in b c; do gzip <$m.f90 >$m.gz && rm $m.f90; done")
        .ok();
    run(&space, "").ok();
    space
        .sh("echo 'module b; use c; integer, parameter :: two = one; end' | gzip >b.gz")
        .ok();
    space
        .sh("echo 'module c; integer, parameter :: one = 9; end' | gzip >c.gz")
        .ok();
    run(&space, "").ok();
    assert_eq!(space.output("./prog"), "9");
}

#[test]
fn modules_that_a_recipe_moves_or_copies() {
    for recipe in ["mv *.mod mod", "cp $*.mod mod && rm -f *.mod"] {
        let space = chain(&format!(
            "{PROGRAM}%.o: %.f90\n\t$(FC) -Imod -c $<\n\t$(if $(filter a,$*),,{recipe})\n"
        ));
        space.write("mod/.keep", "");
        let mut all = Vec::from(["a", "b", "c"].map(|name| format!("{name}.f90")));
        for index in 0..6 {
            space.write(
                &format!("m{index}.f90"),
                constant(&format!("m{index}"), "n", index),
            );
            all.push(format!("m{index}.f90"));
        }
        builds(
            &space,
            "-j8",
            &Vec::from_iter(all.iter().map(String::as_str)),
        );
        builds(&space, "-j8", &[]);
        space.edit("c.f90", "print *, 1", "print *, 2");
        builds(&space, "-j8", &["c.f90"]);
        space.edit("c.f90", "= 1", "= 5");
        builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
        builds(&space, "-j8", &[]);
        assert_eq!(space.output("./prog"), "7");
    }
}

#[test]
fn a_move_waits_for_the_end_of_the_compile_that_wrote_the_module() {
    let space = chain(&format!(
        "{PROGRAM}%.o: %.f90\n\tslow/fortmod compile -- $(FC) -Imod -c $<\n\t$(if $(filter a,$*),,mv *.mod mod)\n\
         rival:\n\tuntil [ -e c.mod -o -e mod/c.mod ]; do sleep 0.05; done; mv *.mod mod\n"
    ));
    space.script(
        "slow/fortmod",
        "fortmod \"$@\" && if [ -e c.mod ]; then sleep 1; fi",
    );
    space.write("mod/.keep", "");
    builds(&space, "-j8 prog rival", &["a.f90", "b.f90", "c.f90"]);
    space.edit("c.f90", "print *, 1", "print *, 2");
    builds(&space, "-j8", &["c.f90"]);
}

/// The Makefile counts on the order of a serial build.
#[test]
fn a_recipe_that_moves_the_modules_of_others_waits_for_them() {
    let space = chain(
        "prog: c.o gather b.o a.o\n\tgfortran -o $@ *.o\n\
         c.o: c.f90\n\tsleep 1\n\tgfortran -Jnew -c $<\n\
         gather:\n\ttouch new/none.mod; mv new/*.mod mod\n\
         %.o: %.f90\n\tgfortran -Imod -c $<\n",
    );
    space.sh("mkdir new mod").ok();
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
    space.edit("c.f90", "= 1", "= 5");
    builds(&space, "-j8", &["a.f90", "b.f90", "c.f90"]);
    assert_eq!(space.output("./prog"), "7");
}

/// Under -j, the shell may list a module that another recipe then takes.
#[test]
fn a_move_forgives_only_a_module_that_another_has_taken() {
    let space = chain(&format!(
        "{PROGRAM}%.o: %.f90\n\t$(FC) -c $<\n\
         late: prog\n\ttouch early.mod; set -- e*.mod; mv e*.mod mod && mv \"$$@\" mod\n\
         wrong: prog\n\tmv never.mod mod\n"
    ));
    space.write("mod/.keep", "");
    space.fortmod("make late").ok();
    assert!(space.exists("mod/early.mod"));
    space.fortmod("make wrong").exits(2).says("never.mod");
}

#[test]
fn device_variants_follow_their_module_and_replace_a_plain_build() {
    let space = Space::from("examples/lanes");
    space.write("mod/.keep", "");
    let flags = space.cpu_device_flags();
    space.write("Makefile", format!(
        "FC = flang-22 {flags} -Qunused-arguments\np: p.o k.o\n\t$(FC) -o $@ $^\np.o: p.f90\n\t$(FC) -Imod -c $<\n\
         k.o: k.F90\n\t$(FC) -c $<\n\tmv k.mod mod/\nclean:\n\trm -f p p.o k.o mod/k.mod\n"
    ));
    let before = listing(&space);
    space.sh("make k.o p.o").ok();
    let build = || {
        space
            .sh("FORTMOD_EXPLAIN=1 FORTMOD_DEVICE_FLAGS=-U__x86_64__ fortmod make -j8")
            .ok()
    };
    assert_eq!(compiled(&build()), ["k.F90", "p.f90"]);
    assert_eq!(space.offloaded_output("./p"), "host 8 device 64");
    space.edit("k.F90", "= 64", "= 32");
    assert_eq!(compiled(&build()), ["k.F90", "p.f90"]);
    assert_eq!(space.offloaded_output("./p"), "host 8 device 32");
    assert_eq!(compiled(&build()), [""; 0]);
    builds(&space, "clean", &[]);
    assert_eq!(listing(&space), before);
}
