//! What this user's compiles have learnt about one server. It lies in the user's cache folder,
//! and losing it costs only time.

use crate::{Address, capabilities::SizeLimits, outage::Outages};
use fortmod_scanner::{Digest, environment::user_cache_folder, files};
use serde::{Deserialize, Serialize};
use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

/// Another format gets another folder beside this one.
const FORMAT_FOLDER: &str = "remote-v1";
const CAPABILITIES_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub hits: u64,
    pub misses: u64,
    /// Compiles in which the server failed, or was left alone after a failure.
    pub errors: u64,
    pub uploads: u64,
    pub executions: u64,
    pub calls: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

impl Counts {
    pub(crate) fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.hits, other.hits),
            (&mut self.misses, other.misses),
            (&mut self.errors, other.errors),
            (&mut self.uploads, other.uploads),
            (&mut self.executions, other.executions),
            (&mut self.calls, other.calls),
            (&mut self.bytes_sent, other.bytes_sent),
            (&mut self.bytes_received, other.bytes_received),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub counts: Counts,
    pub outages: Outages,
    /// The server's limits, and when it stated them.
    pub limits: Option<(SizeLimits, SystemTime)>,
    /// Newest first: a set of large tools, and the stamp of a worker's copies that had the same contents.
    pub checked_workers: Vec<(Digest, String)>,
}

impl State {
    /// Applies `change` under a lock. Without a cache folder it gets an empty state each time.
    pub fn update<R>(address: &Address, mut change: impl FnMut(&mut Self) -> R) -> R {
        let name = Digest::of(address.to_string().as_bytes()).to_string();
        let updated = folder().and_then(|folder| {
            files::update_state(&folder.join("servers").join(name), &mut change)
        });
        updated.unwrap_or_else(|| change(&mut Self::default()))
    }

    pub fn fresh_limits(&self) -> Option<SizeLimits> {
        let (limits, since) = self.limits?;
        (since.elapsed().ok()? < CAPABILITIES_LIFETIME).then_some(limits)
    }
}

pub fn folder() -> Option<PathBuf> {
    Some(user_cache_folder()?.join(FORMAT_FOLDER))
}
