//! gRPC calls with credentials, deadlines and retries.

use crate::{
    Address,
    blobs::digest_of,
    failure::{Failure, Result, Scope},
    proxy,
    settings::Settings,
    state::Counts,
};
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::{RequestMetadata, ToolDetails},
    google::rpc,
};
use fortmod_scanner::files;
use prost::Message;
use std::{
    cell::{Cell, RefCell},
    path::Path,
    time::Duration,
};
use tonic::{
    Code, Request, Status, Streaming,
    client::Grpc,
    codegen::http::uri::PathAndQuery,
    metadata::{BinaryMetadataValue, MetadataMap},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};
use tonic_prost::ProstCodec;

pub type Answer<T> = std::result::Result<T, Status>;

/// A transfer gets the time that it needs at this speed, on top of the call's timeout.
const SLOWEST_BYTES_PER_SECOND: f64 = 250_000.0;
const LARGEST_MESSAGE: usize = 64 << 20;

pub struct Connection {
    pub address: Address,
    pub call_timeout: Duration,
    /// Off where another compile has just found the server failing.
    pub retries: bool,
    pub traffic: RefCell<Counts>,
    /// The longest that a failed try took.
    pub slowest_failure: Cell<Duration>,
    channel: Channel,
    headers: MetadataMap,
}

impl Connection {
    /// Needs a running runtime. The first call connects. `build` is the same for all compiles of a build.
    pub fn new(settings: &Settings, build: Option<&str>) -> Result<Self> {
        let address = settings.address.clone();
        let unusable = |cause: tonic::transport::Error| {
            let detail = std::error::Error::source(&cause)
                .unwrap_or(&cause)
                .to_string();
            Failure::new(
                Scope::Server,
                format!("cannot be used with these TLS settings ({detail})"),
            )
            .help("FORTMOD_REMOTE_CA, FORTMOD_REMOTE_CERT and FORTMOD_REMOTE_KEY name PEM files")
        };
        let mut endpoint = Endpoint::from_shared(address.http_url()).map_err(unusable)?;
        if address.uses_tls {
            endpoint = endpoint.tls_config(tls(settings)?).map_err(unusable)?;
        }
        let tool = ToolDetails {
            tool_name: "fortmod".into(),
            tool_version: env!("CARGO_PKG_VERSION").into(),
        };
        let about = RequestMetadata {
            tool_details: Some(tool),
            tool_invocation_id: invocation_id(build),
            ..Default::default()
        };
        let mut headers = settings.headers.clone();
        headers.insert_bin(
            "build.bazel.remote.execution.v2.requestmetadata-bin",
            BinaryMetadataValue::from_bytes(&about.encode_to_vec()),
        );
        let channel = match proxy::tunnel_to(&address) {
            Some(tunnel) => endpoint.connect_with_connector_lazy(tunnel),
            None => endpoint.connect_lazy(),
        };
        Ok(Self {
            address,
            call_timeout: settings.call_timeout,
            retries: true,
            traffic: RefCell::default(),
            slowest_failure: Cell::default(),
            channel,
            headers,
        })
    }

