//! The server as a cache.

use super::{server::setting, *};

#[test]
fn another_checkout_with_another_home_gets_the_bytes_of_a_clean_build() {
    let (server, first, second) = (Server::start(), project(), project());
    build_anew(&first, &server.cache).restored(0).lacks(WARNING);
    let figures =
        ["misses", "uploads", "hits", "errors"].map(|name| count(&first, &server.cache, name));
    assert_eq!(figures, [FILES, FILES, 0, 0]);

    build_anew(&second, "");
    let clean = outputs(&second, "build");
    let elsewhere = format!(
        "HOME=$PWD/../home XDG_CACHE_HOME=$PWD/../home/cache FORTMOD_CACHE_DIR=../cache {}",
        server.cache
    );
    build_anew(&second, &elsewhere).restored(FILES);
    assert_eq!(outputs(&second, "build"), clean);
    assert_eq!(
        ["hits", "uploads"].map(|name| count(&second, &elsewhere, name)),
        [FILES, 0]
    );

    // The local cache now has the entries, and is asked first.
    let calls = count(&second, &elsewhere, "calls");
    build_anew(&second, &elsewhere).restored(FILES);
    assert_eq!(count(&second, &elsewhere, "calls"), calls);

    second.edit("src/n.inc", "7", "8");
    second.sh(&format!("{elsewhere} {BUILD}")).ok();
    assert_eq!(second.output("build/bin/p"), "8");
}

#[test]
fn cmake_records_the_server_but_no_token_and_hits_from_another_folder() {
    let server = Server::start();
    for hits in [0, FILES] {
        let space = project();
        space.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.25)\nproject(p Fortran)\nadd_executable(p src/a.f90 src/b.f90 src/p.f90)\n");
        let hook = "-DCMAKE_PROJECT_INCLUDE=\"$(fortmod cmake-dir)/FortmodAll.cmake\"";
        let settings = format!(
            "{} FORTMOD_BASE_DIR=$PWD FORTMOD_REMOTE_HEADERS=x-key=sesame",
            server.executor
        );
        space
            .sh(&format!(
                "{settings} FC=gfortran cmake -B build -G Ninja {hook}"
            ))
            .ok();
        space.ninja().ok().lacks(WARNING);
        assert_eq!(space.output("build/p"), "7");
        assert_eq!(
            ["hits", "executions"].map(|name| count(&space, &server.cache, name)),
            [hits, FILES]
        );
        space.sh("grep -r sesame build").exits(1);
    }
}

#[test]
fn a_read_only_build_takes_and_never_gives() {
    let (server, space) = (Server::start(), project());
    let read_only = format!("{} FORTMOD_REMOTE_READ_ONLY=1", server.cache);
    build_anew(&space, &read_only);
    // The build folder has recorded it.
    space.sh("ninja -C build -t clean && ninja -C build").ok();
    assert_eq!(count(&space, &server.cache, "misses"), 2 * FILES);
    build_anew(&space, &server.cache).restored(0);
    build_anew(&space, &read_only).restored(FILES);
}

/// Its object is larger than a gRPC message may be.
pub const LARGE: &str = "module large\ninteger :: table(1200000) = 7\nend\n";

#[test]
fn a_large_object_goes_both_ways_and_each_instance_has_its_own() {
    let server = Server::with("--local-server-instance=team/a");
    let space = Space::with(&[("large.f90", LARGE)]);
    let url = format!("grpc://127.0.0.1:{}", server.listening.port);
    let compile = |setting: &str| {
        space.sh(&format!("rm -f large.o; {setting} FORTMOD_LOG=fortmod_remote=debug fortmod compile --explain -- gfortran -c large.f90")).ok()
    };
    let instance = setting(&format!("{url}/team/a"));
    compile(&instance).says("ByteStream/Write").lacks(WARNING);
    let compiled = outputs(&space, ".");
    compile(&instance).says("ByteStream/Read").restored(1);
    assert_eq!(outputs(&space, "."), compiled);
    compile(&setting(&format!("{url}/team/b"))).warned_once("instance name");
}

#[test]
fn doctor_checks_the_connection() {
    let (server, space) = (Server::start(), Space::new());
    let doctor = format!("{} fortmod doctor -- gfortran", server.executor);
    space.sh(&doctor).ok().says("runs compiles");
    drop(server);
    space.sh(&doctor).exits(1).says("cannot be reached");
}

#[test]
fn without_a_server_no_runtime_is_started() {
    let (server, space) = (Server::start(), project());
    let trace = |setting: &str| {
        space.sh(&format!("{setting} strace -e trace=epoll_create1,socket fortmod compile -- gfortran -c src/a.f90")).ok()
    };
    trace(&server.cache).says("epoll_create1").says("socket");
    trace("").lacks("epoll_create1").lacks("socket");
}

#[test]
fn ifx_shares_its_results_and_generates_its_code_here() {
    let (server, first, second) = (Server::start(), project(), project());
    let build = |space: &Space, settings: &str| {
        space
            .sh(&format!(
                "FORTMOD_EXPLAIN=1 {settings} fortmod build --compiler ifx"
            ))
            .ok()
    };
    build(&first, &server.executor)
        .restored(0)
        .lacks("compiled remotely")
        .lacks(WARNING);
    build(&second, &server.cache).restored(FILES);
    assert_eq!(outputs(&second, "build"), outputs(&first, "build"));
    assert_eq!(second.output("build/bin/p"), "7");
}
