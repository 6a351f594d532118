//! A buildbox-casd of the test's own.

use crate::space::Space;
use std::{
    net::{TcpListener, TcpStream},
    process::Child,
    thread,
    time::Duration,
};

/// What a worker sees of this machine. The tests' files are not among it.
const MOUNTS: [&str; 4] = [
    "/usr:/usr",
    "/usr/lib:/lib",
    "/usr/lib64:/lib64",
    "/etc:/etc",
];

/// A process that listens on the loopback interface, and ends when this is dropped.
pub struct Listening {
    pub port: u16,
    process: Child,
}

impl Listening {
    pub fn start(space: &Space, port: u16, command: &str) -> Self {
        let process = space
            .command(&format!("exec {command} >log 2>&1"))
            .spawn()
            .unwrap();
        let mut listening = Self { port, process };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(
                listening.process.try_wait().unwrap().is_none(),
                "{command}\n{}",
                space.read("log")
            );
            thread::sleep(Duration::from_millis(10));
        }
        listening
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

/// The setting for `url`, with nothing remembered of an earlier server that had this port.
pub fn setting(url: &str) -> String {
    let setting = format!("FORTMOD_REMOTE={url}");
    Space::new()
        .sh(&format!("{setting} fortmod cache clear"))
        .ok();
    setting
}

pub struct Server {
    pub listening: Listening,
    /// Words for a shell: the server as a cache, and as a cache and an executor.
    pub cache: String,
    pub executor: String,
    space: Space,
}

impl Server {
    pub fn start() -> Self {
        Self::with("")
    }

    /// With more of buildbox-casd's options.
    pub fn with(options: &str) -> Self {
        let (space, port) = (Space::new(), free_port());
        let mounts = MOUNTS
            .map(|mount| format!("--runner-arg=--bind-mount={mount}"))
            .join(" ");
        let runner = format!("--buildbox-run=\"$(command -v buildbox-run)\" {mounts}");
        let command = format!(
            "buildbox-casd --bind=127.0.0.1:{port} --jobs=2 --reserved=1M {runner} {options} \"$PWD/data\""
        );
        let listening = Listening::start(&space, port, &command);
        let cache = setting(&format!("grpc://127.0.0.1:{port}"));
        Self {
            listening,
            executor: format!("{cache} FORTMOD_REMOTE_EXECUTE=1"),
            cache,
            space,
        }
    }

    /// It then accepts connections, and answers none.
    pub fn freeze(&self) {
        self.space
            .sh(&format!("kill -STOP {}", self.listening.process.id()))
            .ok();
    }

    /// Where the server keeps the contents of a file, if it has them.
    pub fn blob_of(&self, space: &Space, file: &str) -> Option<String> {
        let sum = space.output(&format!("sha256sum < '{file}'"));
        let path = self
            .space
            .path(&format!("data/cas/objects/{}/{}", &sum[..2], &sum[2..64]));
        path.exists().then(|| path.display().to_string())
    }
}
