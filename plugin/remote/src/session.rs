//! One compile's dealings with the server: it connects at the first need, and shares failures with
//! the other compiles of the build.

use crate::{
    Address, Counts,
    capabilities::Capabilities,
    connection::Connection,
    failure::{Failure, Result, Scope},
    outage::{self, Advice, Subject},
    settings::Settings,
    state::State,
    storage::Storage,
};
use fortmod_scanner::{Diagnostic, Digest};
use std::{
    cell::{Cell, OnceCell, RefCell},
    fs::File,
    time::{Duration, SystemTime},
};
use tokio::runtime::{self, Runtime};

/// A server that fails sooner than this is cheap enough to try again for each file.
const QUICK_FAILURE: Duration = Duration::from_millis(500);
const MOST_CHECKED_WORKERS: usize = 512;

pub struct Session {
    pub settings: Settings,
    /// What has happened since the state was last saved.
    pub counts: RefCell<Counts>,
    /// The identity of the compile's large tools, and the stamp with which a worker passed their check.
    pub tools: Cell<Option<Digest>>,
    pub passed_stamp: RefCell<Option<String>>,
    /// Held while a compile that was meant for the server runs here.
    pub slot: OnceCell<Option<File>>,
    state: OnceCell<State>,
    build: OnceCell<Option<String>>,
    failed: RefCell<Vec<Scope>>,
    pub warnings: RefCell<Vec<Diagnostic>>,
    storage: OnceCell<Storage>,
    runtime: OnceCell<Runtime>,
}

impl Session {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            counts: RefCell::default(),
            tools: Cell::default(),
            passed_stamp: RefCell::default(),
            slot: OnceCell::new(),
            state: OnceCell::new(),
            build: OnceCell::new(),
            failed: RefCell::default(),
            warnings: RefCell::default(),
            storage: OnceCell::new(),
            runtime: OnceCell::new(),
        }
    }

    fn address(&self) -> &Address {
        &self.settings.address
    }

    /// Asks the server what it can do. From here on, what other compiles have found does not count.
    pub fn check(&self) -> fortmod_scanner::Result<Capabilities> {
        self.build
            .get_or_init(|| Some(format!("check {}", fastrand::u64(..))));
        let asked = self.block_on(async {
            Connection::new(&self.settings, self.build())?
                .capabilities()
                .await
        });
        asked.map_err(|failure| failure.error(self.address()))
    }

    pub fn state(&self) -> &State {
        self.state
            .get_or_init(|| State::update(self.address(), |state| state.clone()))
    }

    /// Runs `work`, which needs the server and these further parts of it. None if one of them is
    /// known to be failing, or fails now.
    pub fn with_server<T>(
        &self,
        needs: &[Scope],
        work: impl AsyncFnOnce(&Storage) -> Result<T>,
    ) -> Option<T> {
        let is_out = |scope: &&Scope| {
            self.failed.borrow().contains(scope) || self.advice(**scope) == Advice::Skip
        };
        if let Some(scope) = [Scope::Server].iter().chain(needs).find(is_out) {
            tracing::debug!(?scope, "leaving the server alone after a failure");
            self.counts.borrow_mut().errors = 1;
            return None;
        }
        self.block_on(async { work(self.storage().await?).await })
            .map_err(|failure| self.fail(failure))
            .ok()
    }

    fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let runtime = match self.runtime.get() {
            Some(runtime) => runtime,
            None => {
                let new = runtime::Builder::new_current_thread().enable_all().build();
                let new = new.map_err(|cause| {
                    Failure::new(Scope::Server, format!("cannot be called ({cause})"))
                })?;
                self.runtime.get_or_init(|| new)
            }
        };
        runtime.block_on(work)
    }

    async fn storage(&self) -> Result<&Storage> {
        if let Some(storage) = self.storage.get() {
            return Ok(storage);
        }
        let mut connection = Connection::new(&self.settings, self.build())?;
        connection.retries = self.advice(Scope::Server) == Advice::Try;
        let storage = self.storage.get_or_init(|| Storage::new(connection));
        let limits = match self.state().fresh_limits() {
            Some(limits) => limits,
            None => {
                let limits = storage.connection.capabilities().await?.limits;
                State::update(self.address(), |state| {
                    state.limits = Some((limits, SystemTime::now()))
                });
                limits
            }
        };
        storage.limits.set(limits);
        Ok(storage)
    }

    fn advice(&self, scope: Scope) -> Advice {
        match &self.state().outages {
            outages if outages.is_empty() => Advice::Try,
            outages => outages.advice(&self.subject(scope), SystemTime::now()),
        }
    }

    fn build(&self) -> Option<&str> {
        self.build.get_or_init(outage::this_build).as_deref()
    }

    fn subject(&self, scope: Scope) -> Subject {
        let what = match scope {
            Scope::Execution => format!(
                "{scope:?} {}",
                Digest::of_value(&(self.tools.get(), &self.settings.platform.properties))
            ),
            _ => format!("{scope:?}"),
        };
        Subject {
            build: self.build().map(String::from),
            what,
        }
    }

    /// Tells the other compiles at once, and keeps a warning if this one is the first to know.
    pub fn fail(&self, failure: Failure) {
        tracing::debug!(scope = ?failure.scope, "the server {}", failure.cause);
        let pauses = match failure.scope {
            Scope::Upload | Scope::Execution => true,
            Scope::Server => self
                .storage
                .get()
                .is_some_and(|storage| storage.connection.slowest_failure.get() > QUICK_FAILURE),
            Scope::Entry | Scope::Blob | Scope::Compile => false,
        };
        let subject = self.subject(failure.scope);
        let is_news = State::update(self.address(), |state| {
            // The server may have been replaced by one with another limit.
            state.limits = None;
            state.outages.record(&subject, pauses, SystemTime::now())
        });
        if is_news {
            self.warnings
                .borrow_mut()
                .push(failure.warning(self.address()));
        }
        self.failed.borrow_mut().push(failure.scope);
        self.counts.borrow_mut().errors = 1;
    }

    /// Adds this compile's counts to the stored ones, and hands out its warnings.
    pub fn save(&self) -> Vec<Diagnostic> {
        let mut counts = self.counts.take();
        if let Some(storage) = self.storage.get() {
            counts.add(&storage.connection.traffic.take());
        }
        if counts != Counts::default() {
            let checked = self.tools.get().zip(self.passed_stamp.take());
            State::update(self.address(), |state| {
                state.counts.add(&counts);
                if let Some(checked) = checked
                    .as_ref()
                    .filter(|checked| !state.checked_workers.contains(checked))
                {
                    state.checked_workers.insert(0, checked.clone());
                    state.checked_workers.truncate(MOST_CHECKED_WORKERS);
                }
            });
        }
        self.warnings.take()
    }
}

impl Drop for Session {
    /// A plain drop would wait for a name lookup that has timed out.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
