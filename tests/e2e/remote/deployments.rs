//! The limits and habits of Buildbarn, BuildGrid, NativeLink, bazel-remote and the proxies before them.

use super::{
    mock::*,
    server::{free_port, setting},
    *,
};
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::*,
    google::{longrunning::CancelOperationRequest, protobuf::Any, rpc},
};
use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    os::unix::process::ExitStatusExt,
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

const INVALID_ARGUMENT: i32 = 3;
const UNAVAILABLE: i32 = 14;
const COMPILE: &str = "FORTMOD_REMOTE_EXECUTE=1 exec fortmod compile -- gfortran -c src/a.f90";

/// The first of its three objects has 400 kB.
fn project_with_a_table() -> Space {
    let space = project();
    space.edit(
        "src/a.f90",
        "contains",
        "integer :: table(100000) = 7\ncontains",
    );
    space
}

#[test]
fn a_batch_above_an_unstated_limit_goes_through_bytestream() {
    let mock = Mock::start(|call| {
        let size = match call.method.as_str() {
            "BatchUpdateBlobs" => call.messages[0].len() as i64,
            "BatchReadBlobs" => call
                .question::<BatchReadBlobsRequest>()
                .digests
                .iter()
                .map(|digest| digest.size_bytes)
                .sum(),
            _ => 0,
        };
        (size > 100_000).then(|| Reply::code(INVALID_ARGUMENT))
    });
    let space = project_with_a_table();
    build_anew(&space, &mock.setting).lacks(WARNING);
    let compiled = outputs(&space, "build");
    build_anew(&space, &mock.setting)
        .restored(FILES)
        .lacks(WARNING);
    assert_eq!(outputs(&space, "build"), compiled);
}

#[test]
fn a_blob_that_is_too_large_stays_here_alone_whether_or_not_the_limit_is_stated() {
    for stated in [100_000, 0] {
        let mock = Mock::start(move |call| match call.method.as_str() {
            "GetCapabilities" => Some(Reply::capabilities(stated)),
            _ => (call.messages.concat().len() > 100_000).then(|| Reply::code(INVALID_ARGUMENT)),
        });
        let space = project_with_a_table();
        build_anew(&space, &mock.setting).warned_once("takes no file of");
        build_anew(&space, &mock.setting).restored(FILES - 1);
        assert_eq!(mock.calls("Write").is_empty(), stated > 0);
    }
}

#[test]
fn calls_name_the_digest_function_and_their_build() {
    let (mock, space) = (Mock::start(|_| None), project());
    let builds =
        || HashSet::<_>::from_iter(mock.calls("").into_iter().map(|call| call.invocation_id));
    build_anew(
        &space,
        &format!("{} FORTMOD_REMOTE_EXECUTE=1", mock.setting),
    );
    assert_eq!(builds().len(), 1);
    build_anew(&space, &mock.setting).restored(FILES);
    assert_eq!(builds().len(), 2);
    let first = |method| mock.calls(method).remove(0);
    let named = [
        first("FindMissingBlobs")
            .question::<FindMissingBlobsRequest>()
            .digest_function,
        first("BatchUpdateBlobs")
            .question::<BatchUpdateBlobsRequest>()
            .digest_function,
        first("BatchReadBlobs")
            .question::<BatchReadBlobsRequest>()
            .digest_function,
        first("GetActionResult")
            .question::<GetActionResultRequest>()
            .digest_function,
        first("UpdateActionResult")
            .question::<UpdateActionResultRequest>()
            .digest_function,
        first("Execute")
            .question::<ExecuteRequest>()
            .digest_function,
    ];
    assert_eq!(named, [digest_function::Value::Sha256 as i32; 6]);
}

