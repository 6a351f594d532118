//! Other users of the machine can neither read nor change fortmod's scratch files and state.

use crate::space::*;

/// `fc` is gfortran, and logs the mode of each folder in TMPDIR whenever it is run.
fn watched_project() -> Space {
    let space = Space::with(&[
        ("k.f90", &constant("k", "n", 1)),
        ("main.f90", &printing("k", "n")),
    ]);
    let above = space.root.parent().unwrap().display();
    space.script(
        "../bin/fc",
        &format!(
            "find {above}/tmp -mindepth 1 -maxdepth 1 -type d -printf '%m\\n' >> {above}/modes\nexec gfortran \"$@\""
        ),
    );
    space.sh("mkdir ../tmp").ok();
    space
}

const SETTINGS: &str = "export TMPDIR=$PWD/../tmp XDG_CACHE_HOME=$PWD/../home FC=$PWD/../bin/fc";

#[test]
fn scratch_and_state_are_private_and_outputs_follow_the_umask() {
    for (umask, folder, file) in [("002", "775", "664"), ("022", "755", "644")] {
        let space = watched_project();
        for command in ["build --cache-dir ../shared", "compile -- $FC -c k.f90"] {
            space
                .sh(&format!("umask {umask}; {SETTINGS}; fortmod {command}"))
                .ok();
        }
        assert_eq!(space.output("sort -u ../modes"), "700");
        assert_eq!(space.output("stat -c %a ../home/fortmod"), "700");
        let modes = |what: &str| space.output(&format!("find {what} -printf '%m\\n' | sort -u"));
        assert_eq!(modes("build ../shared -type d"), folder);
        assert_eq!(modes("build/{mod,obj} ../shared k.o k.mod -type f"), file);
    }
}

#[test]
fn an_open_cache_folder_is_closed_also_behind_a_link() {
    let space = watched_project();
    for setup in [
        "mkdir -p ../home/fortmod",
        "mv ../home/fortmod ../disk && ln -s ../disk ../home/fortmod",
    ] {
        space
            .sh(&format!(
                "{setup} && chmod 775 ../home/fortmod; {SETTINGS}; fortmod compile -- $FC -c k.f90"
            ))
            .ok();
        assert_eq!(space.output("stat -L -c %a ../home/fortmod"), "700");
    }
}

#[test]
fn no_token_reaches_a_build_folder_a_cache_or_a_log() {
    let space = watched_project();
    space.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\nadd_executable(p main.f90 k.f90)\n",
    );
    let settings = "export FORTMOD_REMOTE_HEADERS=authorization=s3cret OTHER=s3cret \
        FORTMOD_LOG=debug FORTMOD_CACHE_DIR=$PWD/../shared";
    let configure = "cmake -DCMAKE_PROJECT_INCLUDE=$(fortmod cmake-dir)/FortmodAll.cmake";
    for line in [
        "fortmod build --prune".into(),
        format!("{configure} -B ../make && cmake --build ../make"),
        format!("! FORTMOD_REMOTE=grpc://me:s3cret@127.0.0.1:1 {configure} -B ../refused"),
    ] {
        space
            .sh(&format!("{settings}; {line}"))
            .ok()
            .lacks("s3cret");
    }
    assert_eq!(space.output("grep -rl s3cret .. || true"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn the_program_is_position_independent() {
    let space = Space::new();
    space
        .sh(&format!("readelf --file-header '{FORTMOD}' | grep Type:"))
        .says("DYN");
}
