//! The content-addressable storage: small blobs go in batches, and large ones through ByteStream.

use crate::{
    blobs::{Blobs, DIGEST_FUNCTION, digest_of},
    capabilities::SizeLimits,
    connection::{Answer, Connection, reported, uuid, within},
    failure::{Failure, Result, Scope},
};
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::{
        BatchReadBlobsRequest, BatchReadBlobsResponse, BatchUpdateBlobsRequest,
        BatchUpdateBlobsResponse, Digest, FindMissingBlobsRequest, FindMissingBlobsResponse,
        OutputFile, batch_update_blobs_request,
    },
    google::bytestream::{ReadRequest, ReadResponse, WriteRequest, WriteResponse},
};
use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
};
use tonic::{Code, Status};

/// What a blob's digest and status add to a batch.
const BATCH_OVERHEAD: usize = 128;
const STREAM_CHUNK: usize = 64 << 10;
/// A download is held in memory.
const LARGEST_BLOB: i64 = 4 << 30;

/// A file in a result. The server may have sent its contents along.
pub struct Wanted {
    digest: Digest,
    inlined: Vec<u8>,
}

impl Wanted {
    /// The server's paths are only ever compared with the name that the client expects.
    pub fn file(files: &[OutputFile], name: &str) -> Option<Self> {
        let file = files.iter().find(|file| file.path == name)?;
        Some(Self {
            digest: file.digest.clone()?,
            inlined: file.contents.clone(),
        })
    }

    /// Standard output or standard error, which need no digest where they are sent along.
    pub fn stream(digest: Option<Digest>, inlined: Vec<u8>) -> Option<Self> {
        Some(Self {
            digest: digest.unwrap_or_else(|| digest_of(&inlined)),
            inlined,
        })
    }
}

pub struct Storage {
    pub connection: Connection,
    pub limits: Cell<SizeLimits>,
    /// Blobs that this process has just fetched, and so need not send back.
    fetched: RefCell<HashSet<Digest>>,
}

