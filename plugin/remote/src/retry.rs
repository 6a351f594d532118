//! When a failed call is tried again.

use crate::connection::{Answer, Connection};
use bazel_remote_apis::google::{protobuf, rpc};
use prost::Message;
use std::{
    cell::Cell,
    time::{Duration, Instant},
};
use tonic::{Code, Status};

/// The pauses before each further try.
const BACKOFF_MILLISECONDS: [u64; 3] = [50, 200, 800];
/// The pause before a stream that was cut is taken up again.
const RESUME_MILLISECONDS: u64 = 200;

impl Connection {
    /// Tries again after the codes that the specification calls transient, and after a broken connection.
    pub async fn retrying<T>(&self, attempt: impl AsyncFnMut() -> Answer<T>) -> Answer<T> {
        self.resuming(&Cell::default(), attempt).await
    }

    /// As `retrying`, for a stream that a proxy may cut any number of times. A try that sets
    /// `has_advanced` starts the count of tries afresh.
    pub async fn resuming<T>(
        &self,
        has_advanced: &Cell<bool>,
        mut attempt: impl AsyncFnMut() -> Answer<T>,
    ) -> Answer<T> {
        let backoff = || BACKOFF_MILLISECONDS.into_iter().filter(|_| self.retries);
        let mut pauses = backoff();
        loop {
            let started = Instant::now();
            let status = match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(status) => status,
            };
            let asked = requested_delay(&status).unwrap_or_default();
            self.slowest_failure
                .update(|slowest| slowest.max(started.elapsed()).max(asked));
            let pause = if has_advanced.take() {
                pauses = backoff();
                Some(RESUME_MILLISECONDS)
            } else {
                pauses.next()
            };
            // Compiling here is better than a long wait.
            let (Some(pause), true) = (pause, is_transient(&status) && asked <= self.call_timeout)
            else {
                return Err(status);
            };
            tracing::debug!(code = ?status.code(), ?asked, "trying again: {}", status.message());
            // The jitter keeps parallel compiles from coming back all at once.
            let jittered = Duration::from_millis(fastrand::u64(pause / 2..=pause));
            tokio::time::sleep(asked + jittered).await;
        }
    }
}

fn is_transient(status: &Status) -> bool {
    matches!(
        status.code(),
        Code::Unavailable
            | Code::ResourceExhausted
            | Code::Aborted
            | Code::Internal
            | Code::Unknown
            | Code::Cancelled
    )
}

/// `google.rpc.RetryInfo`, which the protocol's crate lacks.
#[derive(Clone, Message)]
struct RetryInfo {
    #[prost(message, optional, tag = "1")]
    retry_delay: Option<protobuf::Duration>,
}

fn requested_delay(status: &Status) -> Option<Duration> {
    let details = rpc::Status::decode(status.details()).ok()?.details;
    let info = details
        .iter()
        .find(|detail| detail.type_url.ends_with("/google.rpc.RetryInfo"))?;
    let delay = RetryInfo::decode(&*info.value).ok()?.retry_delay?;
    Duration::try_from_secs_f64(delay.seconds as f64 + f64::from(delay.nanos) / 1e9).ok()
}
