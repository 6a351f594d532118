//! Runs tasks in parallel. The script holds one of Cargo's job slots, and asks for each further one.

use crate::{cargo::Cargo, task::Task};
use fortmod_graph::file_digests::FileDigests;
use fortmod_scanner::{Diagnostic, Result};
use jobserver::Acquired;
use std::{
    collections::{BinaryHeap, HashMap, HashSet},
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::mpsc,
};

enum Event {
    Slot(io::Result<Acquired>),
    Finished(usize, Result<String>),
}

/// Each task comes after those whose outputs it reads. The first failure ends the build.
pub fn run(cargo: &Cargo, tasks: &[Task], digests: &FileDigests) -> Result<()> {
    let jobserver_fault = Diagnostic::io("use", Path::new("Cargo's jobserver"));
    let (events, inbox) = mpsc::channel();
    let slot_events = events.clone();
    let requests = cargo
        .jobserver
        .clone()
        .into_helper_thread(move |slot| drop(slot_events.send(Event::Slot(slot))));
    let requests = requests.map_err(&jobserver_fault)?;
    let mut queue = Queue::new(tasks);
    let (mut slots, mut requested, mut running) = (Vec::new(), 0, 0);
    let mut failure = None;
    std::thread::scope(|threads| {
        loop {
            while failure.is_none()
                && running <= slots.len()
                && let Some(id) = queue.take()
            {
                let events = events.clone();
                running += 1;
                threads.spawn(move || {
                    // A thread that panicked would send no event, and the loop would wait for ever.
                    let result =
                        catch_unwind(AssertUnwindSafe(|| tasks[id].bring_up_to_date(digests)));
                    let result = result.unwrap_or_else(|_| {
                        Err(Diagnostic::unable("a step of the build panicked"))
                    });
                    drop(events.send(Event::Finished(id, result)));
                });
            }
            if running == 0 {
                return failure.map_or(Ok(()), Err);
            }
            // Dropping a slot gives it back.
            slots.truncate(running - 1);
            while failure.is_none() && requested < queue.ready.len().min(cargo.jobs) {
                requests.request_token();
                requested += 1;
            }
            match inbox.recv() {
                Ok(Event::Slot(Ok(slot))) => {
                    requested -= 1;
                    slots.push(slot);
                }
                Ok(Event::Slot(Err(cause))) => failure = failure.or(Some(jobserver_fault(cause))),
                Ok(Event::Finished(id, result)) => {
                    running -= 1;
                    queue.finish(id);
                    failure = failure.or(result.map(|warnings| cargo.warn(warnings)).err());
                }
                Err(mpsc::RecvError) => unreachable!("this loop holds a sender"),
            }
        }
    })
}

struct Queue {
    /// The tasks that read each task's outputs. All three lists are indexed by task.
    users: Vec<Vec<usize>>,
    unfinished_needs: Vec<usize>,
    /// The length of the longest chain of tasks that waits for it. Long chains start first.
    urgency: Vec<usize>,
    ready: BinaryHeap<(usize, usize)>,
}

impl Queue {
    fn new(tasks: &[Task]) -> Self {
        let mut writers = HashMap::new();
        let mut users = vec![Vec::new(); tasks.len()];
        let mut unfinished_needs = Vec::new();
        for (id, task) in tasks.iter().enumerate() {
            let needs: HashSet<usize> = task
                .inputs
                .iter()
                .filter_map(|path| writers.get(path).copied())
                .collect();
            needs.iter().for_each(|need| users[*need].push(id));
            unfinished_needs.push(needs.len());
            writers.extend(task.outputs.iter().map(|path| (path, id)));
        }
        let mut urgency = vec![0; tasks.len()];
        for id in (0..tasks.len()).rev() {
            urgency[id] = users[id]
                .iter()
                .map(|user| urgency[*user] + 1)
                .max()
                .unwrap_or(0);
        }
        let ready = (0..tasks.len())
            .filter(|id| unfinished_needs[*id] == 0)
            .map(|id| (urgency[id], id))
            .collect();
        Self {
            users,
            unfinished_needs,
            urgency,
            ready,
        }
    }

    fn take(&mut self) -> Option<usize> {
        self.ready.pop().map(|(_, id)| id)
    }

    fn finish(&mut self, id: usize) {
        for &user in &self.users[id] {
            self.unfinished_needs[user] -= 1;
            if self.unfinished_needs[user] == 0 {
                self.ready.push((self.urgency[user], user));
            }
        }
    }
}