impl Storage {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            limits: Cell::default(),
            fetched: RefCell::default(),
        }
    }

    pub fn instance(&self) -> String {
        self.connection.address.instance.clone()
    }

    /// Asks first which of the blobs the server lacks.
    pub async fn upload_missing(&self, blobs: &Blobs) -> Result<()> {
        const METHOD: &str =
            "/build.bazel.remote.execution.v2.ContentAddressableStorage/FindMissingBlobs";
        let question = FindMissingBlobsRequest {
            instance_name: self.instance(),
            blob_digests: blobs.digests().cloned().collect(),
            digest_function: DIGEST_FUNCTION,
        };
        let answer = self
            .connection
            .retrying(async || self.connection.unary(METHOD, question.clone(), 0).await)
            .await;
        let answer: FindMissingBlobsResponse = answer.map_err(Failure::of_call(Scope::Upload))?;
        self.upload(
            blobs,
            answer
                .missing_blob_digests
                .iter()
                .filter(|digest| blobs.get(digest).is_some()),
        )
        .await
    }

    /// Saves the question, for blobs that are small and most likely new.
    pub async fn upload_unasked(&self, blobs: &Blobs) -> Result<()> {
        let new: Vec<_> = blobs
            .digests()
            .filter(|digest| !self.fetched.borrow().contains(digest))
            .collect();
        self.upload(blobs, new).await
    }

    async fn upload(
        &self,
        blobs: &Blobs,
        digests: impl IntoIterator<Item = &Digest>,
    ) -> Result<()> {
        let (digests, limits) = (Vec::from_iter(digests), self.limits.get());
        let refused = |digest: &Digest, why: &str| {
            Failure::new(
                Scope::Blob,
                format!("takes no file of {} bytes ({why:.300})", digest.size_bytes),
            )
        };
        if let Some(limit) = limits.blob
            && let Some(large) = digests.iter().find(|digest| digest.size_bytes > limit)
        {
            return Err(refused(large, &format!("its limit is {limit}")));
        }
        let (connection, mut pending) = (&self.connection, transfers(digests, limits.batch));
        while let Some(transfer) = pending.pop() {
            let sent = connection
                .retrying(async || match &transfer {
                    Transfer::Batch(digests) => self.write_batch(digests, blobs).await,
                    Transfer::Stream(digest) => self.write_stream(digest, &blobs[digest]).await,
                })
                .await;
            match (sent, transfer) {
                (Ok(()), _) => {}
                (Err(status), _) if !may_be_too_large(&status) => {
                    return Err(Failure::of_call(Scope::Upload)(status));
                }
                (Err(_), Transfer::Batch(digests)) => {
                    pending.extend(digests.into_iter().map(Transfer::Stream))
                }
                (Err(status), Transfer::Stream(digest)) => {
                    return Err(refused(&digest, status.message()));
                }
            }
        }
        Ok(())
    }

    async fn write_batch(&self, digests: &[Digest], blobs: &Blobs) -> Answer<()> {
        const METHOD: &str =
            "/build.bazel.remote.execution.v2.ContentAddressableStorage/BatchUpdateBlobs";
        let item = |digest: &Digest| batch_update_blobs_request::Request {
            digest: Some(digest.clone()),
            data: blobs[digest].clone(),
            ..Default::default()
        };
        let question = BatchUpdateBlobsRequest {
            instance_name: self.instance(),
            requests: digests.iter().map(item).collect(),
            digest_function: DIGEST_FUNCTION,
        };
        let answer: BatchUpdateBlobsResponse = self.connection.unary(METHOD, question, 0).await?;
        answer
            .responses
            .into_iter()
            .try_for_each(|item| reported(item.status))
    }

    async fn write_stream(&self, digest: &Digest, bytes: &[u8]) -> Answer<()> {
        let name = format!(
            "uploads/{}/blobs/{}/{}",
            uuid(fastrand::u128(..)),
            digest.hash,
            digest.size_bytes
        );
        let name = self.connection.address.resource(&name);
        let chunk = |(index, data): (usize, &[u8])| WriteRequest {
            resource_name: name.clone(),
            write_offset: (index * STREAM_CHUNK) as i64,
            finish_write: index * STREAM_CHUNK + data.len() == bytes.len(),
            data: data.into(),
        };
        let chunks = bytes.chunks(STREAM_CHUNK).enumerate().map(chunk).collect();
        let answer: WriteResponse = self
            .connection
            .send_stream("/google.bytestream.ByteStream/Write", chunks, 0)
            .await?;
        if answer.committed_size != digest.size_bytes {
            return Err(Status::aborted("it stored only a part of a blob"));
        }
        Ok(())
    }

    /// The files' contents, each checked against its digest.
    pub async fn download(&self, files: Vec<Option<Wanted>>) -> Result<Vec<Option<Vec<u8>>>> {
        let damaged = |what| Failure::new(Scope::Entry, what);
        if files
            .iter()
            .flatten()
            .any(|file| !(0..=LARGEST_BLOB).contains(&file.digest.size_bytes))
        {
            return Err(damaged(
                "names a file whose size is not between 0 and 4 GiB",
            ));
        }
        // Blobs are filed under the digest of what arrived, so a damaged one is never found.
        let mut blobs = Blobs::default();
        blobs.add(Vec::new());
        let mut take_inlined = |Wanted { digest, inlined }| {
            blobs.add(inlined);
            digest
        };
        let digests: Vec<_> = files
            .into_iter()
            .map(|file| file.map(&mut take_inlined))
            .collect();
        let absent: HashSet<_> = digests
            .iter()
            .flatten()
            .filter(|digest| blobs.get(digest).is_none())
            .collect();
        let mut pending = transfers(absent, self.limits.get().batch);
        while let Some(transfer) = pending.pop() {
            let received = match &transfer {
                Transfer::Batch(digests) => {
                    self.connection
                        .retrying(async || self.read_batch(digests).await)
                        .await
                }
                Transfer::Stream(digest) => self.read_stream(digest).await.map(|bytes| vec![bytes]),
            };
            match (received, transfer) {
                (Ok(received), _) => received
                    .into_iter()
                    .for_each(|bytes| drop(blobs.add(bytes))),
                (Err(status), Transfer::Batch(digests)) if may_be_too_large(&status) => {
                    pending.extend(digests.into_iter().map(Transfer::Stream))
                }
                (Err(status), _) if status.code() == Code::NotFound => {
                    return Err(damaged("has evicted a file of a result"));
                }
                (Err(status), _) => return Err(Failure::of_call(Scope::Entry)(status)),
            }
        }
        if digests
            .iter()
            .flatten()
            .any(|digest| blobs.get(digest).is_none())
        {
            return Err(damaged("sent a file that does not match its digest"));
        }
        self.fetched
            .borrow_mut()
            .extend(digests.iter().flatten().cloned());
        Ok(digests
            .iter()
            .map(|digest| blobs.get(digest.as_ref()?).cloned())
            .collect())
    }

    async fn read_batch(&self, digests: &[Digest]) -> Answer<Vec<Vec<u8>>> {
        const METHOD: &str =
            "/build.bazel.remote.execution.v2.ContentAddressableStorage/BatchReadBlobs";
        let question = BatchReadBlobsRequest {
            instance_name: self.instance(),
            digests: digests.into(),
            digest_function: DIGEST_FUNCTION,
            ..Default::default()
        };
        let size = digests
            .iter()
            .map(|digest| digest.size_bytes as usize)
            .sum();
        let answer: BatchReadBlobsResponse = self.connection.unary(METHOD, question, size).await?;
        answer
            .responses
            .into_iter()
            .map(|item| reported(item.status).map(|()| item.data))
            .collect()
    }

    /// A read that is cut goes on from where it stopped.
    async fn read_stream(&self, digest: &Digest) -> Answer<Vec<u8>> {
        const METHOD: &str = "/google.bytestream.ByteStream/Read";
        let (connection, size) = (&self.connection, digest.size_bytes as usize);
        let resource_name = connection
            .address
            .resource(&format!("blobs/{}/{size}", digest.hash));
        // The limit is for each message, so that a transfer that stalls is given up early.
        let limit = connection.time_for(size.min(1 << 20));
        let (mut bytes, has_advanced) = (Vec::new(), Cell::new(false));
        let read = connection.resuming(&has_advanced, async || {
            let question = ReadRequest {
                resource_name: resource_name.clone(),
                read_offset: bytes.len() as i64,
                ..Default::default()
            };
            let mut stream = within(limit, connection.open_stream(METHOD, question)).await?;
            while bytes.len() < size
                && let Some(ReadResponse { data }) =
                    within(limit, connection.next(&mut stream)).await?
            {
                has_advanced.set(true);
                bytes.extend(data);
            }
            Ok(())
        });
        within(connection.time_for(size), read).await?;
        Ok(bytes)
    }
}

