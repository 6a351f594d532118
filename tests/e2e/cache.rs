//! The compile cache.

mod by_default;
mod checkouts;

use crate::space::*;

const CACHE: &str = "FORTMOD_CACHE_DIR=../cache FORTMOD_EXPLAIN=1";
const RESTORED: &str = "(restored from the cache)";

fn compile(space: &Space, command: &str) -> Run {
    space
        .sh(&format!("rm -f ?.o; {CACHE} fortmod compile -- {command}"))
        .ok()
}

#[test]
fn a_wiped_build_gets_back_its_objects_variants_and_warnings() {
    let space = Space::from("examples/lanes");
    space.edit(
        "k.F90",
        "end module",
        "real :: table(lanes)\nreal :: huge = 1e30 * 1e30\nend module",
    );
    let build = format!(
        "{CACHE} fortmod build --compiler flang-22 --device-flags=-U__x86_64__ -- {}",
        space.cpu_device_flags()
    );
    space.sh(&build).ok().lacks(RESTORED);
    let again = space
        .sh(&format!("mv build ../first && {build}"))
        .ok()
        .says("overflow")
        .says("variable `table`");
    assert_eq!(again.output.matches(RESTORED).count(), 2);
    space.sh("diff -r build/mod ../first/mod").ok();
    assert_eq!(space.offloaded_output("build/bin/p"), "host 8 device 64");
    space
        .sh(&format!("{CACHE} fortmod cache stats"))
        .ok()
        .says("entries: 2")
        .says("hits: 2")
        .says("misses: 2");
    // Kernel names hold the inode.
    space.sh("cp p.f90 ../p && mv ../p p.f90").ok();
    space.sh(&build).ok().lacks(RESTORED);
}

#[test]
fn all_that_decides_the_result_is_in_the_key() {
    let space = Space::with(&[
        ("a.f90", &constant("a", "n", 1)),
        ("i.inc", "! one\n"),
        ("b.f90", "module b\nuse a\ninclude 'i.inc'\nend\n"),
    ]);
    space.script("fc", "exec gfortran \"$@\"");
    let misses_then_hits = |flags: &str| {
        compile(&space, &format!("./fc {flags} -c b.f90")).lacks(RESTORED);
        compile(&space, &format!("./fc {flags} -c b.f90")).says(RESTORED);
    };
    space.sh("gfortran -c a.f90").ok();
    misses_then_hits("");
    misses_then_hits("-march=native");
    space.edit("i.inc", "one", "two");
    misses_then_hits("");
    space.sh("sed -i s/1/2/ a.f90 && gfortran -c a.f90").ok();
    misses_then_hits("");
    space.script("fc", "exec gfortran -fdefault-integer-8 \"$@\"");
    misses_then_hits("");
    space.write("clock.F90", "print *, __TIME__\nend\n");
    (0..2).for_each(|_| drop(compile(&space, "gfortran -c clock.F90").lacks(RESTORED)));
}

#[test]
fn checkouts_share_exactly_the_results_that_hold_no_path() {
    let (plain, prints) = ("subroutine s(x)\nx = 1\nend\n", "print *, 1\nend\n");
    for (text, command, is_shared) in [
        (plain, "gfortran -c $PWD/src/a.F90", true),
        (plain, "flang-22 -c $PWD/src/a.F90", true),
        (prints, "gfortran -c src/a.F90", true),
        (
            prints,
            "gfortran -g -ffile-prefix-map=$PWD=. -c src/a.F90",
            true,
        ),
        (prints, "gfortran -c $PWD/src/a.F90", false),
        (prints, "flang-22 -c src/a.F90", false),
        (plain, "gfortran -g -c src/a.F90", false),
        (plain, "gfortran -g -gz -c src/a.F90", false),
        (
            "module m\ncharacter(*), parameter :: f = __FILE__\nend\n",
            "gfortran -c $PWD/src/a.F90",
            false,
        ),
    ] {
        let space = Space::with(&[("src/a.F90", text), ("../other/src/a.F90", text)]);
        compile(&space, command);
        let other = space
            .sh(&format!(
                "cd ../other && {CACHE} fortmod compile -- {command}"
            ))
            .ok();
        assert_eq!(
            other.output.contains(RESTORED),
            is_shared,
            "{command} of {text}"
        );
        space
            .sh(&format!(
                "cd ../other && mv a.o cached.o && fortmod compile -- {command} && cmp a.o cached.o"
            ))
            .ok();
    }
}

