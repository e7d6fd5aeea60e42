//! How a job's connectors are doing: what they wait for, how far behind they are, and which split holds time back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::Serialize;
use weir_connectors::Condition;
use weir_dataflow::{SlowestSplit, Standing};
use weir_plan::Plan;

use crate::{StepSummary, Summary};

/// A split that holds the watermark for this long while others give records is worth a note.
const STALL: Duration = Duration::from_secs(10);

/// How many reasons for one wait are noted, since a reason may differ each time.
const MOST_REASONS: usize = 4;

/// Stands for a sink's publisher among its subtasks.
const PUBLISHER: usize = usize::MAX;

/// The split whose watermark is a step's.
#[derive(Clone, Debug, Serialize)]
pub struct HeldBy {
    /// Its source.
    pub source: String,
    /// Its name.
    pub split: String,
    /// For how long it has held the watermark in silence, if it is known to be silent.
    pub silent_seconds: Option<f64>,
}

struct Holder {
    split: SlowestSplit,
    since: Instant,
    /// How many records its source had read by then, once that is known.
    records: Option<u64>,
}

#[derive(Default)]
pub struct Standings {
    /// By node and subtask.
    all: BTreeMap<(usize, usize), Standing>,
    /// By node, as are the next.
    unpublished: BTreeMap<usize, u64>,
    holders: BTreeMap<usize, Holder>,
    /// What has been noted: why each step that waits does so, and the splits that have held time back.
    waiting: BTreeMap<String, BTreeSet<String>>,
    stalled: BTreeSet<(usize, String)>,
}

impl Standings {
    fn of(&self, node: usize) -> impl Iterator<Item = &Standing> {
        self.all.range((node, 0)..(node + 1, 0)).map(|(_, standing)| standing)
    }

    pub fn of_subtask(&mut self, node: usize, subtask: usize, standing: Standing) {
        self.all.insert((node, subtask), standing);
        match self.of(node).filter_map(|it| it.slowest.clone()).min() {
            Some(split) => {
                if self.holders.get(&node).is_none_or(|old| old.split != split) {
                    self.holders.insert(node, Holder { split, since: Instant::now(), records: None });
                }
            }
            None => _ = self.holders.remove(&node),
        }
    }

    pub fn of_publisher(&mut self, node: usize, condition: Condition, unpublished: u64) {
        self.all.insert((node, PUBLISHER), Standing { condition, slowest: None });
        self.unpublished.insert(node, unpublished);
    }

    /// An attempt has ended, and its subtasks with it.
    pub fn rewind(&mut self) {
        self.all.retain(|&(_, subtask), _| subtask == PUBLISHER);
        self.holders.clear();
    }

    /// Adds what it knows of a step's node.
    pub fn complete(&self, node: usize, step: &mut StepSummary) {
        let conditions = || self.of(node).map(|standing| &standing.condition);
        let refused = conditions().map(|condition| condition.refused).sum::<u64>();
        (step.errors, step.records_out) = (step.errors + refused, step.records_out.saturating_sub(refused));
        step.waiting = conditions().find_map(|condition| condition.waiting.clone());
        step.lag = conditions().filter_map(|condition| condition.lag).reduce(u64::saturating_add);
        step.unpublished_bytes = self.unpublished.get(&node).copied();
    }

    /// For each node, the slowest of the splits whose time reaches it.
    pub fn holders(&self, plan: &Plan) -> Vec<Option<HeldBy>> {
        let mut slowest = Vec::from_iter((0..plan.nodes.len()).map(|node| self.holders.get_key_value(&node)));
        for edge in plan.edges.iter().filter(|edge| edge.timed || edge.keeps_splits) {
            let both = slowest[edge.to].into_iter().chain(slowest[edge.from]);
            slowest[edge.to] = both.min_by_key(|(_, holder)| &holder.split);
        }
        let held_by = |(&source, Holder { split, since, .. }): (&usize, &Holder)| HeldBy {
            source: plan.steps[plan.nodes[source].step].identity.clone(),
            split: split.name.clone(),
            silent_seconds: split.is_silent.then(|| since.elapsed().as_secs_f64()),
        };
        slowest.into_iter().map(|own| own.map(held_by)).collect()
    }

    /// What a user should hear of, once.
    pub fn news(&mut self, summary: &Summary) -> Vec<String> {
        let mut notes = Vec::new();
        for StepSummary { name, node, waiting, records_in, .. } in &summary.steps {
            match waiting {
                Some(why) => {
                    let given = self.waiting.entry(name.clone()).or_default();
                    if given.len() < MOST_REASONS && given.insert(why.clone()) {
                        notes.push(format!("step `{name}` is waiting: {why}"));
                    }
                }
                None => notes.extend(self.waiting.remove(name).map(|_| format!("step `{name}` goes on"))),
            }
            let silent = self.holders.get_mut(node).filter(|holder| holder.split.is_silent);
            let Some(Holder { split: SlowestSplit { watermark, name: split, .. }, since, records }) = silent else {
                continue;
            };
            let before = if *watermark == i64::MIN { 0 } else { *records.get_or_insert(*records_in) };
            if since.elapsed() >= STALL && *records_in > before && self.stalled.insert((*node, split.clone())) {
                let fact = format!("`{split}` is silent, and has held the watermark back for {STALL:?}");
                notes.push(format!("step `{name}`: {fact}; `idle_timeout` in `event_time` would let it step aside"));
            }
        }
        notes
    }
}
