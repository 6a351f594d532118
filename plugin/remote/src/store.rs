//! Compile results in the server's action cache.

use crate::{
    blobs::{Blobs, DIGEST_FUNCTION},
    failure::{Failure, Result, Scope},
    session::Session,
    storage::{Storage, Wanted},
};
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    self as api, Action, ActionResult, Command, Directory, GetActionResultRequest, OutputFile,
    UpdateActionResultRequest,
};
use fortmod_cache::Entry;
use fortmod_scanner::Digest;
use futures_util::future::try_join_all;
use tonic::Code;

/// Another format gets other keys.
const FORMAT: &str = "fortmod-cache-entry-v1";
/// An entry's two files. The object stands alone, as the server has it already after remote execution.
const FILES: [&str; 2] = ["details", "object"];
/// Up to this size, sending an entry costs less than asking first whether the server has it.
const SMALL_ENTRY: usize = 1 << 20;

impl Session {
    pub fn fetch(&self, keys: &[Digest]) -> Option<Entry> {
        self.with_server(&[], async |storage| fetch(storage, keys).await)?
    }

    pub fn keep(&self, key: Digest, entry: &Entry) {
        if !self.settings.read_only
            && self
                .with_server(&[Scope::Upload], async |storage| {
                    keep(storage, key, entry).await
                })
                .is_some()
        {
            self.counts.borrow_mut().uploads += 1;
        }
    }

    pub fn count(&self, is_hit: bool) {
        let mut counts = self.counts.borrow_mut();
        *if is_hit {
            &mut counts.hits
        } else {
            &mut counts.misses
        } += 1;
    }
}

/// The action cache takes only the digest of an action as a key. This one is never run.
fn action_for(key: Digest, blobs: &mut Blobs) -> api::Digest {
    let command = Command {
        arguments: vec![FORMAT.into(), key.to_string()],
        output_paths: FILES.map(String::from).into(),
        ..Default::default()
    };
    let action = Action {
        command_digest: Some(blobs.add_message(&command)),
        input_root_digest: Some(blobs.add_message(&Directory::default())),
        ..Default::default()
    };
    blobs.add_message(&action)
}

/// Asks for all the keys at once, and takes the first that has an entry.
async fn fetch(storage: &Storage, keys: &[Digest]) -> Result<Option<Entry>> {
    let results = try_join_all(keys.iter().map(|key| look_up(storage, *key))).await?;
    let Some((key, result)) = keys
        .iter()
        .zip(results)
        .find_map(|(key, result)| Some((*key, result?)))
    else {
        return Ok(None);
    };
    let files = storage
        .download(
            FILES
                .map(|name| Wanted::file(&result.output_files, name))
                .into(),
        )
        .await?;
    let entry = match <[_; 2]>::try_from(files) {
        Ok([Some(details), Some(object)]) if result.exit_code == 0 => {
            Entry::from_bytes(key, &details).map(|entry| Entry { object, ..entry })
        }
        _ => None,
    };
    entry
        .map(Some)
        .ok_or_else(|| Failure::new(Scope::Entry, "has a result that is not the one asked for"))
}

async fn look_up(storage: &Storage, key: Digest) -> Result<Option<ActionResult>> {
    const METHOD: &str = "/build.bazel.remote.execution.v2.ActionCache/GetActionResult";
    let question = GetActionResultRequest {
        instance_name: storage.instance(),
        digest_function: DIGEST_FUNCTION,
        action_digest: Some(action_for(key, &mut Blobs::default())),
        ..Default::default()
    };
    let connection = &storage.connection;
    match connection
        .retrying(async || connection.unary(METHOD, question.clone(), 0).await)
        .await
    {
        Ok(result) => Ok(Some(result)),
        Err(status) if status.code() == Code::NotFound => Ok(None),
        Err(status) => Err(Failure::of_call(Scope::Server)(status)),
    }
}

async fn keep(storage: &Storage, key: Digest, entry: &Entry) -> Result<()> {
    const METHOD: &str = "/build.bazel.remote.execution.v2.ActionCache/UpdateActionResult";
    let (mut blobs, mut details) = (Blobs::default(), entry.clone());
    let object = std::mem::take(&mut details.object);
    let file = |(name, contents): (&str, _)| OutputFile {
        path: name.into(),
        digest: Some(blobs.add(contents)),
        ..Default::default()
    };
    let output_files = FILES
        .into_iter()
        .zip([details.to_bytes(key), object])
        .map(file)
        .collect();
    let question = UpdateActionResultRequest {
        instance_name: storage.instance(),
        digest_function: DIGEST_FUNCTION,
        action_digest: Some(action_for(key, &mut blobs)),
        action_result: Some(ActionResult {
            output_files,
            ..Default::default()
        }),
        ..Default::default()
    };
    if blobs.size() <= SMALL_ENTRY {
        storage.upload_unasked(&blobs).await?;
    } else {
        storage.upload_missing(&blobs).await?;
    }
    let connection = &storage.connection;
    let stored = connection.retrying(async || {
        connection
            .unary::<_, ActionResult>(METHOD, question.clone(), 0)
            .await
    });
    stored
        .await
        .map(drop)
        .map_err(Failure::of_call(Scope::Upload))
}
