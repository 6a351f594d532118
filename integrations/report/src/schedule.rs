//! Replays a build as Ninja and Make run it: whenever a job is free, the first step that is ready starts.

use std::{cmp::Reverse, collections::BinaryHeap};

pub const UNLIMITED: usize = usize::MAX;

#[derive(Clone, Default)]
pub struct Step {
    pub seconds: f64,
    /// Indexes the steps.
    pub needs: Vec<usize>,
    /// Of those that are ready the lowest starts, and among equals the first.
    pub rank: i64,
}

pub struct Replay<'a> {
    steps: &'a [Step],
    users: Vec<Vec<usize>>,
}

impl<'a> Replay<'a> {
    pub fn new(steps: &'a [Step]) -> Self {
        let mut users = vec![Vec::new(); steps.len()];
        for (id, step) in steps.iter().enumerate() {
            step.needs.iter().for_each(|need| users[*need].push(id));
        }
        Self { steps, users }
    }

    /// When each step starts.
    pub fn starts(&self, jobs: usize) -> Vec<f64> {
        let mut waiting = Vec::from_iter(self.steps.iter().map(|step| step.needs.len()));
        // A step that takes no time needs no job.
        let entry = |id: usize| Reverse((self.steps[id].seconds > 0.0, self.steps[id].rank, id));
        let mut ready =
            BinaryHeap::from_iter((0..waiting.len()).filter(|id| waiting[*id] == 0).map(entry));
        let (mut starts, mut running, mut now) = (vec![0.0; waiting.len()], BinaryHeap::new(), 0.0);
        loop {
            let finished = match ready.peek().copied() {
                Some(Reverse((takes_time, _, id))) if !takes_time || running.len() < jobs => {
                    ready.pop();
                    starts[id] = now;
                    if takes_time {
                        // The bits of positive numbers are ordered as the numbers are.
                        running.push(Reverse((f64::to_bits(now + self.steps[id].seconds), id)));
                        continue;
                    }
                    id
                }
                _ => {
                    let Some(Reverse((end, id))) = running.pop() else {
                        return starts;
                    };
                    now = f64::from_bits(end);
                    id
                }
            };
            for &user in &self.users[finished] {
                waiting[user] -= 1;
                ready.extend((waiting[user] == 0).then(|| entry(user)));
            }
        }
    }

    fn ends(&self, jobs: usize) -> Vec<f64> {
        self.starts(jobs)
            .iter()
            .zip(self.steps)
            .map(|(start, step)| start + step.seconds)
            .collect()
    }

    pub fn wall_time(&self, jobs: usize) -> f64 {
        self.ends(jobs).into_iter().fold(0.0, f64::max)
    }

    /// The longest chain, from first to last. The steps must have no cycle.
    pub fn critical_path(&self) -> Vec<usize> {
        let ends = self.ends(UNLIMITED);
        let by_end = |a: &usize, b: &usize| ends[*a].total_cmp(&ends[*b]);
        let earlier = |id: &usize| self.steps[*id].needs.iter().copied().max_by(by_end);
        let mut path = Vec::from_iter(std::iter::successors(
            (0..ends.len()).max_by(by_end),
            earlier,
        ));
        path.reverse();
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_free_job_takes_the_first_ready_step() {
        let step = |seconds, needs: &[usize]| Step {
            seconds,
            needs: needs.into(),
            rank: 0,
        };
        let steps = [
            step(1.0, &[]),
            step(1.0, &[]),
            step(2.0, &[]),
            step(0.0, &[2]),
            step(3.0, &[0, 3]),
        ];
        let replay = Replay::new(&steps);
        assert_eq!(
            [1, 2, 3].map(|jobs| replay.wall_time(jobs)),
            [7.0, 6.0, 5.0]
        );
        assert_eq!(replay.critical_path(), [2, 3, 4]);
    }
}
