//! Each way to install fortmod, and the README's commands, away from the checkout.

use crate::{cargo, space::*};
use std::sync::Mutex;

/// A fixed place and a fixed commit, so that Cargo can keep what it compiled the last time.
const CLONE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/clone");

/// Runs `line` in a repository that holds what the working tree does, with `$PREFIX` to install to.
fn in_clone(space: &Space, line: &str) -> Run {
    // Every install links the same file in the shared target folder.
    static IS_CLONED: Mutex<bool> = Mutex::new(false);
    let mut is_cloned = IS_CLONED
        .lock()
        .unwrap_or_else(|poison| poison.into_inner());
    if !*is_cloned {
        let copy = "git -C \"$REPOSITORY\" ls-files -z --cached --others --exclude-standard | \
            tar -C \"$REPOSITORY\" --null --ignore-failed-read -T - -cf - | tar -xf -";
        let commit = "GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000' \
            git -c user.name=test -c user.email= -c commit.gpgsign=false commit -qm tree";
        let fresh = format!("rm -rf '{CLONE}' && git init -q '{CLONE}' && cd '{CLONE}'");
        space
            .sh(&format!("{fresh} && {copy} && git add -A && {commit}"))
            .ok();
        *is_cloned = true;
    }
    let prefix = "export PREFIX=$(dirname \"$PWD\")/prefix; export CARGO_INSTALL_ROOT=$PREFIX";
    // The README's scripts look for their tools in the user's own cache folder.
    let cache = std::env::var("XDG_CACHE_HOME").unwrap_or_default();
    let settings = format!(
        "{}; {prefix}; XDG_CACHE_HOME='{cache}'",
        cargo::environment()
    );
    space.sh(&format!("{settings}; cd '{CLONE}' && {line}"))
}

fn installed(space: &Space, line: &str) -> Run {
    space.sh(&format!("PATH=$(realpath ../prefix/bin):$PATH; {line}"))
}

fn builds_the_example_through_ninja_and_cmake(space: &Space) {
    space.copy_from("examples/lanes", "plain");
    space.copy_from("examples/cmake", "cmake");
    let flags = space.cpu_device_flags();
    let build =
        format!("fortmod build plain --compiler flang-22 --device-flags=-U__x86_64__ -- {flags}");
    installed(space, &build).ok();
    assert_eq!(
        space.offloaded_output("plain/build/bin/p"),
        "host 8 device 64"
    );

    let (compile, link) = flags.split_at(flags.find("-Xoffload-linker").unwrap());
    let configure = format!(
        "FC=flang-22 FFLAGS='{compile}' LDFLAGS='{link}' \
         cmake -S cmake -B cmake/build -G Ninja -DFortmod_DIR=\"$(fortmod cmake-dir)\""
    );
    installed(space, &format!("{configure} && cmake --build cmake/build")).ok();
    assert_eq!(space.offloaded_output("cmake/build/p"), "host 8 device 64");
    for build in ["plain/build", "cmake/build"] {
        let commands = space.sh(&format!("ninja -C {build} -t commands")).ok();
        commands
            .says("prefix/bin/fortmod")
            .lacks(repository().to_str().unwrap());
    }
}

#[test]
fn from_a_git_url() {
    let space = Space::new();
    // For a git source Cargo reuses what any earlier install has compiled, so that is renewed first.
    let line = "cargo install --debug --locked --path . --root \"$PREFIX-path\" && \
        cargo-with-git install --debug --locked --git \"file://$PWD\" fortmod";
    in_clone(&space, line).ok();
    builds_the_example_through_ninja_and_cmake(&space);
}

#[test]
fn from_packaged_crates() {
    let space = Space::new();
    // The crates are in no registry, so the packaged binary is pointed at its packaged parts.
    let line = "rm -f \"$CARGO_TARGET_DIR\"/package/*.crate && cargo package --locked --no-verify && mkdir -p $PREFIX/crates && cd $PREFIX/crates && \
        for crate in \"$CARGO_TARGET_DIR\"/package/*.crate; do tar -xzf \"$crate\"; done && \
        cargo install --debug --offline --path fortmod-[0-9]* $(for part in $(ls -d fortmod-[a-z]*/ | cut -d- -f2); do \
        echo --config patch.crates-io.fortmod-$part.path=\\\"$(realpath fortmod-$part-*)\\\"; done) && rm -r $PREFIX/crates";
    in_clone(&space, line).ok().says("Packaging fortmod-build");
    builds_the_example_through_ninja_and_cmake(&space);
}

#[test]
fn from_a_wheel() {
    let space = Space::new();
    let line = "maturin build --out $PREFIX/wheels && /usr/bin/python3 -m venv $PREFIX && \
        $PREFIX/bin/pip install --no-index $PREFIX/wheels/fortmod-*.whl";
    in_clone(&space, line).ok();
    builds_the_example_through_ninja_and_cmake(&space);
}

#[test]
fn the_readmes_commands_work() {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let blocks = readme.split("```sh\n").skip(1);
    let blocks: Vec<_> = blocks.filter_map(|rest| rest.split("```").next()).collect();
    let [install, cmake, scripts, plain] = blocks[..] else {
        panic!("the README has commands that this test does not run: {blocks:?}");
    };
    let space = Space::with(&[
        ("k.F90", &constant("k", "n", 7)),
        ("p.f90", &printing("k", "n")),
    ]);
    // The second of these is what runs this test.
    let example = scripts.strip_suffix("\nscripts/test\n").unwrap();
    assert!(
        in_clone(&space, example)
            .ok()
            .stdout
            .ends_with("\nhost 8 device 64\n")
    );
    in_clone(&space, &format!("{} --debug", install.trim())).ok();

    for line in plain.lines() {
        match line.starts_with("fortmod watch") {
            true => installed(&space, &format!(
                "{{ exec {line}\n}} >../log & until grep -qs watching ../log; do kill -0 $! || exit; sleep 0.05; done; kill $!"
            )),
            false => installed(&space, line),
        }
        .ok();
    }
    assert_eq!(space.output("build/bin/p"), "7");

    space.sh("rm -r build").ok();
    let rules =
        "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\nadd_executable(p p.f90 k.F90)\n";
    space.write("CMakeLists.txt", rules);
    installed(&space, &format!("set -e\n{cmake}"))
        .ok()
        .says("Critical path")
        .says("1 target hooked");
    assert_eq!(space.output("build/p"), "7");
}
