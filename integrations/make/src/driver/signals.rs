//! Lets fortmod outlive Make by a moment when the build is interrupted, to note what was built.

use fortmod_scanner::{Diagnostic, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicI32, Ordering},
    },
    time::Duration,
};

/// A signal to the whole process group has reached Make by itself, and a second one would cut
/// short its removal of half-written targets.
const BEFORE_PASSING_ON: Duration = Duration::from_millis(300);

pub struct Signals {
    caught: Arc<AtomicI32>,
    child: Arc<Mutex<Option<Pid>>>,
}

impl Signals {
    pub fn catch() -> Result<Self> {
        let cannot =
            |cause: io::Error| Diagnostic::unable(format!("cannot catch signals: {cause}"));
        let mut incoming =
            signal_hook::iterator::Signals::new([SIGINT, SIGTERM]).map_err(cannot)?;
        let (caught, child) = (Arc::new(AtomicI32::new(0)), Arc::new(Mutex::new(None)));
        let signals = Self {
            caught: caught.clone(),
            child: child.clone(),
        };
        let pass_on = move || {
            for number in &mut incoming {
                caught.store(number, Ordering::SeqCst);
                std::thread::sleep(BEFORE_PASSING_ON);
                let signal = if number == SIGINT {
                    Signal::INT
                } else {
                    Signal::TERM
                };
                if let Some(id) = *child.lock().unwrap_or_else(PoisonError::into_inner) {
                    // A Make that has just ended is no error.
                    let _ = kill_process(id, signal);
                }
            }
        };
        std::thread::Builder::new().spawn(pass_on).map_err(cannot)?;
        Ok(signals)
    }

    pub fn has_caught(&self) -> bool {
        self.caught.load(Ordering::SeqCst) != 0
    }

    pub fn run(&self, command: &mut Command) -> io::Result<ExitStatus> {
        if self.has_caught() {
            return Ok(ExitStatus::from_raw(self.caught.load(Ordering::SeqCst)));
        }
        let set_child = |id| *self.child.lock().unwrap_or_else(PoisonError::into_inner) = id;
        let mut child = command.spawn()?;
        set_child(Some(Pid::from_child(&child)));
        let status = child.wait();
        set_child(None);
        status
    }
}

/// Dies of the signal that ended a child, so that a script around fortmod stops too.
pub fn exit_status(status: ExitStatus) -> u8 {
    if let Some(signal) = status.signal() {
        drop(signal_hook::low_level::emulate_default_handler(signal));
    }
    status
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .unwrap_or(1)
}
