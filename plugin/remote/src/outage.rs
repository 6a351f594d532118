//! Lets the compiles of one build, each a process of its own, share what they find out about a
//! failing server: one of them warns, and the others do not wait for it again.

use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
/// For this long after a failure, the next one is no surprise and is not retried.
const RECENT: Duration = Duration::from_secs(10);
const BUILD_TOOLS: [&str; 6] = ["ninja", "ninja-build", "samu", "make", "gmake", "cmake"];

/// Which failures count as the same outage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// A new build tries the server again, and warns again.
    pub build: Option<String>,
    /// What failed, and with which settings.
    pub what: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Outage {
    subject: Subject,
    last_failure: SystemTime,
    /// How long after the last failure the server is left alone.
    pause: Duration,
}

impl Outage {
    /// The clocks of nodes that share the state may differ either way.
    fn age(&self, now: SystemTime) -> Duration {
        now.duration_since(self.last_failure)
            .unwrap_or_else(|early| early.duration())
    }

    fn is_forgotten(&self, now: SystemTime) -> bool {
        let memory = match self.subject.build {
            Some(_) => Duration::from_secs(6 * 3600),
            None => self.pause + FIRST_PAUSE,
        };
        self.age(now) > memory
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    Try,
    TryOnce,
    Skip,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outages(Vec<Outage>);

impl Outages {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn advice(&self, subject: &Subject, now: SystemTime) -> Advice {
        match self.0.iter().find(|outage| outage.subject == *subject) {
            Some(outage) if outage.age(now) < outage.pause => Advice::Skip,
            Some(outage) if outage.age(now) < outage.pause + RECENT => Advice::TryOnce,
            _ => Advice::Try,
        }
    }

    /// Returns whether the failure is news. `pauses` is for one that is too dear to repeat for each file.
    pub fn record(&mut self, subject: &Subject, pauses: bool, now: SystemTime) -> bool {
        const MOST_KEPT: usize = 32;
        self.0.retain(|outage| !outage.is_forgotten(now));
        let known = self
            .0
            .iter()
            .position(|outage| outage.subject == *subject)
            .map(|at| self.0.remove(at));
        let pause = match &known {
            // This compile was already under way when the pause began.
            Some(outage) if outage.age(now) < outage.pause => outage.pause,
            _ if !pauses => Duration::ZERO,
            Some(outage) => (outage.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE),
            None => FIRST_PAUSE,
        };
        self.0.insert(
            0,
            Outage {
                subject: subject.clone(),
                last_failure: now,
                pause,
            },
        );
        self.0.truncate(MOST_KEPT);
        known.is_none()
    }
}

/// Names the outermost build tool among this process's ancestors. None where there is none, or no `/proc`.
pub fn this_build() -> Option<String> {
    let read = |id: u32| Process::parse(&std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?);
    let ancestors = std::iter::successors(read(std::os::unix::process::parent_id()), |process| {
        read(process.parent)
    });
    let outermost = ancestors
        .filter(|process| BUILD_TOOLS.contains(&process.name.as_str()))
        .last()?;
    Some(outermost.identity)
}

struct Process {
    name: String,
    parent: u32,
    /// The process id and the start time, as ids are used again.
    identity: String,
}

impl Process {
    fn parse(stat: &str) -> Option<Self> {
        let (id, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        Some(Self {
            name: name.into(),
            parent: fields.get(1)?.parse().ok()?,
            identity: format!("{id} {}", fields.get(19)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn of_build(build: &str) -> Subject {
        Subject {
            build: Some(build.into()),
            what: "server".into(),
        }
    }

    #[test]
    fn the_pause_doubles_while_the_server_keeps_failing_and_the_build_warns_once() {
        let (mut outages, subject) = (Outages::default(), of_build("1"));
        assert!(outages.record(&subject, true, at(0)));
        assert!(!outages.record(&subject, true, at(1)));
        assert_eq!(outages.advice(&subject, at(60)), Advice::Skip);
        assert_eq!(outages.advice(&subject, at(62)), Advice::TryOnce);
        assert!(!outages.record(&subject, true, at(70)));
        assert_eq!(outages.advice(&subject, at(180)), Advice::Skip);
        assert_eq!(outages.advice(&subject, at(300)), Advice::Try);
    }

    #[test]
    fn a_cheap_failure_does_not_pause_and_another_build_starts_afresh() {
        let mut outages = Outages::default();
        assert!(outages.record(&of_build("1"), false, at(0)));
        assert_eq!(outages.advice(&of_build("1"), at(0)), Advice::TryOnce);
        assert_eq!(outages.advice(&of_build("2"), at(0)), Advice::Try);
        assert!(outages.record(&of_build("2"), false, at(0)));
    }
}