    /// One try of a call with one answer, which is expected to hold about `answer_size` bytes.
    pub async fn unary<Q, A>(
        &self,
        method: &'static str,
        question: Q,
        answer_size: usize,
    ) -> Answer<A>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.send_stream(method, vec![question], answer_size).await
    }

    /// One try of a call that takes any number of messages and has one answer.
    pub async fn send_stream<Q, A>(
        &self,
        method: &'static str,
        questions: Vec<Q>,
        answer_size: usize,
    ) -> Answer<A>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let size = questions.iter().map(Message::encoded_len).sum();
        let limit = self.time_for(size + answer_size);
        let mut request = self.request(method, futures_util::stream::iter(questions), size);
        // tonic enforces this too, but reports it as a cancellation. The limit below comes first.
        request.set_timeout(limit + Duration::from_secs(1));
        let call = async {
            self.client()
                .await?
                .client_streaming(
                    request,
                    PathAndQuery::from_static(method),
                    ProstCodec::default(),
                )
                .await
        };
        let answer: A = within(limit, call).await?.into_inner();
        self.traffic.borrow_mut().bytes_received += answer.encoded_len() as u64;
        Ok(answer)
    }

    /// Starts a call that has many answers. Some servers send no headers before the first one, so
    /// the caller sets the deadline.
    pub async fn open_stream<Q, A>(&self, method: &'static str, question: Q) -> Answer<Streaming<A>>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let size = question.encoded_len();
        let request = self.request(method, question, size);
        let response = self
            .client()
            .await?
            .server_streaming(
                request,
                PathAndQuery::from_static(method),
                ProstCodec::default(),
            )
            .await;
        Ok(response?.into_inner())
    }

    pub async fn next<A: Message>(&self, stream: &mut Streaming<A>) -> Answer<Option<A>> {
        let answer = stream.message().await?;
        self.traffic.borrow_mut().bytes_received +=
            answer.as_ref().map_or(0, A::encoded_len) as u64;
        Ok(answer)
    }

    pub fn time_for(&self, bytes: usize) -> Duration {
        self.call_timeout + Duration::from_secs_f64(bytes as f64 / SLOWEST_BYTES_PER_SECOND)
    }

    fn request<T>(&self, method: &str, body: T, size: usize) -> Request<T> {
        tracing::debug!(bytes = size, "calling {method}");
        let mut traffic = self.traffic.borrow_mut();
        traffic.calls += 1;
        traffic.bytes_sent += size as u64;
        Request::from_parts(self.headers.clone(), Default::default(), body)
    }

    async fn client(&self) -> Answer<Grpc<Channel>> {
        let mut client = Grpc::new(self.channel.clone()).max_decoding_message_size(LARGEST_MESSAGE);
        client
            .ready()
            .await
            .map_err(|cause| Status::from_error(cause.into()))?;
        Ok(client)
    }
}

pub async fn within<T>(limit: Duration, call: impl Future<Output = Answer<T>>) -> Answer<T> {
    let late = |_| Status::deadline_exceeded(format!("waited {:.1} s", limit.as_secs_f64()));
    tokio::time::timeout(limit, call).await.map_err(late)?
}

/// The outcome that a message reports for a part of a call.
pub fn reported(status: Option<rpc::Status>) -> Answer<()> {
    match status {
        Some(status) if status.code != Code::Ok as i32 => {
            let details = status.encode_to_vec().into();
            Err(Status::with_details(
                status.code.into(),
                status.message,
                details,
            ))
        }
        _ => Ok(()),
    }
}

/// Servers group a build's calls by this, and share their workers fairly between builds.
fn invocation_id(build: Option<&str>) -> String {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let of_build = build.and_then(|build| {
        let hash = digest_of(format!("{boot}{build}").as_bytes()).hash;
        u128::from_str_radix(&hash[..32], 16).ok()
    });
    uuid(of_build.unwrap_or_else(|| fastrand::u128(..)))
}

/// A UUID of version 4 from random bits.
pub fn uuid(bits: u128) -> String {
    let digits = format!("{bits:032x}");
    format!(
        "{}-{}-4{}-8{}-{}",
        &digits[..8],
        &digits[8..12],
        &digits[13..16],
        &digits[17..20],
        &digits[20..]
    )
}

fn tls(settings: &Settings) -> Result<ClientTlsConfig> {
    let read = |path: &Path| {
        files::read(path).map_err(|error| {
            Failure::new(Scope::Server, format!("needs a TLS file ({})", error.message))
                .help("give absolute paths in FORTMOD_REMOTE_CA, FORTMOD_REMOTE_CERT and FORTMOD_REMOTE_KEY")
        })
    };
    let mut config = match &settings.authority {
        Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    if let Some((certificate, key)) = &settings.identity {
        config = config.identity(Identity::from_pem(read(certificate)?, read(key)?));
    }
    Ok(config)
}
