//! What a released fortmod stored still opens. The samples in tests/fixtures/stored/version-1 were
//! written by commit 44c790e, the list of installed modules and version-2 by 5ea534e. They have
//! placeholders for paths and inodes.

use crate::space::*;

const SAMPLES: &str = "tests/fixtures/stored/version-1";

/// A project with its fortmod.toml and its build folder `out`, and a cache beside it.
fn old_project() -> Space {
    let space = Space::from(&format!("{SAMPLES}/project"));
    space.copy_from(&format!("{SAMPLES}/cache"), "../cache");
    let inode = space.output("stat -c %i out/mod/p/k.mod");
    let fill = format!(
        "s|@FORTMOD@|{FORTMOD}|g; s|@ROOT@|{}|g; s|@INODE@|{inode}|",
        space.root.display()
    );
    space
        .sh(&format!(
            "sed -i '{fill}' out/build.ninja out/.fortmod/* out/obj/*/*/*.fortmod"
        ))
        .ok();
    space
}

#[test]
fn a_build_folder_builds_on_with_its_settings_and_cleans_up_after_itself() {
    let space = old_project();
    space.sh("sed -i 's/ k$/ renamed/' k.f90 main.f90").ok();
    space
        .sh("FORTMOD_EXPLAIN=1 ninja -C out")
        .ok()
        .says("Modules k.f90")
        .says("(cache miss");
    assert_eq!(space.output("out/bin/main"), "7");
    assert_eq!(space.modules("out/mod"), set(["p/renamed.mod"]));
    space.edit("k.f90", "n = 7", "n = 7, unused = 1");
    space
        .sh("FORTMOD_EXPLAIN=1 ninja -C out")
        .ok()
        .says("(pruned");
}

#[test]
fn the_second_ledger_still_names_what_to_remove() {
    let space = old_project();
    space.copy_from("tests/fixtures/stored/version-2", "out/.fortmod");
    space.remove("k.f90");
    space.write("main.f90", "end\n");
    space.write("j.f90", constant("j", "n", 1));
    space.sh("ninja -C out").ok();
    assert_eq!(space.modules("out/mod"), set(["p/j.mod"]));
    assert!(!space.exists("out/obj/lib/p/k.f90.o.fortmod"));
}

#[test]
fn rules_of_another_protocol_are_regenerated_and_the_outputs_stay() {
    let space = old_project();
    space.sh("ninja -C out").ok();
    // The program is no newer than these rules, so only a compile can notice.
    for (protocol, status) in [("fortmod_protocol = 99", 1), ("# none", 0)] {
        space
            .sh(&format!(
                "sed -i 's/^fortmod_protocol.*/{protocol}/' out/build.ninja && rm out/obj/bin/main/main.f90.o"
            ))
            .ok();
        let kept = ["out/mod/p/k.mod", "out/obj/lib/p/k.f90.o"];
        let dates = kept.map(|path| space.modified(path));
        space.sh("ninja -C out").exits(status);
        space.sh("ninja -C out").ok().says("Scanning the sources");
        assert!(!space.read("out/build.ninja").contains(protocol));
        assert_eq!(kept.map(|path| space.modified(path)), dates);
        assert_eq!(space.output("out/bin/main"), "7");
        space.sh("ninja -C out").did_nothing();
    }
}

#[test]
fn a_launchers_record_beside_the_object_is_read_and_moved() {
    let space = old_project();
    space
        .sh("cd out/obj/lib/p && mv k.f90.o.modules.fortmod k.f90.o.fortmod")
        .ok();
    space.edit("k.f90", "module k", "module renamed");
    space
        .sh("cd out && fortmod compile -- gfortran -Jmod/p -c ../k.f90 -o obj/lib/p/k.f90.o")
        .ok();
    assert_eq!(space.modules("out/mod"), set(["p/renamed.mod"]));
    assert_eq!(space.output("ls out/obj/lib/p"), "k.f90.o");
}

#[test]
fn cache_entries_are_counted_evicted_and_cleared() {
    let space = old_project();
    let cache = "export FORTMOD_CACHE_DIR=../cache;";
    space
        .sh(&format!("{cache} fortmod cache stats"))
        .ok()
        .says("entries: 2")
        .says("misses: 2");
    space
        .sh(&format!(
            "{cache} FORTMOD_CACHE_SIZE=4k fortmod compile -- gfortran -c k.f90"
        ))
        .ok();
    assert!(
        space
            .output("ls ../cache/*/{2c,07}/* 2>/dev/null; true")
            .lines()
            .count()
            < 2
    );
    space.copy_from(&format!("{SAMPLES}/cache"), "../cache");
    space.sh(&format!("{cache} fortmod cache clear")).ok();
    assert_eq!(space.output("find ../cache -type f"), "");
}

#[test]
fn an_old_probe_does_no_harm() {
    let space = old_project();
    let compile = "XDG_CACHE_HOME=$PWD/../home fortmod compile -- gfortran -c k.f90";
    let replace = format!(
        "for probe in ../home/fortmod/probes/*; do cp $REPOSITORY/{SAMPLES}/probes/* $probe; done"
    );
    space
        .sh(&format!("{compile} && {replace} && rm k.mod && {compile}"))
        .ok();
    assert!(space.exists("k.mod"));
}

#[test]
fn installed_variants_and_bundles_serve_their_device() {
    let space = Space::from("examples/lanes");
    space.copy_from(&format!("{SAMPLES}/installed"), "installed");
    for layout in ["suffix", "subdir", "bundle"] {
        let flags = "-fopenmp --offload-arch=gfx90a -nogpulib";
        space
            .fortmod(&format!(
                "compile -- flang-22 {flags} -Iinstalled/{layout} -c p.f90"
            ))
            .ok();
        assert!(space.device_ir("p.o", "gfx90a").contains("store i32 64"));
    }
    space
        .fortmod("bundle list installed/bundle/k.modbundle")
        .ok()
        .says(GFX90A);
}