#[test]
fn the_delay_that_a_server_asks_for_is_kept_or_the_server_is_left_alone() {
    let asking_once_for = |seconds: u8| {
        let count = AtomicUsize::new(0);
        Mock::start(move |_| {
            let info = Any {
                type_url: "type.googleapis.com/google.rpc.RetryInfo".into(),
                value: vec![0x0a, 2, 0x08, seconds],
            };
            let status = rpc::Status {
                code: UNAVAILABLE,
                details: vec![info],
                ..Default::default()
            };
            (count.fetch_add(1, Ordering::Relaxed) == 0).then(|| Reply {
                messages: Vec::new(),
                status: Some(status),
            })
        })
    };
    let (mock, space) = (asking_once_for(1), project());
    build_anew(&space, &mock.setting).lacks(WARNING);
    let calls = mock.calls("");
    assert!(calls[1].time - calls[0].time >= Duration::from_secs(1));

    let mock = asking_once_for(100);
    build_anew(&space, &mock.setting).warned_once("Unavailable");
    assert_eq!(mock.calls("").len(), 1);
}

#[test]
fn a_queued_action_is_waited_for_through_any_number_of_cut_streams() {
    const CUTS: usize = 8;
    let count = AtomicUsize::new(0);
    let mock = Mock::start(move |call| {
        (call.method.contains("Execut") && count.fetch_add(1, Ordering::Relaxed) < CUTS).then(
            || Reply {
                status: Reply::code(UNAVAILABLE).status,
                ..Reply::queued()
            },
        )
    });
    project().sh(&format!("{} {COMPILE}", mock.setting)).ok();
    assert_eq!(mock.calls("WaitExecution").len(), CUTS);
}

#[test]
fn an_action_is_cancelled_after_the_timeout_and_after_an_interrupt() {
    let (waits, is_waiting) = mpsc::channel();
    let mock = Mock::start(move |call| match call.method.as_str() {
        "Execute" => Some(Reply {
            status: Reply::code(UNAVAILABLE).status,
            ..Reply::queued()
        }),
        "WaitExecution" => waits.send(()).ok().map(|()| Reply::queued()),
        _ => None,
    });
    let space = project();
    let mut compile = space
        .command(&format!("{} {COMPILE}", mock.setting))
        .spawn()
        .unwrap();
    is_waiting.recv_timeout(Duration::from_secs(60)).unwrap();
    space.sh(&format!("kill -TERM {}", compile.id())).ok();
    assert_eq!(compile.wait().unwrap().signal(), Some(15));
    assert!(!space.exists("a.o"));

    space
        .sh(&format!(
            "{} FORTMOD_REMOTE_EXECUTE_TIMEOUT=3 {COMPILE}",
            mock.setting
        ))
        .ok()
        .warned_once("in 3 s");
    let cancelled = mock.calls("CancelOperation").into_iter();
    let names = cancelled.map(|call| call.question::<CancelOperationRequest>().name);
    assert_eq!(Vec::from_iter(names), ["operations/1"; 2]);
}

/// An HTTP proxy that wants the password `me:sesame`, and leads every tunnel to `port`.
fn proxy_to(port: u16) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
            if !(head.starts_with("CONNECT 127.0.0.2:") && head.contains("Basic bWU6c2VzYW1l")) {
                drop(client.write_all(b"HTTP/1.1 407 \r\n\r\n"));
                continue;
            }
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
            for (mut from, mut to) in [(client, server), back] {
                thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    address
}

#[test]
fn https_proxy_leads_to_a_server_that_is_not_in_no_proxy() {
    let (mock, space) = (Mock::start(|_| None), project());
    let (proxy, closed) = (
        proxy_to(mock.port),
        setting(&format!("grpc://127.0.0.2:{}", free_port())),
    );
    let through = |user: &str, except: &str| {
        build_anew(
            &space,
            &format!("{closed} https_proxy=http://{user}@{proxy} no_proxy={except}"),
        )
    };
    through("me:sesame", "localhost").lacks(WARNING);
    through("me:sesame", "localhost").restored(FILES);
    through("me:sesame", "127.0.0.0/8").warned_once("Connection refused");
    through("me:barley", "localhost")
        .warned_once("through the proxy")
        .lacks("barley");
}
