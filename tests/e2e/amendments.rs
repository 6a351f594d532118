//! After an edit of a `use`, the amended build folder is the one that a whole generation gives.

use crate::space::*;
use std::collections::BTreeSet;

const UPDATE: &str = "cd build && FORTMOD_LOG=fortmod_ninja=debug fortmod regenerate";

#[derive(PartialEq)]
struct State {
    /// The manifest's edges, whose order means nothing.
    edges: BTreeSet<String>,
    /// The line of each file that makes Ninja regenerate.
    triggers: BTreeSet<String>,
    ledger: BTreeSet<String>,
    digests: String,
}

impl State {
    fn of(space: &Space) -> Self {
        let manifest = space.read("build/build.ninja");
        let lines = manifest.lines().filter(|line| line.starts_with("build "));
        let lines = lines.filter(|line| !line.contains(": regenerate"));
        let (triggers, edges) = lines
            .map(String::from)
            .partition(|line| line.ends_with(": phony"));
        let ledger = space.sh("cat build/.fortmod/outputs.json").json();
        let steps = ledger["steps"].as_array().unwrap().iter();
        Self {
            edges,
            triggers,
            ledger: steps.map(ToString::to_string).collect(),
            digests: space.output(
                "ninja -C build -t commands | sort | md5sum; \
                 cat build/.fortmod/[dw]*-[0-9] build/compile_commands.json | md5sum",
            ),
        }
    }
}

/// Returns the run that was free to take a short cut.
#[track_caller]
fn agrees_with_a_whole_generation(space: &Space) -> Run {
    let quick = space.sh(UPDATE);
    let mut found = State::of(space);
    space.sh("rm -f build/.fortmod/premises-1").ok();
    space.sh(UPDATE).exits(quick.status);
    let expected = State::of(space);
    // An amendment keeps watching what a removed `use` had needed.
    found
        .triggers
        .retain(|line| expected.triggers.contains(line));
    let differing = found.edges.symmetric_difference(&expected.edges);
    assert!(
        found == expected,
        "{:#?}\n{}",
        Vec::from_iter(differing),
        quick.output
    );
    quick
}

/// Adds or removes a `use` in one to three sources at a time. Returns how many rounds were amended.
fn edit_uses(space: &Space, sources: &[&str], modules: &[&str], rounds: u32) -> u32 {
    let mut random = fastrand::Rng::with_seed(16);
    let mut amended = 0;
    for _ in 0..rounds {
        let chosen = (0..random.u8(1..4)).map(|_| *random.choice(sources).unwrap());
        let chosen = BTreeSet::from_iter(chosen);
        let saved = Vec::from_iter(chosen.iter().map(|name| (name, space.read(name))));
        for (name, text) in &saved {
            let mut lines: Vec<_> = text.lines().map(String::from).collect();
            let is_use = |line: &String| line.trim().starts_with("use ") && !line.contains('&');
            match lines.iter().position(is_use) {
                Some(at) if random.u8(..3) == 0 => drop(lines.remove(at)),
                at => {
                    let module = random.choice(modules).unwrap();
                    let Some(at) = at.or(lines.iter().position(|line| line.contains("implicit")))
                    else {
                        continue;
                    };
                    lines.insert(at, format!("use {module}"));
                }
            }
            space.write(name, lines.join("\n") + "\n");
        }
        let run = agrees_with_a_whole_generation(space);
        amended += u32::from(run.output.contains("amended "));
        if run.status != 0 {
            saved.iter().for_each(|(name, old)| space.write(name, old));
            space.sh(UPDATE).ok();
        }
    }
    amended
}

#[test]
fn in_generated_libraries() {
    let module = |name: &str, body: &str| format!("module {name}\nimplicit none\n{body}end\n");
    let separate = "interface\nmodule subroutine s\nend subroutine\nend interface\n";
    for (options, when) in TOOLCHAINS.into_iter().zip(["always", "never", "always"]) {
        let space = Space::with(&[
            ("low/a.f90", &module("a", "")),
            ("low/b.f90", &(module("b", "") + &module("b2", ""))),
            ("low/c.f90", &module("c", "")),
            ("low/parent.f90", &module("parent", separate)),
            (
                "low/sub.f90",
                "submodule (parent) sub\nimplicit none\nend\n",
            ),
            ("high/d.f90", &module("d", "")),
            ("high/e.f90", &module("e", "")),
            ("high/twin.f90", &module("c", "")),
            ("main.f90", "use iso_fortran_env\nimplicit none\nend\n"),
            (
                "fortmod.toml",
                "version = 1\n[library.low]\nsources = ['low']\n\
                 [library.high]\nsources = ['high']\nuses = ['low']\n\
                 [program.main]\nsources = ['main.f90']\nuses = ['high']\n",
            ),
        ]);
        let first = format!("ninja --modules-first={when} {options}");
        space.fortmod(&first).ok();
        let listing = space.output("ls main.f90 low/* high/*");
        let sources = Vec::from_iter(listing.lines());
        let modules = "a a a b b2 c d e parent iso_c_binding";
        let amended = edit_uses(&space, &sources, &Vec::from_iter(modules.split(' ')), 30);
        assert!(amended >= 3, "{options}: {amended}");
    }
}

