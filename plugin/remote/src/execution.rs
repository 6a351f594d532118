//! Runs an action on the server and waits for its result.

use crate::{
    blobs::Blobs,
    connection::{Answer, Connection, reported},
    failure::{Failure, Result, Scope},
    storage::Storage,
};
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::{
        ActionResult, Digest, ExecuteRequest, ExecuteResponse, WaitExecutionRequest,
    },
    google::longrunning::{Operation, operation},
};
use futures_util::future::{Either, select};
use prost::Message;
use std::{pin::pin, time::Duration};
use tonic::{Code, Status};

/// `blobs` holds the action and all that it refers to.
pub async fn execute(
    storage: &Storage,
    action: &Digest,
    blobs: &Blobs,
    limit: Duration,
) -> Result<ActionResult> {
    let connection = &storage.connection;
    let run = async || {
        let mut operation = None;
        connection
            .retrying(async || follow(connection, action, &mut operation).await)
            .await
    };
    let work = async {
        storage.upload_missing(blobs).await?;
        match run().await {
            // The server evicted an input after it said that it had it.
            Err(status) if status.code() == Code::FailedPrecondition => {
                storage.upload_missing(blobs).await?;
                run().await
            }
            result => result,
        }
        .map_err(|status| match status.code() {
            Code::DeadlineExceeded => too_slow(limit),
            _ => Failure::of_call(Scope::Execution)(status),
        })
    };
    match tokio::time::timeout(limit, select(pin!(work), pin!(until_silent(connection)))).await {
        Ok(Either::Left((result, _))) => result,
        Ok(Either::Right((failure, _))) => Err(failure),
        Err(_) => Err(too_slow(limit)),
    }
}

fn too_slow(limit: Duration) -> Failure {
    Failure::new(Scope::Execution, format!("did not finish a compile in {} s", limit.as_secs_f64()))
        .help("check that a worker has the properties in FORTMOD_REMOTE_PLATFORM, or raise FORTMOD_REMOTE_EXECUTE_TIMEOUT")
}

/// Tells a long compile from a server that has stopped. HTTP/2 pings would do it, but servers
/// close connections that send them more often than every few minutes.
async fn until_silent(connection: &Connection) -> Failure {
    loop {
        tokio::time::sleep(connection.call_timeout).await;
        if let Err(status) = connection.ask_capabilities().await
            && status.code() == Code::DeadlineExceeded
        {
            connection.slowest_failure.set(connection.call_timeout);
            return Failure::of_call(Scope::Server)(status);
        }
    }
}

/// One try. `operation` keeps the name of a running action, so that the next try takes it up again.
async fn follow(
    connection: &Connection,
    action: &Digest,
    operation: &mut Option<String>,
) -> Answer<ActionResult> {
    let is_resumed = operation.is_some();
    let last = match wait(connection, action, operation).await {
        // A server that was restarted has forgotten the operation.
        Err(status)
            if is_resumed && matches!(status.code(), Code::NotFound | Code::Unimplemented) =>
        {
            *operation = None;
            wait(connection, action, operation).await
        }
        last => last,
    }?;
    *operation = None;
    let response = match last.result {
        Some(operation::Result::Response(any)) => {
            ExecuteResponse::decode(&*any.value).unwrap_or_default()
        }
        Some(operation::Result::Error(status)) => ExecuteResponse {
            status: Some(status),
            ..Default::default()
        },
        None => ExecuteResponse::default(),
    };
    reported(response.status)?;
    response
        .result
        .ok_or_else(|| Status::internal("the action has no result"))
}

/// Reads the updates of an operation, and returns the last.
async fn wait(
    connection: &Connection,
    action: &Digest,
    operation: &mut Option<String>,
) -> Answer<Operation> {
    let mut updates = match operation.clone() {
        Some(name) => {
            connection
                .open_stream(
                    "/build.bazel.remote.execution.v2.Execution/WaitExecution",
                    WaitExecutionRequest { name },
                )
                .await?
        }
        None => {
            let question = ExecuteRequest {
                instance_name: connection.address.instance.clone(),
                action_digest: Some(action.clone()),
                skip_cache_lookup: true,
                inline_stdout: true,
                ..Default::default()
            };
            connection
                .open_stream(
                    "/build.bazel.remote.execution.v2.Execution/Execute",
                    question,
                )
                .await?
        }
    };
    while let Some(update) = connection.next::<Operation>(&mut updates).await? {
        if update.done {
            return Ok(update);
        }
        *operation = Some(update.name);
    }
    Err(Status::unavailable(
        "its updates ended before the action did",
    ))
}
