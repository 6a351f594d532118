//! What the server says that it can do.

use crate::{
    blobs::DIGEST_FUNCTION,
    connection::{Answer, Connection},
    failure::{Failure, Result, Scope},
};
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    GetCapabilitiesRequest, ServerCapabilities,
};
use serde::{Deserialize, Serialize};

/// Well under gRPC's usual limit of 4 MiB for a message.
const LARGEST_BATCH: usize = 3 << 20;
/// A server that states no limit may still have one. Buildbarn's sample deployments have 2 MiB.
const BATCH_WHERE_UNSTATED: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SizeLimits {
    /// The most bytes in one batch of blobs.
    pub batch: usize,
    /// The most bytes in one blob, if the server says.
    pub blob: Option<i64>,
}

pub struct Capabilities {
    pub limits: SizeLimits,
    pub accepts_results: bool,
    pub executes: bool,
}

impl Connection {
    pub async fn capabilities(&self) -> Result<Capabilities> {
        let all = self.retrying(async || self.ask_capabilities().await).await;
        let all = all.map_err(Failure::of_call(Scope::Server))?;
        let cache = all.cache_capabilities.unwrap_or_default();
        if !cache.digest_functions.contains(&DIGEST_FUNCTION) {
            return Err(
                Failure::new(Scope::Server, "has no cache with SHA-256 digests")
                    .help("name a server or an instance that uses SHA-256"),
            );
        }
        Ok(Capabilities {
            limits: SizeLimits {
                batch: match usize::try_from(cache.max_batch_total_size_bytes) {
                    Ok(limit @ 1..) => limit.min(LARGEST_BATCH),
                    _ => BATCH_WHERE_UNSTATED,
                },
                blob: Some(cache.max_cas_blob_size_bytes).filter(|limit| *limit > 0),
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
