//! `fortmod audit` on a Makefile.

use super::*;

/// Appends the lines that the audit lists to their Makefiles, and returns them.
#[track_caller]
fn paste(space: &Space) -> Vec<String> {
    let state = || space.output("find . -printf '%p %s %T@\\n' | sort");
    let before = state();
    let json = space.fortmod("audit . --format json").exits(1).json();
    assert_eq!(state(), before);
    let mut all = Vec::new();
    for entry in json["prerequisites"].as_array().unwrap() {
        let makefile = entry["makefile"].as_str().unwrap();
        for line in entry["lines"].as_array().unwrap() {
            all.push(line.as_str().unwrap().to_owned());
            space.write(
                makefile,
                format!("{}{}\n", space.read(makefile), all[all.len() - 1]),
            );
        }
    }
    space.fortmod("audit .").ok().says("healthy");
    all
}

#[test]
fn the_listed_lines_make_plain_make_right() {
    let space = chain(&format!(
        "{PROGRAM}%.o: %.f90\n\t$(FC) -c $<\na.o: b.mod\n%.mod: %.o ;\n"
    ));
    space.write("n.inc", "integer, parameter :: n = 1\n");
    space.edit("a.f90", "use b", "use b\nuse c\ninclude 'n.inc'");
    space
        .fortmod("audit .")
        .exits(1)
        .says("a.f90:3")
        .says("\nb.o: c.o\n")
        .says("fortmod make -C");
    assert_eq!(paste(&space), ["a.o: c.o n.inc", "b.o: c.o"]);
    assert_eq!(space.output("make -s -j8 && ./prog"), "3");
}

#[test]
fn sub_makes_are_audited_without_running_their_other_commands() {
    let space = recursive::tree(&format!(
        "{}mid lib:\n\t$(MAKE) -C $@ && touch $@/done\n",
        recursive::LINK
    ));
    assert_eq!(
        paste(&space),
        [
            "a.o: mid/b.mod",
            "mid: | lib",
            "mid/b.mod: mid ;",
            "b.o: ../lib/c.mod"
        ]
    );
    assert_eq!(space.output("make -s -j8 && ./prog"), "3");
    space.edit("lib/c.f90", "= 1", "= 5");
    assert_eq!(space.output("make -s -j8 && ./prog"), "7");
}

#[test]
fn a_shared_module_file_and_a_missing_module_are_found() {
    let space = Space::from("examples/lanes");
    space.write(
        "Makefile",
        "p.o: p.f90 k.o\n\tflang-22 $(FLAGS) -c $<\nk.o: k.F90\n\tflang-22 $(FLAGS) -c $<\n",
    );
    space.fortmod("audit .").ok();
    let offload = space.fortmod("audit . -- FLAGS='-fopenmp --offload-arch=gfx90a -nogpulib'");
    offload
        .exits(1)
        .says("module `k` differs between the host and");
    space.edit("p.f90", "use k", "use other");
    space
        .fortmod("audit .")
        .exits(2)
        .says("other.mod is neither compiled");
}

#[test]
fn it_leads_with_whether_parallel_make_is_safe_and_writes_the_lines_to_a_file() {
    let space = chain(
        "all: libk.a prog\nlibk.a: c.o b.o\n\tar r $@ $^\nprog: a.o\n\tgfortran -o $@ a.o -L. -lk\n\
         %.o: %.f90\n\tgfortran -c $<\na.o: b.o\nb.o: c.o\n-include more.mk\n",
    );
    let run = space.fortmod("audit .").exits(1).says("\nprog: libk.a\n");
    let second = run.stdout.lines().nth(1).unwrap();
    assert!(
        second.contains("`make -j` is not safe: 1 target"),
        "{second}"
    );

    space.write("mine.mk", "# mine\n");
    let refused = space.fortmod("audit . --write-prerequisites mine.mk");
    refused.exits(2).says("mine.mk was not written by");
    assert_eq!(space.read("mine.mk"), "# mine\n");

    let write = "audit . --write-prerequisites more.mk";
    space.fortmod(write).exits(1).says("include more.mk");
    space.fortmod("audit .").ok().says("`make -j` is safe");
    space.write("n.inc", "! empty\n");
    space.edit("c.f90", "module c", "module c\ninclude 'n.inc'");
    space.fortmod(write).exits(1);
    space.fortmod("audit .").ok();
    assert_eq!(space.output("make -s -j8 && ./prog"), "3");
}
