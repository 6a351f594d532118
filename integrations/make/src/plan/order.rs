//! Adds edges to Make's graph, and leaves out those that would close a cycle.

use crate::survey::{Survey, TargetId};
use fortmod_scanner::{Diagnostic, quote};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// From the strongest to the weakest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// A scan of the real source shows that it reads this file.
    Reads(PathBuf),
    MayRead,
    Precaution,
}

#[derive(Debug)]
pub struct Edge {
    pub user: TargetId,
    /// The target that has to be up to date first.
    pub after: Option<TargetId>,
    /// The file whose change rebuilds the user. None where the edge only orders.
    pub file: Option<PathBuf>,
    pub reason: Reason,
}

pub struct Order<'a> {
    survey: &'a Survey,
    prerequisites: Vec<Vec<TargetId>>,
    dependents: Vec<Vec<TargetId>>,
    /// Those that a target now waits for which a serial build would make before them.
    pulled: Vec<TargetId>,
}

/// Whether a rule can name this target.
pub fn can_be_named(name: &Path) -> bool {
    !name
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .any(|byte| quote::NOT_FOR_MAKE.contains(byte))
}

/// For each target, whether `links` lead to it from one of `starts`.
pub fn reachable(links: &[Vec<TargetId>], starts: &[TargetId]) -> Vec<bool> {
    let (mut seen, mut pending) = (vec![false; links.len()], starts.to_vec());
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut seen[id], true) {
            pending.extend(&links[id]);
        }
    }
    seen
}

