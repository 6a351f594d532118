//! All that the commands need of a remote server. `no_remote.rs` stands in without the `remote` feature.

use crate::display::size;
use fortmod_compile::{Request, Shortcuts};
use fortmod_remote::Remote;
use fortmod_scanner::Result;
use std::sync::Arc;

pub use fortmod_remote::examine;

/// Refuses malformed settings, before a build folder records them.
pub fn check_settings(shortcuts: &Shortcuts) -> Result<()> {
    Remote::new(shortcuts).map(drop)
}

/// Gives the request the server that its settings name.
pub fn attach(mut request: Request) -> Result<Request> {
    if let Some(remote) = Remote::new(&request.shortcuts)?.map(Arc::new) {
        request.remote_store = Some(remote.clone());
        request.executor = Some(remote);
    }
    Ok(request)
}

/// The lines for `fortmod cache stats`.
pub fn statistics(shortcuts: &Shortcuts) -> Result<Vec<String>> {
    let Some(remote) = Remote::new(shortcuts)? else {
        return Ok(Vec::new());
    };
    let counts = remote.statistics();
    Ok(vec![
        format!("remote: {}", remote.address),
        format!("remote hits: {}", counts.hits),
        format!("remote misses: {}", counts.misses),
        format!("remote errors: {}", counts.errors),
        format!("remote uploads: {}", counts.uploads),
        format!("remote executions: {}", counts.executions),
        format!("remote calls: {}", counts.calls),
        format!("remote bytes sent: {}", size(counts.bytes_sent)),
        format!("remote bytes received: {}", size(counts.bytes_received)),
    ])
}

pub fn clear(shortcuts: &Shortcuts) -> Result<()> {
    Remote::new(shortcuts).map(|remote| remote.iter().for_each(Remote::clear))
}
