//! Reaches the server through the HTTP proxy in `https_proxy`, as gRPC's own clients do.

use crate::Address;
use fortmod_scanner::environment::variable;
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::Matcher,
};
use tonic::codegen::http::Uri;

const THIS_MACHINE: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// None where the server is to be called directly.
pub fn tunnel_to(address: &Address) -> Option<Tunnel<HttpConnector>> {
    let either = |name: &str| variable(name).or_else(|| variable(&name.to_uppercase()));
    let server: Uri = address.http_url().parse().ok()?;
    if THIS_MACHINE.contains(&server.host()?) {
        return None;
    }
    let proxy = Matcher::builder()
        .all(either("https_proxy")?)
        .no(either("no_proxy").unwrap_or_default())
        .build()
        .intercept(&server)?;
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let tunnel = Tunnel::new(proxy.uri().clone(), connector);
    Some(match proxy.basic_auth() {
        Some(credentials) => tunnel.with_auth(credentials.clone()),
        None => tunnel,
    })
}
