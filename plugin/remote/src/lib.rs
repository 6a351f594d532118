//! A client of Bazel's Remote Execution API, version 2: a store for compile results, and an
//! executor for compiles.
//!
//! Whatever goes wrong with the server becomes a miss or a local compile, and one warning in a build.

#![doc(hidden)]

mod address;
mod blobs;
mod capabilities;
mod connection;
mod examine;
mod execution;
mod executor;
mod failure;
mod input_root;
mod interrupt;
mod outage;
mod proxy;
mod report;
mod retry;
mod session;
mod settings;
mod slots;
mod state;
mod storage;
mod store;
mod surroundings;
mod tools;
mod worker;

pub use address::Address;
pub use examine::examine;
pub use state::Counts;

use fortmod_cache::{Entry, Store};
use fortmod_compile::{Executor, Ran, Script, Shortcuts};
use fortmod_scanner::{Diagnostic, Digest, Result};
use session::Session;
use settings::Settings;
use state::State;
use std::{
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// A server, as one compile uses it.
pub struct Remote {
    pub address: Address,
    session: Mutex<Session>,
}

impl Remote {
    /// None where no server is set. Checks the settings, and neither connects nor starts a runtime.
    pub fn new(shortcuts: &Shortcuts) -> Result<Option<Self>> {
        let Some(url) = &shortcuts.remote else {
            return Ok(None);
        };
        let platform = shortcuts.remote_platform.as_deref().unwrap_or_default();
        let settings = Settings::new(url, shortcuts.remote_read_only, platform)?;
        Ok(Some(Self {
            address: settings.address.clone(),
            session: Mutex::new(Session::new(settings)),
        }))
    }

    /// What all of this user's compiles have counted for this server.
    pub fn statistics(&self) -> Counts {
        self.session().state().counts
    }

    /// Forgets the counts and the failures. The server keeps its entries.
    pub fn clear(&self) {
        State::update(&self.address, |state| *state = State::default());
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for Remote {
    fn fetch(&self, keys: &[Digest]) -> Option<Entry> {
        self.session().fetch(keys)
    }

    fn keep(&self, key: Digest, entry: &Entry) {
        self.session().keep(key, entry);
    }

    fn count(&self, is_hit: bool) {
        self.session().count(is_hit);
    }

    fn finish(&self) -> Vec<Diagnostic> {
        self.session().save()
    }
}

impl Executor for Remote {
    fn run(&self, script: &Script) -> Option<Ran> {
        self.session().run(script)
    }

    fn failed_only_there(&self, stderr: &[u8]) {
        self.session().failed_only_there(stderr);
    }

    fn is_same_object(&self, local: &[u8], remote: &[u8], compiler: &Path) -> bool {
        surroundings::is_same_object(local, remote, compiler)
    }
}