impl<'a> Order<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        let empty = vec![Vec::new(); survey.targets.len()];
        let mut order = Self {
            survey,
            prerequisites: empty.clone(),
            dependents: empty,
            pulled: Vec::new(),
        };
        for (id, target) in survey.targets.iter().enumerate() {
            target
                .prerequisites
                .iter()
                .chain(&target.order_only)
                .for_each(|before| order.link(id, *before));
        }
        order
    }

    fn link(&mut self, user: TargetId, after: TargetId) {
        self.prerequisites[user].push(after);
        self.dependents[after].push(user);
    }

    fn add(&mut self, user: TargetId, after: TargetId) {
        self.link(user, after);
        self.pulled.extend((after > user).then_some(after));
    }

    /// Returns the edges that fit in. A stronger one is never given up for a weaker.
    pub fn accept(&mut self, mut edges: Vec<Edge>, warnings: &mut Vec<Diagnostic>) -> Vec<Edge> {
        // Edges that agree with the serial order cannot close a cycle among themselves.
        let rank = |edge: &Edge| match edge.reason {
            Reason::Reads(_) => u8::from(edge.after >= Some(edge.user)),
            Reason::MayRead => 2 + u8::from(edge.after >= Some(edge.user)),
            Reason::Precaution => 4 + u8::from(edge.after >= Some(edge.user)),
        };
        edges.sort_by_key(|edge| (rank(edge), edge.user));
        let mut waiting_for: Option<(TargetId, Vec<bool>)> = None;
        edges.retain(|edge| {
            let Some(after) = edge.after else { return true };
            let name = |id: TargetId| &self.survey.targets[id].name;
            if let Some(odd) = [edge.user, after]
                .map(name)
                .into_iter()
                .find(|name| !can_be_named(name))
            {
                let message = format!(
                    "the target `{}` cannot be ordered, as a rule cannot name it",
                    odd.display()
                );
                warnings.push(
                    Diagnostic::warning(message)
                        .help("rename it, or give it its prerequisites in the Makefile"),
                );
                return false;
            }
            if rank(edge) > 0 {
                // The targets that wait for a user stay the same while edges from it are added.
                waiting_for.take_if(|(user, _)| *user != edge.user);
                let (_, waits) = waiting_for
                    .get_or_insert_with(|| (edge.user, reachable(&self.dependents, &[edge.user])));
                if waits[after] {
                    tracing::debug!("leaving out {edge:?}, which would close a cycle");
                    warnings.extend(self.cycle_warning(edge, after));
                    return false;
                }
            }
            self.add(edge.user, after);
            true
        });
        warnings.dedup();
        edges
    }

    fn cycle_warning(&self, edge: &Edge, after: TargetId) -> Option<Diagnostic> {
        let Reason::Reads(file) = &edge.reason else {
            return None;
        };
        let [user, writer] = [edge.user, after].map(|id| self.survey.targets[id].name.display());
        let file = file.file_name().unwrap_or_default().display();
        let message = format!(
            "`{user}` reads {file}, but cannot wait for `{writer}`, which writes it and itself waits for `{user}`"
        );
        let help =
            "look for modules that use each other, or for an outdated prerequisite in the Makefile";
        (!self.survey.targets[edge.user].is_spare).then(|| Diagnostic::warning(message).help(help))
    }

    /// Edges that let only one target of each group run at a time.
    pub fn chain(&mut self, groups: &[BTreeSet<TargetId>]) -> Vec<Edge> {
        let mut edges = Vec::new();
        for group in groups {
            let mut members = self.prerequisites_first();
            members.retain(|id| group.contains(id) && can_be_named(&self.survey.targets[*id].name));
            for pair in members.windows(2) {
                self.add(pair[1], pair[0]);
                edges.push(Edge {
                    user: pair[1],
                    after: Some(pair[0]),
                    file: None,
                    reason: Reason::Precaution,
                });
            }
        }
        edges
    }

    fn prerequisites_first(&self) -> Vec<TargetId> {
        let (mut sorted, mut seen) = (Vec::new(), vec![false; self.prerequisites.len()]);
        let mut pending = Vec::from_iter((0..seen.len()).rev().map(|id| (id, false)));
        while let Some((id, is_ready)) = pending.pop() {
            if is_ready {
                sorted.push(id);
            } else if !std::mem::replace(&mut seen[id], true) {
                pending.push((id, true));
                pending.extend(self.prerequisites[id].iter().map(|before| (*before, false)));
            }
        }
        sorted
    }

    pub fn moved_forward(&self) -> BTreeSet<TargetId> {
        let is_reached = reachable(&self.prerequisites, &self.pulled);
        let recipes = self.survey.recipes().map(|(id, _)| id);
        recipes
            .filter(|id| is_reached[*id] && can_be_named(&self.survey.targets[*id].name))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::{Recipe, Target};

    /// Four targets, of which the last has the first as a prerequisite.
    fn survey() -> Survey {
        let target = |id: usize| Target {
            name: format!("{id}.o").into(),
            prerequisites: Vec::from_iter((id == 3).then_some(0)),
            recipe: Some(Recipe::default()),
            ..Target::default()
        };
        Survey {
            targets: (0..4).map(target).collect(),
            ..Survey::default()
        }
    }

    fn pairs(edges: &[Edge]) -> Vec<(TargetId, TargetId)> {
        edges
            .iter()
            .map(|edge| (edge.user, edge.after.unwrap()))
            .collect()
    }

    #[test]
    fn the_weaker_edge_of_a_cycle_is_left_out_and_only_a_sure_one_is_reported() {
        let (survey, mut warnings) = (survey(), Vec::new());
        let edge = |user, after, reason| Edge {
            user,
            after: Some(after),
            file: None,
            reason,
        };
        let reads = || Reason::Reads("m.mod".into());
        let mut order = Order::new(&survey);
        let edges = vec![
            edge(2, 1, Reason::MayRead),
            edge(1, 2, reads()),
            edge(0, 3, reads()),
        ];
        assert_eq!(pairs(&order.accept(edges, &mut warnings)), [(1, 2)]);
        assert_eq!(warnings.len(), 1);
        assert!(
            warnings[0]
                .message
                .starts_with("`0.o` reads m.mod, but cannot wait for `3.o`")
        );
        assert_eq!(order.moved_forward(), [2].into());
        assert_eq!(pairs(&order.chain(&[[1, 2, 3].into()])), [(1, 2), (3, 1)]);
    }
}
