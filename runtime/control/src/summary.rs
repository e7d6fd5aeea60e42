//! What a job has done so far, by step.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Serialize;
use weir_connectors::Split;
use weir_dataflow::{Counts, Levels, Tally};
use weir_plan::{OnError, Operation, Plan};
use weir_record::MAX_TIME;

use crate::standings::{HeldBy, Standings};

/// A job's totals at one moment.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// How long it has run.
    pub seconds: f64,
    /// How many records its sources have read.
    pub records: u64,
    /// The share of its input that it has read, from 0 to 1, if the input's size is known.
    pub done: Option<f64>,
    /// How many checkpoints it has taken on the way, leaving out any at the end.
    pub checkpoints: u64,
    /// The longest that one of them took to pass through the job and be written.
    pub slowest_checkpoint_seconds: f64,
    /// The newest of them.
    pub last_checkpoint: Option<CheckpointSummary>,
    /// Each step, in the job file's order.
    pub steps: Vec<StepSummary>,
}

/// One checkpoint.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CheckpointSummary {
    /// Its number.
    pub number: u64,
    /// When it was taken, in milliseconds since 1970.
    pub time: i64,
    /// How long it took to pass through the job and be written.
    pub seconds: f64,
    /// The size of the files that it needs, including those that it shares with earlier ones.
    pub bytes: u64,
}

/// One step's totals.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StepSummary {
    /// Its name.
    pub name: String,
    /// The node that does its verb.
    #[serde(skip)]
    pub node: usize,
    /// How many subtasks it has.
    pub parallelism: usize,
    /// The records that it took in, good or bad.
    pub records_in: u64,
    /// The records that it gave out or wrote.
    pub records_out: u64,
    /// The records that it could not deal with.
    pub errors: u64,
    /// Where those are written, if it has any and no step reads them.
    pub dead_letters: Option<String>,
    /// Late records and the like.
    #[serde(flatten)]
    pub tally: Tally,
    /// Where its late records are written, if it has any and no step reads them.
    pub late_letters: Option<String>,
    /// The time that it has worked, over all subtasks.
    pub busy_seconds: f64,
    /// How much of that its functions took.
    pub function_seconds: f64,
    /// The time that it has waited for later steps or a sink, over all subtasks.
    pub blocked_seconds: f64,
    /// The least watermark of its subtasks, in milliseconds since 1970, while they have one.
    pub watermark: Option<i64>,
    /// How many keys and records it holds.
    pub state_entries: u64,
    /// The memory that those take.
    pub state_bytes: u64,
    /// Why it cannot go on for now.
    pub waiting: Option<String>,
    /// For a source that knows, about how many records it has yet to read.
    pub lag: Option<u64>,
    /// For a source, the silent split that holds its watermark back.
    pub held_by: Option<HeldBy>,
    /// For a sink that stages records for a service, the bytes of those that are checkpointed and not yet published.
    pub unpublished_bytes: Option<u64>,
}

/// The size of all of a job's input, if it is known.
fn input_size(plan: &Plan) -> Option<u64> {
    let splits = plan.nodes.iter().flat_map(|node| match &node.operation {
        Operation::Source(source, _) if source.is_partitioned() || source.watcher().is_some() => {
            vec![Split { name: String::new(), size: None }]
        }
        Operation::Source(source, _) => source.splits(),
        _ => Vec::new(),
    });
    splits.into_iter().try_fold(0, |total: u64, split| total.checked_add(split.size?))
}

/// What each node has done, kept by epoch so that work which a restart repeats counts once.
pub(crate) struct Totals {
    started: Instant,
    input_size: Option<u64>,
    committed: Vec<Counts>,
    /// By epoch and node.
    open: BTreeMap<(u64, usize), Counts>,
    /// By node and subtask.
    levels: BTreeMap<(usize, usize), Levels>,
    checkpoints: u64,
    slowest_checkpoint: Duration,
    pub last_checkpoint: Option<CheckpointSummary>,
    pub standings: Standings,
}

impl Totals {
    pub fn new(plan: &Plan) -> Self {
        let (started, input_size, committed) =
            (Instant::now(), input_size(plan), vec![Counts::default(); plan.nodes.len()]);
        Self {
            started,
            input_size,
            committed,
            open: BTreeMap::new(),
            levels: BTreeMap::new(),
            checkpoints: 0,
            last_checkpoint: None,
            slowest_checkpoint: Duration::ZERO,
            standings: Standings::default(),
        }
    }