#[derive(Debug, PartialEq)]
enum Transfer {
    Batch(Vec<Digest>),
    Stream(Digest),
}

/// Leaves out the empty blob, which every server has.
fn transfers<'a>(digests: impl IntoIterator<Item = &'a Digest>, limit: usize) -> Vec<Transfer> {
    let (mut transfers, mut batch, mut batch_size) = (Vec::new(), Vec::new(), 0);
    for digest in digests.into_iter().filter(|digest| digest.size_bytes > 0) {
        let size = digest.size_bytes as usize + BATCH_OVERHEAD;
        if size > limit {
            transfers.push(Transfer::Stream(digest.clone()));
            continue;
        }
        if batch_size + size > limit {
            transfers.push(Transfer::Batch(std::mem::take(&mut batch)));
            batch_size = 0;
        }
        batch.push(digest.clone());
        batch_size += size;
    }
    if !batch.is_empty() {
        transfers.push(Transfer::Batch(batch));
    }
    transfers
}

/// Whether the size of the call may be what the server, or a proxy before it, objects to.
fn may_be_too_large(status: &Status) -> bool {
    matches!(status.code(), Code::InvalidArgument | Code::OutOfRange)
        || status.message().contains("larger than max")
        || status.message().contains("status: 413")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_batch_passes_the_limit() {
        let [a, b, c, large, empty] = [300, 301, 302, 900, 0].map(|size| digest_of(&vec![0; size]));
        assert_eq!(
            transfers([&a, &empty, &large, &b, &c], 1000),
            [
                Transfer::Stream(large),
                Transfer::Batch(vec![a, b]),
                Transfer::Batch(vec![c])
            ]
        );
    }
}
