//! Compiles on the server.

use super::*;
use crate::{
    random_edits::{Setup, System},
    space::GFX90A_FLAGS,
};

const WARNS: &str = "module w\nuse a\ncontains\nsubroutine s(x)\ninteger :: unused\ninteger, allocatable :: x(:)\nallocate(x(n))\nprint *, __FILE__, TEXT\nend\nend\n";

/// Runs `command` without the server and then with it, and compares all that comes of it.
#[track_caller]
fn compare_with_local(space: &Space, server: &Server, command: &str) -> Run {
    let run = |settings: &str| {
        let run = space
            .sh(&format!(
                "rm -rf out && mkdir out && export LC_ALL=C {settings} && {command}"
            ))
            .ok();
        (run, outputs(space, "out"))
    };
    let ((local, expected), (remote, found)) = (run(""), run(&server.executor));
    assert_eq!(found, expected, "{command}");
    if !remote.output.contains(WARNING) {
        assert_eq!(remote.output, local.output);
    }
    remote
}

fn with_module(name: &str) -> Space {
    let space = Space::named(name);
    space.write("src/w.F90", WARNS);
    space.write(
        "a.f90",
        "module a\ninteger, parameter :: n = 3\nend\nmodule unread\nend\n",
    );
    space
        .sh("mkdir mod empty && gfortran -fsyntax-only -Jmod a.f90")
        .ok();
    space
}

const RELATIVE: &str = "cd out && fortmod compile -- gfortran -g -O2 -Wall -DTEXT=\"'\\$x; *'\" -I../empty -I../mod -c ../src/w.F90";
const ABSOLUTE: &str = "fortmod compile -- gfortran -g -Wall -DTEXT=1 -I\"$PWD/mod\" -I/usr/include -J\"$PWD/out\" -c \"$PWD/src/w.F90\" -o out/w.o";

#[test]
fn gfortran_gives_the_local_bytes_and_messages_however_paths_are_spelt() {
    let (server, space) = (Server::start(), with_module("it's a,b=$c"));
    space.sh("ln -s \"$PWD\" ../link").ok();
    let commands = [
        RELATIVE,
        ABSOLUTE,
        &format!("cd ../link && {}", ABSOLUTE.replace("-g", "-g -O1")),
    ];
    for command in commands {
        compare_with_local(&space, &server, command)
            .says("src/w.F90:5:")
            .lacks(WARNING);
    }
    assert_eq!(count(&space, &server.cache, "executions"), commands.len());
    assert!(server.blob_of(&space, "mod/a.mod").is_some());
    assert!(server.blob_of(&space, "mod/unread.mod").is_none());
}

#[test]
fn an_input_is_sent_once() {
    let (server, space) = (Server::start(), Space::new());
    space.write("long.inc", "! a comment\n".repeat(20_000));
    for name in ["a", "b"] {
        space.write(
            &format!("{name}.f90"),
            format!("module {name}\ninclude 'long.inc'\nend\n"),
        );
        space
            .sh(&format!(
                "{} fortmod compile -- gfortran -c {name}.f90",
                server.executor
            ))
            .ok();
    }
    assert_eq!(count(&space, &server.cache, "executions"), 2);
    assert!((240_000..300_000).contains(&count(&space, &server.cache, "bytes sent")));
}

/// Like the servers whose actions run in a folder of the worker's choice.
fn server_that_moves_paths(space: &Space) -> Server {
    let top: std::path::PathBuf = space
        .root
        .components()
        .take(if space.root.starts_with("/tmp") { 3 } else { 2 })
        .collect();
    space.sh("mkdir ../occupied").ok();
    Server::with(&format!(
        "--runner-arg=--bind-mount={}:{}",
        space.root.with_file_name("occupied").display(),
        top.display()
    ))
}

#[test]
fn where_a_worker_moves_the_paths_gfortran_runs_there_only_with_relative_ones() {
    let space = with_module("project");
    let server = server_that_moves_paths(&space);
    compare_with_local(&space, &server, RELATIVE).lacks(WARNING);
    compare_with_local(
        &space,
        &server,
        &format!("FORTMOD_BASE_DIR=$PWD {ABSOLUTE}"),
    )
    .lacks(WARNING);
    assert_eq!(count(&space, &server.cache, "executions"), 2);
    compare_with_local(&space, &server, ABSOLUTE).warned_once("FORTMOD_BASE_DIR");
    assert_eq!(count(&space, &server.cache, "executions"), 2);
}

