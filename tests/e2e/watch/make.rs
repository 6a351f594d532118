//! `fortmod watch` on a Makefile.

use super::Watch;
use crate::{
    make::{PROGRAM, chain},
    space::constant,
};

#[test]
fn a_makefile_is_followed_through_edits_new_files_and_failures() {
    let space = chain(&format!("{PROGRAM}%.o: %.f90\n\t$(FC) -c $<\n"));
    let watch = Watch::start(&space, "-j4");
    assert!(
        watch
            .builds("")
            .contains("compiled a.f90, b.f90, c.f90; made prog")
    );
    space.edit("c.f90", "print *, 1", "print *, 2");
    assert!(
        watch
            .builds("changed c.f90")
            .contains("compiled c.f90; made prog")
    );

    space.edit("b.f90", "use c\n", "use c\nuse z\ninclude 'n.inc'\n");
    watch.fails("n.inc");
    space.write("n.inc", "integer, parameter :: n = 1\n");
    watch.fails("z.mod");
    space.write("z.f90", constant("z", "m", 1));
    watch.builds("added z.f90");
    space.edit("n.inc", "= 1", "= 2");
    watch.builds("changed n.inc");

    space.edit("Makefile", "FC =", "$(error broken)\nFC =");
    watch.fails("broken");
    space.edit("Makefile", "$(error broken)\n", "");
    watch.builds("changed Makefile");
    assert_eq!(space.output("./prog"), "3");
}

#[test]
fn sub_makes_are_followed_and_get_the_arguments() {
    let space = chain("other:\n\t$(MAKE) -C sub\n");
    space
        .sh("mkdir sub && mv *.f90 sub && touch fortmod.toml")
        .ok();
    space.write(
        "sub/Makefile",
        format!("{PROGRAM}%.o: %.f90\n\t$(FC) -cpp $(FLAGS) -c $<\n"),
    );
    space.edit("sub/b.f90", "+ 2", "+ TWO");
    let watch = Watch::start(&space, "--make --target other -- FLAGS=-DTWO=4");
    watch.builds("");
    space.edit("sub/c.f90", "= 1", "= 5");
    watch.builds("changed sub/c.f90");
    assert_eq!(space.output("sub/prog"), "9");
    space
        .fortmod("watch --make --compiler flang")
        .exits(2)
        .says("--compiler would have no effect");
}
