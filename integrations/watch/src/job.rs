//! A child process that takes all its own children with it when it is dropped.

use crate::events::Events;
use fortmod_scanner::{Diagnostic, Result};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use std::{
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::Duration,
};

/// How long a job has to clean up, as Ninja and Make remove half-written outputs.
const GRACE: Duration = Duration::from_secs(3);

pub struct Job {
    program: PathBuf,
    /// None once it is reaped. Until then no other process can get its number.
    child: Option<Child>,
    ended: Arc<(Mutex<bool>, Condvar)>,
}

impl Job {
    pub fn start(command: &mut Command, events: &Events) -> Result<Self> {
        let program = PathBuf::from(command.get_program());
        // Outside the terminal's foreground group, reading from the terminal would suspend it.
        let child = command.process_group(0).stdin(Stdio::null()).spawn();
        let child = child.map_err(|cause| cannot_run(&program, cause))?;
        let ended = Arc::new((Mutex::new(false), Condvar::new()));
        let (id, flag, wake) = (Pid::from_child(&child), ended.clone(), events.waker());
        std::thread::spawn(move || {
            let without_reaping = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(id), without_reaping));
            *flag.0.lock().unwrap_or_else(PoisonError::into_inner) = true;
            flag.1.notify_all();
            wake();
        });
        Ok(Self {
            program,
            child: Some(child),
            ended,
        })
    }

    pub fn has_ended(&self) -> bool {
        self.ended.0.lock().map_or(true, |ended| *ended)
    }

    pub fn finish(mut self) -> Result<ExitStatus> {
        self.stop()
            .unwrap_or(Ok(ExitStatus::default()))
            .map_err(Diagnostic::io("wait for", &self.program))
    }

    fn stop(&mut self) -> Option<std::io::Result<ExitStatus>> {
        let mut child = self.child.take()?;
        let group = Pid::from_child(&child);
        // Not SIGINT, which a shell's background commands ignore. A group that is gone is no error.
        let _ = kill_process_group(group, Signal::TERM);
        if let Ok(ended) = self.ended.0.lock() {
            drop(
                self.ended
                    .1
                    .wait_timeout_while(ended, GRACE, |ended| !*ended),
            );
        }
        let _ = kill_process_group(group, Signal::KILL);
        Some(child.wait())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn cannot_run(program: &Path, cause: std::io::Error) -> Diagnostic {
    Diagnostic::io("run", program)(cause)
        .help("install it; a fortmod project needs Ninja 1.10 or later, on PATH or named in NINJA")
}
