//! Seeded edits to code that was not written for these tests, built with pruning and the cache
//! under FORTMOD_VERIFY. At the end every output is compared with a clean build's.
//!
//! For a long run, FORTMOD_EDITS sets the number of edits and FORTMOD_SEED the seed. FORTMOD_SOURCES
//! names another folder to build, and FORTMOD_FLAGS its flags.

mod edit;

use crate::{
    random_edits::{chance::without_temporary_file, number},
    space::*,
};
use std::collections::BTreeMap;

fn survives_edits(compiler: &str, quick_flags: &str, quick_sources: &str, quick_edits: u64) {
    let tblite = std::env::var("FORTMOD_TEST_TBLITE").expect("scripts/test fetches tblite");
    let sources =
        std::env::var("FORTMOD_SOURCES").unwrap_or(format!("{tblite}/subprojects/{quick_sources}"));
    let flags = std::env::var("FORTMOD_FLAGS").unwrap_or(quick_flags.into());
    let seed = number("FORTMOD_SEED").unwrap_or(0);
    let space = Space::new();
    let space = if compiler == "ifx" {
        space.for_ifx()
    } else {
        space
    };
    space.sh(&format!("cp -r '{sources}'/. .")).ok();
    let build = |folder: &str, options: &str| {
        space.sh(&format!(
            "FORTMOD_VERIFY=1 fortmod build -B ../{folder} --explain {options} --compiler {compiler} -- {flags}"
        ))
    };
    let split = ["never", "always"][seed as usize % 2];
    let shortcuts = format!("--prune --cache-dir ../cache --modules-first={split}");
    let first = build("build", &shortcuts).ok();
    let names = first
        .output
        .lines()
        .filter_map(|line| Some(line.split_once("] Fortran ")?.1));
    let mut names: Vec<_> = names.filter(|name| space.exists(name)).collect();
    names.sort();

    let mut random = fastrand::Rng::with_seed(seed);
    let (mut edits, mut rejected, mut pruned, mut restored) = (0, 0, 0, 0);
    let mut undo: Option<(&str, String)> = None;
    while edits < number("FORTMOD_EDITS").unwrap_or(quick_edits) {
        // Going back makes the cache hit.
        let (name, what, text) = match undo.take().filter(|_| random.u8(..6) == 0) {
            Some((name, text)) => (name, "undo", text),
            None => {
                let name = names[random.usize(..names.len())];
                match edit::apply(&space.read(name), edits + rejected, &mut random) {
                    Some((what, text)) => (name, what, text),
                    None => continue,
                }
            }
        };
        let before = space.read(name);
        space.write(name, text);
        let mut run = build("build", &shortcuts);
        let context = format!("seed {seed}, edit {edits} ({what} in {name})");
        if run.output.contains("report this") {
            let kept = concat!(env!("CARGO_TARGET_TMPDIR"), "/real-edits");
            space
                .sh(&format!("rm -rf '{kept}' && cp -a .. '{kept}'"))
                .ok();
            panic!("{context}, kept in {kept}\n{}", run.output);
        } else if run.status == 0 {
            edits += 1;
            undo = Some((name, before));
        } else {
            rejected += 1;
            assert!(rejected < 10 + edits, "{context}\n{}", run.output);
            space.write(name, before);
            run = build("build", &shortcuts).ok();
        }
        pruned += run.output.matches("(pruned").count();
        restored += run.output.matches("(restored").count();
    }
    println!(
        "{compiler} {flags}: {edits} edits, {rejected} rejected, {pruned} pruned, {restored} restored"
    );
    assert!(pruned > 0);
    // Objects may hold the build folder's name.
    space.sh("mv ../build ../edited").ok();
    build("build", "--modules-first=never").ok();
    space.sh("diff -r ../build/mod ../edited/mod").ok();
    let objects = |folder: &str| -> BTreeMap<String, Vec<u8>> {
        let find = format!("find {folder}/obj -type f ! -name '*.fortmod' -printf '%P\\n'");
        let read = |name: &str| std::fs::read(space.path(&format!("{folder}/obj/{name}"))).unwrap();
        let masked = |name: &str| (name.into(), without_temporary_file(read(name)));
        space.output(&find).lines().map(masked).collect()
    };
    let (clean, edited) = (objects("../build"), objects("../edited"));
    let mut differing: Vec<_> = clean.keys().chain(edited.keys()).collect();
    differing.retain(|name| clean.get(*name) != edited.get(*name));
    assert!(!clean.is_empty() && differing.is_empty(), "{differing:?}");
}

#[test]
fn with_gfortran() {
    survives_edits("gfortran", "-O1", "toml-f/src", 12);
}

#[test]
fn with_the_newest_gfortran() {
    survives_edits("gfortran-newest", "-O1", "toml-f/src", 8);
}

#[test]
fn with_flang() {
    survives_edits("flang-22", "-O1", "toml-f/src", 3);
}

#[test]
fn with_ifx() {
    survives_edits("ifx", "-O1", "toml-f/src", 6);
}

#[test]
fn with_ifx_and_offload() {
    survives_edits(
        "ifx",
        "-O0 -fiopenmp -fopenmp-targets=spir64",
        "toml-f/src",
        4,
    );
}
