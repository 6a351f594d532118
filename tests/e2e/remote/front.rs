//! What stands between fortmod and the real server: nginx, or a relay that meddles with the bytes.

use super::server::{Listening, Server, free_port, setting};
use crate::space::Space;
use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

pub struct Nginx {
    pub listening: Listening,
    space: Space,
}

impl Nginx {
    /// `directives` go into the `server` block, after one that passes every call on.
    pub fn start(server: &Server, listen_options: &str, directives: &str) -> Self {
        let (space, port, upstream) = (Space::new(), free_port(), server.listening.port);
        let folders = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"]
            .map(|name| format!("{name}_temp_path {name};"))
            .join(" ");
        space.write("nginx.conf", format!(
            "user root; daemon off; master_process off; pid pid; events {{}}
            http {{ {folders} access_log access; client_max_body_size 0; http2 on;
              server {{ listen 127.0.0.1:{port} {listen_options}; location / {{ grpc_pass 127.0.0.1:{upstream}; }} {directives} }} }}"
        ));
        let listening = Listening::start(&space, port, "nginx -p \"$PWD\" -c nginx.conf -e stderr");
        Self { listening, space }
    }

    /// Answers the calls of `method` with a gRPC status. Returns the setting too.
    pub fn refusing(server: &Server, method: &str, code: u8) -> (Self, String) {
        let nginx = Self::start(
            server,
            "",
            &format!("location ~ /{method}$ {{ {} }}", answer(code)),
        );
        let setting = setting(&format!("grpc://127.0.0.1:{}", nginx.listening.port));
        (nginx, setting)
    }

    pub fn calls(&self, method: &str) -> usize {
        self.space
            .read("access")
            .matches(&format!("/{method} "))
            .count()
    }
}

/// nginx's directives for answering with a gRPC status.
pub fn answer(code: u8) -> String {
    format!("add_header content-type application/grpc; add_header grpc-status {code}; return 204;")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToServer,
    ToClient,
}

/// Starts a relay, and returns its setting. `meddle` gets each piece with the number of bytes
/// that went the same way before it, and breaks the connection by returning false.
pub fn relay(
    server: &Server,
    meddle: impl Fn(Direction, usize, &mut [u8]) -> bool + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("grpc://{}", listener.local_addr().unwrap());
    let (port, meddle) = (server.listening.port, Arc::new(meddle));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (direction, from, to) in [
                (Direction::ToServer, &client, &server),
                (Direction::ToClient, &server, &client),
            ] {
                let (mut from, mut to, meddle) = (
                    from.try_clone().unwrap(),
                    to.try_clone().unwrap(),
                    meddle.clone(),
                );
                thread::spawn(move || {
                    let (mut buffer, mut total) = (vec![0; 1 << 16], 0);
                    while let Ok(length @ 1..) = from.read(&mut buffer)
                        && meddle(direction, total, &mut buffer[..length])
                        && to.write_all(&buffer[..length]).is_ok()
                    {
                        total += length;
                    }
                    [from, to]
                        .iter()
                        .for_each(|end| drop(end.shutdown(Shutdown::Both)));
                });
            }
        }
    });
    setting(&url)
}
