//! What the server says that it can do.

use crate::{
    connection::{Answer, Connection},
    failure::{Failure, Result, Scope},
};
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    GetCapabilitiesRequest, ServerCapabilities, digest_function,
};

/// Well under gRPC's usual limit of 4 MiB for a message, which applies where the server states none.
const LARGEST_BATCH: usize = 3 << 20;

pub struct Capabilities {
    /// The most bytes in one batch of blobs.
    pub batch_limit: usize,
    pub accepts_results: bool,
    pub executes: bool,
}

impl Connection {
    pub async fn capabilities(&self) -> Result<Capabilities> {
        let all = self.retrying(async || self.ask_capabilities().await).await;
        let all = all.map_err(Failure::of_call(Scope::Server))?;
        let cache = all.cache_capabilities.unwrap_or_default();
        if !cache
            .digest_functions
            .contains(&(digest_function::Value::Sha256 as i32))
        {
            return Err(
                Failure::new(Scope::Server, "has no cache with SHA-256 digests")
                    .help("name a server or an instance that uses SHA-256"),
            );
        }
        Ok(Capabilities {
            batch_limit: match usize::try_from(cache.max_batch_total_size_bytes) {
                Ok(limit @ 1..) => limit.min(LARGEST_BATCH),
                _ => LARGEST_BATCH,
            },
            accepts_results: cache
                .action_cache_update_capabilities
                .is_some_and(|update| update.update_enabled),
            executes: all
                .execution_capabilities
                .is_some_and(|execution| execution.exec_enabled),
        })
    }

    pub async fn ask_capabilities(&self) -> Answer<ServerCapabilities> {
        let question = GetCapabilitiesRequest {
            instance_name: self.address.instance.clone(),
        };
        self.unary(
            "/build.bazel.remote.execution.v2.Capabilities/GetCapabilities",
            question,
            0,
        )
        .await
    }
}
