//! Holds back SIGINT and SIGTERM while an action is on the server, so that it can be cancelled first.

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag, low_level,
};
use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

struct Flags {
    is_released: Arc<AtomicBool>,
    /// The signal that has arrived, or 0.
    pending: Arc<AtomicUsize>,
}

static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let flags = Flags {
        is_released: Arc::new(true.into()),
        pending: Arc::default(),
    };
    for signal in [SIGINT, SIGTERM] {
        if !is_ignored(signal)
            && flag::register_conditional_default(signal, flags.is_released.clone()).is_ok()
        {
            drop(flag::register_usize(
                signal,
                flags.pending.clone(),
                signal as usize,
            ));
        }
    }
    flags
});

/// A shell starts its background jobs with SIGINT ignored, and a handler would undo that.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & (1 << (signal - 1)) != 0)
}

/// A signal that arrives while this exists ends the process when it is dropped.
pub struct HeldSignals(());

impl HeldSignals {
    pub fn hold() -> Self {
        FLAGS.is_released.store(false, SeqCst);
        Self(())
    }

    pub async fn until_one_arrives(&self) {
        while FLAGS.pending.load(SeqCst) == 0 {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        FLAGS.is_released.store(true, SeqCst);
        if let signal @ 1.. = FLAGS.pending.load(SeqCst) {
            drop(low_level::emulate_default_handler(signal as i32));
        }
    }
}
