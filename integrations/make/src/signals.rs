//! Lets fortmod outlive Make, or a recipe's line, by a moment when the build is interrupted, to note
//! what was built.

use fortmod_scanner::{Diagnostic, Result};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, ExitStatus},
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
                    Signal::SIGINT
                } else {
                    Signal::SIGTERM
                };
                if let Some(id) = *child.lock().unwrap_or_else(PoisonError::into_inner) {
                    // A child that has just ended is no error.
                    let _ = kill(id, signal);
                }
            }
        };
        std::thread::Builder::new().spawn(pass_on).map_err(cannot)?;
        Ok(signals)
    }

    pub fn has_caught(&self) -> bool {
        self.caught.load(Ordering::SeqCst) != 0
    }

    /// Starts `command`, and passes signals on to it until `wait` returns.
    pub fn run(
        &self,
        command: &mut Command,
        wait: impl FnOnce(Child) -> Result<ExitStatus>,
    ) -> Result<ExitStatus> {
        if self.has_caught() {
            return Ok(ExitStatus::from_raw(self.caught.load(Ordering::SeqCst)));
        }
        let set_child = |id| *self.child.lock().unwrap_or_else(PoisonError::into_inner) = id;
        let child = spawn(command)?;
        set_child(Some(id_of(&child)));
        let status = wait(child);
        set_child(None);
        status
    }
}

pub fn spawn(command: &mut Command) -> Result<Child> {
    let child = command.spawn();
    child.map_err(Diagnostic::io("run", command.get_program().as_ref()))
}

pub fn wait(mut child: Child) -> Result<ExitStatus> {
    let status = child.wait();
    status.map_err(|cause| Diagnostic::unable(format!("cannot wait for a process: {cause}")))
}

pub fn id_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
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

/// Runs a command, and passes signals on to it.
pub fn run_to_its_end(command: &mut Command) -> Result<ExitStatus> {
    Signals::catch()?.run(command, wait)
}
