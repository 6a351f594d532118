//! `fortmod watch`, against real file events. Tests wait for what it prints, never for a time.

mod changes;
mod cmake;
mod display;
mod hardship;
mod make;

use crate::space::{Space, constant, printing};
use std::{
    io::{BufRead, BufReader},
    process::{Child, ExitStatus, Stdio},
    sync::mpsc::{Receiver, channel},
    time::{Duration, Instant},
};

/// Reached only by a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(60);

struct Watch<'a> {
    space: &'a Space,
    child: Child,
    lines: Receiver<String>,
}

/// The program `main` prints the constant of `src/k.f90`.
fn project() -> Space {
    Space::with(&[
        ("src/k.f90", &constant("k", "n", 1)),
        ("src/idle.f90", &constant("idle", "i", 0)),
        ("main.f90", &printing("k", "n")),
    ])
}

/// A gfortran that, once `../hold` exists, finishes the next compile of k.f90 and then waits on that pipe.
fn add_slow_compiler(space: &Space) {
    let hold = space.path("../hold").display().to_string();
    let body = format!(
        "gfortran \"$@\" || exit\nif [[ $* = *k.f90* && -p {hold} ]]; then\n\
         mv {hold} {hold}ing; echo $$ >{hold}.new; mv {hold}.new {hold}.pid; read -r _ <{hold}ing\nfi"
    );
    space.script("../bin/slow", &body);
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl<'a> Watch<'a> {
    fn start(space: &'a Space, arguments: &str) -> Self {
        Self::with_variables(space, "", arguments)
    }

    fn with_variables(space: &'a Space, variables: &str, arguments: &str) -> Self {
        space.tick();
        let mut command =
            space.command(&format!("{variables} exec fortmod watch 2>&1 {arguments}"));
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        let mut child = child.unwrap();
        let (output, (sender, lines)) = (child.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Self {
            space,
            child,
            lines,
        }
    }

    /// All that it prints up to a line that `is_last` accepts.
    #[track_caller]
    fn read(&self, is_last: impl Fn(&str) -> bool) -> String {
        let mut text = String::new();
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("watch ended or hung, after printing:\n{text}");
            };
            text += &format!("{line}\n");
            if is_last(&line) {
                return text;
            }
        }
    }

    /// All that it prints until it has nothing left to do.
    #[track_caller]
    fn round(&self) -> String {
        self.read(|line| line.contains("fortmod: watching") || line.contains("fortmod: polling"))
    }

    /// The next round is one build, which succeeds for exactly this reason.
    #[track_caller]
    fn builds(&self, reason: &str) -> String {
        let text = self.round();
        let own = text
            .lines()
            .filter_map(|line| line.strip_prefix("fortmod: "));
        let (builds, reasons): (Vec<_>, Vec<_>) = own
            .filter(|line| {
                ["built", "failed", "changed", "added", "removed"]
                    .iter()
                    .any(|verb| line.starts_with(verb))
            })
            .partition(|line| line.starts_with("built") || line.starts_with("failed"));
        assert!(
            matches!(builds[..], [only] if only.starts_with("built in ")),
            "{text}"
        );
        assert_eq!(reasons.join("\n"), reason, "{text}");
        text
    }

    #[track_caller]
    fn fails(&self, message: &str) {
        let text = self.round();
        assert!(
            text.contains(message) && text.contains("fortmod: failed after"),
            "{text}"
        );
    }

    #[track_caller]
    fn prints(&self, expected: &str) {
        let program = ["build/bin/main", "build/main"];
        let program = program.into_iter().find(|path| self.space.exists(path));
        assert_eq!(self.space.output(program.unwrap()), expected);
    }

    /// Returns once no thread has run or waited for a core in a while, so no look is due.
    #[track_caller]
    fn falls_asleep(&self) {
        let activity = format!(
            "cd /proc/{}/task && cat */stat && grep -E '^State|ctxt' */status",
            self.child.id()
        );
        eventually("it stays asleep for a second and a half", || {
            let before = self.space.sh(&activity).stdout;
            std::thread::sleep(Duration::from_millis(1500));
            let mut states = before.lines().filter(|line| line.contains("State:"));
            before.contains("ctxt")
                && states.all(|state| state.ends_with("(sleeping)"))
                && self.space.sh(&activity).stdout == before
        });
    }

    fn signal(&self, name: &str) {
        self.space
            .sh(&format!("kill -{name} {}", self.child.id()))
            .ok();
    }

    fn interrupt(&mut self) -> ExitStatus {
        self.signal("INT");
        self.child.wait().unwrap()
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal("CONT");
            self.signal("TERM");
            drop(self.child.wait());
        }
    }
}

#[test]
fn a_device_only_edit_reaches_ifxs_device() {
    use crate::compilers::intel::{OFFLOAD, on_device};
    let space = Space::from("examples/lanes").for_ifx();
    let watch = Watch::start(&space, &format!("--compiler ifx -- {OFFLOAD}"));
    watch.round();
    assert_eq!(on_device(&space, "build/bin/p"), "host 8 device 64");
    space.edit("k.F90", "= 64", "= 32");
    watch.round();
    assert_eq!(on_device(&space, "build/bin/p"), "host 8 device 32");
}
