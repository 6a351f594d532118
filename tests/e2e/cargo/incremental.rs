//! When the build script runs, and what it then compiles.

use super::{Crates, TARGET, answer};
use crate::space::*;

#[test]
fn cargo_recompiles_what_a_change_reaches_and_nothing_else() {
    let crates = Crates::single("changes", "");
    crates.write(
        "src/z.F90",
        format!("#include \"n.h\"\n{}", constant("z", "n", "N")),
    );
    crates.write("src/n.h", "#define N 1\n");
    crates.write("src/answer.f90", answer("z", "n"));
    // As in most crates, Cargo's own folder lies beside the sources.
    crates
        .sh(&format!("mkdir -p '{TARGET}' && ln -s '{TARGET}' target"))
        .ok();
    let run = "unset CARGO_TARGET_DIR; cargo run";
    crates.prints(run, "1").lacks("warning");
    crates.prints(run, "1").lacks("Compiling changes");

    crates.edit("src/z.F90", "end module", "end module ! a comment");
    crates.prints(run, "1");
    crates.compiled(&["z.F90"]);
    crates.edit("src/n.h", "1", "2");
    crates.prints(run, "2");
    crates.compiled(&["z.F90", "answer.f90"]);

    crates.write("src/deep/new.f90", constant("new", "m", 3));
    crates.prints(run, "2");
    crates.compiled(&["new.f90"]);
    // The module moves to another file, and back.
    crates.remove("src/deep/new.f90");
    crates.write("src/other.f90", constant("new", "m", 4));
    crates.write("src/answer.f90", answer("new", "m"));
    crates.prints(run, "4");
    crates.remove("src/other.f90");
    crates.write("src/deep/new.f90", constant("new", "m", 3));
    crates.prints(run, "3");

    crates.write("src/answer.f90", answer("z", "n"));
    crates.remove("src/deep/new.f90");
    let out = crates.output(&format!("{}; FC=fc PATH=$(realpath ../bin):$PATH cargo build --offline --message-format json | grep -o '\"out_dir\":\"[^\"]*changes-[^\"]*' | cut -d'\"' -f4", super::environment()));
    assert_eq!(crates.modules(&out), set(["fortmod/mod/changes/z.mod"]));
    crates
        .sh(&format!("ar t '{out}/fortmod/lib/libchanges.a'"))
        .ok()
        .says("z.F90.o")
        .lacks("new");
}

#[test]
fn cargo_passes_on_its_profile_and_the_users_flags() {
    let manifest = "[package.metadata.fortmod.profile.debug]\ndefines = ['BASE=10']\n";
    let crates = Crates::single("profiles", manifest);
    let text = "module k\n#ifndef MORE\n#define MORE 0\n#endif\ninteger, parameter :: n = BASE + MORE\nend\n";
    crates.write("src/k.F90", text);
    crates.write("src/answer.f90", answer("k", "n"));
    crates.prints("cargo run", "10");
    assert!(crates.read("../log").contains(" -fPIC -O0 "));
    crates.prints("FFLAGS=-DMORE=1 cargo run", "11");
    crates
        .prints("FFLAGS=-DMORE=1 cargo run", "11")
        .lacks("Compiling profiles");
    let own = "--config profile.dev.package.profiles";
    crates.prints(
        &format!("FFLAGS=-O1 cargo run {own}.opt-level=3 {own}.debug=true"),
        "10",
    );
    assert!(crates.read("../log").contains(" -fPIC -O3 -g -O1 "));
}

#[test]
fn cargo_follows_templates_and_c_headers() {
    let manifest = "[package.metadata.fortmod.library.mixed]\nsources = ['native']\ninclude-folders = ['headers']\n\
                    [[package.metadata.fortmod.library.mixed.generate]]\ninputs = ['native/*.fypp']\n";
    let crates = Crates::single("generated", manifest);
    crates.write("native/k.fypp", constant("k", "n", "${2 * 10}$"));
    crates.write(
        "native/more.c",
        "#include <more.h>\nint more(void) { return MORE; }\n",
    );
    crates.write("headers/more.h", "#define MORE 1\n");
    crates.write(
        "native/answer.f90",
        answer(
            "k\ninterface\ninteger function more() bind(c)\nend\nend interface",
            "n + more()",
        ),
    );
    crates.prints("cargo run", "21");
    crates
        .prints("cargo run", "21")
        .lacks("Compiling generated");
    crates.edit("headers/more.h", "1", "2");
    crates.prints("cargo run", "22");
    crates.compiled(&[]);
    crates.edit("native/k.fypp", "2 *", "3 *");
    crates.prints("cargo run", "32");
}

#[test]
fn cargo_notices_a_new_source_beside_its_own_folder() {
    let crates = Crates::single(
        "beside",
        "[package.metadata.fortmod.library.beside]\nsources = ['*.f90']\n",
    );
    crates.write("answer.f90", answer("iso_c_binding", "1"));
    crates
        .sh(&format!("mkdir -p '{TARGET}' && ln -s '{TARGET}' target"))
        .ok();
    let run = "unset CARGO_TARGET_DIR; cargo run";
    crates.prints(run, "1").says("move them into a subfolder");
    crates.write("new.f90", constant("new", "n", 1));
    crates.prints(run, "1");
    crates.compiled(&["new.f90"]);
}

#[test]
fn cargo_limits_the_compiles_that_run_at_once() {
    let crates = Crates::single("jobs", "");
    crates.write("src/answer.f90", answer("iso_c_binding", "1"));
    // With all cores, in case the build dependencies are still to be compiled.
    crates.prints("cargo run", "1");
    // Each compile notes how many are running, once the others have had time to start.
    let at = crates.path("..").canonicalize().unwrap();
    crates.script("../bin/fc", &format!(
        "[[ $* = *src/slow* ]] || exec gfortran \"$@\"\ncd '{}'; mkdir -p running/$$\n\
         for _ in $(seq $PATIENCE); do (($(ls running | wc -l) > 1)) && break; sleep 0.1; done; sleep 0.2\n\
         ls running | wc -l >> counts; rmdir running/$$; cd - >/dev/null; exec gfortran \"$@\"",
        at.display()
    ));
    for (jobs, patience) in [(1, 0), (2, 20)] {
        for index in 0..4 {
            crates.write(
                &format!("src/slow{index}.f90"),
                constant(&format!("m{index}"), "n", jobs),
            );
        }
        crates
            .cargo(&format!(
                ": > ../counts; PATIENCE={patience} cargo build -j{jobs}"
            ))
            .ok();
        assert_eq!(crates.output("sort ../counts | tail -1"), jobs.to_string());
    }
}

#[test]
fn cargo_prunes_and_caches_when_the_environment_asks() {
    let crates = Crates::single("shortcuts", "");
    crates.write("src/k.f90", constant("k", "n", 1));
    crates.write("src/answer.f90", answer("k, only: n", "n"));
    let run = "FORTMOD_PRUNE=1 FORTMOD_CACHE_DIR=$PWD/../cache cargo run";
    crates.prints(run, "1");
    crates.edit("src/k.f90", "n = 1", "n = 1, unused = 2");
    crates.prints(run, "1");
    crates.compiled(&["k.f90"]);
    crates.edit("src/k.f90", "n = 1, unused = 2", "n = 3");
    crates.prints(run, "3");
    crates.compiled(&["k.f90", "answer.f90"]);
    crates.edit("src/k.f90", "n = 3", "n = 1");
    crates.prints(run, "1");
    crates.compiled(&[]);
}
