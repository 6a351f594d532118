//! Generated projects, built by stock CMake and with the hook. Both must give the same program and
//! install the same files. FORTMOD_PROJECTS sets how many each CMake gets, and FORTMOD_SEED the first.

mod project;

use super::{Build, HOOK_ALL, MAKE, MULTI, NEWEST, NINJA, OLDEST, number};
use crate::space::Space;
use project::Project;

/// The names of the installed files and the members of archives; the bytes of modules and exports.
const INSTALLED: &str = "find . -type f | sort && find . -name '*.a' | sort | xargs -r -n1 ar t && \
    find . -name '*.mod' -o -name '*.cmake' | sort | xargs -r sha256sum";

/// False if stock CMake cannot build the project.
fn compare(cmake: &'static str, seed: u64) -> bool {
    let generator = [NINJA, MAKE, NINJA, MULTI, MAKE][seed as usize % 5];
    let project = Project::generate(seed, generator == MAKE);
    let space = Space::named(project.folder);
    project
        .files
        .iter()
        .for_each(|(path, text)| space.write(path, text));
    // A test's output is shown if it fails.
    println!(
        "FORTMOD_SEED={seed}: {cmake}, {generator}, in {:?}\n{project}",
        project.folder
    );
    let [stock, hooked] = ["stock", "hooked"].map(|folder| Build {
        folder,
        ..Build::new(&space, cmake, generator)
    });
    let configure = |build: &Build, hook: &str| {
        let (folder, compiler, settings) = (build.folder, project.compiler, &project.settings);
        let plain = compiler.rsplit(' ').next().unwrap();
        space.sh(&format!("FC='{compiler}' {cmake} -S source -B {folder} -G '{generator}' {hook} {settings} -DPLAIN_COMPILER={plain}"))
    };
    let result = |build: &Build| {
        let prefix = format!("{}-prefix", build.folder);
        build
            .cmake("install", &format!("--prefix \"$PWD/{prefix}\""))
            .ok();
        (
            build.prints("p")
                + &space.output(&format!(
                    "cd {} && for check in check?; do [[ ! -e $check ]] || ./$check; done",
                    build.folder
                )),
            space.output(&format!("cd {prefix} && {INSTALLED} && rm -r \"$PWD\"")),
        )
    };
    if configure(&stock, "").status != 0 || stock.cmake("build", "-j1").status != 0 {
        println!("stock CMake cannot build this");
        return false;
    }
    configure(&hooked, HOOK_ALL).ok();
    hooked.build().ok();
    assert_eq!(result(&hooked), result(&stock));

    let (path, text) = &project.edit;
    space.write(path, text);
    if seed.is_multiple_of(4) && !path.ends_with(".in") {
        space
            .sh(&format!(
                "cp '{path}' ../older && touch -d 2001-01-01 ../older && mv ../older '{path}'"
            ))
            .ok();
    }
    // A compile rule of two steps is left to stock CMake.
    if seed.is_multiple_of(3) && !space.read("source/CMakeLists.txt").contains("test -f") {
        space.edit("source/CMakeLists.txt", " spare.f90", "");
        // Stock CMake never cleans the module of a deleted source.
        space
            .sh("rm source/spare.f90 && find stock -name spare.mod -delete")
            .ok();
    }
    stock.cmake("build", "-j1 --clean-first").ok();
    hooked.build().ok();
    assert_eq!(result(&hooked), result(&stock), "after the edit of {path}");
    true
}

fn compare_many(cmake: &'static str, first_seed: u64) {
    let (first, count) = (
        number("FORTMOD_SEED", first_seed),
        number("FORTMOD_PROJECTS", 8),
    );
    let compared = (first..first + count)
        .filter(|seed| compare(cmake, *seed))
        .count() as u64;
    println!("{cmake}: compared {compared} of {count} projects");
    assert!(
        compared * 2 > count,
        "stock CMake built only {compared} of {count}"
    );
}

#[test]
fn on_the_oldest_cmake() {
    compare_many(OLDEST, 0);
}

#[test]
fn on_the_newest_cmake() {
    compare_many(NEWEST, 1000);
}
