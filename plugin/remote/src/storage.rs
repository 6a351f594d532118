//! The content-addressable storage: small blobs go in batches, and large ones through ByteStream.

use crate::{
    blobs::{Blobs, digest_of},
    connection::{Answer, Connection, reported, within},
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
    pub batch_limit: Cell<usize>,
    /// Blobs that this process has just fetched, and so need not send back.
    fetched: RefCell<HashSet<Digest>>,
}

impl Storage {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            batch_limit: Cell::default(),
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
            ..Default::default()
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
        for transfer in transfers(digests, self.batch_limit.get()) {
            let sent = self.connection.retrying(async || match &transfer {
                Transfer::Batch(digests) => self.write_batch(digests, blobs).await,
                Transfer::Stream(digest) => self.write_stream(digest, &blobs[digest]).await,
            });
            sent.await.map_err(Failure::of_call(Scope::Upload))?;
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
            ..Default::default()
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
            uuid(),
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
        for transfer in transfers(absent, self.batch_limit.get()) {
            let received = self.connection.retrying(async || match &transfer {
                Transfer::Batch(digests) => self.read_batch(digests).await,
                Transfer::Stream(digest) => Ok(vec![self.read_stream(digest).await?]),
            });
            let received = received.await.map_err(|status| match status.code() {
                Code::NotFound => damaged("has evicted a file of a result"),
                _ => Failure::of_call(Scope::Entry)(status),
            });
            for bytes in received? {
                blobs.add(bytes);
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

    async fn read_stream(&self, digest: &Digest) -> Answer<Vec<u8>> {
        let (connection, size) = (&self.connection, digest.size_bytes as usize);
        let resource_name = connection
            .address
            .resource(&format!("blobs/{}/{size}", digest.hash));
        let question = ReadRequest {
            resource_name,
            ..Default::default()
        };
        // The limit is for each message, so that a transfer that stalls is given up early.
        let limit = connection.time_for(size.min(1 << 20));
        let mut stream = within(
            limit,
            connection.open_stream("/google.bytestream.ByteStream/Read", question),
        )
        .await?;
        let mut bytes = Vec::new();
        let read = async {
            while bytes.len() <= size
                && let Some(ReadResponse { data }) =
                    within(limit, connection.next(&mut stream)).await?
            {
                bytes.extend(data);
            }
            Ok(())
        };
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

/// A random UUID, of version 4.
fn uuid() -> String {
    let digits = format!("{:032x}", fastrand::u128(..));
    format!(
        "{}-{}-4{}-8{}-{}",
        &digits[..8],
        &digits[8..12],
        &digits[13..16],
        &digits[17..20],
        &digits[20..]
    )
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