#[test]
fn in_tblite() {
    let space = Space::new();
    let tblite = std::env::var("FORTMOD_TEST_TBLITE").expect("scripts/test fetches tblite");
    let description = repository().join("tests/bench/tblite.toml");
    let copy = format!(
        "cp -r {tblite}/. . && cp '{}' fortmod.toml",
        description.display()
    );
    space.sh(&copy).ok();
    space.fortmod("ninja --compiler gfortran").ok();
    let listing = space.output("find src app -name '*.f90' | sort");
    let modules = ["mctc_env_accuracy", "tomlf", "tblite_blas", "tblite_cutoff"];
    assert!(edit_uses(&space, &Vec::from_iter(listing.lines()), &modules, 6) >= 4);
}

#[test]
fn what_reaches_beyond_the_edited_source_is_not_missed() {
    let separate =
        "module parent\ninterface\nmodule subroutine s\nend subroutine\nend interface\nend\n";
    // Each is the new text of b.f90, and what fortmod has to say.
    for (text, expected) in [
        ("module b\nuse a\nend\n", "amended "),
        ("module b\nuse top\nend\n", "module cycle"),
        (
            "module b\nuse nowhere\nend\n",
            "`nowhere` was found neither",
        ),
        (
            "module b\nuse passes_on\nend\n",
            "other separate procedures",
        ),
        ("module b\nuse outside\nend\n", "has to be watched"),
        ("module b\nuse stray\nend\n", "stray.mod would shadow"),
        ("module b\nuse template\nend\n", "loaded "),
    ] {
        let space = Space::with(&[
            ("a.f90", "module a\nend\n"),
            ("b.f90", "module b\nend\n"),
            ("middle.f90", "module middle\nuse b\nend\n"),
            ("top.f90", "module top\nuse middle\nend\n"),
            ("parent.f90", separate),
            ("passes_on.f90", "module passes_on\nuse parent\nend\n"),
            ("stray.f90", "module stray\nend\n"),
            ("stray.mod", ""),
            ("../lib/outside.f90", "module outside\nend\n"),
        ]);
        if text.contains("template") {
            space.write("template.F90", "module template\nend\n");
            space.write(
                "copy.F90",
                "#define template copy\n#include \"template.F90\"\n",
            );
        }
        space.sh("cd ../lib && gfortran -c outside.f90").ok();
        space.fortmod("ninja --compiler gfortran -- -I../lib").ok();
        space.write("b.f90", text);
        agrees_with_a_whole_generation(&space).says(expected);
    }
}

#[test]
fn among_separate_procedures() {
    let declaring = |name: &str, uses: &str| {
        let procedure = format!("module subroutine do_{name}\nend subroutine");
        format!("module {name}\n{uses}\ninterface\n{procedure}\nend interface\nend\n")
    };
    let space = Space::with(&[
        ("a.f90", &declaring("a", "")),
        ("b.f90", &declaring("b", "use a")),
        ("c.f90", &declaring("c", "use b")),
        ("apart.f90", &declaring("apart", "")),
        ("sub.f90", "submodule (c) sub\nend\n"),
        ("plain.f90", "module plain\nend\n"),
        ("picks.f90", "module picks\nuse c, only: do_apart\nend\n"),
        ("top.f90", "module top\nuse plain\nend\n"),
    ]);
    space.fortmod("ninja --compiler gfortran").ok();
    for (file, text, expected) in [
        ("c.f90", &*declaring("c", "use b\nuse a"), "amended "),
        ("sub.f90", "submodule (c) sub\nuse apart\nend\n", "amended "),
        // Now picks writes a .smod.
        ("b.f90", &declaring("b", "use a\nuse apart"), "loaded "),
        ("b.f90", &declaring("b", "use a"), "loaded "),
    ] {
        space.write(file, text);
        agrees_with_a_whole_generation(&space).says(expected);
    }

    // After this amendment the list of names counts, which is no part of a scan.
    space.write("plain.f90", "module plain\nuse a, only:\nend\n");
    space.sh(UPDATE).ok().says("amended ");
    space.edit("plain.f90", "only:", "only: do_a");
    agrees_with_a_whole_generation(&space);
    assert!(space.read("build/build.ninja").contains("top.smod"));
}
