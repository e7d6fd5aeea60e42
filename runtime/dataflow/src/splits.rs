//! Which subtask reads which split, and which splits each stream is made of.
//!
//! Each split has its own watermark, even if its time is parsed after an exchange. Order holds only along one path, so
//! there a split counts once for each way by which it can arrive.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use weir_connectors::Split;
use weir_operators::SplitId;
use weir_plan::{Operation, Plan};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::exchange::senders_to;

/// For each subtask, its splits. Each goes, in order, to the subtask that has the least to read so far.
fn deal(splits: &[Split], subtasks: usize) -> Vec<Vec<usize>> {
    let mut loads: BinaryHeap<_> = (0..subtasks).map(|subtask| Reverse((0_u64, subtask))).collect();
    let mut shares = vec![Vec::new(); subtasks];
    for (at, split) in splits.iter().enumerate() {
        if let Some(mut least) = loads.peek_mut() {
            let Reverse((load, taker)) = &mut *least;
            *load = load.saturating_add(split.size.unwrap_or(0).max(1));
            shares[*taker].push(at);
        }
    }
    shares
}

/// Stands for a split in checkpoints, whichever subtask reads it. `source` is its step's identity.
pub fn origin(source: &str, split: &str) -> u64 {
    xxh3_64_with_seed(split.as_bytes(), xxh3_64(source.as_bytes()))
}

/// A split as its source gives it.
pub fn at_source(plan: &Plan, node: usize, split: &str) -> SplitId {
    SplitId { origin: origin(&plan.steps[plan.nodes[node].step].identity, split), path: 0 }
}

/// A split once it has come from `sender` across an edge between two chains.
pub fn across(split: SplitId, edge: usize, sender: usize) -> SplitId {
    SplitId { path: xxh3_64_with_seed(&((edge as u64) << 32 | sender as u64).to_le_bytes(), split.path), ..split }
}

/// The splits that each source has from the start: by node and subtask, each with its index among all.
pub struct Deals(HashMap<usize, Vec<Vec<(usize, String)>>>);

impl Deals {
    pub fn new(plan: &Plan) -> Self {
        let deals = plan.nodes.iter().enumerate().filter_map(|(at, node)| {
            let Operation::Source(source, _) = &node.operation else { return None };
            let splits = source.splits();
            let named = |own: Vec<usize>| own.into_iter().map(|index| (index, splits[index].name.clone())).collect();
            Some((at, deal(&splits, node.parallelism).into_iter().map(named).collect()))
        });
        Self(deals.collect())
    }

    pub fn of(&self, source: usize, subtask: usize) -> &[(usize, String)] {
        self.0.get(&source).and_then(|deal| deal.get(subtask)).map_or(&[], Vec::as_slice)
    }

    /// The splits that reach a subtask of a node which tells them apart.
    pub fn arriving(&self, plan: &Plan, node: usize, subtask: usize) -> Vec<SplitId> {
        let mut splits = Vec::from_iter(self.of(node, subtask).iter().map(|(_, name)| at_source(plan, node, name)));
        for (at, edge) in plan.edges.iter().enumerate().filter(|(_, edge)| edge.to == node && edge.keeps_splits) {
            let is_chained = plan.nodes[edge.from].chain == plan.nodes[node].chain;
            for sender in senders_to(plan, edge, subtask) {
                let sent = self.arriving(plan, edge.from, sender).into_iter();
                splits.extend(sent.map(|split| if is_chained { split } else { across(split, at, sender) }));
            }
        }
        splits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_are_dealt_by_size() {
        let splits = [100, 10, 10, 90, 10].map(|size| Split { name: String::new(), size: Some(size) });
        assert_eq!(deal(&splits, 2), [vec![0, 4], vec![1, 2, 3]]);
    }
}