    pub fn add(&mut self, epoch: u64, subtask: usize, nodes: &[(usize, Counts, Levels)]) {
        for &(node, counts, levels) in nodes {
            *self.open.entry((epoch, node)).or_default() += counts;
            self.levels.insert((node, subtask), levels);
        }
    }

    /// All up to `epoch` is in a checkpoint, which `took` so long.
    pub fn commit(&mut self, epoch: u64, took: Duration) {
        let later = self.open.split_off(&(epoch + 1, 0));
        std::mem::replace(&mut self.open, later)
            .into_iter()
            .for_each(|((_, node), counts)| self.committed[node] += counts);
        (self.checkpoints, self.slowest_checkpoint) = (self.checkpoints + 1, self.slowest_checkpoint.max(took));
    }

    /// How many records a node has taken in since the last checkpoint.
    pub fn uncommitted(&self, node: usize) -> u64 {
        self.open.iter().filter(|((_, own), _)| *own == node).map(|(_, counts)| counts.records_in).sum()
    }

    /// Goes back to the last checkpoint. Sources will say again how far they are.
    pub fn rewind(&mut self) {
        self.open.clear();
        self.standings.rewind();
        self.committed.iter_mut().for_each(|counts| counts.progress = 0);
    }

    pub fn summary(&self, plan: &Plan) -> Summary {
        let mut nodes = self.committed.clone();
        self.open.iter().for_each(|(&(_, node), &counts)| nodes[node] += counts);
        Summary {
            checkpoints: if plan.recovery.checkpoints.is_some() { self.checkpoints } else { 0 },
            slowest_checkpoint_seconds: self.slowest_checkpoint.as_secs_f64(),
            last_checkpoint: self.last_checkpoint.filter(|_| plan.recovery.checkpoints.is_some()),
            ..Summary::new(plan, &nodes, &self.levels, &self.standings, self.input_size, self.started.elapsed())
        }
    }
}

impl Summary {
    fn new(
        plan: &Plan,
        nodes: &[Counts],
        levels: &BTreeMap<(usize, usize), Levels>,
        standings: &Standings,
        input_size: Option<u64>,
        elapsed: Duration,
    ) -> Self {
        let of = |node: usize| levels.range((node, 0)..(node + 1, 0)).map(|(_, levels)| levels);
        let seconds = |nanoseconds| Duration::from_nanos(nanoseconds).as_secs_f64();
        let (mut read, mut totals) = (Counts::default(), vec![Counts::default(); plan.steps.len()]);
        for (at, (node, &counts)) in plan.nodes.iter().zip(nodes).enumerate() {
            let own = plan.steps[node.step].node;
            // A record that a key selector or partitioner rejects never reaches the step's own node.
            let records_in = if at == own { counts.records_in } else { counts.errors * u64::from(at < own) };
            totals[node.step] += Counts { records_in, ..counts };
            if matches!(node.operation, Operation::Source(..)) {
                read += counts;
            }
        }
        let steps = plan.steps.iter().zip(totals).map(|(step, total)| StepSummary {
            name: step.name.clone(),
            node: step.node,
            parallelism: plan.nodes[step.node].parallelism,
            records_in: total.records_in,
            records_out: nodes[plan.last_node(step)].records_out,
            errors: total.errors,
            tally: total.tally,
            late_letters: step.late_folder.clone().filter(|_| total.tally.late > 0),
            busy_seconds: seconds(total.busy),
            function_seconds: seconds(total.in_function),
            blocked_seconds: seconds(nodes[step.node].blocked),
            watermark: of(plan.last_node(step))
                .filter_map(|levels| levels.watermark)
                .min()
                .filter(|watermark| (-MAX_TIME..=MAX_TIME).contains(watermark)),
            state_entries: of(step.node).map(|levels| levels.stored).sum(),
            state_bytes: of(step.node).map(|levels| levels.stored_bytes).sum(),
            ..StepSummary::default()
        });
        let steps = steps.zip(&plan.steps).map(|(mut own, step)| {
            standings.complete(step.node, &mut own);
            if let (OnError::SetAside { folder, .. }, 1..) = (&step.on_error, own.errors) {
                own.dead_letters.clone_from(folder);
            }
            own
        });
        let done = input_size.map(|size| if size == 0 { 1.0 } else { (read.progress as f64 / size as f64).min(1.0) });
        Self {
            seconds: elapsed.as_secs_f64(),
            records: read.records_in,
            done,
            steps: steps.collect(),
            ..Self::default()
        }
    }
}