#[test]
fn damage_and_a_full_disk_are_misses() {
    let space = Space::with(&[("a.f90", &constant("a", "n", 1))]);
    for damage in ["truncate -s 40", "truncate -s 0", "sed -i 1s/^/x/"] {
        compile(&space, "gfortran -c a.f90");
        space
            .sh(&format!("find ../cache -type f -exec {damage} {{}} +"))
            .ok();
        compile(&space, "gfortran -c a.f90").lacks(RESTORED);
        compile(&space, "gfortran -c a.f90").says(RESTORED);
    }
    // Each write then fails, as on a full disk.
    space
        .sh("cd ../cache/* && for folder in ??; do rm -r $folder && touch $folder; done")
        .ok();
    compile(&space, "gfortran -c a.f90")
        .lacks(RESTORED)
        .lacks("warning");
    assert!(space.exists("a.o"));
    space
        .sh("FORTMOD_CACHE_DIR=a.f90/no/folder fortmod compile -- gfortran -c a.f90")
        .ok();
}

#[test]
fn many_builds_share_a_small_cache() {
    let space = Space::new();
    (0..8).for_each(|n| space.write(&format!("m{n}.f90"), constant(&format!("m{n}"), "n", n)));
    space.write("main.f90", printing("m7", "n"));
    space.write("../cache/notes.txt", "mine");
    let small = format!("export {CACHE} FORTMOD_CACHE_SIZE=8k");
    let outputs = space.output(&format!(
        "{small}; seq 4 | xargs -P4 -I@ sh -c 'fortmod build -B ../b@ >&2 && ../b@/bin/main'"
    ));
    assert_eq!(outputs, "7\n7\n7\n7");
    let sizes = space.output("find ../cache -mindepth 3 -type f -printf '%s\\n'");
    assert!(
        (1..=8000).contains(
            &sizes
                .lines()
                .map(|size| size.parse::<u32>().unwrap())
                .sum::<u32>()
        ),
        "{sizes}"
    );
    space
        .sh(&format!(
            "{small}; fortmod cache clear && fortmod cache stats"
        ))
        .ok()
        .says("entries: 0")
        .says("limit: 8000");
    assert_eq!(space.read("../cache/notes.txt"), "mine");
    space
        .sh("FORTMOD_CACHE=0 fortmod cache stats")
        .ok()
        .says("the cache is off");
    space
        .sh(&format!(
            "{CACHE} FORTMOD_CACHE_SIZE=lots fortmod cache stats"
        ))
        .exits(2)
        .says("like 500M");
}

#[test]
fn a_restored_object_can_be_pruned() {
    let space = Space::with(&[
        ("k.f90", &constant("k", "n", 1)),
        ("main.f90", &printing("k", "n")),
    ]);
    let build = format!("{CACHE} fortmod build --prune --compiler gfortran");
    space.sh(&build).ok();
    space
        .sh(&format!("rm -r build && {build}"))
        .ok()
        .says(RESTORED);
    space.edit("k.f90", "n = 1", "n = 1, unused = 2");
    space.sh(&build).ok().says("k.mod changed (pruned");
    space.edit("k.f90", "n = 1", "n = 3");
    space.sh(&build).ok().lacks("(pruned");
    assert_eq!(space.output("build/bin/main"), "3");
}
