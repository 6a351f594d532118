//! A small server in memory, which a test gives the habits of a deployment that cannot run here.

use super::server::setting;
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::*,
    google::{bytestream::*, longrunning::Operation, rpc},
};
use prost::{Message, bytes::Bytes};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

#[derive(Clone)]
pub struct Call {
    pub method: String,
    pub messages: Vec<Vec<u8>>,
    pub invocation_id: String,
    pub time: Instant,
}

impl Call {
    pub fn question<Q: Message + Default>(&self) -> Q {
        Q::decode(&*self.messages[0]).unwrap()
    }
}

pub struct Reply {
    pub messages: Vec<Vec<u8>>,
    /// None leaves the stream open.
    pub status: Option<rpc::Status>,
}

impl Reply {
    pub fn with(message: impl Message) -> Self {
        Self {
            messages: vec![message.encode_to_vec()],
            ..Self::code(0)
        }
    }

    pub fn code(code: i32) -> Self {
        Self {
            messages: Vec::new(),
            status: Some(rpc::Status {
                code,
                ..Default::default()
            }),
        }
    }

    /// Says that the action is queued, and no more.
    pub fn queued() -> Self {
        Self {
            status: None,
            ..Self::with(Operation {
                name: "operations/1".into(),
                ..Default::default()
            })
        }
    }

    pub fn capabilities(max_cas_blob_size_bytes: i64) -> Self {
        let cache = CacheCapabilities {
            digest_functions: vec![1],
            max_cas_blob_size_bytes,
            ..Default::default()
        };
        Self::with(ServerCapabilities {
            cache_capabilities: Some(cache),
            ..Default::default()
        })
    }
}

#[derive(Default)]
struct Contents {
    calls: Vec<Call>,
    blobs: HashMap<String, Vec<u8>>,
    results: HashMap<Option<Digest>, ActionResult>,
}

pub struct Mock {
    pub port: u16,
    pub setting: String,
    contents: Arc<Mutex<Contents>>,
}

impl Mock {
    /// `habit` may answer a call in place of the plain cache.
    pub fn start(habit: impl Fn(&Call) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()
            .unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let port = listener.local_addr().unwrap().port();
        let contents = Arc::<Mutex<Contents>>::default();
        let shared = contents.clone();
        let answer = Arc::new(move |call: Call| {
            let mut contents = shared.lock().unwrap();
            contents.calls.push(call.clone());
            habit(&call).unwrap_or_else(|| contents.answer(&call))
        });
        let accept = async move {
            while let Ok((socket, _)) = listener.accept().await {
                let answer = answer.clone();
                tokio::spawn(async move {
                    let mut connection = h2::server::handshake(socket).await.ok()?;
                    while let Ok((request, responder)) = connection.accept().await? {
                        tokio::spawn(serve(request, responder, answer.clone()));
                    }
                    Some(())
                });
            }
        };
        std::thread::spawn(move || runtime.block_on(accept));
        Self {
            port,
            setting: setting(&format!("grpc://127.0.0.1:{port}")),
            contents,
        }
    }

    /// Those whose method ends so.
    pub fn calls(&self, method: &str) -> Vec<Call> {
        let calls = self.contents.lock().unwrap().calls.clone();
        calls
            .into_iter()
            .filter(|call| call.method.ends_with(method))
            .collect()
    }
}

async fn serve(
    request: http::Request<h2::RecvStream>,
    mut responder: h2::server::SendResponse<Bytes>,
    answer: Arc<impl Fn(Call) -> Reply>,
) -> Option<()> {
    let (head, mut body) = request.into_parts();
    let (mut bytes, mut messages) = (Vec::new(), Vec::new());
    while let Some(data) = body.data().await {
        let data = data.ok()?;
        body.flow_control().release_capacity(data.len()).ok()?;
        bytes.extend(data);
    }
    let mut rest = &bytes[..];
    while let Some(([_, length @ ..], after)) = rest.split_first_chunk::<5>() {
        let (message, after) = after.split_at(u32::from_be_bytes(*length) as usize);
        messages.push(message.to_vec());
        rest = after;
    }
    let headers = tonic::metadata::MetadataMap::from_headers(head.headers);
    let about = headers.get_bin("build.bazel.remote.execution.v2.requestmetadata-bin")?;
    let reply = answer(Call {
        method: head.uri.path().rsplit('/').next()?.into(),
        messages,
        invocation_id: RequestMetadata::decode(about.to_bytes().ok()?)
            .ok()?
            .tool_invocation_id,
        time: Instant::now(),
    });

    let response = http::Response::builder().header("content-type", "application/grpc");
    let mut stream = responder
        .send_response(response.body(()).ok()?, false)
        .ok()?;
    for message in reply.messages {
        let framed = [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat();
        stream.send_data(framed.into(), false).ok()?;
    }
    let Some(status) = reply.status else {
        return std::future::pending().await;
    };
    let mut trailers = http::HeaderMap::new();
    let status = tonic::Status::with_details(status.code.into(), "", status.encode_to_vec().into());
    status.add_header(&mut trailers).ok()?;
    stream.send_trailers(trailers).ok()
}

impl Contents {
    fn answer(&mut self, call: &Call) -> Reply {
        let hash_in = |resource: &str| resource.rsplit('/').nth(1).unwrap().to_owned();
        match call.method.as_str() {
            "GetCapabilities" => Reply::capabilities(0),
            "FindMissingBlobs" => Reply::with(FindMissingBlobsResponse {
                missing_blob_digests: call.question::<FindMissingBlobsRequest>().blob_digests,
            }),
            "BatchUpdateBlobs" => {
                let items = call
                    .question::<BatchUpdateBlobsRequest>()
                    .requests
                    .into_iter();
                self.blobs
                    .extend(items.map(|item| (item.digest.unwrap().hash, item.data)));
                Reply::with(())
            }
            "BatchReadBlobs" => {
                let digests = call.question::<BatchReadBlobsRequest>().digests.into_iter();
                let responses = digests.map(|digest| batch_read_blobs_response::Response {
                    data: self.blobs[&digest.hash].clone(),
                    ..Default::default()
                });
                Reply::with(BatchReadBlobsResponse {
                    responses: responses.collect(),
                })
            }
            "Write" => {
                let chunks = call
                    .messages
                    .iter()
                    .map(|message| WriteRequest::decode(&**message).unwrap());
                let data = Vec::from_iter(chunks.flat_map(|chunk| chunk.data));
                let committed_size = data.len() as i64;
                self.blobs.insert(
                    hash_in(&call.question::<WriteRequest>().resource_name),
                    data,
                );
                Reply::with(WriteResponse { committed_size })
            }
            "Read" => Reply::with(ReadResponse {
                data: self.blobs[&hash_in(&call.question::<ReadRequest>().resource_name)].clone(),
            }),
            "UpdateActionResult" => {
                let question: UpdateActionResultRequest = call.question();
                self.results
                    .insert(question.action_digest, question.action_result.unwrap());
                Reply::with(())
            }
            "GetActionResult" => {
                let result = self
                    .results
                    .get(&call.question::<GetActionResultRequest>().action_digest);
                result.cloned().map_or(Reply::code(5), Reply::with)
            }
            _ => Reply::code(12),
        }
    }
}
