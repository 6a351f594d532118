//! A failing server costs local compiles and one warning.

use super::{
    cache::LARGE,
    front::{Direction, Nginx, relay},
    server::{free_port, setting},
    *,
};
use std::sync::atomic::{AtomicBool, Ordering};

const EXECUTE: &str = "FORTMOD_REMOTE_EXECUTE=1";

#[test]
fn a_server_that_is_down_is_named_once_in_each_build() {
    let (space, down) = (
        project(),
        setting(&format!("grpc://127.0.0.1:{}", free_port())),
    );
    for _ in 0..2 {
        build_anew(&space, &format!("{down} {EXECUTE}"))
            .warned_once("cannot be reached (Connection refused");
    }
    assert!(count(&space, &down, "errors") >= 2 * FILES);
}

#[test]
fn a_server_that_hangs_is_waited_for_once() {
    let (server, space) = (Server::start(), project());
    server.freeze();
    build_anew(
        &space,
        &format!("{} FORTMOD_REMOTE_TIMEOUT=1", server.executor),
    )
    .warned_once("does not answer in time");
    assert_eq!(count(&space, &server.cache, "calls"), 1);
}

#[test]
fn a_server_that_falls_silent_during_an_action_is_not_waited_for() {
    let (server, space) = (Server::start(), project());
    // The only message that names the outputs on their way back is the action's result.
    let stalling = relay(&server, |direction, _, bytes| {
        if direction == Direction::ToClient && find(bytes, "fortmod-logs").is_some() {
            std::thread::sleep(std::time::Duration::from_secs(600));
        }
        true
    });
    build_anew(
        &space,
        &format!("{stalling} {EXECUTE} FORTMOD_REMOTE_TIMEOUT=3"),
    )
    .warned_once("does not answer in time");
}

#[test]
fn a_full_server_is_left_alone_for_uploads() {
    let server = Server::with("--quota-high=1M --protect-session-blobs");
    let space = project();
    space.edit(
        "src/a.f90",
        "contains",
        "integer :: table(400000) = 7\ncontains",
    );
    build_anew(&space, &server.cache).warned_once("results stay on this machine");
    assert_eq!(count(&space, &server.cache, "misses"), FILES);
}

#[test]
fn a_transient_code_is_retried_and_a_refusal_is_not() {
    let (server, space) = (Server::start(), project());
    for (method, code, calls, message) in [
        ("Execute", 14, 4, "Unavailable"),
        ("Execute", 12, 1, "does not run actions"),
        ("UpdateActionResult", 7, 1, "FORTMOD_REMOTE_READ_ONLY"),
    ] {
        let (nginx, setting) = Nginx::refusing(&server, method, code);
        build_anew(
            &space,
            &format!("{setting} {EXECUTE} FFLAGS=-fmax-errors={code}"),
        )
        .warned_once(message);
        assert_eq!(nginx.calls(method), calls);
    }
}

#[test]
fn a_connection_that_breaks_once_during_an_action_goes_unnoticed() {
    let (server, space) = (Server::start(), project());
    let has_broken = AtomicBool::new(false);
    let flaky = relay(&server, move |direction, _, bytes| {
        direction == Direction::ToServer
            || find(bytes, "fortmod-logs").is_none()
            || has_broken.swap(true, Ordering::Relaxed)
    });
    build_anew(
        &space,
        &format!("{flaky} {EXECUTE} FORTMOD_LOG=fortmod_remote=debug"),
    )
    .says("WaitExecution")
    .lacks(WARNING);
    assert_eq!(count(&space, &flaky, "executions"), FILES);
}

#[test]
fn an_upload_that_is_cut_off_leaves_nothing_behind_and_a_download_goes_on() {
    let (server, space) = (Server::start(), Space::with(&[("large.f90", LARGE)]));
    let compile = |setting: &str| {
        space
            .sh(&format!(
                "rm -f large.o; {setting} fortmod compile --explain -- gfortran -c large.f90"
            ))
            .ok()
    };
    let cutting = |cut| {
        relay(&server, move |direction, before, _| {
            direction != cut || before < 2_500_000
        })
    };
    compile(&cutting(Direction::ToServer)).warned_once("cannot be reached");
    compile(&server.cache).restored(0).lacks(WARNING);
    let whole = outputs(&space, ".");
    compile(&cutting(Direction::ToClient))
        .restored(1)
        .lacks(WARNING);
    assert_eq!(outputs(&space, "."), whole);
}

#[test]
fn an_evicted_or_damaged_object_is_compiled_again() {
    let (server, space) = (Server::start(), project());
    build_anew(&space, &server.cache);
    let clean = outputs(&space, "build");
    let blob = |name: &str| {
        server
            .blob_of(
                &space,
                &space.output(&format!("find build -name '{name}*.o'")),
            )
            .unwrap()
    };
    space.sh(&format!("rm -f {}", blob("a"))).ok();
    build_anew(&space, &server.cache).restored(FILES - 1);
    build_anew(&space, &server.cache).restored(FILES);

    space
        .sh(&format!(
            "LC_ALL=C sed -i 's/GCC: /gcc: /' {} {}",
            blob("a"),
            blob("p")
        ))
        .ok();
    build_anew(&space, &server.cache)
        .restored(FILES - 2)
        .warned_once("does not match its digest");
    assert_eq!(outputs(&space, "build"), clean);
}

#[test]
fn a_blob_that_goes_after_the_lookup_is_compiled_again() {
    let (server, space) = (Server::start(), project());
    build_anew(&space, &server.cache);
    let (_nginx, evicting) = Nginx::refusing(&server, "BatchReadBlobs", 5);
    build_anew(&space, &evicting)
        .restored(0)
        .warned_once("evicted");
}

#[test]
fn a_path_that_the_server_names_is_never_written() {
    let (server, space) = (Server::start(), project());
    build_anew(&space, &server.cache);
    let renaming = |old: &'static str, new: &'static str| {
        relay(&server, move |direction, _, bytes| {
            while let Some(at) = find(bytes, old).filter(|_| direction == Direction::ToClient) {
                bytes[at..at + new.len()].copy_from_slice(new.as_bytes());
            }
            true
        })
    };
    build_anew(&space, &renaming("\x06object", "\x06../out"))
        .restored(0)
        .warned_once("not the one asked for");
    build_anew(
        &space,
        &format!("{} {EXECUTE} FFLAGS=-O1", renaming("/a.mod\x12", "/../ou")),
    )
    .warned_once("its result lacks a.mod");
    assert_eq!(space.output("find .. -name 'ou' -o -name out -type f"), "");
}

#[test]
fn a_wrong_setting_is_refused_before_the_build_folder_records_it() {
    let space = project();
    for (setting, message) in [
        (
            "FORTMOD_REMOTE=http://127.0.0.1:1",
            "write grpc://HOST:PORT",
        ),
        (
            "FORTMOD_REMOTE=grpc://me:sesame@127.0.0.1:1",
            "FORTMOD_REMOTE_HEADERS",
        ),
        (
            "FORTMOD_REMOTE=grpc://127.0.0.1:1 FORTMOD_REMOTE_HEADERS=sesame",
            "is no header",
        ),
    ] {
        space
            .sh(&format!("{setting} {BUILD}"))
            .exits(2)
            .says(message)
            .lacks("sesame");
        space.sh("grep -r sesame .").exits(1);
    }
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes
        .windows(text.len())
        .position(|window| window == text.as_bytes())
}