#[test]
fn each_device_gets_its_own_modules_and_verification_allows_the_kernel_ids() {
    let (server, space) = (Server::start(), Space::from("examples/lanes"));
    let build = |settings: &str, flags: &str| {
        let command = format!(
            "rm -rf build; {settings} FORTMOD_VERIFY=1 FORTMOD_EXPLAIN=1 fortmod build --compiler flang-22 --device-flags=-U__x86_64__ -- {flags}"
        );
        space.sh(&command).ok().lacks(WARNING)
    };
    build(&server.executor, &space.cpu_device_flags());
    assert_eq!(space.offloaded_output("build/bin/p"), "host 8 device 64");
    build(&server.executor, &space.cpu_device_flags()).restored(2);
    assert_eq!(count(&space, &server.cache, "executions"), 2);

    let moving = server_that_moves_paths(&space);
    build(&moving.executor, &format!("-g -O2 {GFX90A_FLAGS}"));
    assert_eq!(count(&space, &moving.cache, "executions"), 2);
}

#[test]
fn a_worker_with_another_compiler_is_found_out_and_fills_no_cache() {
    let space = project();
    build_anew(&space, "");
    let clean = outputs(&space, "build");
    // The same size, date and version, and another name in each object's `.comment`.
    let real = space.output("gfortran -print-prog-name=f951");
    space.sh(&format!("LC_ALL=C sed 's/GCC: /gcc: /' {real} > ../f951 && chmod +x ../f951 && touch -r {real} ../f951")).ok();
    let server = Server::with(&format!(
        "--runner-arg=--bind-mount={}:{real}",
        space.root.with_file_name("f951").display()
    ));
    build_anew(&space, &server.executor)
        .warned_once("compiler differs")
        .says("f951");
    assert_eq!(count(&space, &server.cache, "executions"), 0);
    build_anew(&space, &server.cache).restored(FILES);
    assert_eq!(outputs(&space, "build"), clean);
    let doctor = format!("{} fortmod doctor -- gfortran", server.executor);
    space.sh(&doctor).exits(1).says("compiler differs");
}

#[test]
fn an_error_in_the_source_reads_as_it_does_locally() {
    let (server, space) = (Server::start(), Space::with(&[("e.f90", "x = (\nend\n")]));
    let compile = |settings: &str| {
        space
            .sh(&format!("{settings} fortmod compile -- gfortran -c e.f90"))
            .exits(1)
            .output
    };
    assert_eq!(compile(&server.executor), compile(""));
    assert_eq!(count(&space, &server.cache, "errors"), 0);
}

#[test]
fn platform_properties_reach_the_worker() {
    let (server, space) = (Server::start(), project());
    let settings = |platform: &str| {
        format!(
            "{} FORTMOD_REMOTE_READ_ONLY=1 FORTMOD_REMOTE_PLATFORM={platform}",
            server.executor
        )
    };
    build_anew(&space, &settings("OSFamily=aix")).warned_once("OSFamily");
    build_anew(&space, &settings("OSFamily=linux")).lacks(WARNING);
    assert_eq!(count(&space, &server.cache, "executions"), FILES);
}

#[test]
fn an_unedited_makefile_compiles_on_the_server() {
    let (server, space) = (Server::start(), project());
    space.write(
        "src/Makefile",
        "p: a.o b.o p.o\n\t$(FC) -o $@ $^\n%.o: %.f90\n\t$(FC) -c $<\n",
    );
    space
        .sh(&format!(
            "cd src && {} fortmod make -j3 FC=gfortran",
            server.executor
        ))
        .ok();
    assert_eq!(space.output("src/p"), "7");
    assert_eq!(count(&space, &server.cache, "executions"), FILES);
}

#[test]
fn random_edits_give_the_bytes_of_a_clean_build() {
    let server = Server::start();
    let setup = Setup {
        environment: &server.executor,
        ..Setup::gfortran(System::OwnNinja)
    };
    assert!(setup.agrees(12).compiled_remotely > 0);
    assert_eq!(count(&Space::new(), &server.cache, "errors"), 0);
}

#[test]
fn flang_without_offload_gives_the_local_bytes_too() {
    let (server, space) = (Server::start(), with_module("project"));
    space.sh("flang-22 -fsyntax-only -Jmod a.f90").ok();
    let command = "cd out && fortmod compile -- flang-22 -g -O2 -DTEXT=1 -I../mod -c ../src/w.F90";
    compare_with_local(&space, &server, command).lacks(WARNING);
    assert_eq!(count(&space, &server.cache, "executions"), 1);
}
