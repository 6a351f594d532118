//! Runs an action on the server and waits for its result.

use crate::{
    blobs::{Blobs, DIGEST_FUNCTION},
    connection::{Answer, Connection, reported, within},
    failure::{Failure, Result, Scope},
    interrupt::HeldSignals,
    storage::Storage,
};
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::{
        ActionResult, Digest, ExecuteRequest, ExecuteResponse, WaitExecutionRequest,
    },
    google::longrunning::{CancelOperationRequest, Operation, operation},
};
use futures_util::future::{Either, select};
use prost::Message;
use std::{
    cell::{Cell, RefCell},
    pin::pin,
    time::Duration,
};
use tonic::{Code, Status};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

/// What is known of the action on the server.
#[derive(Default)]
struct Progress {
    /// The name of the operation while it runs, so that the next try takes it up again.
    operation: RefCell<Option<String>>,
    /// Set by each answer to WaitExecution that says that it still runs.
    is_alive: Cell<bool>,
}

/// `blobs` holds the action and all that it refers to.
pub async fn execute(
    storage: &Storage,
    action: &Digest,
    blobs: &Blobs,
    limit: Duration,
) -> Result<ActionResult> {
    let connection = &storage.connection;
    let progress = Progress::default();
    let run = async || {
        connection
            .resuming(&progress.is_alive, async || {
                follow(connection, action, &progress).await
            })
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
    let signals = HeldSignals::hold();
    let given_up = async {
        match select(
            pin!(until_silent(connection)),
            pin!(signals.until_one_arrives()),
        )
        .await
        {
            Either::Left((failure, _)) => Err(failure),
            Either::Right(_) => Err(Failure::new(Scope::Compile, "was interrupted")),
        }
    };
    let result = match tokio::time::timeout(limit, select(pin!(work), pin!(given_up))).await {
        Ok(Either::Left((result, _)) | Either::Right((result, _))) => result,
        Err(_) => Err(too_slow(limit)),
    };
    if let Some(name) = progress.operation.take() {
        cancel(connection, name).await;
    }
    result
}

/// Some servers keep an action whose client has gone, and run it later. Others lack this call.
async fn cancel(connection: &Connection, name: String) {
    const METHOD: &str = "/google.longrunning.Operations/CancelOperation";
    let call = connection.unary::<_, ()>(METHOD, CancelOperationRequest { name }, 0);
    if let Err(status) = within(CANCEL_TIMEOUT, call).await {
        tracing::debug!(code = ?status.code(), "the action was not cancelled");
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

/// One try.
async fn follow(
    connection: &Connection,
    action: &Digest,
    progress: &Progress,
) -> Answer<ActionResult> {
    let is_resumed = progress.operation.borrow().is_some();
    let last = match wait(connection, action, progress).await {
        // A server that was restarted has forgotten the operation.
        Err(status)
            if is_resumed && matches!(status.code(), Code::NotFound | Code::Unimplemented) =>
        {
            progress.operation.take();
            wait(connection, action, progress).await
        }
        last => last,
    }?;
    progress.operation.take();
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
async fn wait(connection: &Connection, action: &Digest, progress: &Progress) -> Answer<Operation> {
    let resumed = progress.operation.borrow().clone();
    let is_resumed = resumed.is_some();
    let mut updates = match resumed {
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
                digest_function: DIGEST_FUNCTION,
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
        progress.operation.replace(Some(update.name));
        progress.is_alive.set(is_resumed);
    }
    Err(Status::unavailable(
        "its updates ended before the action did",
    ))
}
