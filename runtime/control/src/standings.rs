//! How a job's connectors are doing: what they wait for, how far behind they are, and which split holds time back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::Serialize;
use weir_connectors::Condition;
use weir_dataflow::Standing;

use crate::{StepSummary, Summary};

/// A split that holds the watermark for this long while others give records is worth a note.
const STALL: Duration = Duration::from_secs(10);

/// Stands for a sink's publisher among its subtasks.
const PUBLISHER: usize = usize::MAX;

/// The silent split whose watermark is its source's.
#[derive(Clone, Debug, Serialize)]
pub struct HeldBy {
    /// Its name.
    pub split: String,
    /// For how long.
    pub seconds: f64,
}

struct Holder {
    split: String,
    watermark: i64,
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
    /// What has been noted: the steps that wait, and the splits that have held time back.
    waiting: BTreeSet<String>,
    stalled: BTreeSet<(usize, String)>,
}

impl Standings {
    fn of(&self, node: usize) -> impl Iterator<Item = &Standing> {
        self.all.range((node, 0)..(node + 1, 0)).map(|(_, standing)| standing)
    }

    pub fn of_subtask(&mut self, node: usize, subtask: usize, standing: Standing) {
        self.all.insert((node, subtask), standing);
        match self.of(node).filter_map(|it| it.slowest.clone()).min() {
            Some((watermark, Some(split))) => {
                if self.holders.get(&node).is_none_or(|old| (&old.split, old.watermark) != (&split, watermark)) {
                    self.holders.insert(node, Holder { split, watermark, since: Instant::now(), records: None });
                }
            }
            _ => _ = self.holders.remove(&node),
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
        let held_by = |it: &Holder| HeldBy { split: it.split.clone(), seconds: it.since.elapsed().as_secs_f64() };
        step.held_by = self.holders.get(&node).map(held_by);
    }

    /// What a user should hear of, once.
    pub fn news(&mut self, summary: &Summary) -> Vec<String> {
        let mut notes = Vec::new();
        for StepSummary { name, node, waiting, records_in, .. } in &summary.steps {
            match waiting {
                Some(why) if self.waiting.insert(name.clone()) => {
                    notes.push(format!("step `{name}` is waiting: {why}"))
                }
                None if self.waiting.remove(name) => notes.push(format!("step `{name}` goes on")),
                _ => {}
            }
            let Some(Holder { split, watermark, since, records }) = self.holders.get_mut(node) else { continue };
            let before = if *watermark == i64::MIN { 0 } else { *records.get_or_insert(*records_in) };
            if since.elapsed() >= STALL && *records_in > before && self.stalled.insert((*node, split.clone())) {
                let fact = format!("`{split}` is silent, and has held the watermark back for {STALL:?}");
                notes.push(format!("step `{name}`: {fact}; `idle_timeout` in `event_time` would let it step aside"));
            }
        }
        notes
    }
}
